//! The two clocks that recordings use.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use vramark_core::Nanos;

/// The time on this process's monotonic clock, which every record is dated by.
pub fn now() -> Nanos {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().into()
}

/// The time since 1970, which other processes share. `None` if the system's clock is set to before that.
pub fn unix_time() -> Option<Nanos> {
    SystemTime::now().duration_since(UNIX_EPOCH).ok().map(Nanos::from)
}
