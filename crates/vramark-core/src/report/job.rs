//! A job as a document, which stays short however many ranks there are.

use std::collections::{BTreeMap, HashMap};

use super::csv;
use super::document::{Document, Table, Tone, indented, size, time};
use super::text::known;
use crate::Verdict;
use crate::analysis::Analysis;
use crate::job::{Job, Member, spell};
use crate::summary::{Phase, Summary, flatten};
use crate::warning::Warning;
use crate::words::plural;

/// The most ranks that get a row, and the most that get a column.
const ROWS: usize = 16;
const COLUMNS: usize = 4;

fn ending(summary: &Summary) -> String {
    match (&summary.exception, summary.exit_code) {
        (Some(exception), _) => exception.clone(),
        (_, Some(code)) => format!("exit {code}"),
        _ => if summary.complete { "complete" } else { "cut short" }.into(),
    }
}

/// The tables of ranks and of phases, for a run that had a launcher inside it.
pub fn tables_of_workers(summary: &Summary) -> Option<[Option<Table>; 2]> {
    let job = (!summary.worker_ranks.is_empty()).then(|| Job::new(&[("", summary)], &[]))?;
    Some([ranks_table(&job), phases_table(&job)])
}

fn ranks_table(job: &Job) -> Option<Table> {
    let several = job.ranks.iter().any(|member| member.result > 0);
    let row = |member: &Member| {
        let summary = member.summary;
        let verdict = member.verdict().map(|verdict| match verdict {
            Verdict::Fail => "OVER",
            Verdict::Pass => "within",
            Verdict::Inconclusive => "not judged",
        });
        vec![
            Some(member.label.clone()),
            member.host.filter(|_| several).map(String::from),
            member.gpus.first().map(|(gpu, _)| gpu.label()),
            Some(known(member.peak_bytes)),
            size(member.min_free_bytes),
            summary.seconds.filter(|_| several).and_then(time),
            several.then(|| ending(summary)),
            verdict.filter(|_| several).map(String::from),
        ]
    };
    let headings = ["", "host", "GPU", "peak", "least free", "time", "end", "budget"];
    Table::of_first(ROWS, "Ranks, fullest first", &headings, 3, job.ranks.iter().map(row).collect())
}

/// A few ranks get a column each. For more, it gives each phase's spread.
fn phases_table(job: &Job) -> Option<Table> {
    let mut members: Vec<&Member> = job.ranks.iter().collect();
    members.sort_by_key(|member| (member.rank, member.result));
    let (mut phases, mut places) = (Vec::<(Vec<&str>, Vec<(usize, &Phase)>)>::new(), HashMap::new());
    for (column, member) in members.iter().enumerate() {
        for (path, phase) in flatten(&member.phases) {
            let place = *places.entry(path.clone()).or_insert(phases.len());
            phases.extend((place == phases.len()).then_some((path, Vec::new())));
            phases[place].1.push((column, phase));
        }
    }
    // A phase that only later ranks have goes under its parent.
    phases.sort_by_cached_key(|(path, _)| (1..=path.len()).map(|depth| places[&path[..depth]]).collect::<Vec<_>>());
    let row = |(path, calls): &(Vec<&str>, Vec<(usize, &Phase)>)| {
        let mut row = vec![Some(indented(path))];
        if members.len() <= COLUMNS {
            let own = |column| calls.iter().find(|&&(at, _)| at == column).map(|(_, phase)| phase);
            let cell = |phase: &&Phase| Some(format!("{} in {}", known(phase.peak_bytes), time(phase.seconds)?));
            row.extend((0..members.len()).map(|column| own(column).and_then(cell)));
        } else {
            let highest = calls.iter().rev().max_by_key(|(_, phase)| phase.peak_bytes);
            let slowest = calls.iter().rev().max_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds));
            let who = |found: Option<&(usize, &Phase)>| found.map(|&(column, _)| members[column].label.clone());
            row.extend([
                Some(calls.len().to_string()),
                size(calls.iter().filter_map(|(_, phase)| phase.peak_bytes).min()),
            ]);
            row.extend([highest.map(|(_, phase)| known(phase.peak_bytes)), who(highest)]);
            row.extend([slowest.and_then(|(_, phase)| time(phase.seconds)), who(slowest)]);
        }
        row
    };
    let headings: Vec<&str> = match members.len() {
        ..=COLUMNS => ["phase"].into_iter().chain(members.iter().map(|member| &*member.label)).collect(),
        _ => vec!["phase", "ranks", "lowest", "highest", "on", "slowest", "on"],
    };
    Table::of_first(40, "Phases", &headings, 1, phases.iter().map(row).collect())
}

