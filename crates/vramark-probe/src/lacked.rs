//! Whether a program's own words say that it ran out of memory.

use std::sync::LazyLock;

use memchr::memmem::Finder;

const PHRASES: &str = include_str!("../../../python/vramark/_harness/out_of_memory.txt");

/// The list's phrases, by whose memory they mean.
struct Phrases {
    gpu: Vec<Finder<'static>>,
    host: Vec<Finder<'static>>,
    either: Vec<Finder<'static>>,
}

static FINDERS: LazyLock<Phrases> = LazyLock::new(|| {
    let under = |label| {
        let phrases = PHRASES.lines().filter_map(|line| line.strip_prefix(label));
        phrases.map(|phrase| Finder::new(phrase.trim_start())).collect()
    };
    Phrases { gpu: under("gpu "), host: under("host "), either: under("either ") }
});

/// What some text says that the program ran out of.
#[derive(Clone, Copy, Default)]
pub struct Lacked {
    pub gpu_memory: bool,
    /// The GPU's or the host's.
    pub memory: bool,
}

impl Lacked {
    /// A line that speaks of the host's memory is not about the GPU's.
    pub fn add(&mut self, line: &[u8]) {
        let line = line.to_ascii_lowercase();
        let has_any = |finders: &[Finder]| finders.iter().any(|finder| finder.find(&line).is_some());
        let names_gpu = has_any(&FINDERS.gpu);
        let names_host = has_any(&FINDERS.host);
        self.memory |= names_gpu || names_host || has_any(&FINDERS.either);
        self.gpu_memory |= names_gpu && !names_host;
    }
}
