//! The terminal report: the answer first, then the evidence, then advice.

use anstyle::Style;

use super::document::indented;
use super::layout::{BAD, BOLD, CAUTION, DIM, WIDTH, clip, pad, printable, table, wrap};
use crate::analysis::{Analysis, Series};
use crate::recording::{RefusedBy, Torch};
use crate::summary::{Gpu, Method, Phase, Summary, flatten};
use crate::units::three_digits;
use crate::warning::Warning;
use crate::words::plural;
use crate::{Bytes, Nanos, Verdict};

/// Where the right-hand column starts.
const RIGHT: usize = 56;
const MAX_PROCESSES: usize = 8;
const MAX_PHASES: usize = 40;

struct Page {
    text: String,
    color: bool,
}

impl Page {
    fn paint(&self, style: Style, text: &str) -> String {
        super::layout::paint(self.color, style, text)
    }

    fn line(&mut self, text: impl AsRef<str>) {
        self.text += text.as_ref().trim_end();
        self.text.push('\n');
    }

    fn row(&mut self, label: &str, figure: &str, rest: &str) {
        self.line(format!("  {label:<10}{}{rest}", pad(figure, 10)));
    }
}

pub fn render(analysis: &Analysis, color: bool) -> String {
    let summary = &analysis.summary;
    let mut page = Page { text: String::new(), color };
    let subject = pad(&clip(&summary.subject(), RIGHT - 11), RIGHT - 9);
    page.line(format!("{}  {subject}{}", page.paint(BOLD, "vramark"), outcome(summary).unwrap_or_default()));
    page.line("");

    if let Some(bench) = &summary.benchmark {
        page.line("Latency");
        super::bench::lines(bench).iter().for_each(|(label, figure, rest)| page.row(label, figure, rest));
    }
    let idle = |gpu: &Gpu| gpu.peak_bytes == Some(Bytes::ZERO) && gpu.refusals.is_empty() && summary.gpus.len() > 1;
    for (gpu, timeline) in summary.gpus.iter().zip(&analysis.timelines).filter(|(gpu, _)| !idle(gpu)) {
        gpu_block(&mut page, summary, gpu, &timeline.held);
    }
    let unused: Vec<_> = summary.gpus.iter().filter(|gpu| idle(gpu)).map(Gpu::label).collect();
    if !unused.is_empty() {
        page.line(format!("Not seen on {}", wrap(&unused.join(", "), 12)));
    }
    if summary.gpus.is_empty() {
        page.line("GPU         unknown");
    } else if summary.all_gpus_peak_bytes > summary.peak_bytes {
        page.line(format!("All GPUs    {}  at one moment", known(summary.all_gpus_peak_bytes)));
    }
    if let Some(torch) = &summary.torch {
        let reserved = bounded(torch.reserved_peak_bytes, torch.reserved_peak_at_most_bytes);
        page.line(format!("PyTorch     {} allocated, {reserved} reserved", allocated(torch)));
    }
    if let Some(host) = summary.host_peak_bytes {
        page.line(format!("Host        {host}"));
    }
    let of_workers = super::job::tables_of_workers(summary);
    if summary.benchmark.is_none() {
        phases(&mut page, summary.phases.iter().filter(|phase| phase.rank.is_none()));
    }
    for table in of_workers.iter().flatten().flatten() {
        page.line("");
        super::terminal::columns(table, color).iter().for_each(|line| page.line(format!("  {line}")));
    }
    advice(&mut page, summary);
    page.text
}

/// How it ended and how long it took, unless that is unknown.
pub fn outcome(summary: &Summary) -> Option<String> {
    let time = Nanos::from_seconds(summary.seconds?);
    Some(match (summary.exit_code, &summary.exception) {
        (Some(code), _) => format!("exit {code} in {time}"),
        (_, Some(exception)) => format!("{} after {time}", clip(exception, 40)),
        _ if !summary.complete => format!("cut short after {time}"),
        _ => time.to_string(),
    })
}

/// A figure, or the word for its absence.
pub fn known(bytes: Option<Bytes>) -> String {
    bytes.map_or("unknown".into(), |bytes| bytes.to_string())
}

fn bounded(least: Bytes, most: Option<Bytes>) -> String {
    match most {
        Some(most) if most == least => least.to_string(),
        Some(most) => format!("{least} to {most}"),
        None => format!("{least} or more"),
    }
}

pub fn allocated(torch: &Torch) -> String {
    bounded(torch.allocated_peak_bytes, torch.allocated_peak_at_most_bytes)
}

