//! Memory from `cuMemCreate`, which is freed only once it is both released and unmapped.

use alloc::vec::Vec;

use super::books::{Block, Books, Handle, Key, Mapping};
use super::cuda_types::Location;
use super::process::Process;
use crate::counters::Kind;

fn key_of(id: u64) -> Key {
    Key { kind: Kind::Virtual, handle: id }
}

fn add_use(books: &mut Books, id: u64) {
    books.virtual_memory.uses.entry(id).or_default().kept += 1;
}

fn add_handle(books: &mut Books, handle: u64, id: u64) {
    books.virtual_memory.handles.entry(handle).or_insert(Handle { id, references: 0 }).references += 1;
}

impl Process {
    /// Before a call that drops one use of an allocation.
    fn begin_drop(&self, books: &mut Books, id: u64) {
        let mut uses = books.virtual_memory.uses.remove(&id).unwrap_or_default();
        uses.kept = uses.kept.saturating_sub(1);
        uses.being_dropped += 1;
        if uses.kept == 0 {
            uses.being_freed = uses.being_freed.or(self.begin_free(books, key_of(id)));
        }
        books.virtual_memory.uses.insert(id, uses);
    }

    /// After that call. The driver frees the memory in whichever of several such calls it makes last.
    fn end_drop(&self, id: u64, succeeded: bool) {
        let freed = self.books.with(|books| {
            let mut uses = books.virtual_memory.uses.remove(&id)?;
            uses.being_dropped -= 1;
            if !succeeded {
                uses.kept += 1;
            }
            if uses.kept == 0 && uses.being_dropped == 0 {
                return uses.being_freed;
            }
            if uses.kept > 0
                && let Some(block) = uses.being_freed.take()
            {
                self.undo_free(books, key_of(id), block);
            }
            books.virtual_memory.uses.insert(id, uses);
            None
        });
        if let Some(block) = freed {
            self.end_free(block);
        }
    }

    pub fn create(&self, location: &Location, bytes: u64, call: impl Fn() -> u32, handle: impl FnOnce() -> u64) -> u32 {
        let Some(device) = location.device() else { return call() };
        let Some(gpu) = self.gpu_of(device) else { return self.untraceable(call()) };
        self.grant(gpu, bytes, bytes, |claim| {
            let code = call();
            if code == 0 {
                let id = self.books.with(|books| {
                    books.virtual_memory.last_id += 1;
                    let id = books.virtual_memory.last_id;
                    add_handle(books, handle(), id);
                    add_use(books, id);
                    id
                });
                self.add(key_of(id), Block { gpu, kind: Kind::Virtual, bytes, context: 0, maker: self.maker() }, claim);
            }
            code
        })
    }

    pub fn release(&self, handle: u64, call: impl FnOnce() -> u32) -> u32 {
        self.check_new_peak();
        self.changing(|| {
            let id = self.books.with(|books| {
                let Handle { id, references } = books.virtual_memory.handles.remove(&handle)?;
                if references > 1 {
                    books.virtual_memory.handles.insert(handle, Handle { id, references: references - 1 });
                }
                self.begin_drop(books, id);
                Some(id)
            });
            let code = call();
            let Some(id) = id else { return code };
            if code != 0 {
                self.books.with(|books| add_handle(books, handle, id));
            }
            self.end_drop(id, code == 0);
            code
        })
    }

    /// An imported handle is not in the books: its exporter is charged.
    pub fn mapped(&self, address: u64, bytes: u64, handle: u64) {
        self.books.with(|books| {
            if let Some(&Handle { id, .. }) = books.virtual_memory.handles.get(&handle) {
                books.virtual_memory.mappings.insert(address, Mapping { id, bytes });
                add_use(books, id);
            }
        });
    }

    /// `handle` is a new reference to the allocation that is mapped at `address`.
    pub fn retained(&self, address: u64, handle: u64) {
        self.books.with(|books| {
            if let Some((&start, &mapping)) = books.virtual_memory.mappings.range(..=address).next_back()
                && address - start < mapping.bytes
            {
                add_handle(books, handle, mapping.id);
                add_use(books, mapping.id);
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
                for (address, mapping) in &covered {
                    books.virtual_memory.mappings.remove(address);
                    self.begin_drop(books, mapping.id);
                }
                covered
            });
            let code = call();
            for (address, mapping) in unmapped {
                if code != 0 {
                    self.books.with(|books| books.virtual_memory.mappings.insert(address, mapping));
                }
                self.end_drop(mapping.id, code == 0);
            }
            code
        })
    }
}
