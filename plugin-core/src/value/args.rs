//! Arguments as a map by name.
//!
//! A method's arguments are a list of types, `(A, (B, ()))`, so the macro needs no serde derive and
//! never has to name a lifetime.

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::bytes;

/// A whole argument or result, where a `Vec<u8>` under any alias is bytes.
#[derive(Debug)]
pub struct Whole<T>(pub T);

impl<T: Serialize + 'static> Serialize for Whole<&T> {
    #[inline]
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match (self.0 as &dyn Any).downcast_ref::<Vec<u8>>() {
            Some(whole) => bytes::serialize(whole, to),
            None => self.0.serialize(to),
        }
    }
}

impl<'de, T: DeserializeOwned + 'static> Deserialize<'de> for Whole<T> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if TypeId::of::<T>() != TypeId::of::<Vec<u8>>() {
            return T::deserialize(from).map(Self);
        }
        let mut whole = Some(bytes::deserialize(from)?.into_owned());
        let same = (&mut whole as &mut dyn Any).downcast_mut::<Option<T>>();
        Ok(Self(same.and_then(Option::take).expect("`T` is `Vec<u8>`")))
    }
}

/// A `&[u8]` argument on its way out.
#[derive(Debug)]
pub struct BytesRef<'a>(pub &'a [u8]);

impl Serialize for BytesRef<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        bytes::serialize(self.0, to)
    }
}

/// A `&[u8]` argument on its way in, borrowed when the encoding allows.
#[derive(Debug)]
pub struct BytesArg<'a>(pub bytes::Received<'a>);

impl<'de> Deserialize<'de> for BytesArg<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        bytes::deserialize(from).map(Self)
    }
}

/// A `&str` argument on its way in, borrowed unless it has escapes.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct StrArg<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// An argument on its way out: its name, its value, a guess at its size, and the rest of the list.
#[derive(Debug)]
pub struct Arg<T, Rest>(pub &'static str, pub T, pub usize, pub Rest);

/// Arguments on their way out.
pub trait ArgList {
    const LEN: usize;

    fn size_hint(&self) -> usize;

    fn write<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error>;
}

impl ArgList for () {
    const LEN: usize = 0;

    fn size_hint(&self) -> usize {
        256
    }

    fn write<M: SerializeMap>(&self, _: &mut M) -> Result<(), M::Error> {
        Ok(())
    }
}

impl<T: Serialize, Rest: ArgList> ArgList for Arg<T, Rest> {
    const LEN: usize = 1 + Rest::LEN;

    fn size_hint(&self) -> usize {
        self.2 + self.3.size_hint()
    }

    #[inline]
    fn write<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        map.serialize_key(self.0)?;
        map.serialize_value(&self.1)?;
        self.3.write(map)
    }
}

pub(crate) struct Named<L>(pub(crate) L);

impl<L: ArgList> Serialize for Named<L> {
    #[inline]
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(Some(L::LEN))?;
        self.0.write(&mut map)?;
        map.end()
    }
}

/// Arguments on their way in.
pub trait Slots<'de>: Sized {
    type Partial: Default;

    /// Reads the map's next value into the slot called `key`, or passes over it: a newer host may
    /// send more than this plugin knows.
    fn fill<A: MapAccess<'de>>(
        slots: &mut Self::Partial,
        names: &[&str],
        key: &str,
        map: &mut A,
    ) -> Result<(), A::Error>;

    fn finish<E: de::Error>(slots: Self::Partial, names: &[&str]) -> Result<Self, E>;

    /// Reads a list of one from that argument's value. For the empty rest of it, nothing is read.
    fn lone<D: Deserializer<'de>>(from: Option<D>) -> Result<Self, D::Error>;
}

impl<'de> Slots<'de> for () {
    type Partial = ();

    fn fill<A: MapAccess<'de>>(
        (): &mut (),
        _: &[&str],
        _: &str,
        map: &mut A,
    ) -> Result<(), A::Error> {
        map.next_value::<IgnoredAny>().map(drop)
    }

    fn finish<E: de::Error>((): (), _: &[&str]) -> Result<(), E> {
        Ok(())
    }

    fn lone<D: Deserializer<'de>>(_: Option<D>) -> Result<(), D::Error> {
        Ok(())
    }
}

impl<'de, T: Deserialize<'de>, Rest: Slots<'de>> Slots<'de> for (T, Rest) {
    type Partial = (Option<T>, Rest::Partial);

    fn fill<A: MapAccess<'de>>(
        slots: &mut Self::Partial,
        names: &[&str],
        key: &str,
        map: &mut A,
    ) -> Result<(), A::Error> {
        if names[0] != key {
            return Rest::fill(&mut slots.1, &names[1..], key, map);
        }
        let name = |error| de::Error::custom(format_args!("argument `{key}`: {error}"));
        slots.0 = Some(map.next_value().map_err(name)?);
        Ok(())
    }

    fn finish<E: de::Error>(slots: Self::Partial, names: &[&str]) -> Result<Self, E> {
        let value = slots.0.map_or_else(|| T::deserialize(Missing(names[0], PhantomData)), Ok)?;
        Ok((value, Rest::finish(slots.1, &names[1..])?))
    }

    #[inline]
    fn lone<D: Deserializer<'de>>(from: Option<D>) -> Result<Self, D::Error> {
        let from = from.ok_or_else(|| de::Error::custom("there are more arguments"))?;
        Ok((T::deserialize(from)?, Rest::lone::<D>(None)?))
    }
}

/// Reads the value of a method's only argument.
pub(crate) struct Lone<L>(pub(crate) PhantomData<L>);

impl<'de, L: Slots<'de>> DeserializeSeed<'de> for Lone<L> {
    type Value = L;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<L, D::Error> {
        L::lone(Some(from))
    }
}

/// An absent argument: `None` to an `Option`, and an error to every other type.
struct Missing<'a, E>(&'a str, PhantomData<E>);

impl<'de, E: de::Error> Deserializer<'de> for Missing<'_, E> {
    type Error = E;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, E> {
        Err(E::custom(format_args!("argument `{}` is missing", self.0)))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        visitor.visit_none()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

pub(crate) struct ByName<'n, L>(pub(crate) &'n [&'n str], pub(crate) PhantomData<L>);

impl<'de, L: Slots<'de>> DeserializeSeed<'de> for ByName<'_, L> {
    type Value = L;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<L, D::Error> {
        from.deserialize_map(self)
    }
}

impl<'de, L: Slots<'de>> Visitor<'de> for ByName<'_, L> {
    type Value = L;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an object with the arguments by name ({})", self.0.join(", "))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<L, A::Error> {
        let mut slots = L::Partial::default();
        while let Some(StrArg(key)) = map.next_key()? {
            L::fill(&mut slots, self.0, &key, &mut map)?;
        }
        L::finish(slots, self.0)
    }
}
