use std::borrow::Cow;

use plugin_core_wire::{Failure, code, null_as_empty};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

pub(crate) type Texts = Cow<'static, [Cow<'static, str>]>;

/// A method of an interface. It displays as `put(key, body)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Method {
    pub(crate) name: Cow<'static, str>,
    pub(crate) args: Texts,
}

/// An untagged enum would copy each method first, which shows when a thousand files are listed.
impl<'de> Deserialize<'de> for Method {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Full {
            name: String,
            #[serde(default, deserialize_with = "null_as_empty")]
            args: Texts,
        }

        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Method;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a method: a name, or an object with `name` and `args`")
            }

            fn visit_str<E>(self, name: &str) -> Result<Method, E> {
                Ok(Method { name: name.to_owned().into(), args: Cow::Borrowed(&[]) })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Method, A::Error> {
                let Full { name, args } = Full::deserialize(MapAccessDeserializer::new(map))?;
                Ok(Method { name: name.into(), args })
            }
        }

        from.deserialize_any(Either)
    }
}

impl Method {
    // Not public API.
    #[doc(hidden)]
    pub const fn __new(name: &'static str, args: &'static [Cow<'static, str>]) -> Self {
        Self { name: Cow::Borrowed(name), args: Cow::Borrowed(args) }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The names of its arguments, as far as the manifest gives them.
    pub fn args(&self) -> impl Iterator<Item = &str> {
        self.args.iter().map(AsRef::as_ref)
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