fn gpu_block(page: &mut Page, summary: &Summary, gpu: &Gpu, held: &Series) {
    let title = clip(&format!("{}  {}", gpu.label(), gpu.name.as_deref().unwrap_or_default()), RIGHT - 2);
    page.line(pad(&title, RIGHT) + &gpu.total_bytes.map(|total| total.to_string()).unwrap_or_default());
    let (Some(peak), Some(method)) = (gpu.peak_bytes, gpu.method) else { return page.row("peak", "unknown", "") };

    let when = gpu.peak_at_seconds.filter(|_| peak > Bytes::ZERO).map(|at| match at {
        ..0.0005 => "at start".into(),
        _ => format!("at {}", Nanos::from_seconds(at)),
    });
    let pace = summary
        .sampling
        .interval_seconds
        .filter(|_| method != Method::Traced)
        .map(|interval| format!(", every {}", Nanos::from_seconds(interval)));
    let how = page.paint(DIM, &format!("{}{}", Method::words(method), pace.unwrap_or_default()));
    let figure = page.paint(BOLD, &format!("{peak:<10}"));
    let when = when.unwrap_or_default() + " ";
    page.line(format!("  peak      {figure}{when:<12}{}  {how}", sparkline(held, peak, 20)));

    if let Some(at_most) = gpu.peak_at_most_bytes.filter(|_| gpu.has_wider_bound()) {
        page.row("at most", &at_most.to_string(), "with all that could be the program's");
    }
    traced_rows(page, summary, gpu);
    counted_rows(page, gpu);
    if let Some(start) = gpu.start_bytes.filter(|&start| start > Bytes::ZERO) {
        page.row("start", &start.to_string(), &format!("then grew by {}", peak - start));
    }
    if gpu.processes.len() > 1 {
        for process in gpu.processes.iter().take(MAX_PROCESSES) {
            let name = clip(process.name.as_deref().unwrap_or_default(), 40);
            let rank = process.rank.map(|rank| format!("  rank {rank}")).unwrap_or_default();
            page.row("  process", &process.peak_bytes.to_string(), &format!("{:<8}  {name}{rank}", process.pid));
        }
        if gpu.processes.len() > MAX_PROCESSES {
            page.row("", "", &format!("and {} more", gpu.processes.len() - MAX_PROCESSES));
        }
    }
    if let Some(count @ 1..) = gpu.other_processes {
        page.row("others", &known(gpu.others_peak_bytes), &plural(count, "process", "processes"));
    }
    let sensors = [
        gpu.device_utilization_percent.map(|percent| format!("{percent:.0}%")),
        gpu.device_power_watts.map(|watts| format!("{watts:.0} W")),
        gpu.device_energy_joules.map(energy),
        gpu.device_peak_temperature_celsius.map(|celsius| format!("{celsius} °C")),
    ];
    if sensors.iter().any(Option::is_some) {
        page.row("busy", &sensors.iter().flatten().map(|figure| pad(figure, 10)).collect::<String>(), "");
    }
}

/// What it takes to square the peak with Task Manager.
fn counted_rows(page: &mut Page, gpu: &Gpu) {
    if !gpu.is_counted() {
        return;
    }
    let whole = |bytes| format!("all processes {}", known(bytes));
    page.row(
        "dedicated",
        &known(gpu.dedicated_peak_bytes),
        &format!("on the card; {}", whole(gpu.device_dedicated_peak_bytes)),
    );
    page.row(
        "shared",
        &known(gpu.shared_peak_bytes),
        &format!("in system memory; {}", whole(gpu.device_shared_peak_bytes)),
    );
    let reserved = gpu.device_reserved_bytes.map(|bytes| format!(", beside {bytes} reserved by the driver"));
    page.row("NVML", &known(gpu.device_peak_bytes), &format!("the whole card{}", reserved.unwrap_or_default()));
}

