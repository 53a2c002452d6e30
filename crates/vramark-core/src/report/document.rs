//! What a report says, apart from its form. Markdown, HTML and CSV each render a document.

use serde_json::{Map, Value};

use super::layout::printable;
use super::text::{allocated, budget_sentence, known, outcome};
use super::{bench, csv};
use crate::analysis::Analysis;
use crate::summary::{Gpu, Phase, Summary, flatten};
use crate::warning::Warning;
use crate::words::plural;
use crate::{Bytes, Nanos, Verdict};

/// The most rows of processes, or of phases.
const MAX_ROWS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Plain,
    Caution,
    Good,
    Bad,
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Good,
            Verdict::Fail => Self::Bad,
            Verdict::Inconclusive => Self::Caution,
        }
    }
}

pub struct Table {
    pub title: &'static str,
    /// The headings, and then the rows. A first cell may be indented with spaces.
    pub rows: Vec<Vec<String>>,
    /// How many columns, from the left, hold words. The rest hold figures.
    pub words: usize,
}

/// Its strings hold users' text as it came: each form must escape them.
#[derive(Default)]
pub struct Document<'a> {
    pub title: String,
    pub answer: Vec<(Tone, String)>,
    pub tables: Vec<Table>,
    pub remarks: Vec<(Tone, String)>,
    /// What there is to draw, each with its label.
    pub runs: Vec<(String, &'a Analysis)>,
    /// The runs share their charts.
    pub overlaid: bool,
    /// Flat rows of plain values, for CSV.
    pub records: Vec<Map<String, Value>>,
}

type Cells = Vec<Vec<Option<String>>>;

impl Table {
    /// Leaves out the columns that no row has, and the rows past a readable number. Without rows there is no table.
    pub fn new(title: &'static str, headings: &[&str], words: usize, cells: Cells) -> Option<Self> {
        Self::of_first(MAX_ROWS, title, headings, words, cells)
    }

    pub fn of_first(
        most: usize,
        title: &'static str,
        headings: &[&str],
        words: usize,
        mut cells: Cells,
    ) -> Option<Self> {
        let more = cells.split_off(cells.len().min(most)).len();
        let used: Vec<usize> = (0..headings.len()).filter(|&at| cells.iter().any(|row| row[at].is_some())).collect();
        let mut rows = vec![used.iter().map(|&at| headings[at].to_owned()).collect::<Vec<_>>()];
        rows.extend(cells.iter().map(|row| used.iter().map(|&at| row[at].clone().unwrap_or("-".into())).collect()));
        if more > 0 {
            let rest = std::iter::repeat_n(String::new(), used.len().saturating_sub(1));
            rows.push([format!("{more} more")].into_iter().chain(rest).collect());
        }
        (rows.len() > 1).then(|| Self { title, rows, words: used.iter().filter(|&&at| at < words).count() })
    }
}

pub fn size(bytes: Option<Bytes>) -> Option<String> {
    bytes.map(|bytes| bytes.to_string())
}

pub fn time(seconds: f64) -> Option<String> {
    Some(Nanos::from_seconds(seconds).to_string())
}

/// A phase's name, indented by its depth.
pub fn indented(path: &[&str]) -> String {
    "  ".repeat(path.len().saturating_sub(1).min(8)) + &printable(path.last().unwrap_or(&""))
}

impl<'a> Document<'a> {
    /// The report of one run, block or log.
    pub fn of(analysis: &'a Analysis) -> Self {
        let summary = &analysis.summary;
        let fullest = summary.gpus.iter().rev().max_by_key(|gpu| gpu.peak_bytes);
        let peak = match fullest.and_then(|gpu| Some((gpu, gpu.peak_bytes?))) {
            Some(_) if !summary.seen_on_gpu => "Not seen on a GPU".into(),
            Some((gpu, peak)) => format!("Peak GPU memory: {peak} on {}", gpu.label()),
            None => "Peak GPU memory: unknown".into(),
        };
        let host = summary.host_peak_bytes.map(|host| format!("host memory {host}"));
        let facts: Vec<_> = [Some(peak), host, outcome(summary)].into_iter().flatten().collect();
        let mut answer = vec![(Tone::Plain, facts.join("; ") + ".")];
        answer.extend(budget_sentence(summary).map(|(verdict, sentence)| (verdict.into(), sentence)));

        let warnings = summary.warnings.iter().filter(|warning| !matches!(warning, Warning::BudgetInconclusive(_)));
        let (findings, warnings): (Vec<_>, Vec<_>) =
            warnings.partition(|warning| matches!(warning, Warning::Finding(_)));
        answer.extend(findings.iter().map(|finding| (Tone::Bad, finding.message())));
        let notes = summary.benchmark.iter().flat_map(|bench| &bench.notes).map(|note| (Tone::Plain, note.clone()));
        let latency = summary.benchmark.as_ref().map(|_| benchmark_table(&[summary]));
        let [ranks, phases] = super::job::tables_of_workers(summary).unwrap_or_else(|| [None, phases(summary)]);
        Self {
            title: summary.subject(),
            answer,
            tables: [latency, gpus(summary), counted(summary), ranks, phases, processes(summary)]
                .into_iter()
                .flatten()
                .collect(),
            remarks: notes.chain(warnings.iter().map(|warning| (Tone::Caution, warning.message()))).collect(),
            runs: vec![(summary.subject(), analysis)],
            overlaid: false,
            records: csv::records(summary),
        }
    }

