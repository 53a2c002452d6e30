//! This process's part in the shared counters. It joins at its first use of CUDA, and a forked child starts afresh.

use alloc::boxed::Box;
use core::ffi::{CStr, c_char};
use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};

use super::books::Books;
use super::driver::in_libc;
use super::fork;
use super::journal::Journal;
use super::stacks::{self, Stacks};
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
    pub pool_sizes_lock: Lock<()>,
    /// Under a limit, held while a thread works out what a pool adds.
    pub pool_growth_lock: Lock<()>,
    /// Held while the size of graph memory is read and entered.
    pub graph_size_lock: Lock<()>,
    /// One for each device, held while a context on it is made or ended.
    pub context_locks: [Lock<()>; GPUS],
    pub checks: Checks,
    pub unused_range: UnusedRange,
    /// The living context that was looked up last, with its GPU in the lowest byte.
    pub last_context: AtomicUsize,
    /// `None` without `--lines`.
    pub journal: Option<Journal>,
    pub stacks: Stacks,
    /// The pthread key that marks the threads that are inside a hook.
    thread_key: u32,
}

/// When the overhead is next checked.
#[derive(Default)]
pub struct Checks {
    /// The process has reached a peak at which its overhead has not been checked.
    pub has_new_peak: AtomicBool,
    pub before_growth: CheckSpacing,
    pub before_free: CheckSpacing,
}

#[derive(Default)]
pub struct CheckSpacing {
    pub checks: AtomicU64,
    /// The peak from which the next check is due.
    pub next_at: AtomicU64,
}

/// Copied at load, since a program may clear its environment before it uses CUDA.
static PATH: [AtomicU8; 1024] = [const { AtomicU8::new(0) }; 1024];

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = note_path;

extern "C" fn note_path() {
    // SAFETY: the result is null or a C string, which is copied at once.
    let text = unsafe { sys::getenv(VARIABLE.as_ptr()).as_ref().map(|text| CStr::from_ptr(text).to_bytes()) };
    if let Some(text) = text
        && text.len() < PATH.len()
    {
        for (to, &byte) in PATH.iter().zip(text) {
            to.store(byte, Relaxed);
        }
    }
}

fn open_counters() -> Option<i32> {
    // SAFETY: `PATH` always ends in a zero.
    let descriptor = unsafe { sys::open(PATH.as_ptr().cast::<c_char>(), sys::O_RDWR_CLOEXEC) };
    (descriptor >= 0).then_some(descriptor)
}

/// The fork word holds 0 at first, then one of these or the address of the `Process`.
const JOINING: usize = 1;
const UNTRACED: usize = 2;
/// Set once this process or an ancestor has joined. Without it, a process exits without mapping the fork word's page.
static HAS_JOINED: AtomicBool = AtomicBool::new(false);

/// This process, if it has used CUDA and is traced.
pub fn joined() -> Option<&'static Process> {
    if HAS_JOINED.load(Relaxed) && fork::word().load(Acquire) != 0 { current() } else { None }
}

#[inline]
fn current() -> Option<&'static Process> {
    let state = fork::word();
    loop {
        match state.load(Acquire) {
            0 if state.compare_exchange(0, JOINING, SeqCst, SeqCst).is_ok() => {
                state.store(join().map_or(UNTRACED, |process| Box::into_raw(Box::new(process)) as usize), SeqCst);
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
    let descriptor = open_counters()?;
    let process = map_counters(descriptor).and_then(|counters| claim_slot(counters, descriptor));
    // SAFETY: it was opened above, and the program does not know of it.
    unsafe { sys::close(descriptor) };
    process
}

fn map_counters(descriptor: i32) -> Option<&'static Counters> {
    let size = size_of::<Counters>();
    if sys::lseek(descriptor, 0, sys::SEEK_END) < size as i64 {
        return None;
    }
    // SAFETY: the file is long enough, and the mapping is never removed. `Counters` is all atomics.
    let counters = unsafe { &*(sys::map_unforked(descriptor, 0, size)? as *const Counters) };
    (counters.magic.load(SeqCst) == MAGIC).then_some(counters)
}

fn claim_slot(counters: &'static Counters, descriptor: i32) -> Option<Process> {
    let mut thread_key = 0;
    if dynamic!(in_libc, c"pthread_key_create"(&mut thread_key => *mut u32, 0 => usize) -> i32) != Some(0) {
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
    let keeps_journals = counters.keeps_journals.load(SeqCst) != 0;
    if keeps_journals {
        stacks::watch_forks();
    }
    Some(Process {
        counters,
        slot,
        limit: counters.limit.load(SeqCst),
        books: Lock::new(Books::default()),
        has_pools: AtomicBool::new(false),
        pool_sizes_lock: Lock::new(()),
        pool_growth_lock: Lock::new(()),
        graph_size_lock: Lock::new(()),
        context_locks: core::array::from_fn(|_| Lock::new(())),
        checks: Checks::default(),
        unused_range: UnusedRange::default(),
        last_context: AtomicUsize::new(0),
        journal: if keeps_journals { Journal::open(counters, slot, descriptor) } else { None },
        stacks: Stacks::new(),
        thread_key,
    })
}

/// Runs `traced`, unless this process is not traced or the driver itself is calling, from inside another hook.
#[inline]
pub fn within_hook(plain: impl FnOnce() -> u32, traced: impl FnOnce(&Process) -> u32) -> u32 {
    let Some(process) = current() else { return plain() };
    let key = process.thread_key;
    let is_inside_hook = dynamic!(in_libc, c"pthread_getspecific"(key => u32) -> usize) != Some(0);
    if is_inside_hook {
        return plain();
    }
    let mark = |value| dynamic!(in_libc, c"pthread_setspecific"(key => u32, value => usize) -> i32);
    mark(1);
    let code = traced(process);
    mark(0);
    code
}

impl Process {
    pub fn is_limited(&self) -> bool {
        self.limit != u64::MAX
    }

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
    pub fn clear_dead_slots(&self, gpu: usize) {
        let cells = &self.counters.gpus[gpu].cells;
        let holds_memory = |cell: &Cell| {
            [&cell.held, &cell.overhead, &cell.claimed, &cell.freeing, &cell.managed]
                .iter()
                .any(|word| word.load(Relaxed) != 0)
        };
        let mut others =
            self.counters.slots().filter(|&slot| slot != self.slot && holds_memory(&cells[slot])).peekable();
        if others.peek().is_none() {
            return;
        }
        let Some(descriptor) = open_counters() else { return };
        for slot in others {
            // A living process holds its slot's lock.
            if sys::try_lock(descriptor, slot) {
                self.counters.clear(slot);
            }
        }
        // SAFETY: it was opened above.
        unsafe { sys::close(descriptor) };
    }
}
