//! Contexts, the GPUs that they are on, and the memory that is freed when they end.

use alloc::vec::Vec;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::books::LivingContext;
use super::counting::InDoubt;
use super::driver::OUT_OF_MEMORY;
use super::process::Process;
use crate::counters::{Cause, Cell, GPUS, Gpu, Kind, Trouble};

#[derive(Clone, Copy, PartialEq)]
pub enum ContextKind {
    Primary,
    Ordinary,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Release,
    Reset,
}

pub struct Current {
    pub context: usize,
    pub gpu: usize,
}

/// A hash of a UUID that is never 0.
fn key_of([low, high]: [u64; 2]) -> u64 {
    const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
    (low.wrapping_mul(MIXER).rotate_left(31) ^ high).wrapping_mul(MIXER).max(1)
}

/// Takes a free place for `key`, and returns whether the place is now that key's.
fn claim_place(gpu: &Gpu, key: u64) -> bool {
    match gpu.key.compare_exchange(0, key, SeqCst, SeqCst) {
        Ok(_) => true,
        Err(owner) => owner == key,
    }
}

impl Process {
    /// A device's place in the counters. Processes number devices as they please, so it goes by UUID.
    pub fn gpu_of(&self, device: i32) -> Option<usize> {
        if let Some(gpu) = self.books.with(|books| books.contexts.gpu_of_device.get(&device).copied()) {
            return Some(gpu);
        }
        let uuid = cuda_get!(c"cuDeviceGetUuid_v2"(device => i32) -> [u64; 2])
            .or_else(|| cuda_get!(c"cuDeviceGetUuid"(device => i32) -> [u64; 2]))?;
        let uuid = self.counters.counted_as(uuid);
        let key = key_of(uuid);
        let gpu = self.counters.gpus.iter().position(|gpu| claim_place(gpu, key))?;
        for (word, half) in self.counters.gpus[gpu].uuid.iter().zip(uuid) {
            word.store(half, SeqCst);
        }
        self.books.with(|books| books.contexts.gpu_of_device.insert(device, gpu));
        Some(gpu)
    }

    /// Passes on the result of a call that could not be counted.
    pub fn untraceable(&self, code: u32) -> u32 {
        if code == 0 {
            self.counters.report(Trouble::UnknownGpu);
        }
        code
    }

    #[inline]
    pub fn current_context(&self) -> Option<Current> {
        let context = cuda_get!(c"cuCtxGetCurrent"() -> usize).filter(|&context| context != 0)?;
        let last = self.last_context.load(Relaxed);
        if last >> 8 == context {
            return Some(Current { context, gpu: last & 0xff });
        }
        let context = self.books.with(|books| books.contexts.owner(context));
        let known = self.books.with(|books| {
            let gpu = books.contexts.living.get(&context)?.gpu;
            self.last_context.store(context << 8 | gpu, Relaxed);
            Some(gpu)
        });
        let gpu = known.or_else(|| self.count_unseen_context(context))?;
        Some(Current { context, gpu })
    }

    /// The device that a stream's work goes to.
    pub fn device_of(&self, stream: usize) -> Option<i32> {
        let of_stream = cuda_get_last!(c"cuStreamGetCtx"(stream => usize) -> usize);
        let context = of_stream.or_else(|| Some(self.current_context()?.context))?;
        let context = self.books.with(|books| books.contexts.owner(context));
        let known = || self.books.with(|books| books.contexts.living.get(&context).map(|living| living.device));
        if let Some(device) = known().or_else(|| cuda_get_last!(c"cuStreamGetDevice"(stream => usize) -> i32)) {
            return Some(device);
        }
        // This enters the current context in the books, and it may be the stream's.
        self.current_context()?;
        known()
    }

    /// The driver gives one figure for all of a process's contexts on a device, so they come and go one at a time.
    fn changing_contexts<T>(&self, device: i32, work: impl FnOnce() -> T) -> T {
        self.context_locks[device as usize % GPUS].with(|()| self.changing(work))
    }

    /// Counts the current context, which no hook saw being made. It is too late to refuse it.
    #[cold]
    fn count_unseen_context(&self, context: usize) -> Option<usize> {
        let device = cuda_get!(c"cuCtxGetDevice"() -> i32)?;
        let gpu = self.gpu_of(device)?;
        self.changing_contexts(device, || {
            if let Some(overhead) = self.measure_if_new(context, device, gpu, 0) {
                self.cell(gpu).overhead.fetch_max(overhead, SeqCst);
                self.note_peak(gpu);
            }
        });
        Some(gpu)
    }

    /// No hook sees a context's own memory, so the process waits until vramark has had it from the driver.
    /// Returns the process's overhead with that context.
    fn measure_if_new(&self, context: usize, device: i32, gpu: usize, since: u64) -> Option<u64> {
        if self.books.with(|books| books.contexts.living.insert(context, LivingContext { device, gpu })).is_some() {
            return None;
        }
        let cell = self.cell(gpu);
        cell.since.store(since, SeqCst);
        cell.measured.store(0, SeqCst);
        cell.contexts.fetch_add(1, SeqCst);
        if !self.ask_vramark(&cell.unmeasured) {
            self.counters.report(Trouble::NoAnswer);
        }
        Some(cell.measured.load(SeqCst))
    }

    /// Makes a call that gives a context. If that does not fit under the limit, `undo` takes it back.
    pub fn create_context(
        &self,
        call: impl FnOnce() -> u32,
        context: impl Fn() -> usize,
        device: i32,
        kind: ContextKind,
        undo: impl FnOnce(),
    ) -> u32 {
        self.changing_contexts(device, || {
            let since = self.counters.readings.load(SeqCst);
            match call() {
                0 => self.admit(context(), device, kind, since, undo),
                OUT_OF_MEMORY => self.gpu_of(device).map_or(OUT_OF_MEMORY, |gpu| self.refuse(gpu, 0, Cause::Driver)),
                code => code,
            }
        })
    }

