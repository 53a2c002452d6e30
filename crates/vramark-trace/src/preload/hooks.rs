//! The driver's calls that take or give back memory, or say how much there is.
//!
//! `cuGetProcAddress` is itself a hook and hands out the others, so [`substitute`] is here, beside their table.

use core::ffi::{CStr, c_char};

use super::allocation::Allocated;
use super::books::Key;
use super::contexts::{ContextKind, Ending};
use super::cuda_types::{Array, Array2d, Instantiation, Location, Properties};
use super::driver::{Cached, NOT_INITIALIZED, OUT_OF_MEMORY, RTLD_NEXT, in_driver, look_up};
use super::pools::Trim;
use super::process::within_hook;
use crate::counters::{Cause, Kind};

/// The version of cudaTypedefs.h that the hooks follow. Any later one, minor ones too, may give a name other arguments.
const KNOWN_VERSION: i32 = 13_050;
const PER_THREAD_DEFAULT_STREAM: u64 = 2;

pub struct Hook {
    pub name: &'static CStr,
    /// The CUDA version from which `cuGetProcAddress` gives this form of the call.
    pub since: i32,
    pub own: fn() -> usize,
    pub real: &'static Cached,
}

impl Hook {
    /// The name without `_v2` and `_ptsz`.
    fn base(&self) -> &[u8] {
        self.name.to_bytes().split(|&byte| byte == b'_').next().unwrap_or_default()
    }
}

