//! What can be asked of `vramark bench`.

use std::fmt;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use serde::{Serialize, Serializer};
use vramark_core::Nanos;
use vramark_probe::timing::{Counts, MAX_RUNS, MAX_UNIT_LENGTH};

use super::swept::{self, Swept};
use crate::options::{Budget, Forms, Tracing};
use crate::python::Python;

const LONGEST_PAUSE: Nanos = Nanos::secs(3600);

#[derive(Args)]
#[command(
    after_help = "Each row comes from a fresh process. FUNCTION(device, batch) sets a model up, and returns what is to be timed.
Every combination of the listed values is a row, up to 200 rows.

Examples:
  vramark bench model.onnx
  vramark bench fp32.onnx int8.onnx --batch 1,8 --dim sequence_length=32,128 --html sweep.html
  vramark bench models.py:resnet18 --device cpu,cuda --batch 1,8,32 --warmup 10 --runs 100
  vramark bench --command 'llama-cli -ngl {layers} -m model.gguf -p hello' --param layers=10,20,99 --budget 8GiB"
)]
pub struct Arguments {
    /// MODEL.onnx, or FILE.py:FUNCTION
    #[arg(required_unless_present = "commands", value_name = "MODEL")]
    pub models: Vec<String>,
    /// A shell command as a row. It can be repeated
    #[arg(long = "command", value_name = "TEXT")]
    pub commands: Vec<String>,

    /// cpu, cuda or cuda:N. By default the CPU and, where usable, CUDA
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = device)]
    pub device: Vec<Device>,
    /// Batch sizes, and {batch} in a command; 1 by default
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = value_parser!(u32).range(1..))]
    pub batch: Vec<u32>,
    /// A row for each value, which is {NAME} in a command, and a keyword of a function
    #[arg(long = "param", value_name = "NAME=A,B,C", value_parser = swept::parameter)]
    pub parameters: Vec<Swept>,
    #[command(flatten)]
    pub timing: Timing,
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
    #[command(flatten)]
    pub onnx: OnnxOptions,
}

#[derive(Args, Serialize)]
pub struct Timing {
    /// Calls after the first that are not timed. By default 10, or as many as fit in a second
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=i64::from(MAX_RUNS)))]
    pub warmup: Option<u32>,
    /// Calls that are timed. By default as many as fit in two seconds, and at least 10
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_RUNS)))]
    pub runs: Option<u32>,
    /// Idle time before each call, like 100ms. It is not timed
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = pause)]
    #[serde(skip)]
    pause: Option<Nanos>,
    /// What an item is called, like tokens or images
    #[arg(long, value_name = "WORD", value_parser = unit)]
    #[serde(skip)]
    pub unit: Option<String>,
    /// `cuda` times a function's GPU rows with CUDA events
    #[arg(long, default_value = "wall", value_enum)]
    pub clock: Clock,
}

impl Timing {
    pub fn counts(&self) -> Counts {
        Counts { warmup: self.warmup, runs: self.runs }
    }

    pub fn pause(&self) -> Option<Nanos> {
        self.pause.filter(|&pause| pause > Nanos::ZERO)
    }
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "ONNX models")]
pub struct OnnxOptions {
    /// An input's shape, like images=1x3x640x640
    #[arg(long = "shape", value_name = "INPUT=SHAPE", value_parser = shape)]
    pub shapes: Vec<(String, Vec<u32>)>,
    /// A row for each size of a named dimension, like sequence_length=128,512
    #[arg(long = "dim", value_name = "NAME=A,B,C", value_parser = swept::dimensions)]
    #[serde(skip)]
    pub dims: Vec<swept::Dimensions>,
    /// Real inputs, saved with numpy.savez
    #[arg(long, value_name = "FILE.npz")]
    pub inputs: Option<String>,
    /// A row for each number of threads that an operator may use
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=4096))]
    #[serde(skip)]
    pub threads: Vec<u32>,
    /// An option of the CUDA provider, like cudnn_conv_algo_search=HEURISTIC
    #[arg(long = "provider-option", value_name = "KEY=VALUE", value_parser = pair)]
    provider_options: Vec<(String, String)>,
    /// Keep inputs and outputs on the device, so that host copies are not timed
    #[arg(long)]
    io_binding: bool,
}

impl OnnxOptions {
    pub fn are_given(&self) -> bool {
        !self.shapes.is_empty()
            || !self.dims.is_empty()
            || !self.provider_options.is_empty()
            || self.inputs.is_some()
            || !self.threads.is_empty()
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

fn pause(text: &str) -> Result<Nanos> {
    if matches!(text.trim(), "0" | "0s" | "0ms") {
        return Ok(Nanos::ZERO);
    }
    let pause = text.parse()?;
    ensure!(pause <= LONGEST_PAUSE, "a pause is an hour at most");
    Ok(pause)
}

fn unit(text: &str) -> Result<String> {
    let unit = text.trim();
    let length = unit.chars().count();
    ensure!((1..=MAX_UNIT_LENGTH).contains(&length), "give a word of up to {MAX_UNIT_LENGTH} characters, like tokens");
    Ok(unit.into())
}
