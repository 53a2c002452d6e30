//! Pools and graphs keep memory after it is freed, so each counts as one block, of the size that the driver gives.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

use super::books::Block;
use super::process::Process;
use super::virtual_memory::Location;
use crate::counters::{Cause, Kind};

const RESERVED_MEM_CURRENT: u32 = 5;
const GRAPH_RESERVED_MEM_CURRENT: u32 = 2;
const MANAGED: u32 = 2;
const CAPTURE_MODE_RELAXED: u32 = 2;
const INSTANTIATE_FLAG_UPLOAD: u64 = 2;
const INSTANTIATE_ERROR: u32 = 1;

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`
#[repr(C)]
pub struct Instantiation {
    flags: u64,
    pub upload_stream: usize,
    failed_node: usize,
    result: u32,
}

/// The start of `CUmemPoolProps` and of `CUmemAllocationProp`.
#[repr(C)]
pub struct Properties {
    pub kind: u32,
    handle_types: u32,
    pub location: Location,
}

#[derive(Clone, Copy)]
struct Pool {
    /// `None` for a pool of host memory.
    place: Option<(usize, Kind)>,
    used: u64,
    /// It keeps its memory until its last piece is freed, but can no longer be asked.
    destroyed: bool,
}

/// An allocation's pool and size.
pub type Piece = (usize, u64);

#[derive(Default)]
pub struct Pools {
    pools: BTreeMap<usize, Pool>,
    pieces: BTreeMap<u64, Piece>,
}

impl Pools {
    pub fn put_piece(&mut self, address: u64, (pool, bytes): Piece) {
        self.pools.entry(pool).and_modify(|pool| pool.used = pool.used.saturating_add(bytes));
        self.pieces.insert(address, (pool, bytes));
    }

    pub fn has_piece(&self, address: u64) -> bool {
        self.pieces.contains_key(&address)
    }

    pub fn take_piece(&mut self, address: u64) -> Option<Piece> {
        let (pool, bytes) = self.pieces.remove(&address)?;
        self.pools.entry(pool).and_modify(|pool| pool.used = pool.used.saturating_sub(bytes));
        Some((pool, bytes))
    }
}

/// What a captured stream is told to allocate belongs to the graph.
fn is_capturing(stream: usize) -> bool {
    cuda_get_last!(c"cuStreamIsCapturing"(stream => usize) -> u32).is_some_and(|status| status != 0)
}

/// Asks the driver in a way that breaks no capture under way on another stream.
fn relaxed<T>(ask: impl FnOnce() -> T) -> T {
    let mut mode = CAPTURE_MODE_RELAXED;
    let mut exchange = || cuda!(c"cuThreadExchangeStreamCaptureMode"(&mut mode => *mut u32));
    let exchanged = exchange();
    let answer = ask();
    exchanged.and_then(|()| exchange());
    answer
}

impl Process {
    fn pool_at(&self, location: &Location, kind: u32) -> Pool {
        let place = match kind {
            MANAGED => self.current_context().map(|(_, gpu)| (gpu, Kind::Managed)),
            _ => location.device().and_then(|device| Some((self.gpu_of(device)?, Kind::Pool))),
        };
        Pool { place, used: 0, destroyed: false }
    }

    pub fn pool_created(&self, handle: usize, properties: &Properties) {
        let pool = self.pool_at(&properties.location, properties.kind);
        self.books.with(|books| books.pools.pools.insert(handle, pool));
    }

    /// The driver has pools of its own for managed memory, and for each locality domain of a device.
    pub fn pool_found(&self, handle: usize, location: &Location, kind: u32) {
        let pool = self.pool_at(location, kind);
        self.books.with(|books| _ = books.pools.pools.entry(handle).or_insert(pool));
    }

    pub fn pool_destroyed(&self, pool: usize) {
        self.books.with(|books| _ = books.pools.pools.entry(pool).and_modify(|pool| pool.destroyed = true));
        self.refresh_pools();
    }

    /// A pool that was not created or found under our eyes is a device's default one, or else no device memory.
    fn pool(&self, pool: usize) -> Pool {
        self.books.with(|books| books.pools.pools.get(&pool).copied()).unwrap_or_else(|| {
            let is_default =
                |&device: &i32| cuda_get!(c"cuDeviceGetDefaultMemPool"(device => i32) -> usize) == Some(pool);
            let current = cuda_get!(c"cuCtxGetDevice"() -> i32);
            let device = relaxed(|| {
                current.into_iter().chain(0..cuda_get!(c"cuDeviceGetCount"() -> i32).unwrap_or(0)).find(is_default)
            });
            let found = Pool {
                place: device.and_then(|device| Some((self.gpu_of(device)?, Kind::Pool))),
                used: 0,
                destroyed: false,
            };
            self.books.with(|books| *books.pools.pools.entry(pool).or_insert(found))
        })
    }

    /// Reads every pool's size again. They shrink at any synchronisation.
    pub fn refresh_pools(&self) {
        self.pool_sizes.with(|()| self.enter_pool_sizes());
    }

    fn enter_pool_sizes(&self) {
        let pools: Vec<_> =
            self.books.with(|books| books.pools.pools.iter().map(|(&handle, &pool)| (handle, pool)).collect());
        for (handle, pool) in pools {
            let mut bytes = pool.used;
            if !pool.destroyed && pool.place.is_some() {
                relaxed(
                    || cuda!(c"cuMemPoolGetAttribute"(handle => usize, RESERVED_MEM_CURRENT => u32, &mut bytes => *mut u64)),
                );
            }
            let key = (Kind::Pool, handle as u64);
            self.books.with(|books| match pool.place {
                _ if pool.destroyed && pool.used == 0 => {
                    books.pools.pools.remove(&handle);
                    self.enter(books, key, None)
                }
                Some((gpu, kind)) if !pool.destroyed => {
                    self.enter(books, key, Some(Block { gpu, kind, bytes, context: 0 }))
                }
                _ => None,
            });
        }
    }

    /// A call that waits for the GPU, or trims a pool.
    pub fn wait(&self, call: impl FnOnce() -> u32) -> u32 {
        if !self.has_pools.load(Relaxed) {
            return call();
        }
        self.changing(|| {
            let code = call();
            self.refresh_pools();
            code
        })
    }

    /// Without `pool`, the current one of the stream's device serves.
    pub fn allocate_from(
        &self,
        pool: Option<usize>,
        stream: usize,
        bytes: u64,
        call: impl Fn() -> u32,
        address: impl FnOnce() -> u64,
    ) -> u32 {
        if is_capturing(stream) {
            return call();
        }
        let of_device = || {
            self.device_of(stream)
                .and_then(|device| relaxed(|| cuda_get!(c"cuDeviceGetMemPool"(device => i32) -> usize)))
        };
        let Some(handle) = pool.or_else(of_device) else { return self.untraceable(call()) };
        self.has_pools.store(true, Relaxed);
        let Some((gpu, kind)) = self.pool(handle).place else { return call() };
        let allocate = || {
            let code = call();
            if code == 0 {
                self.books.with(|books| books.pools.put_piece(address(), (handle, bytes)));
                self.refresh_pools();
                self.note_peak(gpu);
            }
            code
        };
        self.one_at_a_time(|| {
            let growth = if kind == Kind::Managed { 0 } else { bytes.saturating_sub(self.spare_bytes(handle)) };
            self.grant(gpu, growth, bytes, allocate)
        })
    }

    /// What a pool has reserved and not handed out.
    fn spare_bytes(&self, pool: usize) -> u64 {
        self.changing(|| self.refresh_pools());
        let key = (Kind::Pool, pool as u64);
        let reserved = self.books.with(|books| books.blocks.get(&key).map_or(0, |block| block.bytes));
        reserved.saturating_sub(self.pool(pool).used)
    }

    /// Reads the size of a device's graph memory again. Returns its growth, if the limit has no room for that.
    pub fn refresh_graphs(&self, device: i32) -> Option<(usize, u64)> {
        self.one_at_a_time(|| self.enter_graph_size(device))
    }

    fn enter_graph_size(&self, device: i32) -> Option<(usize, u64)> {
        let (gpu, mut bytes) = (self.gpu_of(device)?, 0);
        relaxed(
            || cuda!(c"cuDeviceGetGraphMemAttribute"(device => i32, GRAPH_RESERVED_MEM_CURRENT => u32, &mut bytes => *mut u64)),
        )?;
        let key = (Kind::Graph, device as u64);
        let before = self.books.with(|books| books.blocks.get(&key).map_or(0, |block| block.bytes));
        let count = || self.add(key, Block { gpu, kind: Kind::Graph, bytes, context: 0 });
        if bytes <= before {
            count();
            return None;
        }
        self.refresh_pools();
        match self.within_limit(gpu, bytes - before, count) {
            Some(()) => None,
            None => Some((gpu, bytes - before)),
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
        let Some(device) = self.device_of(stream).filter(|_| !is_capturing(stream)) else { return call() };
        let refusal = || {
            let (gpu, growth) = self.refresh_graphs(device)?;
            relaxed(|| cuda!(c"cuDeviceGraphMemTrim"(device => i32)));
            self.refresh_graphs(device);
            Some(self.refuse(gpu, growth, Cause::LimitAfterwards))
        };
        self.changing(|| {
            if self.is_limited()
                && cuda!(c"cuGraphUpload"(graph => usize, stream => usize)).is_some()
                && let Some(code) = refusal()
            {
                return code;
            }
            let code = call();
            refusal().unwrap_or(code)
        })
    }
}
