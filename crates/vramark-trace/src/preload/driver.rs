//! The real functions: the loader's, and the CUDA driver's.

use core::ffi::{CStr, c_char};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::elf;

pub const RTLD_DEFAULT: usize = 0;
pub const RTLD_NEXT: usize = usize::MAX;
const RTLD_LAZY_NOLOAD: i32 = 0x5;

pub const OUT_OF_MEMORY: u32 = 2;
pub const NOT_INITIALIZED: u32 = 3;

/// An address that is looked for until it is found.
pub struct Cached(AtomicUsize);

impl Cached {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    #[inline]
    pub fn get(&self, find: impl FnOnce() -> usize) -> Option<usize> {
        let mut address = self.0.load(Relaxed);
        if address == 0 {
            address = find();
            self.0.store(address, Relaxed);
        }
        (address != 0).then_some(address)
    }

    pub fn set_if_unknown(&self, address: usize) {
        let _ = self.0.compare_exchange(0, address, Relaxed, Relaxed);
    }
}

pub fn real_dlsym() -> usize {
    extern "C" fn find_nothing() -> usize {
        0
    }
    static REAL: Cached = Cached::new();
    REAL.get(|| elf::next_function(c"dlsym")).unwrap_or(find_nothing as *const () as usize)
}

#[inline(never)]
pub fn look_up(handle: usize, name: &CStr) -> usize {
    type Dlsym = unsafe extern "C" fn(usize, *const c_char) -> usize;
    // SAFETY: it is `dlsym`, and the handle is a special one or the program's own.
    let found = unsafe { core::mem::transmute::<usize, Dlsym>(real_dlsym())(handle, name.as_ptr()) };
    // As a tail call, `RTLD_NEXT` would count from our caller's library.
    core::hint::black_box(found)
}

/// Calls a function by name with the given C types, and gives `None` if there is none. `$find` looks the name up.
macro_rules! dynamic {
    ($find:expr, $name:literal($($argument:expr => $type:ty),*) -> $result:ty) => {{
        static ADDRESS: $crate::preload::driver::Cached = $crate::preload::driver::Cached::new();
        ADDRESS.get(|| $find($name)).map(|address| {
            // SAFETY: callers give the types that the function's header declares, and pointers to live values.
            unsafe { core::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> $result>(address)($($argument),*) }
        })
    }};
}

/// Asks the driver something, and gives `None` if it cannot answer.
macro_rules! cuda {
    ($name:literal($($argument:expr => $type:ty),*)) => {
        dynamic!($crate::preload::driver::in_driver, $name($($argument => $type),*) -> u32).filter(|&code| code == 0).map(drop)
    };
}

/// The same for a call whose first argument receives the answer.
macro_rules! cuda_get {
    ($name:literal($($argument:expr => $type:ty),*) -> $answer:ty) => {{
        let mut answer = <$answer>::default();
        cuda!($name(&mut answer => *mut $answer $(, $argument => $type)*)).map(|()| answer)
    }};
}

/// The same for a call whose last argument receives the answer.
macro_rules! cuda_get_last {
    ($name:literal($($argument:expr => $type:ty),*) -> $answer:ty) => {{
        let mut answer = <$answer>::default();
        cuda!($name($($argument => $type,)* &mut answer => *mut $answer)).map(|()| answer)
    }};
}

pub fn in_libc(name: &CStr) -> usize {
    look_up(RTLD_DEFAULT, name)
}

/// A function of `libcuda.so.1` itself, if the program has loaded that. WSL2's loads a second library behind it.
pub fn in_driver(name: &CStr) -> usize {
    static HANDLE: Cached = Cached::new();
    let open =
        || dynamic!(in_libc, c"dlopen"(c"libcuda.so.1".as_ptr() => *const c_char, RTLD_LAZY_NOLOAD => i32) -> usize);
    let found = HANDLE.get(|| open().unwrap_or(0)).map_or(0, |handle| look_up(handle, name));
    without_error(found)
}

/// A symbol that the program may or may not have.
pub fn if_present(name: &CStr) -> usize {
    without_error(look_up(RTLD_DEFAULT, name))
}

/// Clears the error of a lookup that failed, which the program's next `dlerror` would take for its own.
fn without_error(found: usize) -> usize {
    if found == 0 {
        dynamic!(in_libc, c"dlerror"() -> usize);
    }
    found
}
