//! Refuses the options that would do nothing for the models and commands that were given.

use anyhow::{Result, ensure};
use vramark_core::recording::mask_line;

use super::arguments::{Arguments, Clock};
use super::rows::Model;
use super::template::has_place_for;

pub fn check(arguments: &Arguments, models: &[Model]) -> Result<()> {
    check_onnx_options(arguments, models.iter().any(Model::is_onnx))?;
    for command in &arguments.commands {
        check_command(arguments, command)?;
    }
    let has_function = models.iter().any(|model| !model.is_onnx());
    for parameter in &arguments.parameters {
        check_parameter(arguments, &parameter.name, has_function)?;
    }
    Ok(())
}

fn check_onnx_options(Arguments { onnx, timing, .. }: &Arguments, has_onnx: bool) -> Result<()> {
    if has_onnx {
        ensure!(timing.clock == Clock::Wall, "--clock cuda cannot time ONNX Runtime, which has a stream of its own");
    } else {
        let remedy = "leave them out, or use --param";
        ensure!(!onnx.are_given(), "the options for ONNX models do nothing for a function or a command; {remedy}");
    }
    for (position, (input, sizes)) in onnx.shapes.iter().enumerate() {
        let is_repeated = onnx.shapes[..position].iter().any(|(earlier, others)| earlier == input && others != sizes);
        ensure!(!is_repeated, "--shape names {input} twice; for a row of each size, use --dim NAME=A,B");
    }
    Ok(())
}

fn check_command(Arguments { models, device, batch, timing, .. }: &Arguments, command: &str) -> Result<()> {
    ensure!(!command.trim().is_empty(), "--command is empty; give what is to be timed, in quotes");
    ensure!(timing.clock == Clock::Wall, "--clock cuda cannot time a command, which is a process of its own");
    let remedy = "put {device} in it, and give --param device=cpu,cuda";
    ensure!(!models.is_empty() || device.is_empty(), "--device does nothing for a command; {remedy}");
    // One size only says how many items a run has.
    let takes_batches = batch.len() <= 1 || has_place_for(command, "batch");
    ensure!(takes_batches, "--batch: `{}` has no {{batch}}; put that where the size belongs", mask_line(command));
    Ok(())
}

fn check_parameter(Arguments { commands, batch, .. }: &Arguments, name: &str, has_function: bool) -> Result<()> {
    let has_own_option = match name {
        "batch" => has_function || !batch.is_empty(),
        "device" => has_function,
        _ => false,
    };
    ensure!(!has_own_option, "--param {name}: give those values with --{name}");
    if !has_function {
        ensure!(!commands.is_empty(), "--param does nothing for an ONNX model; use --dim, --batch or --threads");
        let is_used = commands.iter().any(|command| has_place_for(command, name));
        ensure!(is_used, "--param: no command has {{{name}}}; put that where the value belongs");
    }
    Ok(())
}