    /// `shared` has the notes that concern the rows together.
    pub fn of_benchmarks(rows: &'a [Analysis], shared: &[Warning]) -> Self {
        let summaries: Vec<&Summary> = rows.iter().map(|row| &row.summary).collect();
        let timed = summaries.iter().filter_map(|&summary| {
            let bench = summary.benchmark.as_ref().filter(|bench| bench.error.is_none())?;
            Some((summary, bench.latency_seconds?.mean, bench.items_per_second?))
        });
        let fastest = timed.max_by(|a, b| a.2.total_cmp(&b.2)).map(|(summary, mean, _)| {
            let (name, mean, peak) = (summary.label(), Nanos::from_seconds(mean), known(summary.peak_bytes));
            let lead = if rows.len() > 1 { "The most items a second: " } else { "" };
            (Tone::Plain, format!("{lead}{name}, at {mean} a call. Its peak GPU memory: {peak}."))
        });
        let (answer, remarks): (Vec<_>, _) = bench::remarks(&summaries, shared)
            .into_iter()
            .partition(|(tone, _)| matches!(tone, Tone::Good | Tone::Bad));
        Self {
            title: plural(rows.len(), "benchmark", "benchmarks"),
            answer: fastest.into_iter().chain(answer).collect(),
            tables: vec![benchmark_table(&summaries)],
            remarks,
            runs: rows.iter().map(|row| (row.summary.label(), row)).collect(),
            overlaid: false,
            records: summaries.into_iter().flat_map(csv::records).collect(),
        }
    }
}

pub fn benchmark_table(summaries: &[&Summary]) -> Table {
    let rows = bench::cells(summaries);
    Table { title: "Latency", words: 1 + usize::from(rows[0].contains(&"device".into())), rows }
}

fn gpus(summary: &Summary) -> Option<Table> {
    let row = |gpu: &Gpu| {
        vec![
            Some(format!("{} {}", gpu.label(), gpu.name.as_deref().unwrap_or_default())),
            gpu.method.map(|method| crate::summary::Method::words(method).into()),
            Some(known(gpu.peak_bytes)),
            size(gpu.peak_at_most_bytes.filter(|_| gpu.has_wider_bound())),
            gpu.peak_at_seconds.filter(|_| gpu.peak_bytes > Some(Bytes::ZERO)).and_then(time),
            size(gpu.traced_peak_bytes),
            size(gpu.others_peak_bytes),
            size(gpu.min_free_bytes),
            size(gpu.total_bytes),
            gpu.device_utilization_percent.map(|percent| format!("{percent:.0}%")),
        ]
    };
    let headings = ["GPU", "method", "peak", "at most", "at", "allocated", "others", "least free", "card", "busy"];
    Table::new("GPUs", &headings, 2, summary.gpus.iter().map(row).collect())
}

fn counted(summary: &Summary) -> Option<Table> {
    let row = |gpu: &Gpu| {
        let program = [gpu.dedicated_peak_bytes, gpu.shared_peak_bytes, gpu.spilled_bytes];
        let card = [gpu.device_dedicated_peak_bytes, gpu.device_shared_peak_bytes];
        let nvml = [gpu.device_peak_bytes, gpu.device_reserved_bytes];
        [Some(gpu.label())].into_iter().chain(program.into_iter().chain(card).chain(nvml).map(size)).collect()
    };
    let headings = ["GPU", "dedicated", "shared", "spilled", "all dedicated", "all shared", "NVML used", "reserved"];
    let rows = summary.gpus.iter().filter(|gpu| gpu.is_counted()).map(row).collect();
    Table::new("Dedicated and shared memory", &headings, 1, rows)
}

fn phases(summary: &Summary) -> Option<Table> {
    let row = |(path, phase): (Vec<&str>, &Phase)| {
        let (calls, peak) = (phase.calls.to_string(), known(phase.peak_bytes));
        vec![Some(indented(&path)), Some(calls), time(phase.seconds), Some(peak), phase.torch.as_ref().map(allocated)]
    };
    let rows = flatten(&summary.phases).into_iter().map(row).collect();
    Table::new("Phases", &["phase", "calls", "time", "peak", "PyTorch allocated"], 1, rows)
}

fn processes(summary: &Summary) -> Option<Table> {
    let rows = summary.gpus.iter().flat_map(|gpu| {
        gpu.processes.iter().map(|process| {
            let pid = process.pid.to_string();
            vec![
                process.name.clone(),
                Some(gpu.label()),
                process.rank.map(|rank| rank.to_string()),
                Some(pid),
                size(Some(process.peak_bytes)),
            ]
        })
    });
    Table::new("Processes", &["process", "GPU", "rank", "PID", "peak"], 2, rows.collect())
}
