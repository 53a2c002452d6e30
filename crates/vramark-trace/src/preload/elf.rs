//! Finds the function that one of ours hides, in the loaded objects' own tables.
//!
//! It calls nothing, so it works while a sanitiser starts, in a signal handler and after `vfork`. Sanitisers replace
//! `dl_iterate_phdr`, and `dlvsym` would need a version name.

use core::ffi::{CStr, c_char};

/// The start of link.h's `r_debug`, through which the loader shows its objects to debuggers.
#[repr(C)]
struct Loader {
    version: i32,
    first: Option<&'static Object>,
}

/// The start of link.h's `link_map`.
#[repr(C)]
struct Object {
    base: usize,
    name: *const c_char,
    dynamic: *const DynamicEntry,
    next: Option<&'static Object>,
}

/// Each C library has one of the two.
#[repr(C)]
struct Loaders {
    glibc: Option<&'static Loader>,
    musl: Option<&'static &'static Loader>,
}

// Rust has no weak references of its own.
core::arch::global_asm!(
    ".weak _r_debug, _dl_debug_addr",
    ".pushsection .data.rel.ro, \"aw\"",
    ".balign 8",
    ".globl VRAMARK_LOADERS",
    ".hidden VRAMARK_LOADERS",
    "VRAMARK_LOADERS: .quad _r_debug, _dl_debug_addr",
    ".popsection",
);

unsafe extern "C" {
    safe static VRAMARK_LOADERS: Loaders;
    /// This library's own table.
    safe static _DYNAMIC: DynamicEntry;
}

#[repr(C)]
struct DynamicEntry {
    tag: usize,
    value: usize,
}

#[repr(C)]
struct Symbol {
    name: u32,
    info: u16,
    section: u16,
    value: usize,
    size: usize,
}

const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_GNU_HASH: usize = 0x6fff_fef5;

/// The first function of this name after this library in the order of loading, or 0.
///
/// The C library or PyTorch has the names that are asked for, so the search ends among objects that are there to stay.
pub fn next_function(name: &CStr) -> usize {
    let loader = VRAMARK_LOADERS.glibc.or(VRAMARK_LOADERS.musl.copied());
    let objects = core::iter::successors(loader.and_then(|loader| loader.first), |object| object.next);
    let mut later = objects.skip_while(|object| object.dynamic != &raw const _DYNAMIC).skip(1);
    later.find_map(|object| find_symbol(object, name)).unwrap_or(0)
}

/// Where `object` defines a name, by the hash tables that the ELF specification and GNU's extension lay down.
fn find_symbol(object: &Object, name: &CStr) -> Option<usize> {
    if object.dynamic.is_null() {
        return None;
    }
    // SAFETY: all addresses come from the object's own tables, which the loader has already relied on.
    unsafe {
        let table = |tag| {
            let mut entries = (0..).map(|at| &*object.dynamic.add(at)).take_while(|entry| entry.tag != 0);
            let value = entries.find(|entry| entry.tag == tag)?.value;
            // glibc has added the base already; musl has not.
            Some(if value < object.base { value.wrapping_add(object.base) } else { value })
        };
        let symbols = table(DT_SYMTAB)? as *const Symbol;
        let names = table(DT_STRTAB)? as *const c_char;
        let defined = |index: usize| {
            let symbol = &*symbols.add(index);
            let is_match = symbol.section != 0 && CStr::from_ptr(names.add(symbol.name as usize)) == name;
            is_match.then_some(object.base.wrapping_add(symbol.value))
        };
        let Some(words) = table(DT_GNU_HASH).map(|address| address as *const u32) else {
            let symbol_count = *(table(DT_HASH)? as *const u32).add(1) as usize;
            return (0..symbol_count).find_map(defined);
        };
        // Four words of header are followed by a Bloom filter of 64-bit words, the buckets and the chains.
        let [bucket_count, first_symbol, filter_length] = [0, 1, 2].map(|at| *words.add(at) as usize);
        let buckets = words.add(4 + 2 * filter_length);
        let chains = buckets.add(bucket_count);
        let hash = name.to_bytes().iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let mut index = *buckets.add((hash as usize).checked_rem(bucket_count)?) as usize;
        if index < first_symbol.max(1) {
            return None;
        }
        // The lowest bit marks the end of a chain.
        while defined(index).is_none() && *chains.add(index - first_symbol) & 1 == 0 {
            index += 1;
        }
        defined(index)
    }
}
