//! The calling thread's return addresses, and the files that they are in. vramark finds their names.

use alloc::vec::Vec;
use core::ffi::{CStr, c_char, c_void};
use core::ops::ControlFlow;

use super::hash::mix;
use super::loader_gate::between_forks;
use crate::journal::{DEEPEST_WALK, Frame};
use crate::preload::driver::if_present;
use crate::preload::sys;

const PT_LOAD: u32 = 1;
/// PyTorch's allocator is at most this far from the driver's call, whatever lies between.
const DEPTH_OF_TORCH_CACHE: usize = 32;

/// The start of link.h's `dl_phdr_info`.
#[repr(C)]
struct Object {
    base: usize,
    name: *const c_char,
    segments: *const Segment,
    segment_count: u16,
    loads: u64,
    unloads: u64,
}

#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    physical_address: usize,
    file_size: usize,
    size: usize,
    alignment: usize,
}

impl Object {
    fn has(&self, address: usize) -> bool {
        // SAFETY: the loader keeps the object's headers while it lists it.
        let segments = unsafe { core::slice::from_raw_parts(self.segments, self.segment_count.into()) };
        let own = address.wrapping_sub(self.base);
        segments.iter().any(|segment| segment.kind == PT_LOAD && own.wrapping_sub(segment.address) < segment.size)
    }

    /// As it was given to the loader. The program's own is empty.
    fn name(&self) -> &[u8] {
        // SAFETY: as above.
        if self.name.is_null() { b"" } else { unsafe { CStr::from_ptr(self.name) }.to_bytes() }
    }

    fn path(&self) -> Vec<u8> {
        match self.name() {
            [] => sys::read_link(c"/proc/self/exe"),
            absolute @ [b'/', ..] => absolute.into(),
            relative => [&sys::read_link(c"/proc/self/cwd")[..], b"/", relative].concat(),
        }
    }
}

/// Shows `visit` each loaded object, until it has seen enough.
fn for_each_object<F: FnMut(&Object) -> ControlFlow<()>>(mut visit: F) {
    unsafe extern "C" fn call<F: FnMut(&Object) -> ControlFlow<()>>(
        object: *const c_void,
        _: usize,
        visit: usize,
    ) -> i32 {
        // SAFETY: the loader passes an object, and what it was given below.
        unsafe { (*(visit as *mut F))(&*object.cast()).is_break().into() }
    }
    // SAFETY: `visit` outlives the call.
    between_forks(|| unsafe { sys::dl_iterate_phdr(call::<F>, &raw mut visit as usize) });
}

pub struct NativeStack(Vec<usize>);

impl NativeStack {
    /// It is empty beside musl, which has no `backtrace`. Sanitisers replace that, and leave its other name alone.
    pub fn here() -> Self {
        Self::innermost(DEEPEST_WALK)
    }

    fn innermost(depth: usize) -> Self {
        let mut addresses = Vec::with_capacity(depth);
        let found = between_forks(
            || dynamic!(if_present, c"__backtrace"(addresses.as_mut_ptr() => *mut usize, depth as i32 => i32) -> i32),
        );
        // SAFETY: it has written that many.
        unsafe { addresses.set_len(found.unwrap_or(0).clamp(0, depth as i32) as usize) };
        Self(addresses)
    }

    /// Once a library has been unloaded, an address may be another's.
    pub fn hash(&self) -> u64 {
        let mut unloads = 0;
        for_each_object(|object| {
            unloads = object.unloads;
            ControlFlow::Break(())
        });
        self.0.iter().fold(unloads, |hash, &address| mix(hash, address as u64))
    }

    /// From the innermost outwards, without the tracer's own and those in no file.
    pub fn frames(&self) -> Vec<Frame> {
        let mut frames: Vec<Option<Frame>> = self.0.iter().map(|_| None).collect();
        for_each_object(|object| {
            let is_tracer = object.has(Self::here as *const () as usize);
            if !is_tracer && self.0.iter().any(|&address| object.has(address)) {
                let file = object.path();
                for (frame, &address) in frames.iter_mut().zip(&self.0).filter(|&(_, &address)| object.has(address)) {
                    *frame = Some(Frame::Native { file: file.clone(), address: (address - object.base) as u64 });
                }
            }
            ControlFlow::Continue(())
        });
        frames.into_iter().flatten().collect()
    }
}

/// Whether PyTorch's caching allocator is making the call that this thread is in.
pub fn is_called_by_torch_cache() -> bool {
    let any_allocator = |test: &dyn Fn(&Object) -> bool| {
        let mut found = false;
        for_each_object(|object| {
            let file = object.name().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
            found |= file.starts_with(b"libc10_cuda") && test(object);
            ControlFlow::Continue(())
        });
        found
    };
    if !any_allocator(&|_| true) {
        return false;
    }
    let NativeStack(callers) = NativeStack::innermost(DEPTH_OF_TORCH_CACHE);
    any_allocator(&|allocator| callers.iter().any(|&address| allocator.has(address)))
}
