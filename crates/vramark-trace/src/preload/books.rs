//! What this process knows of its blocks of memory, contexts, pools and mappings. One lock guards it all.

use alloc::collections::BTreeMap;

use super::largest::Smaller;
use crate::counters::Kind;
use crate::journal::Origin;

/// A block's address or handle, in its kind's own numbering. Managed memory is under `Plain`, as it is freed alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: Kind,
    pub handle: u64,
}

#[derive(Clone, Copy)]
pub struct Block {
    pub gpu: usize,
    pub kind: Kind,
    pub bytes: u64,
    /// The context whose end frees it, or 0.
    pub context: usize,
    pub maker: Maker,
}

/// Who asked for a block. It is known only under `--lines`.
#[derive(Clone, Copy, Default)]
pub struct Maker {
    pub origin: Origin,
    pub is_torch_cache: bool,
}

#[derive(Default)]
pub struct Books {
    pub blocks: BTreeMap<Key, Block>,
    pub smaller: Smaller,
    pub contexts: Contexts,
    pub pools: Pools,
    pub virtual_memory: VirtualMemory,
}

impl Books {
    /// What a pool has reserved, and neither handed out nor promised.
    pub fn spare_bytes_of(&self, handle: usize) -> u64 {
        let Some(pool) = self.pools.by_handle.get(&handle) else { return 0 };
        self.bytes_of(Pool::key(handle)).saturating_sub(pool.used).saturating_sub(pool.promised)
    }

    pub fn bytes_of(&self, key: Key) -> u64 {
        self.blocks.get(&key).map_or(0, |block| block.bytes)
    }
}

/// A `device` is CUDA's number for a GPU in this process, and a `gpu` is its place in the counters.
#[derive(Clone, Copy)]
pub struct LivingContext {
    pub device: i32,
    pub gpu: usize,
}

#[derive(Default)]
pub struct Contexts {
    pub living: BTreeMap<usize, LivingContext>,
    /// Each device's primary context.
    pub primary: BTreeMap<i32, usize>,
    /// How often each device's primary context is retained, as far as the hooks have seen.
    pub references: BTreeMap<i32, u64>,
    /// The device of each green context, under every handle that it has. It is a share of that device's primary one.
    pub green: BTreeMap<usize, i32>,
    pub gpu_of_device: BTreeMap<i32, usize>,
}

impl Contexts {
    /// The context that owns what is allocated in `context`.
    pub fn owner(&self, context: usize) -> usize {
        self.green.get(&context).and_then(|device| self.primary.get(device)).copied().unwrap_or(context)
    }
}

/// Where and how a pool's memory is counted.
#[derive(Clone, Copy)]
pub struct Place {
    pub gpu: usize,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub struct Pool {
    /// `None` for a pool of host memory.
    pub place: Option<Place>,
    pub used: u64,
    /// It keeps its memory until its last allocation is freed, but the driver no longer gives its size.
    pub destroyed: bool,
    /// The spare bytes that allocations under way count on. If a trim takes them meanwhile, the pool grows again.
    pub promised: u64,
    pub frees_under_way: u32,
    /// The least size to which the calls under way may trim it.
    pub trimmed_to: u64,
    /// Its share of what its cell has in doubt.
    pub in_doubt: u64,
}

impl Pool {
    pub fn new(place: Option<Place>) -> Self {
        Self { place, used: 0, destroyed: false, promised: 0, frees_under_way: 0, trimmed_to: u64::MAX, in_doubt: 0 }
    }

    pub fn key(handle: usize) -> Key {
        Key { kind: Kind::Pool, handle: handle as u64 }
    }

    /// Whether the driver has freed it, or will in a call under way.
    pub fn is_finished(&self) -> bool {
        self.destroyed && self.used == 0
    }
}

#[derive(Clone, Copy)]
pub struct PoolAllocation {
    pub pool: usize,
    pub place: Place,
    pub bytes: u64,
    pub origin: Origin,
}

#[derive(Default)]
pub struct Pools {
    pub by_handle: BTreeMap<usize, Pool>,
    pub trims_under_way: u32,
    allocations: BTreeMap<u64, PoolAllocation>,
}

impl Pools {
    pub fn add_allocation(&mut self, address: u64, allocation: PoolAllocation) {
        if let Some(pool) = self.by_handle.get_mut(&allocation.pool) {
            pool.used = pool.used.saturating_add(allocation.bytes);
        }
        self.allocations.insert(address, allocation);
    }

    pub fn has_allocation(&self, address: u64) -> bool {
        self.allocations.contains_key(&address)
    }

    pub fn take_allocation(&mut self, address: u64) -> Option<PoolAllocation> {
        let allocation = self.allocations.remove(&address)?;
        if let Some(pool) = self.by_handle.get_mut(&allocation.pool) {
            pool.used = pool.used.saturating_sub(allocation.bytes);
        }
        Some(allocation)
    }
}

#[derive(Clone, Copy)]
pub struct Handle {
    pub id: u64,
    pub references: u64,
}

#[derive(Clone, Copy)]
pub struct Mapping {
    pub id: u64,
    pub bytes: u64,
}

/// What keeps an allocation on the card.
#[derive(Default)]
pub struct Uses {
    /// Its references and mappings together, less those that a call under way is dropping.
    pub kept: u64,
    pub being_dropped: u64,
    /// Its block, once nothing is kept.
    pub being_freed: Option<Block>,
}

/// Each allocation has an `id` of our own, since the driver may reuse a released handle whose memory is still mapped.
#[derive(Default)]
pub struct VirtualMemory {
    pub last_id: u64,
    pub handles: BTreeMap<u64, Handle>,
    /// By address.
    pub mappings: BTreeMap<u64, Mapping>,
    /// By `id`.
    pub uses: BTreeMap<u64, Uses>,
}
