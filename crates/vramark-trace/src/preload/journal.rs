//! Writes this process's [journal](crate::journal).

use alloc::vec::Vec;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::sys::{self, Lock};
use crate::counters::{Counters, ring_offset};
use crate::journal::{Cursors, ENTRY_HEAD, Event, RING_BYTES, RING_WORDS, Ring};

pub struct Journal {
    counters: &'static Counters,
    cursors: &'static Cursors,
    ring: &'static Ring,
    writer: Lock<Writer>,
}

#[derive(Default)]
struct Writer {
    entry: Vec<u64>,
    /// The ring is known to have room up to here, so most entries need no look at what vramark has read.
    room_until: u64,
    has_given_up: bool,
}

impl Journal {
    /// `descriptor` is the counters' file.
    pub fn open(counters: &'static Counters, slot: usize, descriptor: i32) -> Option<Self> {
        let offset = ring_offset(slot) as i64;
        // With its space taken in advance, a full disk cannot crash the program.
        let has_space = sys::posix_fallocate(descriptor, offset, RING_BYTES as i64) == 0;
        let Some(address) = sys::map_unforked(descriptor, offset, RING_BYTES).filter(|_| has_space) else {
            counters.journals_lost.fetch_add(1, SeqCst);
            return None;
        };
        // SAFETY: the mapping is long enough and never removed, and a ring is all atomics.
        let ring = unsafe { &*(address as *const Ring) };
        let journal = Self { counters, cursors: &counters.cursors[slot], ring, writer: Lock::new(Writer::default()) };
        journal.write(&Event::Joined { pid: sys::getpid() as u32 });
        Some(journal)
    }

    #[inline]
    pub fn write(&self, event: &Event) {
        self.writer.with(|writer| {
            writer.entry.clear();
            writer.entry.extend([0; ENTRY_HEAD]);
            event.encode(&mut writer.entry);
            let start = self.cursors.written.load(Relaxed);
            let end = start + writer.entry.len() as u64;
            if writer.has_given_up || (end > writer.room_until && !self.wait_for_room(writer, end)) {
                return;
            }
            writer.entry[0] = end - start;
            writer.entry[1] = self.counters.entries.fetch_add(1, SeqCst);
            for (place, &word) in (start..).zip(&writer.entry) {
                self.ring[place as usize % RING_WORDS].store(word, Relaxed);
            }
            self.cursors.written.store(end, Release);
        });
    }

    /// If vramark has stopped reading, the program goes on and the journal ends here.
    #[cold]
    fn wait_for_room(&self, writer: &mut Writer, end: u64) -> bool {
        let room_until = || self.cursors.read.load(Acquire) + RING_WORDS as u64;
        sys::wait_until(200, || end <= room_until() || self.counters.keeps_journals.load(SeqCst) == 0);
        writer.room_until = room_until();
        if end <= writer.room_until {
            return true;
        }
        writer.has_given_up = true;
        self.counters.journals_lost.fetch_add(1, SeqCst);
        false
    }
}
