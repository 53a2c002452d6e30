//! A simulated `pdh.dll`, with the video memory manager's counters. It is a machine whose language is not English: it
//! has no call that takes a translated name.
#![allow(non_snake_case, clippy::missing_safety_doc)]

use std::collections::BTreeMap;
use std::sync::Mutex;

use vramark_sim::machine::{Machine, machine};
use vramark_sim::steering::Counters;
use vramark_sim::{pause, put};

const MORE_DATA: u32 = 0x8000_07D2;
const NO_DATA: u32 = 0x8000_07D5;
const NO_OBJECT: u32 = 0xC000_0BB8;
const NO_COUNTER: u32 = 0xC000_0BB9;
const INVALID_DATA: u32 = 0xC000_0BBA;
const INVALID_HANDLE: u32 = 0xC000_0BBC;
const INVALID_ARGUMENT: u32 = 0xC000_0BBD;
const FMT_LARGE: u32 = 0x400;

/// A counter's handle is one more than its place here. Odd places are in system memory.
const PATHS: [&str; 4] = [
    r"\GPU Process Memory(*)\Local Usage",
    r"\GPU Process Memory(*)\Non Local Usage",
    r"\GPU Adapter Memory(*)\Dedicated Usage",
    r"\GPU Adapter Memory(*)\Shared Usage",
];

type Instances = Vec<(String, Option<i64>)>;

/// The last collection of a process's one query.
static COLLECTED: Mutex<[Instances; 4]> = Mutex::new([const { Vec::new() }; 4]);

#[repr(C)]
pub struct Item {
    name: *const u16,
    status: u32,
    value: i64,
}

fn collect(machine: &Machine) -> [Instances; 4] {
    let config = machine.config();
    let mut held = BTreeMap::new();
    for gpu in 0..config.gpus() {
        let made_up = config.units[gpu].steering.processes.iter().map(|entry| (entry.pid, entry.bytes));
        let each = made_up.chain(machine.holders(&config, gpu));
        held.extend(each.map(|(pid, bytes)| ((gpu, pid), [Some(bytes as i64), Some(0)])));
    }
    for change in &config.steering.counter_values {
        held.entry((change.adapter, change.pid)).or_insert([Some(0); 2])[usize::from(change.shared)] = change.value;
    }
    let luid = |adapter: usize| format!("luid_0x00000000_0x{:08X}_phys_0", 0xF3A8 - adapter);
    let processes = |kind: usize| {
        held.iter().map(|((adapter, pid), values)| (format!("pid_{pid}_{}", luid(*adapter)), values[kind])).collect()
    };
    let whole = |adapter: usize, kind: usize| match kind {
        0 if adapter < config.gpus() => machine.used(&config, adapter) as i64,
        _ => held.iter().filter(|(key, _)| key.0 == adapter).filter_map(|(_, values)| values[kind]).sum(),
    };
    // After the GPUs come an integrated one and the basic render adapter. Letter case varies.
    let adapters = |kind| (0..config.gpus() + 2).map(|at| (luid(at).to_lowercase(), Some(whole(at, kind)))).collect();
    [processes(0), processes(1), adapters(0), adapters(1)]
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn PdhOpenQueryW(source: *const u16, _: usize, query: *mut usize) -> u32 {
    // SAFETY: the caller gives a place for the handle.
    if source.is_null() && unsafe { put(query, 1) } { 0 } else { INVALID_ARGUMENT }
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn PdhAddEnglishCounterW(_: usize, path: *const u16, _: usize, counter: *mut usize) -> u32 {
    if machine().is_none_or(|machine| machine.config().steering.counters == Counters::Missing) {
        return NO_OBJECT;
    }
    // SAFETY: the caller's path ends in a zero.
    let path: Vec<u16> = (0..).map(|at| unsafe { *path.add(at) }).take_while(|&unit| unit != 0).collect();
    let path = String::from_utf16_lossy(&path);
    let Some(place) = PATHS.iter().position(|known| known.eq_ignore_ascii_case(&path)) else { return NO_COUNTER };
    // SAFETY: the caller gives a place for the handle.
    if unsafe { put(counter, place + 1) } { 0 } else { INVALID_ARGUMENT }
}

#[unsafe(no_mangle)]
pub extern "system" fn PdhCollectQueryData(query: usize) -> u32 {
    let Some(machine) = machine().filter(|_| query == 1) else { return INVALID_HANDLE };
    while machine.config().steering.counters == Counters::Hanging {
        pause(0.01);
    }
    *COLLECTED.lock().unwrap() = collect(machine);
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn PdhGetFormattedCounterArrayW(
    counter: usize,
    format: u32,
    size: &mut u32,
    count: &mut u32,
    items: *mut Item,
) -> u32 {
    let collected = COLLECTED.lock().unwrap();
    let Some(instances) = collected.get(counter.wrapping_sub(1)) else { return INVALID_HANDLE };
    let names: Vec<Vec<u16>> = instances.iter().map(|(name, _)| name.encode_utf16().chain([0]).collect()).collect();
    let needed = names.iter().map(|name| size_of::<Item>() + 2 * name.len()).sum::<usize>() as u32;
    match std::mem::replace(size, needed) {
        _ if format & FMT_LARGE == 0 => return INVALID_ARGUMENT,
        _ if instances.is_empty() => return NO_DATA,
        0 => return MORE_DATA,
        room if room < needed || items.is_null() => return INVALID_ARGUMENT,
        _ => *count = instances.len() as u32,
    }
    // SAFETY: the caller's buffer has room for the items, and for their names after them.
    unsafe {
        let mut text = items.add(instances.len()).cast::<u16>();
        for (at, ((_, value), name)) in instances.iter().zip(&names).enumerate() {
            // What goes with a bad status is not to be believed.
            let (status, value) = value.map_or((INVALID_DATA, 7 << 30), |value| (0, value));
            items.add(at).write(Item { name: text, status, value });
            text.copy_from(name.as_ptr(), name.len());
            text = text.add(name.len());
        }
    }
    0
}

#[unsafe(no_mangle)]
pub extern "system" fn PdhCloseQuery(query: usize) -> u32 {
    if query == 1 { 0 } else { INVALID_HANDLE }
}
