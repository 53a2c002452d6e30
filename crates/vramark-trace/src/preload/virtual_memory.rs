//! Memory from `cuMemCreate`, which is freed only once it is both released and unmapped.

use alloc::vec::Vec;

use super::books::{Block, Books, Handle, Key, Mapping};
use super::cuda_types::Location;
use super::process::Process;
use crate::counters::Kind;

/// A reference to an allocation, or a mapping of it.
#[derive(Clone, Copy)]
struct Use {
    id: u64,
    /// The block that enters the books with the allocation's first use, and leaves them with its last.
    block: Option<Block>,
}

/// A mapping that was taken out of the books, with what is needed to put it back.
struct Unmapped {
    address: u64,
    mapping: Mapping,
    dropped: Use,
}

impl Process {
    fn add_use(&self, books: &mut Books, Use { id, block }: Use) {
        *books.virtual_memory.uses.entry(id).or_default() += 1;
        if block.is_some() {
            self.enter(books, Key { kind: Kind::Virtual, handle: id }, block);
        }
    }

    fn drop_use(&self, books: &mut Books, id: u64) -> Use {
        let left = books.virtual_memory.uses.remove(&id).unwrap_or(1) - 1;
        if left > 0 {
            books.virtual_memory.uses.insert(id, left);
            return Use { id, block: None };
        }
        Use { id, block: self.begin_free(books, Key { kind: Kind::Virtual, handle: id }) }
    }

    fn add_reference(&self, books: &mut Books, handle: u64, added: Use) {
        let entry = books.virtual_memory.handles.entry(handle).or_insert(Handle { id: added.id, references: 0 });
        entry.references += 1;
        self.add_use(books, added);
    }

    pub fn create(&self, location: &Location, bytes: u64, call: impl Fn() -> u32, handle: impl FnOnce() -> u64) -> u32 {
        let Some(device) = location.device() else { return call() };
        let Some(gpu) = self.gpu_of(device) else { return self.untraceable(call()) };
        self.grant(gpu, bytes, bytes, || {
            let code = call();
            if code == 0 {
                let block = Some(Block { gpu, kind: Kind::Virtual, bytes, context: 0 });
                self.books.with(|books| {
                    books.virtual_memory.last_id += 1;
                    self.add_reference(books, handle(), Use { id: books.virtual_memory.last_id, block });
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
                let Handle { id, references } = books.virtual_memory.handles.remove(&handle)?;
                if references > 1 {
                    books.virtual_memory.handles.insert(handle, Handle { id, references: references - 1 });
                }
                Some(self.drop_use(books, id))
            });
            let code = call();
            let Some(dropped) = dropped else { return code };
            if code != 0 {
                self.books.with(|books| self.add_reference(books, handle, dropped));
            }
            if let Some(block) = dropped.block {
                self.end_free(block);
            }
            code
        })
    }

    /// An imported handle is not in the books: its exporter is charged.
    pub fn mapped(&self, address: u64, bytes: u64, handle: u64) {
        self.books.with(|books| {
            if let Some(&Handle { id, .. }) = books.virtual_memory.handles.get(&handle) {
                books.virtual_memory.mappings.insert(address, Mapping { id, bytes });
                self.add_use(books, Use { id, block: None });
            }
        });
    }

    /// `handle` is a new reference to the allocation that is mapped at `address`.
    pub fn retained(&self, address: u64, handle: u64) {
        self.books.with(|books| {
            if let Some((&start, &mapping)) = books.virtual_memory.mappings.range(..=address).next_back()
                && address - start < mapping.bytes
            {
                self.add_reference(books, handle, Use { id: mapping.id, block: None });
            }
        });
    }

    /// One call may cover many mappings.
    pub fn unmap(&self, start: u64, bytes: u64, call: impl FnOnce() -> u32) -> u32 {
        self.check_new_peak();
        self.changing(|| {
            let unmapped = self.books.with(|books| {
                let covered = books.virtual_memory.mappings.range(start..start.saturating_add(bytes));
                let covered: Vec<_> = covered.map(|(&address, &mapping)| (address, mapping)).collect();
                let mut unmapped = Vec::with_capacity(covered.len());
                for (address, mapping) in covered {
                    books.virtual_memory.mappings.remove(&address);
                    unmapped.push(Unmapped { address, mapping, dropped: self.drop_use(books, mapping.id) });
                }
                unmapped
            });
            let code = call();
            for Unmapped { address, mapping, dropped } in unmapped {
                if code != 0 {
                    self.books.with(|books| {
                        books.virtual_memory.mappings.insert(address, mapping);
                        self.add_use(books, dropped);
                    });
                }
                if let Some(block) = dropped.block {
                    self.end_free(block);
                }
            }
            code
        })
    }
}
