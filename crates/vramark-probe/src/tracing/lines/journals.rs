//! Reads the processes' journals, and puts their entries in one order.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use vramark_trace::counters::Counters;
use vramark_trace::journal::{Cursors, ENTRY_HEAD, Event, RING_WORDS, Ring};

pub enum News {
    Event(Event),
    Death,
    /// The program has written over its journal.
    Damage,
}

pub struct Entry {
    number: u64,
    pub slot: usize,
    pub news: News,
}

/// Takes the entries that were numbered before the call. Later ones wait: another journal may have been read already,
/// and a free there would come after the allocation that it made room for.
pub fn take_entries<'a>(counters: &Counters, ring_of: impl Fn(usize) -> &'a Ring) -> Vec<Entry> {
    let before = counters.entries.load(SeqCst);
    let mut entries = Vec::new();
    for slot in counters.slots() {
        let cursors = &counters.cursors[slot];
        let ended_at = cursors.ended_at.load(SeqCst);
        take_from(cursors, ring_of(slot), before, |number, news| entries.push(Entry { number, slot, news }));
        if (1..before).contains(&ended_at) && cursors.ended_at.compare_exchange(ended_at, 0, SeqCst, SeqCst).is_ok() {
            entries.push(Entry { number: ended_at, slot, news: News::Death });
        }
    }
    entries.sort_by_key(|entry| entry.number);
    entries
}

fn take_from(cursors: &Cursors, ring: &Ring, before: u64, mut take: impl FnMut(u64, News)) {
    let word = |place: u64| ring[place as usize % RING_WORDS].load(Relaxed);
    let written = cursors.written.load(Acquire);
    let mut read = cursors.read.load(Relaxed);
    let mut words = Vec::new();
    while read < written {
        let length = word(read);
        let number = word(read + 1);
        let is_sound = written - read <= RING_WORDS as u64 && (ENTRY_HEAD as u64..=written - read).contains(&length);
        if !is_sound {
            take(before, News::Damage);
            read = written;
        } else if number < before {
            words.clear();
            words.extend((read + ENTRY_HEAD as u64..read + length).map(word));
            take(number, Event::decode(&words).map_or(News::Damage, News::Event));
            read += length;
        } else {
            break;
        }
    }
    cursors.read.store(read, Release);
}
