//! One series as SVG, which stretches to any width.
//!
//! The script reads its figures back from the lines, so a page holds them only once.

use maud::{Markup, html};

use crate::Nanos;
use crate::analysis::{Range, Series};

#[derive(Clone, Copy)]
pub struct Layer<'a> {
    pub name: &'static str,
    pub series: &'a Series,
    /// The share of the chart's time that its run lasted.
    pub share: f64,
    pub stroke: Stroke<'a>,
}

#[derive(Clone, Copy)]
pub enum Stroke<'a> {
    Solid,
    Dashed,
    /// A hatched band, from that series up to this one.
    Above(&'a Series),
    /// A pale band, from that lower bound up to this upper one.
    Doubt(&'a Series),
    /// Shown only under the pointer.
    Hidden,
}

impl Stroke<'_> {
    pub fn class(self) -> &'static str {
        match self {
            Self::Solid => "solid",
            Self::Dashed => "dashed",
            Self::Above(_) => "stacked",
            Self::Doubt(_) => "doubt",
            Self::Hidden => "unseen",
        }
    }
}

impl Layer<'_> {
    /// Where on the chart one of its times is, as a share of the width.
    pub fn share_at(&self, t: Nanos) -> f64 {
        (t.seconds() / self.series.span().seconds()).min(1.0) * self.share
    }

    /// The same for the first of `detail` steps that has `value`.
    pub fn first_reaches(&self, value: u64, detail: usize) -> Option<f64> {
        let step =
            self.series.ranges(detail).iter().position(|range| range.is_some_and(|range| range.high == value))?;
        Some((step as f64 + 0.5) / detail as f64 * self.share)
    }

    /// The stretches in which nothing is known, as shares of the width.
    pub fn gaps(&self, detail: usize) -> Vec<std::ops::Range<f64>> {
        let share = |step: usize| step as f64 / detail as f64 * self.share;
        let mut gaps = Vec::new();
        let mut from = 0;
        for stretch in self.series.ranges(detail).chunk_by(|a, b| a.is_some() == b.is_some()) {
            if stretch[0].is_none() {
                gaps.push(share(from)..share(from + stretch.len()));
            }
            from += stretch.len();
        }
        gaps
    }

    /// In `detail` steps, on a chart that reaches up to `top`.
    pub fn svg(&self, detail: usize, top: f64) -> Markup {
        // Browsers draw with single precision.
        let scale = (top as u64 >> 20).next_power_of_two();
        let mut ranges = self.series.ranges(detail);
        if let Stroke::Doubt(below) = self.stroke {
            ranges = ranges.into_iter().zip(below.ranges(detail)).map(if_higher).collect();
        }
        let fill = match self.stroke {
            Stroke::Solid => staircase(&ranges, scale, Shape::Area),
            Stroke::Above(below) | Stroke::Doubt(below) => {
                // An area within an area is a hole in it.
                let hole: Vec<_> = below.ranges(detail).into_iter().zip(&ranges).map(capped).collect();
                staircase(&ranges, scale, Shape::Area) + &staircase(&hole, scale, Shape::Area)
            }
            Stroke::Dashed | Stroke::Hidden => String::new(),
        };
        let view = format!("0 0 {:.1} {:.1}", detail as f64 / self.share.max(1e-6), top / scale as f64);
        html! {
            svg.(self.stroke.class()) viewBox=(view) preserveAspectRatio="none" data-name=(self.name) data-scale=(scale) {
                path.fill d=(fill) {}
                path.line d=(staircase(&ranges, scale, Shape::Line)) {}
            }
        }
    }
}

/// A step stands for its highest moment, which may have been in no doubt.
fn if_higher((range, below): (Option<Range>, Option<Range>)) -> Option<Range> {
    range.filter(|range| below.is_some_and(|below| range.high > below.high))
}

fn capped((range, cap): (Option<Range>, &Option<Range>)) -> Option<Range> {
    let (range, cap) = (range?, (*cap)?);
    Some(Range { high: range.high.min(cap.high), ..range })
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// It is closed along the ground.
    Area,
    /// It also dips to the lows.
    Line,
}

/// An SVG path along the highs, broken where nothing is known.
fn staircase(ranges: &[Option<Range>], scale: u64, shape: Shape) -> String {
    let scaled = |x: usize| {
        let range = (*ranges.get(x)?)?;
        Some(Range { low: range.low.div_ceil(scale), high: range.high.div_ceil(scale) })
    };
    let mut path = String::new();
    let mut level = None;
    // One step past the end, where nothing is known, ends the last stretch.
    for x in 0..=ranges.len() {
        let here = scaled(x);
        match (level, here) {
            (None, Some(Range { high, .. })) if shape == Shape::Area => path += &format!("M{x} 0V{high}"),
            (None, Some(Range { high, .. })) => path += &format!("M{x} {high}"),
            (Some(last), Some(Range { low, high })) => {
                let dips = low < high.min(last) && scaled(x + 1).is_none_or(|next| low < next.high);
                if dips && shape == Shape::Line {
                    path += &format!("H{x}V{low}V{high}");
                } else if high != last {
                    path += &format!("H{x}V{high}");
                }
            }
            (Some(_), None) if shape == Shape::Area => path += &format!("H{x}V0Z"),
            (Some(_), None) => path += &format!("H{x}"),
            (None, None) => {}
        }
        level = here.map(|range| range.high);
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_breaks_where_nothing_is_known_and_dips_to_a_low() {
        let range = |low, high| Some(Range { low, high });
        let ranges = [None, range(4, 4), range(1, 5), range(5, 5), None, range(0, 0)];
        assert_eq!(staircase(&ranges, 1, Shape::Line), "M1 4H2V1V5H4M5 0H6");
    }
}
