//! Which changes to an interface break the plugins that were written for it.
//!
//! A minor version may add a method with a default body, an optional argument, or a field with a default. Beyond
//! that, a type that a plugin only receives may get narrower, and one that it only sends may get wider.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::model::{Api, Field, Shape, Tagging, Type, Variant};

/// Each change from `old` to `new` that breaks a plugin, whatever their versions are.
pub fn breaks(old: &Api, new: &Api) -> Vec<String> {
    let mut comparison = Comparison { old, new, seen: HashSet::new(), found: BTreeSet::new() };
    comparison.interface(0, 0, true);
    for &service in &old.services {
        let kind = &old.interfaces[service].kind;
        match new.services.iter().find(|&&at| new.interfaces[at].kind == *kind) {
            Some(&at) => comparison.interface(service, at, false),
            None => comparison.report(kind, "the host no longer provides this service"),
        }
    }
    comparison.found.into_iter().collect()
}

struct Comparison<'a> {
    old: &'a Api,
    new: &'a Api,
    /// The pairs of names that have been compared in one direction.
    seen: HashSet<(&'a str, &'a str, bool)>,
    found: BTreeSet<String>,
}

impl<'a> Comparison<'a> {
    fn report(&mut self, place: &str, change: impl std::fmt::Display) {
        self.found.insert(format!("{place}: {change}"));
    }

    /// `is_implemented` says that the plugin has the methods, and does not only call them.
    fn interface(&mut self, old: usize, new: usize, is_implemented: bool) {
        let (is_own, old, new) = (old == 0, &self.old.interfaces[old], &self.new.interfaces[new]);
        if !self.seen.insert((&old.name, &new.name, is_implemented)) {
            return;
        } else if !is_own && old.version.split('.').next() != new.version.split('.').next() {
            self.report(
                &old.kind,
                format_args!(
                    "its major version has changed, from {} to {}",
                    old.version, new.version
                ),
            );
        }
        for before in &old.methods {
            let Some(after) = new.methods.iter().find(|it| it.name == before.name) else {
                self.report(&old.kind, format_args!("the method `{}` is gone", before.name));
                continue;
            };
            let place = format!("{}.{}", old.kind, before.name);
            if is_implemented && before.has_default && !after.has_default {
                self.report(&place, "it has lost its default body");
            }
            self.fields(&place, "argument", &before.args, &after.args, is_implemented);
            self.ty(&format!("{place}, result"), &before.result, &after.result, !is_implemented);
            match (&before.error, &after.error) {
                (Some(before), Some(after)) => {
                    self.ty(&format!("{place}, error"), before, after, !is_implemented)
                }
                (Some(_), None) => self.report(&place, "its error type is gone"),
                _ => {}
            }
        }
        for added in new.methods.iter().filter(|it| {
            is_implemented && !it.has_default && old.methods.iter().all(|old| old.name != it.name)
        }) {
            self.report(
                &old.kind,
                format_args!("the new method `{}` has no default body", added.name),
            );
        }
    }

    /// `is_received` says that the plugin reads these values, and does not write them.
    fn fields(
        &mut self,
        place: &str,
        noun: &str,
        old: &'a [Field],
        new: &'a [Field],
        is_received: bool,
    ) {
        for before in old {
            let Some(after) = new.iter().find(|it| it.name == before.name) else {
                self.report(place, format_args!("the {noun} `{}` is gone", before.name));
                continue;
            };
            if !is_received && after.is_required && !before.is_required {
                self.report(place, format_args!("the {noun} `{}` is now required", before.name));
            }
            self.ty(
                &format!("{place}, {noun} `{}`", before.name),
                &before.ty,
                &after.ty,
                is_received,
            );
        }
        for added in
            new.iter().filter(|it| it.is_required && old.iter().all(|old| old.name != it.name))
        {
            self.report(place, format_args!("the new {noun} `{}` is required", added.name));
        }
    }

