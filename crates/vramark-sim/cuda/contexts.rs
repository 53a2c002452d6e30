//! Contexts, each of which costs memory of its own.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::entry::*;
use crate::process::Process;

/// The size of a thread's stack, which is the limit that programs ask about.
const DEFAULT_LIMIT: u64 = 1024;

#[derive(Default)]
pub struct Context {
    pub device: i32,
    /// The retains of a primary context, or the usage count of one that was created.
    references: u32,
    /// Its overhead, while it is active.
    bytes: Option<u64>,
    limits: HashMap<u32, u64>,
}

thread_local! {
    static STACK: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

fn top() -> Option<usize> {
    STACK.with_borrow(|stack| stack.last().copied())
}

impl Process {
    /// The calling thread's context, and its device.
    pub fn current(&self) -> Result<(usize, i32), Code> {
        self.context(0)
    }

    /// Null stands for the current context.
    pub fn context(&self, handle: usize) -> Result<(usize, i32), Code> {
        let handle = Some(handle).filter(|&handle| handle != 0).or_else(top).ok_or(INVALID_CONTEXT)?;
        let handle = self.green_contexts.get(&handle).copied().unwrap_or(handle);
        let context = self.contexts.get(&handle).ok_or(INVALID_CONTEXT)?;
        context.bytes.map(|_| (handle, context.device)).ok_or(CONTEXT_IS_DESTROYED)
    }

    fn primary(&mut self, device: i32) -> Result<usize, Code> {
        self.unit(device)?;
        let handle = 0x6000_0000 + 0x100 * device as usize;
        self.contexts.entry(handle).or_insert(Context { device, ..Context::default() });
        Ok(handle)
    }

    fn activate(&mut self, handle: usize) -> Outcome {
        let (context, bytes) = (&self.contexts[&handle], self.machine.config().context_bytes);
        if context.bytes.is_none() {
            self.take(context.device, bytes)?;
            self.contexts.entry(handle).and_modify(|context| context.bytes = Some(bytes));
        }
        Ok(())
    }

    fn tear_down(&mut self, handle: usize) -> Outcome {
        let context = self.contexts.get_mut(&handle).ok_or(INVALID_CONTEXT)?;
        let (device, bytes) = (context.device, context.bytes.take());
        self.give_back(device, bytes.unwrap_or(0));
        self.free_all_of(handle);
        self.abandon_captures_of(handle);
        Ok(())
    }

    /// Gives up a reference, and says whether it was the last.
    fn release(&mut self, handle: usize) -> Result<bool, Code> {
        let context = self.contexts.get_mut(&handle).ok_or(INVALID_CONTEXT)?;
        context.references = context.references.checked_sub(1).ok_or(INVALID_CONTEXT)?;
        Ok(context.references == 0)
    }

    pub fn retain_primary(&mut self, device: i32) -> Result<usize, Code> {
        let handle = self.primary(device)?;
        self.activate(handle)?;
        self.contexts.entry(handle).and_modify(|context| context.references += 1);
        Ok(handle)
    }

    pub fn release_primary(&mut self, device: i32) -> Outcome {
        let handle = self.primary(device)?;
        if self.release(handle)? { self.tear_down(handle) } else { Ok(()) }
    }

    fn destroy(&mut self, handle: usize) -> Outcome {
        self.tear_down(handle)?;
        STACK.with_borrow_mut(|stack| stack.pop_if(|top| *top == handle));
        Ok(())
    }

    fn create(&mut self, device: i32) -> Result<usize, Code> {
        let handle = self.handle();
        self.contexts.insert(handle, Context { device, references: 1, ..Context::default() });
        self.activate(handle)?;
        STACK.with_borrow_mut(|stack| stack.push(handle));
        Ok(handle)
    }
}

calls! {
    fn cuDevicePrimaryCtxRetain(process, context: *mut usize, device: i32) {
        out(context, process.retain_primary(device)?)
    }
    fn cuDevicePrimaryCtxRelease_v2(process, device: i32) {
        process.release_primary(device)
    }
    fn cuDevicePrimaryCtxReset_v2(process, device: i32) {
        let handle = process.primary(device)?;
        process.tear_down(handle)
    }
    fn cuDevicePrimaryCtxGetState(process, device: i32, flags: *mut u32, active: *mut i32) {
        let handle = process.primary(device)?;
        out(flags, 0).and(out(active, process.contexts[&handle].bytes.is_some().into()))
    }
    fn cuCtxCreate_v2(process, context: *mut usize, _flags: u32, device: i32) {
        out(context, process.create(device)?)
    }
    fn cuCtxCreate_v3(process, context: *mut usize, _affinity: usize, _count: i32, _flags: u32, device: i32) {
        out(context, process.create(device)?)
    }
    fn cuCtxCreate_v4(process, context: *mut usize, _parameters: usize, _flags: u32, device: i32) {
        out(context, process.create(device)?)
    }
    fn cuCtxDestroy_v2(process, context: usize) {
        process.destroy(context)
    }
    fn cuCtxAttach(process, context: *mut usize, _flags: u32) {
        let handle = process.current()?.0;
        process.contexts.entry(handle).and_modify(|context| context.references += 1);
        out(context, handle)
    }
    fn cuCtxDetach(process, context: usize) {
        top().filter(|&top| top == context).ok_or(INVALID_CONTEXT)?;
        if process.release(context)? { process.destroy(context) } else { Ok(()) }
    }
    fn cuCtxPushCurrent_v2(process, context: usize) {
        if !process.contexts.contains_key(&context) && !process.green_contexts.contains_key(&context) {
            return Err(INVALID_CONTEXT);
        }
        STACK.with_borrow_mut(|stack| stack.push(context));
        Ok(())
    }
    fn cuCtxPopCurrent_v2(_process, context: *mut usize) {
        let _ = out(context, STACK.with_borrow_mut(Vec::pop).ok_or(INVALID_CONTEXT)?);
        Ok(())
    }
    fn cuCtxSetCurrent(_process, context: usize) {
        STACK.with_borrow_mut(|stack| {
            stack.pop();
            stack.extend((context != 0).then_some(context));
        });
        Ok(())
    }
    fn cuCtxGetCurrent(_process, context: *mut usize) {
        out(context, top().unwrap_or(0))
    }
    fn cuCtxGetLimit(process, value: *mut u64, limit: u32) {
        let context = process.current()?.0;
        out(value, process.contexts[&context].limits.get(&limit).copied().unwrap_or(DEFAULT_LIMIT))
    }
    fn cuCtxSetLimit(process, limit: u32, value: u64) {
        let context = process.current()?.0;
        process.contexts.get_mut(&context).ok_or(INVALID_CONTEXT)?.limits.insert(limit, value);
        Ok(())
    }
    fn cuCtxGetDevice(process, device: *mut i32) {
        out(device, process.current()?.1)
    }
    fn cuCtxGetDevice_v2(process, device: *mut i32, context: usize) {
        out(device, process.context(context)?.1)
    }
}
