//! Reads what users have stored: recordings and saved results.

mod format;
mod log_clock;
mod nesting;
mod reader;
mod replay;
pub mod saved;
mod text;

pub use self::format::Format;
pub use self::log_clock::{ClockTime, LogClock};
pub use self::reader::Reader;
pub use self::replay::{Clock, Gap, LoggedGpu, MAX_LINE_BYTES, ReadError, Replay, Replayed};
pub use self::text::decoded;
