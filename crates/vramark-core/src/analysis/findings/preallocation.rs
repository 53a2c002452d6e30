//! Some frameworks take a fixed share of the card whatever the model, which makes their peak say nothing.

use std::collections::BTreeSet;

use crate::Bytes;
use crate::recording::Framework;
use crate::summary::{Gpu, Method};
use crate::warning::Preallocator;

/// Whether the command itself is vLLM, as in `vllm serve` or `python -m vllm.entrypoints...`.
fn starts_vllm(command: &[String]) -> bool {
    let is_program = command.first().is_some_and(|program| program.rsplit('/').next() == Some("vllm"));
    is_program || command.windows(2).any(|pair| pair[0] == "-m" && pair[1].split('.').next() == Some("vllm"))
}

/// The loaded framework whose habit explains a peak. `largest_step` is the most that was taken at once.
pub fn recognise(
    gpu: &Gpu,
    largest_step: Bytes,
    limit: Option<Bytes>,
    loaded: &BTreeSet<Framework>,
    command: &[String],
) -> Option<Preallocator> {
    if gpu.method == Some(Method::Device) {
        return None;
    }
    let peak = gpu.peak_bytes?;
    let total = gpu.total_bytes?;
    let largest = gpu.largest_allocations.first().map_or(largest_step, |allocation| allocation.bytes);
    let card = limit.map_or(total, |limit| limit.min(total));
    let free = card.min(total - gpu.others_peak_bytes.unwrap_or_default());

    // vLLM takes its share in many pieces, and the other two in one.
    if (loaded.contains(&Framework::Vllm) || starts_vllm(command)) && peak >= card.times(0.8) {
        Some(Preallocator::Vllm)
    } else if loaded.contains(&Framework::TensorFlow) && largest > free.times(0.8) {
        Some(Preallocator::TensorFlow)
    } else if loaded.contains(&Framework::Jax) && largest > card.times(0.72) {
        Some(Preallocator::Jax)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is recognised on a card of 1,000 MiB.
    fn named(peak: u64, step: u64, loaded: &[Framework], command: &str) -> Option<Preallocator> {
        let gpu = Gpu { total_bytes: Some(Bytes::mib(1000)), peak_bytes: Some(Bytes::mib(peak)), ..Gpu::default() };
        let command: Vec<String> = command.split(' ').map(String::from).collect();
        recognise(&gpu, Bytes::mib(step), None, &loaded.iter().copied().collect(), &command)
    }

    #[test]
    fn a_share_alone_names_nobody() {
        for share in [750, 900, 960] {
            assert_eq!(named(share, share, &[], "python compare_with_vllm.py --jax"), None);
        }
    }

    #[test]
    fn a_loaded_framework_is_named_only_for_its_own_habit() {
        use Framework::*;
        assert_eq!(named(770, 750, &[Jax, TensorFlow], "python a.py"), Some(Preallocator::Jax));
        assert_eq!(named(970, 950, &[Jax, TensorFlow], "python a.py"), Some(Preallocator::TensorFlow));
        assert_eq!(named(900, 20, &[Vllm], "python a.py"), Some(Preallocator::Vllm));
        assert_eq!(named(900, 20, &[], "/opt/bin/vllm serve"), Some(Preallocator::Vllm));
        assert_eq!(named(900, 20, &[], "python -m vllm.entrypoints.openai.api_server"), Some(Preallocator::Vllm));
        assert_eq!(named(900, 20, &[Jax, TensorFlow], "python a.py"), None);
        assert_eq!(named(300, 280, &[Jax, TensorFlow, Vllm], "python a.py"), None);
    }
}
