//! Memory from `cuMemCreate`, which is freed only once it is both released and unmapped.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::books::{Block, Books};
use super::process::Process;
use crate::counters::Kind;

/// `CUmemLocation`
#[repr(C)]
pub struct Location {
    kind: u32,
    id: i32,
}

impl Location {
    pub fn device(&self) -> Option<i32> {
        match self.kind {
            1 => Some(self.id),
            // A locality domain, whose first byte is its device.
            6 => Some(self.id.to_ne_bytes()[0].into()),
            _ => None,
        }
    }
}

/// Allocations go by numbers of our own, since the driver may reuse a released handle whose memory is still mapped.
#[derive(Default)]
pub struct Virtual {
    next: u64,
    /// Each handle's allocation, and its references.
    handles: BTreeMap<u64, (u64, u64)>,
    /// Each mapping's allocation and size, by address.
    mappings: BTreeMap<u64, (u64, u64)>,
    /// For each allocation, its references and mappings together.
    uses: BTreeMap<u64, u64>,
}

/// A use that was given up, and the block that went with it if it was the last.
type Dropped = (u64, Option<Block>);

impl Process {
    fn hold(&self, books: &mut Books, (id, block): Dropped) {
        *books.mapped.uses.entry(id).or_default() += 1;
        block.map(|block| self.enter(books, (Kind::Virtual, id), Some(block)));
    }

    fn let_go(&self, books: &mut Books, id: u64) -> Dropped {
        let left = books.mapped.uses.remove(&id).unwrap_or(1) - 1;
        books.mapped.uses.extend((left > 0).then_some((id, left)));
        (id, (left == 0).then(|| self.begin_free(books, (Kind::Virtual, id))).flatten())
    }

    fn reference(&self, books: &mut Books, handle: u64, dropped: Dropped) {
        books.mapped.handles.entry(handle).or_insert((dropped.0, 0)).1 += 1;
        self.hold(books, dropped);
    }

    pub fn create(&self, location: &Location, bytes: u64, call: impl Fn() -> u32, handle: impl FnOnce() -> u64) -> u32 {
        let Some(device) = location.device() else { return call() };
        let Some(gpu) = self.gpu_of(device) else { return self.untraceable(call()) };
        self.grant(gpu, bytes, bytes, || {
            let code = call();
            if code == 0 {
                self.books.with(|books| {
                    books.mapped.next += 1;
                    self.reference(
                        books,
                        handle(),
                        (books.mapped.next, Some(Block { gpu, kind: Kind::Virtual, bytes, context: 0 })),
                    );
                });
                self.note_peak(gpu);
            }
            code
        })
    }

    pub fn release(&self, handle: u64, call: impl FnOnce() -> u32) -> u32 {
        self.check_new_peak();
        self.changing(|| {
            let dropped = self.books.with(|books| {
                let (id, references) = books.mapped.handles.remove(&handle)?;
                books.mapped.handles.extend((references > 1).then_some((handle, (id, references - 1))));
                Some(self.let_go(books, id))
            });
            let code = call();
            if code != 0
                && let Some(dropped) = dropped
            {
                self.books.with(|books| self.reference(books, handle, dropped));
            }
            if let Some((_, Some(block))) = dropped {
                self.end_free(block);
            }
            code
        })
    }

    /// An imported handle is not in the books: its exporter is charged.
    pub fn mapped(&self, address: u64, bytes: u64, handle: u64) {
        self.books.with(|books| {
            if let Some(&(id, _)) = books.mapped.handles.get(&handle) {
                books.mapped.mappings.insert(address, (id, bytes));
                self.hold(books, (id, None));
            }
        });
    }

    pub fn retained(&self, address: u64, handle: u64) {
        self.books.with(|books| {
            let mapping = books
                .mapped
                .mappings
                .range(..=address)
                .next_back()
                .filter(|(start, (_, bytes))| address - *start < *bytes);
            mapping.map(|(_, &(id, _))| id).inspect(|&id| self.reference(books, handle, (id, None)));
        });
    }

    /// One call may cover many mappings.
    pub fn unmap(&self, address: u64, bytes: u64, call: impl FnOnce() -> u32) -> u32 {
        self.check_new_peak();
        self.changing(|| {
            let gone: Vec<_> = self.books.with(|books| {
                let covered: Vec<_> = books
                    .mapped
                    .mappings
                    .range(address..address.saturating_add(bytes))
                    .map(|(&at, &mapping)| (at, mapping))
                    .collect();
                covered.iter().for_each(|(at, _)| _ = books.mapped.mappings.remove(at));
                covered.into_iter().map(|(at, mapping)| (at, mapping, self.let_go(books, mapping.0))).collect()
            });
            let code = call();
            for (at, mapping, dropped) in gone {
                if code != 0 {
                    self.books.with(|books| {
                        books.mapped.mappings.insert(at, mapping);
                        self.hold(books, dropped);
                    });
                }
                if let (_, Some(block)) = dropped {
                    self.end_free(block);
                }
            }
            code
        })
    }
}
