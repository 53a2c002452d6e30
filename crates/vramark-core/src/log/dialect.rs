//! Works out from a log's first lines how it is written.

use std::collections::BTreeMap;
use std::io::{Read, Seek};

use super::LogError;
use super::cells::{SEPARATORS, number};
use super::columns::{Columns, Field};
use super::lines::{Line, each_line};
use super::rows::{Layout, Parsed, Parser, excerpt};
use super::time::{DAY, Order, SECOND, Stamp};
use crate::input::ReadError;

const HEAD_LINES: usize = 2000;
const HEAD_BYTES: usize = 1 << 20;
/// More rows than this in a burst come from a coarse clock, not from as many GPUs.
const MOST_IN_A_TICK: usize = 16;

#[derive(Clone, Default)]
pub struct Dialect {
    pub layout: Layout,
    pub order: Order,
    /// Set where only their place in a tick tells GPUs apart.
    pub bursts: Option<Bursts>,
    /// What is wrong with the times, if they are of no use.
    pub bad_times: Option<String>,
    /// The header contradicts `--columns`, and wins.
    pub overruled: bool,
}

#[derive(Clone, Copy)]
pub struct Bursts {
    pub gpus: usize,
    /// A longer pause starts a tick.
    pub pause: i64,
}

/// The first lines, with their numbers and whether they end.
struct Head(Vec<(u64, String, bool)>);

/// What the first lines show when they are read in one layout.
#[derive(Default)]
struct Trial {
    /// Each row's time, and whether a header came just before it.
    rows: Vec<(Option<Stamp>, bool)>,
    sizes: Vec<String>,
    misfit: Option<(u64, String)>,
    error: Option<ReadError>,
}

impl Head {
    fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.0.iter().map(|(number, text, ended)| Line { number: *number, text, ended: *ended })
    }

    fn layout(&self, given: Option<&str>) -> Result<(Layout, bool), LogError> {
        let headers = || self.lines().filter_map(|line| Some((line.number, Columns::of_header(line.text)?)));
        let header = headers().find(|(_, columns)| columns.has_memory()).or_else(|| headers().next());
        let header = header.map(|(header, columns)| Layout { columns, header, ..Layout::default() });
        let Some(given) = given else {
            return match header {
                Some(layout) if layout.columns.several_used => Err(LogError::SeveralUsed),
                Some(layout) if layout.columns.has_memory() || !self.is_display() => Ok((layout, false)),
                _ if self.is_display() => Err(LogError::Display),
                _ if self.has_figures() => Err(LogError::NoHeader),
                _ => Err(LogError::NoLog),
            };
        };
        let named = |separator| {
            Columns::named(
                given.split(',').map(|name| Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or("-")),
                separator,
            )
        };
        let layout = |columns, header| Layout { columns, header, given: true, ..Layout::default() };
        match header {
            _ if !named(b',').has_memory() => Err(LogError::NoMemory),
            _ if named(b',').several_used => Err(LogError::SeveralUsed),
            Some(own)
                if own.columns.has_memory() && !own.columns.several_used && !own.columns.agrees_with(&named(b',')) =>
            {
                Ok((own, true))
            }
            Some(own) => Ok((layout(named(own.columns.separator).with_units_of(&own.columns), own.header), false)),
            None => {
                let layouts = SEPARATORS.iter().rev().map(|&separator| layout(named(separator), 0));
                let fit = |layout: &Layout| self.read(&Layout { untimed: true, ..layout.clone() }).rows.len();
                Ok((layouts.max_by_key(fit).unwrap_or_default(), false))
            }
        }
    }

    fn is_display(&self) -> bool {
        self.lines().any(|line| ["| NVIDIA-SMI", "# gpu  ", "NVSMI LOG"].iter().any(|sign| line.text.contains(sign)))
    }

    fn has_figures(&self) -> bool {
        let figures = |line: &Line| {
            line.text.split([',', ';', '\t', '|']).any(|cell| number(cell.trim_matches([' ', '"'])).is_some())
        };
        let binary = self.lines().any(|line| line.text.contains(['\u{1}', '\u{2}', '\u{3}']));
        !binary && self.lines().filter(figures).count() * 2 > self.0.len()
    }

    fn read(&self, layout: &Layout) -> Trial {
        let (mut parser, mut trial, mut headed) = (Parser::new(layout.clone()), Trial::default(), false);
        for line in self.lines() {
            match parser.parse(line) {
                Ok(Parsed::Row(row)) => {
                    trial.rows.push((row.stamp, std::mem::take(&mut headed)));
                    let sizes = [Field::Used, Field::Total, Field::Free].map(|field| parser.cell(line.text, field));
                    trial.sizes.extend(sizes.into_iter().flatten().map(String::from));
                }
                Ok(Parsed::Header) => headed = true,
                Ok(Parsed::Lost(why)) => _ = trial.misfit.get_or_insert((line.number, why)),
                Ok(Parsed::Text | Parsed::Decoration) => {}
                Err(error) => _ = trial.error.get_or_insert(error),
            }
        }
        trial
    }
}

