//! When each phase ran, in bounded memory: calls too short to tell apart are merged.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Nanos;

const MAX_SPANS: usize = 2000;
/// Deeper phases are only in the summary.
const MAX_DEPTH: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    /// 1 for a phase without a parent.
    pub depth: usize,
    pub from: Nanos,
    pub to: Nanos,
    /// `None` where calls of different phases were merged.
    pub name: Option<Arc<str>>,
}

impl Span {
    /// Takes in the next span if the two fit into `grain`, or are overlapping calls of one phase.
    fn absorb(&mut self, next: &Self, grain: Nanos) -> bool {
        let to = self.to.max(next.to);
        let is_same_phase = self.name == next.name;
        let belong_together = to - self.from <= grain || (is_same_phase && next.from < self.to);
        if self.depth != next.depth || !belong_together {
            return false;
        }
        self.to = to;
        if !is_same_phase {
            self.name = None;
        }
        true
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spans(Vec<Span>);

impl Spans {
    pub fn add(&mut self, span: Span) {
        if self.0.len() >= MAX_SPANS {
            self.0 = self.thinned(MAX_SPANS / 2);
        }
        if span.depth <= MAX_DEPTH {
            self.0.push(span);
        }
    }

    pub fn since(mut self, start: Nanos) -> Self {
        for span in &mut self.0 {
            span.from = span.from - start;
            span.to = span.to - start;
        }
        self
    }

    /// At most `count` spans, by depth and then by time. Overlapping calls of one phase become one.
    pub fn thinned(&self, count: usize) -> Vec<Span> {
        let mut spans = self.0.clone();
        spans.sort();
        let mut grain = Nanos::ZERO;
        loop {
            spans.dedup_by(|next, last| last.absorb(next, grain));
            if spans.len() <= count.max(MAX_DEPTH) {
                return spans;
            }
            grain = grain + grain + Nanos::micros(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_short_calls_merge_and_a_long_one_stays() {
        let span = |name: &str, from, to| Span { depth: 1, from, to, name: Some(name.into()) };
        let (load, mut spans) = (span("load", Nanos::ZERO, Nanos::secs(10)), Spans::default());
        spans.add(load.clone());
        (10_000..60_000).for_each(|ms| spans.add(span("step", Nanos::millis(ms), Nanos::millis(ms + 1))));
        assert!(spans.0.len() <= MAX_SPANS);
        let few = spans.thinned(100);
        assert!(few.len() <= 100 && few[1..].iter().all(|span| span.name.as_deref() == Some("step")));
        assert_eq!((&few[0], few[few.len() - 1].to), (&load, Nanos::secs(60)));
    }
}
