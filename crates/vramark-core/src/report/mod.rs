//! Reports. [`build`] decides what one says, as a [`model::Report`], and [`render`] gives that a form.

pub mod bars;
pub mod build;
pub mod layout;
pub mod model;
pub mod render;
pub mod table;
pub mod trend;