impl Dialect {
    pub fn of(source: &mut (impl Read + Seek), length: u64, given: Option<&str>) -> Result<Self, ReadError> {
        let (mut head, mut bytes) = (Head(Vec::new()), 0);
        each_line(source, length, |line| {
            head.0.push((line.number, line.text.into(), line.ended));
            bytes += line.text.len();
            Ok(head.0.len() < HEAD_LINES && bytes < HEAD_BYTES)
        })?;
        let (layout, overruled) = head.layout(given)?;
        let mut dialect = Self { layout, overruled, ..Self::default() };
        let layout = &mut dialect.layout;

        let mut trial = head.read(layout);
        let untimed = head.read(&Layout { untimed: true, ..layout.clone() });
        if untimed.rows.len() > 2 * trial.rows.len() {
            let (line, why) = trial.misfit.unwrap_or_default();
            // With --columns, the likelier cause is a list in the wrong order.
            if layout.given {
                return Err(LogError::NoFit { columns: layout.columns.width, line, why }.into());
            }
            (layout.untimed, dialect.bad_times, trial) = (true, Some(format!("line {line} {why}")), untimed);
        }
        if trial.rows.is_empty() {
            let misfit = trial.misfit.map(|(line, why)| LogError::NoFit { columns: layout.columns.width, line, why });
            return Err(trial.error.unwrap_or(misfit.unwrap_or(LogError::NoRows).into()));
        }
        layout.decimal = decimal_mark(&trial.sizes, layout.given)?;
        if trial.rows.iter().any(|(stamp, _)| stamp.is_some_and(|stamp| stamp.open)) {
            dialect.order = date_order(source, length, layout)?;
        }

        let times: Vec<i64> = trial.rows.iter().filter_map(|(stamp, _)| (*stamp)?.read(dialect.order)).collect();
        let steps: Vec<i64> = times.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
        let back = steps.iter().filter(|&&step| step < -SECOND / 20).count();
        if back > 1 && 2 * back > steps.iter().filter(|&&step| step > SECOND / 20).count() {
            (layout.untimed, dialect.bad_times) = (true, Some("its rows are not sorted by time".into()));
        }
        if !layout.columns.tells_gpus_apart() && !layout.columns.of_processes() {
            dialect.bursts = bursts(&steps, &trial, layout.untimed);
        }
        Ok(dialect)
    }
}

/// Sizes are whole, and so `6.130` is 6130, unless another size shows that the mark is a decimal one.
fn decimal_mark(sizes: &[String], given: bool) -> Result<Option<char>, LogError> {
    let numbers = || sizes.iter().filter_map(|size| number(size));
    let mark = numbers().find_map(|number| number.mark.filter(|_| !number.doubtful));
    let all_round =
        numbers().all(|number| number.doubtful && number.value.fract() == 0.0 && !number.unit.starts_with('G'));
    match sizes.iter().find(|size| number(size).is_some()) {
        Some(size) if all_round && !given => Err(LogError::Mark(excerpt(size))),
        _ => Ok(mark),
    }
}

/// Reads on until a date allows only one order, or midnight passes in only one. Within a day, either will do.
fn date_order(source: &mut (impl Read + Seek), length: u64, layout: &Layout) -> Result<Order, ReadError> {
    const ORDERS: [Order; 2] = [Order::DayFirst, Order::MonthFirst];
    match layout.columns.get(Field::Time).map(|column| column.unit.as_str()) {
        Some(unit) if unit.starts_with('d') => return Ok(Order::DayFirst),
        Some(unit) if unit.starts_with('m') => return Ok(Order::MonthFirst),
        _ => {}
    }
    let (mut parser, mut before, mut found, mut doubt) = (Parser::new(layout.clone()), None::<Stamp>, None, None);
    each_line(source, length, |line| {
        let Parsed::Row(super::rows::Row { stamp: Some(stamp), .. }) = parser.parse(line)? else { return Ok(true) };
        let previous = before.replace(stamp).unwrap_or(stamp);
        let steps = ORDERS.map(|order| Some(stamp.read(order)?.abs_diff(previous.read(order)?)));
        let near = steps.map(|step| step.is_some_and(|step| step < DAY as u64 / 2));
        found = match (steps, near) {
            ([Some(_), None], _) | (_, [true, false]) => Some(Order::DayFirst),
            ([None, Some(_)], _) | (_, [false, true]) => Some(Order::MonthFirst),
            _ => None,
        };
        if steps[0] != steps[1] && doubt.is_none() {
            let date = parser.cell(line.text, Field::Date).or(parser.cell(line.text, Field::Time)).unwrap_or_default();
            // Those who write a date with dots put the day first.
            let dotted = date.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.');
            doubt = (!dotted).then(|| LogError::DateOrder(line.number, excerpt(date)));
        }
        Ok(found.is_none())
    })?;
    match (found, doubt) {
        (None, Some(doubt)) => Err(doubt.into()),
        _ => Ok(found.unwrap_or_default()),
    }
}

/// Looks for ticks of several rows: rows that are close in time or, without times, that share a header.
fn bursts(steps: &[i64], trial: &Trial, untimed: bool) -> Option<Bursts> {
    let mut sorted = steps.to_vec();
    sorted.sort_unstable();
    let long = sorted.get(sorted.len() * 49 / 50).copied().filter(|_| !untimed);
    let pause = long.map_or(0, |long| (long / 3).clamp(SECOND / 500, SECOND / 2));
    let starts: Vec<bool> = match long {
        Some(_) => steps.iter().map(|step| step.saturating_abs() > pause).collect(),
        None => trial.rows.iter().skip(1).map(|&(_, headed)| headed).collect(),
    };
    let mut sizes = BTreeMap::<usize, usize>::new();
    starts.split(|&start| start).for_each(|burst| *sizes.entry(burst.len() + 1).or_default() += 1);
    let (&gpus, &count) = sizes.iter().max_by_key(|&(_, count)| count)?;
    let regular = 2 * count >= sizes.values().sum() && sizes.keys().all(|&size| size <= gpus || size % gpus == 0);
    ((2..=MOST_IN_A_TICK).contains(&gpus) && regular && (long.is_some() || count > 1)).then_some(Bursts { gpus, pause })
}
