//! Makes a value of a type, and checks that a value has one.

use std::ops::RangeInclusive;

use plugin_core::Bytes;
use plugin_core_wire::{Attachment, RefKind};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::{Api, Field, Shape, Tagging, Type, Variant};

/// Below this depth a sample has no more than it must have.
const FULL_DEPTH: usize = 3;

impl Type {
    /// An integer's values, as far as `i128` goes.
    pub(crate) fn range(&self) -> RangeInclusive<i128> {
        let Self::Integer { is_signed, bits, least } = *self else { return 0..=0 };
        let bits = if bits == 0 { 64 } else { bits.min(128) };
        let most = i128::MAX >> (128 - bits).saturating_sub((!is_signed).into());
        least.map_or(if is_signed { !most } else { 0 }, Into::into)..=most
    }

    pub(crate) fn describe(&self, api: &Api) -> String {
        match self {
            Self::Any => "any value".into(),
            Self::Uncovered(_) => "a shape of its own".into(),
            Self::Null => "null".into(),
            Self::Bool => "a boolean".into(),
            Self::Integer { .. } => {
                format!("an integer from {} to {}", self.range().start(), self.range().end())
            }
            Self::Float { .. } => "a number".into(),
            Self::Text { .. } => "a string".into(),
            Self::Bytes => "bytes in base64".into(),
            Self::List(_, 0) => "a list".into(),
            Self::List(_, least) => format!("a list of {least}"),
            Self::Map(..) => "a map".into(),
            Self::Optional(inner) => format!("{} or null", inner.describe(api)),
            Self::Stream(_) => "a stream".into(),
            Self::Handle(at) => format!("a handle to {}", api.interfaces[*at].kind),
            Self::Named(name) => format!("`{name}`"),
        }
    }
}

/// Makes values.
pub(crate) struct Sampler<'a> {
    api: &'a Api,
    /// The named types that it is inside.
    path: Vec<&'a str>,
    /// Gives each struct that allows it a field that the interface does not have.
    pub(crate) adds_fields: bool,
    /// The type of each handle and stream so far.
    pub(crate) refs: Vec<Type>,
    /// Whether it has had to guess, so that a plugin may be right to refuse the value.
    pub(crate) has_guessed: bool,
}

impl<'a> Sampler<'a> {
    pub(crate) fn new(api: &'a Api) -> Self {
        Self {
            api,
            path: Vec::new(),
            adds_fields: false,
            refs: Vec::new(),
            has_guessed: !api.is_typed(),
        }
    }

    /// `None` if it can't be made without holding itself.
    pub(crate) fn value(&mut self, ty: &'a Type) -> Option<Value> {
        let is_full = self.path.len() < FULL_DEPTH;
        self.has_guessed |= matches!(ty, Type::Uncovered(_) | Type::Text { is_plain: false });
        Some(match ty {
            Type::Any | Type::Uncovered(_) | Type::Null => Value::Null,
            Type::Bool => false.into(),
            Type::Integer { least, .. } => least.unwrap_or(1).max(1).into(),
            Type::Float { .. } => 1.5.into(),
            Type::Text { .. } => "plugin-test".into(),
            Type::Bytes => json!(Bytes::from(&b"plugin-test"[..])),
            Type::List(item, 0) => {
                is_full.then(|| self.attempt(item)).flatten().into_iter().collect()
            }
            Type::List(item, least) => {
                (0..*least.min(&1024)).map(|_| self.value(item)).collect::<Option<_>>()?
            }
            Type::Map(..) => json!({}),
            Type::Optional(inner) => is_full.then(|| self.attempt(inner)).flatten().into(),
            Type::Stream(_) | Type::Handle(_) => {
                self.refs.push(ty.clone());
                json!({"$ref": self.refs.len() - 1})
            }
            Type::Named(name) if self.path.contains(&&**name) => return None,
            Type::Named(name) => {
                self.path.push(name);
                let value = self.api.shape(ty).and_then(|shape| self.shape(shape));
                self.path.pop();
                value?
            }
        })
    }

    /// As `value`, and leaves no trace if it fails.
    fn attempt(&mut self, ty: &'a Type) -> Option<Value> {
        let (refs, value) = (self.refs.len(), self.value(ty));
        self.refs.truncate(if value.is_some() { usize::MAX } else { refs });
        value
    }

    pub(crate) fn fields(&mut self, fields: &'a [Field], is_closed: bool) -> Option<Value> {
        let mut members = fields
            .iter()
            .map(|it| Some((it.name.clone(), self.value(&it.ty)?)))
            .collect::<Option<Map<_, _>>>()?;
        members.extend(
            (self.adds_fields && !is_closed).then(|| ("addedInALaterVersion".into(), 1.into())),
        );
        Some(members.into())
    }

