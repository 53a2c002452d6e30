//! NVRTC, through which PyTorch makes some of its kernels. Every program compiles, to nothing.

use std::ffi::c_char;

use super::OPAQUE;
use crate::entry::*;

const INVALID_INPUT: Code = 3;

fn status(outcome: Outcome) -> Code {
    if outcome.is_ok() { 0 } else { INVALID_INPUT }
}

export! { status;
    fn nvrtcVersion(major: *mut i32, minor: *mut i32) {
        out(major, 13)?;
        out(minor, 0)
    }
    fn nvrtcCreateProgram(program: *mut usize) {
        out(program, OPAQUE)
    }
    fn nvrtcGetCUBINSize | nvrtcGetPTXSize | nvrtcGetProgramLogSize(_program: usize, bytes: *mut usize) {
        out(bytes, 1)
    }
    fn nvrtcGetCUBIN | nvrtcGetPTX | nvrtcGetProgramLog(_program: usize, text: *mut u8) {
        out(text, 0)
    }
    fn nvrtcGetLoweredName(_program: usize, name: *const c_char, lowered: *mut *const c_char) {
        out(lowered, name)
    }
}

succeed! { nvrtcAddNameExpression nvrtcCompileProgram nvrtcDestroyProgram }

#[unsafe(no_mangle)]
pub extern "C" fn nvrtcGetErrorString() -> *const c_char {
    c"NVRTC_ERROR_INVALID_INPUT".as_ptr()
}
