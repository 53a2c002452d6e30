//! Copies and memsets. They take effect at once, and give their stream a kernel's worth of work.

use std::slice;
use std::sync::Mutex;

use crate::contents::{Contents, KEPT};
use crate::devices::enter;
use crate::entry::*;
use crate::kernels::occupy;
use crate::memory::device_of;

const NANOSECONDS: u64 = 2_000;

static CONTENTS: Mutex<Contents> = Mutex::new(Contents::new());

/// The addresses say which way it goes.
unsafe fn copy(to: usize, from: usize, bytes: usize) {
    if bytes == 0 {
        return;
    }
    let mut contents = CONTENTS.lock().unwrap();
    // SAFETY: an address that is on no device is the caller's own memory, of that length.
    unsafe {
        match (device_of(to), device_of(from)) {
            (None, None) => std::ptr::copy(from as *const u8, to as *mut u8, bytes),
            (None, Some(_)) => contents.read(from, slice::from_raw_parts_mut(to as *mut u8, bytes)),
            (Some(_), None) => contents.write(to, slice::from_raw_parts(from as *const u8, bytes)),
            (Some(_), Some(_)) if bytes > KEPT => contents.clear(to, bytes),
            (Some(_), Some(_)) => {
                let mut buffer = vec![0; bytes];
                contents.read(from, &mut buffer);
                contents.write(to, &buffer);
            }
        }
    }
}

fn set(address: usize, value: u8, bytes: usize) {
    let mut contents = CONTENTS.lock().unwrap();
    if value == 0 || bytes > KEPT {
        contents.clear(address, bytes)
    } else {
        contents.write(address, &vec![value; bytes])
    }
}

calls! {
    fn cudaMemcpy(to: usize, from: usize, bytes: usize) {
        enter()?;
        copy(to, from, bytes);
        driver!(cuStreamSynchronize(0usize))
    }
    fn cudaMemcpyAsync(to: usize, from: usize, bytes: usize, _kind: u32, stream: usize) {
        occupy(stream, NANOSECONDS)?;
        copy(to, from, bytes);
        Ok(())
    }
    fn cudaMemcpyPeerAsync(to: usize, _to_device: i32, from: usize, _from_device: i32, bytes: usize, stream: usize) {
        occupy(stream, NANOSECONDS)?;
        copy(to, from, bytes);
        Ok(())
    }
    fn cudaMemcpy2DAsync(
        to: usize, to_pitch: usize, from: usize, from_pitch: usize, width: usize, height: usize, _kind: u32,
        stream: usize
    ) {
        occupy(stream, NANOSECONDS)?;
        for row in 0..height {
            copy(to + row * to_pitch, from + row * from_pitch, width);
        }
        Ok(())
    }
    fn cudaMemset(address: usize, value: i32, bytes: usize) {
        occupy(0, NANOSECONDS)?;
        set(address, value as u8, bytes);
        Ok(())
    }
    fn cudaMemsetAsync(address: usize, value: i32, bytes: usize, stream: usize) {
        occupy(stream, NANOSECONDS)?;
        set(address, value as u8, bytes);
        Ok(())
    }
    fn cudaMemset2DAsync(address: usize, pitch: usize, value: i32, width: usize, height: usize, stream: usize) {
        occupy(stream, NANOSECONDS)?;
        for row in 0..height {
            set(address + row * pitch, value as u8, width);
        }
        Ok(())
    }
    fn cudaMemcpyFromSymbol(to: *mut u8, _symbol: usize, bytes: usize) {
        to.write_bytes(0, bytes);
        Ok(())
    }
}

succeed! { cudaMemcpyToSymbol }
refuse! { NOT_SUPPORTED; cudaGetSymbolAddress }
