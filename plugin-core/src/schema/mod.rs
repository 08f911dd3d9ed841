//! Describes an interface as an OpenRPC document. `docs/schemas.md` lists the extensions that it uses.
//!
//! The macro writes an [`Outline`] of the trait. With the option `schema`, schemars fills in its types.

#[cfg(feature = "schema")]
mod typed;
#[cfg(not(feature = "schema"))]
#[path = "absent.rs"]
mod typed;

use std::any::type_name;

use serde_json::{Value, json};

pub use self::typed::{Types, typed, typed_result};
use crate::interface::Interface;

/// What the macro knows of a trait, beyond its [`METHODS`](Interface::METHODS).
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Outline {
    pub package: Option<&'static str>,
    pub doc: &'static str,
    pub is_typed: bool,
    pub methods: Vec<MethodOutline>,
}

/// See [`Outline`].
#[derive(Debug)]
#[allow(missing_docs)]
pub struct MethodOutline {
    pub doc: &'static str,
    pub is_async: bool,
    pub args: Vec<Shape>,
    pub result: Shape,
}

/// The type of an argument or a result.
#[derive(Debug)]
pub struct Shape {
    rust: &'static str,
    schema: Value,
    /// The schema of a result's own error type.
    error: Option<Value>,
}

/// A type that may be any value.
pub fn untyped<T: ?Sized>(_: &mut Types) -> Shape {
    Shape { rust: type_name::<T>(), schema: json!({}), error: None }
}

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

fn describe<T: Interface + ?Sized>(types: &mut Types) -> Value {
    let Outline { package, doc, is_typed, methods } = T::__outline(types);
    let methods = T::METHODS.iter().zip(methods).map(|(method, MethodOutline { doc, is_async, args, result })| {
        let param = |(name, shape): (&str, &Shape)| json!({"name": name, "required": method.requires(name), "schema": shape.schema});
        let mut described = json!({
            "name": method.name(),
            "description": unindent(doc),
            "paramStructure": "by-name",
            "params": method.args().zip(&args).map(param).collect::<Value>(),
            "result": {"name": "result", "schema": result.schema},
            "x-default": method.has_default(),
            "x-rust": {"async": is_async, "args": args.iter().map(|arg| arg.rust).collect::<Value>(), "result": result.rust},
        });
        if let Some(schema) = result.error {
            described["errors"] = json!([{"code": -32000, "message": "The method's own error, which `x-error` describes"}]);
            described["x-error"] = json!({"schema": schema});
        }
        described
    });
    json!({
        "info": {"title": T::KIND, "version": T::VERSION, "description": unindent(doc)},
        "methods": methods.collect::<Value>(),
        "x-typed": is_typed,
        "x-rust": {"package": package, "trait": type_name::<T>(), "local": T::LOCAL},
    })
}

/// A doc comment without the space after each `///`.
fn unindent(doc: &str) -> String {
    doc.lines()
        .map(|line| line.strip_prefix(' ').unwrap_or(line))
        .collect::<Vec<_>>()
        .join("\n")
        .trim()
        .into()
}
