//! Windows's libraries, clock and console.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use vramark_core::{Bytes, Nanos};
use windows_sys::Wdk::System::SystemServices::RtlGetVersion;
use windows_sys::Win32::Media::{timeBeginPeriod, timeEndPeriod};
use windows_sys::Win32::System::Console::*;
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::SystemInformation::*;

/// The text that `fill` writes into a buffer. It returns the length, which is 0 or too great after a failure.
pub(super) fn text(fill: impl FnOnce(*mut u16, u32) -> u32) -> Option<OsString> {
    let mut buffer = [0; 2048];
    let length = fill(buffer.as_mut_ptr(), buffer.len() as u32) as usize;
    (1..buffer.len()).contains(&length).then(|| OsString::from_wide(&buffer[..length]))
}

/// A library is named in full, since a bare name is also looked for in the working folder and on PATH.
pub fn system_library(name: &str) -> PathBuf {
    // SAFETY: the buffer has room for so many characters.
    let folder = text(|buffer, room| unsafe { GetSystemDirectoryW(buffer, room) });
    PathBuf::from(folder.unwrap_or(r"C:\Windows\System32".into())).join(name)
}

pub fn cuda_path() -> PathBuf {
    system_library("nvcuda.dll")
}

/// Older drivers keep their library beside nvidia-smi.
pub fn nvml_paths() -> Vec<PathBuf> {
    let programs = std::env::var_os("ProgramW6432").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let older = programs.map(|folder| folder.join(r"NVIDIA Corporation\NVSMI\nvml.dll"));
    [system_library("nvml.dll")].into_iter().chain(older).collect()
}

pub fn is_wsl() -> bool {
    false
}

pub fn namespaces() -> u64 {
    0
}

pub fn monotonic_time() -> Nanos {
    let mut ticks = 0;
    let mut per_second = 1;
    // SAFETY: both numbers are live.
    unsafe {
        QueryPerformanceCounter(&mut ticks);
        QueryPerformanceFrequency(&mut per_second);
    }
    Nanos((i128::from(ticks) * 1_000_000_000 / i128::from(per_second)) as u64)
}

pub fn host_name() -> Option<String> {
    let name = text(|buffer, mut size| {
        // SAFETY: the buffer has room for so many characters.
        if unsafe { GetComputerNameExW(ComputerNameDnsHostname, buffer, &mut size) } == 0 { 0 } else { size }
    });
    Some(name?.to_string_lossy().into_owned())
}

pub fn description() -> String {
    let mut version = OSVERSIONINFOW { dwOSVersionInfoSize: size_of::<OSVERSIONINFOW>() as u32, ..Default::default() };
    // SAFETY: `version` is live, and states its size. Unlike GetVersionExW, this call answers the same to any program.
    unsafe { RtlGetVersion(&mut version) };
    let OSVERSIONINFOW { dwMajorVersion: major, dwMinorVersion: minor, dwBuildNumber: build, .. } = version;
    format!("Windows {major}.{minor}.{build} {}", std::env::consts::ARCH)
}

pub fn available_memory() -> Option<Bytes> {
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: `status` is live, and states its size.
    (unsafe { GlobalMemoryStatusEx(&mut status) } != 0).then_some(Bytes(status.ullAvailPhys))
}

pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    work()
}

pub fn copy_access(old: &std::fs::File, new: &std::fs::File) -> std::io::Result<()> {
    new.set_permissions(old.metadata()?.permissions())
}

pub fn without_file_size_signal<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Unless asked, Windows ends waits only every 15.6 ms. It counts the requests, so threads can overlap.
pub fn with_fine_timer(work: impl FnOnce()) {
    // SAFETY: it takes only a number.
    unsafe { timeBeginPeriod(1) };
    work();
    // SAFETY: as above.
    unsafe { timeEndPeriod(1) };
}

/// A terminal without a console, as Git Bash's, needs no asking.
pub fn enable_escapes() -> bool {
    let Ok(console) = File::options().read(true).write(true).open("CONOUT$") else { return true };
    let handle = console.as_raw_handle();
    let mut mode = 0;
    // SAFETY: the handle is open, and `mode` is live.
    unsafe {
        GetConsoleMode(handle, &mut mode) == 0
            || SetConsoleMode(handle, mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0
    }
}

pub fn paths_in(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Each user has a temporary folder of their own.
pub fn private_temporary_folder(prefix: &str) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(prefix).tempdir()
}

pub fn free_start_of(_file: &File, _bytes: u64) {}
