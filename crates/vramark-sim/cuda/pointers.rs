//! What an address belongs to.

use crate::entry::*;
use crate::memory::SPAN;
use crate::process::Process;

const MEMORY_TYPE: u32 = 2;
const DEVICE_POINTER: u32 = 3;
const DEVICE_ORDINAL: u32 = 9;
const DEVICE_MEMORY: u32 = 2;

impl Process {
    fn device_at(&self, address: u64) -> Option<i32> {
        let start = address - address % SPAN;
        let allocated = self.memory.device_of(start).or(self.pools.device_of(start));
        allocated.or(self.graphs.device_of(start)).or(self.mappings.device_at(address))
    }
}

calls! {
    fn cuPointerGetAttribute(process, value: *mut u64, attribute: u32, address: u64) {
        let device = process.device_at(address).ok_or(INVALID_VALUE)?;
        match attribute {
            MEMORY_TYPE => out(value.cast(), DEVICE_MEMORY),
            DEVICE_POINTER => out(value, address),
            DEVICE_ORDINAL => out(value.cast(), device),
            _ => Err(NOT_SUPPORTED),
        }
    }
}
