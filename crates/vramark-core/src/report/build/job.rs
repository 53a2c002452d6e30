//! The report of several runs: a job, which stays short however many ranks there are, or a history.

use std::collections::BTreeMap;

use super::gpu::moment_of_peak;
use super::{budget, history, lines, phases};
use crate::analysis::Analysis;
use crate::job::{Job, Member, spell};
use crate::report::model::{ChartSet, Data, Headline, Report, Role, Section, Statement, Tone};
use crate::report::table::{Look, Table};
use crate::summary::{Budget, Summary};
use crate::warning::Warning;
use crate::words::{known, plural};
use crate::{Bytes, Nanos, Verdict};

const MAX_RANKS: usize = 16;
const MAX_WARNINGS: usize = 16;

/// `analyses` are those whose summaries make the job, in the same order.
pub fn job<'a>(job: &'a Job<'a>, analyses: &'a [Analysis]) -> Report<'a> {
    let (mut answer, mut sections) = if job.is_history() {
        (history::answer(job), vec![Section::Bars(history::chart(job)), Section::Table(history::table(job))])
    } else {
        let answer = [nearest_to_running_out(job)].into_iter().chain(imbalance(job));
        (answer.collect(), vec![Section::Table(ranks(job, Look::Main))])
    };
    answer.extend(endings(job));
    answer.extend(job.budget.map(|budget| verdict(job, budget)));
    let mut remarks = Vec::new();
    for statement in job.warnings.iter().take(MAX_WARNINGS).map(Statement::from).chain(members_warnings(job)) {
        match statement.role {
            Role::Finding | Role::BlindSpot => answer.push(statement),
            _ => remarks.push(statement),
        }
    }
    sections.insert(0, Section::Statements(answer));
    sections.push(Section::Table(phases::of_members("Phases", job, Look::Main)));
    sections.push(Section::Table(phases::of_launchers(job)));
    let charts = charts(job, analyses);
    let named: Vec<_> = charts.iter().map(|set| (Some(set.title.clone()), &set.runs[0].analysis.summary)).collect();
    sections.push(Section::Charts(charts));
    sections.extend(lines::sections(&named));
    sections.push(Section::Statements(remarks));
    Report::new(Headline { subject: subject(job, analyses), ..Headline::default() }, sections, Data::Job(job))
}

fn subject(job: &Job, analyses: &[Analysis]) -> String {
    match analyses.first() {
        Some(first) if job.ranks.iter().all(|member| member.rank.is_some()) => {
            format!("{} of {}", plural(job.ranks.len(), "rank", "ranks"), first.summary.subject())
        }
        _ => plural(analyses.len(), "run", "runs"),
    }
}

pub fn ranks(job: &Job, look: Look) -> Table {
    let has_several_recordings = job.ranks.iter().any(|member| member.result > 0);
    let verdict = |member: &Member| match member.summary.failure() {
        Some(_) if member.summary.worker_ranks.is_empty() => Some(Verdict::Fail),
        _ => member.verdict().filter(|&verdict| verdict == Verdict::Fail || has_several_recordings),
    };
    let mut table = Table::of_judged("Ranks, fullest first", &job.ranks, MAX_RANKS, verdict)
        .words("", |member| Some(&member.label));
    if has_several_recordings {
        table = table.words("host", |member| member.host);
    }
    table = table
        .words("GPU", |member| member.gpus.first().map(|(gpu, _)| gpu.label()))
        .figures("peak", |member| Some(known(member.peak_bytes)))
        .figures("least free", |member| member.min_free_bytes);
    if has_several_recordings {
        table = table
            .figures("time", |member| member.summary.seconds.map(Nanos::from_seconds))
            .figures("end", |member| Some(ending(member.summary)))
            .figures("budget", |member| member.verdict().map(budget::word));
    }
    table.finish(look)
}

pub fn ending(summary: &Summary) -> String {
    match (&summary.exception, summary.exit_code) {
        (Some(exception), _) => exception.clone(),
        (_, Some(code)) => format!("exit {code}"),
        _ if summary.complete => "complete".into(),
        _ => "cut short".into(),
    }
}

fn nearest_to_running_out(job: &Job) -> Statement {
    let Some((member, (gpu, peak))) = job.ranks.first().and_then(|member| Some((member, member.gpus.first()?))) else {
        return Statement::answer(Tone::Caution, "None of them was seen on a GPU.");
    };
    let mut text = format!("Nearest to running out: {}, with {peak} on {}", member.label, gpu.label());
    if let Some(host) = member.host {
        text += &format!(" of {host}");
    }
    if let Some(free) = member.min_free_bytes {
        text += &format!(", which had {free} left");
    }
    // The peak of a GPU that ranks share need not be this rank's.
    if gpu.peak_bytes == Some(*peak) {
        text += &moment_of_peak(gpu);
    }
    Statement::answer(Tone::Plain, text + ".")
}

