//! Processes and their memory.

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::PathBuf;

use vramark_core::Bytes;
use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::{FILETIME, WAIT_OBJECT_0};
use windows_sys::Win32::System::ProcessStatus::*;
use windows_sys::Win32::System::Threading::*;

use super::system::text;
use crate::os::process::{GpuLibrary, Process, Resident};

pub const HAS_PID_NAMESPACES: bool = false;
pub const COUNTS_CHILDREN_FAULTS: bool = false;
pub const REUSES_PIDS_SOON: bool = true;

/// While the handle is open the PID stays that process's, and can be asked about even after its end.
pub fn open_process(pid: u32, more_rights: PROCESS_ACCESS_RIGHTS) -> Option<OwnedHandle> {
    // SAFETY: a handle that is not null is new, and so has no other owner.
    unsafe {
        let handle = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | more_rights, 0, pid);
        (!handle.is_null()).then(|| OwnedHandle::from_raw_handle(handle))
    }
}

pub fn pids() -> Vec<u32> {
    let mut pids = vec![0; 2048];
    loop {
        let room = size_of_val(&pids[..]) as u32;
        let mut used = 0;
        // SAFETY: the buffer has room for so many bytes.
        let listed = unsafe { K32EnumProcesses(pids.as_mut_ptr(), room, &mut used) } != 0;
        if !listed || used < room {
            pids.truncate(if listed { used as usize / size_of::<u32>() } else { 0 });
            return pids;
        }
        pids.resize(2 * pids.len(), 0);
    }
}

/// PIDs are given out in no order.
pub fn last_pid() -> Option<u32> {
    None
}

/// In units of 100 ns since 1601.
pub(super) fn started(process: &OwnedHandle) -> Option<u64> {
    let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle is open, and all four times are live.
    let known = unsafe { GetProcessTimes(process.as_raw_handle(), &mut created, &mut ended, &mut kernel, &mut user) };
    (known != 0).then_some(u64::from(created.dwHighDateTime) << 32 | u64::from(created.dwLowDateTime))
}

fn image(process: &OwnedHandle, format: PROCESS_NAME_FORMAT) -> Option<PathBuf> {
    let path = text(|buffer, mut size| {
        // SAFETY: the handle is open, and the buffer has room for so many characters.
        let known = unsafe { QueryFullProcessImageNameW(process.as_raw_handle(), format, buffer, &mut size) };
        if known == 0 { 0 } else { size }
    });
    path.map(PathBuf::from)
}

/// All zeros if they cannot be read.
pub(super) fn basics(process: &OwnedHandle) -> PROCESS_BASIC_INFORMATION {
    let mut basics = PROCESS_BASIC_INFORMATION::default();
    let size = size_of_val(&basics) as u32;
    // SAFETY: the handle is open, and `basics` is live and of the type and size that this class fills.
    unsafe {
        NtQueryInformationProcess(
            process.as_raw_handle(),
            ProcessBasicInformation,
            (&raw mut basics).cast(),
            size,
            &mut 0,
        )
    };
    basics
}

pub fn process(pid: u32) -> Option<Process> {
    let process = open_process(pid, PROCESS_SYNCHRONIZE)?;
    // SAFETY: the handle is open.
    let dead = unsafe { WaitForSingleObject(process.as_raw_handle(), 0) } == WAIT_OBJECT_0;
    let born = started(&process)?;
    let parent = basics(&process).InheritedFromUniqueProcessId as u32;
    // An orphan keeps its parent's PID, which a younger process may have by now.
    let is_reused = open_process(parent, 0).and_then(|parent| started(&parent)).is_some_and(|then| then > born);
    // Only the native form of the path outlasts the process.
    let path = image(&process, PROCESS_NAME_NATIVE).unwrap_or_default();
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Some(Process {
        parent: if is_reused { 0 } else { parent },
        started: born,
        name,
        dead,
        is_fork: false,
        children_faults: 0,
    })
}

pub fn program(pid: u32) -> Option<String> {
    Some(image(&open_process(pid, 0)?, PROCESS_NAME_WIN32)?.to_string_lossy().into_owned())
}

/// No documented call reads another process's.
pub fn environment(_: u32) -> Option<Vec<String>> {
    None
}

/// There are no PID namespaces, so whatever the driver lists is local.
pub fn is_hidden(_: u32) -> bool {
    true
}

pub fn libraries(_: u32) -> Vec<String> {
    Vec::new()
}

/// It looks only for CUDA. The driver's lists show other uses, by the process's own number.
pub fn gpu_library(pid: u32) -> GpuLibrary {
    const MAX_MODULES: usize = 4096;
    let Some(process) = open_process(pid, PROCESS_QUERY_INFORMATION | PROCESS_VM_READ) else {
        return GpuLibrary::Possible;
    };
    let handle = process.as_raw_handle();
    let mut modules = vec![std::ptr::null_mut(); MAX_MODULES];
    let mut used = 0;
    // SAFETY: the handle is open, and the buffer has room for so many bytes.
    if unsafe { K32EnumProcessModules(handle, modules.as_mut_ptr(), size_of_val(&modules[..]) as u32, &mut used) } == 0
    {
        return GpuLibrary::Possible;
    }
    modules.truncate(used as usize / size_of::<usize>());
    let is_cuda = |module| {
        // SAFETY: the handle is open, and the buffer has room for so many characters.
        let name = text(|buffer, size| unsafe { K32GetModuleBaseNameW(handle, module, buffer, size) });
        name.is_some_and(|name| name.eq_ignore_ascii_case("nvcuda.dll"))
    };
    if modules.into_iter().any(is_cuda) { GpuLibrary::InUse } else { GpuLibrary::Absent }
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

/// The working set.
pub fn resident(pid: u32) -> Option<Resident> {
    let process = open_process(pid, 0)?;
    let mut memory = PROCESS_MEMORY_COUNTERS::default();
    // SAFETY: the handle is open, and `memory` is live and of that size.
    let known = unsafe { K32GetProcessMemoryInfo(process.as_raw_handle(), &mut memory, size_of_val(&memory) as u32) };
    let [now, peak] = [memory.WorkingSetSize, memory.PeakWorkingSetSize].map(|size| Bytes(size as u64));
    (known != 0).then_some(Resident { now, peak: peak.max(now), mapped: None })
}

/// Without `fork`, processes share little but their libraries.
pub fn hides_shared_pages() -> bool {
    false
}

pub fn proportional(_: u32) -> Option<Bytes> {
    None
}

pub fn loaded_cuda() -> Option<libloading::Library> {
    libloading::os::windows::Library::open_already_loaded("nvcuda.dll").ok().map(Into::into)
}
