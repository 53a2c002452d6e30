//! Leads a program to the hooks when it looks calls up, by `dlsym` or by `cuGetProcAddress`.

use core::ffi::{CStr, c_char};
use core::sync::atomic::Ordering::Relaxed;

use super::driver::{Cached, RTLD_DEFAULT, RTLD_NEXT, in_driver, look_up, real_dlsym};
use super::hooks::HOOKS;

/// The version of cudaTypedefs.h that the hooks follow. Any later one, minor ones too, may give a name other arguments.
const KNOWN_VERSION: i32 = 13_050;
const PER_THREAD_DEFAULT_STREAM: u64 = 2;

pub struct Hook {
    pub name: &'static CStr,
    /// The CUDA version from which `cuGetProcAddress` gives this form of the call.
    pub since: i32,
    pub own: fn() -> usize,
    pub real: &'static Cached,
}

impl Hook {
    /// The name without `_v2` and `_ptsz`.
    fn base(&self) -> &[u8] {
        self.name.to_bytes().split(|&byte| byte == b'_').next().unwrap_or_default()
    }
}

/// Exactly one of the two is meant: an answer, or a function to jump to.
#[repr(C)]
struct Route {
    answer: usize,
    jump: usize,
}

unsafe extern "C" fn route(handle: usize, name: *const c_char) -> Route {
    // SAFETY: `dlsym` takes a C string.
    let name = if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } };
    let hook = name.to_bytes().starts_with(b"cu").then(|| HOOKS.iter().find(|hook| hook.name == name)).flatten();
    let Some(hook) = hook.filter(|_| handle != RTLD_NEXT) else { return Route { answer: 0, jump: real_dlsym() } };
    // The program's own lookup comes last, so that `dlerror` tells of that one.
    let (drivers, own) = (in_driver(name), (hook.own)());
    let answer = match look_up(handle, name) {
        // A library that was loaded locally has its own dependencies in its default scope, where we cannot look.
        found if found == own && handle == RTLD_DEFAULT && drivers != 0 => own,
        // Our export must not make it seem that there is a driver.
        found if found == own => Some(look_up(RTLD_NEXT, name)).filter(|&next| next != 0).map_or(0, |_| own),
        found if found != 0 && found == drivers => own,
        found => found,
    };
    Route { answer, jump: 0 }
}

/// The real one tells who called it by its return address, so it is reached by a jump and not by a call.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C" fn dlsym(handle: usize, name: *const c_char) -> usize {
    #[cfg(target_arch = "x86_64")]
    core::arch::naked_asm!(
        "push rdi", "push rsi", "push rax", "call {route}", "pop rcx", "pop rsi", "pop rdi",
        "test rdx, rdx", "jz 2f", "jmp rdx", "2:", "ret",
        route = sym route,
    );
    #[cfg(target_arch = "aarch64")]
    core::arch::naked_asm!(
        "stp x29, x30, [sp, #-32]!", "stp x0, x1, [sp, #16]", "bl {route}", "mov x16, x1",
        "cbz x16, 2f", "ldp x0, x1, [sp, #16]", "ldp x29, x30, [sp], #32", "br x16",
        "2:", "ldp x29, x30, [sp], #32", "ret",
        route = sym route,
    );
}

/// The function that the driver gives to a program of the known version, or 0.
fn known_form(name: *const c_char, flags: u64) -> usize {
    let mut found = 0;
    cuda!(c"cuGetProcAddress_v2"(name => *const c_char, &mut found => *mut usize, KNOWN_VERSION => i32, flags => u64, 0 => usize));
    found
}

/// Puts a hook in the place of the function that `cuGetProcAddress` has found.
pub unsafe fn substitute(text: *const c_char, place: *mut usize, version: i32, flags: u64) {
    // SAFETY: the driver has just read the name and written the place.
    let (name, found) = unsafe { (CStr::from_ptr(text).to_bytes(), *place) };
    let forms = || HOOKS.iter().filter(|hook| hook.base() == name);
    if found == 0 || forms().any(|hook| (hook.own)() == found) {
        return;
    }
    // The driver's pointers need not be its exports. Then the version and the flags say which form it is.
    let per_thread = flags & PER_THREAD_DEFAULT_STREAM != 0;
    let suits = |hook: &&Hook| hook.since <= version && (per_thread || !hook.name.to_bytes().ends_with(b"_ptsz"));
    let is_known = || version <= KNOWN_VERSION || known_form(text, flags) == found;
    let by_version = || forms().filter(suits).max_by_key(|hook| hook.since).filter(|_| is_known());
    let exported = forms().filter(|hook| in_driver(hook.name) == found);
    if let Some(hook) = exported.max_by_key(|hook| (suits(hook), hook.since)).or_else(by_version) {
        let _ = hook.real.0.compare_exchange(0, found, Relaxed, Relaxed);
        // SAFETY: as above.
        unsafe { *place = (hook.own)() };
    }
}
