//! The driver's calls that take or give back memory, or say how much there is.

use core::ffi::{CStr, c_char};

use super::driver::{Cached, NOT_INITIALIZED, OUT_OF_MEMORY, RTLD_NEXT, in_driver, look_up};
use super::pools::{Instantiation, Properties};
use super::process::within_hook;
use super::routing::{Hook, substitute};
use super::virtual_memory::Location;
use crate::counters::{Cause, Kind};

/// Each entry has the forms of a call with the CUDA version of each, its arguments, and what is done around `call`.
macro_rules! hooks {
    ($process:ident, $call:ident, $own:ident; $($($name:ident $since:literal)|+ : $arguments:tt $body:block)*) => {
        $($(hooks!(@one $process $call $own $name $arguments $body);)+)*

        pub static HOOKS: &[Hook] =
            &[$($(Hook { name: $name::NAME, since: $since, own: || $name as *const () as usize, real: &$name::REAL },)+)*];
    };
    (@one $process:ident $call:ident $own:ident $name:ident ($($argument:ident: $type:ty),*) $body:block) => {
        mod $name {
            pub static REAL: super::Cached = super::Cached::new();
            pub const NAME: &super::CStr = super::c_name(concat!(stringify!($name), "\0"));
        }

        #[unsafe(no_mangle)]
        #[allow(unused_variables, unused_unsafe)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            let Some(real) = $name::REAL.get(|| find_real($name::NAME)) else { return NOT_INITIALIZED };
            // SAFETY: the real function has this signature, and gets the program's own arguments.
            let $call = || unsafe { core::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> u32>(real)($($argument),*) };
            let $own = $name::NAME;
            // SAFETY: pointers are read before the call only if they are not null, and after it only if it succeeded.
            within_hook($call, |$process| unsafe { $body })
        }
    };
}

const fn c_name(name: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => c"",
    }
}

fn find_real(name: &CStr) -> usize {
    Some(in_driver(name)).filter(|&found| found != 0).unwrap_or_else(|| look_up(RTLD_NEXT, name))
}

/// In a `_ptsz` form, the null stream is the thread's own, whose handle is 2.
fn stream_in(form: &CStr, stream: usize) -> usize {
    if stream == 0 && form.to_bytes().ends_with(b"_ptsz") { 2 } else { stream }
}

