use plugin_core::Result;

use crate::Tenant;

/// Work that is done for each tenant.
///
/// Every call gets a new instance, so no state survives a panic or passes between tenants. Neither
/// method may block its thread: use `tokio::task::spawn_blocking` for that.
#[plugin_core::interface(kind = "Controller", version = "1.0.0", local)]
pub trait Controller {
    /// Works until the tenant is [cancelled](Tenant::cancelled), and then returns.
    ///
    /// An error, a panic or an earlier return shows in the tenant's condition, and the controller is
    /// started again after a back-off.
    async fn run(&self, tenant: &Tenant) -> Result<()>;

    /// Undoes the controller's work for a deleted tenant, once all its controllers have stopped.
    ///
    /// It is tried until it succeeds, and the finalizer stays until then. It may be called again
    /// after a success, or in a process where `run` never was. A view may not have `run`'s last writes yet,
    /// so find what to undo with [`Client::list`](crate::Client::list) or `get`.
    async fn cleanup(&self, _tenant: &Tenant) -> Result<()> {
        Ok(())
    }
}
