//! Tells the Python files that came with an installation from the user's own, by their paths.

/// Parts of the paths of packages, and of the code that they generate: PyTorch's compiler, and vramark's benchmarks.
const PACKAGES: [&str; 5] = ["/site-packages/", "/dist-packages/", "/torchinductor_", "<eval_with_key>", HARNESS];
pub const HARNESS: &str = "/vramark_harness/";

pub fn is_installed(file: &str) -> bool {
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
