//! Bare `vramark`

use anyhow::Result;
use vramark_core::report;
use vramark_probe::gpu::Selection;
use vramark_probe::query;
use vramark_probe::sampler::Sampler;
use vramark_probe::tree::Root;

use crate::cli::Json;
use crate::outputs::{Claims, Outputs, Stdout};
use crate::{exit, terminal};

pub fn run(json: Json) -> Result<i32> {
    let outputs = Outputs::check(&json, &mut Claims::default(), Stdout::Free)?;
    let status = query::status(&Sampler::new(Root::Nobody, Selection::default()));
    outputs.write(&status)?;
    if status.gpus.is_empty() {
        status.warnings.iter().for_each(|warning| terminal::complain(&warning.message()));
        return Ok(exit::NO_GPU);
    } else if !outputs.take_stdout() {
        terminal::out(&report::status::render(&status, terminal::stdout_has_color()))?;
    }
    Ok(0)
}
