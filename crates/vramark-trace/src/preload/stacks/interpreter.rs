//! Finds the Python interpreter in this process. None of the calls here takes its lock.

use alloc::vec::Vec;
use core::ffi::{CStr, c_char};

use super::memory::{Copied, Direct, Memory};
use super::offsets::Offsets;
use crate::preload::driver::if_present;
use crate::preload::sys;

/// More than a process has. A list that changes while it is read could seem endless.
const MAX_THREADS: usize = 1 << 16;

pub enum Interpreter {
    Known(Python),
    Unknown { version: Vec<u8> },
}

pub struct Python {
    pub minor_version: u8,
    pub offsets: Offsets,
    pub code_type: usize,
    pub text_type: usize,
}

#[derive(Clone, Copy)]
pub struct Thread {
    /// The address of its `PyThreadState`.
    pub state: usize,
    /// The kernel's number for it.
    pub id: i32,
}

impl Interpreter {
    pub fn find() -> Option<Self> {
        let banner = dynamic!(if_present, c"Py_GetVersion"() -> *const c_char)
            .or_else(|| dynamic!(if_present, c"PyPy_GetVersion"() -> *const c_char))?;
        // SAFETY: it is a static C string, like "3.12.1 (main, ...".
        let version = unsafe { CStr::from_ptr(banner) }.to_str().ok()?.split(' ').next()?;
        Some(Python::of(version).map_or_else(|| Self::Unknown { version: version.into() }, Self::Known))
    }
}

impl Python {
    fn of(version: &str) -> Option<Self> {
        let (minor, patch) = version.strip_prefix("3.")?.split_once('.')?;
        let minor_version = minor.parse().ok()?;
        let symbol = |name| Some(if_present(name)).filter(|&address| address != 0);
        let runtime = symbol(c"_PyRuntime")?;
        // Alphas and betas still change their layout.
        if patch.contains(['a', 'b']) || !has_usual_layout(minor_version, runtime, symbol(c"PyBaseObject_Type")?) {
            return None;
        }
        let offsets = Offsets::of(minor_version, |place| Direct.word(runtime + place).unwrap_or(0))?;
        Some(Self { minor_version, offsets, code_type: symbol(c"PyCode_Type")?, text_type: symbol(c"PyUnicode_Type")? })
    }

    /// Threads' states are freed once this is false, even those of threads that still run.
    #[inline]
    fn is_running(&self) -> bool {
        dynamic!(if_present, c"Py_IsInitialized"() -> i32).is_some_and(|answer| answer != 0)
    }

    /// The calling thread's state, if Python knows the thread.
    #[inline]
    pub fn this_thread(&self) -> Option<usize> {
        if !self.is_running() {
            return None;
        }
        dynamic!(if_present, c"PyGILState_GetThisThreadState"() -> usize).filter(|&thread| thread != 0)
    }

    /// The oldest thread, which is the last in the interpreter's list. After a fork it is the one that forked.
    pub fn main_thread(&self) -> Option<Thread> {
        if !self.is_running() {
            return None;
        }
        let interpreter = dynamic!(if_present, c"PyInterpreterState_Main"() -> usize).filter(|&found| found != 0)?;
        let mut thread = dynamic!(if_present, c"PyInterpreterState_ThreadHead"(interpreter => usize) -> usize)?;
        let memory = Copied::default();
        for _ in 0..MAX_THREADS {
            match memory.word(thread.wrapping_add(self.offsets.next_thread))? {
                0 if self.offsets.thread_id == 0 => return Some(Thread { state: thread, id: sys::getpid() }),
                0 => return Some(Thread { state: thread, id: memory.word(thread + self.offsets.thread_id)? as i32 }),
                next => thread = next,
            }
        }
        None
    }
}

/// Before 3.13, a build for tracing references has a longer head on every object, and no table that says so.
fn has_usual_layout(minor_version: u8, runtime: usize, base_type: usize) -> bool {
    const BASIC_SIZE: usize = 32;
    if minor_version >= 13 {
        Direct.word(runtime) == Some(usize::from_le_bytes(*b"xdebugpy"))
    } else {
        Direct.word(base_type + BASIC_SIZE) == Some(16)
    }
}
