//! What this machine and this process put into a recording's first line.

use std::sync::LazyLock;

use vramark_core::Nanos;
use vramark_core::recording::{Header, Kind};

use crate::clock::unix_time;
use crate::{launcher, os};

/// A header for a recording that starts here and now.
pub fn header(kind: Kind, interval: Nanos) -> Header {
    static HOST: LazyLock<Option<String>> = LazyLock::new(os::host_name);
    let to_the_millisecond = |time: Nanos| (time.0 / 1_000_000) as f64 / 1e3;
    Header {
        host: HOST.clone(),
        place: launcher::own_place(),
        started_unix_seconds: unix_time().map(to_the_millisecond),
        ..Header::new(kind, interval)
    }
}
