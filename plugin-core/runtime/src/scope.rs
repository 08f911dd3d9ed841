//! What the code on this thread is running for.

use std::cell::RefCell;

use crate::token::Token;

/// The token and the depth that calls made from here have.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// What cancels them.
    pub token: Option<Token>,
    /// How many other calls they are inside.
    pub depth: u32,
}

thread_local! {
    static CURRENT: RefCell<Scope> = const { RefCell::new(Scope { token: None, depth: 0 }) };
}

impl Scope {
    /// This thread's.
    #[inline]
    pub fn current() -> Self {
        CURRENT.try_with(|scope| scope.borrow().clone()).unwrap_or_default()
    }

    /// Whether this thread's work has been cancelled.
    pub fn is_cancelled() -> bool {
        Self::current().token.is_some_and(|token| token.is_cancelled())
    }

    /// The same, but that `token` cancels it too.
    #[must_use]
    pub fn under(self, token: &Token) -> Self {
        let token =
            self.token.map_or_else(|| token.clone(), |outer| Token::child([outer, token.clone()]));
        Self { token: Some(token), ..self }
    }

    /// Makes it this thread's while `work` runs.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Scope);

        impl Drop for Restore {
            fn drop(&mut self) {
                let _ =
                    CURRENT.try_with(|scope| std::mem::swap(&mut *scope.borrow_mut(), &mut self.0));
            }
        }

        let _outer =
            Restore(CURRENT.try_with(|scope| scope.replace(self.clone())).unwrap_or_default());
        work()
    }
}
