//! Questions about the GPUs as they are now: nvidia-smi's fields, the status table, and a monitor.

pub mod monitor;
mod rows;
mod status;
mod trends;
pub mod visible;

pub use self::rows::{app_rows, gpu_rows};
pub use self::status::{driver_problem, status};
pub use self::trends::trends;
pub use crate::gpu::{Row, Value};
pub use crate::nvml::field::{Field, local_time};
pub use crate::nvml::fields::{APP_FIELDS, GPU_FIELDS};
pub use crate::nvml::lookup::{FieldError, find};
