//! What is said about benchmarks. Each thing is said once, with the rows that it concerns.

use super::row::Row;
use super::table::shows_relative_speed;
use crate::Verdict;
use crate::recording::ModelInput;
use crate::report::build::budget;
use crate::report::model::{Role, Statement, Tone};
use crate::summary::{are_alike, describe_inputs};
use crate::sweep::{Sweep, is_within_budget};
use crate::warning::Warning;
use crate::words::{known, spell_names};

const MIXED_ITEMS: &str = "The rates cannot be compared: the rows differ in their unit, or only some of them stream.";
const NO_DRIVER: &str = "No NVIDIA driver was found, so there is no figure for GPU memory.";
const RELATIVE: &str = "A relative speed is over the first row with the same batch and parameters.";

/// The fastest row, and the verdicts on the budget.
pub fn answer(rows: &[Row], sweep: &Sweep) -> Vec<Statement> {
    if let [only] = rows {
        let sentence = budget::sentence(only.summary);
        return Vec::from_iter(sentence.map(|(verdict, text)| Statement::new(Role::Budget(verdict), text)));
    }
    let has_budget = rows.iter().any(|row| row.summary.budget.is_some());
    let mut answer = Vec::new();
    if let Some(fastest) = sweep.fastest.map(|position| &rows[position]) {
        let budget = budget::shared(rows.iter().map(|row| row.summary));
        let size = budget.map(|size| format!(" of {size}")).unwrap_or_default();
        let among = if has_budget { format!(" within the budget{size}") } else { String::new() };
        let mut text = format!("The fastest{among}: {}, with {}", fastest.label(), fastest.rate().unwrap_or_default());
        if fastest.summary.seen_on_gpu {
            text += &format!(" in {} of GPU memory", known(fastest.summary.peak_bytes));
        }
        answer.push(Statement::answer(Tone::Plain, text + "."));
    } else if sweep.mixes_items {
        answer.push(Statement::answer(Tone::Caution, MIXED_ITEMS));
    } else if !rows.iter().any(|row| is_within_budget(row.summary, &sweep.rows.results)) && has_budget {
        answer.push(Statement::answer(Tone::Bad, "No row was shown to be within the budget."));
    }
    if let Some(second) = sweep.close_second.map(|position| &rows[position]) {
        let text =
            format!("Too close to tell from it: {}, with {}.", second.label(), second.rate().unwrap_or_default());
        answer.push(Statement::answer(Tone::Caution, text));
    }
    answer.extend(each_once(rows, |row| Vec::from_iter(verdict_on_budget(row).map(Said::plainly))));
    answer
}

/// The table has each row's peak and verdict, so this tells only of those that did not pass.
fn verdict_on_budget(row: &Row) -> Option<Statement> {
    let (verdict, sentence) = budget::sentence(row.summary)?;
    let size = row.summary.budget?.bytes;
    let text = match verdict {
        Verdict::Pass => return None,
        Verdict::Fail => format!("Over the budget of {size}."),
        Verdict::Inconclusive => sentence,
    };
    Some(Statement::new(Role::Budget(verdict), text))
}

/// `shared` has the warnings that concern the rows together.
pub fn remarks(rows: &[Row], shared: &[Warning]) -> Vec<Statement> {
    let mut remarks: Vec<Statement> = shared.iter().map(of_all_rows).collect();
    if shows_relative_speed(rows) {
        remarks.push(Statement::new(Role::Note, RELATIVE));
    }
    remarks.extend(each_once(rows, |row| said_of(row, rows)));
    remarks.sort_by_key(|statement| statement.role.tone());
    remarks
}

fn of_all_rows(warning: &Warning) -> Statement {
    match warning.code() {
        "shared_process" | "cuda_left_out" | "batch_as_parameter" => Statement::new(Role::Note, warning.message()),
        "inputs_differ" | "rows_missing" => Statement::new(Role::BlindSpot, warning.message()),
        _ => Statement::from(warning),
    }
}

/// Something that is said of a row.
struct Said {
    /// Statements on one topic differ only in their figures, so one stands for all.
    topic: String,
    statement: Statement,
}

impl Said {
    fn plainly(statement: Statement) -> Self {
        Self { topic: statement.text.clone(), statement }
    }

    fn note(text: String) -> Self {
        Self::plainly(Statement::new(Role::Note, text))
    }
}

