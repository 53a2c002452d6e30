//! This process's part in the shared counters. It joins at its first use of CUDA, and a forked child starts afresh.

use alloc::boxed::Box;
use core::ffi::{CStr, c_char};
use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

use super::books::Books;
use super::checks::Checks;
use super::driver::in_libc;
use super::fork;
use super::sys::{self, Lock};
use super::unused_range::UnusedRange;
use crate::counters::{Cell, Counters, GPUS, MAGIC, SLOTS, Trouble, VARIABLE};

pub struct Process {
    pub counters: &'static Counters,
    pub slot: usize,
    pub limit: u64,
    pub books: Lock<Books>,
    /// It has used a pool, so its other allocations must look at those too.
    pub has_pools: AtomicBool,
    /// Held while the pools' sizes are read and entered, so that an older size never replaces a newer one.
    pub pool_sizes: Lock<()>,
    /// See [`Self::one_at_a_time`].
    pub pool_turn: Lock<()>,
    /// See [`Self::changing_contexts`].
    pub context_turns: [Lock<()>; GPUS],
    pub checks: Checks,
    pub unused_range: UnusedRange,
    /// The living context that was looked up last, with its GPU in the lowest byte.
    pub last_context: AtomicUsize,
    /// Marks the threads that are inside a hook.
    key: u32,
}

/// Copied at load, since a program may clear its environment before it uses CUDA.
static PATH: [AtomicU8; 1024] = [const { AtomicU8::new(0) }; 1024];

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = note_path;

extern "C" fn note_path() {
    // SAFETY: the result is null or a C string, which is copied at once.
    let text = unsafe { sys::getenv(VARIABLE.as_ptr()).as_ref().map(|text| CStr::from_ptr(text).to_bytes()) };
    PATH.iter()
        .zip(text.filter(|text| text.len() < PATH.len()).unwrap_or_default())
        .for_each(|(to, &byte)| to.store(byte, Relaxed));
}

fn open_counters() -> Option<i32> {
    // SAFETY: `PATH` always ends in a zero.
    Some(unsafe { sys::open(PATH.as_ptr().cast::<c_char>(), sys::O_RDWR_CLOEXEC) })
        .filter(|&descriptor| descriptor >= 0)
}

const JOINING: usize = 1;
const UNTRACED: usize = 2;
/// Whether this process or an ancestor has, so that the others need not even map a page.
static HAS_JOINED: AtomicBool = AtomicBool::new(false);

/// This process, if it has used CUDA and is traced.
pub fn joined() -> Option<&'static Process> {
    if HAS_JOINED.load(Relaxed) && fork::word().load(Acquire) != 0 { current() } else { None }
}

#[inline]
fn current() -> Option<&'static Process> {
    let anchor = fork::word();
    loop {
        match anchor.load(Acquire) {
            0 if anchor.compare_exchange(0, JOINING, SeqCst, SeqCst).is_ok() => {
                anchor.store(join().map_or(UNTRACED, |process| Box::into_raw(Box::new(process)) as usize), SeqCst);
            }
            0 | JOINING => _ = sys::usleep(50),
            UNTRACED => return None,
            // SAFETY: it was leaked above.
            process => return Some(unsafe { &*(process as *const Process) }),
        }
    }
}

#[cold]
fn join() -> Option<Process> {
    // Another library's initialiser may use CUDA before ours has run.
    if PATH[0].load(Relaxed) == 0 {
        note_path();
    }
    let (descriptor, size) = (open_counters()?, size_of::<Counters>());
    let claim = || {
        // SAFETY: the file is long enough, `Counters` is all atomics, and the mapping is never removed.
        let counters = unsafe {
            let long_enough = sys::lseek(descriptor, 0, 2) >= size as i64;
            let address = Some(sys::mmap(0, size, sys::READ_WRITE, sys::MAP_SHARED, descriptor, 0))
                .filter(|&at| at != -1 && long_enough)?;
            // The mapping keeps the file open, and with it the slot's lock, which a child must not inherit.
            sys::madvise(address, size, sys::MADV_DONTFORK);
            Some(&*(address as *const Counters)).filter(|counters| counters.magic.load(SeqCst) == MAGIC)?
        };
        let mut key = 0;
        if dynamic!(in_libc, c"pthread_key_create"(&mut key => *mut u32, 0 => usize) -> i32) != Some(0) {
            counters.report(Trouble::NoState);
            return None;
        }
        let Some(slot) = (0..SLOTS).find(|&slot| sys::try_lock(descriptor, slot)) else {
            counters.report(Trouble::NoSlot);
            return None;
        };
        counters.clear(slot);
        counters.pids[slot].store(sys::getpid() as u64, SeqCst);
        counters.slots_used.fetch_max(slot as u64 + 1, SeqCst);
        HAS_JOINED.store(true, Relaxed);
        Some(Process {
            counters,
            slot,
            limit: counters.limit.load(SeqCst),
            books: Lock::new(Books::default()),
            has_pools: AtomicBool::new(false),
            pool_sizes: Lock::new(()),
            pool_turn: Lock::new(()),
            context_turns: core::array::from_fn(|_| Lock::new(())),
            checks: Checks::default(),
            unused_range: UnusedRange::default(),
            last_context: AtomicUsize::new(0),
            key,
        })
    };
    let process = claim();
    // SAFETY: it was opened above, and the program does not know of it.
    unsafe { sys::close(descriptor) };
    process
}

/// Runs `traced`, unless this process is not traced or the driver itself is calling, from inside another hook.
#[inline]
pub fn within_hook(plain: impl FnOnce() -> u32, traced: impl FnOnce(&Process) -> u32) -> u32 {
    let inside = |process: &&Process| dynamic!(in_libc, c"pthread_getspecific"(process.key => u32) -> usize) != Some(0);
    let Some(process) = current().filter(|process| !inside(process)) else { return plain() };
    let mark = |value| dynamic!(in_libc, c"pthread_setspecific"(process.key => u32, value => usize) -> i32);
    mark(1);
    let code = traced(process);
    mark(0);
    code
}

impl Process {
    pub fn cell(&self, gpu: usize) -> &Cell {
        &self.counters.gpus[gpu].cells[self.slot]
    }

    /// While `work` runs, the driver's figure and ours may differ, and vramark does not compare them.
    pub fn changing<T>(&self, work: impl FnOnce() -> T) -> T {
        self.counters.begun[self.slot].fetch_add(1, SeqCst);
        let result = work();
        self.counters.ended[self.slot].fetch_add(1, SeqCst);
        result
    }

    /// Clears what dead processes have left on a GPU. It costs system calls, so it is for new peaks and refusals.
    pub fn bury_the_dead(&self, gpu: usize) {
        let cells = &self.counters.gpus[gpu].cells;
        let holds = |cell: &Cell| {
            [&cell.held, &cell.overhead, &cell.claimed, &cell.freeing, &cell.managed]
                .iter()
                .any(|word| word.load(Relaxed) != 0)
        };
        let mut others = self.counters.slots().filter(|&slot| slot != self.slot && holds(&cells[slot])).peekable();
        if let Some(descriptor) = others.peek().and_then(|_| open_counters()) {
            others.filter(|&slot| sys::try_lock(descriptor, slot)).for_each(|slot| self.counters.clear(slot));
            // SAFETY: it was opened above.
            unsafe { sys::close(descriptor) };
        }
    }
}