    /// A context claims its size like any allocation, so one that is refused never takes room from others.
    fn admit(&self, context: usize, device: i32, kind: ContextKind, since: u64, undo: impl FnOnce()) -> u32 {
        self.books.with(|books| {
            if kind == ContextKind::Primary {
                books.contexts.primary.insert(device, context);
                *books.contexts.references.entry(device).or_default() += 1;
            }
            // The handle may once have been a green context's.
            books.contexts.green.remove(&context);
        });
        let Some(gpu) = self.gpu_of(device) else { return 0 };
        let Some(overhead) = self.measure_if_new(context, device, gpu, since) else { return 0 };
        let cell = self.cell(gpu);
        let size = overhead.saturating_sub(cell.overhead.load(SeqCst));
        if let Some(claim) = self.claim(gpu, size) {
            self.books.with(|_| {
                cell.overhead.fetch_max(overhead, SeqCst);
                drop(claim);
            });
            self.note_peak(gpu);
            return 0;
        }
        undo();
        if kind == ContextKind::Primary {
            self.drop_reference(device);
        }
        self.remove_context(context);
        self.refuse(gpu, size, Cause::LimitAfterwards)
    }

    /// Makes a call that may end a context. `is_gone` says afterwards whether it did.
    pub fn end_context(&self, context: usize, call: impl FnOnce() -> u32, is_gone: impl FnOnce() -> bool) -> u32 {
        self.check_overhead();
        let Some(living) = self.books.with(|books| books.contexts.living.get(&context).copied()) else {
            return self.changing(call);
        };
        self.changing_contexts(living.device, || self.may_end(context, call, is_gone))
    }

    /// All that a context has is in doubt until the call has returned.
    fn may_end(&self, context: usize, call: impl FnOnce() -> u32, is_gone: impl FnOnce() -> bool) -> u32 {
        let Some(LivingContext { gpu, .. }) = self.books.with(|books| books.contexts.living.get(&context).copied())
        else {
            return call();
        };
        let held = self.books.with(|books| {
            let owned = books.blocks.values().filter(|block| block.context == context && block.kind != Kind::Managed);
            owned.map(|block| block.bytes).sum()
        });
        let cell = self.cell(gpu);
        let overhead = cell.overhead.load(SeqCst).div_ceil(cell.contexts.load(SeqCst).max(1));
        self.with_doubt(gpu, InDoubt { held, overhead }, || {
            let code = call();
            if code == 0 && is_gone() {
                self.note_overlap(gpu);
                self.context_ended(context);
            }
            code
        })
    }

    /// Removes a context, and an equal share of the overhead of its GPU's contexts.
    fn context_ended(&self, context: usize) {
        if let Some(cell) = self.remove_context(context) {
            let left = cell.contexts.load(SeqCst);
            cell.overhead.store(cell.overhead.load(SeqCst) / (left + 1) * left, SeqCst);
        }
    }

    /// Takes a context out of the books, with its plain, managed and array memory. Returns its cell if it was in them.
    fn remove_context(&self, context: usize) -> Option<&Cell> {
        self.books.with(|books| {
            self.last_context.store(0, Relaxed);
            let owned: Vec<_> =
                books.blocks.iter().filter(|(_, block)| block.context == context).map(|(&key, _)| key).collect();
            for key in owned {
                self.enter(books, key, None);
            }
            let cell = self.cell(books.contexts.living.remove(&context)?.gpu);
            cell.contexts.fetch_sub(1, SeqCst);
            Some(cell)
        })
    }

    /// A green context retains its device's primary one.
    pub fn green_context_made(&self, handle: usize, device: i32) {
        self.books.with(|books| {
            books.contexts.green.insert(handle, device);
            *books.contexts.references.entry(device).or_default() += 1;
        });
    }

    /// `context` is a further handle of a green context.
    pub fn green_context_converted(&self, context: usize, green: usize) {
        self.books.with(|books| {
            if let Some(&device) = books.contexts.green.get(&green) {
                books.contexts.green.insert(context, device);
            }
        });
    }

    pub fn destroy_green_context(&self, green: usize, call: impl FnOnce() -> u32) -> u32 {
        match self.books.with(|books| books.contexts.green.remove(&green)) {
            Some(device) => self.end_primary(device, Ending::Release, call),
            None => call(),
        }
    }

    /// Returns whether it was the last.
    fn drop_reference(&self, device: i32) -> bool {
        self.books.with(|books| {
            let references = books.contexts.references.entry(device).or_default();
            *references = references.saturating_sub(1);
            *references == 0
        })
    }

    /// A primary context ends at a reset, and at the release of its last reference.
    pub fn end_primary(&self, device: i32, ending: Ending, call: impl FnOnce() -> u32) -> u32 {
        let is_last = ending == Ending::Reset || self.drop_reference(device);
        if is_last {
            self.check_overhead();
        }
        let is_gone = || {
            let mut flags = 0;
            let mut active = 1;
            cuda!(c"cuDevicePrimaryCtxGetState"(device => i32, &mut flags => *mut u32, &mut active => *mut i32));
            ending == Ending::Reset || active == 0
        };
        self.changing_contexts(device, || {
            let Some(context) = self.books.with(|books| books.contexts.primary.get(&device).copied()) else {
                return call();
            };
            if is_last {
                return self.may_end(context, call, is_gone);
            }
            // A release that no hook saw can make this one the last after all.
            let code = call();
            if code == 0 && is_gone() {
                self.context_ended(context);
            }
            code
        })
    }
}
