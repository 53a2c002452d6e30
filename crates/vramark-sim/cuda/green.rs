//! Green contexts. Each is a share of its device's primary context, which it retains, and has no memory of its own.

use crate::entry::*;

calls! {
    fn cuGreenCtxCreate(process, green: *mut usize, _resources: usize, device: i32, _flags: u32) {
        let (primary, handle) = (process.retain_primary(device)?, process.handle());
        process.green_contexts.insert(handle, primary);
        out(green, handle)
    }
    fn cuCtxFromGreenCtx(process, context: *mut usize, green: usize) {
        let (primary, handle) = (*process.green_contexts.get(&green).ok_or(INVALID_CONTEXT)?, process.handle());
        process.green_contexts.insert(handle, primary);
        out(context, handle)
    }
    fn cuGreenCtxDestroy(process, green: usize) {
        let primary = process.green_contexts.remove(&green).ok_or(INVALID_CONTEXT)?;
        process.release_primary(process.contexts[&primary].device)
    }
}