/// `CUDA_ARRAY_DESCRIPTOR`
#[repr(C)]
pub struct Array2d {
    size: [u64; 2],
    format: u32,
    channels: u32,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[repr(C)]
pub struct Array {
    size: [u64; 3],
    format: u32,
    channels: u32,
    flags: u32,
}

impl Array {
    /// An estimate: the driver's padding shows as overhead.
    fn bytes(&self, levels: u32) -> u64 {
        const LAYERED_OR_CUBEMAP: u32 = 0x5;
        const WITHOUT_MEMORY: u32 = 0xc0;
        let bits = match self.format {
            0x02 | 0x09 | 0x10 | 0xc3..=0xc5 | 0xc9..=0xcb => 16 * u64::from(self.channels),
            0x03 | 0x0a | 0x20 => 32 * u64::from(self.channels),
            // Block-compressed formats, for all channels together.
            0x91 | 0x92 | 0x97 | 0x98 => 4,
            0x93..=0x9e => 8,
            // YUV formats, likewise.
            0x53 | 0x59 | 0xb0 => 12,
            0x55 | 0x5b | 0xa2 | 0xa5 => 16,
            0x54 | 0x57 | 0x5a | 0x5d | 0x9f | 0xa1 | 0xb2 | 0xb4 => 24,
            0x56 | 0x5c | 0xa3 | 0xa4 | 0xa6..=0xa9 => 32,
            0x58 | 0x5e | 0xb3 | 0xb5 => 48,
            0xb1 => 64,
            _ => 8 * u64::from(self.channels),
        };
        let level = |level: u32| {
            let depth = if self.flags & LAYERED_OR_CUBEMAP == 0 { level } else { 0 };
            self.size
                .iter()
                .zip([level, level, depth])
                .fold(bits, |bits, (size, halvings)| bits.saturating_mul((size >> halvings).max(1)))
                / 8
        };
        // No level is smaller than one element.
        let levels = levels.clamp(1, 64 - self.size.iter().fold(1, |a, &b| a.max(b)).leading_zeros());
        if self.flags & WITHOUT_MEMORY == 0 { (0..levels).map(level).fold(0, u64::saturating_add) } else { 0 }
    }
}

fn then(code: u32, work: impl FnOnce()) -> u32 {
    if code == 0 {
        work();
    }
    code
}

hooks! { process, call, form;
    cuGetProcAddress 11030: (name: *const c_char, place: *mut usize, version: i32, flags: u64) {
        then(call(), || substitute(name, place, version, flags))
    }
    cuGetProcAddress_v2 12000: (name: *const c_char, place: *mut usize, version: i32, flags: u64, status: usize) {
        then(call(), || substitute(name, place, version, flags))
    }

    cuMemAlloc_v2 3020: (address: *mut u64, bytes: u64) {
        process.allocate(Kind::Plain, bytes, call, || (*address, bytes))
    }
    cuMemAllocPitch_v2 3020: (address: *mut u64, pitch: *mut u64, width: u64, height: u64, element: u32) {
        // The pitch is known only afterwards; 512 bytes is its usual step.
        let likely = width.div_ceil(512).saturating_mul(512).saturating_mul(height);
        process.allocate(Kind::Plain, likely, call, || (*address, (*pitch).saturating_mul(height)))
    }
    cuMemAllocManaged 6000: (address: *mut u64, bytes: u64, flags: u32) {
        process.allocate(Kind::Managed, bytes, call, || (*address, bytes))
    }
    cuMemFree_v2 3020: (address: u64) {
        process.free((Kind::Plain, address), call)
    }

    cuArrayCreate_v2 3020: (array: *mut u64, shape: *const Array2d) {
        let solid = |flat: &Array2d| Array { size: [flat.size[0], flat.size[1], 0], format: flat.format, channels: flat.channels, flags: 0 };
        let bytes = shape.as_ref().map_or(0, |flat| solid(flat).bytes(1));
        process.allocate(Kind::Array, bytes, call, || (*array, bytes))
    }
    cuArray3DCreate_v2 3020: (array: *mut u64, shape: *const Array) {
        let bytes = shape.as_ref().map_or(0, |shape| shape.bytes(1));
        process.allocate(Kind::Array, bytes, call, || (*array, bytes))
    }
    cuMipmappedArrayCreate 5000: (array: *mut u64, shape: *const Array, levels: u32) {
        let bytes = shape.as_ref().map_or(0, |shape| shape.bytes(levels));
        process.allocate(Kind::Array, bytes, call, || (*array, bytes))
    }
    cuArrayDestroy 2000 | cuMipmappedArrayDestroy 5000: (array: u64) {
        process.free((Kind::Array, array), call)
    }

    cuMemAllocAsync 11020 | cuMemAllocAsync_ptsz 11020: (address: *mut u64, bytes: u64, stream: usize) {
        process.allocate_from(None, stream_in(form, stream), bytes, call, || *address)
    }
    cuMemAllocFromPoolAsync 11020 | cuMemAllocFromPoolAsync_ptsz 11020: (address: *mut u64, bytes: u64, pool: usize, stream: usize) {
        process.allocate_from(Some(pool), stream_in(form, stream), bytes, call, || *address)
    }
    cuMemFreeAsync 11020 | cuMemFreeAsync_ptsz 11020: (address: u64, stream: usize) {
        process.free((Kind::Plain, address), call)
    }
    cuMemPoolCreate 11020: (pool: *mut usize, properties: *const Properties) {
        then(call(), || process.pool_created(*pool, &*properties))
    }
    cuMemGetDefaultMemPool 13000 | cuMemGetMemPool 13000: (pool: *mut usize, location: *const Location, kind: u32) {
        then(call(), || _ = location.as_ref().map(|location| process.pool_found(*pool, location, kind)))
    }
    cuMemPoolDestroy 11020: (pool: usize) {
        process.changing(|| then(call(), || process.pool_destroyed(pool)))
    }
    cuMemPoolTrimTo 11020: (pool: usize, kept: u64) {
        process.wait(call)
    }
    cuCtxSynchronize 2000: () {
        process.wait(call)
    }
    cuCtxSynchronize_v2 13000 | cuStreamSynchronize 2000 | cuStreamSynchronize_ptsz 7000 | cuEventSynchronize 2000: (what: usize) {
        process.wait(call)
    }

    cuGraphLaunch 10000 | cuGraphLaunch_ptsz 10000 | cuGraphUpload 11010 | cuGraphUpload_ptsz 11010: (graph: usize, stream: usize) {
        process.launch(graph, stream_in(form, stream), call)
    }
    cuGraphInstantiateWithParams 12000 | cuGraphInstantiateWithParams_ptsz 12000: (made: *mut usize, graph: usize, parameters: *mut Instantiation) {
        process.changing(|| match call() {
            0 => process.instantiated(*made, stream_in(form, (*parameters).upload_stream), &mut *parameters),
            code => code,
        })
    }
    cuDeviceGraphMemTrim 11040: (device: i32) {
        process.changing(|| then(call(), || _ = process.refresh_graphs(device)))
    }

    cuMemCreate 10020: (handle: *mut u64, bytes: u64, properties: *const Properties, flags: u64) {
        properties.as_ref().map_or_else(call, |properties| process.create(&properties.location, bytes, call, || *handle))
    }
    cuMemAddressReserve 10020: (address: *mut u64, bytes: u64, alignment: u64, wish: u64, flags: u64) {
        then(call(), || process.unused_range.reserved(*address))
    }
    cuMemAddressFree 10020: (address: u64, bytes: u64) {
        then(call(), || process.unused_range.freed(address, bytes))
    }
    cuMemRelease 10020: (handle: u64) {
        process.release(handle, call)
    }
    cuMemMap 10020: (address: u64, bytes: u64, offset: u64, handle: u64, flags: u64) {
        process.unused_range.forget();
        then(call(), || process.mapped(address, bytes, handle))
    }
    cuMemUnmap 10020: (address: u64, bytes: u64) {
        process.unmap(address, bytes, call)
    }
    cuMemRetainAllocationHandle 11000: (handle: *mut u64, address: u64) {
        then(call(), || process.retained(address, *handle))
    }

    cuDevicePrimaryCtxRetain 7000: (context: *mut usize, device: i32) {
        process.created(call, || *context, device, true, || _ = cuDevicePrimaryCtxRelease_v2(device))
    }
    cuDevicePrimaryCtxRelease 7000 | cuDevicePrimaryCtxRelease_v2 11000: (device: i32) {
        process.release_primary(device, false, call)
    }
    cuDevicePrimaryCtxReset 7000 | cuDevicePrimaryCtxReset_v2 11000: (device: i32) {
        process.release_primary(device, true, call)
    }
    cuCtxCreate_v2 3020: (context: *mut usize, flags: u32, device: i32) {
        process.created(call, || *context, device, false, || _ = cuCtxDestroy_v2(*context))
    }
    cuCtxCreate_v3 11040: (context: *mut usize, affinity: usize, count: i32, flags: u32, device: i32) {
        process.created(call, || *context, device, false, || _ = cuCtxDestroy_v2(*context))
    }
    cuCtxCreate_v4 12050: (context: *mut usize, parameters: usize, flags: u32, device: i32) {
        process.created(call, || *context, device, false, || _ = cuCtxDestroy_v2(*context))
    }
    cuCtxDestroy 2000 | cuCtxDestroy_v2 4000: (context: usize) {
        process.end_context(context, call, || true)
    }
    cuCtxDetach 2000: (context: usize) {
        // The last detach destroys the context, which takes it off the thread's stack.
        let is_gone = || cuda_get!(c"cuCtxGetCurrent"() -> usize).is_some_and(|current| current != context);
        process.end_context(context, call, is_gone)
    }

    cuGreenCtxCreate 12040: (green: *mut usize, resources: usize, device: i32, flags: u32) {
        // The call may start the primary context. Starting that first has it measured, and held to the limit.
        let primary = core::cell::Cell::new(0);
        let release = || cuDevicePrimaryCtxRelease_v2(device);
        let retain = || cuDevicePrimaryCtxRetain(primary.as_ptr(), device);
        match process.created(retain, || primary.get(), device, true, || _ = release()) {
            0 => {
                let code = then(call(), || process.green_context_made(*green, device));
                process.release_primary(device, false, release);
                code
            }
            OUT_OF_MEMORY => OUT_OF_MEMORY,
            _ => call(),
        }
    }
    cuCtxFromGreenCtx 12040: (context: *mut usize, green: usize) {
        then(call(), || process.green_context_converted(*context, green))
    }
    cuGreenCtxDestroy 12040: (green: usize) {
        process.destroy_green_context(green, call)
    }

    cuMemGetInfo_v2 3020: (free: *mut u64, total: *mut u64) {
        then(call(), || {
            if let Some((_, gpu)) = process.is_limited().then(|| process.current_context()).flatten() {
                process.wait(|| 0);
                process.bury_the_dead(gpu);
                let room = process.limit.saturating_sub(process.counters.sums(gpu).total);
                free.as_mut().into_iter().for_each(|free| *free = room.min(*free));
                total.as_mut().into_iter().for_each(|total| *total = process.limit.min(*total));
            }
            if total.as_ref().is_some_and(|&card| process.unused_range.take_if_larger_than(card))
                && let Some((_, gpu)) = process.current_context()
            {
                process.refuse(gpu, *total, Cause::GaveUp);
            }
        })
    }
    cuDeviceTotalMem_v2 3020: (total: *mut u64, device: i32) {
        then(call(), || *total = process.limit.min(*total))
    }
}
