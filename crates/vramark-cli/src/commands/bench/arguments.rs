//! What can be asked of `vramark bench`.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum, value_parser};
use serde::{Serialize, Serializer};

use crate::options::{Budget, Forms, Tracing};
use crate::python::Python;

const MAX_RUNS: i64 = 10_000_000;

#[derive(Args)]
#[command(
    after_help = "Each row comes from a fresh process. FUNCTION(device, batch) sets a model up, and returns what is to be timed.

Examples:
  vramark bench model.onnx
  vramark bench models.py:resnet18 --device cpu,cuda --batch 1,8,32 --warmup 10 --runs 100"
)]
pub struct Arguments {
    /// MODEL.onnx, or FILE.py:FUNCTION
    #[arg(required = true, value_name = "MODEL")]
    pub models: Vec<String>,

    /// cpu, cuda or cuda:N. By default the CPU and, where usable, CUDA
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = device)]
    pub device: Vec<Device>,
    /// Batch sizes; 1 by default
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = value_parser!(u32).range(1..))]
    pub batch: Vec<u32>,
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub forms: Forms,
    #[command(flatten)]
    pub budget: Budget,
    #[command(flatten)]
    pub tracing: Tracing,
    /// Exit 123 unless a row is seen on a GPU
    #[arg(long)]
    pub require_gpu: bool,
    #[command(flatten)]
    pub python: Python,
}

/// What every row's worker is told.
#[derive(Args, Serialize)]
pub struct Settings {
    /// Calls after the first that are not timed. By default 10, or as many as fit in a second
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=MAX_RUNS))]
    warmup: Option<u32>,
    /// Calls that are timed. By default as many as fit in two seconds, and at least 10
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_RUNS))]
    runs: Option<u32>,
    /// `cuda` times a function's GPU rows with CUDA events
    #[arg(long, default_value = "wall", value_enum)]
    pub clock: Clock,

    /// An input's shape, like images=1x3x640x640
    #[arg(long = "shape", value_name = "INPUT=SHAPE", value_parser = shape, help_heading = "ONNX models")]
    shapes: Vec<(String, Vec<u32>)>,
    /// A named dimension's size, like sequence_length=512
    #[arg(long = "dim", value_name = "NAME=SIZE", value_delimiter = ',', value_parser = dimension, help_heading = "ONNX models")]
    dims: Vec<(String, u32)>,
    /// Real inputs, saved with numpy.savez
    #[arg(long, value_name = "FILE.npz", help_heading = "ONNX models")]
    pub inputs: Option<String>,
    /// Threads for each operator
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=4096), help_heading = "ONNX models")]
    threads: Option<u32>,
    /// An option of the CUDA provider, like cudnn_conv_algo_search=HEURISTIC
    #[arg(long = "provider-option", value_name = "KEY=VALUE", value_parser = pair, help_heading = "ONNX models")]
    provider_options: Vec<(String, String)>,
    /// Keep inputs and outputs on the device, so that host copies are not timed
    #[arg(long, help_heading = "ONNX models")]
    io_binding: bool,
}

impl Settings {
    pub fn check_against(&self, models: &[Model]) -> Result<()> {
        if models.iter().any(|model| model.function.is_none()) {
            ensure!(self.clock == Clock::Wall, "--clock cuda cannot time ONNX Runtime, which has a stream of its own");
        } else {
            ensure!(!self.has_onnx_options(), "the options for ONNX models do nothing for a function; leave them out");
        }
        Ok(())
    }

    fn has_onnx_options(&self) -> bool {
        !self.shapes.is_empty()
            || !self.dims.is_empty()
            || !self.provider_options.is_empty()
            || self.inputs.is_some()
            || self.threads.is_some()
            || self.io_binding
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    Wall,
    Cuda,
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    Cpu,
    /// With its number, if the user gave one.
    Cuda(Option<u8>),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cpu => write!(f, "cpu"),
            Self::Cuda(None) => write!(f, "cuda"),
            Self::Cuda(Some(number)) => write!(f, "cuda:{number}"),
        }
    }
}

impl Serialize for Device {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn device(text: &str) -> Result<Device> {
    match text.trim().to_lowercase().as_str() {
        "cpu" => Ok(Device::Cpu),
        "cuda" => Ok(Device::Cuda(None)),
        other => {
            let number = other.strip_prefix("cuda:").and_then(|number| number.parse().ok());
            Ok(Device::Cuda(Some(number.context("a device is cpu, cuda or cuda:N")?)))
        }
    }
}

fn pair(text: &str) -> Result<(String, String)> {
    text.rsplit_once('=').map(|(name, value)| (name.into(), value.into())).context("write it as NAME=VALUE")
}

fn shape(text: &str) -> Result<(String, Vec<u32>)> {
    let (name, sizes) = pair(text)?;
    let sizes: Result<_, _> = sizes.split_terminator(['x', ',']).map(|size| size.trim().parse()).collect();
    Ok((name, sizes.ok().context("write the shape like 1x3x224x224")?))
}

fn dimension(text: &str) -> Result<(String, u32)> {
    let (name, size) = pair(text)?;
    let least = if name.contains("batch") { 1 } else { 0 };
    let size = size.trim().parse().ok().filter(|&size| size >= least);
    Ok((name, size.context("the size must be a whole number, and a batch at least 1")?))
}

#[derive(Serialize)]
pub struct Model<'a> {
    /// As the user wrote it.
    #[serde(skip)]
    pub name: &'a str,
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
        ensure!(Path::new(path).is_file(), "{path}: there is no such file; give MODEL.onnx or FILE.py:FUNCTION");
        Ok(Self { name, path, function })
    }
}

/// One row, as its worker is told of it.
#[derive(Serialize)]
pub struct Job<'a> {
    #[serde(flatten)]
    pub model: &'a Model<'a>,
    pub device: Device,
    pub batch: Option<u32>,
    #[serde(flatten)]
    pub settings: &'a Settings,
}
