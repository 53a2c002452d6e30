//! Modules and their kernels. No code is read, and a kernel only takes time. A module makes its context grow, which
//! no allocation shows.

use std::ffi::c_char;

use crate::entry::*;
use crate::process::Process;

const KERNEL_NANOSECONDS: u64 = 2_000;
const MAX_THREADS_PER_BLOCK: u32 = 0;
const PTX_VERSION: u32 = 5;
const BINARY_VERSION: u32 = 6;

/// The start of `CUlaunchConfig`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Launch {
    grid_and_block: [u32; 6],
    shared_bytes: u32,
    stream: usize,
}

impl Process {
    fn load_module(&mut self) -> Result<u64, Code> {
        self.allocate_at_any_time(self.machine.config().module_bytes)
    }
}

calls! {
    fn cuModuleLoad | cuModuleLoadData | cuModuleLoadDataEx(process, module: *mut u64, _code: usize) {
        out(module, process.load_module()?)
    }
    fn cuModuleUnload(process, module: u64) {
        process.free(module).map_err(|_| INVALID_HANDLE)
    }
    fn cuModuleGetFunction(process, function: *mut usize, _module: u64, _name: *const c_char) {
        out(function, process.handle())
    }
    fn cuFuncGetAttribute(_process, value: *mut i32, attribute: u32, _function: usize) {
        out(value, match attribute {
            MAX_THREADS_PER_BLOCK => 1024,
            PTX_VERSION | BINARY_VERSION => 80,
            _ => 0,
        })
    }
    fn cuFuncSetAttribute | cuFuncSetCacheConfig(_process, _function: usize) {
        Ok(())
    }
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(_process, blocks: *mut i32, _function: usize) {
        out(blocks, 1)
    }
    fn cuTensorMapEncodeTiled | cuTensorMapEncodeIm2col(_process, map: *mut [u64; 16]) {
        out(map, [0; 16])
    }
    fn cuLaunchKernel | cuLaunchKernel_ptsz | cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz(
        process, _function: usize, _grid_x: u32, _grid_y: u32, _grid_z: u32, _block_x: u32, _block_y: u32,
        _block_z: u32, _shared_bytes: u32, stream: usize
    ) {
        process.enqueue(stream, KERNEL_NANOSECONDS)
    }
    fn cuLaunchKernelEx(process, launch: *const Launch) {
        process.enqueue(given(launch)?.stream, KERNEL_NANOSECONDS)
    }
}