/// Each entry has the forms of a call with the CUDA version of each, its arguments, and what is done around `call`.
macro_rules! hooks {
    ($process:ident, $call:ident, $form:ident; $($($name:ident $since:literal)|+ : $arguments:tt $body:block)*) => {
        $($(hooks!(@one $process $call $form $name $arguments $body);)+)*

        pub static HOOKS: &[Hook] =
            &[$($(Hook { name: $name::NAME, since: $since, own: || $name as *const () as usize, real: &$name::REAL },)+)*];
    };
    (@one $process:ident $call:ident $form:ident $name:ident ($($argument:ident: $type:ty),*) $body:block) => {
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
            let $form = $name::NAME;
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
    match in_driver(name) {
        0 => look_up(RTLD_NEXT, name),
        found => found,
    }
}

/// In a `_ptsz` form, the null stream is the thread's own, whose handle is 2.
fn stream_in(form: &CStr, stream: usize) -> usize {
    if stream == 0 && form.to_bytes().ends_with(b"_ptsz") { 2 } else { stream }
}

fn on_success(code: u32, work: impl FnOnce()) -> u32 {
    if code == 0 {
        work();
    }
    code
}

/// The function that the driver gives to a program of the known version, or 0.
fn known_form(name: *const c_char, flags: u64) -> usize {
    let mut found = 0;
    cuda!(c"cuGetProcAddress_v2"(name => *const c_char, &mut found => *mut usize, KNOWN_VERSION => i32, flags => u64, 0 => usize));
    found
}

/// Puts a hook in the place of the function that `cuGetProcAddress` has found.
unsafe fn substitute(text: *const c_char, place: *mut usize, version: i32, flags: u64) {
    // SAFETY: the driver has just read the name and written the place.
    let (name, found) = unsafe { (CStr::from_ptr(text).to_bytes(), *place) };
    let forms = || HOOKS.iter().filter(|hook| hook.base() == name);
    if found == 0 || forms().any(|hook| (hook.own)() == found) {
        return;
    }
    let per_thread = flags & PER_THREAD_DEFAULT_STREAM != 0;
    let suits = |hook: &&Hook| hook.since <= version && (per_thread || !hook.name.to_bytes().ends_with(b"_ptsz"));
    // The driver's pointers need not be its exports. Then the version and the flags say which form it is.
    let by_version = || {
        let newest = forms().filter(suits).max_by_key(|hook| hook.since)?;
        let has_known_arguments = version <= KNOWN_VERSION || known_form(text, flags) == found;
        has_known_arguments.then_some(newest)
    };
    let exported = forms().filter(|hook| in_driver(hook.name) == found);
    if let Some(hook) = exported.max_by_key(|hook| (suits(hook), hook.since)).or_else(by_version) {
        hook.real.set_if_unknown(found);
        // SAFETY: as above.
        unsafe { *place = (hook.own)() };
    }
}

hooks! { process, call, form;
    cuGetProcAddress 11030: (name: *const c_char, place: *mut usize, version: i32, flags: u64) {
        on_success(call(), || substitute(name, place, version, flags))
    }
    cuGetProcAddress_v2 12000: (name: *const c_char, place: *mut usize, version: i32, flags: u64, status: usize) {
        on_success(call(), || substitute(name, place, version, flags))
    }

    cuMemAlloc_v2 3020: (address: *mut u64, bytes: u64) {
        process.allocate(Kind::Plain, bytes, call, || Allocated { handle: *address, bytes })
    }
    cuMemAllocPitch_v2 3020: (address: *mut u64, pitch: *mut u64, width: u64, height: u64, element: u32) {
        // The pitch is known only afterwards; 512 bytes is its usual step.
        let likely = width.div_ceil(512).saturating_mul(512).saturating_mul(height);
        let result = || Allocated { handle: *address, bytes: (*pitch).saturating_mul(height) };
        process.allocate(Kind::Plain, likely, call, result)
    }
    cuMemAllocManaged 6000: (address: *mut u64, bytes: u64, flags: u32) {
        process.allocate(Kind::Managed, bytes, call, || Allocated { handle: *address, bytes })
    }
    cuMemFree_v2 3020: (address: u64) {
        process.free(Key { kind: Kind::Plain, handle: address }, call)
    }

    cuArrayCreate_v2 3020: (array: *mut u64, shape: *const Array2d) {
        let bytes = shape.as_ref().map_or(0, Array2d::bytes);
        process.allocate(Kind::Array, bytes, call, || Allocated { handle: *array, bytes })
    }
    cuArray3DCreate_v2 3020: (array: *mut u64, shape: *const Array) {
        let bytes = shape.as_ref().map_or(0, |shape| shape.bytes(1));
        process.allocate(Kind::Array, bytes, call, || Allocated { handle: *array, bytes })
    }
    cuMipmappedArrayCreate 5000: (array: *mut u64, shape: *const Array, levels: u32) {
        let bytes = shape.as_ref().map_or(0, |shape| shape.bytes(levels));
        process.allocate(Kind::Array, bytes, call, || Allocated { handle: *array, bytes })
    }
    cuArrayDestroy 2000 | cuMipmappedArrayDestroy 5000: (array: u64) {
        process.free(Key { kind: Kind::Array, handle: array }, call)
    }

    cuMemAllocAsync 11020 | cuMemAllocAsync_ptsz 11020: (address: *mut u64, bytes: u64, stream: usize) {
        process.allocate_from_pool(None, stream_in(form, stream), bytes, call, || *address)
    }
    cuMemAllocFromPoolAsync 11020 | cuMemAllocFromPoolAsync_ptsz 11020: (address: *mut u64, bytes: u64, pool: usize, stream: usize) {
        process.allocate_from_pool(Some(pool), stream_in(form, stream), bytes, call, || *address)
    }
    cuMemFreeAsync 11020 | cuMemFreeAsync_ptsz 11020: (address: u64, stream: usize) {
        process.free(Key { kind: Kind::Plain, handle: address }, call)
    }
    cuMemPoolCreate 11020: (pool: *mut usize, properties: *const Properties) {
        on_success(call(), || process.pool_created(*pool, &*properties))
    }
    cuMemGetDefaultMemPool 13000 | cuMemGetMemPool 13000: (pool: *mut usize, location: *const Location, kind: u32) {
        on_success(call(), || {
            if let Some(location) = location.as_ref() {
                process.pool_found(*pool, location, kind);
            }
        })
    }
    cuMemPoolDestroy 11020: (pool: usize) {
        process.changing(|| process.destroy_pool(pool, call))
    }
    cuMemPoolTrimTo 11020: (pool: usize, kept: u64) {
        process.trim_pools(Trim::Pool { handle: pool, kept }, call)
    }
    cuCtxSynchronize 2000: () {
        process.trim_pools(Trim::Wait, call)
    }
    cuCtxSynchronize_v2 13000 | cuStreamSynchronize 2000 | cuStreamSynchronize_ptsz 7000 | cuEventSynchronize 2000: (what: usize) {
        process.trim_pools(Trim::Wait, call)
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
        process.changing(|| process.trim_graphs(device, call))
    }

    cuMemCreate 10020: (handle: *mut u64, bytes: u64, properties: *const Properties, flags: u64) {
        match properties.as_ref() {
            Some(properties) => process.create(&properties.location, bytes, call, || *handle),
            None => call(),
        }
    }
    cuMemAddressReserve 10020: (address: *mut u64, bytes: u64, alignment: u64, wish: u64, flags: u64) {
        on_success(call(), || process.unused_range.reserved(*address))
    }
    cuMemAddressFree 10020: (address: u64, bytes: u64) {
        on_success(call(), || process.unused_range.freed(address, bytes))
    }
    cuMemRelease 10020: (handle: u64) {
        process.release(handle, call)
    }
    cuMemMap 10020: (address: u64, bytes: u64, offset: u64, handle: u64, flags: u64) {
        process.unused_range.clear();
        on_success(call(), || process.mapped(address, bytes, handle))
    }
    cuMemUnmap 10020: (address: u64, bytes: u64) {
        process.unmap(address, bytes, call)
    }
    cuMemRetainAllocationHandle 11000: (handle: *mut u64, address: u64) {
        on_success(call(), || process.retained(address, *handle))
    }

    cuDevicePrimaryCtxRetain 7000: (context: *mut usize, device: i32) {
        let undo = || _ = cuDevicePrimaryCtxRelease_v2(device);
        process.create_context(call, || *context, device, ContextKind::Primary, undo)
    }
    cuDevicePrimaryCtxRelease 7000 | cuDevicePrimaryCtxRelease_v2 11000: (device: i32) {
        process.end_primary(device, Ending::Release, call)
    }
    cuDevicePrimaryCtxReset 7000 | cuDevicePrimaryCtxReset_v2 11000: (device: i32) {
        process.end_primary(device, Ending::Reset, call)
    }
    cuCtxCreate_v2 3020: (context: *mut usize, flags: u32, device: i32) {
        process.create_context(call, || *context, device, ContextKind::Ordinary, || _ = cuCtxDestroy_v2(*context))
    }
    cuCtxCreate_v3 11040: (context: *mut usize, affinity: usize, count: i32, flags: u32, device: i32) {
        process.create_context(call, || *context, device, ContextKind::Ordinary, || _ = cuCtxDestroy_v2(*context))
    }
    cuCtxCreate_v4 12050: (context: *mut usize, parameters: usize, flags: u32, device: i32) {
        process.create_context(call, || *context, device, ContextKind::Ordinary, || _ = cuCtxDestroy_v2(*context))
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
        match process.create_context(retain, || primary.get(), device, ContextKind::Primary, || _ = release()) {
            0 => {
                let code = on_success(call(), || process.green_context_made(*green, device));
                process.end_primary(device, Ending::Release, release);
                code
            }
            OUT_OF_MEMORY => OUT_OF_MEMORY,
            _ => call(),
        }
    }
    cuCtxFromGreenCtx 12040: (context: *mut usize, green: usize) {
        on_success(call(), || process.green_context_converted(*context, green))
    }
    cuGreenCtxDestroy 12040: (green: usize) {
        process.destroy_green_context(green, call)
    }

    cuMemGetInfo_v2 3020: (free: *mut u64, total: *mut u64) {
        on_success(call(), || {
            if process.is_limited()
                && let Some(current) = process.current_context()
            {
                process.refresh_pools_if_any();
                process.clear_dead_slots(current.gpu);
                let room = process.limit.saturating_sub(process.counters.sums(current.gpu).total);
                if let Some(free) = free.as_mut() {
                    *free = room.min(*free);
                }
                if let Some(total) = total.as_mut() {
                    *total = process.limit.min(*total);
                }
            }
            if total.as_ref().is_some_and(|&card| process.unused_range.take_if_larger_than(card))
                && let Some(current) = process.current_context()
            {
                process.refuse(current.gpu, *total, Cause::GaveUp);
            }
        })
    }
    cuDeviceTotalMem_v2 3020: (total: *mut u64, device: i32) {
        on_success(call(), || *total = process.limit.min(*total))
    }
}