fn traced_rows(page: &mut Page, summary: &Summary, gpu: &Gpu) {
    if let (Some(allocated), Some(managed)) = (gpu.traced_peak_bytes, gpu.managed_peak_bytes) {
        let sizes: Vec<_> = gpu
            .largest_allocations
            .iter()
            .take(4)
            .map(|each| match &*each.kind {
                "plain" => each.bytes.to_string(),
                kind => format!("{} {}", each.bytes, clip(kind, 10)),
            })
            .collect();
        page.row(
            "allocated",
            &allocated.to_string(),
            &if sizes.is_empty() { String::new() } else { format!("largest: {}", sizes.join(", ")) },
        );
        page.row("overhead", &known(gpu.overhead_bytes), "context, kernels and rounding");
        if managed > Bytes::ZERO {
            page.row("managed", &managed.to_string(), "on the card or on the host, and not limited");
        }
    }
    summary.limit_bytes.inspect(|limit| page.row("limit", &limit.to_string(), ""));
    for refusal in gpu.refusals.iter().take(MAX_PROCESSES) {
        let by = if refusal.by == RefusedBy::Limit { "the limit" } else { "the driver" };
        let size = if refusal.bytes == Bytes::ZERO { "a context".into() } else { refusal.bytes.to_string() };
        page.row("refused", &size, &format!("by {by}, with {} held", refusal.held_bytes));
    }
    if gpu.refusals.len() > MAX_PROCESSES {
        page.row("", "", &format!("and {} more, in the JSON", gpu.refusals.len() - MAX_PROCESSES));
    }
}

fn energy(joules: f64) -> String {
    match joules {
        ..999.5 => format!("{} J", three_digits(joules)),
        ..999_500.0 => format!("{} kJ", three_digits(joules / 1e3)),
        _ => format!("{} MJ", three_digits(joules / 1e6)),
    }
}

/// The highest value in each of `width` stretches of time, as a share of `top`.
pub fn sparkline(series: &Series, top: Bytes, width: usize) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let bar = |high: u64| BARS[((high as f64 / top.0.max(1) as f64 * 7.0).round() as usize).min(7)];
    series.ranges(width).iter().map(|range| range.map_or(' ', |range| bar(range.high))).collect()
}

fn phases<'a>(page: &mut Page, phases: impl Iterator<Item = &'a Phase>) {
    let phases: Vec<_> = phases.flat_map(|top| flatten(std::slice::from_ref(top))).collect();
    let tensors = if phases.iter().any(|(_, phase)| phase.torch.is_some()) { "allocated" } else { "" };
    let mut rows = vec![["phase  ", "calls", "time", "peak", tensors].map(String::from).to_vec()];
    rows.extend(phases.iter().map(|(path, phase)| {
        let (time, tensors) = (Nanos::from_seconds(phase.seconds), phase.torch.as_ref().map(allocated));
        vec![
            clip(&indented(path), 40),
            phase.calls.to_string(),
            time.to_string(),
            known(phase.peak_bytes),
            tensors.unwrap_or_default(),
        ]
    }));
    if rows.len() == 1 {
        return;
    }
    let more = rows.split_off(rows.len().min(MAX_PHASES + 1)).len();
    page.line("");
    for (number, line) in table(&rows, "<<<<<", 3).iter().enumerate() {
        page.line(format!("  {}", page.paint(if number == 0 { DIM } else { Style::new() }, line)));
    }
    if more > 0 {
        page.line(format!("  and {more} more, in the JSON"));
    }
}

fn advice(page: &mut Page, summary: &Summary) {
    let notes = summary.benchmark.iter().flat_map(|bench| &bench.notes);
    let mut lines: Vec<_> = notes.map(|note| format!("note:    {}", wrap(&printable(note), 9))).collect();
    for warning in summary.warnings.iter().filter(|warning| !matches!(warning, Warning::BudgetInconclusive(_))) {
        let label = if matches!(warning, Warning::Finding(_)) {
            page.paint(BAD, "finding:")
        } else {
            page.paint(CAUTION, "warning:")
        };
        lines.push(format!("{label} {}", wrap(&printable(&warning.message()), 9)));
    }
    if let Some((verdict, sentence)) = budget_sentence(summary) {
        lines.push(page.paint(super::terminal::style(verdict.into()), &wrap(&clip(&sentence, 4 * WIDTH), 0)));
    }
    if !lines.is_empty() {
        page.line("");
        lines.iter().for_each(|line| page.line(line));
    }
}

/// The verdict on the budget, in words.
pub fn budget_sentence(summary: &Summary) -> Option<(Verdict, String)> {
    let budget = summary.budget?;
    let sentence = match budget.verdict {
        Verdict::Pass => {
            let spare = budget.bytes - summary.peak_at_most_bytes?;
            format!("Within the budget of {}, with {spare} to spare.", budget.bytes)
        }
        Verdict::Fail => {
            let peak = summary.peak_bytes?;
            format!("Over the budget of {} by {}: the peak was {peak}.", budget.bytes, peak - budget.bytes)
        }
        Verdict::Inconclusive => {
            summary.warnings.iter().find(|warning| matches!(warning, Warning::BudgetInconclusive(_)))?.message()
        }
    };
    Some((budget.verdict, sentence))
}
