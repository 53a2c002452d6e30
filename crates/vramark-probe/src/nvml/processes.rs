//! NVML's process lists, in each of the forms that drivers have given them.

use nvml_wrapper_sys::bindings::*;
use vramark_core::Bytes;

use super::library::{Code, Nvml, call};
use crate::gpu::{ListKind, Listed};

/// The lengths of a process's record, in 8-byte words. Every form starts with a word for the PID and one for the size.
const OLDEST_WORDS: usize = 2;
const USUAL_WORDS: usize = 3;
const LONGEST_WORDS: usize = 4;

/// How many processes the first buffer has room for, and the last.
const FIRST_ROOM: u32 = 64;
const MAX_ROOM: u32 = 1 << 16;

pub fn list(nvml: &Nvml, handle: nvmlDevice_t, kind: ListKind) -> Result<Vec<Listed>, Code> {
    let words = if nvml.version.as_deref().is_some_and(has_long_records) { LONGEST_WORDS } else { USUAL_WORDS };
    macro_rules! newest_of {
        ($v3:ident, $v2:ident, $v1:ident) => {{
            let mut result = fetch(words, |count, buffer| call!(nvml, $v3(handle, count, buffer.cast())));
            if matches!(result, Err(code) if code.too_new()) {
                result = fetch(words, |count, buffer| call!(nvml, $v2(handle, count, buffer.cast())));
            }
            if matches!(result, Err(code) if code.too_new()) {
                result = fetch(OLDEST_WORDS, |count, buffer| call!(nvml, $v1(handle, count, buffer.cast())));
            }
            result
        }};
    }
    match kind {
        ListKind::Compute => newest_of!(
            nvmlDeviceGetComputeRunningProcesses_v3,
            nvmlDeviceGetComputeRunningProcesses_v2,
            nvmlDeviceGetComputeRunningProcesses
        ),
        ListKind::Graphics => newest_of!(
            nvmlDeviceGetGraphicsRunningProcesses_v3,
            nvmlDeviceGetGraphicsRunningProcesses_v2,
            nvmlDeviceGetGraphicsRunningProcesses
        ),
        ListKind::Mps => newest_of!(
            nvmlDeviceGetMPSComputeRunningProcesses_v3,
            nvmlDeviceGetMPSComputeRunningProcesses_v2,
            nvmlDeviceGetMPSComputeRunningProcesses
        ),
    }
}

/// Drivers 535.43 to 535.86 write 32-byte records where nvml.h now declares 24.
fn has_long_records(version: &str) -> bool {
    let mut parts = version.split('.').map(str::parse::<u32>);
    matches!((parts.next(), parts.next()), (Some(Ok(535)), Some(Ok(43..=86))))
}

/// The buffer has room from the first try, since asking for the count would cost a second slow call.
fn fetch(words: usize, fill: impl Fn(&mut u32, *mut u64) -> Result<(), Code>) -> Result<Vec<Listed>, Code> {
    let mut room = FIRST_ROOM;
    loop {
        let mut count = room;
        let mut buffer = vec![0u64; room as usize * LONGEST_WORDS];
        match fill(&mut count, buffer.as_mut_ptr()) {
            Ok(()) => return Ok(buffer.chunks_exact(words).take(count.min(room) as usize).filter_map(entry).collect()),
            Err(Code(code)) if code == nvmlReturn_enum_NVML_ERROR_INSUFFICIENT_SIZE && room < MAX_ROOM => {
                room = 2 * count.clamp(room, MAX_ROOM);
            }
            Err(code) => return Err(code),
        }
    }
}

fn entry(record: &[u64]) -> Option<Listed> {
    let [a, b, c, d, ..] = record[0].to_ne_bytes();
    let pid = u32::from_ne_bytes([a, b, c, d]);
    let bytes = (record[1] != u64::MAX).then_some(Bytes(record[1]));
    (pid != 0 && pid != u32::MAX).then_some(Listed { pid, bytes, shared: None })
}
