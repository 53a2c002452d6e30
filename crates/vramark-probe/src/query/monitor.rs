//! Queries the GPUs at a steady pace in the background, and notes each card's peak between one tick and the next.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use vramark_core::recording::Record;
use vramark_core::{Bytes, Nanos};

use super::rows::gpu_rows;
use crate::gpu::{Failure, Row, Value};
use crate::nvml::field::Field;
use crate::planner::SyncPoint;
use crate::sampler::{LaterTick, Pace, Patience, Sampler, Subscription, Waiter};
use crate::{now, spawn};

/// How often cards are read for their peaks.
const SAMPLING_INTERVAL: Nanos = Nanos::millis(1);

/// One GPU at one tick.
#[derive(Clone)]
pub struct Tick {
    pub t: Nanos,
    pub index: u32,
    pub row: Result<Row, Failure>,
    /// The card's highest used memory since the tick before.
    pub peak_in_mib: Option<u64>,
}

#[derive(Default)]
struct CardPeak {
    index: u32,
    /// What it held at the last tick.
    at_last_tick: Option<Bytes>,
    latest: Option<Bytes>,
    highest: Option<Bytes>,
}

/// By the sampler's numbers for the GPUs.
#[derive(Default)]
struct CardPeaks(HashMap<usize, CardPeak>);

impl CardPeaks {
    fn observe(&mut self, record: &Record) {
        match record {
            Record::Gpu(identity) if identity.mig.is_none() => {
                self.0.entry(identity.gpu).or_insert(CardPeak { index: identity.index, ..CardPeak::default() });
            }
            Record::Card { gpu, used, .. } => {
                if let Some(card) = self.0.get_mut(gpu) {
                    card.latest = Some(*used);
                    card.highest = card.highest.max(card.latest);
                }
            }
            _ => {}
        }
    }

    /// A card's highest since this was last asked.
    fn take(&mut self, index: u32) -> Option<Bytes> {
        let card = self.0.values_mut().find(|card| card.index == index)?;
        card.at_last_tick = card.latest;
        std::mem::replace(&mut card.highest, card.latest)
    }

    fn has_any_changed(&self) -> bool {
        let mut read = self.0.values().filter(|card| card.at_last_tick.is_some());
        read.any(|card| card.highest > card.at_last_tick || card.latest != card.at_last_tick)
    }
}

#[derive(Default)]
struct Kept {
    rows: VecDeque<Tick>,
    dropped: u64,
    is_stopped: bool,
}

/// What the monitor shares with its thread.
struct Ticker {
    sampler: Arc<Sampler>,
    fields: Vec<&'static Field>,
    max_rows: usize,
    peaks: Arc<Mutex<CardPeaks>>,
    kept: Mutex<Kept>,
    stopped: Condvar,
}

impl Ticker {
    fn tick(&self, waiter: &dyn Waiter) {
        let t = now();
        let boards = self.sampler.boards(waiter);
        let rows = gpu_rows(&self.sampler, waiter, &boards, &self.fields);
        let mut kept = self.kept.lock();
        if kept.is_stopped {
            return;
        }
        for (board, row) in boards.iter().zip(rows) {
            let peak = self.peaks.lock().take(board.index);
            let peak_in_mib = row.as_ref().ok().zip(peak).map(|(row, peak)| self.in_mib(peak, row));
            kept.rows.push_back(Tick { t, index: board.index, peak_in_mib, row });
        }
        let excess = kept.rows.len().saturating_sub(self.max_rows);
        kept.rows.drain(..excess);
        kept.dropped += excess as u64;
    }

    /// Rounded up, as `memory.used` is. That is read apart from the peak, and must not be above it.
    fn in_mib(&self, peak: Bytes, row: &Row) -> u64 {
        let used = self.fields.iter().zip(row).find_map(|(field, value)| match (field.name(), value) {
            ("memory.used", Ok(Value::Whole(used))) => u64::try_from(*used).ok(),
            _ => None,
        });
        peak.0.div_ceil(Bytes::mib(1).0).max(used.unwrap_or(0))
    }

    /// Returns false if the monitor is stopped first.
    fn sleep_until(&self, due: Nanos) -> bool {
        let mut kept = self.kept.lock();
        self.stopped.wait_while_for(&mut kept, |kept| !kept.is_stopped, (due - now()).into());
        !kept.is_stopped
    }
}

pub struct Monitor {
    ticker: Arc<Ticker>,
    /// It is kept here so that stopping ends the sampling at once, even while the thread waits for the driver.
    subscription: Mutex<Option<Subscription>>,
}

impl Monitor {
    /// The first tick is taken before this returns. Beyond `max_rows`, the oldest rows go.
    pub fn start(
        sampler: Arc<Sampler>,
        waiter: &dyn Waiter,
        fields: Vec<&'static Field>,
        interval: Nanos,
        max_rows: usize,
    ) -> std::io::Result<Self> {
        sampler.await_start(Patience::Full, waiter).map_err(std::io::Error::other)?;
        let peaks = Arc::new(Mutex::new(CardPeaks::default()));
        let observer = peaks.clone();
        let sink = Box::new(move |record: &Record| observer.lock().observe(record));
        let pace = Pace { interval: interval.min(SAMPLING_INTERVAL), cards_only: true };
        let subscription = sampler.subscribe(sink, pace, SyncPoint::CardsOnly);

        let ticker =
            Arc::new(Ticker { sampler, fields, max_rows, peaks, kept: Mutex::default(), stopped: Condvar::new() });
        let start = now();
        ticker.tick(waiter);
        let monitor = Self { ticker: ticker.clone(), subscription: Mutex::new(Some(subscription)) };
        spawn("vramark-monitor", move || {
            // Ticks keep to a grid, and those that were missed are skipped.
            while ticker.sleep_until(start + (now() - start).next_multiple_of(interval)) {
                ticker.tick(&LaterTick);
            }
        })?;
        Ok(monitor)
    }

    /// The rows that are kept from the `from`th on, counting the dropped ones too, and how many were dropped.
    pub fn rows(&self, from: u64) -> (Vec<Tick>, u64) {
        let kept = self.ticker.kept.lock();
        (kept.rows.iter().skip(from.saturating_sub(kept.dropped) as usize).cloned().collect(), kept.dropped)
    }

    pub fn is_running(&self) -> bool {
        !self.ticker.kept.lock().is_stopped
    }

    /// Stops, after one more tick if any card's memory has changed since the last.
    pub fn finish(&self) {
        if !self.is_running() {
            return;
        }
        self.ticker.sampler.read_now();
        let has_changed = self.ticker.peaks.lock().has_any_changed();
        if has_changed {
            self.ticker.tick(&LaterTick);
        }
        self.stop();
    }

    pub fn stop(&self) {
        self.ticker.kept.lock().is_stopped = true;
        self.ticker.stopped.notify_all();
        self.subscription.lock().take();
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.stop();
    }
}
