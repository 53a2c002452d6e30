//! NVIDIA's management library, loaded at run time. Nothing here changes a setting.

mod calls;
mod device;
pub mod field;
pub mod fields;
mod library;
pub mod lookup;
mod processes;
mod reading;

pub use self::library::Nvml;
