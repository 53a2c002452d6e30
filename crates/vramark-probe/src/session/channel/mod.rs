//! Carries blocks from any process of a tree to the `vramark run` around it. `docs/architecture.md` has the protocol.
//!
//! It is a private temporary folder. Each process appends to a small file of its own there, a *segment*, so it never
//! waits, whatever has become of the reader. The reader removes the segments that it has read.
//!
//! The folder also has the *shared file*, which the environment names. Writers of version 1 all append to that. A
//! writer that gives up removes it, which takes no room on a full disk, and from that the reader knows that phases
//! are missing.

mod folder;
mod inbox;
mod message;
mod reader;
mod segments;
mod shared_file;
#[cfg(test)]
mod tests;
mod writer;

pub use self::reader::Reader;
pub use self::writer::Writer;

/// Its value is `VERSION:PID:PATH`, with the reader's PID and the shared file's path.
const VARIABLE: &str = "VRAMARK_CHANNEL";
/// The newest version that is read. A later reader reads every earlier one, and a later writer can write them.
const VERSION: u32 = 2;
