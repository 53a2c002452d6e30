//! Whose each GPU's memory is at one moment, as a process sees it from inside: what Python's `memory()` gives.

use serde::{Deserialize, Serialize};

use crate::Bytes;
use crate::recording::{Identity, TorchDevice, is_same_uuid, omits_reserved};
use crate::status::{GpuStatus, ProcessStatus, Status};
use crate::warning::Warning;

#[derive(Debug, Serialize, Deserialize)]
pub struct Memory {
    pub gpus: Vec<GpuMemory>,
    /// Why there are no GPUs, or figures are missing.
    pub notes: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct GpuMemory {
    pub index: u32,
    pub mig_index: Option<u32>,
    pub uuid: Option<String>,
    pub name: Option<String>,
    pub torch_allocated_bytes: Option<Bytes>,
    pub torch_allocated_peak_bytes: Option<Bytes>,
    pub torch_reserved_bytes: Option<Bytes>,
    pub torch_reserved_peak_bytes: Option<Bytes>,
    pub process_bytes: Option<Bytes>,
    pub shared_bytes: Option<Bytes>,
    pub others_bytes: Option<Bytes>,
    pub device_used_bytes: Option<Bytes>,
    pub device_reserved_bytes: Option<Bytes>,
    pub device_free_bytes: Option<Bytes>,
    pub device_dedicated_bytes: Option<Bytes>,
    pub device_shared_bytes: Option<Bytes>,
    pub total_bytes: Option<Bytes>,
}

/// What the asking process knows of itself.
#[derive(Default)]
pub struct OwnProcess {
    pub pid: u32,
    /// CUDA's UUIDs of the GPUs on which it has a context.
    pub contexts: Vec<String>,
    pub torch: Vec<TorchDevice>,
}

/// Where the process is in one GPU's list of processes.
#[derive(Clone, Copy)]
enum Presence<'a> {
    Listed(&'a ProcessStatus),
    Absent,
    Unknown,
}

impl Memory {
    pub fn attribute(status: &Status, own: &OwnProcess) -> Self {
        let mut memory = Self { gpus: Vec::new(), notes: status.warnings.iter().map(Warning::message).collect() };
        for gpu in &status.gpus {
            let layers = layers(gpu, status, own.presence_on(gpu, status), own.torch_on(gpu, status));
            if layers.process_bytes.is_none() && gpu.error.is_none() {
                let gpu = gpu.label();
                let note = format!("The driver does not show this process's memory on {gpu}; see `vramark doctor`.");
                memory.notes.push(note);
            }
            memory.gpus.push(layers);
        }
        memory
    }
}

impl OwnProcess {
    fn presence_on<'a>(&self, gpu: &'a GpuStatus, status: &Status) -> Presence<'a> {
        if let Some(entry) = self.entry_on(gpu) {
            return Presence::Listed(entry);
        }
        if gpu.error.is_some() {
            return Presence::Unknown;
        }
        if !self.contexts.iter().any(|uuid| has_uuid(gpu, uuid)) {
            return Presence::Absent;
        }
        let lists_local_pids = status.gpus.iter().any(|gpu| self.entry_on(gpu).is_some());
        match gpu.processes.as_deref() {
            Some(_) if lists_local_pids => Presence::Absent,
            // The PIDs are another namespace's, but a process with a context must be the only one that is listed.
            Some([only]) => Presence::Listed(only),
            _ => Presence::Unknown,
        }
    }

    fn entry_on<'a>(&self, gpu: &'a GpuStatus) -> Option<&'a ProcessStatus> {
        gpu.processes.iter().flatten().find(|entry| entry.pid == self.pid)
    }

    fn torch_on(&self, gpu: &GpuStatus, status: &Status) -> Option<&TorchDevice> {
        self.torch.iter().find(|device| match &device.uuid {
            Some(uuid) => has_uuid(gpu, uuid),
            None => status.gpus.len() == 1,
        })
    }
}

fn has_uuid(gpu: &GpuStatus, of_cuda: &str) -> bool {
    gpu.uuids().any(|of_nvml| is_same_uuid(of_nvml, of_cuda))
}

fn layers(gpu: &GpuStatus, status: &Status, presence: Presence, torch: Option<&TorchDevice>) -> GpuMemory {
    let (process_bytes, shared_bytes) = match presence {
        Presence::Listed(entry) => (entry.used_bytes, entry.shared_bytes),
        Presence::Absent => (Some(Bytes::ZERO), gpu.shared_bytes.and(Some(Bytes::ZERO))),
        Presence::Unknown => (None, None),
    };
    GpuMemory {
        index: gpu.index,
        mig_index: gpu.mig_index,
        uuid: gpu.uuid.clone(),
        name: gpu.name.clone(),
        torch_allocated_bytes: torch.map(|torch| torch.allocated.now),
        torch_allocated_peak_bytes: torch.map(|torch| torch.allocated.peak),
        torch_reserved_bytes: torch.map(|torch| torch.reserved.now),
        torch_reserved_peak_bytes: torch.map(|torch| torch.reserved.peak),
        process_bytes,
        shared_bytes,
        others_bytes: process_bytes.and_then(|own| held_by_others(gpu, status, own)),
        device_used_bytes: gpu.used_bytes,
        device_reserved_bytes: gpu.reserved_bytes,
        device_free_bytes: gpu.free_bytes,
        device_dedicated_bytes: gpu.dedicated_bytes,
        device_shared_bytes: gpu.shared_bytes,
        total_bytes: gpu.total_bytes,
    }
}

