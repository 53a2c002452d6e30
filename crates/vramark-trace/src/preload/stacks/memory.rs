//! Two ways to read an interpreter's objects: as they are, or through the kernel where they may be freed meanwhile.

use alloc::borrow::Cow;
use alloc::vec::Vec;
use core::cell::RefCell;

use crate::preload::sys;

pub trait Memory {
    /// `address` is a multiple of 8.
    fn word(&self, address: usize) -> Option<usize>;

    fn bytes(&self, address: usize, length: usize) -> Option<Cow<'_, [u8]>>;

    /// The bits from `address` to the end of its word, for a field that is narrower than one.
    #[inline]
    fn bits(&self, address: usize) -> Option<usize> {
        Some(self.word(address & !7)? >> (address % 8 * 8))
    }
}

/// For the calling thread's own frames, which cannot change while it is in a hook.
pub struct Direct;

impl Memory for Direct {
    #[inline]
    fn word(&self, address: usize) -> Option<usize> {
        // SAFETY: the address is that of a field of an object that a frame of this thread keeps alive.
        Some(unsafe { (address as *const usize).read() })
    }

    #[inline]
    fn bytes(&self, address: usize, length: usize) -> Option<Cow<'_, [u8]>> {
        // SAFETY: as above, and these objects are immutable.
        Some(Cow::Borrowed(unsafe { core::slice::from_raw_parts(address as *const u8, length) }))
    }
}

const PAGE: usize = 4096;
const MAX_PAGES: usize = 16;

/// For another thread's frames. A bad address gives `None` and no crash. It keeps what it has read, so it is for one walk.
#[derive(Default)]
pub struct Copied {
    pages: RefCell<Vec<(usize, Vec<u8>)>>,
}

impl Memory for Copied {
    fn word(&self, address: usize) -> Option<usize> {
        let start = address - address % PAGE;
        let mut pages = self.pages.borrow_mut();
        if pages.iter().all(|&(known, _)| known != start) {
            pages.truncate(MAX_PAGES - 1);
            pages.push((start, sys::copy_own_memory(start, PAGE)?));
        }
        let (_, page) = pages.iter().find(|&&(known, _)| known == start)?;
        page[address - start..].first_chunk().copied().map(usize::from_ne_bytes)
    }

    fn bytes(&self, address: usize, length: usize) -> Option<Cow<'_, [u8]>> {
        sys::copy_own_memory(address, length).map(Cow::Owned)
    }
}
