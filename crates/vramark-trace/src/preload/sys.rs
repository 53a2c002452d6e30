//! The few C functions that glibc from 2.17 on and musl both have, and what Rust needs of a run time.

use core::cell::UnsafeCell;
use core::ffi::c_char;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};

pub const O_RDWR_CLOEXEC: i32 = 0o2_000_002;
pub const READ_WRITE: i32 = 3;
pub const MAP_SHARED: i32 = 1;
pub const MAP_PRIVATE_ANONYMOUS: i32 = 0x22;
pub const MAP_FAILED: isize = -1;
pub const SEEK_END: i32 = 2;
pub const MADV_DONTFORK: i32 = 10;
pub const MADV_WIPEONFORK: i32 = 18;
const F_OFD_SETLK: i32 = 37;

unsafe extern "C" {
    pub fn getenv(name: *const c_char) -> *const c_char;
    pub fn open(path: *const c_char, flags: i32, ...) -> i32;
    pub fn close(descriptor: i32) -> i32;
    pub fn mmap(at: usize, length: usize, access: i32, flags: i32, descriptor: i32, offset: i64) -> isize;
    pub fn madvise(at: isize, length: usize, advice: i32) -> i32;
    pub safe fn lseek(descriptor: i32, offset: i64, whence: i32) -> i64;
    pub safe fn getpid() -> i32;
    pub safe fn usleep(microseconds: u32) -> i32;
    pub safe fn _Exit(status: i32) -> !;
    safe fn sched_yield() -> i32;
    safe fn abort() -> !;
    fn fcntl(descriptor: i32, command: i32, ...) -> i32;
}

/// Takes the lock on one byte of a file, if nobody has it. It lasts as long as this opening of the file does.
pub fn try_lock(descriptor: i32, byte: usize) -> bool {
    // `struct flock`: a write lock counted from the file's start, its start, its length, and no PID.
    let lock: [i64; 4] = [1, byte as i64, 1, 0];
    // SAFETY: the command only reads a `struct flock`.
    unsafe { fcntl(descriptor, F_OFD_SETLK, lock.as_ptr()) == 0 }
}

/// Most holders unlock at once, so a waiter first yields, and sleeps only after that. All zeroes is unlocked.
pub struct Lock<T> {
    taken: AtomicBool,
    value: UnsafeCell<T>,
}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self { taken: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let mut yields = 0;
        while self.taken.swap(true, Acquire) {
            if yields < 100 {
                yields += 1;
                sched_yield();
            } else {
                usleep(100);
            }
        }
        // SAFETY: this thread has just taken the lock, and `work` never takes it again.
        let result = work(unsafe { &mut *self.value.get() });
        self.taken.store(false, Release);
        result
    }
}

/// Only an exhausted heap leads here.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}

// The precompiled `alloc` names these, though nothing unwinds. They are hidden so as not to replace the program's.
core::arch::global_asm!(
    ".globl _Unwind_Resume, rust_eh_personality",
    ".hidden _Unwind_Resume, rust_eh_personality",
    "_Unwind_Resume:",
    "rust_eh_personality:",
    ".long 0",
);
