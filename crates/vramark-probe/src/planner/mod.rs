//! Decides which driver call comes next, and turns the answers into records.
//!
//! It makes no call and reads no clock itself, so tests drive it with made-up time and made-up GPUs.
//!
//! Reading a card's memory takes microseconds, so all cards are read in *rounds*, many times a second. Listing a GPU's
//! processes takes milliseconds, so `list_policy` says when a list is worth that, and `time_budget` whether there is
//! time for it. Time spent waiting for a stalled driver does not count: see `charge`.
//!
//! Under `vramark run`, the planners of all processes with blocks share that time and their answers: see `peers`.

mod borrowing;
mod charge;
mod extremes;
mod list_policy;
mod peers;
mod schedule;
mod sensor_policy;
mod shared_state;
mod step;
mod time_budget;
mod watched;

pub use self::peers::{Peers, Role};
pub use self::schedule::Planner;
pub use self::shared_state::SharedState;
pub use self::step::{Answer, Call, Step, SyncPoint};
