//! How little a card's other processes have held lately. A block goes by that when it has no time for a list.

use vramark_core::recording::{Owner, ProcessList};
use vramark_core::{Bytes, Nanos};

/// The extremes cover between one and two of these.
const WINDOW: Nanos = Nanos::secs(5);

#[derive(Clone, Copy, Default)]
struct Window {
    began: Nanos,
    lowest_card: Option<Bytes>,
    highest_card: Bytes,
    /// The most that a list had for processes that may be the program.
    most_listed: Bytes,
}

#[derive(Default)]
pub struct RecentExtremes {
    earlier: Window,
    current: Window,
    latest_listed: Bytes,
}

impl RecentExtremes {
    pub fn observe_card(&mut self, t: Nanos, used: Bytes) {
        if t > self.current.began + WINDOW {
            self.earlier = self.current;
            self.current = Window { began: t, most_listed: self.latest_listed, ..Window::default() };
        }
        self.current.lowest_card = Some(self.current.lowest_card.map_or(used, |lowest| lowest.min(used)));
        self.current.highest_card = self.current.highest_card.max(used);
    }

    pub fn observe_list(&mut self, list: &ProcessList) {
        let not_theirs = list.entries.iter().filter(|entry| entry.owner != Owner::Other);
        self.latest_listed = not_theirs.filter_map(|entry| entry.bytes).sum();
        self.current.most_listed = self.current.most_listed.max(self.latest_listed);
    }

    /// The card at its lowest, less the program at its highest. They may dip as far again as the card was seen to move.
    /// It includes the driver's own share.
    pub fn others_at_least(&self) -> Bytes {
        let lowest_card =
            self.earlier.lowest_card.into_iter().chain(self.current.lowest_card).min().unwrap_or_default();
        let movement = self.earlier.highest_card.max(self.current.highest_card) - lowest_card;
        lowest_card - movement - self.earlier.most_listed.max(self.current.most_listed)
    }
}