/// By the list where that explains the card. Otherwise some process is hidden, and it is the rest of the card.
fn held_by_others(gpu: &GpuStatus, status: &Status, own: Bytes) -> Option<Bytes> {
    let listed: Option<Bytes> = gpu.processes.iter().flatten().map(|entry| entry.used_bytes).sum();
    let omits_reserved = status.driver_version.as_deref().is_some_and(omits_reserved);
    let most_unlisted =
        Identity { reserved: gpu.reserved_bytes, omits_reserved, ..Identity::default() }.most_when_bare();
    match (listed, gpu.used_bytes) {
        (Some(listed), Some(used)) if used <= listed + most_unlisted => Some(listed - own),
        (_, Some(used)) => Some(used - own),
        (listed, None) => Some(gpu.processes.as_ref().and(listed)? - own),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::Counter;

    const OWN_PID: u32 = 7;

    /// A card with so many MiB in use, and a list of PIDs and their MiB.
    fn card(uuid: &str, used: u64, listed: &[(u32, Option<u64>)]) -> GpuStatus {
        let entry = |&(pid, size): &(u32, Option<u64>)| ProcessStatus {
            pid,
            used_bytes: size.map(Bytes::mib),
            ..ProcessStatus::default()
        };
        GpuStatus {
            uuid: Some(format!("GPU-{uuid}")),
            used_bytes: Some(Bytes::mib(used)),
            reserved_bytes: Some(Bytes::mib(400)),
            processes: Some(listed.iter().map(entry).collect()),
            ..GpuStatus::default()
        }
    }

    fn attribute(gpus: &[GpuStatus], contexts: &[&str]) -> Memory {
        let contexts = contexts.iter().map(|&uuid| uuid.into()).collect();
        let status = Status { gpus: gpus.to_vec(), ..Status::default() };
        Memory::attribute(&status, &OwnProcess { pid: OWN_PID, contexts, torch: Vec::new() })
    }

    /// The MiB of the process and of the others, on the first GPU.
    fn shares(gpus: &[GpuStatus], contexts: &[&str]) -> [Option<u64>; 2] {
        let gpu = &attribute(gpus, contexts).gpus[0];
        [gpu.process_bytes, gpu.others_bytes].map(|bytes| bytes.map(|bytes| bytes.0 >> 20))
    }

    #[test]
    fn a_list_that_explains_the_card_gives_both_shares() {
        let gpu = card("a", 1596, &[(OWN_PID, Some(1000)), (8, Some(500))]);
        assert_eq!(shares(&[gpu], &["a"]), [Some(1000), Some(500)]);
        assert_eq!(shares(&[card("a", 520, &[(8, Some(500))])], &[]), [Some(0), Some(500)]);
    }

    #[test]
    fn what_the_list_does_not_explain_is_a_hidden_process() {
        assert_eq!(shares(&[card("a", 1097, &[(OWN_PID, Some(1000))])], &["a"]), [Some(1000), Some(97)]);
        let with_sizeless_entry = card("a", 1050, &[(OWN_PID, Some(1000)), (8, None)]);
        assert_eq!(shares(&[with_sizeless_entry], &["a"]), [Some(1000), Some(50)]);
    }

    #[test]
    fn a_reservation_that_counts_as_used_is_no_hidden_process() {
        let gpu = GpuStatus { reserved_bytes: None, ..card("a", 1700, &[(OWN_PID, Some(1000))]) };
        assert_eq!(shares(&[gpu], &["a"]), [Some(1000), Some(0)]);
    }

    #[test]
    fn under_foreign_pids_only_a_lone_entry_is_the_process() {
        assert_eq!(shares(&[card("AB", 1000, &[(9000, Some(1000))])], &["ab"]), [Some(1000), Some(0)]);
        let crowded = [card("a", 1500, &[(9000, Some(1000)), (9001, Some(500))])];
        assert_eq!(shares(&crowded, &["a"]), [None, None]);
        assert!(attribute(&crowded, &["a"]).notes[0].contains("on GPU 0"));
    }

    #[test]
    fn a_list_that_failed_leaves_the_process_unknown_although_another_gpu_lists_it() {
        let unlisted = GpuStatus { processes: None, ..card("a", 1000, &[]) };
        assert_eq!(shares(&[unlisted, card("b", 300, &[(OWN_PID, Some(300))])], &["a", "b"]), [None, None]);
    }

    #[test]
    fn a_gpu_that_shares_the_hosts_memory_goes_by_its_list() {
        let unified = GpuStatus { used_bytes: None, ..card("a", 0, &[(OWN_PID, Some(1000)), (8, Some(500))]) };
        assert_eq!(shares(std::slice::from_ref(&unified), &["a"]), [Some(1000), Some(500)]);
        assert_eq!(shares(&[GpuStatus { processes: None, ..unified }], &[]), [Some(0), None]);
    }

    #[test]
    fn pytorchs_counters_go_to_their_gpu_and_without_a_uuid_only_to_a_lone_one() {
        let allocated = Counter { now: Bytes::mib(5), peak: Bytes::mib(6) };
        let found = |uuid: Option<&str>, gpus: &[GpuStatus]| -> Vec<bool> {
            let torch = vec![TorchDevice { uuid: uuid.map(String::from), allocated, ..TorchDevice::default() }];
            let status = Status { gpus: gpus.to_vec(), ..Status::default() };
            let memory = Memory::attribute(&status, &OwnProcess { torch, ..OwnProcess::default() });
            memory.gpus.iter().map(|gpu| gpu.torch_allocated_bytes == Some(allocated.now)).collect()
        };
        let both = [card("a", 0, &[]), card("b", 0, &[])];
        assert_eq!(found(Some("b"), &both), [false, true]);
        assert_eq!(found(None, &both), [false, false]);
        assert_eq!(found(None, &both[..1]), [true]);
    }
}
