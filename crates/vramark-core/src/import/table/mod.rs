//! Reads the table that nvidia-smi prints without arguments, from among any other output.
//!
//! That output can land anywhere, even inside a line. A GPU's lines count wherever they stand, with or without a banner
//! above them, and a part of them is a hole.

mod shape;

use std::collections::BTreeMap;
use std::io::BufRead;

use anstream::adapter::strip_str;

pub use self::shape::is_banner;
use self::shape::{Place, Shape};
use super::error::{LogError, MAX_PROCESSES, check_limit};
use super::gpu::Subject;
use super::lines::{Line, Lines};
use super::reading::{GpuId, Reading, host_of_label};
use super::recorder::Recorder;
use super::time::Stamp;
use crate::input::{ReadError, Replayed};
use crate::recording::{MAX_GPUS, Record};
use crate::warning::WhyUntimed;

/// What `watch`, like any program that draws with curses, sends to a terminal first.
const SCREEN_SETUP: &str = "\u{1b}[4l";

/// Whether a line is the one of a table that gives a GPU's memory.
pub fn is_figures(text: &str) -> bool {
    text.contains(" / ") && matches!(Shape::of(text), Shape::Figures(_))
}

pub fn replay(lines: Lines<impl BufRead>, each: &mut dyn FnMut(Record)) -> Result<Replayed, ReadError> {
    let mut recorder = Recorder::new(Subject::Cards, each);
    let mut hosts: BTreeMap<Option<String>, Host> = BTreeMap::new();
    let mut latest_host = None;
    let mut latest_date = None;
    for line in lines {
        let line = without_colours(line?)?;
        let (label, text) = line.split_label();
        let mut name = label.map(host_of_label);
        if hosts.contains_key(&name) {
            latest_host.clone_from(&name);
        } else if is_progress_bar(text) {
            name.clone_from(&latest_host);
        }
        let shape = Shape::of(text);
        match shape {
            Shape::Date(date) => latest_date = Some(date),
            Shape::DriverError => recorder.lose(line.number, &line.text),
            // Any `word: ` looks like a label, so only these lines make a host of it.
            Shape::Banner { .. } | Shape::Title(_) | Shape::Figures(_) | Shape::Instance { .. }
                if !hosts.contains_key(&name) =>
            {
                check_limit(hosts.len() + 1, MAX_GPUS, "hosts", line.number)?;
                hosts.insert(name.clone(), Host { name: name.clone(), ..Host::default() });
            }
            _ => {}
        }
        if let Some(host) = hosts.get_mut(&name) {
            host.read(shape, &line, latest_date, &mut recorder)?;
        }
    }
    for host in hosts.values_mut() {
        host.finish(&mut recorder)?;
    }
    if recorder.gpus.is_empty() {
        return Err(LogError::EmptyTable.into());
    }
    Ok(recorder.finish(WhyUntimed::TableWithoutDate, Vec::new()))
}

/// It begins with a return and ends with nothing, so its own title stands where the next line's label should be.
fn is_progress_bar(text: &str) -> bool {
    text.contains("%|")
}

fn without_colours(mut line: Line) -> Result<Line, LogError> {
    if line.text.contains(SCREEN_SETUP) {
        return Err(LogError::Screen);
    }
    if line.text.contains('\u{1b}') {
        line.text = strip_str(&line.text).to_string();
    }
    Ok(line)
}

#[derive(Default)]
struct Host {
    name: Option<String>,
    /// The date for its next table.
    date: Option<Stamp>,
    table: Option<Table>,
    /// Its tables run to the end of their processes. `nvidia-smi | head` gives ones that do not.
    prints_whole_tables: bool,
}

impl Host {
    /// `latest_date` is that of any host, for a table whose own date has lost its label.
    fn read(
        &mut self,
        shape: Shape,
        line: &Line,
        latest_date: Option<Stamp>,
        recorder: &mut Recorder,
    ) -> Result<(), ReadError> {
        let begins_table = match &shape {
            Shape::Banner { .. } => true,
            Shape::Title(gpu) => !self.table.as_ref().is_some_and(|table| table.could_have_next(gpu)),
            _ => false,
        };
        if begins_table {
            self.leave_table(line, recorder)?;
            self.table = Some(Table { time: self.date.take().or(latest_date), ..Table::default() });
        }
        match (shape, &mut self.table) {
            (Shape::Date(date), _) => self.date = Some(date),
            (Shape::Border, Some(table)) if table.section == Section::Processes => {
                self.prints_whole_tables = true;
                self.record_table(recorder)?;
            }
            (shape, Some(table)) => table.read(shape, line, recorder)?,
            (Shape::Figures(_) | Shape::Instance { .. }, None) => recorder.lose(line.number, &line.text),
            (_, None) => {}
        }
        Ok(())
    }

