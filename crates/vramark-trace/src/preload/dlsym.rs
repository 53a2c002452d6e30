//! Leads a program to the hooks when it looks calls up by `dlsym`.

use core::ffi::{CStr, c_char};

use super::driver::{RTLD_DEFAULT, RTLD_NEXT, in_driver, look_up, real_dlsym};
use super::hooks::HOOKS;

/// `dlsym` jumps to `jump`, or returns `answer` if that is 0. It gets the two in registers.
#[repr(C)]
struct Route {
    answer: usize,
    jump: usize,
}

unsafe extern "C" fn route(handle: usize, name: *const c_char) -> Route {
    // SAFETY: `dlsym` takes a C string.
    let name = if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } };
    let may_be_hooked = name.to_bytes().starts_with(b"cu") && handle != RTLD_NEXT;
    let hook = if may_be_hooked { HOOKS.iter().find(|hook| hook.name == name) } else { None };
    let Some(hook) = hook else { return Route { answer: 0, jump: real_dlsym() } };
    // The program's own lookup comes last, so that `dlerror` tells of that one.
    let real = in_driver(name);
    let own = (hook.own)();
    let answer = match look_up(handle, name) {
        // A library that was loaded locally has its own dependencies in its default scope, where we cannot look.
        found if found == own && handle == RTLD_DEFAULT && real != 0 => own,
        // Our export must not make it seem that there is a driver.
        found if found == own && look_up(RTLD_NEXT, name) == 0 => 0,
        found if found != 0 && found == real => own,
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
