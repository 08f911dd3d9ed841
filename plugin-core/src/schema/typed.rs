//! The schemas of an interface's types, from schemars.

use std::any::type_name;
use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, json_schema};
use serde_json::{Map, Value};

use super::describe::describe;
use crate::outline::{Shape, Types};
use crate::{Bytes, Error, Handle, Interface, Stream};

/// What a name starts with if it is an interface's, and not a type's.
const INTERFACE: &str = "interface:";

pub(super) fn new_types() -> Types {
    let mut settings = SchemaSettings::draft07();
    settings.definitions_path = "/components/schemas".into();
    settings.into_generator()
}

/// The type of an argument.
pub fn typed<T: JsonSchema + ?Sized>(types: &mut Types) -> Shape {
    let is_bytes = [type_name::<Vec<u8>>(), type_name::<&Vec<u8>>(), type_name::<&[u8]>()]
        .contains(&type_name::<T>());
    let schema = if is_bytes { Bytes::json_schema(types) } else { types.subschema_for::<T>() };
    Shape { rust: type_name::<T>(), schema: schema.into(), error: None }
}

/// A method's `Result`, under any alias.
pub trait Fallible {
    /// Its value.
    type Value;
    /// Its error.
    type Error;
}

impl<T, E> Fallible for Result<T, E> {
    type Value = T;
    type Error = E;
}

/// The type that a method returns.
pub fn typed_result<R: Fallible<Value: JsonSchema, Error: JsonSchema>>(types: &mut Types) -> Shape {
    let error = (type_name::<R::Error>() != type_name::<Error>())
        .then(|| types.subschema_for::<R::Error>().into());
    Shape { rust: type_name::<R>(), error, ..typed::<R::Value>(types) }
}

/// Adds the interfaces that handles lead to, brings every schema to the draft that OpenRPC has, and returns the
/// named ones.
pub(super) fn finish(mut types: Types, interfaces: &mut Vec<Value>) -> Map<String, Value> {
    let (reached, schemas): (Map<_, _>, _) =
        types.take_definitions(true).into_iter().partition(|(name, _)| name.starts_with(INTERFACE));
    interfaces.extend(reached.into_values());
    for method in interfaces
        .iter_mut()
        .filter_map(|it| it["methods"].as_array_mut())
        .flatten()
        .filter_map(Value::as_object_mut)
    {
        let holders = method.values_mut().flat_map(|part| match part {
            Value::Array(params) => &mut params[..],
            other => std::slice::from_mut(other),
        });
        for schema in
            holders.filter_map(|holder| <&mut Schema>::try_from(holder.get_mut("schema")?).ok())
        {
            types.transforms_mut().for_each(|transform| transform.transform(schema));
        }
    }
    schemas
}

/// Has an interface described once, however many handles lead to it or from it.
struct Reached<T: ?Sized>(PhantomData<T>);

impl<T: Interface + ?Sized> JsonSchema for Reached<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{INTERFACE}{}", T::KIND).into()
    }

    fn json_schema(types: &mut Types) -> Schema {
        describe::<T>(types).try_into().unwrap_or_default()
    }
}

/// Implements `JsonSchema` for a type that is written out wherever it is used.
macro_rules! inline {
    ([$($generics:tt)*] $type:ty, $id:expr, $schema:expr) => {
        impl<$($generics)*> JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                $id.into()
            }

            fn json_schema(types: &mut Types) -> Schema {
                let schema: fn(&mut Types) -> Schema = $schema;
                schema(types)
            }
        }
    };
}

inline!([T: Interface + ?Sized] Handle<T>, format!("Handle_to_{}", T::KIND), |types| {
    types.subschema_for::<Reached<T>>();
    json_schema!({"type": "object", "required": ["$ref"], "x-handle": T::KIND})
});

inline!([T: JsonSchema] Stream<T>, format!("Stream_of_{}", T::schema_name()), |types| {
    json_schema!({"type": ["object", "array"], "items": types.subschema_for::<T>(), "x-stream": true})
});

inline!([] Bytes, "Bytes", |_| json_schema!({"type": "string", "contentEncoding": "base64"}));

impl JsonSchema for Error {
    fn schema_name() -> Cow<'static, str> {
        "PluginError".into()
    }

    fn json_schema(_: &mut Types) -> Schema {
        json_schema!({
            "description": "An error with no type of its own.",
            "type": "object",
            "properties": {
                "message": {"type": "string"},
                "code": {"type": ["string", "null"]},
                "causes": {"type": "array", "items": {"type": "string"}, "default": []},
                "data": true,
            },
            "required": ["message"],
        })
    }
}
