//! Runs calls, handles, streams and cancellation, the same way in a host and in a plugin.
//!
//! Everything that can be called is an [`Object`]: an instance, a handle, a host service or a stream. Here its
//! arguments and results are bytes; `plugin-core` adds the types. An object on the other side of a boundary is
//! reached through a [`session`], which speaks the process protocol, or through a [`link`], which makes direct
//! calls as the C ABI does.
//!
//! This crate is internal to `plugin-core` and the crates that are released with it. Any release may change it.
//!
//! ```
//! use plugin_core_runtime::{Scope, Token};
//!
//! let token = Token::default();
//! token.cancel();
//! assert!(Scope::current().under(&token).enter(Scope::is_cancelled));
//! assert!(!Scope::is_cancelled());
//! ```

pub mod abi;
mod attachment;
pub mod bridge;
pub mod events;
pub mod link;
mod object;
pub mod pool;
mod reactor;
mod scope;
pub mod session;
mod task;
mod timer;
mod token;
mod wait;

pub use crate::object::{Object, OwnedRequest, Payload, Ref, Request, Sink, call, start};
pub use crate::reactor::Reactor;
pub use crate::scope::Scope;
pub use crate::task::{BoxFuture, Task, guard, on_pool, until_cancelled};
pub use crate::timer::cancel_after;
pub use crate::token::{Token, Watch};
pub use crate::wait::{IDLE, block_on, is_blocking, lock};
