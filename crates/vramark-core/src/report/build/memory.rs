//! The layers of each GPU's memory, as Python's `memory()` prints them.

use crate::Bytes;
use crate::memory::{GpuMemory, Memory};
use crate::report::model::{Data, Fact, Group, Headline, Report, Role, Section, Statement};
use crate::words::{gpu_label, known};

/// Once the process holds memory on some GPU, those that it has nothing on are left out.
pub fn memory(memory: &Memory) -> Report<'static> {
    let holds_any = memory.gpus.iter().any(|gpu| gpu.process_bytes > Some(Bytes::ZERO));
    let shown = memory.gpus.iter().filter(|gpu| !holds_any || gpu.process_bytes != Some(Bytes::ZERO));
    let notes = memory.notes.iter().map(|note| Statement::new(Role::Note, note));
    let headline = Headline { subject: "memory".into(), is_minor: true, ..Headline::default() };
    let sections = vec![Section::Layers(shown.map(layers).collect()), Section::Statements(notes.collect())];
    Report::new(headline, sections, Data::None)
}

fn layers(gpu: &GpuMemory) -> Group {
    let layer = |label, bytes| Fact::new(label, known(bytes));
    let mut facts = vec![layer("this process", gpu.process_bytes)];
    if let Some(reserved) = gpu.torch_reserved_bytes {
        let peak = |bytes| format!("peak {}", known(bytes));
        facts.extend([
            layer("PyTorch's reserved", Some(reserved)).note(peak(gpu.torch_reserved_peak_bytes)).at_depth(1),
            layer("tensors (allocated)", gpu.torch_allocated_bytes)
                .note(peak(gpu.torch_allocated_peak_bytes))
                .at_depth(2),
            layer("cache", gpu.torch_allocated_bytes.map(|allocated| reserved - allocated)).at_depth(2),
            layer("context and the rest", gpu.process_bytes.map(|process| process - reserved)).at_depth(1),
        ]);
    }
    facts.extend([
        layer("other processes", gpu.others_bytes),
        layer("whole card, used", gpu.device_used_bytes),
        layer("driver's reservation", gpu.device_reserved_bytes),
        layer("free", gpu.device_free_bytes),
    ]);
    let only_on_windows = [
        ("shared, this process", gpu.shared_bytes),
        ("Task Manager, dedicated", gpu.device_dedicated_bytes),
        ("Task Manager, shared", gpu.device_shared_bytes),
    ];
    facts.extend(only_on_windows.into_iter().filter_map(|(label, bytes)| Some(Fact::new(label, bytes?))));
    let label = gpu_label(gpu.index, gpu.mig_index, None);
    let title = format!("{label}  {}", gpu.name.as_deref().unwrap_or_default());
    Group { title: Some(title), size: Some(known(gpu.total_bytes)), peak: None, facts }
}
