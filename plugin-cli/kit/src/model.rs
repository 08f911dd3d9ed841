//! An interface in the terms that every language has: structs, enums, lists and so on.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

/// An interface, those that it leads to, and their types.
#[derive(Debug)]
pub struct Api {
    /// The plugin's own comes first.
    pub(crate) interfaces: Vec<Interface>,
    /// The places in `interfaces` of the host's services.
    pub(crate) services: Vec<usize>,
    /// Each by a name that is an identifier in every language.
    pub(crate) types: BTreeMap<String, Definition>,
}

#[derive(Debug)]
pub(crate) struct Interface {
    pub(crate) kind: String,
    /// Its name in code.
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) doc: String,
    pub(crate) is_typed: bool,
    pub(crate) methods: Vec<Method>,
    pub(crate) rust: RustTrait,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct RustTrait {
    pub(crate) package: Option<String>,
    /// This and the types of a method are what `type_name` gives.
    pub(crate) r#trait: String,
    pub(crate) local: bool,
}

#[derive(Debug)]
pub(crate) struct Method {
    pub(crate) name: String,
    pub(crate) doc: String,
    pub(crate) args: Vec<Field>,
    pub(crate) result: Type,
    pub(crate) error: Option<Type>,
    pub(crate) has_default: bool,
    pub(crate) rust: RustMethod,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct RustMethod {
    pub(crate) r#async: bool,
    pub(crate) args: Vec<String>,
    pub(crate) result: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Any,
    /// A shape that has no type here, with its schema.
    Uncovered(Value),
    Null,
    Bool,
    /// `bits` is 0 if the schema does not say.
    Integer {
        is_signed: bool,
        bits: u32,
        least: Option<i64>,
    },
    Float {
        bits: u32,
    },
    /// It is not plain if only some strings are valid, as for an address.
    Text {
        is_plain: bool,
    },
    Bytes,
    /// Its items, and how many it must have.
    List(Box<Type>, usize),
    /// Its keys and its values.
    Map(Box<Type>, Box<Type>),
    Optional(Box<Type>),
    Stream(Box<Type>),
    /// The place of its interface.
    Handle(usize),
    Named(String),
}

#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) doc: String,
    pub(crate) shape: Shape,
}

#[derive(Debug)]
pub(crate) enum Shape {
    Alias(Type),
    Struct { fields: Vec<Field>, is_closed: bool },
    Tuple(Vec<Type>),
    Enum(Tagging, Vec<Variant>),
}

/// A field, or an argument.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) doc: String,
    pub(crate) ty: Type,
    pub(crate) is_required: bool,
    pub(crate) default: Option<Value>,
}

/// serde's four ways to say which variant a value is.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Tagging {
    External,
    Internal { tag: String },
    Adjacent { tag: String, content: String },
    Untagged,
}

#[derive(Debug)]
pub(crate) struct Variant {
    pub(crate) name: String,
    /// A name for its own class. A payload that was written out in place is defined under this name.
    pub(crate) class: String,
    pub(crate) doc: String,
    pub(crate) payload: Option<Type>,
}

impl Api {
    /// The kind of the plugin's own interface.
    pub fn kind(&self) -> &str {
        &self.interfaces[0].kind
    }

    /// Its version.
    pub fn version(&self) -> &str {
        &self.interfaces[0].version
    }

    /// Whether its values have types, as with the option `schema`.
    pub fn is_typed(&self) -> bool {
        self.interfaces[0].is_typed
    }

    /// Looks through aliases. Reading has made sure that they form no circle.
    pub(crate) fn resolve<'a>(&'a self, mut ty: &'a Type) -> &'a Type {
        while let Some(Shape::Alias(target)) = self.shape(ty) {
            ty = target;
        }
        ty
    }

    pub(crate) fn shape(&self, ty: &Type) -> Option<&Shape> {
        let Type::Named(name) = ty else { return None };
        Some(&self.types.get(name)?.shape)
    }
}

impl Type {
    /// Whether it is a plain JSON value for want of a better type, or holds one.
    pub(crate) fn is_uncovered(&self) -> bool {
        match self {
            Self::List(inner, _)
            | Self::Map(_, inner)
            | Self::Optional(inner)
            | Self::Stream(inner) => inner.is_uncovered(),
            other => matches!(other, Self::Uncovered(_)),
        }
    }
}

impl Tagging {
    /// Whether these variants are only names, so that a value is one of some strings.
    pub(crate) fn is_plain(&self, variants: &[Variant]) -> bool {
        *self == Self::External && variants.iter().all(|variant| variant.payload.is_none())
    }
}
