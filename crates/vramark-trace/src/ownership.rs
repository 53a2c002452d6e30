//! Tells the user's own Python code from what came with an installation, by its paths.

use alloc::vec::Vec;

use crate::journal::Frame;

/// Parts of the paths of packages, and of the code that they generate: PyTorch's compiler, and vramark's benchmarks.
const PACKAGES: [&str; 5] = ["/site-packages/", "/dist-packages/", "/torchinductor_", "<eval_with_key>", HARNESS];
const HARNESS: &str = "/vramark_harness/";

/// Whether each frame of a stack is the user's. The stack starts with the innermost, and no native frame is.
pub fn of_stack(frames: &[Frame]) -> Vec<bool> {
    let files: Vec<&str> = frames.iter().rev().map(python_file).collect();
    // What only starts the program is not its code: a package's command, or vramark's line for a benchmark.
    let launcher_depth = match files[..] {
        [script, callee, ..] if is_command_of(script, callee) => 1,
        _ => files.iter().position(|file| file.contains(HARNESS)).unwrap_or(0),
    };
    let mut all = Vec::new();
    let mut is_own = true;
    for (depth, &file) in files.iter().enumerate() {
        // Code without a file, like `<string>`, belongs to its caller, unless it is the program itself or a cell.
        let goes_by_caller = file.starts_with('<') && !file.starts_with("<ipython") && file != files[0];
        let is_foreign = depth < launcher_depth || file.is_empty() || is_installed(file);
        is_own = !is_foreign && (is_own || !goes_by_caller);
        all.push(is_own);
    }
    all.reverse();
    all
}

fn python_file(frame: &Frame) -> &str {
    match frame {
        // A name that was cut short may end in half a character.
        Frame::Python { file, .. } => file.utf8_chunks().next().map_or("", |chunk| chunk.valid()),
        Frame::Native { .. } => "",
    }
}

/// Like `/venv/bin/serve`, calling into `/venv/lib`.
fn is_command_of(script: &str, callee: &str) -> bool {
    let Some((prefix, name)) = script.rsplit_once("/bin/") else { return false };
    !name.contains('/')
        && is_installed(callee)
        && callee.strip_prefix(prefix).is_some_and(|rest| rest.starts_with("/lib"))
}

fn is_installed(file: &str) -> bool {
    PACKAGES.iter().any(|part| file.contains(part)) || is_standard_library(file)
}

/// It is frozen into the interpreter, or in a folder like `lib/python3.12`, `lib64/python3.14t` or `lib/python312.zip`.
fn is_standard_library(file: &str) -> bool {
    let is_version = |folder: &str| {
        let version = folder.trim_end_matches(".zip").trim_end_matches('t').strip_prefix("python3");
        version.is_some_and(|version| version.trim_start_matches('.').parse::<u8>().is_ok())
    };
    let mut neighbours = file.split('/').zip(file.split('/').skip(1));
    file.starts_with("<frozen ") || neighbours.any(|(parent, it)| matches!(parent, "lib" | "lib64") && is_version(it))
}

#[cfg(test)]
mod tests {
    use super::is_installed;

    #[test]
    fn packages_and_the_standard_library_are_installed_and_their_lookalikes_are_not() {
        for file in [
            "/app/.venv/lib/python3.12/site-packages/torch/optim/adam.py",
            "/usr/lib/python3/dist-packages/numpy/core.py",
            "/usr/lib64/python3.14t/asyncio/events.py",
            "/opt/lib/python312.zip/os.py",
            "/tmp/torchinductor_me/ab/cab.py",
            "<frozen runpy>",
        ] {
            assert!(is_installed(file), "{file}");
        }
        for file in ["/app/lib/python3_tools/a.py", "/app/python3.12/a.py", "/app/my-site-packages.py", "<string>"] {
            assert!(!is_installed(file), "{file}");
        }
    }
}
