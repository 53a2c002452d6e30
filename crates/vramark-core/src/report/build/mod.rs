//! What each kind of report says. Each is a pure function of its results.

mod bench;
mod budget;
mod comparison;
mod estimate;
mod gpu;
mod history;
mod job;
mod lines;
mod memory;
mod monitor;
mod phases;
mod run;
mod status;

pub use self::bench::{benchmarks, finished_row};
pub use self::budget::sentence as budget_sentence;
pub use self::comparison::{ComparedFile, comparison};
pub use self::estimate::{cards, estimate};
pub use self::job::job;
pub use self::memory::memory;
pub use self::monitor::{PEAK_FIELD, monitor};
pub use self::run::run;
pub use self::status::{gpus, status};
