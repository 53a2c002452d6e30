//! Which rows the arguments ask for.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde_json::Value;
use vramark_core::recording::{Bench, Parameters, mask_line};
use vramark_core::report::table::MAX_ROWS;
use vramark_core::words::spell_value;

use super::arguments::{Arguments, Device};
use super::swept::{self, Combination, Swept};
use super::template::{Shell, has_place_for};

/// The harness knows this name too.
const THREADS: &str = "threads";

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
    let remedy = "list fewer values, or split the sweep and merge the results with `vramark report`";
    ensure!(count <= MAX_ROWS, "that is too many rows, as the limit is {MAX_ROWS}; {remedy}");

    let mut rows = Vec::new();
    for (subject, (&model, name)) in models.iter().zip(&arguments.models).enumerate() {
        for &device in devices {
            for (batch, combination) in with_each(&batches, swept_for(&model)) {
                let values =
                    combination.iter().map(|(name, text)| (name.clone(), swept::typed_for_python(text))).collect();
                let asked = Bench {
                    device: Some(device.to_string()),
                    ..asked(arguments, batch, shown_keywords(arguments, &combination))
                };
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
    // A --param of that name comes first, and so counts instead.
    let mut values = combination.clone();
    values.push(("batch".into(), batch.unwrap_or(1).to_string()));
    let line = Shell::OWN.fill_in(template, &values)?;
    let name = mask_line(&line);
    let mut asked = asked(arguments, batch, Parameters::new());
    for (key, text) in &combination {
        // A value can also be a secret by where it stands, as after --token.
        let is_masked_in_line = line.contains(text) && !name.contains(text);
        let is_secret = is_masked_in_line || is_secret(key, text);
        let shown = if is_secret { masked(arguments, key, text) } else { swept::typed_for_display(text) };
        asked.parameters.insert(key.clone(), shown);
        if !has_place_for(template, key) {
            asked.notes.push(format!("It has no {{{key}}}, so it is the same command for each value."));
        }
    }
    Ok(Row { subject, name, asked, work: Work::Command(line) })
}

fn shown_keywords(arguments: &Arguments, combination: &Combination) -> Parameters {
    let shown =
        |name, text| if is_secret(name, text) { masked(arguments, name, text) } else { swept::typed_for_python(text) };
    combination.iter().map(|(name, text)| (name.clone(), shown(name, text))).collect()
}

fn is_secret(name: &str, text: &str) -> bool {
    let pair = format!("{name}={text}");
    text.parse::<f64>().is_err() && mask_line(&pair) != pair
}

/// With its place among the parameter's values, so that the rows can still be told apart.
fn masked(arguments: &Arguments, name: &str, text: &str) -> Value {
    let values = arguments.parameters.iter().filter(|swept| swept.name == name).flat_map(|swept| &swept.values);
    format!("*** ({})", values.take_while(|&value| value != text).count() + 1).into()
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
