//! Finds where the calling thread is in the program. A module uses only those listed before it:
//!
//! 1. `hash`, `memory`, `line_table`, `offsets`, `loader_gate`
//! 2. one thread's stack: `interpreter`, `python`, `native`
//! 3. `known`, `main_thread`

mod hash;
mod interpreter;
mod known;
mod line_table;
mod loader_gate;
mod main_thread;
mod memory;
mod native;
mod offsets;
mod python;

use alloc::boxed::Box;

use self::interpreter::{Interpreter, Python};
use self::known::{Known, KnownStacks};
pub use self::loader_gate::watch_forks;
pub use self::main_thread::Freshness;
use self::main_thread::MainThread;
use self::memory::Direct;
use self::native::NativeStack;
pub use self::native::is_called_by_torch_cache;
use self::python::PythonStack;
use super::driver::Cached;
use super::journal::Journal;
use super::sys::Lock;
use crate::journal::{Event, Origin};

pub struct Stacks {
    /// The address of an [`Interpreter`]. A program may load one at any time.
    interpreter: Cached,
    known: KnownStacks,
    main_thread: Lock<MainThread>,
}

impl Stacks {
    pub fn new() -> Self {
        Self { interpreter: Cached::new(), known: KnownStacks::new(), main_thread: Lock::new(MainThread::default()) }
    }

    /// Tells the journal of a stack that is new. It asks the loader, so the books' lock must not be held.
    #[inline]
    pub fn origin(&self, journal: &Journal, freshness: Freshness) -> Origin {
        let in_python = match self.interpreter(journal) {
            Some(Interpreter::Known(python)) => self.in_python(python, journal, freshness),
            Some(Interpreter::Unknown { .. }) => Some(Origin::default()),
            None => None,
        };
        in_python.unwrap_or_else(|| self.in_native_code(journal))
    }

    #[inline]
    fn interpreter(&self, journal: &Journal) -> Option<&Interpreter> {
        let find = || {
            let Some(found) = Interpreter::find() else { return 0 };
            if let Interpreter::Unknown { version } = &found {
                journal.write(&Event::UnknownPython { version: version.clone() });
            }
            Box::into_raw(Box::new(found)) as usize
        };
        // SAFETY: it was leaked above.
        self.interpreter.get(find).map(|address| unsafe { &*(address as *const Interpreter) })
    }

    /// A thread that runs none of the user's code borrows the main thread's stack.
    #[inline]
    fn in_python(&self, python: &Python, journal: &Journal, freshness: Freshness) -> Option<Origin> {
        let thread = python.this_thread();
        let own = thread.and_then(|thread| self.own_stack(PythonStack { python, memory: Direct, thread }, journal));
        if let Some(Known { number, has_users_code: true }) = own {
            return Some(Origin { stack: number, borrowed: 0 });
        }
        let borrowed = self.main_thread.with(|main| {
            if main.thread(python).map(|main| main.state) == thread {
                None
            } else {
                main.stack(python, freshness, &self.known, journal)
            }
        });
        match (own, borrowed) {
            (Some(own), Some(main)) if main.has_users_code => Some(Origin { stack: own.number, borrowed: main.number }),
            (Some(own), _) => Some(Origin { stack: own.number, borrowed: 0 }),
            (None, Some(main)) => Some(Origin { stack: 0, borrowed: main.number }),
            (None, None) => None,
        }
    }

    #[inline]
    fn own_stack(&self, stack: PythonStack<Direct>, journal: &Journal) -> Option<Known> {
        Some(self.known.find_or_tell(journal, stack.hash()?, || stack.frames()))
    }

    fn in_native_code(&self, journal: &Journal) -> Origin {
        let stack = NativeStack::here();
        let known = self.known.find_or_tell(journal, stack.hash(), || stack.frames());
        Origin { stack: known.number, borrowed: 0 }
    }
}