    fn ty(&mut self, place: &str, old: &'a Type, new: &'a Type, is_received: bool) {
        if let (Type::Named(old), Type::Named(new)) = (old, new)
            && !self.seen.insert((old, new, is_received))
        {
            return;
        }
        let (old, new) = (self.old.resolve(old), self.new.resolve(new));
        // Every value that is sent must be one that its reader takes.
        let (sent, read) = if is_received { (new, old) } else { (old, new) };
        match (old, new) {
            _ if matches!(read, Type::Any) || matches!(old, Type::Any) && !self.old.is_typed() => {}
            (Type::Optional(old), Type::Optional(new)) | (Type::Stream(old), Type::Stream(new)) => {
                self.ty(place, old, new, is_received)
            }
            (Type::List(old, was), Type::List(new, is)) if was == is => {
                self.ty(place, old, new, is_received)
            }
            (Type::Optional(old), new) if is_received => self.ty(place, old, new, is_received),
            (old, Type::Optional(new)) if !is_received => self.ty(place, old, new, is_received),
            (Type::Map(old_key, old), Type::Map(new_key, new)) => {
                self.ty(place, old_key, new_key, is_received);
                self.ty(place, old, new, is_received);
            }
            // A handle that the plugin sends is one that it implements.
            (&Type::Handle(old), &Type::Handle(new))
                if self.old.interfaces[old].kind == self.new.interfaces[new].kind =>
            {
                self.interface(old, new, !is_received)
            }
            (Type::Named(name), Type::Named(_)) => {
                self.shape(name, self.old.shape(old), self.new.shape(new), is_received)
            }
            _ if fits(sent, read) => {}
            _ => self.report(
                place,
                format_args!(
                    "it was {}, and is now {}",
                    old.describe(self.old),
                    new.describe(self.new)
                ),
            ),
        }
    }

    fn shape(
        &mut self,
        name: &str,
        old: Option<&'a Shape>,
        new: Option<&'a Shape>,
        is_received: bool,
    ) {
        match (old, new) {
            (
                Some(Shape::Struct { fields: old, is_closed }),
                Some(Shape::Struct { fields: new, .. }),
            ) => {
                if is_received && *is_closed && new.len() > old.len() {
                    self.report(name, "it has a new field, and plugins deny unknown ones");
                }
                self.fields(name, "field", old, new, is_received);
            }
            (Some(Shape::Tuple(old)), Some(Shape::Tuple(new))) if old.len() == new.len() => {
                old.iter().zip(new).for_each(|(old, new)| self.ty(name, old, new, is_received));
            }
            (Some(Shape::Enum(tagging, old)), Some(Shape::Enum(retagging, new)))
                if is_alike(tagging, retagging, old, new) =>
            {
                for (before, after) in
                    old.iter().map(|before| (before, new.iter().find(|it| it.name == before.name)))
                {
                    let place = format!("{name}, variant `{}`", before.name);
                    match (&before.payload, after.map(|after| &after.payload)) {
                        (_, None) if !is_received => {
                            self.report(&place, "it is gone, and plugins may send it")
                        }
                        (Some(before), Some(Some(after))) => {
                            self.ty(&place, before, after, is_received)
                        }
                        (None, Some(None)) | (_, None) => {}
                        _ => self.report(&place, "what it holds has changed"),
                    }
                }
                for added in
                    new.iter().filter(|it| is_received && old.iter().all(|old| old.name != it.name))
                {
                    self.report(
                        name,
                        format_args!("plugins can't read the new variant `{}`", added.name),
                    );
                }
            }
            _ => self.report(name, "its shape or its tagging has changed"),
        }
    }
}

/// An enum whose variants hold nothing looks the same with an internal tag and with an adjacent one.
fn is_alike(one: &Tagging, other: &Tagging, old: &[Variant], new: &[Variant]) -> bool {
    let is_bare = |variants: &[Variant]| variants.iter().all(|it| it.payload.is_none());
    match (one, other) {
        (Tagging::Internal { tag }, Tagging::Adjacent { tag: same, .. }) => {
            tag == same && is_bare(old)
        }
        (Tagging::Adjacent { tag, .. }, Tagging::Internal { tag: same }) => {
            tag == same && is_bare(new)
        }
        _ => one == other,
    }
}

/// For two types that hold no other.
fn fits(sent: &Type, read: &Type) -> bool {
    match (sent, read) {
        (Type::Integer { .. }, Type::Integer { .. }) => {
            let (sent, read) = (sent.range(), read.range());
            read.start() <= sent.start() && sent.end() <= read.end()
        }
        (Type::Integer { .. } | Type::Float { .. }, Type::Float { .. }) => true,
        (Type::Text { is_plain }, Type::Text { is_plain: takes_any }) => *takes_any || !is_plain,
        (Type::Uncovered(one), Type::Uncovered(other)) => without_docs(one) == without_docs(other),
        (Type::Handle(_), _) => false,
        _ => sent == read,
    }
}

fn without_docs(schema: &Value) -> Value {
    match schema {
        Value::Array(items) => items.iter().map(without_docs).collect(),
        Value::Object(members) => {
            let kept =
                members.iter().filter(|(key, value)| *key != "description" || !value.is_string());
            kept.map(|(key, value)| (key.clone(), without_docs(value))).collect()
        }
        other => other.clone(),
    }
}
