//! NVML behind the traits that every vendor's driver has.

use std::sync::Arc;

use nvml_wrapper_sys::bindings::*;
use vramark_core::recording::{Cause, Identity, Sensors};

use super::calls::NvmlGpu;
use super::fields::{APP_FIELDS, GPU_FIELDS};
use super::library::{Nvml, call, get};
use super::processes;
use super::reading::RowReader;
use crate::gpu::{Device, Driver, Failure, ListKind, Memory, PciAddress, Processes, Row, Subject};

impl Driver for Nvml {
    fn version(&self) -> Option<String> {
        self.version.clone()
    }

    fn cuda_version(&self) -> Option<String> {
        let version = get!(self, nvmlSystemGetCudaDriverVersion()).ok()?;
        Some(format!("{}.{}", version / 1000, version % 1000 / 10))
    }

    fn count(&self) -> Result<u32, Failure> {
        Ok(get!(self, nvmlDeviceGetCount_v2())?)
    }

    fn open(&self, index: u32) -> Result<Arc<dyn Device>, Failure> {
        let handle = get!(self, nvmlDeviceGetHandleByIndex_v2(index))?;
        Ok(Arc::new(NvmlGpu::new(self.clone(), handle, handle, index, None)))
    }
}

impl Device for NvmlGpu {
    fn identity(&self) -> Identity {
        self.identity.clone()
    }

    fn pci_address(&self) -> Option<PciAddress> {
        let pci = get!(self.nvml, nvmlDeviceGetPciInfo_v3(self.board)).ok()?;
        Some(PciAddress { bus: pci.bus, device: pci.device })
    }

    fn bypasses_wddm(&self) -> bool {
        let (mut current, mut pending) = (0, 0);
        call!(self.nvml, nvmlDeviceGetDriverModel(self.board, &mut current, &mut pending)).is_ok()
            && current == nvmlDriverModel_enum_NVML_DRIVER_WDM
    }

    fn instances(&self) -> Vec<Arc<dyn Device>> {
        let (mut current, mut pending) = (0, 0);
        if call!(self.nvml, nvmlDeviceGetMigMode(self.handle, &mut current, &mut pending)).is_err() || current == 0 {
            return Vec::new();
        }
        self.gpu_instances().into_iter().map(|instance| Arc::new(instance) as _).collect()
    }

    fn memory(&self) -> Result<Memory, Failure> {
        self.read_memory()
    }

    fn processes(&self, kind: ListKind) -> Result<Processes, Failure> {
        let mut all = processes::list(&self.nvml, self.handle, kind)?;
        for &sibling in &self.sibling_handles {
            let mut more = processes::list(&self.nvml, sibling, kind)?;
            // A driver may give each compute instance the processes of them all.
            more.retain(|process| all.iter().all(|known| known.pid != process.pid));
            all.append(&mut more);
        }
        Ok(all.into())
    }

    fn sensors(&self) -> Sensors {
        Sensors {
            percent: get!(self.nvml, nvmlDeviceGetUtilizationRates(self.handle)).ok().map(|rates| rates.gpu),
            milliwatts: get!(self.nvml, nvmlDeviceGetPowerUsage(self.board)).ok(),
            millijoules: None,
            celsius: self.temperature().ok(),
            slowdown: self.slowdown_reasons().ok(),
        }
    }

    fn energy(&self) -> Option<u64> {
        get!(self.nvml, nvmlDeviceGetTotalEnergyConsumption(self.board)).ok()
    }

    fn fields(&self, names: &[&str], subject: Subject) -> Result<Row, Failure> {
        let reader = RowReader::new(self, subject);
        let table = if subject.process.is_some() { APP_FIELDS } else { GPU_FIELDS };
        let mut row = Row::new();
        for &name in names {
            let value = match table.iter().find(|field| field.name() == name) {
                Some(field) => (field.read)(&reader),
                None => Err(Failure::new(Cause::Unsupported, name)),
            };
            match value {
                Err(failure) if failure.cause == Cause::Lost => return Err(failure),
                value => row.push(value),
            }
        }
        Ok(row)
    }
}