    /// The next table begins at `line`, whether or not the one before has ended.
    fn leave_table(&mut self, line: &Line, recorder: &mut Recorder) -> Result<(), ReadError> {
        if let Some(table) = &mut self.table {
            table.lose_title(recorder);
            if self.prints_whole_tables && table.section != Section::Processes && !table.cards.is_empty() {
                recorder.lose(line.number, "the table above stops short");
            }
        }
        self.record_table(recorder)
    }

    fn record_table(&mut self, recorder: &mut Recorder) -> Result<(), ReadError> {
        let Some(table) = self.table.take() else { return Ok(()) };
        // As in a measurement, a GPU's MIG instances stand in its place.
        for Card { mut reading, .. } in table.cards.into_iter().filter(|card| !card.has_instances) {
            reading.time = table.time;
            reading.driver = table.driver.clone();
            reading.gpu.host = self.name.clone();
            recorder.add(reading)?;
        }
        Ok(())
    }

    fn finish(&mut self, recorder: &mut Recorder) -> Result<(), ReadError> {
        let Some(table) = &mut self.table else { return Ok(()) };
        if table.title.is_some() || table.is_cut || self.prints_whole_tables {
            recorder.cut_short();
        }
        if self.prints_whole_tables {
            // The cut may have taken the MIG instances that would have stood in a GPU's place.
            let is_known = |gpu: &GpuId| recorder.find(&GpuId { host: self.name.clone(), ..gpu.clone() }).is_some();
            table.cards.retain(|card| is_known(&card.reading.gpu));
        }
        self.record_table(recorder)
    }
}

#[derive(Default)]
struct Table {
    time: Option<Stamp>,
    driver: Option<String>,
    section: Section,
    /// A GPU whose line of figures comes next.
    title: Option<Title>,
    cards: Vec<Card>,
    /// The log ends in the middle of one of its lines.
    is_cut: bool,
}

#[derive(Default, PartialEq)]
enum Section {
    #[default]
    Gpus,
    Instances,
    Processes,
}

struct Title {
    line: u64,
    gpu: GpuId,
}

/// A GPU or a MIG instance.
struct Card {
    place: Place,
    reading: Reading,
    has_instances: bool,
}

impl Table {
    /// A table lists its GPUs first, and in rising order.
    fn could_have_next(&self, gpu: &GpuId) -> bool {
        self.section == Section::Gpus && self.cards.last().is_none_or(|card| card.reading.gpu.index < gpu.index)
    }

    fn read(&mut self, shape: Shape, line: &Line, recorder: &mut Recorder) -> Result<(), ReadError> {
        let (_, text) = line.split_label();
        self.is_cut =
            !line.has_line_end && text.trim_start().starts_with(['|', '+']) && !matches!(shape, Shape::Border);
        match shape {
            Shape::Banner { driver } => self.driver = driver,
            Shape::Title(gpu) => {
                self.lose_title(recorder);
                self.title = Some(Title { line: line.number, gpu });
            }
            Shape::Figures(figures) => match self.title.take() {
                Some(title) => self.add_gpu(title, *figures),
                None => recorder.lose(line.number, &line.text),
            },
            Shape::InstancesHeading => self.section = Section::Instances,
            Shape::Instance { place, mig, memory } if self.section != Section::Processes => {
                self.add_instance(place, mig, *memory);
            }
            Shape::Fragment if self.section == Section::Instances && !self.is_cut => {
                recorder.lose(line.number, &line.text);
            }
            Shape::ProcessesHeading => {
                self.lose_title(recorder);
                self.section = Section::Processes;
            }
            Shape::Process { place, process } if self.section == Section::Processes => {
                if let Some(card) = self.card(place) {
                    card.reading.processes.push(process);
                    check_limit(card.reading.processes.len(), MAX_PROCESSES, "processes at a time", line.number)?;
                }
            }
            _ => {}
        }
        check_limit(self.cards.len(), MAX_GPUS, "GPUs", line.number)
    }

    fn lose_title(&mut self, recorder: &mut Recorder) {
        if let Some(title) = self.title.take() {
            recorder.lose(title.line, "a GPU without its line of figures");
        }
    }

    fn add_gpu(&mut self, Title { line, gpu }: Title, figures: Reading) {
        let place = Place { gpu: gpu.index.unwrap_or_default(), gpu_instance: None };
        self.cards.push(Card { place, reading: Reading { line, gpu, ..figures }, has_instances: false });
    }

    /// The compute instances of a GPU instance all show its memory, so only the first is kept.
    fn add_instance(&mut self, place: Place, mig: u32, mut reading: Reading) {
        if self.card(place).is_some() {
            return;
        }
        if let Some(parent) = self.card(Place { gpu_instance: None, ..place }) {
            parent.has_instances = true;
            reading.line = parent.reading.line;
            reading.gpu = parent.reading.gpu.clone();
        }
        reading.gpu.index = Some(place.gpu);
        reading.gpu.mig = Some(mig);
        self.cards.push(Card { place, reading, has_instances: false });
    }

    fn card(&mut self, place: Place) -> Option<&mut Card> {
        self.cards.iter_mut().find(|card| card.place == place)
    }
}
