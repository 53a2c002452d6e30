//! Runs the planner against the real driver, on threads of its own, and hands the records to whoever subscribes.
//!
//! No caller ever enters the driver, so a hang costs a caller one deadline and no more.
//!
//! `shared` has the type. The files after it add its methods, and each uses only those before it.

mod inventory;
mod late_calls;
mod subscriber;

mod state;

mod shared;

mod owners;

mod driver_calls;
mod host_samples;
mod patience;

mod threads;

mod forking;
mod opening;
mod sharing;
mod syncing;

mod asking;
mod own_context;
mod subscription;

pub(crate) use self::forking::FORK_TIMEOUT;
pub use self::inventory::{Board, Inventory};
pub use self::opening::NoSuchGpu;
pub use self::patience::{Interrupted, LaterTick, Patience, Waiter};
pub use self::shared::Sampler;
pub(crate) use self::sharing::SharedFile;
pub use self::state::Question;
pub use self::subscriber::{Pace, Upkeep};
pub use self::subscription::{SessionHandle, Subscription};
