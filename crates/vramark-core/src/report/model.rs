//! What a report says, apart from its form: a headline and a list of sections.
//!
//! Its strings hold users' text as it came, so each form must escape them. Markdown and HTML show all of it. The
//! terminal is brief: it leaves out what is marked as minor, and shows less of a long list.

use super::bars::Bars;
use super::table::Table;
use super::trend::Trend;
use crate::Verdict;
use crate::analysis::Analysis;
use crate::job::Job;
use crate::summary::{HeldStack, Summary};
use crate::verdict::compare::Change;
use crate::warning::{Side, Warning};

pub struct Report<'a> {
    pub headline: Headline,
    pub sections: Vec<Section<'a>>,
    pub data: Data<'a>,
}

impl<'a> Report<'a> {
    /// Sections with nothing in them are left out.
    pub fn new(headline: Headline, mut sections: Vec<Section<'a>>, data: Data<'a>) -> Self {
        sections.retain(|section| !section.is_empty());
        Self { headline, sections, data }
    }

    /// The statements that a page starts with, wherever they stand: the verdicts first, and then what went wrong.
    pub fn answer(&self) -> Vec<&Statement> {
        let mut answer: Vec<_> = self.statements().filter(|statement| !statement.role.is_remark()).collect();
        answer.sort_by_key(|statement| !matches!(statement.role, Role::Answer(_)));
        answer
    }

    /// The other statements, which a page ends with.
    pub fn remarks(&self) -> Vec<&Statement> {
        self.statements().filter(|statement| statement.role.is_remark()).collect()
    }

    fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.sections.iter().flat_map(|section| match section {
            Section::Statements(statements) => statements.as_slice(),
            _ => &[],
        })
    }
}

#[derive(Default)]
pub struct Headline {
    /// What the report is of.
    pub subject: String,
    /// How that ended, and when.
    pub outcome: Option<String>,
    pub gist: Option<Gist>,
    pub is_minor: bool,
}

/// The main figures in one sentence. It only repeats the sections, so the terminal does without it.
pub struct Gist {
    pub main: String,
    pub details: Vec<String>,
}

pub enum Section<'a> {
    Statements(Vec<Statement>),
    /// What was measured.
    Figures(Vec<Group>),
    /// Amounts that are parts of one another.
    Layers(Vec<Group>),
    Table(Table),
    /// Only HTML can draw these.
    Charts(Vec<ChartSet<'a>>),
    Trends(Vec<&'a Trend>),
    /// It only repeats a table, so the other forms do without it.
    Bars(Bars),
    /// HTML draws these too, and they can be written as folded stacks.
    Stacks(Vec<PeakStacks<'a>>),
}

impl Section<'_> {
    fn is_empty(&self) -> bool {
        match self {
            Self::Statements(statements) => statements.is_empty(),
            Self::Figures(groups) | Self::Layers(groups) => groups.is_empty(),
            Self::Table(table) => table.rows.is_empty(),
            Self::Charts(sets) => sets.is_empty(),
            Self::Trends(trends) => trends.is_empty(),
            Self::Bars(bars) => bars.rows.len() < 2 || bars.scales.is_empty(),
            Self::Stacks(peaks) => peaks.is_empty(),
        }
    }
}

/// The results behind a report. CSV takes its numbers from them, unrounded.
pub enum Data<'a> {
    None,
    Summaries(Vec<&'a Summary>),
    Job(&'a Job<'a>),
    Changes(&'a [Change]),
}

/// A sentence or a few.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub role: Role,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The answer to what was asked, or a part of it.
    Answer(Tone),
    Finding,
    Error,
    /// The verdict on the budget of some of a table's rows.
    Budget(Verdict),
    /// A warning that something was not watched, which puts every figure in doubt.
    BlindSpot,
    Warning,
    Note,
}

/// From the least to the most decisive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Plain,
    Caution,
    Good,
    Bad,
}

impl Statement {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, text: text.into() }
    }

    pub fn answer(tone: Tone, text: impl Into<String>) -> Self {
        Self::new(Role::Answer(tone), text)
    }
}

impl From<&Warning> for Statement {
    fn from(warning: &Warning) -> Self {
        let role = if warning.is_finding() {
            Role::Finding
        } else if warning.tells_of_a_blind_spot() {
            Role::BlindSpot
        } else {
            Role::Warning
        };
        Self::new(role, warning.message())
    }
}

impl Role {
    pub fn tone(self) -> Tone {
        match self {
            Self::Answer(tone) => tone,
            Self::Finding | Self::Error => Tone::Bad,
            Self::Budget(verdict) => verdict.into(),
            Self::BlindSpot | Self::Warning => Tone::Caution,
            Self::Note => Tone::Plain,
        }
    }

    fn is_remark(self) -> bool {
        matches!(self, Self::Warning | Self::Note)
    }
}

impl Tone {
    /// A row stands out only if it failed or is in doubt.
    pub fn of_row(verdict: Option<Verdict>) -> Option<Self> {
        verdict.filter(|&verdict| verdict != Verdict::Pass).map(Self::from)
    }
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

/// Facts about one thing, such as a GPU.
#[derive(Default)]
pub struct Group {
    /// Without one, the facts are about the whole program.
    pub title: Option<String>,
    /// The card's size.
    pub size: Option<String>,
    pub peak: Option<Peak>,
    pub facts: Vec<Fact>,
}

/// The figure that a GPU's group leads with.
pub struct Peak {
    pub figure: String,
    pub when: Option<String>,
    /// The method, and how often it sampled.
    pub how: String,
    /// The highest value in each stretch of the run, as a share of the peak.
    pub trend: Vec<Option<f64>>,
}

pub struct Fact {
    pub label: &'static str,
    /// How many facts above it this one is a part of.
    pub depth: usize,
    /// One for each line. There are several in a list, as of refusals.
    pub values: Vec<Value>,
    pub is_minor: bool,
}

pub struct Value {
    pub figure: String,
    pub notes: Vec<String>,
}

impl Fact {
    pub fn new(label: &'static str, figure: impl ToString) -> Self {
        Self::list(label, [Value { figure: figure.to_string(), notes: Vec::new() }])
    }

    pub fn list(label: &'static str, values: impl IntoIterator<Item = Value>) -> Self {
        Self { label, depth: 0, values: values.into_iter().collect(), is_minor: false }
    }

    /// Adds words, or a further figure, to its last line.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        if let Some(value) = self.values.last_mut() {
            value.notes.push(note.into());
        }
        self
    }

    pub fn at_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    pub fn minor(self) -> Self {
        Self { is_minor: true, ..self }
    }
}

/// The stacks that held one peak.
pub struct PeakStacks<'a> {
    pub title: String,
    /// It is one rank's, on a GPU that it shares. That GPU's own peak is among the others.
    pub is_part: bool,
    pub stacks: &'a [HeldStack],
}

/// A run, or the same run before and after a change, which then share their charts.
pub struct ChartSet<'a> {
    pub title: String,
    pub runs: Vec<ChartedRun<'a>>,
}

#[derive(Clone, Copy)]
pub struct ChartedRun<'a> {
    /// Only a comparison has sides.
    pub side: Option<Side>,
    pub analysis: &'a Analysis,
}

impl<'a> ChartSet<'a> {
    pub fn of_one(title: String, analysis: &'a Analysis) -> Self {
        Self { title, runs: vec![ChartedRun { side: None, analysis }] }
    }
}
