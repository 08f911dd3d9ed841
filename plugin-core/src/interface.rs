use std::sync::Arc;

use plugin_core_runtime::{BoxFuture, Payload, Ref};
use plugin_core_wire::Result as Outcome;

use crate::call::{AsyncCall, Call};
use crate::method::{Method, unknown_method};
use crate::outline::{Outline, Types};
use crate::remote::Remote;

/// Implemented for `dyn Trait` by [`#[interface]`](macro@crate::interface), and only by it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a plugin interface",
    note = "put `#[plugin_core::interface(kind = \"…\", version = \"1.0.0\")]` on the trait"
)]
pub trait Interface: Send + Sync + 'static {
    /// The kind of the plugins that implement it.
    const KIND: &'static str;

    /// Its version. A plugin fits when its major is the same.
    const VERSION: &'static str;

    /// Its methods.
    const METHODS: &'static [Method];

    /// Whether only built-ins can implement it.
    const LOCAL: bool;

    // The names of the methods that `__start` runs.
    #[doc(hidden)]
    const __ASYNC: &'static [&'static str] = &[];

    #[doc(hidden)]
    fn __outline(types: &mut Types) -> Outline;

    #[doc(hidden)]
    fn __proxy(remote: Remote) -> Option<Arc<Self>>;

    #[doc(hidden)]
    fn __dispatch(&self, call: Call<'_, '_>) -> Outcome<Vec<Ref>>;

    #[doc(hidden)]
    fn __start(_this: Arc<Self>, call: AsyncCall) -> BoxFuture<Outcome<Payload>> {
        Box::pin(std::future::ready(Err(unknown_method(call.method(), Self::METHODS))))
    }
}

/// An interface that is not `local`, so that a [`Handle`](crate::Handle) to it can be sent. Only
/// [`#[interface]`](macro@crate::interface) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an interface that can cross a boundary",
    note = "a `Handle` in a call needs a trait with `#[interface]`, and without `local`"
)]
pub trait Portable: Interface {}
