//! When each phase ran, in bounded memory: calls too short to tell apart are merged.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Nanos;

const MAX_SPANS: usize = 2000;
/// The latest ones stay as they are, since a moment in them may yet turn out to matter.
const RECENT_SPANS: usize = 200;
/// Deeper phases are only in the summary.
const MAX_DEPTH: usize = 4;

/// Whose calls they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Track {
    #[default]
    Program,
    /// Processes without a rank that use only this GPU, by its number in the recording.
    OnGpu(usize),
    Rank(u32),
}

impl Track {
    fn is_program(&self) -> bool {
        *self == Self::Program
    }

    pub fn rank(self) -> Option<u32> {
        match self {
            Self::Rank(rank) => Some(rank),
            Self::Program | Self::OnGpu(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    #[serde(default, skip_serializing_if = "Track::is_program")]
    pub track: Track,
    /// 1 for a phase without a parent.
    pub depth: usize,
    pub from: Nanos,
    pub to: Nanos,
    /// `None` where calls of different phases were merged.
    pub name: Option<Arc<str>>,
}

impl Span {
    /// Takes in the next span if the two fit into `grain`, or are overlapping calls of one phase.
    fn absorb(&mut self, next: &Self, grain: Nanos, moments: &[Nanos]) -> bool {
        let to = self.to.max(next.to);
        let is_same_phase = self.name == next.name;
        let fit_together = to - self.from <= grain && !moments.iter().any(|moment| (self.from..to).contains(moment));
        let belong_together = fit_together || (is_same_phase && next.from < self.to);
        if self.track != next.track || self.depth != next.depth || !belong_together {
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
        if span.depth <= MAX_DEPTH {
            self.0.push(span);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Span> {
        self.0.iter()
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= MAX_SPANS
    }

    /// Merges the older ones. What ran at each of the `moments` stays known.
    pub fn make_room(&mut self, moments: &[Nanos]) {
        let recent = self.0.split_off(self.0.len().saturating_sub(RECENT_SPANS));
        self.0 = self.thinned(MAX_SPANS / 2, moments);
        self.0.extend(recent);
    }

    pub fn since(mut self, start: Nanos) -> Self {
        for span in &mut self.0 {
            span.from = span.from - start;
            span.to = span.to - start;
        }
        self
    }

    pub fn tracks(&self) -> BTreeSet<Track> {
        self.0.chunk_by(|a, b| a.track == b.track).map(|alike| alike[0].track).collect()
    }

    /// Those of some tracks. The ones without a rank become one track.
    pub fn of(&self, tracks: &BTreeSet<Track>) -> Cow<'_, Self> {
        if tracks.contains(&Track::Program) && self.0.iter().all(|span| span.track.is_program()) {
            return Cow::Borrowed(self);
        }
        let chosen = self.0.iter().filter(|span| tracks.contains(&span.track));
        let joined =
            |span: &Span| Span { track: span.track.rank().map_or(Track::Program, Track::Rank), ..span.clone() };
        Cow::Owned(Self(chosen.map(joined).collect()))
    }

    /// At most `count` spans, by track, depth and time. None is merged across one of the `moments`.
    pub fn thinned(&self, count: usize, moments: &[Nanos]) -> Vec<Span> {
        let mut spans = self.0.clone();
        spans.sort();
        let mut grain = Nanos::ZERO;
        loop {
            spans.dedup_by(|next, last| last.absorb(next, grain, moments));
            if spans.len() <= count || grain == Nanos(u64::MAX) {
                spans.truncate(count);
                return spans;
            }
            grain = grain + grain + Nanos::micros(1);
        }
    }

    /// The phase that a rank was in, or else all the ranks, or else the program. It is named like `epoch/step`.
    pub fn phase_at(&self, t: Nanos, rank: Option<u32>) -> Option<String> {
        let is_meant = |track: &Track| track.rank().is_some() && (rank.is_none() || track.rank() == rank);
        let mut of_ranks: BTreeSet<_> =
            self.tracks().into_iter().filter(is_meant).map(|track| self.phase_on(track, t)).collect();
        if of_ranks.len() > 1 {
            return None;
        }
        of_ranks.pop_first().flatten().or_else(|| self.phase_on(Track::Program, t))
    }

    /// It goes only as deep as there is one answer.
    fn phase_on(&self, track: Track, t: Nanos) -> Option<String> {
        let running: Vec<&Span> =
            self.0.iter().filter(|span| span.track == track && (span.from..span.to).contains(&t)).collect();
        let name_at = |depth: usize| {
            let mut names = running.iter().filter(|span| span.depth == depth).map(|span| span.name.as_deref());
            let first = names.next()??;
            names.all(|name| name == Some(first)).then_some(first)
        };
        let names: Vec<&str> = (1..=MAX_DEPTH).map_while(name_at).collect();
        (!names.is_empty()).then(|| names.join("/"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(name: &str, from: u64, to: u64) -> Span {
        Span {
            track: Track::Program,
            depth: 1,
            from: Nanos::millis(from),
            to: Nanos::millis(to),
            name: Some(name.into()),
        }
    }

    fn bounded(all: impl Iterator<Item = Span>, moments: &[Nanos]) -> Spans {
        let mut spans = Spans::default();
        for span in all {
            spans.add(span);
            if spans.is_full() {
                spans.make_room(moments);
            }
        }
        spans
    }

    #[test]
    fn many_short_calls_merge_and_a_long_one_stays() {
        let load = span("load", 0, 10_000);
        let spans = bounded([load.clone()].into_iter().chain((10_000..60_000).map(|ms| span("step", ms, ms + 1))), &[]);
        assert!(spans.0.len() <= MAX_SPANS);
        let few = spans.thinned(100, &[]);
        assert!(few.len() <= 100 && few[1..].iter().all(|span| span.name.as_deref() == Some("step")));
        assert_eq!((&few[0], few[few.len() - 1].to), (&load, Nanos::secs(60)));
    }

    #[test]
    fn the_phase_at_a_moment_that_matters_outlasts_all_merging() {
        let calls = (0..50_000).map(|call| span(["forward", "backward"][call as usize % 2], 10 * call, 10 * call + 8));
        let moments = [70_013, 90_019].map(Nanos::millis);
        let spans = bounded(calls, &moments);
        let phases = [moments[0], moments[1], Nanos::millis(80_013)].map(|t| spans.phase_at(t, None));
        assert_eq!(phases, [Some("backward".into()), None, None]);
    }

    #[test]
    fn threads_in_different_phases_give_no_answer() {
        let spans = Spans(vec![span("a", 0, 10), span("b", 5, 20)]);
        let phases = [2, 7, 10].map(|ms| spans.phase_at(Nanos::millis(ms), None));
        assert_eq!(phases, [Some("a".into()), None, Some("b".into())]);
    }
}
