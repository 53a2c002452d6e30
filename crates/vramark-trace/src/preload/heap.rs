//! glibc's heap, under the names that sanitisers leave alone. They would report our blocks as leaks and races.

use core::alloc::{GlobalAlloc, Layout};
use core::ffi::CStr;
use core::ptr::null_mut;

use super::driver::in_libc;

/// musl has only the usual name.
fn find(name: &CStr) -> usize {
    match in_libc(name) {
        0 => in_libc(&name["__libc_".len()..]),
        found => found,
    }
}

struct Heap;

// SAFETY: malloc aligns to 16 bytes, which is enough for everything that this library puts on the heap.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let size = layout.size();
        dynamic!(find, c"__libc_malloc"(size => usize) -> *mut u8).unwrap_or(null_mut())
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        dynamic!(find, c"__libc_free"(block => *mut u8) -> ());
    }
}

#[global_allocator]
static HEAP: Heap = Heap;
