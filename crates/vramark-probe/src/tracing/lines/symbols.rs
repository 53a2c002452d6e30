//! Names native frames, from their files' symbols and debug information.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use addr2line::Loader;
use vramark_core::recording::Frame;
use vramark_core::words::file_name;

/// Parts of the paths of libraries and sources that are the system's, CUDA's, a toolchain's or a package's.
const INSTALLED: [&str; 11] = [
    "/site-packages/",
    "/dist-packages/",
    "/usr/include/",
    "/usr/local/include/",
    "/usr/local/cuda",
    "/include/c++/",
    "/rustc/",
    "/rustlib/",
    "/.cargo/registry/",
    "/.cargo/git/",
    "/sysdeps/",
];
const SYSTEM_FOLDERS: [&str; 4] = ["/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"];
/// How the names of libraries start that are never the user's, wherever they lie.
const LIBRARIES: [&str; 10] = [
    "libcuda.so",
    "libcudart",
    "libcublas",
    "libcudnn",
    "libnccl",
    "libc10",
    "libtorch",
    "libonnxruntime",
    "libpython",
    "libstdc++",
];

/// Files are kept open for one round of recording.
#[derive(Default)]
pub struct Symbols(HashMap<String, Option<Loader>>);

impl Symbols {
    /// The frames at a return address, from the outermost inwards. There are several where functions were inlined.
    pub fn frames(&mut self, module: &str, return_address: u64) -> Vec<Frame> {
        let open = || Some(Path::new(module)).filter(|path| path.is_file()).and_then(|it| Loader::new(it).ok());
        let loader = self.0.entry(module.into()).or_insert_with(open).as_ref();
        // The return address may already belong to the next line.
        let call = return_address.saturating_sub(1);
        let symbol = loader.and_then(|loader| loader.find_symbol(call)).map(|name| demangled(name.into()));
        let bare = Frame {
            function: symbol.unwrap_or_else(|| format!("{}+{call:#x}", file_name(module))),
            file: Some(module.into()),
            own: !is_installed_library(module),
            ..Frame::default()
        };
        let mut frames = loader.map(|loader| with_debug_information(loader, call, &bare)).unwrap_or_default();
        frames.reverse();
        if frames.is_empty() { vec![bare] } else { frames }
    }
}

/// From the innermost outwards.
fn with_debug_information(loader: &Loader, address: u64, bare: &Frame) -> Vec<Frame> {
    let mut frames = Vec::new();
    let Ok(mut found) = loader.find_frames(address) else { return frames };
    while let Ok(Some(addr2line::Frame { function, location, .. })) = found.next() {
        let mut frame = bare.clone();
        if let Some(name) = function.as_ref().and_then(|function| function.raw_name().ok()) {
            frame.function = demangled(name);
        }
        if let Some(addr2line::Location { file: Some(file), line, .. }) = location {
            frame.own &= !INSTALLED.iter().any(|part| file.contains(part));
            frame.file = Some(file.into());
            frame.line = line;
        }
        frames.push(frame);
    }
    frames
}

/// Templates can make a name of any length.
fn demangled(name: Cow<str>) -> String {
    addr2line::demangle_auto(name, None).chars().take(256).collect()
}

fn is_installed_library(path: &str) -> bool {
    INSTALLED.iter().any(|part| path.contains(part))
        || SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
        || LIBRARIES.iter().any(|name| file_name(path).starts_with(name))
}

/// Whether it is CUDA's own call, which is the end of every stack and says nothing. The runtime may be linked in.
pub fn is_cuda_call(frame: &Frame) -> bool {
    let file = file_name(frame.file.as_deref().unwrap_or_default());
    let is_in_cuda = file.starts_with("libcuda.so") || file.starts_with("libcudart");
    frame.line.is_none() && (is_in_cuda || frame.function.starts_with("cudaMalloc"))
}
