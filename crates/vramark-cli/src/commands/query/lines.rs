//! What nvidia-smi prints.

use vramark_core::recording::{ComputeInstance, Identity};
use vramark_core::report::render::csv_cell;
use vramark_core::words::printable;
use vramark_probe::gpu::Failure;
use vramark_probe::query::{Field, Row, Value};
use vramark_probe::sampler::Board;

pub fn heading(fields: &[&Field]) -> String {
    fields.iter().map(|field| field.heading()).collect::<Vec<_>>().join(", ") + "\n"
}

pub fn row(fields: &[&Field], row: &Row, with_units: bool) -> String {
    let print = |(field, value): (&&Field, &Result<Value, Failure>)| match value {
        Ok(Value::Text(text)) => csv_cell(text),
        _ => field.print(value, with_units),
    };
    fields.iter().zip(row).map(print).collect::<Vec<_>>().join(", ") + "\n"
}

pub fn listing(board: &Board) -> Result<String, Failure> {
    let shown = |text: Option<String>| printable(&text.unwrap_or("[Unknown Error]".into()));
    let gpu = board.device.clone()?.identity();
    let mut text = format!("GPU {}: {} (UUID: {})\n", gpu.index, shown(gpu.name), shown(gpu.uuid));
    let mut instances = Vec::new();
    for Identity { mig, uuid, name, siblings, .. } in board.instances.iter().map(|instance| instance.identity()) {
        instances.push(ComputeInstance { mig, uuid, name });
        instances.extend(siblings);
    }
    instances.sort_by_key(|instance| instance.mig);
    for instance in instances {
        let name = shown(instance.name);
        let profile = name.rsplit_once("MIG ").map_or("", |(_, profile)| profile);
        text +=
            &format!("  MIG {profile:<11} Device {:>2}: (UUID: {})\n", instance.mig.unwrap_or(0), shown(instance.uuid));
    }
    Ok(text)
}

pub fn help(fields: &[Field]) -> String {
    let entry = |field: &Field| {
        let names: Vec<_> = field.names().map(|name| format!("\"{name}\"")).collect();
        let unit = if field.unit.is_empty() { String::new() } else { format!(" In {}.", field.unit) };
        format!("{}\n{}.{unit}\n", names.join(" or "), field.help)
    };
    fields.iter().map(entry).collect::<Vec<_>>().join("\n")
}
