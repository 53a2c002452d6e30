//! Pools keep memory after it is freed, so each counts as one block, of the size that the driver gives.

use alloc::vec::Vec;
use core::mem::replace;
use core::sync::atomic::Ordering::Relaxed;

use super::books::{Block, Books, Maker, Place, Pool, PoolAllocation};
use super::counting::InDoubt;
use super::cuda_types::{Location, Properties};
use super::process::Process;
use crate::counters::Kind;

const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_MEM_CURRENT: u32 = 5;
const MANAGED: u32 = 2;
const CAPTURE_MODE_RELAXED: u32 = 2;

/// A call after which pools may be smaller.
#[derive(Clone, Copy)]
pub enum Trim {
    /// A wait for the GPU, at which every pool shrinks to its release threshold.
    Wait,
    Pool {
        handle: usize,
        kept: u64,
    },
}

/// A pool on a GPU, as the books had it a moment ago.
struct Counted {
    handle: usize,
    place: Place,
    pool: Pool,
    size: u64,
}

/// What a captured stream is told to allocate belongs to the graph.
pub fn is_capturing(stream: usize) -> bool {
    cuda_get_last!(c"cuStreamIsCapturing"(stream => usize) -> u32).is_some_and(|status| status != 0)
}

/// Asks the driver in a way that breaks no capture under way on another stream.
pub fn relaxed<T>(ask: impl FnOnce() -> T) -> T {
    let mut mode = CAPTURE_MODE_RELAXED;
    let mut exchange = || cuda!(c"cuThreadExchangeStreamCaptureMode"(&mut mode => *mut u32));
    let exchanged = exchange();
    let answer = ask();
    if exchanged.is_some() {
        exchange();
    }
    answer
}

fn attribute(pool: usize, which: u32) -> Option<u64> {
    relaxed(|| cuda_get_last!(c"cuMemPoolGetAttribute"(pool => usize, which => u32) -> u64))
}

impl Process {
    fn pool_on(&self, device: Option<i32>) -> Pool {
        let gpu = device.and_then(|device| self.gpu_of(device));
        Pool::new(gpu.map(|gpu| Place { gpu, kind: Kind::Pool }))
    }

    fn pool_at(&self, location: &Location, kind: u32) -> Pool {
        match kind {
            MANAGED => Pool::new(self.current_context().map(|current| Place { gpu: current.gpu, kind: Kind::Managed })),
            _ => self.pool_on(location.device()),
        }
    }

    pub fn pool_created(&self, handle: usize, properties: &Properties) {
        let pool = self.pool_at(&properties.location, properties.kind);
        self.pool_sizes_lock.with(|()| {
            self.books.with(|books| {
                // The handle may have been that of a pool whose last free has not returned yet.
                self.remove_pool(books, handle);
                books.pools.by_handle.insert(handle, pool);
            });
        });
    }

    /// The driver has pools of its own for managed memory, and for each locality domain of a device.
    pub fn pool_found(&self, handle: usize, location: &Location, kind: u32) {
        let pool = self.pool_at(location, kind);
        self.books.with(|books| {
            books.pools.by_handle.entry(handle).or_insert(pool);
        });
    }

    /// The lock keeps other threads from asking for its size meanwhile, and from entering a new pool of the same handle.
    pub fn destroy_pool(&self, handle: usize, call: impl FnOnce() -> u32) -> u32 {
        let set_destroyed = |destroyed: bool| {
            self.books.with(|books| self.change_pool(books, handle, |pool| replace(&mut pool.destroyed, destroyed)))
        };
        self.pool_sizes_lock.with(|()| {
            let was_destroyed = set_destroyed(true) == Some(true);
            let code = call();
            if code != 0 {
                set_destroyed(was_destroyed);
            }
            // A pool of host memory has no size to wait for.
            self.books.with(|books| books.pools.by_handle.retain(|_, pool| pool.place.is_some() || !pool.destroyed));
            self.enter_pool_sizes();
            code
        })
    }

