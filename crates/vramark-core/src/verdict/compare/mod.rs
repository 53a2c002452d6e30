//! What changed from one result to another, and whether that is within what was allowed.

mod change;
mod doubts;
mod figures;
mod inputs;
mod limits;
mod lines;
mod new_phase;
mod pairing;
mod peaks;

use serde::Serialize;

pub use self::change::{Amount, Change, Figure};
use self::figures::Figures;
pub use self::inputs::inputs_differ;
pub use self::limits::{Growth, Limits, Percent};
pub use self::lines::LineChange;
pub use self::new_phase::NewPhase;
pub use self::pairing::{Pair, gpu_partners, partners};
use crate::Verdict;
use crate::summary::{SCHEMA, Summary};
use crate::warning::{ComparisonDoubt, Warning};

#[derive(Debug, Serialize)]
pub struct Comparison {
    schema: u32,
    /// `None` if no limit was given and the figures can be compared.
    pub verdict: Option<Verdict>,
    #[serde(flatten)]
    pub limits: Limits,
    pub changes: Vec<Change>,
    pub lines: Vec<LineChange>,
    pub new_phases: Vec<NewPhase>,
    pub warnings: Vec<Warning>,
}

pub fn compare(before: &[&Summary], after: &[&Summary], limits: Limits) -> Comparison {
    let has_several = before.len() > 1 || after.len() > 1;
    let partners = partners(before, after);
    let mut changes = Vec::new();
    let mut lines = Vec::new();
    let mut new_phases = Vec::new();
    let mut warnings = Vec::new();
    for (&earlier, &partner) in before.iter().zip(&partners) {
        let name = has_several.then(|| earlier.label());
        match partner {
            Some(position) => {
                let pair = Pair { before: earlier, after: after[position] };
                lines.extend(lines::changes(pair, name.as_deref()));
                new_phases.extend(NewPhase::with_the_peak(pair, name.as_deref()));
                warnings.extend(inputs_differ(pair, name.clone()));
                let figures = Figures::compare(pair, name, limits);
                changes.extend(figures.changes);
                warnings.extend(figures.warnings);
            }
            None => {
                warnings.push(Warning::ComparisonInconclusive { result: name, doubt: ComparisonDoubt::NothingAfter })
            }
        }
    }
    for (position, later) in after.iter().enumerate() {
        if !partners.contains(&Some(position)) {
            warnings.push(Warning::NewResult { result: later.label() });
        }
    }
    let judged_a_peak = changes.iter().any(|change| change.figure == Figure::Peak && change.verdict.is_some());
    if limits.growth.is_some() && !judged_a_peak && !warnings.iter().any(is_doubt) {
        warnings.push(Warning::ComparisonInconclusive { result: None, doubt: ComparisonDoubt::NothingOnGpu });
    }
    let of_changes = changes.iter().filter_map(|change| change.verdict);
    let of_doubts = warnings.iter().filter(|warning| is_doubt(warning)).map(|_| Verdict::Inconclusive);
    let verdict = Verdict::of_all(of_changes.chain(of_doubts));
    Comparison { schema: SCHEMA, verdict, limits, changes, lines, new_phases, warnings }
}

pub fn is_doubt(warning: &Warning) -> bool {
    matches!(warning, Warning::ComparisonInconclusive { .. })
}
