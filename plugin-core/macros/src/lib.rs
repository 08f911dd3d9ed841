//! The procedural macros of `plugin-core`. Use them through that crate, which has the examples.

mod interface;
mod literal;
mod plugin;

use proc_macro::TokenStream;

/// Makes a trait a plugin interface.
///
/// | option | meaning |
/// |---|---|
/// | `kind = "ObjectStore"` | the name that users see and that manifests give |
/// | `version = "1.0.0"` | semver; a plugin fits when its major is the same |
/// | `schema` | also describe its types, for other languages; it needs the feature `schema` |
/// | `local` | for built-ins only, and free of the rules below |
/// | `crate = path` | where `plugin_core` is, if it is renamed or re-exported |
///
/// # Rules
///
/// A method takes `&self` and serde types, owned or borrowed, which may hold a `Handle<dyn Trait>` or a
/// `Stream<T>`. It returns `plugin_core::Result<T>`,
/// or a `Result<T, E>` whose `E` is serde and implements `From<plugin_core::Error>`. The macro adds
/// `Send + Sync`. Argument names are part of the contract, less a leading `_`.
///
/// # Async methods
///
/// Implement an `async fn` as a plain `async fn`, whose future must be `Send`. Call it on an `Instance` or a
/// `Handle`, with the trait in scope; Rust allows no such call on `&dyn Trait`. Whether a method is async is no
/// part of the contract, so the host and a plugin may differ in that.
///
/// # Evolving
///
/// In a minor version, add a method with a default body, an `Option` argument, or a field with
/// `#[serde(default)]`. The default body runs in the host when a plugin lacks the method.
///
/// # Local interfaces
///
/// `local` allows any method. A trait that carries `#[async_trait]` is left to that macro.
#[proc_macro_attribute]
pub fn interface(options: TokenStream, item: TokenStream) -> TokenStream {
    interface::expand(options.into(), item.into()).into()
}

/// Makes a type a plugin. `#[plugin(…)]` takes:
///
/// | option | meaning |
/// |---|---|
/// | `name = "example.io/memory"` | required; `[domain/]word` |
/// | `version = "1.2.0"`, `description = "…"` | default to the crate's |
/// | `configure` | make it with `Configure` in place of `Default` |
/// | `config_schema = include_str!("config.json")` | a JSON Schema of its configuration |
/// | `wants = ["read:project"]` | what it asks to be granted as a WebAssembly module |
/// | `stateless` | an instance may be made again after its process is lost |
/// | `deprecated = "use x"` | loading it warns |
/// | `needs = ["go/v4"]` | plugins that must come earlier in a chain |
/// | `before = ["x"]`, `after = ["y"]` | where it would rather run |
/// | `crate = path` | where `plugin_core` is, if it is renamed or re-exported |
#[proc_macro_derive(Plugin, attributes(plugin))]
pub fn derive_plugin(item: TokenStream) -> TokenStream {
    let item = syn::parse_macro_input!(item);
    plugin::expand(&item).unwrap_or_else(syn::Error::into_compile_error).into()
}
