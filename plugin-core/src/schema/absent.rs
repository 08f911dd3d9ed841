//! Stands in for `typed.rs` without the feature `schema`.

use serde_json::{Map, Value};

use crate::outline::{Shape, Types, untyped};

/// No type has it.
#[diagnostic::on_unimplemented(
    message = "`#[interface(schema)]` needs the feature `schema` of plugin-core"
)]
pub trait Feature {}

/// It can't be called.
pub fn typed<T: Feature + ?Sized>(types: &mut Types) -> Shape {
    untyped::<T>(types)
}

pub use typed as typed_result;

pub(super) fn new_types() -> Types {
    Types
}

pub(super) fn finish(_: Types, _: &mut [Value]) -> Map<String, Value> {
    Map::new()
}
