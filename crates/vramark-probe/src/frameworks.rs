//! Which of the frameworks that take a fixed share of a card the program has loaded.

use std::collections::{BTreeSet, HashMap};

use vramark_core::Bytes;
use vramark_core::recording::{BARE_CARD, Framework};

use crate::os;

/// What the path of one of a framework's native libraries contains.
const SIGNS: [(&str, Framework); 5] = [
    ("/jaxlib/", Framework::Jax),
    ("/jax_plugins/", Framework::Jax),
    ("/tensorflow/", Framework::TensorFlow),
    ("/libtensorflow", Framework::TensorFlow),
    ("/vllm/", Framework::Vllm),
];

pub fn loaded_by(pid: u32) -> Vec<Framework> {
    let libraries = os::libraries(pid);
    let signs = SIGNS.iter().filter(|(sign, _)| libraries.iter().any(|path| path.contains(sign)));
    signs.map(|&(_, framework)| framework).collect()
}

/// Reading a process's libraries takes milliseconds, so it is done only when a card has grown by a good part.
#[derive(Default)]
pub struct Lookout {
    pub found: BTreeSet<Framework>,
    pub due: bool,
    cards: HashMap<usize, Levels>,
}

struct Levels {
    lowest: Bytes,
    /// How far above that the card was at the last look.
    looked_at: Bytes,
}

impl Lookout {
    pub fn card(&mut self, gpu: usize, used: Bytes) {
        let levels = self.cards.entry(gpu).or_insert(Levels { lowest: used, looked_at: Bytes::ZERO });
        levels.lowest = levels.lowest.min(used);
        let growth = used - levels.lowest;
        if growth > levels.looked_at.times(1.1) + BARE_CARD {
            levels.looked_at = growth;
            self.due = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_ramp_costs_few_looks_and_a_sawtooth_none() {
        let (mut lookout, mut looks) = (Lookout::default(), Vec::new());
        for used in (0..80_000).chain((0..100).map(|step| step % 2 * 70_000)) {
            lookout.card(0, Bytes::mib(used));
            if std::mem::take(&mut lookout.due) {
                looks.push(used);
            }
        }
        assert!(looks.len() < 50 && looks.last() > Some(&72_000), "{looks:?}");
    }
}