    fn remove_pool(&self, books: &mut Books, handle: usize) {
        self.enter(books, Pool::key(handle), None);
        self.change_pool(books, handle, |_| {});
        books.pools.by_handle.remove(&handle);
    }

    /// Changes a pool, if it is known, and works out again how much of its size is in doubt.
    fn change_pool<T>(&self, books: &mut Books, handle: usize, change: impl FnOnce(&mut Pool) -> T) -> Option<T> {
        let size = books.bytes_of(Pool::key(handle));
        let pool = books.pools.by_handle.get_mut(&handle)?;
        let result = change(pool);
        let Some(Place { gpu, kind: Kind::Pool }) = pool.place else { return Some(result) };
        let least = if pool.is_finished() { 0 } else { pool.used.max(pool.trimmed_to) };
        let held = size.saturating_sub(least).max(pool.promised).min(size);
        let before = replace(&mut pool.in_doubt, held);
        if held != before {
            self.change_doubt(books, gpu, InDoubt { held: before, overhead: 0 }, InDoubt { held, overhead: 0 });
        }
        Some(result)
    }

    /// A pool that no hook has seen is a device's default one, or else no device memory.
    pub fn pool(&self, handle: usize) -> Pool {
        if let Some(known) = self.books.with(|books| books.pools.by_handle.get(&handle).copied()) {
            return known;
        }
        let is_default =
            |&device: &i32| cuda_get!(c"cuDeviceGetDefaultMemPool"(device => i32) -> usize) == Some(handle);
        let current = cuda_get!(c"cuCtxGetDevice"() -> i32);
        let device = relaxed(|| {
            let count = cuda_get!(c"cuDeviceGetCount"() -> i32).unwrap_or(0);
            current.into_iter().chain(0..count).find(is_default)
        });
        let found = self.pool_on(device);
        self.books.with(|books| *books.pools.by_handle.entry(handle).or_insert(found))
    }

    /// The current pool of a stream's device.
    pub fn current_pool(&self, stream: usize) -> Option<usize> {
        let device = self.device_of(stream)?;
        relaxed(|| cuda_get!(c"cuDeviceGetMemPool"(device => i32) -> usize))
    }

    /// Reads every pool's size again. They shrink at any synchronisation.
    pub fn refresh_pools(&self) {
        self.pool_sizes_lock.with(|()| self.enter_pool_sizes());
    }

    fn pools_on_gpus(&self) -> Vec<Counted> {
        self.books.with(|books| {
            let counted = |(&handle, pool): (&usize, &Pool)| {
                let size = books.bytes_of(Pool::key(handle));
                Some(Counted { handle, place: pool.place?, pool: *pool, size })
            };
            books.pools.by_handle.iter().filter_map(counted).collect()
        })
    }

    fn enter_pool_sizes(&self) {
        for Counted { handle, place: Place { gpu, kind }, pool, size } in self.pools_on_gpus() {
            if pool.destroyed {
                if pool.is_finished() && pool.frees_under_way == 0 {
                    self.note_overlap(gpu);
                    self.books.with(|books| self.remove_pool(books, handle));
                }
                continue;
            }
            let reserved = attribute(handle, RESERVED_MEM_CURRENT).unwrap_or(pool.used);
            if reserved == size {
                continue;
            }
            if reserved < size {
                self.note_overlap(gpu);
            }
            // Promises are made and ended under the lock for pools' sizes, so these figures still hold.
            let spoken_for = if pool.promised > 0 { size.min(pool.used + pool.promised) } else { 0 };
            let block = Block { gpu, kind, bytes: reserved.max(spoken_for), context: 0, maker: Maker::default() };
            self.books.with(|books| {
                self.enter(books, Pool::key(handle), Some(block));
                self.change_pool(books, handle, |_| {});
            });
        }
    }

