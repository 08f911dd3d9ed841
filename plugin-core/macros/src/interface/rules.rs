//! What can cross a boundary. Each refusal names the alternative.

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{
    Error, ItemTrait, Lifetime, ReceiverKind, Result, ReturnType, Signature, TraitItem,
    TraitItemFn, Type, TypeParamBound,
};

use super::argument::ungroup;
use super::{arguments, is_bound, wire_name};

const OR_LOCAL: &str = "or make the interface `local`, for built-ins only";

#[derive(Default)]
struct Faults(Option<Error>);

impl Faults {
    fn add(&mut self, at: impl ToTokens, message: &str) {
        let fault = Error::new_spanned(at, message);
        match &mut self.0 {
            Some(faults) => faults.combine(fault),
            None => self.0 = Some(fault),
        }
    }

    fn add_or_local(&mut self, at: impl ToTokens, message: &str) {
        self.add(at, &format!("{message}, {OR_LOCAL}"));
    }
}

pub(super) fn check(item: &ItemTrait, local: bool) -> Result<()> {
    let mut faults = Faults::default();
    if !item.generics.params.is_empty() {
        faults.add(
            &item.generics,
            "an interface has one kind, so it can't be generic; use concrete types",
        );
    }
    for member in &item.items {
        match member {
            TraitItem::Fn(method) if !local => check_method(method, &mut faults),
            TraitItem::Fn(_) => {}
            other => {
                faults.add(other, "an interface is used as `dyn Trait`, so it has only methods")
            }
        }
    }
    for bound in item.supertraits.iter().filter(|_| !local) {
        let is_free = ["Send", "Sync", "Debug"].iter().any(|name| is_bound(bound, name));
        if !is_free && !matches!(bound, TypeParamBound::Lifetime(_)) {
            faults.add_or_local(
                bound,
                "a supertrait can't cross a boundary; repeat its methods here",
            );
        }
    }
    faults.0.map_or(Ok(()), Err)
}

pub(super) fn takes_shared_self(signature: &Signature) -> bool {
    let receiver = signature.receiver();
    receiver.is_some_and(|receiver| matches!(receiver.kind, ReceiverKind::Reference(_, _, None)))
}

fn check_method(method: &TraitItemFn, faults: &mut Faults) {
    let signature = &method.sig;
    if let Some(keyword) = signature.asyncness {
        faults.add_or_local(keyword, "`async` can't cross a boundary; block inside the plugin");
    }
    if !signature.generics.params.is_empty() || signature.generics.where_clause.is_some() {
        let message = "generics can't cross a boundary; use a concrete type or `serde_json::Value`";
        faults.add_or_local(&signature.ident, message);
    }
    if !takes_shared_self(signature) {
        let message = "a method takes `&self`; keep changing state in a `Mutex`";
        match signature.receiver() {
            Some(receiver) => faults.add_or_local(receiver, message),
            None => faults.add_or_local(&signature.ident, message),
        }
    }
    let mut names = Vec::new();
    for (ident, ty) in arguments(method) {
        match ident.map(wire_name) {
            Some(name) if !name.is_empty() && !names.contains(&name) => names.push(name),
            _ => faults.add(ty, "arguments are sent by name, so each needs a name of its own"),
        }
        Types { faults, returned: false }.visit_type(ty);
    }
    match &signature.output {
        ReturnType::Type(_, ty) if is_result(ty) => Types { faults, returned: true }.visit_type(ty),
        _ => faults.add_or_local(
            &signature.ident,
            "any call across a boundary can fail; return `plugin_core::Result<T>`",
        ),
    }
}

fn is_result(ty: &Type) -> bool {
    let Type::Path(ty) = ungroup(ty) else { return false };
    ty.path.segments.last().is_some_and(|segment| segment.ident.to_string().ends_with("Result"))
}

struct Types<'a> {
    faults: &'a mut Faults,
    returned: bool,
}

const BORROWED_RESULT: &str =
    "a borrowed result can't cross a boundary; return an owned type such as `String` or `Vec<T>`";

impl Visit<'_> for Types<'_> {
    fn visit_type(&mut self, ty: &Type) {
        let message = match ty {
            Type::Reference(_) if self.returned => BORROWED_RESULT,
            Type::Reference(reference) if reference.mutability.is_some() => {
                "`&mut` can't cross a boundary; return the new value"
            }
            Type::Reference(reference)
                if reference.lifetime.as_ref().is_some_and(|l| l.ident != "_") =>
            {
                "an argument lives for one call; drop the lifetime or take an owned type"
            }
            Type::ImplTrait(_) | Type::TraitObject(_) | Type::FnPtr(_) | Type::Ptr(_) => {
                "only data can cross a boundary; use a concrete serde type"
            }
            _ => return visit::visit_type(self, ty),
        };
        self.faults.add_or_local(ty, message);
    }

    fn visit_lifetime(&mut self, lifetime: &Lifetime) {
        if self.returned && lifetime.ident != "static" {
            self.faults.add_or_local(lifetime, BORROWED_RESULT);
        }
    }
}
