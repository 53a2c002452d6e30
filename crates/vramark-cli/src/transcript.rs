//! What a command prints, searched as it streams for a sign that it ran out of memory. Only its end is kept.

use std::io::{self, PipeWriter, Write};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use memchr::memmem;
use parking_lot::Mutex;

const PHRASES: &str = include_str!("../../../python/vramark/_harness/out_of_memory.txt");
const KEPT: usize = 16 << 10;
/// No phrase is longer, so one that is split between two writes is found in the second.
const OVERLAP: usize = 100;
/// A process that outlives the command may keep the pipe open.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Transcript {
    end: Vec<u8>,
    pub lacked_gpu_memory: bool,
    /// The GPU's or the host's.
    pub lacked_memory: bool,
}

impl Transcript {
    pub fn end(&self) -> String {
        String::from_utf8_lossy(&self.end).into_owned()
    }

    fn add(&mut self, bytes: &[u8]) {
        let from = self.end.len().saturating_sub(OVERLAP);
        self.end.extend(bytes);
        let text = self.end[from..].to_ascii_lowercase();
        let listed = PHRASES.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '));
        for (memory, phrase) in listed {
            if memmem::find(&text, phrase.trim_start().as_bytes()).is_some() {
                self.lacked_memory = true;
                self.lacked_gpu_memory |= memory == "gpu";
            }
        }
        self.end.drain(..self.end.len().saturating_sub(KEPT));
    }
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Transcript>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Listener {
    heard: Shared,
    closed: Receiver<()>,
}

impl Listener {
    /// The command is to write to the pipe.
    pub fn start() -> io::Result<(Self, PipeWriter)> {
        let (mut reader, writer) = io::pipe()?;
        let (close, closed) = channel();
        let heard = Shared::default();
        let mut sink = heard.clone();
        vramark_probe::spawn("vramark-output", move || {
            let _ = io::copy(&mut reader, &mut sink);
            let _ = close.send(());
        })?;
        Ok((Self { heard, closed }, writer))
    }

    /// Call it once the command has ended.
    pub fn finish(self) -> Transcript {
        let _ = self.closed.recv_timeout(PATIENCE);
        self.heard.0.lock().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hear(text: &str, at_a_time: usize) -> Transcript {
        let mut transcript = Transcript::default();
        text.as_bytes().chunks(at_a_time).for_each(|chunk| transcript.add(chunk));
        transcript
    }

    #[test]
    fn each_framework_is_understood_however_its_words_are_split_and_whatever_follows() {
        for said in [
            "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
            "Allocation on device 0 would exceed allowed memory. (out of memory)",
            "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8 bytes",
            "ResourceExhaustedError: OOM when allocating tensor with shape[8]",
            "ValueError: No available memory for the cache blocks.",
            "is needed, which is larger than the available KV cache memory (1.2 GiB)",
            "on startup is less than desired GPU memory utilization (0.9, 21 GiB)",
            "Failed to allocate memory for requested buffer of size 4096",
            "Available memory of 0 is smaller than requested bytes of 4194304",
            "CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate(handle)",
            "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        ] {
            assert!(hear(said, 1).lacked_gpu_memory, "{said}");
            let buried = hear(&format!("{said}\n{}the end", "Shutting down\n".repeat(2000)), 4096);
            assert!(buried.lacked_gpu_memory && buried.end().len() == KEPT && buried.end().ends_with("the end"));
        }
    }

    #[test]
    fn other_failures_are_not_the_gpus() {
        assert!(!hear("HTTP 429 Resource exhausted\n429 RESOURCE_EXHAUSTED: quota", 7).lacked_memory);
        let on_host = hear("FATAL ERROR: JavaScript heap out of memory\nstd::bad_alloc", 7);
        assert!(on_host.lacked_memory && !on_host.lacked_gpu_memory);
    }
}
