//! The report of an estimate: its figures, where they may be wrong, and whether it fits.

use super::{budget, gpu, lines, phases};
use crate::cards::{self, CARDS, Card};
use crate::report::model::{Data, Fact, Gist, Group, Headline, Report, Section, Statement, Tone};
use crate::report::table::{Look, MAX_ROWS, Table};
use crate::summary::{Estimate, Gpu, ParameterSearch, Room, Summary};
use crate::words::known;

/// With a `search`, the summary is that of the trial that it ended on.
pub fn estimate<'a>(summary: &'a Summary, estimate: &Estimate, search: Option<&ParameterSearch>) -> Report<'a> {
    let mut statements: Vec<Statement> = budget::other_warnings(summary).map(Statement::from).collect();
    if let Some((verdict, sentence)) = budget::sentence(summary) {
        statements.push(Statement::answer(verdict.into(), sentence));
    }
    if let (Some(gpu), Some(room)) = (summary.gpus.first(), estimate.verdict) {
        statements.extend(search.map(|search| largest_value(search, summary.complete)));
        let reason = match &estimate.card {
            Some(card) if summary.limit_bytes.is_some() => {
                format!("PyTorch's cache filled the {card}, but the program also ran with the margin withheld.")
            }
            Some(card) => reason_on_card(card, estimate, gpu, room),
            None => reason_on_any_card(estimate),
        };
        statements.push(Statement::answer(Tone::Plain, reason));
        statements.push(verdict(room, summary.complete));
    }
    let mut sections = Vec::from_iter(search.map(|search| Section::Table(trials(search))));
    sections.push(Section::Figures(summary.gpus.iter().map(|gpu| figures(estimate, gpu)).collect()));
    sections.push(Section::Table(phases::of_program(summary)));
    sections.extend(lines::sections(&[(None, summary)]));
    sections.push(Section::Statements(statements));
    let main = match summary.peak_bytes {
        Some(peak) if has_run_out(estimate) => format!("An estimate of the GPU memory until it ran out: {peak}"),
        Some(peak) => format!("An estimate of the peak GPU memory: {peak}"),
        None => "There is no estimate".into(),
    };
    let headline = Headline {
        subject: summary.subject(),
        outcome: Some("an estimate".into()),
        gist: Some(Gist { main, details: vec!["from a simulated card, and not a measurement".into()] }),
        is_minor: false,
    };
    Report::new(headline, sections, Data::Summaries(vec![summary]))
}

fn has_run_out(estimate: &Estimate) -> bool {
    estimate.verdict == Some(Room::DoesNotFit) && estimate.margin_bytes.is_none()
}

fn figures(estimate: &Estimate, gpu: &Gpu) -> Group {
    let extent = if has_run_out(estimate) { "until it ran out" } else { "at the peak" };
    let mut facts = vec![
        Fact::new("estimate", known(gpu.peak_bytes)).note(extent),
        Fact::new("allocated", known(gpu.traced_peak_bytes)).note("by the program"),
        Fact::new("context", known(gpu.overhead_bytes)).note("assumed"),
    ];
    facts.extend(gpu.peak_phase.as_deref().map(|phase| Fact::new("phase", gpu::clipped_phase(phase))));
    facts.extend(
        estimate.margin_bytes.map(|margin| Fact::new("margin", margin).note("that a real card may need on top")),
    );
    facts.push(Fact::list("refused", gpu.refusals.last().map(gpu::refusal)));
    Group { title: gpu.name.clone(), size: gpu.total_bytes.map(|total| total.to_string()), peak: None, facts }
}

fn verdict(room: Room, is_complete: bool) -> Statement {
    let extent = if is_complete { "By this estimate" } else { "As far as it ran" };
    match room {
        Room::Fits => {
            Statement::answer(if is_complete { Tone::Good } else { Tone::Caution }, format!("{extent}, it fits."))
        }
        Room::TooCloseToCall => Statement::answer(Tone::Caution, format!("{extent}, it is too close to call.")),
        Room::DoesNotFit => Statement::answer(Tone::Bad, "By this estimate, it does not fit."),
    }
}

fn reason_on_card(card: &str, estimate: &Estimate, gpu: &Gpu, room: Room) -> String {
    let spare = estimate.margin_bytes.and(gpu.total_bytes).zip(gpu.peak_bytes).map(|(total, peak)| total - peak);
    match (room, spare) {
        (Room::Fits, _) => format!("The {card} has {} to spare.", known(spare)),
        (Room::TooCloseToCall, Some(spare)) => {
            format!("The {card} has {spare} to spare, which is less than the margin.")
        }
        (Room::TooCloseToCall, None) => format!("The {card} refused the program memory, and it carried on without."),
        (Room::DoesNotFit, _) => {
            format!("The {card} ran out of memory. Leave out --card to see all that the program needs.")
        }
    }
}

fn reason_on_any_card(estimate: &Estimate) -> String {
    let smallest = match estimate.smallest_card.as_deref().and_then(cards::named) {
        Some(Card { name, gigabytes, .. }) => format!(
            "The smallest card with room is the {name} ({gigabytes} GB). Kernels differ between cards, so check with \
             `--card {name}`."
        ),
        None => "No common card is sure to have room.".into(),
    };
    match &estimate.card_to_try {
        Some(card) => format!("{smallest} PyTorch empties its cache on a full card, so `--card {card}` may do too."),
        None => smallest,
    }
}

fn largest_value(search: &ParameterSearch, did_run_finish: bool) -> Statement {
    let name = &search.parameter;
    let extent = if did_run_finish { "" } else { ", as far as the runs came" };
    let text = match (search.value, search.too_large_value) {
        (Some(value), _) if !search.is_complete => format!("The search stopped early. So far, {name}={value} fits."),
        (Some(value), Some(_)) => format!("The largest {name} that fits is {value}{extent}."),
        (Some(value), None) => format!("Even {name}={value}, the top of the range, fits{extent}."),
        (None, Some(lowest)) => format!("Not even {name}={lowest} has room."),
        (None, None) => "The search stopped at its first value.".into(),
    };
    Statement::answer(Tone::Plain, text)
}

/// The terminal has shown them as they came.
fn trials(search: &ParameterSearch) -> Table {
    let table = Table::of("Trials", &search.trials, MAX_ROWS)
        .figures(&search.parameter, |trial| Some(trial.value))
        .figures("estimate", |trial| Some(trial.estimate_in_words()))
        .words("verdict", |trial| Some(trial.verdict.map_or("unknown", Room::words)))
        .finish(Look::Main);
    Table { is_minor: true, ..table }
}

/// What `--card list` prints.
pub fn cards() -> Report<'static> {
    let table = Table::of("Cards", CARDS, MAX_ROWS)
        .words("card", |card| Some(card.name))
        .figures("sold as", |card| Some(format!("{} GB", card.gigabytes)))
        .figures("capacity", |card| Some(card.capacity))
        .figures("context", |card| Some(card.context()))
        .words("architecture", |card| Some(card.architecture.name))
        .figures("capability", |card| Some(format!("{}.{}", card.architecture.major, card.architecture.minor)))
        .finish(Look::Main);
    Report::new(Headline { is_minor: true, ..Headline::default() }, vec![Section::Table(table)], Data::None)
}
