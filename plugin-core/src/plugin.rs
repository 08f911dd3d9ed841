use std::borrow::Cow;

use serde::de::DeserializeOwned;

use crate::{Context, Error, Level, Result, code};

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

/// What `#[plugin(…)]` says.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Descriptor {
    pub name: &'static str,
    pub version: &'static str,
    pub description: &'static str,
    pub stateless: bool,
    pub deprecated: &'static str,
    pub needs: &'static [Cow<'static, str>],
    pub before: &'static [Cow<'static, str>],
    pub after: &'static [Cow<'static, str>],
}

/// Makes a plugin that takes a configuration.
pub fn configured<P: Configure>(json: &str, context: &Context) -> Result<P> {
    P::configure(read_config(json)?, context)
}

/// Reads a configuration, where `null` also stands for `{}`.
pub fn read_config<C: DeserializeOwned>(json: &str) -> Result<C> {
    let mut config = serde_json::from_str(json);
    if config.is_err() && json == "null" {
        config = serde_json::from_str("{}");
    }
    config.map_err(|error| {
        // The position is in JSON that the user never saw.
        let position = format!(" at line {} column {}", error.line(), error.column());
        let cause = error.to_string().replace(&position, "");
        Error::coded(code::CONFIG, format!("the configuration does not fit: {cause}"))
    })
}

/// Makes a plugin that takes none.
pub fn defaulted<P: Default>(json: &str, context: &Context) -> Result<P> {
    if !matches!(json, "null" | "{}") {
        context.log(Level::Warn, "it takes no configuration, so the one given is ignored");
    }
    Ok(P::default())
}
