//! Bare `vramark`

use anyhow::Result;
use vramark_core::report::build;
use vramark_probe::query;
use vramark_probe::sampler::Sampler;

use crate::options::Json;
use crate::outputs::{Claims, Outputs, Stdout};
use crate::waiting::User;
use crate::{exit, terminal};

pub fn run(json: Json) -> Result<i32> {
    let outputs = Outputs::check(&json, &mut Claims::default(), Stdout::Free)?;
    let status = query::status(&Sampler::of_all_gpus(), &User);
    let written = outputs.write(&status);
    if status.gpus.is_empty() {
        for warning in &status.warnings {
            terminal::complain(&warning.message());
        }
        return written.map(|()| exit::NO_GPU);
    }
    outputs.show(&build::status(&status))?;
    written.map(|()| 0)
}
