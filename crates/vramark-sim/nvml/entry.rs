//! What every call goes through: initialisation, costs, accounting and faults.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use vramark_sim::config::{Config, Unit};
use vramark_sim::machine::{Machine, machine};
use vramark_sim::steering::Fault;
use vramark_sim::{now, pause, put, put_text};

pub type Code = u32;
pub type Outcome = Result<(), Code>;
pub const UNINITIALIZED: Code = 1;
pub const INVALID_ARGUMENT: Code = 2;
pub const NOT_SUPPORTED: Code = 3;
pub const NO_PERMISSION: Code = 4;
pub const NOT_FOUND: Code = 6;
pub const INSUFFICIENT_SIZE: Code = 7;
pub const DRIVER_NOT_LOADED: Code = 9;
pub const GPU_IS_LOST: Code = 15;

/// A handle is this plus the unit's number.
pub const HANDLES: usize = 0x5100_0000;

static INITIALISED: AtomicU32 = AtomicU32::new(0);

pub struct Gpu {
    pub machine: &'static Machine,
    pub config: Arc<Config>,
    pub number: usize,
}

impl Gpu {
    pub fn unit(&self) -> &Unit {
        &self.config.units[self.number]
    }

    pub fn value(&self, name: &str) -> Result<u64, Code> {
        self.unit().values.get(name).copied().ok_or(NOT_SUPPORTED)
    }

    /// Stays here for as long as the unit has `fault`.
    pub fn hang_while(&self, fault: Fault) {
        while self.machine.config().units[self.number].steering.fault == Some(fault) {
            pause(0.005);
        }
    }
}

/// As while somebody pins host memory, which holds every GPU's lock.
fn sit_out_a_stall(stalls: &[f64]) {
    static BEGUN: Mutex<usize> = Mutex::new(0);
    let Some(&length) = stalls.last() else { return };
    let mut begun = BEGUN.lock().unwrap();
    if *begun < stalls.len() {
        *begun = stalls.len();
        pause(length);
    }
}

pub fn system_call(body: impl FnOnce(&'static Machine, Arc<Config>) -> Outcome) -> Code {
    let Some(machine) = machine().filter(|_| INITIALISED.load(SeqCst) > 0) else { return UNINITIALIZED };
    let (start, config) = (now(), machine.config());
    pause(config.steering.call_cost);
    let outcome = body(machine, config);
    machine.shared.calls.fetch_add(1, SeqCst);
    machine.shared.nanoseconds.fetch_add(now() - start, SeqCst);
    outcome.err().unwrap_or(0)
}

pub fn device_call(handle: usize, body: impl FnOnce(&Gpu) -> Outcome) -> Code {
    system_call(|machine, config| {
        let number =
            handle.checked_sub(HANDLES).filter(|&number| number < config.units.len()).ok_or(INVALID_ARGUMENT)?;
        sit_out_a_stall(&config.steering.stalls);
        let gpu = Gpu { machine, config, number };
        match gpu.unit().steering.fault {
            Some(Fault::Lost) => return Err(GPU_IS_LOST),
            Some(Fault::NoPermission) => return Err(NO_PERMISSION),
            Some(fault @ (Fault::Hang | Fault::HangNvml)) => gpu.hang_while(fault),
            _ => {}
        }
        body(&gpu)
    })
}

/// Exports calls whose first argument is a device's handle.
macro_rules! device_calls {
    ($(fn $name:ident($gpu:ident $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        pub unsafe extern "C" fn $name(handle: usize $(, $argument: $type)*) -> u32 {
            // SAFETY: callers pass pointers as nvml.h declares them.
            $crate::entry::device_call(handle, |$gpu| unsafe { $body })
        }
    )*};
}

macro_rules! system_calls {
    ($(fn $name:ident($config:ident $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            // SAFETY: callers pass pointers as nvml.h declares them.
            $crate::entry::system_call(|_, $config| unsafe { $body })
        }
    )*};
}

pub unsafe fn out<T>(place: *mut T, value: T) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { put(place, value) }.then_some(()).ok_or(INVALID_ARGUMENT)
}

pub unsafe fn out_text(place: *mut u8, room: u32, text: impl AsRef<[u8]>) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { put_text(place, room as usize, text.as_ref()) }.then_some(()).ok_or(INSUFFICIENT_SIZE)
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlInit_v2() -> Code {
    let Some(machine) = machine() else { return DRIVER_NOT_LOADED };
    while machine.config().steering.hang_init {
        pause(0.005);
    }
    let config = machine.config();
    pause(config.steering.init_cost);
    INITIALISED.fetch_add((config.steering.init_error == 0).into(), SeqCst);
    machine.shared.calls.fetch_add(1, SeqCst);
    config.steering.init_error
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlInitWithFlags(_flags: u32) -> Code {
    nvmlInit_v2()
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlShutdown() -> Code {
    INITIALISED.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)).map_or(UNINITIALIZED, |_| 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlErrorString(code: Code) -> *const std::ffi::c_char {
    match code {
        0 => c"Success",
        NOT_SUPPORTED => c"Not Supported",
        GPU_IS_LOST => c"GPU is lost",
        _ => c"Simulated error",
    }
    .as_ptr()
}
