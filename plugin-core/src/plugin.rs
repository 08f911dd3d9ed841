use plugin_core_wire::setup::read_config;
use serde::de::DeserializeOwned;

use crate::context::{Context, Level};
use crate::descriptor::Descriptor;
use crate::error::Result;

/// A type that can be delivered as a plugin. Implement it with [`#[derive(Plugin)]`](macro@crate::Plugin).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a plugin",
    note = "put `#[derive(plugin_core::Plugin)]` and `#[plugin(name = \"…\")]` on the type"
)]
pub trait Plugin: Sized + Send + Sync + 'static {
    #[doc(hidden)]
    const __DESCRIPTOR: &'static Descriptor;

    #[doc(hidden)]
    fn __create(config: &str, context: &Context) -> Result<Self>;
}

/// The constructor of a plugin marked `#[plugin(configure)]`, in place of `Default`.
///
/// ```
/// use plugin_core::{Configure, Context, Error, Result};
///
/// #[derive(plugin_core::Plugin)]
/// #[plugin(name = "example.io/disk", configure)]
/// struct Disk {
///     root: String,
/// }
///
/// #[derive(serde::Deserialize)]
/// struct Settings {
///     root: String,
/// }
///
/// impl Configure for Disk {
///     type Config = Settings;
///
///     fn configure(config: Settings, context: &Context) -> Result<Self> {
///         if config.root.is_empty() {
///             return Err(Error::new("`root` is empty"));
///         }
///         Ok(Self { root: format!("{}/{}", config.root, context.host_name()) })
///     }
/// }
///
/// let disk = Disk::configure(Settings { root: "/srv".into() }, &Context::new("myapp"))?;
/// assert_eq!(disk.root, "/srv/myapp");
/// # Ok::<(), Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is marked `#[plugin(configure)]` but has no constructor",
    note = "implement `plugin_core::Configure` for it"
)]
pub trait Configure: Sized {
    /// What the host passes to `load_with`. A plain `load` passes `null`, which also reads as `{}`.
    type Config: DeserializeOwned;

    /// Makes an instance.
    ///
    /// # Errors
    /// Whatever the plugin finds wrong; the host's `load` returns it.
    fn configure(config: Self::Config, context: &Context) -> Result<Self>;
}

/// Makes a plugin that takes a configuration.
pub fn configured<P: Configure>(json: &str, context: &Context) -> Result<P> {
    P::configure(read_config(json)?, context)
}

/// Makes a plugin that takes none.
pub fn defaulted<P: Default>(json: &str, context: &Context) -> Result<P> {
    if !matches!(json, "null" | "{}") {
        context.log(Level::Warn, "it takes no configuration, so the one given is ignored");
    }
    Ok(P::default())
}
