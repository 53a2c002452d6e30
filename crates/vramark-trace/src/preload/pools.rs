//! Pools and graphs keep memory after it is freed, so each counts as one block, of the size that the driver gives.

use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

use super::books::{Block, Key, Place, Pool};
use super::cuda_types::{Instantiation, Location, Properties};
use super::process::Process;
use crate::counters::{Cause, Kind};

const RESERVED_MEM_CURRENT: u32 = 5;
const GRAPH_RESERVED_MEM_CURRENT: u32 = 2;
const MANAGED: u32 = 2;
const CAPTURE_MODE_RELAXED: u32 = 2;
const INSTANTIATE_FLAG_UPLOAD: u64 = 2;
const INSTANTIATE_ERROR: u32 = 1;

/// Growth of a GPU's graph memory for which the limit has no room.
pub struct Excess {
    gpu: usize,
    bytes: u64,
}

/// What a captured stream is told to allocate belongs to the graph.
pub fn is_capturing(stream: usize) -> bool {
    cuda_get_last!(c"cuStreamIsCapturing"(stream => usize) -> u32).is_some_and(|status| status != 0)
}

/// Asks the driver in a way that breaks no capture under way on another stream.
fn relaxed<T>(ask: impl FnOnce() -> T) -> T {
    let mut mode = CAPTURE_MODE_RELAXED;
    let mut exchange = || cuda!(c"cuThreadExchangeStreamCaptureMode"(&mut mode => *mut u32));
    let exchanged = exchange();
    let answer = ask();
    if exchanged.is_some() {
        exchange();
    }
    answer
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
        self.books.with(|books| books.pools.by_handle.insert(handle, pool));
    }

    /// The driver has pools of its own for managed memory, and for each locality domain of a device.
    pub fn pool_found(&self, handle: usize, location: &Location, kind: u32) {
        let pool = self.pool_at(location, kind);
        self.books.with(|books| {
            books.pools.by_handle.entry(handle).or_insert(pool);
        });
    }

    pub fn pool_destroyed(&self, handle: usize) {
        self.books.with(|books| {
            if let Some(pool) = books.pools.by_handle.get_mut(&handle) {
                pool.destroyed = true;
            }
        });
        self.refresh_pools();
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

    fn enter_pool_sizes(&self) {
        let pools: Vec<_> =
            self.books.with(|books| books.pools.by_handle.iter().map(|(&handle, &pool)| (handle, pool)).collect());
        for (handle, pool) in pools {
            let mut bytes = pool.used;
            if !pool.destroyed && pool.place.is_some() {
                relaxed(
                    || cuda!(c"cuMemPoolGetAttribute"(handle => usize, RESERVED_MEM_CURRENT => u32, &mut bytes => *mut u64)),
                );
            }
            let key = Key { kind: Kind::Pool, handle: handle as u64 };
            self.books.with(|books| {
                if pool.destroyed {
                    if pool.used == 0 {
                        books.pools.by_handle.remove(&handle);
                        self.enter(books, key, None);
                    }
                } else if let Some(Place { gpu, kind }) = pool.place {
                    self.enter(books, key, Some(Block { gpu, kind, bytes, context: 0 }));
                }
            });
        }
    }

    /// Makes a call after which pools may be smaller: one that waits for the GPU, or trims a pool.
    pub fn refresh_pools_after(&self, call: impl FnOnce() -> u32) -> u32 {
        if !self.has_pools.load(Relaxed) {
            return call();
        }
        self.changing(|| {
            let code = call();
            self.refresh_pools();
            code
        })
    }

    /// What a pool has reserved and not handed out.
    pub fn spare_bytes(&self, pool: usize) -> u64 {
        self.changing(|| self.refresh_pools());
        let key = Key { kind: Kind::Pool, handle: pool as u64 };
        let reserved = self.books.with(|books| books.bytes_of(key));
        reserved.saturating_sub(self.pool(pool).used)
    }

    /// Reads the size of a device's graph memory again. Growth beyond the limit is returned, and not counted.
    pub fn refresh_graphs(&self, device: i32) -> Option<Excess> {
        self.one_at_a_time(|| self.enter_graph_size(device))
    }

    fn enter_graph_size(&self, device: i32) -> Option<Excess> {
        let gpu = self.gpu_of(device)?;
        let mut bytes = 0;
        relaxed(
            || cuda!(c"cuDeviceGetGraphMemAttribute"(device => i32, GRAPH_RESERVED_MEM_CURRENT => u32, &mut bytes => *mut u64)),
        )?;
        let key = Key { kind: Kind::Graph, handle: device as u64 };
        let before = self.books.with(|books| books.bytes_of(key));
        let count = || self.add(key, Block { gpu, kind: Kind::Graph, bytes, context: 0 });
        if bytes <= before {
            count();
            return None;
        }
        self.refresh_pools();
        match self.within_limit(gpu, bytes - before, count) {
            Some(()) => None,
            None => Some(Excess { gpu, bytes: bytes - before }),
        }
    }

    /// A graph can be uploaded as it is instantiated. If the limit has no room for that, the graph is taken back.
    pub fn instantiated(&self, graph: usize, stream: usize, parameters: &mut Instantiation) -> u32 {
        let code = if parameters.flags & INSTANTIATE_FLAG_UPLOAD == 0 { 0 } else { self.launch(graph, stream, || 0) };
        if code != 0 {
            cuda!(c"cuGraphExecDestroy"(graph => usize));
            parameters.result = INSTANTIATE_ERROR;
        }
        code
    }

    /// A graph takes its memory when it is uploaded or launched. Under a limit it is uploaded first, to see how much.
    pub fn launch(&self, graph: usize, stream: usize, call: impl FnOnce() -> u32) -> u32 {
        let Some(device) = self.device_of(stream) else { return call() };
        if is_capturing(stream) {
            return call();
        }
        let refuse_excess = || {
            let excess = self.refresh_graphs(device)?;
            relaxed(|| cuda!(c"cuDeviceGraphMemTrim"(device => i32)));
            self.refresh_graphs(device);
            Some(self.refuse(excess.gpu, excess.bytes, Cause::LimitAfterwards))
        };
        self.changing(|| {
            if self.is_limited()
                && cuda!(c"cuGraphUpload"(graph => usize, stream => usize)).is_some()
                && let Some(code) = refuse_excess()
            {
                return code;
            }
            let code = call();
            refuse_excess().unwrap_or(code)
        })
    }
}
