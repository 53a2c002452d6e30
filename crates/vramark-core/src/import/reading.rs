//! What a log says of one GPU at one time, whatever its form.

use super::time::Stamp;
use crate::Bytes;
use crate::recording::Sensors;

/// Names are kept for the whole log, so their length is bounded.
const MAX_NAME_CHARS: usize = 256;

#[derive(Clone, Default)]
pub struct Reading {
    pub line: u64,
    pub time: Option<Stamp>,
    pub gpu: GpuId,
    pub driver: Option<String>,
    /// The card's memory or, in a log of processes, the sum of theirs.
    pub used: Option<Bytes>,
    /// What stood in the place of each figure that is missing from `used`, such as `[N/A]`.
    pub placeholders: Vec<String>,
    pub total: Option<Bytes>,
    pub free: Option<Bytes>,
    pub reserved: Option<Bytes>,
    pub sensors: Sensors,
    pub processes: Vec<Process>,
}

impl Reading {
    /// Without the driver's reservation, total less used would overstate it.
    pub fn free_memory(&self) -> Option<Bytes> {
        self.free.or_else(|| Some(self.total? - self.used? - self.reserved?))
    }

    pub fn total_memory(&self) -> Option<Bytes> {
        self.total.or_else(|| Some(self.used? + self.free? + self.reserved?))
    }
}

#[derive(Clone)]
pub struct Process {
    pub pid: Option<u32>,
    pub name: Option<String>,
    pub used: Option<Bytes>,
}

/// Whatever a log gives to tell one GPU from another.
#[derive(Clone, Default)]
pub struct GpuId {
    pub host: Option<String>,
    pub index: Option<u32>,
    pub mig: Option<u32>,
    pub uuid: Option<String>,
    pub bus: Option<String>,
    pub serial: Option<String>,
    pub name: Option<String>,
}

impl GpuId {
    /// Whether nothing in `other` says that it is another GPU. Cards share names, so those count only as a last resort.
    pub fn matches(&self, other: &Self) -> bool {
        let is_identified =
            other.index.is_some() || other.uuid.is_some() || other.bus.is_some() || other.serial.is_some();
        agree(&self.index, &other.index)
            && self.mig == other.mig
            && agree(&self.host, &other.host)
            && agree(&self.uuid, &other.uuid)
            && agree(&self.bus, &other.bus)
            && agree(&self.serial, &other.serial)
            && (is_identified || agree(&self.name, &other.name))
    }

    /// Takes from `other` what is not yet known.
    pub fn complete_with(&mut self, other: Self) {
        self.host = self.host.take().or(other.host);
        self.uuid = self.uuid.take().or(other.uuid);
        self.bus = self.bus.take().or(other.bus);
        self.serial = self.serial.take().or(other.serial);
        self.name = self.name.take().or(other.name);
    }

    pub fn words(&self) -> impl Iterator<Item = &String> {
        [&self.host, &self.uuid, &self.bus, &self.serial, &self.name].into_iter().flatten()
    }
}

fn agree<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
    one.is_none() || other.is_none() || one == other
}

pub fn clipped(name: &str) -> String {
    let end = name.char_indices().nth(MAX_NAME_CHARS).map_or(name.len(), |(at, _)| at);
    name[..end].to_owned()
}

/// pdsh labels a line with its host, and `srun -l` with the number of its task.
pub fn host_of_label(label: &str) -> String {
    match label.parse::<u32>() {
        Ok(task) => format!("task {task}"),
        Err(_) => clipped(label),
    }
}
