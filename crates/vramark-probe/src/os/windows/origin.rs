//! Who started a process, how and when. Only an administrator can learn the first two of another user's process.

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::time::{Duration, UNIX_EPOCH};

use vramark_core::recording::mask_secrets;
use vramark_core::status::Origin;
use windows_sys::Win32::Security::{GetTokenInformation, LookupAccountSidW, TOKEN_QUERY, TOKEN_USER, TokenUser};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Threading::{OpenProcessToken, PROCESS_VM_READ};

use super::processes::{basics, open_process, started};

/// From 1601, where Windows's times start, to 1970.
const TIME_BEFORE_UNIX: Duration = Duration::from_secs(11_644_473_600);
const MAX_NAME_LENGTH: usize = 512;

pub fn origin(pid: u32) -> Origin {
    Origin { user: user(pid), command: command(pid), age_seconds: age_seconds(pid) }
}

fn age_seconds(pid: u32) -> Option<f64> {
    let started = Duration::from_micros(started(&open_process(pid, 0)?)? / 10);
    let now = UNIX_EPOCH.elapsed().ok()? + TIME_BEFORE_UNIX;
    Some(now.saturating_sub(started).as_secs_f64())
}

fn token(process: &OwnedHandle) -> Option<OwnedHandle> {
    let mut token = null_mut();
    // SAFETY: the process's handle is open, and the token's is new if the call succeeds.
    unsafe {
        let is_open = OpenProcessToken(process.as_raw_handle(), TOKEN_QUERY, &mut token) != 0;
        is_open.then(|| OwnedHandle::from_raw_handle(token))
    }
}

fn user(pid: u32) -> Option<String> {
    let token = token(&open_process(pid, 0)?)?;
    // Only the first is a user. The others are room for the identifier that it points to.
    let mut owner = [TOKEN_USER::default(); 16];
    let [mut name, mut domain] = [[0u16; MAX_NAME_LENGTH]; 2];
    let [mut name_length, mut domain_length] = [MAX_NAME_LENGTH as u32; 2];
    // SAFETY: the token is open, each buffer is given with its size, and the first call fills what the second reads.
    let is_known = unsafe {
        let size = size_of_val(&owner) as u32;
        GetTokenInformation(token.as_raw_handle(), TokenUser, owner.as_mut_ptr().cast(), size, &mut 0) != 0
            && LookupAccountSidW(
                null(),
                owner[0].User.Sid,
                name.as_mut_ptr(),
                &mut name_length,
                domain.as_mut_ptr(),
                &mut domain_length,
                &mut 0,
            ) != 0
    };
    is_known.then(|| String::from_utf16_lossy(&name[..name_length as usize]))
}

/// Copies values out of another process.
///
/// # Safety
/// Any bytes must be a valid `T`.
unsafe fn read<T>(process: &OwnedHandle, address: *const T, count: usize) -> Option<Vec<T>> {
    let mut values = Vec::<T>::with_capacity(count);
    // SAFETY: the handle is open, and the call either fills all `count` values or fails.
    unsafe {
        let size = count * size_of::<T>();
        if ReadProcessMemory(process.as_raw_handle(), address.cast(), values.as_mut_ptr().cast(), size, null_mut()) == 0
        {
            return None;
        }
        values.set_len(count);
    }
    Some(values)
}

fn command(pid: u32) -> Option<Vec<String>> {
    let process = open_process(pid, PROCESS_VM_READ)?;
    // SAFETY: winternl.h's structures hold only numbers and pointers, and those are never followed here.
    let line = unsafe {
        let environment = read(&process, basics(&process).PebBaseAddress, 1)?.pop()?;
        let line = read(&process, environment.ProcessParameters, 1)?.pop()?.CommandLine;
        read(&process, line.Buffer, usize::from(line.Length) / size_of::<u16>())?
    };
    Some(mask_secrets(&winsplit::split(&String::from_utf16_lossy(&line))))
}
