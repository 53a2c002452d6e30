//! What a CSV log's first lines show when they are read in one layout.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::columns::Field;
use super::parser::{Parsed, Parser};
use super::row::Layout;
use crate::import::clock::JITTER;
use crate::import::lines::Line;
use crate::import::time::{Stamp, may_leave_order_open};
use crate::input::ReadError;

/// More rows than this in a burst come from a coarse clock, not from as many GPUs.
const MAX_BURST: usize = 16;

/// Rows that come several at a time, one for each GPU.
#[derive(Clone, Copy)]
pub struct Bursts {
    pub gpus: usize,
    /// A longer pause starts a burst.
    pub pause: SignedDuration,
}

#[derive(Default)]
pub struct Trial {
    pub rows: usize,
    pub rows_of_first_gpu: usize,
    pub sizes: Vec<String>,
    pub may_leave_order_open: bool,
    pub first_misfit: Option<String>,
    /// Of the first host's rows: their times, and whether a header came just before each.
    pub times: Vec<Stamp>,
    pub follow_header: Vec<bool>,
}

impl Trial {
    pub fn of(head: &[Line], layout: &Layout) -> Result<Self, ReadError> {
        let mut parser = Parser::new(layout.clone());
        let mut trial = Self::default();
        let mut first_label = None;
        let mut first_gpu = None;
        let mut follows_header = false;
        for line in head {
            let (label, _) = line.split_label();
            let is_first_host = first_label.is_none_or(|first| first == label);
            match parser.parse(line)? {
                Parsed::Row(reading) => {
                    let row = parser.row();
                    let sizes = [Field::Used, Field::Total, Field::Free].map(|field| row.cell(field));
                    trial.rows += 1;
                    if first_gpu.get_or_insert_with(|| reading.gpu.clone()).matches(&reading.gpu) {
                        trial.rows_of_first_gpu += 1;
                    }
                    trial.sizes.extend(sizes.into_iter().flatten().map(String::from));
                    trial.may_leave_order_open |= reading.time.is_some() && may_leave_order_open(row.date_cell());
                    if is_first_host {
                        first_label = Some(label);
                        trial.times.extend(reading.time);
                        trial.follow_header.push(std::mem::take(&mut follows_header));
                    }
                }
                Parsed::Header => follows_header |= is_first_host,
                Parsed::Lost(flaw) if trial.first_misfit.is_none() => {
                    trial.first_misfit = Some(format!("line {} {flaw}", line.number));
                }
                Parsed::Lost(_) | Parsed::Text | Parsed::Decoration => {}
            }
        }
        Ok(trial)
    }

    fn steps(&self) -> Vec<SignedDuration> {
        self.times.windows(2).map(|pair| pair[1].since(pair[0])).collect()
    }

    pub fn is_unsorted(&self) -> bool {
        let steps = self.steps();
        let back = steps.iter().filter(|&&step| step < -JITTER).count();
        let forward = steps.iter().filter(|&&step| step > JITTER).count();
        back > 1 && 2 * back > forward
    }

    /// Looks for rows that come several at a time: close in time or, without times, under one header.
    pub fn bursts(&self) -> Option<Bursts> {
        let mut sorted = self.steps();
        sorted.sort_unstable();
        // The longest few steps may be pauses in the logging.
        let interval = sorted.get(sorted.len() * 49 / 50).copied();
        let pause =
            (interval.unwrap_or_default() / 3).clamp(SignedDuration::from_millis(2), SignedDuration::from_millis(500));
        let begins_burst: Vec<bool> = match interval {
            Some(_) => self.steps().iter().map(|step| step.abs() > pause).collect(),
            None => self.follow_header.iter().skip(1).copied().collect(),
        };
        let mut bursts_by_size = BTreeMap::<usize, usize>::new();
        for rest_of_burst in begins_burst.split(|&begins| begins) {
            *bursts_by_size.entry(rest_of_burst.len() + 1).or_default() += 1;
        }
        let (&gpus, &count) = bursts_by_size.iter().max_by_key(|&(_, count)| count)?;
        let is_usual = 2 * count >= bursts_by_size.values().sum() && (interval.is_some() || count > 1);
        let explains_the_rest = bursts_by_size.keys().all(|&size| size <= gpus || size % gpus == 0);
        ((2..=MAX_BURST).contains(&gpus) && is_usual && explains_the_rest).then_some(Bursts { gpus, pause })
    }
}
