//! The two clocks that recordings use.

use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use vramark_core::Nanos;

use crate::os;

/// The time on this process's monotonic clock, which every record is dated by.
pub fn now() -> Nanos {
    let origin = origin();
    os::monotonic_time() - origin
}

/// When that clock began, on the one that the system's processes share.
pub fn origin() -> Nanos {
    static ORIGIN: LazyLock<Nanos> = LazyLock::new(os::monotonic_time);
    *ORIGIN
}

/// The time since 1970, which other processes share. `None` if the system's clock is set to before that.
pub fn unix_time() -> Option<Nanos> {
    SystemTime::now().duration_since(UNIX_EPOCH).ok().map(Nanos::from)
}
