//! What a block tells of itself, and the lines that each version makes of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use vramark_core::recording::{BlockPeaks, BlockPeaksOnGpu, Caller, KeptAtEdges, Torch};
use vramark_core::{Bounds, Bytes, Nanos};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Message {
    Enter(Enter),
    Leave(Leave),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enter {
    pub id: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<u64>,
    pub name: String,
    pub caller: Caller,
    pub unix_ns: Nanos,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leave {
    pub id: u64,
    pub ns: Nanos,
    pub out_of_memory: bool,
    pub found: Box<BlockPeaks>,
}

#[derive(Serialize, Deserialize)]
struct SharedLine {
    version: u32,
    #[serde(flatten)]
    message: Message,
}

impl Message {
    pub fn into_shared_line(self) -> String {
        let json = serde_json::to_string(&SharedLine { version: 1, message: self }).expect("a message is valid JSON");
        // The first line break ends whatever a dying writer has left unfinished.
        format!("\n{json}\n")
    }

    pub fn from_shared_line(line: &[u8]) -> Option<Self> {
        match serde_json::from_slice(line) {
            Ok(SharedLine { version: ..=1, message }) => Some(message),
            _ => None,
        }
    }
}

/// A message with its place among those of all processes.
#[derive(Clone, Debug, PartialEq)]
pub struct Dated {
    /// The time since 1970. It rises with each of a process's messages, even if the clock is set back.
    pub at: Nanos,
    pub message: Message,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SegmentMessage {
    Enter(Enter),
    Leave(ShortLeave),
}

#[derive(Serialize, Deserialize)]
struct ShortLeave {
    id: u64,
    ns: Nanos,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    out_of_memory: bool,
    /// Absent if they are those of the segment's last such message.
    #[serde(skip_serializing_if = "Option::is_none")]
    uuids: Option<Vec<Option<String>>>,
    gpus: Vec<Figures>,
    /// By the position of the GPU.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    kept: BTreeMap<usize, KeptAtEdges>,
    #[serde(skip_serializing_if = "Option::is_none")]
    torch: Option<Torch>,
}

/// The card's peak, and the lower and upper bound of the process's own.
#[derive(Serialize, Deserialize)]
struct Figures(Option<Bytes>, Option<(Bytes, Bytes)>);

/// Writes or reads one segment's lines, in order.
#[derive(Default)]
pub struct SegmentCodec {
    uuids: Vec<Option<String>>,
}

impl SegmentCodec {
    pub fn encode(&mut self, dated: &Dated) -> Vec<u8> {
        let message = match &dated.message {
            Message::Enter(enter) => SegmentMessage::Enter(enter.clone()),
            Message::Leave(leave) => SegmentMessage::Leave(self.shorten(leave)),
        };
        let mut line = serde_json::to_vec(&(dated.at, message)).expect("a message is valid JSON");
        line.push(b'\n');
        line
    }

    pub fn decode(&mut self, line: &[u8]) -> Option<Dated> {
        let (at, message) = serde_json::from_slice(line).ok()?;
        let message = match message {
            SegmentMessage::Enter(enter) => Message::Enter(enter),
            SegmentMessage::Leave(short) => Message::Leave(self.expand(short)),
        };
        Some(Dated { at, message })
    }

    fn shorten(&mut self, leave: &Leave) -> ShortLeave {
        let BlockPeaks { gpus, torch } = &*leave.found;
        let mut uuids = None;
        if !gpus.iter().map(|gpu| &gpu.uuid).eq(&self.uuids) {
            self.uuids = gpus.iter().map(|gpu| gpu.uuid.clone()).collect();
            uuids = Some(self.uuids.clone());
        }
        let figures = |gpu: &BlockPeaksOnGpu| Figures(gpu.card, gpu.own.map(|own| (own.at_least, own.at_most)));
        let kept = gpus.iter().enumerate().filter_map(|(position, gpu)| Some((position, gpu.kept?))).collect();
        let gpus = gpus.iter().map(figures).collect();
        ShortLeave { id: leave.id, ns: leave.ns, out_of_memory: leave.out_of_memory, uuids, gpus, kept, torch: *torch }
    }

    fn expand(&mut self, short: ShortLeave) -> Leave {
        let ShortLeave { id, ns, out_of_memory, uuids, gpus, kept, torch } = short;
        if let Some(uuids) = uuids {
            self.uuids = uuids;
        }
        let on_gpu = |(position, (uuid, Figures(card, own))): (usize, (&Option<String>, Figures))| BlockPeaksOnGpu {
            uuid: uuid.clone(),
            own: own.map(|(at_least, at_most)| Bounds { at_least, at_most }),
            card,
            kept: kept.get(&position).copied(),
        };
        let gpus = self.uuids.iter().zip(gpus).enumerate().map(on_gpu).collect();
        Leave { id, ns, out_of_memory, found: Box::new(BlockPeaks { gpus, torch }) }
    }
}
