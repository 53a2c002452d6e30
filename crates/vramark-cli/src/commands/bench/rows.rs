//! Which rows the arguments ask for.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use vramark_core::recording::{Bench, Parameters, mask_line};
use vramark_core::words::spell_value;

use super::arguments::{Arguments, Clock, Device};
use super::swept::{self, Combination, Swept};
use super::template::{Shell, has_place_for};

/// As many as a page shows.
const MAX_ROWS: usize = 200;
/// The harness knows this name too.
const THREADS: &str = "threads";
const MASK: &str = "***";

#[derive(Clone, Copy, Serialize)]
pub struct Model<'a> {
    pub path: &'a str,
    /// `None` for an ONNX model.
    pub function: Option<&'a str>,
}

impl<'a> Model<'a> {
    pub fn locate(name: &'a str) -> Result<Self> {
        let (path, function) = match name.rsplit_once(':') {
            Some((path, function)) if path.ends_with(".py") && !function.is_empty() => (path, Some(function)),
            _ if name.trim_end_matches(':').ends_with(".py") => {
                bail!("{name}: name the function too, as FILE.py:FUNCTION")
            }
            _ => (name, None),
        };
        let remedy = "give MODEL.onnx, FILE.py:FUNCTION or --command TEXT";
        ensure!(Path::new(path).is_file(), "{}: there is no such file; {remedy}", mask_line(path));
        Ok(Self { path, function })
    }

    pub fn is_onnx(&self) -> bool {
        self.function.is_none()
    }
}

pub enum Work<'a> {
    Model {
        model: Model<'a>,
        device: Device,
        /// Without one, an ONNX model's inputs may set it.
        batch: Option<u32>,
        /// A function's keywords, or an ONNX model's dimensions and threads.
        values: Parameters,
    },
    /// With its values filled in.
    Command(String),
}

pub struct Row<'a> {
    /// The position of its model or command among all of them.
    pub subject: usize,
    pub name: String,
    pub work: Work<'a>,
    /// All that is known of it before it has run. Like the name, it has no secrets in it.
    pub asked: Bench,
}

/// Refuses the options that would do nothing.
pub fn check(arguments: &Arguments, models: &[Model]) -> Result<()> {
    let Arguments { commands, timing, onnx, .. } = arguments;
    let has_onnx = models.iter().any(Model::is_onnx);
    let has_function = !models.iter().all(Model::is_onnx);
    if timing.clock == Clock::Cuda {
        ensure!(!has_onnx, "--clock cuda cannot time ONNX Runtime, which has a stream of its own");
        ensure!(commands.is_empty(), "--clock cuda cannot time a command, which is a process of its own");
    }
    let remedy = "leave them out, or use --param";
    ensure!(
        has_onnx || !onnx.are_given(),
        "the options for ONNX models do nothing for a function or a command; {remedy}"
    );
    let remedy = "put {device} in it, and give --param device=cpu,cuda";
    ensure!(!models.is_empty() || arguments.device.is_empty(), "--device does nothing for a command; {remedy}");
    for (position, (input, _)) in onnx.shapes.iter().enumerate() {
        let is_repeated = onnx.shapes[..position].iter().any(|(earlier, _)| earlier == input);
        ensure!(!is_repeated, "--shape names {input} twice; for a row of each size, use --dim NAME=A,B");
    }
    for command in commands {
        ensure!(!command.trim().is_empty(), "--command is empty; give what is to be timed, in quotes");
        let takes_batches = arguments.batch.len() <= 1 || has_place_for(command, "batch");
        ensure!(takes_batches, "--batch: `{}` has no {{batch}}; put that where the size belongs", mask_line(command));
    }
    for Swept { name, .. } in &arguments.parameters {
        let is_taken = if has_function {
            name == "batch" || name == "device"
        } else {
            name == "batch" && !arguments.batch.is_empty()
        };
        ensure!(!is_taken, "--param {name}: give those values with --{name}");
        if !has_function {
            ensure!(!commands.is_empty(), "--param does nothing for an ONNX model; use --dim, --batch or --threads");
            let is_used = commands.iter().any(|command| has_place_for(command, name));
            ensure!(is_used, "--param: no command has {{{name}}}; put that where the value belongs");
        }
    }
    Ok(())
}

