//! Which GPUs `--id` names.

use std::sync::Arc;

use vramark_probe::gpu::Selection;
use vramark_probe::query::{self, GPU_FIELDS, Value};
use vramark_probe::sampler::{Board, Sampler};

use crate::waiting::User;

const MAX_INDEX_DIGITS: usize = 3;

/// The GPUs that `ids` name, in that order, or else the first ID that names none.
pub fn choose<'a>(sampler: &Arc<Sampler>, boards: Vec<Board>, ids: &[&'a str]) -> Result<Vec<Board>, &'a str> {
    if ids.is_empty() {
        return Ok(boards);
    }
    // Addresses and serial numbers cost driver calls, so they are not read for an index or a UUID.
    let is_index_or_uuid = |id: &&str| id.len() <= MAX_INDEX_DIGITS || id.starts_with("GPU-");
    let other_names =
        if ids.iter().all(is_index_or_uuid) { vec![Vec::new(); boards.len()] } else { other_names(sampler, &boards) };
    let find = |&id: &&'a str| {
        let is_named = |(board, names): &(&Board, &Vec<String>)| {
            Selection(vec![id.into()]).includes(&board.identity())
                || names.iter().any(|name| name == id || is_same_address(id, name))
        };
        let (board, _) = boards.iter().zip(&other_names).find(is_named).ok_or(id)?;
        Ok(board.clone())
    };
    ids.iter().map(find).collect()
}

/// Each board's PCI address and serial number, as far as it gives them.
fn other_names(sampler: &Arc<Sampler>, boards: &[Board]) -> Vec<Vec<String>> {
    let fields: Vec<_> = ["pci.bus_id", "serial"].iter().flat_map(|name| query::find(GPU_FIELDS, name)).collect();
    let text = |value| match value {
        Ok(Value::Text(text)) => Some(text),
        _ => None,
    };
    let rows = query::gpu_rows(sampler, &User, boards, &fields);
    rows.into_iter().map(|row| row.unwrap_or_default().into_iter().filter_map(text).collect()).collect()
}

fn is_same_address(one: &str, other: &str) -> bool {
    pci_address(one).is_some() && pci_address(one) == pci_address(other)
}

/// Device, bus and domain, from an address with or without its domain and function.
fn pci_address(text: &str) -> Option<[u32; 3]> {
    let mut parts = text.strip_suffix(".0").unwrap_or(text).rsplit(':').map(|part| u32::from_str_radix(part, 16).ok());
    Some([parts.next()??, parts.next()??, parts.next().unwrap_or(Some(0))?])
}
