//! One row of a query in the making, and the readers that take more than a line.

use std::cell::OnceCell;

use nvml_wrapper_sys::bindings::*;
use vramark_core::Bytes;
use vramark_core::recording::{Cause, mask_line};

use super::calls::NvmlGpu;
use super::library::{Nvml, blank, call, check, get, get_text, struct_version};
use crate::gpu::{Failure, Listed, Memory, Subject, Value};

type Outcome<T> = Result<T, Failure>;

pub struct RowReader<'a> {
    pub(super) nvml: &'a Nvml,
    pub(super) board: nvmlDevice_t,
    pub(super) index: u32,
    pub(super) subject: Subject,
    gpu: &'a NvmlGpu,
    /// Read once for the row, so that its figures add up.
    memory: OnceCell<Outcome<Memory>>,
}

fn not_available() -> Failure {
    Failure::new(Cause::Unsupported, "not available")
}

pub fn whole(number: impl Into<i128>) -> Value {
    Value::Whole(number.into())
}

pub fn text(text: String) -> Value {
    Value::Text(text)
}

pub fn hex(number: impl std::fmt::UpperHex, digits: usize) -> Value {
    Value::Text(format!("0x{number:0digits$X}"))
}

pub fn watts(milliwatts: impl Into<i128>) -> Value {
    Value::Real(milliwatts.into() as f64 / 1e3)
}

pub fn enabled(state: u32) -> Value {
    Value::Flag(state != 0, if state != 0 { "Enabled" } else { "Disabled" })
}

pub fn named(number: u32, names: &[&str]) -> Outcome<Value> {
    names.get(number as usize).map(|&name| text(name.into())).ok_or_else(not_available)
}

/// Rounded up, as recent drivers' nvidia-smi does.
pub fn mebibytes(bytes: Option<Bytes>) -> Outcome<Value> {
    bytes.map(|bytes| whole(bytes.0.div_ceil(1 << 20))).ok_or_else(not_available)
}

impl<'a> RowReader<'a> {
    pub(super) fn new(gpu: &'a NvmlGpu, subject: Subject) -> Self {
        Self { nvml: &gpu.nvml, board: gpu.board, index: gpu.identity.index, subject, gpu, memory: OnceCell::new() }
    }

    pub(super) fn memory(&self) -> Outcome<Memory> {
        self.memory.get_or_init(|| self.gpu.read_memory()).clone()
    }

    pub(super) fn temperature(&self) -> Outcome<u32> {
        Ok(self.gpu.temperature()?)
    }

    pub(super) fn temperature_margin(&self) -> Outcome<Value> {
        let version = struct_version::<nvmlMarginTemperature_t>(1);
        let mut margin = nvmlMarginTemperature_t { version, marginTemperature: 0 };
        call!(self.nvml, nvmlDeviceGetMarginTemperature(self.board, &mut margin))?;
        Ok(whole(margin.marginTemperature))
    }

    pub(super) fn pci(&self) -> Outcome<nvmlPciInfo_t> {
        Ok(get!(self.nvml, nvmlDeviceGetPciInfo_v3(self.board))?)
    }

    pub(super) fn pci_class(&self) -> Outcome<nvmlPciInfoExt_t> {
        let mut info = nvmlPciInfoExt_t { version: struct_version::<nvmlPciInfoExt_t>(1), ..blank() };
        call!(self.nvml, nvmlDeviceGetPciInfoExt(self.board, &mut info))?;
        Ok(info)
    }

    pub(super) fn compute_capability(&self) -> Outcome<Value> {
        let (mut major, mut minor) = (0, 0);
        call!(self.nvml, nvmlDeviceGetCudaComputeCapability(self.board, &mut major, &mut minor))?;
        Ok(text(format!("{major}.{minor}")))
    }

    pub(super) fn performance_state(&self) -> Outcome<Value> {
        let state = get!(self.nvml, nvmlDeviceGetPerformanceState(self.board))?;
        (state <= nvmlPStates_enum_NVML_PSTATE_15).then(|| text(format!("P{state}"))).ok_or_else(not_available)
    }

    /// One of NVML's numbered values, all of which here are whole numbers.
    #[allow(non_upper_case_globals)]
    pub(super) fn value(&self, id: u32) -> Outcome<i128> {
        let mut field = nvmlFieldValue_t { fieldId: id, ..blank() };
        call!(self.nvml, nvmlDeviceGetFieldValues(self.board, 1, &mut field))?;
        check(field.nvmlReturn)?;
        // SAFETY: the union started as zeroes, so its widest member has the bits of any other.
        let (real, number) = unsafe { (field.value.dVal, field.value.ullVal) };
        Ok(match field.valueType {
            nvmlValueType_enum_NVML_VALUE_TYPE_DOUBLE => real as i128,
            nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_INT => (number as u32).into(),
            nvmlValueType_enum_NVML_VALUE_TYPE_SIGNED_LONG_LONG => (number as i64).into(),
            nvmlValueType_enum_NVML_VALUE_TYPE_SIGNED_INT => (number as i32).into(),
            _ => number.into(),
        })
    }

    /// The current model at 0, the pending one at 1.
    pub(super) fn driver_model(&self, at: usize) -> Outcome<Value> {
        let (mut current, mut pending) = (0, 0);
        match call!(self.nvml, nvmlDeviceGetDriverModel_v2(self.board, &mut current, &mut pending)) {
            Err(code) if code.too_new() => {
                call!(self.nvml, nvmlDeviceGetDriverModel(self.board, &mut current, &mut pending))?;
            }
            result => result?,
        }
        named([current, pending][at], &["WDDM", "TCC", "MCDM"])
    }

    pub(super) fn reasons(&self) -> Outcome<u64> {
        Ok(self.gpu.slowdown_reasons()?)
    }

    pub(super) fn supported_reasons(&self) -> Outcome<u64> {
        match get!(self.nvml, nvmlDeviceGetSupportedClocksEventReasons(self.board)) {
            Err(code) if code.too_new() => {
                Ok(get!(self.nvml, nvmlDeviceGetSupportedClocksThrottleReasons(self.board))?)
            }
            result => Ok(result?),
        }
    }

    pub(super) fn reason(&self, bit: u64) -> Outcome<Value> {
        let active = self.reasons()? & bit != 0;
        Ok(Value::Flag(active, if active { "Active" } else { "Not Active" }))
    }

    pub(super) fn process(&self) -> Outcome<Listed> {
        self.subject.process.ok_or_else(not_available)
    }

    pub(super) fn process_bytes(&self) -> Outcome<Bytes> {
        self.process()?.bytes.ok_or_else(not_available)
    }

    pub(super) fn process_name(&self) -> Outcome<Value> {
        let not_found = || text("[Not Found]".to_string());
        let Some(pid) = crate::tree::local_process(self.process()?.pid) else { return Ok(not_found()) };
        let name = get_text!(self.nvml, nvmlSystemGetProcessName(pid)).ok();
        let name = name.as_deref().map(mask_line).or_else(|| crate::os::program(pid));
        Ok(name.map_or_else(not_found, text))
    }
}
