//! Refuses the values that an encoding would change in silence.
//!
//! JSON writes NaN and infinity as `null`, and both encodings write `Some(None)` and `Some(())` as they write
//! `None`. A built-in would get the value as it was, so to send these would make deliveries differ.
//!
//! All of a call's value passes through here, so this is also where large bytes become attachments.

use plugin_core_wire::{Attachment, Format, RefKind};
use serde::ser::{self, Serialize, Serializer};

use super::{bytes, refs};

/// A value, a serializer or a part of one, wrapped so that all that is written through it is checked.
pub(crate) struct Checked<T> {
    inner: T,
    is_json: bool,
    position: Position,
}

/// Where in the whole a value stands.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Plain,
    /// Directly inside a `Some`.
    InSome,
    /// It is a map's key, which JSON needs to be a string.
    Key,
    /// It is large bytes, which become an attachment.
    Attached,
}

impl<T> Checked<T> {
    #[inline]
    pub(crate) fn new(inner: T, format: Format) -> Self {
        Self { inner, is_json: format.is_json(), position: Position::Plain }
    }

    #[inline]
    fn wrap<U>(is_json: bool, inner: U) -> Checked<U> {
        Checked { inner, is_json, position: Position::Plain }
    }
}

impl<T: Serialize + ?Sized> Serialize for Checked<&T> {
    #[inline]
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.inner.serialize(Checked { inner: to, is_json: self.is_json, position: self.position })
    }
}

impl<S: Serializer> Checked<S> {
    #[inline]
    fn check_null(&self) -> Result<(), S::Error> {
        let message = "`Some` of a null value would arrive as `None`; use an enum for it";
        if self.position == Position::InSome { Err(ser::Error::custom(message)) } else { Ok(()) }
    }

    #[inline]
    fn check_float(&self, number: f64) -> Result<(), S::Error> {
        if self.is_json && !number.is_finite() {
            return Err(ser::Error::custom(format_args!(
                "JSON has no {number}; send a finite number, or an enum"
            )));
        }
        Ok(())
    }
}

/// Methods that pass their arguments on as they are.
macro_rules! pass_on {
    ($($method:ident($($arg:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method(self, $($arg: $type),*) -> Result<S::Ok, S::Error> {
            self.inner.$method($($arg),*)
        }
    )*};
}

/// Methods that start a list or a map.
macro_rules! open {
    ($($method:ident($($arg:ident: $type:ty),*) -> $part:ident)*) => {$(
        type $part = Checked<S::$part>;

        #[inline]
        fn $method(self, $($arg: $type),*) -> Result<Self::$part, S::Error> {
            Ok(Self::wrap(self.is_json, self.inner.$method($($arg),*)?))
        }
    )*};
}

type Name = &'static str;

impl<S: Serializer> Serializer for Checked<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    pass_on! {
        serialize_bool(value: bool) serialize_char(value: char) serialize_str(value: &str)
        serialize_i8(value: i8) serialize_i16(value: i16) serialize_i32(value: i32) serialize_i64(value: i64)
        serialize_u8(value: u8) serialize_u16(value: u16) serialize_u32(value: u32) serialize_u64(value: u64)
        serialize_i128(value: i128) serialize_u128(value: u128)
        serialize_unit_variant(name: Name, index: u32, variant: Name)
    }

    open! {
        serialize_seq(length: Option<usize>) -> SerializeSeq
        serialize_tuple(length: usize) -> SerializeTuple
        serialize_tuple_struct(name: Name, length: usize) -> SerializeTupleStruct
        serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeTupleVariant
        serialize_map(length: Option<usize>) -> SerializeMap
        serialize_struct(name: Name, length: usize) -> SerializeStruct
        serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeStructVariant
    }

    #[inline]
    fn serialize_bytes(self, value: &[u8]) -> Result<S::Ok, S::Error> {
        if self.position == Position::Attached {
            return refs::serialize(
                RefKind::Attachment,
                || Attachment::copy_of(value).into(),
                self.inner,
            );
        }
        self.inner.serialize_bytes(value)
    }

    #[inline]
    fn serialize_f32(self, value: f32) -> Result<S::Ok, S::Error> {
        self.check_float(value.into()).and_then(|()| self.inner.serialize_f32(value))
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Result<S::Ok, S::Error> {
        self.check_float(value).and_then(|()| self.inner.serialize_f64(value))
    }

    #[inline]
    fn serialize_none(self) -> Result<S::Ok, S::Error> {
        self.check_null().and_then(|()| self.inner.serialize_none())
    }

    #[inline]
    fn serialize_unit(self) -> Result<S::Ok, S::Error> {
        self.check_null().and_then(|()| self.inner.serialize_unit())
    }

    #[inline]
    fn serialize_unit_struct(self, name: Name) -> Result<S::Ok, S::Error> {
        // MessagePack writes it as an empty list.
        if self.is_json {
            self.check_null()?;
        }
        self.inner.serialize_unit_struct(name)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.serialize_some(&Checked {
            inner: value,
            is_json: self.is_json,
            position: if self.position == Position::Key && self.is_json {
                Position::Key
            } else {
                Position::InSome
            },
        })
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        let Self { inner, is_json, mut position } = self;
        if name == bytes::LARGE && position != Position::Key {
            position = Position::Attached;
        }
        inner.serialize_newtype_struct(name, &Checked { inner: value, is_json, position })
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        index: u32,
        variant: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        self.inner.serialize_newtype_variant(name, index, variant, &Self::wrap(self.is_json, value))
    }

    fn collect_str<T: std::fmt::Display + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.collect_str(value)
    }

    fn is_human_readable(&self) -> bool {
        self.position != Position::Attached && self.inner.is_human_readable()
    }
}

/// The traits for the inside of a list or a map.
macro_rules! parts {
    ($($part:ident { $($method:ident($($arg:ident: $type:ty)?) at $position:ident)* })*) => {$(
        impl<P: ser::$part> ser::$part for Checked<P> {
            type Ok = P::Ok;
            type Error = P::Error;

            $(
                #[inline]
                fn $method<T: Serialize + ?Sized>(&mut self, $($arg: $type,)? value: &T) -> Result<(), P::Error> {
                    let value = Checked { inner: value, is_json: self.is_json, position: Position::$position };
                    self.inner.$method($($arg,)? &value)
                }
            )*

            #[inline]
            fn end(self) -> Result<P::Ok, P::Error> {
                self.inner.end()
            }
        }
    )*};
}

parts! {
    SerializeSeq { serialize_element() at Plain }
    SerializeTuple { serialize_element() at Plain }
    SerializeTupleStruct { serialize_field() at Plain }
    SerializeTupleVariant { serialize_field() at Plain }
    SerializeMap { serialize_key() at Key serialize_value() at Plain }
    SerializeStruct { serialize_field(key: Name) at Plain }
    SerializeStructVariant { serialize_field(key: Name) at Plain }
}
