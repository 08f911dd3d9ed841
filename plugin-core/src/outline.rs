//! What `#[interface]` records of a trait, for its schema.

use std::any::type_name;

use serde_json::{Value, json};

/// Collects the types that have names.
#[cfg(feature = "schema")]
pub type Types = schemars::SchemaGenerator;

/// Without the feature `schema`, nothing is collected.
#[cfg(not(feature = "schema"))]
#[derive(Debug)]
pub struct Types;

/// What the macro knows of a trait, beyond its [`METHODS`](crate::Interface::METHODS).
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
    pub(crate) rust: &'static str,
    pub(crate) schema: Value,
    /// The schema of a result's own error type.
    pub(crate) error: Option<Value>,
}

/// A type that may be any value.
pub fn untyped<T: ?Sized>(_: &mut Types) -> Shape {
    Shape { rust: type_name::<T>(), schema: json!({}), error: None }
}
