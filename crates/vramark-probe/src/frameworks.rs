//! Which of the frameworks that take a fixed share of a card the program has loaded.

use std::collections::{BTreeSet, HashMap};

use vramark_core::Bytes;
use vramark_core::recording::{BARE_CARD, Framework};

use crate::os;

/// The package that a native library belongs to. Folders further up prove nothing: an environment may bear any name.
fn package_of(library: &str) -> Option<&str> {
    match library.rsplit_once("-packages/") {
        Some((_, inside)) => inside.split('/').next(),
        None => library.rsplit('/').nth(1),
    }
}

fn framework_of(library: &str) -> Option<Framework> {
    match package_of(library)? {
        "jaxlib" | "jax_plugins" => Some(Framework::Jax),
        "tensorflow" => Some(Framework::TensorFlow),
        "vllm" => Some(Framework::Vllm),
        _ if library.rsplit('/').next()?.starts_with("libtensorflow") => Some(Framework::TensorFlow),
        _ => None,
    }
}

pub fn loaded_by(pid: u32) -> BTreeSet<Framework> {
    os::libraries(pid).iter().filter_map(|library| framework_of(library)).collect()
}

/// Reading a process's libraries takes milliseconds, so it is done only when a card has grown by a good part.
#[derive(Default)]
pub struct FrameworkWatch {
    pub found: BTreeSet<Framework>,
    pub is_look_due: bool,
    cards: HashMap<usize, CardGrowth>,
}

/// A look is due once a card's growth is this many times what it was at the last one, and a context more.
const GROWTH_BETWEEN_LOOKS: f64 = 1.1;

struct CardGrowth {
    lowest: Bytes,
    at_last_look: Bytes,
}

impl FrameworkWatch {
    pub fn observe_card(&mut self, gpu: usize, used: Bytes) {
        let card = self.cards.entry(gpu).or_insert(CardGrowth { lowest: used, at_last_look: Bytes::ZERO });
        card.lowest = card.lowest.min(used);
        let growth = used - card.lowest;
        if growth > card.at_last_look.times(GROWTH_BETWEEN_LOOKS) + BARE_CARD {
            card.at_last_look = growth;
            self.is_look_due = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_counts_by_its_own_package_and_not_by_its_environment() {
        for (library, framework) in [
            ("/envs/vllm/lib/python3.12/site-packages/numpy/_core/a.so", None),
            ("/envs/tensorflow/lib/libz.so.1", None),
            ("/envs/vllm/lib/python3.12/site-packages/jax_plugins/xla_cuda13/a.so", Some(Framework::Jax)),
            ("/src/vllm/vllm/_C.abi3.so", Some(Framework::Vllm)),
            ("/usr/lib/libtensorflow.so.2", Some(Framework::TensorFlow)),
        ] {
            assert_eq!(framework_of(library), framework, "{library}");
        }
    }

    #[test]
    fn a_slow_ramp_costs_few_looks_and_a_sawtooth_none() {
        let mut watch = FrameworkWatch::default();
        let mut looks = Vec::new();
        for used in (0..80_000).chain((0..100).map(|step| step % 2 * 70_000)) {
            watch.observe_card(0, Bytes::mib(used));
            if std::mem::take(&mut watch.is_look_due) {
                looks.push(used);
            }
        }
        assert!(looks.len() < 50 && looks.last() > Some(&72_000), "{looks:?}");
    }
}
