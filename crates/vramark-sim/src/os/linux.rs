//! The model's needs, met on Linux.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use crate::machine::SLOTS;

fn open(path: &Path) -> Option<File> {
    File::options().read(true).write(true).open(path).ok()
}

/// # Safety
/// Any bytes must be a valid `T`, and `T` must allow other processes to change them.
pub unsafe fn map<T>(path: &Path) -> Option<&'static T> {
    let file = open(path).filter(|file| file.metadata().is_ok_and(|data| data.len() >= size_of::<T>() as u64))?;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the file is long enough, and the mapping is never removed.
    unsafe {
        let address = libc::mmap(std::ptr::null_mut(), size_of::<T>(), access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        (address != libc::MAP_FAILED).then(|| &*address.cast())
    }
}

/// Each living process locks one byte of a file. The kernel drops the lock however the process ends, and a
/// forked child does not inherit it.
///
/// Asking for a lock is a system call, which would make a free call cost half of a timer's tick. So the thread that
/// claims a number also holds a robust mutex, which the kernel marks in memory when that thread ends.
pub struct Lives {
    file: File,
    mutexes: &'static [RobustMutex; SLOTS],
}

/// Room for a `pthread_mutex_t`. glibc's starts with the word that the kernel knows: its owner's thread number.
#[repr(C, align(64))]
struct RobustMutex([AtomicU32; 16]);

impl RobustMutex {
    fn lock_for_good(&self) {
        let mutex = self.0.as_ptr().cast_mut().cast();
        // SAFETY: the mutex is this process's alone, has room and is never unmapped. The attributes are set up first.
        unsafe {
            let mut attributes = std::mem::zeroed();
            libc::pthread_mutexattr_init(&mut attributes);
            libc::pthread_mutexattr_setpshared(&mut attributes, libc::PTHREAD_PROCESS_SHARED);
            libc::pthread_mutexattr_setrobust(&mut attributes, libc::PTHREAD_MUTEX_ROBUST);
            libc::pthread_mutex_init(mutex, &attributes);
            libc::pthread_mutex_lock(mutex);
        }
    }

    fn has_living_owner(&self) -> bool {
        self.0[0].load(SeqCst) & libc::FUTEX_TID_MASK != 0
    }
}

impl Lives {
    pub fn open(path: &Path) -> Option<Self> {
        // SAFETY: the mutexes are all atomics.
        Some(Self { file: open(path)?, mutexes: unsafe { map(path)? } })
    }

    fn lock(&self, command: i32, number: usize) -> libc::flock {
        let mut lock =
            libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: number as _, l_len: 1, l_pid: 0 };
        // SAFETY: both commands take a pointer to a `flock`.
        unsafe { libc::fcntl(self.file.as_raw_fd(), command, &mut lock) };
        lock
    }

    pub fn claim(&self, number: usize) {
        self.lock(libc::F_SETLK, number);
        self.mutexes[number].lock_for_good();
    }

    /// Asked as an open file, not as a process, so that the caller's own lock shows too.
    pub fn is_alive(&self, number: usize) -> bool {
        self.mutexes[number].has_living_owner()
            || i32::from(self.lock(libc::F_OFD_GETLK, number).l_type) != libc::F_UNLCK
    }
}

/// Nanoseconds on a clock that all processes share.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Has `handler` run in the child of every fork. It may do no more than a signal handler may.
pub fn after_fork(handler: extern "C" fn()) {
    // SAFETY: the one handler only stores to an atomic, which is allowed after a fork.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

pub fn thread() -> u32 {
    // SAFETY: it takes no arguments, and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}
