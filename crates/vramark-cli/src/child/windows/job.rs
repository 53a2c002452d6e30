//! A job that tells of every process of the command, however short its parent's life.
//!
//! vramark joins the job itself, so that the command is in it from birth. The job sets no limit, and closing it kills
//! nobody.
//!
//! A process that leaves a job also leaves each job around it, up to the first that forbids that. A virtual environment's
//! launcher has all of the interpreter's children leave its job, so ours forbids it. A second job inside ours allows it,
//! since a program that asks to start a process outside its job would otherwise be refused.

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use vramark_core::Nanos;
use vramark_probe::os;
use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::IO::{CreateIoCompletionPort, GetQueuedCompletionStatus};
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::SystemServices::*;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

pub enum Event {
    /// The handle keeps the process's PID and its peak memory from going with it.
    Started(u32, OwnedHandle),
    Ended(u32),
}

struct Job {
    job: OwnedHandle,
    port: OwnedHandle,
}

fn own(handle: HANDLE) -> Option<OwnedHandle> {
    // SAFETY: callers pass a handle that was just made, and so has no other owner.
    (!handle.is_null()).then(|| unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// Makes a job with these flags, and puts this process in it.
fn join_new_job(flags: JOB_OBJECT_LIMIT) -> Option<OwnedHandle> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = flags;
    let size = size_of_val(&limits) as u32;
    // SAFETY: the job is open, and `limits` is live and of its class's type.
    unsafe {
        let job = own(CreateJobObjectW(null(), null()))?;
        let handle = job.as_raw_handle();
        let joined =
            SetInformationJobObject(handle, JobObjectExtendedLimitInformation, (&raw const limits).cast(), size) != 0
                && AssignProcessToJobObject(handle, GetCurrentProcess()) != 0;
        joined.then_some(job)
    }
}

pub fn end_children_with_this_process() {
    // The job's only handle closes when this process ends.
    std::mem::forget(join_new_job(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE));
}

/// Whether this process is in a job that processes can leave on request, as under an SSH server.
fn is_in_a_job_that_can_be_left() -> bool {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    let size = size_of_val(&limits) as u32;
    let class = JobObjectExtendedLimitInformation;
    // SAFETY: a null handle means this process's job, and `limits` is live and of its class's type.
    let is_in_a_job =
        unsafe { QueryInformationJobObject(null_mut(), class, (&raw mut limits).cast(), size, null_mut()) } != 0;
    is_in_a_job && limits.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_BREAKAWAY_OK != 0
}

/// Where a job around vramark allows no other, ancestry alone finds the tree.
static JOB: LazyLock<Option<Job>> = LazyLock::new(|| {
    // A program may count on leaving such a job, to outlive it. Then ours must not stand in the way.
    let job = join_new_job(if is_in_a_job_that_can_be_left() { JOB_OBJECT_LIMIT_BREAKAWAY_OK } else { 0 })?;
    // A job lasts for as long as it has processes, so this one needs no handle.
    join_new_job(JOB_OBJECT_LIMIT_BREAKAWAY_OK);
    // SAFETY: the job and the port are open, and `events` is live and of its class's type.
    unsafe {
        let port = own(CreateIoCompletionPort(INVALID_HANDLE_VALUE, null_mut(), 0, 1))?;
        let events =
            JOBOBJECT_ASSOCIATE_COMPLETION_PORT { CompletionKey: null_mut(), CompletionPort: port.as_raw_handle() };
        let class = JobObjectAssociateCompletionPortInformation;
        let size = size_of_val(&events) as u32;
        let reports = SetInformationJobObject(job.as_raw_handle(), class, (&raw const events).cast(), size) != 0;
        reports.then_some(Job { job, port })
    }
});

impl Job {
    /// The kind of the next message, and the process that it is about.
    fn message(&self, time: Nanos) -> Option<(u32, u32)> {
        let milliseconds = (time.0 / 1_000_000) as u32;
        let mut kind = 0;
        let mut pid = null_mut();
        // SAFETY: the port is open, and the pointers are to live values. A job sends a PID where others send a pointer.
        let got =
            unsafe { GetQueuedCompletionStatus(self.port.as_raw_handle(), &mut kind, &mut 0, &mut pid, milliseconds) };
        (got != 0).then_some((kind, pid as u32))
    }

    /// By the time that a message is read, its PID may be a stranger's.
    fn member(&self, pid: u32) -> Option<OwnedHandle> {
        let process = os::open_process(pid, 0)?;
        let mut inside = 0;
        // SAFETY: both handles are open, and `inside` is live.
        unsafe { IsProcessInJob(process.as_raw_handle(), self.job.as_raw_handle(), &mut inside) };
        (inside != 0 && pid != std::process::id()).then_some(process)
    }
}

/// Joins the job if need be, and forgets the events so far.
pub fn start_afresh() {
    while JOB.as_ref().and_then(|job| job.message(Nanos::ZERO)).is_some() {}
}

/// The next event, waiting up to `time` for one.
pub fn next(time: Nanos) -> Option<Event> {
    let Some(job) = &*JOB else {
        std::thread::sleep(Nanos::millis(1).into());
        return None;
    };
    match job.message(time)? {
        (JOB_OBJECT_MSG_NEW_PROCESS, pid) => Some(Event::Started(pid, job.member(pid)?)),
        (JOB_OBJECT_MSG_EXIT_PROCESS | JOB_OBJECT_MSG_ABNORMAL_EXIT_PROCESS, pid) => Some(Event::Ended(pid)),
        _ => None,
    }
}
