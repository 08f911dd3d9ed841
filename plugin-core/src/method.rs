use std::borrow::Cow;

use plugin_core_wire::{Failure, code, null_as_empty};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

pub(crate) type Texts = Cow<'static, [Cow<'static, str>]>;

/// A method of an interface. It displays as `put(key, body)`, and serialises as it is written in a manifest.
#[derive(Clone, Debug, Eq)]
pub struct Method {
    pub(crate) name: Cow<'static, str>,
    pub(crate) args: Texts,
    /// Whether `args` is known to be all of them. It is not for a method that is listed by its name alone.
    lists_args: bool,
    /// Which of `args` may be left out, if that is known.
    pub(crate) optional: Option<Cow<'static, [bool]>>,
    has_default: bool,
}

/// Only names count, since a manifest need not give the rest.
impl PartialEq for Method {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.args == other.args
    }
}

/// A method as an object in a manifest. Release 0.1 ignored the last two fields, so they may have any shape.
#[derive(Serialize, Deserialize)]
struct Full {
    name: String,
    #[serde(default, deserialize_with = "null_as_empty")]
    args: Texts,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    optional: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    default: Value,
}

impl Serialize for Method {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if !self.lists_args {
            return to.serialize_str(&self.name);
        }
        let optional =
            || self.args().filter(|arg| self.requires(arg) == Some(false)).collect::<Vec<_>>();
        let full = Full {
            name: self.name().into(),
            args: self.args.clone(),
            optional: self.optional.is_some().then(optional).into(),
            default: self.has_default.then_some(true).into(),
        };
        full.serialize(to)
    }
}

/// An untagged enum would copy each method first, which shows when a thousand files are listed.
impl<'de> Deserialize<'de> for Method {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Method;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a method: a name, or an object with `name` and `args`")
            }

            fn visit_str<E>(self, name: &str) -> Result<Method, E> {
                let (name, args) = (name.to_owned().into(), Texts::default());
                Ok(Method { name, args, lists_args: false, optional: None, has_default: false })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Method, A::Error> {
                let Full { name, args, optional, default } =
                    Full::deserialize(MapAccessDeserializer::new(map))?;
                let marks = |names: &Vec<Value>| {
                    args.iter().map(|arg| names.iter().any(|name| name == &**arg)).collect()
                };
                let optional = optional.as_array().map(marks);
                Ok(Method {
                    name: name.into(),
                    args,
                    lists_args: true,
                    optional,
                    has_default: default == true,
                })
            }
        }

        from.deserialize_any(Either)
    }
}

impl Method {
    // Not public API.
    #[doc(hidden)]
    pub const fn __new(
        name: &'static str,
        args: &'static [Cow<'static, str>],
        optional: &'static [bool],
        has_default: bool,
    ) -> Self {
        let (name, args, optional) =
            (Cow::Borrowed(name), Cow::Borrowed(args), Some(Cow::Borrowed(optional)));
        Self { name, args, lists_args: true, optional, has_default }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The names of its arguments, as far as the manifest gives them.
    pub fn args(&self) -> impl Iterator<Item = &str> {
        self.args.iter().map(AsRef::as_ref)
    }

    /// Whether it has the argument `name`. It is `None` for a method that is listed by its name alone.
    pub fn takes(&self, name: &str) -> Option<bool> {
        self.lists_args.then(|| self.args().any(|arg| arg == name))
    }

    /// Whether a call must give its argument `name`, if that is known. An `Option` may be left out.
    pub fn requires(&self, name: &str) -> Option<bool> {
        let at = self.args().position(|arg| arg == name)?;
        Some(!*self.optional.as_ref()?.get(at)?)
    }

    /// Whether the interface gives it a default body, so that a plugin may lack it.
    pub fn has_default(&self) -> bool {
        self.has_default
    }
}

impl std::fmt::Display for Method {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}({})", self.name, self.args.join(", "))
    }
}

/// The error for a method that is not among `methods`.
pub fn unknown_method(method: &str, methods: &[Method]) -> Failure {
    let known = methods.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let message = format!("the plugin has no method `{method}`; it has: {known}");
    Failure::coded(code::UNKNOWN_METHOD, message)
}

/// `<Omissible<T>>::VALUE` says whether `T` is an `Option`, under any alias. A type's own constant is found before
/// that of [`Required`].
#[derive(Debug)]
pub struct Omissible<T: ?Sized>(std::marker::PhantomData<T>);

impl<T> Omissible<Option<T>> {
    /// It may be left out.
    pub const VALUE: bool = true;
}

/// See [`Omissible`].
pub trait Required {
    /// It may not be left out.
    const VALUE: bool = false;
}

impl<T: ?Sized> Required for Omissible<T> {}
