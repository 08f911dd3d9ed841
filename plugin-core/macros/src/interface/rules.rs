//! What can cross a boundary. Each refusal names the alternative.

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Error, Lifetime, Result, ReturnType, TraitItem, Type, TypeParamBound};

use super::argument::{is_named, type_argument, ungroup};
use super::model::{Interface, Method, async_trait, is_bound, is_free_bound};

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

pub(super) fn check(interface: &Interface) -> Result<()> {
    let (item, mut faults) = (&interface.item, Faults::default());
    if !item.generics.params.is_empty() {
        faults.add(
            &item.generics,
            "an interface has one kind, so it can't be generic; use concrete types",
        );
    }
    for member in item.items.iter().filter(|member| !matches!(member, TraitItem::Fn(_))) {
        faults.add(member, "an interface is used as `dyn Trait`, so it has only methods");
    }
    if !interface.is_local {
        interface.methods.iter().for_each(|method| check_method(method, &mut faults));
        for bound in item.supertraits.iter().filter(|bound| !is_free_bound(bound)) {
            faults.add_or_local(
                bound,
                "a supertrait can't cross a boundary; repeat its methods here",
            );
        }
        if let Some(attribute) = async_trait(item)
            .filter(|_| interface.methods.iter().any(|it| it.signature.asyncness.is_some()))
        {
            faults.add_or_local(
                attribute,
                "an interface takes a plain `async fn`; remove `#[async_trait]`",
            );
        }
    }
    faults.0.map_or(Ok(()), Err)
}

fn check_method(method: &Method, faults: &mut Faults) {
    let signature = &method.signature;
    if !signature.generics.params.is_empty() || signature.generics.where_clause.is_some() {
        let message = "generics can't cross a boundary; use a concrete type or `serde_json::Value`";
        faults.add_or_local(&signature.ident, message);
    }
    if !method.takes_shared_self() {
        let message = "a method takes `&self`; keep changing state in a `Mutex`";
        match signature.receiver() {
            Some(receiver) => faults.add_or_local(receiver, message),
            None => faults.add_or_local(&signature.ident, message),
        }
    }
    let mut names = Vec::new();
    for arg in &method.args {
        let ty = &arg.ty;
        match arg.name() {
            Some(name) if !name.is_empty() && !names.contains(&name) => names.push(name),
            _ => faults.add(ty, "arguments are sent by name, so each needs a name of its own"),
        }
        Types { faults, returned: false }.visit_type(ty);
    }
    match &signature.output {
        ReturnType::Type(_, ty) if is_result(ty) => Types { faults, returned: true }.visit_type(ty),
        ReturnType::Type(_, ty) if has_bound(ty, &["Future"]) => {
            faults.add(
                ty,
                "write this method as an `async fn` that returns `plugin_core::Result<T>`",
            );
        }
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

/// Whether it is `impl X` or `dyn X`, for one of these traits.
fn has_bound(ty: &Type, names: &[&str]) -> bool {
    let has = |bound: &TypeParamBound| names.iter().any(|name| is_bound(bound, name));
    match ungroup(ty) {
        Type::ImplTrait(ty) => ty.bounds.iter().any(has),
        Type::TraitObject(ty) => ty.bounds.iter().any(has),
        _ => false,
    }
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
            // Its `dyn Trait` is the one that may cross.
            Type::Path(_)
                if is_named(ty, "Handle")
                    && matches!(type_argument(ty), Some(Type::TraitObject(_))) =>
            {
                return;
            }
            Type::Reference(_) if self.returned => BORROWED_RESULT,
            Type::Reference(reference) if reference.mutability.is_some() => {
                "`&mut` can't cross a boundary; return the new value"
            }
            Type::Reference(reference)
                if reference.lifetime.as_ref().is_some_and(|l| l.ident != "_") =>
            {
                "an argument lives for one call; drop the lifetime or take an owned type"
            }
            _ if has_bound(ty, &["Iterator", "IntoIterator", "Stream"]) => {
                "an iterator can't cross a boundary; use `plugin_core::Stream<T>`"
            }
            Type::ImplTrait(_) | Type::TraitObject(_) | Type::FnPtr(_) | Type::Ptr(_) => {
                "only data can cross a boundary; use a concrete serde type, or `Handle<dyn Trait>` of another interface"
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
