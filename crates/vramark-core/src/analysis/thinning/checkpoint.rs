//! The state of the analysis after a recording's first records, which it stands for.

use serde::{Deserialize, Serialize};

use super::assumptions::{Accord, Assumptions};
use super::forecasts::forecasts;
use crate::analysis::attribution::{Attribution, Hindsight, Scan};
use crate::analysis::second_pass::SecondPass;
use crate::input::ReadError;
use crate::recording::{Header, Record};

/// Once the drafts weigh this much, the less likely forecasts get none, as long as a few have one.
const MAX_WEIGHT: usize = 100_000;
const FEWEST_DRAFTS: usize = 3;

/// The second pass so far, under one forecast.
#[derive(Clone, Serialize, Deserialize)]
struct Draft {
    assumed: Assumptions,
    pass: SecondPass,
}

impl Draft {
    fn take(&mut self, old: &[Record], ahead: &[Record], hindsight: Hindsight) {
        self.pass.adopt(hindsight);
        for record in old {
            self.pass.push(record.clone(), hindsight);
        }
        let (levels, looked_at) = self.pass.look_ahead(ahead, hindsight);
        self.assumed.note(old, hindsight.attribution);
        self.assumed.note_ahead(&ahead[..looked_at], hindsight.attribution);
        self.assumed.note_effects(&levels, &self.pass.metrics, hindsight.attribution);
    }
}

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    pub scan: Scan,
    /// There is always one at least.
    drafts: Vec<Draft>,
}

#[derive(Serialize, Deserialize)]
struct Line<T> {
    checkpoint: T,
}

/// The checkpoint before any record.
impl Default for Checkpoint {
    fn default() -> Self {
        let draft = Draft { assumed: Assumptions::default(), pass: SecondPass::new(None) };
        Self { scan: Scan::default(), drafts: vec![draft] }
    }
}

impl Checkpoint {
    pub fn parse(line: &str) -> Result<Self, ReadError> {
        match serde_json::from_str::<Line<Self>>(line) {
            Ok(Line { checkpoint }) if checkpoint.is_consistent() => Ok(checkpoint),
            _ => Err(ReadError::Checkpoint),
        }
    }

    pub fn as_line(&self) -> impl Serialize {
        Line { checkpoint: self }
    }

    fn is_consistent(&self) -> bool {
        let is_known = |gpu: &usize| self.scan.gpus.contains_key(gpu);
        let is_sound =
            |Draft { pass, .. }: &Draft| pass.metrics.is_consistent() && pass.metrics.gpus.keys().all(is_known);
        self.scan.is_consistent() && !self.drafts.is_empty() && self.drafts.iter().all(is_sound)
    }

    /// Moves on past the `old` records. Those `ahead` follow them, and `latest` has seen them all.
    pub fn advance(&mut self, old: &[Record], ahead: &[Record], latest: &Scan, header: &Header) {
        let mut drafts: Vec<Draft> = Vec::new();
        let mut tried = Vec::new();
        for forecast in forecasts(latest, header) {
            let weight: usize = drafts.iter().map(|draft| draft.pass.metrics.weight() + draft.assumed.weight()).sum();
            if weight > MAX_WEIGHT && drafts.len() >= FEWEST_DRAFTS {
                break;
            }
            let (position, _) = self.best_draft(&forecast);
            let earlier = &self.drafts[position];
            // Forecasts often differ only in what these records do not touch.
            let mut assumed = earlier.assumed.afresh();
            assumed.note(old, &forecast);
            assumed.note(ahead, &forecast);
            let inputs = (position, assumed, forecast.gpus.clone());
            if tried.contains(&inputs) {
                continue;
            }
            tried.push(inputs);
            let mut draft = earlier.clone();
            draft.take(old, ahead, Hindsight { scan: latest, attribution: &forecast });
            if drafts.iter().all(|other| other.assumed != draft.assumed) {
                drafts.push(draft);
            }
        }
        self.drafts = drafts;
        for record in old {
            self.scan.observe(record);
        }
        for &gpu in latest.gpus.keys() {
            self.scan.gpu(gpu);
        }
    }

    /// Keeps the first pass small while processes come and go. `latest` has also seen the records `ahead`.
    pub fn forget_departed(&mut self, ahead: &[Record], latest: &mut Scan, header: &Header) {
        if self.scan.forget_departed(header.kind) {
            *latest = self.scan.clone();
            for record in ahead {
                latest.observe(record);
            }
        }
        for draft in &mut self.drafts {
            draft.assumed.forget(|pid| latest.pids.all.contains_key(&pid) || latest.ranks.contains_key(&pid));
        }
    }

    /// The position of the draft that agrees best with an attribution, and how well.
    pub fn best_draft(&self, attribution: &Attribution) -> (usize, Accord) {
        let misses = self.drafts.iter().map(|draft| draft.assumed.misses(attribution));
        let (position, fewest) = misses.enumerate().min_by_key(|&(_, misses)| misses).unwrap_or_default();
        (position, fewest.accord())
    }

    /// The second pass of the draft at a position.
    pub fn resume(&self, draft: usize) -> SecondPass {
        self.drafts[draft].pass.clone()
    }
}

/// The second pass for the records after a checkpoint, or for all of a recording that has none.
pub fn second_pass_after(checkpoint: Option<&Checkpoint>, hindsight: Hindsight) -> (SecondPass, Accord) {
    let (mut pass, accord) = match checkpoint {
        Some(checkpoint) => {
            let (draft, accord) = checkpoint.best_draft(hindsight.attribution);
            (checkpoint.resume(draft), accord)
        }
        None => (SecondPass::new(Some(hindsight.scan.length())), Accord::Exact),
    };
    pass.adopt(hindsight);
    (pass, accord)
}