    /// What the call may take from a pool is in doubt until it has returned.
    pub fn trim_pools(&self, trim: Trim, call: impl FnOnce() -> u32) -> u32 {
        if !self.has_pools.load(Relaxed) {
            let code = call();
            // Another thread may have begun to use a pool meanwhile.
            self.refresh_pools_if_any();
            return code;
        }
        self.changing(|| {
            self.pool_sizes_lock.with(|()| self.begin_trim(trim));
            let code = call();
            self.refresh_pools();
            self.end_trim();
            code
        })
    }

    fn begin_trim(&self, trim: Trim) {
        self.books.with(|books| books.pools.trims_under_way += 1);
        let may_trim = |handle: usize, kept: u64| {
            self.books
                .with(|books| self.change_pool(books, handle, |pool| pool.trimmed_to = pool.trimmed_to.min(kept)));
        };
        match trim {
            Trim::Pool { handle, kept } => may_trim(handle, kept),
            Trim::Wait => {
                for Counted { handle, .. } in self.pools_on_gpus().into_iter().filter(|it| !it.pool.destroyed) {
                    may_trim(handle, attribute(handle, RELEASE_THRESHOLD).unwrap_or(0));
                }
            }
        }
    }

    fn end_trim(&self) {
        let pools = self.pools_on_gpus();
        self.books.with(|books| {
            books.pools.trims_under_way -= 1;
            if books.pools.trims_under_way == 0 {
                for counted in &pools {
                    self.change_pool(books, counted.handle, |pool| pool.trimmed_to = u64::MAX);
                }
            }
        });
        // What was in doubt and has stayed may make a peak with what others have allocated meanwhile.
        for counted in pools.iter().filter(|counted| counted.pool.in_doubt > 0) {
            self.note_peak(counted.place.gpu);
        }
    }

    pub fn refresh_pools_if_any(&self) {
        if self.has_pools.load(Relaxed) {
            self.changing(|| self.refresh_pools());
        }
    }

    /// Sets aside a pool's spare bytes for a request. Returns how much that is.
    pub fn promise_spare_bytes(&self, handle: usize, wanted: u64) -> u64 {
        let promise = |books: &mut Books| {
            let promised = wanted.min(books.spare_bytes_of(handle));
            self.change_pool(books, handle, |pool| pool.promised += promised);
            promised
        };
        self.pool_sizes_lock.with(|()| {
            self.enter_pool_sizes();
            self.books.with(promise)
        })
    }

    /// Enters an allocation that the driver has made, in the place of the promise for it.
    pub fn keep_promise(&self, address: u64, allocation: PoolAllocation, promised: u64) {
        self.pool_sizes_lock.with(|()| {
            self.books.with(|books| {
                books.pools.add_allocation(address, allocation);
                self.tell_of_pool_allocation(address, allocation);
                self.change_pool(books, allocation.pool, |pool| pool.promised = pool.promised.saturating_sub(promised));
            });
            self.enter_pool_sizes();
        });
    }

    pub fn withdraw_promise(&self, handle: usize, promised: u64) {
        let withdraw = |pool: &mut Pool| pool.promised = pool.promised.saturating_sub(promised);
        self.pool_sizes_lock.with(|()| {
            self.books.with(|books| self.change_pool(books, handle, withdraw));
            self.enter_pool_sizes();
        });
    }

    /// The allocation leaves the books first, since another thread may get its address. A destroyed pool goes with it.
    pub fn free_to_pool(&self, address: u64, call: impl FnOnce() -> u32) -> u32 {
        let allocation = self.books.with(|books| {
            let allocation = books.pools.take_allocation(address)?;
            self.tell_of_pool_free(address);
            self.change_pool(books, allocation.pool, |pool| pool.frees_under_way += 1);
            Some(allocation)
        });
        let code = call();
        let Some(allocation) = allocation else { return code };
        self.books.with(|books| {
            if code != 0 {
                books.pools.add_allocation(address, allocation);
                self.tell_of_pool_allocation(address, allocation);
            }
            self.change_pool(books, allocation.pool, |pool| {
                pool.frees_under_way = pool.frees_under_way.saturating_sub(1)
            });
        });
        self.refresh_pools();
        code
    }
}
