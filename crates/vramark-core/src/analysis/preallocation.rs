//! Some frameworks take a fixed share of the card whatever the model, which makes their peak say nothing.

use std::collections::BTreeSet;

use crate::Bytes;
use crate::recording::Framework;
use crate::summary::{Gpu, Method};

/// Whether the command itself is vLLM, as in `vllm serve` or `python -m vllm.entrypoints...`.
fn starts_vllm(command: &[String]) -> bool {
    let is_program = command.first().is_some_and(|program| program.rsplit('/').next() == Some("vllm"));
    is_program || command.windows(2).any(|pair| pair[0] == "-m" && pair[1].split('.').next() == Some("vllm"))
}

/// The loaded framework whose habit explains a peak, and its setting. `step` is the most that was taken at once.
pub fn recognise(
    gpu: &Gpu,
    step: Bytes,
    limit: Option<Bytes>,
    loaded: &BTreeSet<Framework>,
    command: &[String],
) -> Option<(&'static str, &'static str)> {
    let peak = gpu.peak_bytes.filter(|_| gpu.method != Some(Method::Device))?;
    let largest = gpu.largest_allocations.first().map_or(step, |allocation| allocation.bytes);
    let card = limit.unwrap_or(Bytes(u64::MAX)).min(gpu.total_bytes?);
    let free = card.min(gpu.total_bytes? - gpu.others_peak_bytes.unwrap_or_default());

    // vLLM takes its share in many pieces, and the other two in one.
    if (loaded.contains(&Framework::Vllm) || starts_vllm(command)) && peak >= card.times(0.8) {
        Some(("vLLM, which takes 90% of the card", "a lower --gpu-memory-utilization"))
    } else if loaded.contains(&Framework::TensorFlow) && largest > free.times(0.8) {
        Some(("TensorFlow, which takes nearly all of the card", "TF_FORCE_GPU_ALLOW_GROWTH=true"))
    } else if loaded.contains(&Framework::Jax) && largest > card.times(0.72) {
        Some(("JAX, which takes 75% of the card", "XLA_PYTHON_CLIENT_PREALLOCATE=false"))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first word of what is recognised on a card of 1,000 MiB.
    fn named(peak: u64, step: u64, loaded: &[Framework], command: &str) -> Option<&'static str> {
        let gpu = Gpu { total_bytes: Some(Bytes::mib(1000)), peak_bytes: Some(Bytes::mib(peak)), ..Gpu::default() };
        let command: Vec<String> = command.split(' ').map(String::from).collect();
        let found = recognise(&gpu, Bytes::mib(step), None, &loaded.iter().copied().collect(), &command);
        found.and_then(|(words, _)| words.split(',').next())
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
        assert_eq!(named(770, 750, &[Jax, TensorFlow], "python a.py"), Some("JAX"));
        assert_eq!(named(970, 950, &[Jax, TensorFlow], "python a.py"), Some("TensorFlow"));
        assert_eq!(named(900, 20, &[Vllm], "python a.py"), Some("vLLM"));
        assert_eq!(named(900, 20, &[], "/opt/bin/vllm serve"), Some("vLLM"));
        assert_eq!(named(900, 20, &[], "python -m vllm.entrypoints.openai.api_server"), Some("vLLM"));
        assert_eq!(named(900, 20, &[Jax, TensorFlow], "python a.py"), None);
        assert_eq!(named(300, 280, &[Jax, TensorFlow, Vllm], "python a.py"), None);
    }
}
