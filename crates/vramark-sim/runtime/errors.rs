//! Each thread's last error, and the words for errors.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use crate::entry::*;

thread_local! {
    static LAST: Cell<Code> = const { Cell::new(0) };
}

/// Gives a call's status. Work that is still under way is no error.
pub fn remember(outcome: Outcome) -> Code {
    let Err(code) = outcome else { return 0 };
    if code != NOT_READY {
        LAST.set(code);
    }
    code
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaGetLastError() -> Code {
    LAST.take()
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaPeekAtLastError() -> Code {
    LAST.get()
}

/// The name, and the description. Programs match the one for running out of memory.
fn words(code: Code) -> (&'static CStr, &'static CStr) {
    match code {
        0 => (c"cudaSuccess", c"no error"),
        INVALID_VALUE => (c"cudaErrorInvalidValue", c"invalid argument"),
        OUT_OF_MEMORY => (c"cudaErrorMemoryAllocation", c"out of memory"),
        3 => (c"cudaErrorInitializationError", c"initialization error"),
        INSUFFICIENT_DRIVER => (c"cudaErrorInsufficientDriver", c"the driver is missing, or lacks a call"),
        100 => (c"cudaErrorNoDevice", c"no CUDA-capable device is detected"),
        101 => (c"cudaErrorInvalidDevice", c"invalid device ordinal"),
        400 => (c"cudaErrorInvalidResourceHandle", c"invalid resource handle"),
        NOT_READY => (c"cudaErrorNotReady", c"device not ready"),
        NOT_SUPPORTED => (c"cudaErrorNotSupported", c"operation not supported by the simulator"),
        900 => (c"cudaErrorStreamCaptureUnsupported", c"operation not permitted when stream is capturing"),
        901 => (c"cudaErrorStreamCaptureInvalidated", c"operation failed due to a previous error during capture"),
        _ => (c"cudaErrorUnknown", c"unknown error"),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaGetErrorName(code: Code) -> *const c_char {
    words(code).0.as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaGetErrorString(code: Code) -> *const c_char {
    words(code).1.as_ptr()
}
