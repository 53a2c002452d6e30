//! Asks each framework, in a process of its own, whether it can use a GPU.

use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};
use vramark_core::Nanos;

use super::check::Check;
use crate::child::captured;

/// Importing a framework and starting CUDA can be slow on a cold disk.
const TIMEOUT: Nanos = Nanos::secs(120);

#[derive(Default, Deserialize, Serialize)]
pub struct Framework {
    #[serde(default)]
    name: String,
    version: Option<String>,
    cuda: Option<String>,
    problem: Option<String>,
    remedy: Option<String>,
}

/// `None` stands for a framework that is not installed.
pub fn ask(python: &Path, module: &str) -> Option<Framework> {
    let answer = captured(Command::new(python).args(["-c", include_str!("frameworks.py"), module]), TIMEOUT);
    let parsed = answer.and_then(|out| {
        serde_json::from_str(out.lines().last().unwrap_or_default()).map_err(|_| "the check gave no answer".into())
    });
    let broken = |why| {
        Some(Framework {
            problem: Some(why),
            remedy: Some(format!("Check that {} runs, and can import it", python.display())),
            ..Framework::default()
        })
    };
    parsed.unwrap_or_else(broken).map(|found| Framework { name: module.into(), ..found })
}

pub fn check(title: &'static str, found: Option<&Framework>) -> Check {
    let Some(Framework { version, problem, remedy, .. }) = found else { return Check::ok(title, "not installed") };
    let version = version.as_ref().map(|version| format!("{version} ")).unwrap_or_default();
    match problem {
        None => Check::ok(title, format!("{version}can use the GPU")),
        Some(problem) => {
            Check::warning(title, format!("{version}cannot use a GPU: {problem}"), remedy.clone().unwrap_or_default())
        }
    }
}
