//! Lets a test run code in the middle of a driver call, so that a race between threads goes the same way every time.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};

use crate::entry::Code;

struct Interruption {
    call: String,
    /// They run before the call has had any effect, and after it has had all of it.
    before: extern "C" fn(),
    after: extern "C" fn(),
}

thread_local! {
    static NEXT: RefCell<Option<Interruption>> = const { RefCell::new(None) };
}

/// Interrupts this thread's next call whose name starts with `call`. No real driver has this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simdriver_interrupt(call: *const c_char, before: extern "C" fn(), after: extern "C" fn()) {
    // SAFETY: the caller passes a C string.
    let call = unsafe { CStr::from_ptr(call) }.to_string_lossy().into_owned();
    NEXT.set(Some(Interruption { call, before, after }));
}

pub fn around(name: &str, call: impl FnOnce() -> Code) -> Code {
    // The runtime calls the driver as a thread ends, when its variables are gone.
    let due = NEXT.try_with(|next| next.borrow_mut().take_if(|next| name.starts_with(&next.call)));
    let Ok(Some(Interruption { before, after, .. })) = due else { return call() };
    before();
    let code = call();
    after();
    code
}
