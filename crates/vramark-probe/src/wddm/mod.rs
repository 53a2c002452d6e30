//! Under Windows's display driver model (WDDM), NVML lists processes without sizes. The performance counters behind
//! Task Manager have them. They are read within the list call, so they are paced and watched for hangs as it is.

mod adapters;
mod driver;

pub use self::driver::with_counters;
