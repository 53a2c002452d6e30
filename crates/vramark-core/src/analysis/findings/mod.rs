//! What the figures show of the program itself.

pub mod leak;
pub mod leaking_lines;
pub mod out_of_memory;
pub mod preallocation;
pub mod stray_contexts;
