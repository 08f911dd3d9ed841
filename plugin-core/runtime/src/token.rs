//! Cancellation.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::task::Waker;

/// Says whether some work is still wanted. Clones share one state.
#[derive(Clone, Default)]
pub struct Token(Arc<Node>);

type Probe = Box<dyn Fn() -> bool + Send + Sync>;

#[derive(Default)]
pub(crate) struct Node {
    is_cancelled: AtomicBool,
    wakers: Mutex<BTreeMap<u64, Waker>>,
    /// It counts as cancelled when any of these does.
    parents: Vec<Token>,
    probe: Option<Probe>,
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("is_cancelled", &self.is_cancelled()).finish()
    }
}

impl Token {
    /// A new one that is also cancelled with any of `parents`. Cancelling it leaves them alone.
    pub fn child(parents: impl IntoIterator<Item = Self>) -> Self {
        Self(Arc::new(Node { parents: parents.into_iter().collect(), ..Node::default() }))
    }

    /// One that has to ask `probe`, since what it stands for can't tell it. That is so across the C ABI.
    pub fn polled(probe: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(Node { probe: Some(Box::new(probe)), ..Node::default() }))
    }

    /// Cancels it, and wakes whatever watches it.
    pub fn cancel(&self) {
        if !self.0.is_cancelled.swap(true, Ordering::SeqCst) {
            let wakers = std::mem::take(&mut *self.wakers());
            wakers.into_values().for_each(Waker::wake);
        }
    }

    /// Whether it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        if self.0.is_cancelled.load(Ordering::SeqCst) {
            return true;
        } else if self.0.probe.as_ref().is_some_and(|probe| probe()) {
            self.cancel();
            return true;
        }
        self.0.parents.iter().any(Self::is_cancelled)
    }

    /// Whether a thread that waits under it has to keep asking.
    pub(crate) fn needs_polling(&self) -> bool {
        self.0.probe.is_some() || self.0.parents.iter().any(Self::needs_polling)
    }

    pub(crate) fn downgrade(&self) -> Weak<Node> {
        Arc::downgrade(&self.0)
    }

    pub(crate) fn upgrade(node: &Weak<Node>) -> Option<Self> {
        node.upgrade().map(Self)
    }

    fn wakers(&self) -> std::sync::MutexGuard<'_, BTreeMap<u64, Waker>> {
        self.0.wakers.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Adds or removes a waker, here and in every parent.
    fn set_waker(&self, key: u64, waker: Option<&Waker>) {
        let _old = match waker {
            Some(waker) => self.wakers().insert(key, waker.clone()),
            None => self.wakers().remove(&key),
        };
        self.0.parents.iter().for_each(|parent| parent.set_waker(key, waker));
    }
}

/// Has a task woken when a token is cancelled, until this is dropped.
#[derive(Debug, Default)]
pub struct Watch(Option<(Token, Waker, u64)>);

impl Watch {
    /// Whether `token` is cancelled. If it is not, `waker` will be woken when it is.
    pub fn is_cancelled(&mut self, token: Option<&Token>, waker: &Waker) -> bool {
        static NEXT_KEY: AtomicU64 = AtomicU64::new(0);

        let Some(token) = token else { return false };
        let is_same = |(old, known, _): &(Token, Waker, u64)| {
            Arc::ptr_eq(&old.0, &token.0) && known.will_wake(waker)
        };
        if !self.0.as_ref().is_some_and(is_same) {
            let key = NEXT_KEY.fetch_add(1, Ordering::Relaxed);
            token.set_waker(key, Some(waker));
            *self = Self(Some((token.clone(), waker.clone(), key)));
        }
        token.is_cancelled()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some((token, _, key)) = &self.0 {
            token.set_waker(*key, None);
        }
    }
}