fn said_of(row: &Row, all: &[Row]) -> Vec<Said> {
    let Row { summary, bench, .. } = row;
    let own_inputs = describe_inputs(&[&bench.inputs]);
    let alike: Vec<&[ModelInput]> =
        all.iter().map(|other| &other.bench.inputs[..]).filter(|inputs| are_alike(inputs, &bench.inputs)).collect();
    let other_notes = bench.notes.iter().filter(|&note| Some(note) != own_inputs.as_ref()).cloned();
    let notes = describe_inputs(&alike).into_iter().chain(other_notes).chain(versions(row));
    let mut said: Vec<Said> = notes.map(Said::note).collect();

    for warning in budget::other_warnings(summary).filter(|warning| !goes_without_saying(warning, row)) {
        let statement = Statement::from(warning);
        said.push(match warning.code() {
            code @ ("outliers" | "drift") => Said { topic: code.into(), statement },
            // These put the times in doubt, so a page has them at its top.
            "partial_cpu_fallback" | "guessed_inputs" | "unread_iterator" | "short_command" => {
                Said::plainly(Statement { role: Role::BlindSpot, ..statement })
            }
            "no_driver" if bench.is_command() && summary.budget.is_none() => Said::note(NO_DRIVER.into()),
            _ => Said::plainly(statement),
        });
    }
    let refusals = summary.gpus.iter().flat_map(|gpu| &gpu.refusals);
    if let Some(error) = &bench.error {
        said.push(Said::plainly(Statement::new(Role::Error, &error.message)));
    } else if let Some(largest) = refusals.map(|refused| refused.refusal.bytes).max() {
        said.push(Said::note(format!("It was refused memory, up to {largest} at once, and went on without it.")));
    }
    said
}

fn versions(row: &Row) -> Option<String> {
    if row.bench.versions.is_empty() {
        return None;
    }
    let libraries = row.bench.versions.iter().map(|(name, version)| format!("{name} {version}"));
    let driver = row.summary.driver_version.iter().map(|version| format!("driver {version}"));
    Some(libraries.chain(driver).collect::<Vec<_>>().join(", "))
}

fn goes_without_saying(warning: &Warning, row: &Row) -> bool {
    match warning.code() {
        "not_seen_on_gpu" => true,
        "no_driver" => row.bench.is_on_cpu(),
        _ => false,
    }
}

/// One topic: what was said of its first row, and its rows by whether they had just those words.
struct Topic<'a> {
    first: Said,
    quoted: Vec<&'a Row<'a>>,
    others: Vec<&'a Row<'a>>,
}

fn each_once(rows: &[Row], said_of: impl Fn(&Row) -> Vec<Said>) -> Vec<Statement> {
    let mut topics: Vec<Topic> = Vec::new();
    for row in rows {
        for said in said_of(row) {
            match topics.iter_mut().find(|topic| topic.first.topic == said.topic) {
                Some(topic) if topic.first.statement == said.statement => topic.quoted.push(row),
                Some(topic) => topic.others.push(row),
                None => topics.push(Topic { first: said, quoted: vec![row], others: Vec::new() }),
            }
        }
    }
    let with_its_rows = |Topic { first: Said { mut statement, .. }, quoted, others }| {
        if quoted.len() != rows.len() {
            statement.text = format!("{}: {}", name_rows(&quoted, rows), statement.text);
        }
        if !others.is_empty() {
            statement.text += &format!(" There is one like it for {}.", name_rows(&others, rows));
        }
        statement
    };
    topics.into_iter().map(with_its_rows).collect()
}

/// By what they have in common and no other row has, if there is such a thing.
fn name_rows(some: &[&Row], all: &[Row]) -> String {
    let ways: [fn(&Row) -> Option<String>; 4] = [
        |row| Some(row.name.clone()),
        |row| row.summary.file.clone(),
        |row| row.bench.device.clone(),
        |row| Some(format!("{} ({})", row.name, row.bench.device.as_ref()?)),
    ];
    for name_of in ways {
        if let Some(name) = name_of(some[0]) {
            let has_name = |row: &Row| name_of(row).as_ref() == Some(&name);
            if some.iter().all(|row| has_name(row)) && all.iter().filter(|row| has_name(row)).count() == some.len() {
                return name;
            }
        }
    }
    spell_names(&Vec::from_iter(some.iter().map(|row| row.label())))
}
