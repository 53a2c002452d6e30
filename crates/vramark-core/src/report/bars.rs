//! A chart across several results, with a bar for each of a few figures.

use super::model::Tone;
use crate::Bytes;

pub struct Bars {
    pub title: &'static str,
    pub scales: Vec<Scale>,
    pub rows: Vec<BarRow>,
}

/// One figure of all the rows.
pub struct Scale {
    pub heading: String,
    pub budget: Option<Bytes>,
}

pub struct BarRow {
    pub label: String,
    /// Its place among the rows that belong together, which gives it its colour. Each 0 starts such a group.
    pub series: usize,
    /// Only a row that stands out has one.
    pub tone: Option<Tone>,
    /// One for each scale.
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub value: Option<f64>,
    pub figure: Option<String>,
}

impl Bars {
    /// Leaves out the scales on which no bar would have a length.
    pub fn without_empty_scales(mut self) -> Self {
        for position in (0..self.scales.len()).rev() {
            if self.rows.iter().all(|row| row.bars[position].value <= Some(0.0)) {
                self.scales.remove(position);
                for row in &mut self.rows {
                    row.bars.remove(position);
                }
            }
        }
        self
    }
}

impl Scale {
    pub fn new(heading: impl Into<String>) -> Self {
        Self { heading: heading.into(), budget: None }
    }
}

impl Bar {
    pub fn of_bytes(bytes: Option<Bytes>) -> Self {
        Self { value: bytes.map(|bytes| bytes.0 as f64), figure: bytes.map(|bytes| bytes.to_string()) }
    }
}
