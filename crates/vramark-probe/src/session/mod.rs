//! The one way to measure, for the command, Python and Rust.
//!
//! A [`Session`] subscribes to a sampler, and keeps what it is given in a [`RecordingBuffer`]. On its own it watches
//! whole cards or a running process. [`CommandSession`] adds what a command needs, and [`Block`] what a stretch of this
//! process's own code needs.

mod block;
mod buffer;
mod channel;
mod command;
mod file;
mod header;
mod marks;
mod running;

pub use self::block::{Block, BlockEnd, BlockSettings, CopiedMidway, ThisProcess};
pub use self::buffer::RecordingBuffer;
pub use self::command::{CommandEnd, CommandRecording, CommandSession, Marker, StartError};
pub use self::file::RecordingFile;
pub use self::header::header;
pub use self::marks::Mark;
pub use self::running::Session;
