//! Whose memory is it? Gives bounds on what the program held at each moment, and an account of what was not watched.
//!
//! A [`Scan`] of the whole recording leads to an [`Attribution`]. With that, [`Levels`] gives a [`Level`] for each
//! reading. `docs/accuracy.md` has a worked example.

pub mod blind_spots;
mod drivers_share;
mod estimator;
mod forgetting;
mod gpu_scan;
mod hindsight;
mod inference;
mod level;
mod levels;
mod limit;
mod list_totals;
mod listed_pids;
pub mod method;
mod numbering;
mod ownership;
mod pairing;
mod queue;
mod recent_moves;
mod scan;
mod stage;
mod suspects;
mod ties;
mod torch_floor;
mod tracer;
mod unlisted_stretch;
mod visitors;
mod wddm;

pub use self::gpu_scan::GpuScan;
pub use self::hindsight::{Attribution, GpuAttribution, Hindsight};
pub use self::inference::Ownership;
pub use self::level::Level;
pub use self::levels::Levels;
pub use self::limit::{Enforcement, UnderLimit};
pub use self::ownership::{Owners, awaits_departures};
pub use self::queue::LONGEST_WAIT;
pub use self::scan::Scan;
pub use self::stage::Stage;
pub use self::suspects::LINGERING;
pub use self::torch_floor::{Reserved, Stretch, TorchFloor};
pub use self::tracer::{Reliance, TracedFigures, TracerAndDriver};
pub use self::wddm::Spill;
