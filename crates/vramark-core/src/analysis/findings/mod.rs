//! What the figures show of the program itself.

pub mod leak;
pub mod leaking_lines;
pub mod out_of_memory;
pub mod preallocation;
pub mod stray_contexts;

/// From this share of its capacity on, a program may have run out of a card.
const NEARLY_FULL: f64 = 0.9;
