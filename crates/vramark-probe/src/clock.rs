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

/// When this process's clock began, as a time since 1970. It turns a time on either clock into one on the other.
pub fn unix_origin() -> Nanos {
    distance(now, || unix_time().unwrap_or_default())
}

/// How far one clock is ahead of another. The one `behind` is read first, so an interruption before the second look
/// can only add to it, and the least of three tries counts. An interruption may outlast a short block.
fn distance(behind: impl Fn() -> Nanos, ahead: impl Fn() -> Nanos) -> Nanos {
    let try_once = || {
        let first = behind();
        ahead() - first
    };
    try_once().min(try_once()).min(try_once())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn an_interruption_at_any_look_leaves_the_distance_between_two_clocks_right() {
        for interrupted_look in 0..6 {
            let looks = Cell::new(0);
            let time = || {
                let look = looks.replace(looks.get() + 1);
                if look >= interrupted_look { Nanos::millis(4) } else { Nanos::ZERO }
            };
            assert_eq!(distance(time, || time() + Nanos::secs(50)), Nanos::secs(50));
        }
    }
}
