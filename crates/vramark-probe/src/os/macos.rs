//! Processes and their memory, from libproc. NVIDIA has no driver for macOS, so there is only the host to measure.

use std::ffi::{CStr, c_char};
use std::fs::File;
use std::mem::zeroed;
use std::path::PathBuf;

use vramark_core::Bytes;
use vramark_core::status::Origin;

use super::process::{GpuLibrary, Process, Resident};

pub const HAS_PID_NAMESPACES: bool = false;
pub const COUNTS_CHILDREN_FAULTS: bool = false;

pub fn cuda_path() -> PathBuf {
    "/usr/local/cuda/lib/libcuda.dylib".into()
}

pub fn nvml_paths() -> Vec<PathBuf> {
    Vec::new()
}

fn text(buffer: &[c_char]) -> String {
    let bytes: Vec<u8> = buffer.iter().map(|&c| c as u8).chain([0]).collect();
    CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
}

fn system() -> libc::utsname {
    // SAFETY: `utsname` is plain data, and stays empty if the call fails.
    unsafe {
        let mut names = zeroed();
        libc::uname(&mut names);
        names
    }
}

pub fn is_wsl() -> bool {
    false
}

pub fn host_name() -> Option<String> {
    Some(text(&system().nodename)).filter(|name| !name.is_empty())
}

pub fn description() -> String {
    format!("macOS (Darwin {}) {}", text(&system().release), std::env::consts::ARCH)
}

pub fn namespaces() -> u64 {
    0
}

pub fn pids() -> Vec<u32> {
    // SAFETY: without a buffer the call only counts, and with one it is told its size in bytes.
    unsafe {
        let mut pids = vec![0u32; libc::proc_listallpids(std::ptr::null_mut(), 0).max(0) as usize + 64];
        let count = libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as i32);
        pids.truncate(count.max(0) as usize);
        pids
    }
}

pub fn last_pid() -> Option<u32> {
    None
}

/// # Safety
/// `T` is the plain C struct that belongs to `flavor`.
unsafe fn info<T>(pid: u32, flavor: i32, argument: u64) -> Option<T> {
    let pid = i32::try_from(pid).ok()?;
    let size = size_of::<T>() as i32;
    // SAFETY: the caller's promise, and the call is told the size.
    unsafe {
        let mut info: T = zeroed();
        (libc::proc_pidinfo(pid, flavor, argument, (&raw mut info).cast(), size) == size).then_some(info)
    }
}

pub fn process(pid: u32) -> Option<Process> {
    // SAFETY: the struct is this flavor's. An argument of 1 finds zombies too.
    let info: libc::proc_bsdinfo = unsafe { info(pid, libc::PROC_PIDTBSDINFO, 1) }?;
    Some(Process {
        is_fork: false,
        children_faults: 0,
        parent: info.pbi_ppid,
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        name: text(&info.pbi_comm),
        dead: info.pbi_status == libc::SZOMB,
    })
}

pub fn program(pid: u32) -> Option<String> {
    let mut path = [0; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the buffer has room for so many bytes.
    let length = unsafe { libc::proc_pidpath(pid.try_into().ok()?, path.as_mut_ptr().cast(), path.len() as u32) };
    (length > 0).then(|| text(&path))
}

/// The kernel keeps no high-water mark that can be read while the process lives.
pub fn resident(pid: u32) -> Option<Resident> {
    // SAFETY: the struct is this flavor's.
    let info: libc::proc_taskinfo = unsafe { info(pid, libc::PROC_PIDTASKINFO, 0) }?;
    Some(Resident { now: Bytes(info.pti_resident_size), peak: Bytes(info.pti_resident_size), mapped: None })
}

pub fn hides_shared_pages() -> bool {
    false
}

pub fn proportional(_: u32) -> Option<Bytes> {
    None
}

pub fn origin(_: u32) -> Origin {
    Origin::default()
}

pub fn environment(_: u32) -> Option<Vec<String>> {
    None
}

pub fn available_memory() -> Option<Bytes> {
    None
}

pub fn libraries(_: u32) -> Vec<String> {
    Vec::new()
}

pub fn gpu_library(_: u32) -> GpuLibrary {
    GpuLibrary::Absent
}

pub fn process_of_thread(_: u32) -> Option<u32> {
    None
}

pub fn shows_contexts() -> bool {
    false
}

pub fn is_sandboxed() -> bool {
    false
}

pub fn free_start_of(_file: &File, _bytes: u64) {}
