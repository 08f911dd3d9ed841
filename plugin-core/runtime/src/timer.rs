//! Cancels tokens when their time is up, on one thread that runs only while there are any.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use crate::token::{Node, Token};
use crate::wait::lock;

struct Timers {
    /// By deadline, and then by a serial number that keeps equal deadlines apart.
    due: BTreeMap<(Instant, u64), Weak<Node>>,
    added: u64,
    /// How many there may be before those of dropped tokens are swept out.
    sweep_at: usize,
    has_thread: bool,
}

static TIMERS: Mutex<Timers> =
    Mutex::new(Timers { due: BTreeMap::new(), added: 0, sweep_at: 0, has_thread: false });
static CHANGED: Condvar = Condvar::new();

/// A token that is cancelled after `duration`.
pub fn cancel_after(duration: Duration) -> Token {
    let token = Token::default();
    let Some(deadline) = Instant::now().checked_add(duration) else { return token };
    if duration.is_zero() {
        token.cancel();
        return token;
    }
    let mut timers = lock(&TIMERS);
    if cfg!(target_family = "wasm")
        || !timers.has_thread
            && std::thread::Builder::new().name("plugin-timer".into()).spawn(run).is_err()
    {
        // A WebAssembly module has no threads.
        return Token::polled(move || Instant::now() >= deadline);
    }
    timers.has_thread = true;
    if timers.due.len() >= timers.sweep_at {
        timers.due.retain(|_, token| token.strong_count() > 0);
        timers.sweep_at = 2 * timers.due.len() + 64;
    }
    timers.added += 1;
    let key = (deadline, timers.added);
    timers.due.insert(key, token.downgrade());
    if timers.due.first_key_value().is_some_and(|(first, _)| *first == key) {
        CHANGED.notify_one();
    }
    token
}

fn run() {
    let mut timers = lock(&TIMERS);
    while let Some(first) = timers.due.first_entry() {
        match first.key().0.checked_duration_since(Instant::now()) {
            Some(left) => {
                timers =
                    CHANGED.wait_timeout(timers, left).unwrap_or_else(PoisonError::into_inner).0
            }
            None => {
                let token = first.remove();
                drop(timers);
                Token::upgrade(&token).iter().for_each(Token::cancel);
                timers = lock(&TIMERS);
            }
        }
    }
    timers.has_thread = false;
}
