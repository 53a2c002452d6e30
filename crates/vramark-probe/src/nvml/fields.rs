//! Every field of nvidia-smi's query interface that vramark reads, each defined once: for the command, its help and
//! Python. The numbers are nvml.h's enumerations.

use nvml_wrapper_sys::bindings::*;

use super::field::Field;
use super::library::{self, call, get, get_text};
use super::reading::{enabled, hex, mebibytes, named, text, watts, whole};
use crate::gpu::Value;

/// Each line has the names, the unit, the help and the reader.
macro_rules! fields {
    ($r:ident; $($names:literal $unit:literal $help:literal $read:expr;)*) => {
        &[$(Field { names: $names, unit: $unit, help: $help, read: |$r| Ok($read) }),*]
    };
}

/// The last of the values that a call gives, or with a number, one of several.
macro_rules! ask {
    ($r:ident, $function:ident($($argument:expr),*)) => { get!($r.nvml, $function($r.board $(, $argument)*))? };
    ($r:ident, $function:ident[$at:literal of $($slot:ident),+]) => {{
        $(let mut $slot = 0;)+
        call!($r.nvml, $function($r.board $(, &mut $slot)+))?;
        [$($slot),+][$at]
    }};
}

#[rustfmt::skip]
pub static GPU_FIELDS: &[Field] = fields! { r;
    "timestamp" "" "When the query was made, in local time" Value::Time(r.subject.time);
    "driver_version" "" "The driver's version" text(get_text!(r.nvml, nvmlSystemGetDriverVersion())?);
    "count" "" "How many GPUs there are" whole(get!(r.nvml, nvmlDeviceGetCount_v2())?);
    "index" "" "The GPU's number, from 0. CUDA may number it differently" whole(r.index);
    "name gpu_name" "" "The product's name" text(get_text!(r.nvml, nvmlDeviceGetName(r.board))?);
    "serial gpu_serial" "" "The board's serial number" text(get_text!(r.nvml, nvmlDeviceGetSerial(r.board))?);
    "uuid gpu_uuid" "" "The GPU's lasting identifier" text(get_text!(r.nvml, nvmlDeviceGetUUID(r.board))?);
    "vbios_version" "" "The version of the board's BIOS" text(get_text!(r.nvml, nvmlDeviceGetVbiosVersion(r.board))?);
    "inforom.img inforom.image" "" "The version of the infoROM" text(get_text!(r.nvml, nvmlDeviceGetInforomImageVersion(r.board))?);
    "inforom.oem" "" "The version of its OEM data" text(get_text!(r.nvml, nvmlDeviceGetInforomVersion(r.board, 0))?);
    "inforom.ecc" "" "The version of its ECC data" text(get_text!(r.nvml, nvmlDeviceGetInforomVersion(r.board, 1))?);
    "inforom.pwr inforom.power" "" "The version of its power data" text(get_text!(r.nvml, nvmlDeviceGetInforomVersion(r.board, 2))?);
    "compute_cap" "" "The CUDA compute capability" r.compute_capability()?;

    "pci.bus_id gpu_bus_id" "" "The PCI address, as domain:bus:device.function" text(library::text(&r.pci()?.busId));
    "pci.domain" "" "The PCI domain" hex(r.pci()?.domain, 4);
    "pci.bus" "" "The PCI bus" hex(r.pci()?.bus, 2);
    "pci.device" "" "The PCI device number" hex(r.pci()?.device, 2);
    "pci.baseClass" "" "The PCI base class" hex(r.pci_class()?.baseClass, 1);
    "pci.subClass" "" "The PCI subclass" hex(r.pci_class()?.subClass, 1);
    "pci.device_id" "" "The PCI device and vendor" hex(r.pci()?.pciDeviceId, 8);
    "pci.sub_device_id" "" "The PCI subsystem" hex(r.pci()?.pciSubSystemId, 8);
    "pcie.link.gen.current" "" "The link's generation now" whole(ask!(r, nvmlDeviceGetCurrPcieLinkGeneration()));
    "pcie.link.gen.gpucurrent" "" "The link's generation now" whole(ask!(r, nvmlDeviceGetCurrPcieLinkGeneration()));
    "pcie.link.gen.max" "" "The highest generation of GPU and system together" whole(ask!(r, nvmlDeviceGetMaxPcieLinkGeneration()));
    "pcie.link.gen.gpumax" "" "The highest generation of the GPU" whole(ask!(r, nvmlDeviceGetGpuMaxPcieLinkGeneration()));
    "pcie.link.width.current" "" "The link's lanes now" whole(ask!(r, nvmlDeviceGetCurrPcieLinkWidth()));
    "pcie.link.width.max" "" "The most lanes of GPU and system together" whole(ask!(r, nvmlDeviceGetMaxPcieLinkWidth()));

    "memory.total" "MiB" "All the card's memory" whole(r.memory()?.total.0 >> 20);
    "memory.reserved" "MiB" "Memory that the driver keeps for itself" mebibytes(r.memory()?.reserved)?;
    "memory.used" "MiB" "Memory that processes hold" mebibytes(Some(r.memory()?.used))?;
    "memory.free" "MiB" "Memory that can still be had" mebibytes(Some(r.memory()?.free))?;

    "utilization.gpu" "%" "The share of recent time in which a kernel ran" whole(ask!(r, nvmlDeviceGetUtilizationRates()).gpu);
    "utilization.memory" "%" "The share of recent time in which memory was read or written; not how full it is" whole(ask!(r, nvmlDeviceGetUtilizationRates()).memory);
    "utilization.encoder" "%" "How busy the video encoder is" whole(ask!(r, nvmlDeviceGetEncoderUtilization[0 of busy, period]));
    "utilization.decoder" "%" "How busy the video decoder is" whole(ask!(r, nvmlDeviceGetDecoderUtilization[0 of busy, period]));
    "utilization.jpeg" "%" "How busy the JPEG decoder is" whole(ask!(r, nvmlDeviceGetJpgUtilization[0 of busy, period]));
    "utilization.ofa" "%" "How busy the optical flow unit is" whole(ask!(r, nvmlDeviceGetOfaUtilization[0 of busy, period]));
    "encoder.stats.sessionCount" "" "Encoding sessions" whole(ask!(r, nvmlDeviceGetEncoderStats[0 of count, rate, delay]));
    "encoder.stats.averageFps" "" "Their mean frames per second" whole(ask!(r, nvmlDeviceGetEncoderStats[1 of count, rate, delay]));
    "encoder.stats.averageLatency" "" "Their mean latency in microseconds" whole(ask!(r, nvmlDeviceGetEncoderStats[2 of count, rate, delay]));

    "temperature.gpu" "" "The core's temperature in °C" whole(r.temperature()?);
    "temperature.gpu.tlimit" "" "Degrees left until the GPU slows down" r.temperature_margin()?;
    "temperature.memory" "" "The memory's temperature in °C" whole(r.value(field_id::NVML_FI_DEV_MEMORY_TEMP)?);
    "fan.speed" "%" "The speed that the fan is set to" whole(ask!(r, nvmlDeviceGetFanSpeed()));

    "power.management" "" "Whether power is managed" enabled(ask!(r, nvmlDeviceGetPowerManagementMode()));
    "power.draw" "W" "The board's power" watts(ask!(r, nvmlDeviceGetPowerUsage()));
    "power.draw.average gpu.power.draw.average" "W" "Its mean over the last second" watts(r.value(field_id::NVML_FI_DEV_POWER_AVERAGE)?);
    "power.draw.instant gpu.power.draw.instant" "W" "Its value right now" watts(r.value(field_id::NVML_FI_DEV_POWER_INSTANT)?);
    "power.limit gpu.power.requested_limit" "W" "The power limit that was set" watts(ask!(r, nvmlDeviceGetPowerManagementLimit()));
    "enforced.power.limit gpu.power.current_limit" "W" "The lowest of all power limits" watts(ask!(r, nvmlDeviceGetEnforcedPowerLimit()));
    "power.default_limit gpu.power.default_limit" "W" "The power limit at boot" watts(ask!(r, nvmlDeviceGetPowerManagementDefaultLimit()));
    "power.min_limit gpu.power.min_limit" "W" "The lowest limit that can be set" watts(ask!(r, nvmlDeviceGetPowerManagementLimitConstraints[0 of low, high]));
    "power.max_limit gpu.power.max_limit" "W" "The highest limit that can be set" watts(ask!(r, nvmlDeviceGetPowerManagementLimitConstraints[1 of low, high]));

    "pstate" "" "The performance state, from P0, the fastest" r.performance_state()?;
    "clocks.current.graphics clocks.gr" "MHz" "The graphics clock" whole(ask!(r, nvmlDeviceGetClockInfo(0)));
    "clocks.current.sm clocks.sm" "MHz" "The multiprocessors' clock" whole(ask!(r, nvmlDeviceGetClockInfo(1)));
    "clocks.current.memory clocks.mem" "MHz" "The memory clock" whole(ask!(r, nvmlDeviceGetClockInfo(2)));
    "clocks.current.video clocks.video" "MHz" "The video clock" whole(ask!(r, nvmlDeviceGetClockInfo(3)));
    "clocks.applications.graphics clocks.applications.gr" "MHz" "The graphics clock set for programs" whole(ask!(r, nvmlDeviceGetApplicationsClock(0)));
    "clocks.applications.memory clocks.applications.mem" "MHz" "The memory clock set for programs" whole(ask!(r, nvmlDeviceGetApplicationsClock(2)));
    "clocks.default_applications.graphics clocks.default_applications.gr" "MHz" "That graphics clock at boot" whole(ask!(r, nvmlDeviceGetDefaultApplicationsClock(0)));
    "clocks.default_applications.memory clocks.default_applications.mem" "MHz" "That memory clock at boot" whole(ask!(r, nvmlDeviceGetDefaultApplicationsClock(2)));
    "clocks.max.graphics clocks.max.gr" "MHz" "The highest graphics clock" whole(ask!(r, nvmlDeviceGetMaxClockInfo(0)));
    "clocks.max.sm" "MHz" "The highest multiprocessor clock" whole(ask!(r, nvmlDeviceGetMaxClockInfo(1)));
    "clocks.max.memory clocks.max.mem" "MHz" "The highest memory clock" whole(ask!(r, nvmlDeviceGetMaxClockInfo(2)));

    "clocks_event_reasons.supported clocks_throttle_reasons.supported" "" "The reasons for slowing that the GPU can give, as bits" hex(r.supported_reasons()?, 16);
    "clocks_event_reasons.active clocks_throttle_reasons.active" "" "Those that apply now" hex(r.reasons()?, 16);
    "clocks_event_reasons.gpu_idle clocks_throttle_reasons.gpu_idle" "" "Slowed for lack of work" r.reason(0x1)?;
    "clocks_event_reasons.applications_clocks_setting clocks_throttle_reasons.applications_clocks_setting" "" "Held to the clocks set for programs" r.reason(0x2)?;
    "clocks_event_reasons.sw_power_cap clocks_throttle_reasons.sw_power_cap" "" "Slowed by the power limit" r.reason(0x4)?;
    "clocks_event_reasons.hw_slowdown clocks_throttle_reasons.hw_slowdown" "" "Slowed by the hardware" r.reason(0x8)?;
    "clocks_event_reasons.sync_boost clocks_throttle_reasons.sync_boost" "" "Held to the clocks of other GPUs" r.reason(0x10)?;
    "clocks_event_reasons.sw_thermal_slowdown clocks_throttle_reasons.sw_thermal_slowdown" "" "Slowed by the driver for heat" r.reason(0x20)?;
    "clocks_event_reasons.hw_thermal_slowdown clocks_throttle_reasons.hw_thermal_slowdown" "" "Slowed by the hardware for heat" r.reason(0x40)?;
    "clocks_event_reasons.hw_power_brake_slowdown clocks_throttle_reasons.hw_power_brake_slowdown" "" "Slowed by the power supply" r.reason(0x80)?;

    "compute_mode" "" "How many processes may use the GPU" named(ask!(r, nvmlDeviceGetComputeMode()), &["Default", "Exclusive_Thread", "Prohibited", "Exclusive_Process"])?;
    "persistence_mode" "" "Whether the driver stays loaded without clients" enabled(ask!(r, nvmlDeviceGetPersistenceMode()));
    "display_mode" "" "Whether a display is connected" enabled(ask!(r, nvmlDeviceGetDisplayMode()));
    "display_attached" "" "Whether a display is connected" { let yes = ask!(r, nvmlDeviceGetDisplayMode()) != 0; Value::Flag(yes, if yes { "Yes" } else { "No" }) };
    "display_active" "" "Whether a display is initialised" enabled(ask!(r, nvmlDeviceGetDisplayActive()));
    "accounting.mode" "" "Whether the driver keeps figures per process" enabled(ask!(r, nvmlDeviceGetAccountingMode()));
    "accounting.buffer_size" "" "For how many processes it does" whole(ask!(r, nvmlDeviceGetAccountingBufferSize()));
    "driver_model.current" "" "Windows's driver model" r.driver_model(0)?;
    "driver_model.pending" "" "The same after a reboot" r.driver_model(1)?;
    "gom.current gpu_operation_mode.current" "" "The operation mode" named(ask!(r, nvmlDeviceGetGpuOperationMode[0 of current, pending]), &["All On", "Compute", "Low Double Precision"])?;
    "gom.pending gpu_operation_mode.pending" "" "The same after a reboot" named(ask!(r, nvmlDeviceGetGpuOperationMode[1 of current, pending]), &["All On", "Compute", "Low Double Precision"])?;
    "mig.mode.current" "" "Whether the GPU is split into MIG instances" enabled(ask!(r, nvmlDeviceGetMigMode[0 of current, pending]));
    "mig.mode.pending" "" "The same after a reset" enabled(ask!(r, nvmlDeviceGetMigMode[1 of current, pending]));
    "gsp.mode.current" "" "Whether the GSP firmware is in use" enabled(ask!(r, nvmlDeviceGetGspFirmwareMode[0 of current, default]));
    "gsp.mode.default" "" "Whether it is by default" enabled(ask!(r, nvmlDeviceGetGspFirmwareMode[1 of current, default]));

    "ecc.mode.current" "" "Whether memory errors are corrected" enabled(ask!(r, nvmlDeviceGetEccMode[0 of current, pending]));
    "ecc.mode.pending" "" "The same after a reboot" enabled(ask!(r, nvmlDeviceGetEccMode[1 of current, pending]));
    "ecc.errors.corrected.volatile.total" "" "Corrected errors since the driver was loaded" whole(ask!(r, nvmlDeviceGetTotalEccErrors(0, 0)));
    "ecc.errors.corrected.aggregate.total" "" "Corrected errors in the GPU's life" whole(ask!(r, nvmlDeviceGetTotalEccErrors(0, 1)));
    "ecc.errors.uncorrected.volatile.total" "" "Uncorrected errors since the driver was loaded" whole(ask!(r, nvmlDeviceGetTotalEccErrors(1, 0)));
    "ecc.errors.uncorrected.aggregate.total" "" "Uncorrected errors in the GPU's life" whole(ask!(r, nvmlDeviceGetTotalEccErrors(1, 1)));
};

#[rustfmt::skip]
pub static APP_FIELDS: &[Field] = fields! { r;
    "timestamp" "" "When the query was made, in local time" Value::Time(r.subject.time);
    "gpu_name" "" "The GPU's product name" text(get_text!(r.nvml, nvmlDeviceGetName(r.board))?);
    "gpu_bus_id" "" "The GPU's PCI address" text(library::text(&r.pci()?.busId));
    "gpu_serial" "" "The board's serial number" text(get_text!(r.nvml, nvmlDeviceGetSerial(r.board))?);
    "gpu_uuid" "" "The GPU's lasting identifier" text(get_text!(r.nvml, nvmlDeviceGetUUID(r.board))?);
    "pid" "" "The process's number" whole(r.process()?.pid);
    "process_name name" "" "The program that it runs" r.process_name()?;
    "used_gpu_memory used_memory" "MiB" "The GPU memory that it holds; not known on Windows and WSL2" whole(r.process_bytes()?.0 >> 20);
};
