//! Turns Ctrl-C into a cancellation.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use plugin_core::Cancel;

use crate::failure::Exit;

/// How long cancelled work has to return, before the program ends without it.
const GRACE: Duration = Duration::from_millis(500);

/// The token of the work that is running.
static RUNNING: Mutex<Option<Arc<Cancel>>> = Mutex::new(None);

fn running() -> std::sync::MutexGuard<'static, Option<Arc<Cancel>>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` so that Ctrl-C cancels it, and then gives `None`. A host that handles Ctrl-C itself keeps doing so.
pub(crate) fn cancel_on_ctrl_c<T>(work: impl FnOnce() -> T) -> Option<T> {
    let cancel = Arc::new(Cancel::new());
    *running() = Some(Arc::clone(&cancel));
    let _ = ctrlc::try_set_handler(interrupt);
    let result = cancel.scope(work);
    *running() = None;
    Some(result).filter(|_| !cancel.is_cancelled())
}

/// The handler can't be removed, so with no work running it does what Ctrl-C would have done.
fn interrupt() {
    let cancel = running().clone();
    if let Some(cancel) = cancel {
        cancel.cancel();
        std::thread::sleep(GRACE);
        if !running().as_ref().is_some_and(|now| Arc::ptr_eq(now, &cancel)) {
            return;
        }
    }
    std::process::exit(Exit::Interrupted as i32);
}
