//! The end of the channel that `vramark run` has: a thread that drains the inbox into a session.

use std::io;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use vramark_core::Nanos;

use super::VARIABLE;
use super::inbox::Inbox;
use crate::sampler::SessionHandle;
use crate::spawn;

const READ_PERIOD: Nanos = Nanos::millis(20);
/// Most programs have no blocks, and should not pay for them.
const READ_PERIOD_BEFORE_ANY_BLOCK: Nanos = Nanos::millis(100);

/// Turns the messages into a session's records, until it is closed or dropped.
pub struct Reader {
    inbox: Arc<Mutex<Option<Inbox>>>,
    session: SessionHandle,
}

impl Reader {
    /// Makes a channel, and names it in `command`'s environment.
    pub fn start(command: &mut Command, session: SessionHandle) -> io::Result<Self> {
        let inbox = Inbox::new()?;
        command.env(VARIABLE, inbox.address());
        let inbox = Arc::new(Mutex::new(Some(inbox)));
        let reader = Self { inbox: inbox.clone(), session: session.clone() };
        // Without the thread, `close` passes everything on.
        let _ = spawn("vramark-phases", move || {
            let mut period = READ_PERIOD_BEFORE_ANY_BLOCK;
            loop {
                std::thread::sleep(period.into());
                let Some(inbox) = &mut *inbox.lock() else { return };
                if inbox.is_in_use() {
                    period = READ_PERIOD;
                    inbox.drain(&mut |record| session.write(&record));
                }
            }
        });
        Ok(reader)
    }

    /// Passes on what is left, and removes the files.
    pub fn close(&self) {
        if let Some(inbox) = self.inbox.lock().take() {
            inbox.close(&mut |record| self.session.write(&record));
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.close();
    }
}
