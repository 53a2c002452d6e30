//! Finds the real `dlsym` in the loaded objects' own tables. `dlvsym` would need a version name, and musl lacks it.

use core::ffi::{CStr, c_char};

#[repr(C)]
struct Object {
    base: usize,
    name: *const c_char,
    headers: *const Segment,
    count: u16,
}

#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    physical_address: usize,
    file_size: usize,
    memory_size: usize,
    alignment: usize,
}

impl Segment {
    fn contains(&self, address: usize) -> bool {
        self.kind == PT_LOAD && address.wrapping_sub(self.address) < self.memory_size
    }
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

const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const NAME: &CStr = c"dlsym";

unsafe extern "C" {
    fn dl_iterate_phdr(visit: unsafe extern "C" fn(&Object, usize, &mut Search) -> i32, data: &mut Search) -> i32;
}

#[repr(C)]
struct Search {
    is_past_this_library: bool,
    found: usize,
}

/// The first `dlsym` after this library in the order of loading, or 0.
pub fn next_dlsym() -> usize {
    unsafe extern "C" fn visit(object: &Object, _: usize, search: &mut Search) -> i32 {
        // SAFETY: the loader describes an object that it has mapped.
        let segments = unsafe { core::slice::from_raw_parts(object.headers, object.count.into()) };
        if search.is_past_this_library {
            // SAFETY: as above.
            search.found = unsafe { find_symbol(object, segments) }.unwrap_or(0);
        } else {
            let own_address = (visit as *const () as usize).wrapping_sub(object.base);
            search.is_past_this_library = segments.iter().any(|segment| segment.contains(own_address));
        }
        (search.found != 0).into()
    }
    let mut search = Search { is_past_this_library: false, found: 0 };
    // SAFETY: the callback has the signature that link.h declares.
    unsafe { dl_iterate_phdr(visit, &mut search) };
    search.found
}

/// Where `object` defines `NAME`, by the hash tables that the ELF specification and GNU's extension lay down.
unsafe fn find_symbol(object: &Object, segments: &[Segment]) -> Option<usize> {
    // SAFETY: all addresses come from the object's own tables, which the loader has already relied on.
    unsafe {
        let dynamic = segments.iter().find(|segment| segment.kind == PT_DYNAMIC)?;
        let entries = object.base.wrapping_add(dynamic.address) as *const DynamicEntry;
        let table = |tag| {
            let mut entries = (0..).map(|at| &*entries.add(at)).take_while(|entry| entry.tag != 0);
            let value = entries.find(|entry| entry.tag == tag)?.value;
            // glibc has added the base already; musl has not.
            Some(if value < object.base { value.wrapping_add(object.base) } else { value })
        };
        let symbols = table(DT_SYMTAB)? as *const Symbol;
        let names = table(DT_STRTAB)? as *const c_char;
        let defined = |index: usize| {
            let symbol = &*symbols.add(index);
            let is_match = symbol.section != 0 && CStr::from_ptr(names.add(symbol.name as usize)) == NAME;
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
        let hash = NAME.to_bytes().iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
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
