//! What a command prints, searched as it streams for a sign that it ran out of memory. Only its end is kept.

use std::io::{self, PipeWriter, Write};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use parking_lot::Mutex;
use vramark_probe::lacked::Lacked;

const KEPT_BYTES: usize = 16 << 10;
/// A longer line is searched in parts, which overlap by more than any phrase's length.
const LINE_BYTES: usize = 4 << 10;
/// A process that outlives the command may keep the pipe open.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Transcript {
    end: Vec<u8>,
    /// The line that is still being written, and what the earlier ones said.
    line: Vec<u8>,
    earlier: Lacked,
}

impl Transcript {
    pub fn end(&self) -> String {
        String::from_utf8_lossy(&self.end).into_owned()
    }

    pub fn lacked(&self) -> Lacked {
        let mut lacked = self.earlier;
        lacked.add(&self.line);
        lacked
    }

    fn add(&mut self, bytes: &[u8]) {
        self.end.extend(bytes);
        self.end.drain(..self.end.len().saturating_sub(KEPT_BYTES));
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if piece.ends_with(b"\n") {
                self.earlier.add(&self.line);
                self.line.clear();
            } else if self.line.len() > 2 * LINE_BYTES {
                self.earlier.add(&self.line);
                self.line.drain(..self.line.len() - LINE_BYTES);
            }
        }
    }
}

#[derive(Clone, Default)]
struct Shared {
    transcript: Arc<Mutex<Transcript>>,
    is_echoed: bool,
}

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.transcript.lock().add(bytes);
        if self.is_echoed {
            let _ = io::stderr().write_all(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Listener {
    shared: Shared,
    closed: Receiver<()>,
}

impl Listener {
    /// The command is to write to the pipe.
    pub fn start() -> io::Result<(Self, PipeWriter)> {
        Self::start_with(Shared::default())
    }

    /// The same, and all that it writes goes on to standard error.
    #[cfg(has_simulator)]
    pub fn start_echoing() -> io::Result<(Self, PipeWriter)> {
        Self::start_with(Shared { is_echoed: true, ..Shared::default() })
    }

    fn start_with(shared: Shared) -> io::Result<(Self, PipeWriter)> {
        let (mut reader, writer) = io::pipe()?;
        let (close, closed) = channel();
        let mut sink = shared.clone();
        vramark_probe::spawn("vramark-output", move || {
            let _ = io::copy(&mut reader, &mut sink);
            let _ = close.send(());
        })?;
        Ok((Self { shared, closed }, writer))
    }

    /// Call it once the command has ended.
    pub fn finish(self) -> Transcript {
        let _ = self.closed.recv_timeout(CLOSE_TIMEOUT);
        self.shared.transcript.lock().clone()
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
            "std::bad_alloc\nRuntimeError: CUDA driver error: out of memory",
            "CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate(handle)",
            "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        ] {
            assert!(hear(said, 1).lacked().gpu_memory, "{said}");
            let buried = hear(&format!("{said}\n{}the end", "Shutting down\n".repeat(2000)), 4096);
            assert!(
                buried.lacked().gpu_memory && buried.end().len() == KEPT_BYTES && buried.end().ends_with("the end")
            );
        }
    }

    #[test]
    fn other_failures_are_not_the_gpus() {
        assert!(!hear("HTTP 429 Resource exhausted\n429 RESOURCE_EXHAUSTED: quota", 7).lacked().memory);
        for said in [
            "FATAL ERROR: JavaScript heap out of memory\nstd::bad_alloc",
            "CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED",
            "failed to allocate memory for the host buffer",
        ] {
            let lacked = hear(said, 7).lacked();
            assert!(lacked.memory && !lacked.gpu_memory, "{said}");
        }
    }
}
