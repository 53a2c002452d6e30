//! The moments that are marked on a GPU's chart. Each carries its own figures, which a step of the chart would blur.

use maud::{Markup, html};

use super::axis::TimeAxis;
use super::layer::Layer;
use super::room::shortened;
use crate::summary::{Gpu, Refused};
use crate::{Bytes, Nanos};

pub struct Mark {
    pub kind: Kind,
    /// The name and the class of the line that it is on.
    line: &'static str,
    class: &'static str,
    /// `None` without a clock.
    pub t: Option<Nanos>,
    /// Its place, as a share of the chart's time.
    at: f64,
    pub held: Bytes,
    phase: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Peak,
    /// With the size that was asked for, which is 0 for a context.
    Refusal(Bytes),
    /// Where no refusal shows that.
    RanOut,
}

/// `line` is what the program held on the GPU.
pub fn all(gpu: &Gpu, line: &Layer, time: &TimeAxis) -> Vec<Mark> {
    let mark = |kind, seconds: f64, held, phase: &Option<String>| {
        let t = Nanos::from_seconds(seconds);
        let at = if time.has_clock { time.share(t) } else { line.share_at(t) };
        Mark { kind, line: line.name, class: line.stroke.class(), t: Some(t), at, held, phase: phase.clone() }
    };
    let mut marks = Vec::new();
    if let Some(peak) = gpu.peak_bytes.filter(|_| gpu.was_used()) {
        match gpu.peak_at_seconds {
            Some(seconds) => marks.push(mark(Kind::Peak, seconds, peak, &gpu.peak_phase)),
            None => {
                let at = line.first_reaches(peak.0, time.detail);
                marks.extend(at.map(|at| Mark { t: None, at, ..mark(Kind::Peak, 0.0, peak, &gpu.peak_phase) }));
            }
        }
    }
    for Refused { refusal, at_seconds, phase } in &gpu.refusals {
        marks.extend(at_seconds.map(|seconds| mark(Kind::Refusal(refusal.bytes), seconds, refusal.held_bytes, phase)));
    }
    if let Some(found) = &gpu.out_of_memory
        && !gpu.refusals.iter().any(|refused| refused.at_seconds == Some(found.at_seconds))
    {
        marks.push(mark(Kind::RanOut, found.at_seconds, found.held_bytes, &found.phase));
    }
    marks
}

impl Kind {
    pub fn class(self) -> &'static str {
        if self == Self::Peak { "peak" } else { "refusal" }
    }

    /// For the chart's key.
    pub fn name(self) -> &'static str {
        match self {
            Self::Peak => "peak",
            Self::Refusal(_) => "refusal",
            Self::RanOut => "out of memory",
        }
    }
}

impl Mark {
    /// `height` is the style that puts it at its level.
    pub fn render(&self, height: &str) -> Markup {
        let what = match self.kind {
            Kind::Refusal(Bytes::ZERO) => "refused a context".into(),
            Kind::Refusal(bytes) => format!("refused {bytes}"),
            other => other.name().into(),
        };
        let phase = self.phase.as_deref().map(|phase| shortened(phase, 120));
        html! {
            div.(self.kind.class()).(self.class) style=(format!("--at:{:.7};{height}", self.at)) title=(what)
                data-line=(self.line) data-held=(self.held.0) data-phase=[phase] {}
        }
    }
}
