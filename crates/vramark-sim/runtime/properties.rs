//! `cudaDeviceProp`, as CUDA 13 lays it out. Fields that the simulated driver has no attribute for are 0.

use crate::devices;
use crate::entry::*;

const SIZE: usize = 1008;
const NAME_ROOM: i32 = 256;
const UUID: usize = 256;
const TOTAL_GLOBAL_MEM: usize = 288;

/// Each field's offset, and the driver's attribute for it. A `size_t` gets its lower half, which comes first.
const FIELDS: [(usize, u32); 27] = [
    (296, 8),   // sharedMemPerBlock
    (304, 12),  // regsPerBlock
    (308, 10),  // warpSize
    (312, 11),  // memPitch
    (320, 1),   // maxThreadsPerBlock
    (324, 2),   // maxThreadsDim[0]
    (328, 3),   // maxThreadsDim[1]
    (332, 4),   // maxThreadsDim[2]
    (336, 5),   // maxGridSize[0]
    (340, 6),   // maxGridSize[1]
    (344, 7),   // maxGridSize[2]
    (352, 9),   // totalConstMem
    (360, 75),  // major
    (364, 76),  // minor
    (368, 14),  // textureAlignment
    (384, 16),  // multiProcessorCount
    (568, 33),  // pciBusID
    (588, 41),  // unifiedAddressing
    (596, 38),  // l2CacheSize
    (604, 39),  // maxThreadsPerMultiProcessor
    (624, 81),  // sharedMemPerMultiprocessor
    (632, 82),  // regsPerMultiprocessor
    (636, 83),  // managedMemory
    (668, 95),  // cooperativeLaunch
    (672, 97),  // sharedMemPerBlockOptin
    (688, 106), // maxBlocksPerMultiProcessor
    (720, 115), // memoryPoolsSupported
];

calls! {
    fn cudaGetDeviceProperties(properties: *mut u8, device: i32) {
        devices::start()?;
        out(properties.cast(), [0u8; SIZE])?;
        driver!(cuDeviceGetName(properties, NAME_ROOM, device))?;
        driver!(cuDeviceGetUuid(properties.add(UUID), device))?;
        driver!(cuDeviceTotalMem(properties.add(TOTAL_GLOBAL_MEM), device))?;
        for (offset, attribute) in FIELDS {
            driver!(cuDeviceGetAttribute(properties.add(offset), attribute, device))?;
        }
        Ok(())
    }
}
