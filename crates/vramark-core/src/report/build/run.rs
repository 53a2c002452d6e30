//! The report of one run, block or log: the figures first, then the phases, then advice and the verdict.

use super::{bench, budget, gpu, job, lines, phases};
use crate::analysis::Analysis;
use crate::job::Job;
use crate::report::layout::clip;
use crate::report::model::{ChartSet, Data, Fact, Gist, Group, Headline, Report, Role, Section, Statement};
use crate::report::table::Look;
use crate::summary::{Gpu, Summary};
use crate::warning::{RunWarning, Warning};
use crate::words::{known, range};
use crate::{Bytes, Nanos};

pub fn run(analysis: &Analysis) -> Report<'_> {
    let summary = &analysis.summary;
    if let Some(estimate) = &summary.estimate {
        return super::estimate(summary, estimate, None);
    }
    let mut sections = vec![
        Section::Charts(vec![ChartSet::of_one(summary.subject(), analysis)]),
        Section::Figures(figures(analysis)),
        Section::Table(phases::of_program(summary)),
    ];
    if !summary.worker_ranks.is_empty() {
        let workers = Job::new(&[("", summary)], &[]);
        sections.push(Section::Table(job::ranks(&workers, Look::Inset)));
        sections.push(Section::Table(phases::of_members("The workers' phases", &workers, Look::Inset)));
    }
    sections.extend(lines::sections(&[(None, summary)]));
    sections.push(Section::Statements(statements(summary)));
    let headline =
        Headline { subject: summary.subject(), outcome: outcome(summary), gist: Some(gist(summary)), is_minor: false };
    Report::new(headline, sections, Data::Summaries(vec![summary]))
}

/// How it ended and how long it took, unless that is unknown.
fn outcome(summary: &Summary) -> Option<String> {
    let time = Nanos::from_seconds(summary.seconds?);
    let is_running = summary.warnings.iter().any(|warning| matches!(warning, Warning::Run(RunWarning::StillRunning)));
    Some(match (summary.exit_code, &summary.exception) {
        (Some(code), _) => format!("exit {code} in {time}"),
        (_, Some(exception)) => format!("{} after {time}", clip(exception, 40)),
        _ if is_running => format!("still running after {time}"),
        _ if !summary.complete => format!("cut short after {time}"),
        _ => time.to_string(),
    })
}

fn gist(summary: &Summary) -> Gist {
    let main = match summary.fullest_gpu() {
        Some(Gpu { peak_bytes: Some(_), .. }) if !summary.seen_on_gpu => "Not seen on a GPU".into(),
        Some(gpu @ Gpu { peak_bytes: Some(peak), .. }) => {
            format!("Peak GPU memory: {peak} on {}{}", gpu.label(), gpu::moment_of_peak(gpu))
        }
        _ => "Peak GPU memory: unknown".into(),
    };
    let host = summary.host_peak_bytes.map(|host| format!("host memory {host}"));
    let says_how_it_ended = summary.exit_code.is_some() || summary.exception.is_some() || !summary.complete;
    let outcome =
        outcome(summary).map(|outcome| if says_how_it_ended { outcome } else { format!("measured for {outcome}") });
    Gist { main, details: host.into_iter().chain(outcome).collect() }
}

fn figures(analysis: &Analysis) -> Vec<Group> {
    let summary = &analysis.summary;
    let mut groups = Vec::new();
    if let Some(benchmark) = &summary.benchmark {
        groups.push(bench::latency(benchmark));
    }
    let mut unused = Vec::new();
    for (position, gpu) in summary.gpus.iter().enumerate() {
        let may_be_here = gpu.has_wider_bound() && summary.seen_on_gpu && summary.peak_bytes == Some(Bytes::ZERO);
        if summary.gpus.len() > 1 && gpu.peak_bytes == Some(Bytes::ZERO) && gpu.refusals.is_empty() && !may_be_here {
            unused.push(gpu.label());
        } else {
            groups.push(gpu::figures(summary, gpu, analysis.timelines.get(position)));
        }
    }
    let facts = of_whole_program(summary, &unused);
    if !facts.is_empty() {
        groups.push(Group { facts, ..Group::default() });
    }
    groups
}

fn of_whole_program(summary: &Summary, unused_gpus: &[String]) -> Vec<Fact> {
    let mut facts = Vec::new();
    if !unused_gpus.is_empty() {
        facts.push(Fact::new("Not seen on", unused_gpus.join(", ")));
    }
    if summary.gpus.is_empty() {
        facts.push(Fact::new("GPU", "unknown"));
    } else if summary.all_gpus_peak_bytes > summary.peak_bytes {
        facts.push(Fact::new("All GPUs", known(summary.all_gpus_peak_bytes)).note("at one moment"));
    }
    if let Some(torch) = summary.torch {
        let allocated = range(torch.allocated_peak_bytes, torch.allocated_peak_at_most_bytes);
        let reserved = range(torch.reserved_peak_bytes, torch.reserved_peak_at_most_bytes);
        facts.push(Fact::new("PyTorch", format!("{allocated} allocated, {reserved} reserved")));
    }
    if let Some(host) = summary.host_peak_bytes {
        facts.push(Fact::new("Host", host));
    }
    facts
}

fn statements(summary: &Summary) -> Vec<Statement> {
    let mut statements = Vec::new();
    if let Some(benchmark) = &summary.benchmark {
        statements.extend(benchmark.notes.iter().map(|note| Statement::new(Role::Note, note)));
    }
    statements.extend(budget::other_warnings(summary).map(Statement::from));
    if let Some((verdict, sentence)) = budget::sentence(summary) {
        statements.push(Statement::answer(verdict.into(), sentence));
    }
    statements
}