fn imbalance(job: &Job) -> Option<Statement> {
    let peaks = job.ranks.iter().filter_map(|member| Some((member.peak_bytes?, &member.label)));
    let (least, lowest) = peaks.clone().min()?;
    let (most, highest) = peaks.max()?;
    let text = match job.imbalance_bytes? {
        Bytes::ZERO => format!("No imbalance: every peak is {most}."),
        gap => format!("Imbalance: {gap}, from {least} ({lowest}) to {most} ({highest})."),
    };
    Some(Statement::answer(Tone::Plain, text))
}

/// The members for which `test` holds, in a few words, unless there are none.
fn who(job: &Job, test: impl Fn(&Member) -> bool) -> Option<String> {
    let members: Vec<&Member> = job.members().into_iter().filter(|member| test(member)).collect();
    (!members.is_empty()).then(|| spell(&members))
}

fn endings(job: &Job) -> Vec<Statement> {
    let mut statements = Vec::new();
    if let Some(failed) = who(job, |member| member.summary.failure().is_some()) {
        statements.push(Statement::answer(Tone::Bad, format!("Failed: {failed}.")));
    }
    if let Some(cut_short) = who(job, |member| !member.summary.complete) {
        statements.push(Statement::answer(Tone::Caution, format!("Cut short: {cut_short}.")));
    }
    statements
}

fn verdict(job: &Job, Budget { bytes, verdict }: Budget) -> Statement {
    let shares_verdict = |member: &Member| member.summary.budget.is_some_and(|own| own.verdict == verdict);
    let concerned = who(job, shares_verdict).unwrap_or("what is missing".into());
    let text = match verdict {
        Verdict::Pass => match who(job, |member| member.summary.budget.is_none()) {
            None => format!("Each is within the budget of {bytes}."),
            Some(rest) => format!("Within the budget of {bytes}: {concerned}. None was set for {rest}."),
        },
        Verdict::Fail => {
            // Workers that share a GPU can be over it together while none is alone.
            let over_alone = who(job, |member| member.verdict() == Some(Verdict::Fail));
            format!("Over the budget of {bytes}: {}.", over_alone.unwrap_or(concerned))
        }
        Verdict::Inconclusive => format!("The budget of {bytes} could not be judged for {concerned}."),
    };
    Statement::answer(verdict.into(), text)
}

/// The members that have one kind of warning, and the warning of the fullest.
struct Alike<'a> {
    warning: &'a Warning,
    members: Vec<&'a Member<'a>>,
}

/// Each kind of warning once, unless the job as a whole has that kind.
fn members_warnings(job: &Job) -> Vec<Statement> {
    let mut kinds: BTreeMap<&str, Alike> = BTreeMap::new();
    for member in job.members() {
        for warning in &member.summary.warnings {
            let alike = kinds.entry(warning.code()).or_insert(Alike { warning, members: Vec::new() });
            if alike.members.last().is_none_or(|&last| !std::ptr::eq(last, member)) {
                alike.members.push(member);
            }
        }
    }
    for warning in &job.warnings {
        kinds.remove(warning.code());
    }
    kinds.values().take(MAX_WARNINGS).map(Alike::statement).collect()
}

impl Alike<'_> {
    fn statement(&self) -> Statement {
        let quoted_result = self.members[0].result;
        let (quoted, others): (Vec<_>, Vec<_>) = self.members.iter().partition(|member| member.result == quoted_result);
        let mut statement = Statement::from(self.warning);
        statement.text = format!("{}: {}", spell(&quoted), statement.text);
        if !others.is_empty() {
            statement.text += &format!(" There is one like it for {}.", spell(&others));
        }
        statement
    }
}

/// A set for each recording, in the order of its members.
fn charts<'a>(job: &Job, analyses: &'a [Analysis]) -> Vec<ChartSet<'a>> {
    let mut order = Vec::new();
    let mut members_of: Vec<Vec<&Member>> = vec![Vec::new(); analyses.len()];
    for member in job.members() {
        if members_of[member.result].is_empty() {
            order.push(member.result);
        }
        members_of[member.result].push(member);
    }
    order.into_iter().map(|result| ChartSet::of_one(spell(&members_of[result]), &analyses[result])).collect()
}
