//! How a long recording stays small: its old records are analysed early, and a [`Checkpoint`] takes their place.
//!
//! What a record means may show only at the end, as when a PID in a container leaves with the program. So the old records
//! are analysed once for each *forecast* of the final attribution. Each such *draft* notes what it has assumed, and the
//! analysis later goes on from the draft whose assumptions came true.

mod assumptions;
mod checkpoint;
mod cut;
mod forecasts;
mod shares;

pub use self::assumptions::{Accord, Assumptions};
pub use self::checkpoint::{Checkpoint, second_pass_after};
pub use self::cut::ready_to_thin;