/// Each model on each device, and then each command, at each batch size and with each combination of values.
pub fn all<'a>(arguments: &Arguments, models: &[Model<'a>], devices: &[Device]) -> Result<Vec<Row<'a>>> {
    let batches: Vec<Option<u32>> =
        if arguments.batch.is_empty() { vec![None] } else { arguments.batch.iter().copied().map(Some).collect() };
    let parameters = swept::merged(&arguments.parameters);
    let of_onnx = swept_for_onnx(arguments);
    let swept_for = |model: &Model| if model.is_onnx() { &of_onnx } else { &parameters };

    let of_models =
        models.iter().map(|model| swept::count_combinations(swept_for(model)).saturating_mul(devices.len()));
    let of_commands = swept::count_combinations(&parameters).saturating_mul(arguments.commands.len());
    let count = of_models.fold(of_commands, usize::saturating_add).saturating_mul(batches.len());
    ensure!(
        count <= MAX_ROWS,
        "that is {count} rows, and the limit is {MAX_ROWS}; list fewer values, or split the sweep and merge the results with `vramark report`"
    );

    let mut rows = Vec::new();
    for (subject, (&model, name)) in models.iter().zip(&arguments.models).enumerate() {
        for &device in devices {
            for (batch, combination) in with_each(&batches, swept_for(&model)) {
                let values = combination.iter().map(|(name, text)| (name.clone(), swept::as_keyword(text))).collect();
                let asked = Bench { device: Some(device.to_string()), ..asked(arguments, batch, masked(&values)) };
                rows.push(Row {
                    subject,
                    name: name.clone(),
                    work: Work::Model { model, device, batch, values },
                    asked,
                });
            }
        }
    }
    for (position, template) in arguments.commands.iter().enumerate() {
        for (batch, combination) in with_each(&batches, &parameters) {
            rows.push(command_row(arguments, models.len() + position, template, batch, combination)?);
        }
    }
    Ok(rows)
}

fn swept_for_onnx(arguments: &Arguments) -> Vec<Swept> {
    let mut all = swept::merged(arguments.onnx.dims.iter().flat_map(|dimensions| &dimensions.0));
    if !arguments.onnx.threads.is_empty() {
        all.push(Swept { name: THREADS.into(), values: arguments.onnx.threads.iter().map(u32::to_string).collect() });
    }
    all
}

fn with_each(batches: &[Option<u32>], swept: &[Swept]) -> Vec<(Option<u32>, Combination)> {
    let with_batch = |&batch: &Option<u32>| swept::combinations(swept).into_iter().map(move |values| (batch, values));
    batches.iter().flat_map(with_batch).collect()
}

fn command_row<'a>(
    arguments: &Arguments,
    subject: usize,
    template: &str,
    batch: Option<u32>,
    combination: Combination,
) -> Result<Row<'a>> {
    let mut values = combination.clone();
    values.extend(batch.map(|batch| ("batch".into(), batch.to_string())));
    let line = Shell::OWN.fill_in(template, &values)?;
    let name = mask_line(&line);
    // A value can also be a secret by where it stands, as after --token.
    let shown =
        |text: &str| if line.contains(text) && !name.contains(text) { MASK.into() } else { swept::as_spelt(text) };
    let parameters = masked(&combination.iter().map(|(key, text)| (key.clone(), shown(text))).collect());
    Ok(Row { subject, name, asked: asked(arguments, batch, parameters), work: Work::Command(line) })
}

fn masked(values: &Parameters) -> Parameters {
    let mut masked = values.clone();
    for (name, value) in &mut masked {
        if let Some(pair) = value.as_str().map(|text| format!("{name}={text}"))
            && mask_line(&pair) != pair
        {
            *value = MASK.into();
        }
    }
    masked
}

fn asked(arguments: &Arguments, batch: Option<u32>, parameters: Parameters) -> Bench {
    let timing = &arguments.timing;
    Bench {
        batch: batch.unwrap_or(1).into(),
        parameters,
        unit: timing.unit.clone(),
        clock: timing.clock.to_string(),
        pause_ns: timing.pause(),
        ..Bench::default()
    }
}

impl Row<'_> {
    /// For its progress bar.
    pub fn label(&self) -> String {
        let Work::Model { device, batch, .. } = &self.work else { return self.name.clone() };
        let values = self.asked.parameters.values().map(|value| format!(" {}", spell_value(value)));
        format!("{} {device} {}{}", self.name, batch.unwrap_or(1), String::from_iter(values))
    }
}
