//! Describes an interface as an OpenRPC document. `docs/guides/schemas.md` lists the extensions that it uses.
//!
//! The macro writes an [outline](crate::outline) of the trait. With the option `schema`, schemars fills in its types.

mod describe;
#[cfg(feature = "schema")]
mod typed;
#[cfg(not(feature = "schema"))]
#[path = "absent.rs"]
mod typed;

use serde_json::{Value, json};

use self::describe::describe;
pub use self::typed::{typed, typed_result};
use crate::interface::Interface;
use crate::outline::Types;

/// The description of an interface, for plugins in other languages.
///
/// ```
/// /// Says hello.
/// #[plugin_core::interface(kind = "Greeter", version = "1.0.0")]
/// trait Greeter {
///     fn greet(&self, name: &str) -> plugin_core::Result<String>;
/// }
///
/// let document = plugin_core::InterfaceSchema::of::<dyn Greeter>().to_openrpc();
/// assert_eq!(document["info"]["description"], "Says hello.");
/// assert_eq!(document["methods"][0]["params"][0]["name"], "name");
/// ```
#[derive(Clone, Debug)]
pub struct InterfaceSchema {
    /// The interface, and then the host's services.
    parts: Vec<fn(&mut Types) -> Value>,
}

impl InterfaceSchema {
    /// That of `T`. Nothing is worked out until it is asked for.
    pub fn of<T: Interface + ?Sized>() -> Self {
        Self { parts: vec![describe::<T>] }
    }

    /// Also describes a service that the host provides to such plugins.
    #[must_use]
    pub fn with_service<T: Interface + ?Sized>(mut self) -> Self {
        self.parts.push(describe::<T>);
        self
    }

    /// The OpenRPC document. Without the option `schema`, an interface's values may be of any type.
    pub fn to_openrpc(&self) -> Value {
        let mut types = typed::new_types();
        let mut parts: Vec<_> = self.parts.iter().map(|describe| describe(&mut types)).collect();
        let services: Vec<_> =
            parts.iter().skip(1).map(|service| service["info"]["title"].clone()).collect();
        let schemas = typed::finish(types, &mut parts);
        let mut document = parts.remove(0);
        let mut others = serde_json::Map::new();
        for other in parts {
            others
                .entry(other["info"]["title"].as_str().unwrap_or_default())
                .or_insert(other.clone());
        }
        document["openrpc"] = "1.3.2".into();
        document["components"] = json!({"schemas": schemas});
        document["x-interfaces"] = others.into();
        document["x-services"] = services.into();
        document
    }
}
