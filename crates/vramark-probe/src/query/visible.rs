//! Which GPU is `cuda:N`.

use vramark_core::recording::is_same_uuid;
use vramark_core::status::GpuStatus;

/// Sets `cuda_index` on the GPUs that CUDA shows to a process with this environment.
///
/// CUDA numbers the fastest card first, and with mixed cards only it knows which that is. `ask_cuda` then gets
/// their UUIDs from a helper process without `CUDA_VISIBLE_DEVICES`, since starting CUDA breaks later forks.
pub fn number(gpus: &mut [GpuStatus], ask_cuda: impl FnOnce() -> Option<Vec<String>>) {
    let uuids = if is_order_evident(gpus) { None } else { ask_cuda() };
    let order: Vec<usize> = match uuids {
        Some(uuids) => uuids.iter().filter_map(|uuid| gpus.iter().position(|gpu| has_uuid(gpu, uuid))).collect(),
        None => {
            // A process can use one instance of a GPU.
            let is_first_on_board = |at: usize| at == 0 || gpus[at - 1].index != gpus[at].index;
            (0..gpus.len()).filter(|&at| gpus[at].error.is_none() && is_first_on_board(at)).collect()
        }
    };
    let visible = match std::env::var_os("CUDA_VISIBLE_DEVICES") {
        Some(setting) => choose(&setting.to_string_lossy(), &order, gpus),
        None => order,
    };
    for (ordinal, at) in visible.into_iter().enumerate() {
        gpus[at].cuda_index = Some(ordinal);
    }
}

/// Whether CUDA is sure to number them as NVML does.
fn is_order_evident(gpus: &[GpuStatus]) -> bool {
    let are_whole_and_well = gpus.iter().all(|gpu| gpu.error.is_none() && gpu.mig_index.is_none());
    let are_alike = gpus.iter().all(|gpu| gpu.name == gpus[0].name && gpu.total_bytes == gpus[0].total_bytes);
    let goes_by_bus = std::env::var("CUDA_DEVICE_ORDER").as_deref() == Ok("PCI_BUS_ID");
    are_whole_and_well && (are_alike || goes_by_bus)
}

fn has_uuid(gpu: &GpuStatus, of_cuda: &str) -> bool {
    gpu.uuids().chain(&gpu.board_uuid).any(|of_nvml| is_same_uuid(of_nvml, of_cuda))
}

/// Applies `CUDA_VISIBLE_DEVICES`: it counts up to its first invalid item, and a duplicate hides everything.
fn choose(setting: &str, order: &[usize], gpus: &[GpuStatus]) -> Vec<usize> {
    let has_uuids = setting.starts_with("GPU-") || setting.starts_with("MIG-");
    let find = |item| if has_uuids { by_start_of_uuid(item, gpus) } else { by_number(item, order) };
    let chosen: Vec<usize> = setting.split(',').map_while(find).collect();
    let has_duplicate = chosen.iter().enumerate().any(|(position, at)| chosen[..position].contains(at));
    if has_duplicate { Vec::new() } else { chosen }
}

/// It must name only one GPU, though that may have several instances.
fn by_start_of_uuid(item: &str, gpus: &[GpuStatus]) -> Option<usize> {
    if item.len() < "GPU-".len() {
        return None;
    }
    let is_named = |gpu: &GpuStatus| gpu.uuids().chain(&gpu.board_uuid).any(|it| it.starts_with(item));
    let mut named = (0..gpus.len()).filter(|&at| is_named(&gpus[at]));
    let first = named.next()?;
    named.all(|other| item.starts_with("GPU-") && gpus[other].index == gpus[first].index).then_some(first)
}

/// CUDA reads the number as C's `strtoul` does, and ignores what follows.
fn by_number(item: &str, order: &[usize]) -> Option<usize> {
    let item = item.trim_start();
    let digits = item.strip_prefix('+').unwrap_or(item).split(|c: char| !c.is_ascii_digit()).next()?;
    order.get(digits.parse::<usize>().ok()?).copied()
}
