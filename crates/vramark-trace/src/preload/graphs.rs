//! A device's graphs keep memory after it is freed, so they count as one block, of the size that the driver gives.

use super::books::{Block, Key, Maker};
use super::counting::InDoubt;
use super::cuda_types::Instantiation;
use super::pools::{is_capturing, relaxed};
use super::process::Process;
use crate::counters::{Cause, Kind};

const GRAPH_RESERVED_MEM_CURRENT: u32 = 2;
const INSTANTIATE_FLAG_UPLOAD: u64 = 2;
const INSTANTIATE_ERROR: u32 = 1;

/// Growth of a GPU's graph memory for which the limit has no room.
struct Excess {
    gpu: usize,
    bytes: u64,
}

fn key_of(device: i32) -> Key {
    Key { kind: Kind::Graph, handle: device as u64 }
}

impl Process {
    /// Reads the size of a device's graph memory again. Growth beyond the limit is returned, and not counted.
    fn refresh_graphs(&self, device: i32) -> Option<Excess> {
        self.graph_size_lock.with(|()| self.enter_graph_size(device))
    }

    fn enter_graph_size(&self, device: i32) -> Option<Excess> {
        let gpu = self.gpu_of(device)?;
        let mut bytes = 0;
        relaxed(
            || cuda!(c"cuDeviceGetGraphMemAttribute"(device => i32, GRAPH_RESERVED_MEM_CURRENT => u32, &mut bytes => *mut u64)),
        )?;
        let earlier = self.books.with(|books| books.blocks.get(&key_of(device)).copied());
        let before = earlier.map_or(0, |block| block.bytes);
        let mut maker = earlier.map_or(Maker::default(), |block| block.maker);
        if bytes > before {
            maker = self.maker();
            self.refresh_pools();
        } else if bytes < before {
            self.note_overlap(gpu);
        }
        let growth = bytes.saturating_sub(before);
        let Some(claim) = self.claim(gpu, growth) else { return Some(Excess { gpu, bytes: growth }) };
        self.add(key_of(device), Block { gpu, kind: Kind::Graph, bytes, context: 0, maker }, claim);
        None
    }

    /// Makes a call that gives back what a device's graphs are not using.
    pub fn trim_graphs(&self, device: i32, call: impl FnOnce() -> u32) -> u32 {
        let Some(block) = self.books.with(|books| books.blocks.get(&key_of(device)).copied()) else { return call() };
        self.with_doubt(block.gpu, InDoubt { held: block.bytes, overhead: 0 }, || {
            let code = call();
            self.refresh_graphs(device);
            code
        })
    }

    /// A graph can be uploaded as it is instantiated. If the limit has no room for that, the graph is taken back.
    pub fn instantiated(&self, graph: usize, stream: usize, parameters: &mut Instantiation) -> u32 {
        let code = if parameters.flags & INSTANTIATE_FLAG_UPLOAD == 0 { 0 } else { self.launch(graph, stream, || 0) };
        if code != 0 {
            cuda!(c"cuGraphExecDestroy"(graph => usize));
            parameters.result = INSTANTIATE_ERROR;
        }
        code
    }

    /// A graph takes its memory when it is uploaded or launched. Under a limit it is uploaded first, to see how much.
    pub fn launch(&self, graph: usize, stream: usize, call: impl FnOnce() -> u32) -> u32 {
        let Some(device) = self.device_of(stream) else { return call() };
        if is_capturing(stream) {
            return call();
        }
        let refuse_excess = || {
            let excess = self.refresh_graphs(device)?;
            self.trim_graphs(device, || {
                relaxed(|| cuda!(c"cuDeviceGraphMemTrim"(device => i32)));
                0
            });
            Some(self.refuse(excess.gpu, excess.bytes, Cause::LimitAfterwards))
        };
        self.changing(|| {
            if self.is_limited()
                && cuda!(c"cuGraphUpload"(graph => usize, stream => usize)).is_some()
                && let Some(code) = refuse_excess()
            {
                return code;
            }
            let code = call();
            refuse_excess().unwrap_or(code)
        })
    }
}
