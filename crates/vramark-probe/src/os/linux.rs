//! Processes and their memory, from `/proc`.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::time::ClockId;
use vramark_core::Bytes;
use vramark_core::recording::{mask_line, mask_secrets};
use vramark_core::status::Origin;

use super::process::{GpuLibrary, Process, Resident};
use super::unix::paths_in;

/// Whether the driver may know a process by another number than its own.
pub const HAS_PID_NAMESPACES: bool = true;
pub const COUNTS_CHILDREN_FAULTS: bool = true;

pub fn cuda_path() -> PathBuf {
    "libcuda.so.1".into()
}

/// WSL2 reaches GPUs through `/dev/dxg`, whatever its kernel is called.
pub fn is_wsl() -> bool {
    fs::exists("/dev/dxg").unwrap_or(false) || description().to_lowercase().contains("microsoft")
}

/// WSL2 keeps its library apart, and a stray Linux copy there fails to start.
pub fn nvml_paths() -> Vec<PathBuf> {
    vec!["libnvidia-ml.so.1".into(), "/usr/lib/wsl/lib/libnvidia-ml.so.1".into()]
}

fn read(path: &str) -> Option<String> {
    // Files in /proc have no size, and are generated afresh by each small read.
    const MAX_BYTES: u64 = 64 << 20;
    let mut bytes = Vec::with_capacity(4096);
    File::open(path).ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

pub fn host_name() -> Option<String> {
    Some(read("/proc/sys/kernel/hostname")?.trim().into())
}

/// It is the same for processes that have the same PIDs and the same clock.
pub fn namespaces() -> u64 {
    let number = |path| fs::metadata(path).map_or(0, |namespace| namespace.ino());
    (number("/proc/self/ns/pid") << 32) | number("/proc/self/ns/time")
}

pub fn pids() -> Vec<u32> {
    paths_in(Path::new("/proc")).iter().filter_map(|path| path.file_name()?.to_str()?.parse().ok()).collect()
}

/// The PID that was given out last.
pub fn last_pid() -> Option<u32> {
    read("/proc/loadavg")?.split_whitespace().nth(4)?.parse().ok().filter(|&pid| pid > 0)
}

pub fn process(pid: u32) -> Option<Process> {
    let stat = read(&format!("/proc/{pid}/stat"))?;
    let (head, rest) = stat.rsplit_once(')')?;
    // The fields' numbers in proc_pid_stat(5). The name is the second.
    const STATE: usize = 3;
    const PARENT: usize = 4;
    const FLAGS: usize = 9;
    const CHILDRENS_FAULTS: usize = 11;
    const THREADS: usize = 20;
    const START_TIME: usize = 22;
    const EXIT_SIGNAL: usize = 38;
    const FORKED_WITHOUT_EXEC: u32 = 0x40;
    let fields: Vec<&str> = rest.split_whitespace().collect();
    let field = |number: usize| fields.get(number - STATE).copied();
    // A thread's number has an entry too, but no exit signal.
    if field(EXIT_SIGNAL) == Some("-1") {
        return None;
    }
    Some(Process {
        parent: field(PARENT)?.parse().ok()?,
        started: field(START_TIME)?.parse().ok()?,
        name: head.split_once('(')?.1.into(),
        // A process whose first thread has ended shows as a zombie while its others run on.
        dead: matches!(field(STATE)?, "Z" | "X") && matches!(field(THREADS)?, "0" | "1"),
        is_fork: field(FLAGS)?.parse::<u32>().ok()? & FORKED_WITHOUT_EXEC != 0,
        children_faults: field(CHILDRENS_FAULTS)?.parse().ok()?,
    })
}

/// The time that a process has computed for, in the kernel's ticks.
pub fn processor_ticks(pid: u32) -> Option<u64> {
    // In user mode and in the kernel: the 14th and 15th fields, where the name is the second.
    let stat = read(&format!("/proc/{pid}/stat"))?;
    stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2).map(|ticks| ticks.parse::<u64>().ok()).sum()
}

/// A process's first thread has the process's own number.
pub fn process_of_thread(thread: u32) -> Option<u32> {
    let status = read(&format!("/proc/{thread}/status"))?;
    status.split_once("\nTgid:")?.1.split_whitespace().next()?.parse().ok()
}

/// Whether this is gVisor, which is known by keeping no peak of resident memory.
pub fn is_sandboxed() -> bool {
    read("/proc/self/status").is_some_and(|status| !status.contains("\nVmHWM:"))
}

/// The program that a process runs, without its arguments, which may be secret.
pub fn program(pid: u32) -> Option<String> {
    let words = read(&format!("/proc/{pid}/cmdline"))?;
    let first = words.split('\0').next().filter(|first| !first.is_empty());
    // A process that has given itself a title has all of that in its first word.
    first.map(mask_line).or_else(|| Some(process(pid)?.name))
}

