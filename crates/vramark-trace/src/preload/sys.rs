//! The few C functions that glibc from 2.17 on and musl both have, and what Rust needs of a run time.

use alloc::vec::Vec;
use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};

pub const O_RDWR_CLOEXEC: i32 = 0o2_000_002;
pub const READ_WRITE: i32 = 3;
const MAP_SHARED: i32 = 1;
pub const MAP_PRIVATE_ANONYMOUS: i32 = 0x22;
pub const MAP_FAILED: isize = -1;
pub const SEEK_END: i32 = 2;
const MADV_DONTFORK: i32 = 10;
pub const MADV_WIPEONFORK: i32 = 18;
const F_OFD_SETLK: i32 = 37;
const CLOCK_MONOTONIC: i32 = 1;
const PATH_MAX: usize = 4096;
const AT_FDCWD: i64 = -100;
const SYS_READLINKAT: i64 = if cfg!(target_arch = "x86_64") { 267 } else { 78 };
const SYS_PROCESS_VM_READV: i64 = if cfg!(target_arch = "x86_64") { 310 } else { 270 };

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
    pub safe fn posix_fallocate(descriptor: i32, offset: i64, length: i64) -> i32;
    pub fn dl_iterate_phdr(visit: unsafe extern "C" fn(*const c_void, usize, usize) -> i32, data: usize) -> i32;
    safe fn clock_gettime(clock: i32, time: &mut [u64; 2]) -> i32;
    fn syscall(number: i64, ...) -> i64;
}

/// Maps a part of a file for good. The mapping keeps the file open, and with it its locks, so no child inherits it.
pub fn map_unforked(descriptor: i32, offset: i64, length: usize) -> Option<usize> {
    // SAFETY: it maps new pages, and advises on those alone.
    unsafe {
        let address = mmap(0, length, READ_WRITE, MAP_SHARED, descriptor, offset);
        if address == MAP_FAILED {
            return None;
        }
        madvise(address, length, MADV_DONTFORK);
        Some(address as usize)
    }
}

fn read_clock(clock: i32) -> Option<u64> {
    let mut time = [0; 2];
    (clock_gettime(clock, &mut time) == 0).then(|| time[0] * 1_000_000_000 + time[1])
}

pub fn now_ns() -> u64 {
    read_clock(CLOCK_MONOTONIC).unwrap_or(0)
}

/// How long one of this process's threads has run. `None` where that is counted only in ticks, as in gVisor.
pub fn processor_time_ns(thread_id: i32) -> Option<u64> {
    // This is how `pthread_getcpuclockid` numbers a thread's clock.
    read_clock(!thread_id << 3 | 6).filter(|time| time % 1000 != 0)
}

/// It is empty if there is no such link. A sanitiser would report the C library's write to our heap as a race.
pub fn read_link(path: &CStr) -> Vec<u8> {
    let mut target = Vec::with_capacity(PATH_MAX);
    // SAFETY: the kernel writes at most that many bytes, and returns how many.
    unsafe {
        let length = syscall(SYS_READLINKAT, AT_FDCWD, path.as_ptr(), target.as_mut_ptr(), PATH_MAX);
        target.set_len(length.max(0) as usize);
    }
    target
}

/// Reads memory that may not be there.
pub fn copy_own_memory(address: usize, length: usize) -> Option<Vec<u8>> {
    let mut copy = Vec::with_capacity(length);
    let to = [copy.as_mut_ptr() as usize, length];
    let from = [address, length];
    // SAFETY: the kernel checks the source, and the copy counts only once all of it has been written.
    unsafe {
        if syscall(SYS_PROCESS_VM_READV, i64::from(getpid()), &to, 1usize, &from, 1usize, 0usize) != length as i64 {
            return None;
        }
        copy.set_len(length);
    }
    Some(copy)
}

/// Takes the lock on one byte of a file, if nobody has it. It lasts as long as this opening of the file does.
pub fn try_lock(descriptor: i32, byte: usize) -> bool {
    // `struct flock`: a write lock counted from the file's start, its start, its length, and no PID.
    let lock: [i64; 4] = [1, byte as i64, 1, 0];
    // SAFETY: the command only reads a `struct flock`.
    unsafe { fcntl(descriptor, F_OFD_SETLK, lock.as_ptr()) == 0 }
}

/// The longest that a process waits for another, or a thread for another. Unlike a clock, steps stop during Ctrl-Z.
pub const MAX_WAIT_STEPS: u32 = 10_000;

/// Returns when the condition holds, or after [`MAX_WAIT_STEPS`] sleeps.
pub fn wait_until(step_microseconds: u32, is_done: impl Fn() -> bool) {
    for _ in 0..MAX_WAIT_STEPS {
        if is_done() {
            return;
        }
        usleep(step_microseconds);
    }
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
