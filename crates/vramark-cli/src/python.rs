//! Finds the Python of the user's environment.

use std::env;
use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
pub struct Python {
    /// The Python to use. By default the one that vramark is installed beside, or else the one on PATH
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,
}

impl Python {
    pub fn find(&self) -> Option<PathBuf> {
        if self.python.is_some() {
            return self.python.clone();
        }
        let mut folders = folders_beside_vramark();
        folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        let names = ["python", "python3"].map(|name| format!("{name}{}", env::consts::EXE_SUFFIX));
        folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).find(|path| path.is_file())
    }
}

fn folders_beside_vramark() -> Vec<PathBuf> {
    let Some(own) = env::current_exe().ok().and_then(|own| Some(own.parent()?.to_owned())) else { return Vec::new() };
    // pipx and uv give a tool an environment of its own, which has none of the user's packages.
    if ["pipx_metadata.json", "uv-receipt.toml"].iter().any(|sign| own.join("..").join(sign).exists()) {
        return Vec::new();
    }
    match own.parent() {
        // Outside a virtual environment, Windows keeps Python one folder above its scripts.
        Some(above) if own.ends_with("Scripts") => vec![own.clone(), above.into()],
        _ => vec![own],
    }
}