    fn shape(&mut self, shape: &'a Shape) -> Option<Value> {
        match shape {
            Shape::Alias(ty) => self.value(ty),
            Shape::Struct { fields, is_closed } => self.fields(fields, *is_closed),
            Shape::Tuple(items) => items.iter().map(|item| self.value(item)).collect(),
            Shape::Enum(tagging, variants) => {
                variants.iter().find_map(|Variant { name, payload, .. }| {
                    let payload =
                        payload.as_ref().map_or(Some(None), |ty| self.attempt(ty).map(Some))?;
                    Some(match (tagging, payload) {
                        (Tagging::Untagged, payload) => payload.into(),
                        (Tagging::External, None) => json!(name),
                        (Tagging::External, Some(payload)) => json!({name: payload}),
                        (Tagging::Adjacent { tag, content }, Some(payload)) => {
                            json!({tag: name, content: payload})
                        }
                        (Tagging::Internal { tag } | Tagging::Adjacent { tag, .. }, payload) => {
                            let mut object = payload.filter(Value::is_object).unwrap_or(json!({}));
                            object[tag] = json!(name);
                            object
                        }
                    })
                })
            }
        }
    }
}

/// Checks the values of one message.
pub(crate) struct Validator<'a> {
    pub(crate) api: &'a Api,
    /// The kinds of the message's references.
    pub(crate) refs: Vec<RefKind>,
    /// Each stream that it has met: its place among those, and the type of its items.
    pub(crate) streams: Vec<(usize, &'a Type)>,
}

impl<'a> Validator<'a> {
    /// The error says where the value is wrong.
    pub(crate) fn value(&mut self, ty: &'a Type, value: &Value) -> Result<(), String> {
        let attached = || value.as_str()?.strip_prefix(Attachment::PREFIX)?.parse().ok();
        let place = value["$ref"].as_u64().map(|at| at as usize).or_else(attached);
        let kind = place.and_then(|at| self.refs.get(at)).copied();
        let fits = match (self.api.resolve(ty), value) {
            (Type::Any | Type::Uncovered(_), _) | (Type::Null | Type::Optional(_), Value::Null) => {
                true
            }
            (Type::Bool, Value::Bool(_))
            | (Type::Float { .. }, Value::Number(_))
            | (Type::Text { .. }, Value::String(_)) => true,
            (Type::Integer { bits: 128, .. }, Value::Number(_)) => true,
            (ty @ Type::Integer { .. }, Value::Number(number)) => {
                number.as_i128().is_some_and(|it| ty.range().contains(&it))
            }
            (Type::Bytes, _) => {
                kind == Some(RefKind::Attachment) || Bytes::deserialize(value).is_ok()
            }
            (Type::Optional(inner), _) => return self.value(inner, value),
            (Type::List(_, least), Value::Array(items)) if items.len() < *least => false,
            (Type::List(item, _) | Type::Stream(item), Value::Array(items)) => {
                return self.items(std::iter::repeat(&**item), items);
            }
            (Type::Map(_, item), Value::Object(members)) => {
                return members.iter().try_for_each(|(key, it)| {
                    self.value(item, it).map_err(|fault| format!("`{key}`: {fault}"))
                });
            }
            (Type::Handle(_), _) => kind == Some(RefKind::Handle),
            (Type::Stream(item), _) if kind == Some(RefKind::Stream) => {
                self.streams.extend(place.map(|at| (at, &**item)));
                true
            }
            (ty, _) => match (self.api.shape(ty), value) {
                (Some(Shape::Struct { fields, .. }), Value::Object(_)) => {
                    return self.fields(fields, value);
                }
                (Some(Shape::Tuple(types)), Value::Array(items)) if types.len() == items.len() => {
                    return self.items(types.iter(), items);
                }
                (Some(Shape::Enum(tagging, variants)), _) => {
                    match variants.iter().find_map(|it| self.variant(tagging, it, value)) {
                        Some(outcome) => return outcome,
                        None => false,
                    }
                }
                _ => false,
            },
        };
        if fits {
            Ok(())
        } else {
            Err(format!("expected {}, and got {:.80}", ty.describe(self.api), value.to_string()))
        }
    }

    pub(crate) fn fields(&mut self, fields: &'a [Field], value: &Value) -> Result<(), String> {
        fields.iter().try_for_each(|Field { name, ty, is_required, .. }| match value.get(name) {
            Some(member) => self.value(ty, member).map_err(|fault| format!("`{name}`: {fault}")),
            None if *is_required => Err(format!("`{name}` is missing")),
            None => Ok(()),
        })
    }

    fn items(
        &mut self,
        types: impl Iterator<Item = &'a Type>,
        items: &[Value],
    ) -> Result<(), String> {
        types.zip(items).enumerate().try_for_each(|(at, (ty, item))| {
            self.value(ty, item).map_err(|fault| format!("item {at}: {fault}"))
        })
    }

    /// `None` if the value is not this variant.
    fn variant(
        &mut self,
        tagging: &Tagging,
        Variant { name, payload, .. }: &'a Variant,
        value: &Value,
    ) -> Option<Result<(), String>> {
        let mut check = |body: &Value| payload.as_ref().map_or(Ok(()), |ty| self.value(ty, body));
        match tagging {
            Tagging::Untagged if payload.is_none() => value.is_null().then_some(Ok(())),
            Tagging::Untagged => Some(check(value)).filter(Result::is_ok),
            Tagging::External if payload.is_none() => (value == name).then_some(Ok(())),
            Tagging::External => value.get(name).map(check),
            Tagging::Internal { tag } => (value[tag] == **name).then(|| check(value)),
            Tagging::Adjacent { tag, content } => {
                (value[tag] == **name).then(|| check(&value[content]))
            }
        }
    }
}