pub fn origin(pid: u32) -> Origin {
    Origin { user: user(pid), command: command(pid), age_seconds: age_seconds(pid) }
}

/// The real user, who started it.
fn user(pid: u32) -> Option<String> {
    let status = read(&format!("/proc/{pid}/status"))?;
    let uid = status.split_once("\nUid:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(uzers::get_user_by_uid(uid).map_or(uid.to_string(), |user| user.name().to_string_lossy().into_owned()))
}

fn command(pid: u32) -> Option<Vec<String>> {
    let line = read(&format!("/proc/{pid}/cmdline"))?;
    let words: Vec<String> = line.trim_end_matches('\0').split_terminator('\0').map(String::from).collect();
    (!words.is_empty()).then(|| mask_secrets(&words))
}

/// A container's `/proc/uptime` may count from its own start. This clock counts as a process's start does.
fn age_seconds(pid: u32) -> Option<f64> {
    let started = process(pid)?.started as f64 / rustix::param::clock_ticks_per_second() as f64;
    let now = Duration::try_from(rustix::time::clock_gettime(ClockId::Boottime)).ok()?;
    Some((now.as_secs_f64() - started).max(0.0))
}

/// The `NAME=VALUE` entries that a process was started with.
pub fn environment(pid: u32) -> Option<Vec<String>> {
    Some(read(&format!("/proc/{pid}/environ"))?.split('\0').map(String::from).collect())
}

/// The system and its version, for bug reports.
pub fn description() -> String {
    format!("Linux {} {}", read("/proc/sys/kernel/osrelease").unwrap_or_default().trim(), std::env::consts::ARCH)
}

/// What a GPU without memory of its own can still have.
pub fn available_memory() -> Option<Bytes> {
    kibibytes(&read("/proc/meminfo")?, "MemAvailable:")
}

pub fn gpu_library(pid: u32) -> GpuLibrary {
    let maps = read(&format!("/proc/{pid}/maps")).unwrap_or_default();
    let has_any = |signs: &[&str]| signs.iter().any(|sign| maps.contains(sign));
    if has_any(&[CONTEXT_SIGN, "/libnvidia-gl", "_nvidia.so"]) || (has_any(&["/libcuda."]) && !shows_contexts()) {
        GpuLibrary::InUse
    } else if maps.is_empty() || has_any(&["/libcuda.", "/dev/nvidia"]) {
        GpuLibrary::Possible
    } else {
        GpuLibrary::Absent
    }
}

/// With NVIDIA's own driver, a process maps this device while it has a context, and a forked child does not.
const CONTEXT_SIGN: &str = "/dev/nvidia-uvm";

/// Whether that sign is to be expected: this process reads a driver that has the device.
pub fn shows_contexts() -> bool {
    let is_the_driver = |file: &PathBuf| fs::read_link(file).is_ok_and(|to| to.ends_with("nvidiactl"));
    fs::exists(CONTEXT_SIGN).unwrap_or(false)
        && !is_sandboxed()
        && paths_in(Path::new("/proc/self/fd")).iter().any(is_the_driver)
}

/// The shared libraries that a process has loaded, each with its whole path.
pub fn libraries(pid: u32) -> Vec<String> {
    let maps = read(&format!("/proc/{pid}/maps")).unwrap_or_default();
    let paths = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    let mut libraries: Vec<String> = paths.filter(|path| path.contains(".so")).map(String::from).collect();
    libraries.dedup();
    libraries
}

fn kibibytes(text: &str, key: &str) -> Option<Bytes> {
    let value: u64 = text.split_once(key)?.1.split_whitespace().next()?.parse().ok()?;
    Some(Bytes(value << 10))
}

pub fn resident(pid: u32) -> Option<Resident> {
    let status = read(&format!("/proc/{pid}/status"))?;
    // gVisor gives 0 for a process that has ended, and has no `VmHWM`.
    let now = kibibytes(&status, "\nVmRSS:").filter(|&now| now > Bytes::ZERO)?;
    Some(Resident {
        now,
        peak: kibibytes(&status, "\nVmHWM:").unwrap_or(now),
        mapped: kibibytes(&status, "\nRssFile:"),
    })
}

/// Whether processes may share most of their pages, with nothing to tell how many: on gVisor, and Linux before 4.14.
pub fn hides_shared_pages() -> bool {
    !fs::exists("/proc/self/smaps_rollup").unwrap_or(false)
}

/// Resident memory with each shared page divided among its users. It costs a walk of the page tables.
pub fn proportional(pid: u32) -> Option<Bytes> {
    kibibytes(&read(&format!("/proc/{pid}/smaps_rollup"))?, "\nPss:")
}

/// Gives back the room that a file's first bytes take, where the file system can. The file keeps its size.
pub fn free_start_of(file: &File, bytes: u64) {
    let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
    // SAFETY: the descriptor is open, and the call touches no memory.
    unsafe { libc::fallocate(file.as_raw_fd(), mode, 0, bytes as libc::off_t) };
}
