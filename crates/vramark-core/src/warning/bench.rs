//! Warnings about a benchmark's times.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::explanation::Explanation;
use crate::Nanos;
use crate::recording::Guess;
use crate::words::spell_names;

#[derive(Clone, Debug, PartialEq)]
pub enum BenchWarning {
    Outliers {
        slow: usize,
        calls: usize,
        slowest: Nanos,
    },
    Drift {
        early: Nanos,
        late: Nanos,
    },
    Interrupted {
        calls: usize,
    },
    SharedProcess,
    UnreadIterator,
    /// A sweep was interrupted.
    RowsMissing {
        missing: usize,
        rows: usize,
    },
    ShortCommand {
        shortest: Nanos,
    },
    /// With the number of nodes of each kind.
    PartialCpuFallback(BTreeMap<String, u64>),
    DecisiveGuesses(Vec<Guess>),
    /// `whose` says which results it concerns, where there are several.
    InputsDiffer {
        whose: Option<String>,
        differences: Vec<String>,
    },
    /// A parameter named `batch` counts no items.
    BatchAsParameter,
    /// CUDA was not asked for, and would not have been used.
    CudaLeftOut {
        model: String,
        why: String,
    },
}

impl BenchWarning {
    pub(super) fn explain(&self) -> Explanation {
        match self {
            Self::Outliers { slow, calls, slowest } => Explanation::new(
                "outliers",
                format!("{slow} of {calls} calls were far slower than the rest, up to {slowest}."),
            )
            .remedy("Go by the median, or try a quieter machine."),
            Self::Drift { early, late } => {
                Explanation::new("drift", format!("The calls took {early} at first and {late} at the end."))
                    .remedy("Warm up for longer, and look for heat or other load.")
            }
            Self::Interrupted { calls } => {
                Explanation::new("interrupted", format!("It was interrupted; the figures are from {calls} calls."))
            }
            Self::SharedProcess => Explanation::new(
                "shared_process",
                "These rows share one process's memory, so each peak includes what the others hold.",
            )
            .remedy("`vramark bench` gives each row a process of its own."),
            Self::UnreadIterator => Explanation::new(
                "unread_iterator",
                "The call returned an iterator that was not read, so its work may not be in the time.",
            )
            .remedy("Return a generator that yields from it, or read it in the call."),
            Self::RowsMissing { missing, rows } => Explanation::new(
                "rows_missing",
                format!("It was interrupted, and {missing} of its {rows} rows never ran."),
            ),
            Self::ShortCommand { shortest } => Explanation::new(
                "short_command",
                format!("It takes less than {shortest}, so the start of its shell blurs its time."),
            )
            .remedy("Check that it does its work, and give it more."),
            Self::PartialCpuFallback(nodes) => explain_fallback(nodes),
            Self::DecisiveGuesses(guesses) => explain_guesses(guesses),
            Self::InputsDiffer { whose, differences } => {
                let whose = whose.as_ref().map(|whose| format!(" of {whose}")).unwrap_or_default();
                let cause = format!("The inputs{whose} differ, so the work may too: {}.", spell_names(differences));
                Explanation::new("inputs_differ", cause).remedy("Measure them with the same options.")
            }
            Self::BatchAsParameter => {
                Explanation::new("batch_as_parameter", "Each call counts as one item, whatever --param batch is.")
                    .remedy("`--batch` fills in {batch} too, and counts its items.")
            }
            Self::CudaLeftOut { model, why } => {
                Explanation::new("cuda_left_out", format!("{model} was not run on CUDA: {why}."))
            }
        }
    }
}

fn explain_fallback(nodes: &BTreeMap<String, u64>) -> Explanation {
    let mut kinds = Vec::from_iter(nodes);
    kinds.sort_by_key(|&(_, count)| Reverse(count));
    let kinds: Vec<String> = kinds.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    let total = nodes.values().copied().fold(0, u64::saturating_add);
    let cause = format!(
        "{total} of its nodes ran on the CPU, since CUDA did not take them: {}. The time includes them, and their copies.",
        spell_names(&kinds)
    );
    Explanation::new("partial_cpu_fallback", cause)
        .remedy("For a GPU, try the model in fp16, another opset, or a newer ONNX Runtime.")
}

fn explain_guesses(guesses: &[Guess]) -> Explanation {
    let what: Vec<String> = guesses.iter().map(|guess| guess.what.clone()).collect();
    let mut flags: Vec<String> = guesses.iter().map(|guess| guess.flag.clone()).collect();
    flags.dedup();
    Explanation::new("guessed_inputs", format!("A guess probably decides the time: {}.", spell_names(&what)))
        .remedy(format!("Give your own with {}.", spell_names(&flags)))
}