fn answer(job: &Job) -> Vec<(Tone, String)> {
    let mut answer = Vec::new();
    match job.ranks.first().and_then(|first| Some((first, first.gpus.first()?))) {
        Some((first, (gpu, peak))) => {
            let host = first.host.map(|host| format!(" of {host}")).unwrap_or_default();
            let free = first.min_free_bytes.map(|free| format!(", which had {free} left")).unwrap_or_default();
            let sentence =
                format!("Nearest to running out: {}, with {peak} on {}{host}{free}.", first.label, gpu.label());
            answer.push((Tone::Plain, sentence));
        }
        None => answer.push((Tone::Caution, "None of them was seen on a GPU.".into())),
    }
    let measured = || job.ranks.iter().filter_map(|member| Some((member.peak_bytes?, &member.label)));
    if let (Some(gap), Some((least, low)), Some((most, high))) =
        (job.imbalance_bytes, measured().min(), measured().max())
    {
        let sentence = match gap.0 {
            0 => format!("No imbalance: every peak is {most}."),
            _ => format!("Imbalance: {gap}, from {least} ({low}) to {most} ({high})."),
        };
        answer.push((Tone::Plain, sentence));
    }
    let those = |test: &dyn Fn(&Member) -> bool| {
        Some(Vec::from_iter(job.ranks.iter().filter(|member| test(member)))).filter(|found| !found.is_empty())
    };
    let failed =
        those(&|member| member.summary.exception.is_some() || member.summary.exit_code.is_some_and(|code| code != 0));
    answer.extend(failed.map(|members| (Tone::Bad, format!("Failed: {}.", spell(&members)))));
    let cut = those(&|member| !member.summary.complete);
    answer.extend(cut.map(|members| (Tone::Caution, format!("Cut short: {}.", spell(&members)))));

    let with = |verdict| those(&|member| member.summary.budget.is_some_and(|budget| budget.verdict == verdict));
    answer.extend(job.budget.map(|budget| {
        let verdict = budget.verdict;
        let over = || those(&|member| member.summary.budget.is_some_and(|own| member.peak_bytes > Some(own.bytes)));
        let who = |members: Option<Vec<&Member>>| members.map_or("what is missing".into(), |members| spell(&members));
        let sentence = match verdict {
            Verdict::Pass => format!("Each is within the budget of {}.", budget.bytes),
            Verdict::Fail => format!("Over the budget of {}: {}.", budget.bytes, who(over().or(with(verdict)))),
            Verdict::Inconclusive => {
                format!("The budget of {} could not be judged for {}.", budget.bytes, who(with(verdict)))
            }
        };
        (verdict.into(), sentence)
    }));
    answer
}

/// Each kind of warning once, in the words of the fullest member that has it.
fn remarks(job: &Job) -> Vec<(Tone, String)> {
    let mut kinds: BTreeMap<&str, (&Warning, Vec<&Member>)> = BTreeMap::new();
    for member in &job.ranks {
        for warning in
            member.summary.warnings.iter().filter(|own| job.warnings.iter().all(|whole| whole.code() != own.code()))
        {
            let (_, members) = kinds.entry(warning.code()).or_insert((warning, Vec::new()));
            members.extend(members.last().is_none_or(|&last| !std::ptr::eq(last, member)).then_some(member));
        }
    }
    let own = kinds.into_values().take(ROWS).map(|(warning, members)| {
        let (first, rest): (Vec<_>, Vec<_>) = members.iter().partition(|member| member.result == members[0].result);
        let also = if rest.is_empty() { String::new() } else { format!(" There is one like it for {}.", spell(&rest)) };
        (
            if matches!(warning, Warning::Finding(_)) { Tone::Bad } else { Tone::Caution },
            format!("{}: {}{also}", spell(&first), warning.message()),
        )
    });
    job.warnings.iter().take(ROWS).map(|warning| (Tone::Caution, warning.message())).chain(own).collect()
}

/// `runs` are the analyses whose summaries make the job, in the same order.
pub fn document<'a>(job: &Job, runs: &'a [Analysis]) -> Document<'a> {
    let ranked = job.ranks.iter().all(|member| member.rank.is_some());
    let count =
        if ranked { plural(job.ranks.len(), "rank", "ranks") } else { plural(runs.len(), "recording", "recordings") };
    let what = runs.first().filter(|_| ranked).map(|run| format!(" of {}", run.summary.subject())).unwrap_or_default();
    let mut by_result: Vec<Vec<&Member>> = vec![Vec::new(); runs.len()];
    let mut order = Vec::new();
    for member in &job.ranks {
        order.extend(by_result[member.result].is_empty().then_some(member.result));
        by_result[member.result].push(member);
    }
    let records = job.ranks.iter().flat_map(|member| csv::records_of_member(member));
    let (findings, remarks): (Vec<_>, _) = remarks(job).into_iter().partition(|(tone, _)| *tone == Tone::Bad);
    Document {
        title: count + &what,
        answer: [answer(job), findings].concat(),
        tables: [ranks_table(job), phases_table(job)].into_iter().flatten().collect(),
        remarks,
        runs: order.into_iter().map(|result| (spell(&by_result[result]), &runs[result])).collect(),
        overlaid: false,
        records: records.collect(),
    }
}
