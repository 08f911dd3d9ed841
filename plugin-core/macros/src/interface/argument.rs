//! How an argument of each type is sent and received.

use proc_macro2::TokenStream;
use quote::quote;
use syn::visit::{self, Visit};
use syn::{GenericArgument, Ident, Lifetime, Path, PathArguments, Type, TypeReference};

use super::model::{Interface, Method, ends_in};

/// The code for one argument.
pub(super) struct Passing {
    /// The value that the proxy serialises.
    pub(super) sent: TokenStream,
    /// A guess at its size, to spare the buffer from growing.
    pub(super) size: TokenStream,
    /// The type that the plugin deserialises.
    pub(super) held: TokenStream,
    /// The value that the plugin's method is given.
    pub(super) passed: TokenStream,
    /// Whether `held` borrows from within, like `Vec<&str>`.
    pub(super) nested: bool,
}

impl Passing {
    /// Each argument of a method that keeps to the rules, with its variable and its name in a message.
    pub(super) fn all<'a>(method: &'a Method, krate: &Path) -> Vec<(&'a Ident, String, Self)> {
        let each = method.args.iter().filter_map(|arg| {
            let ident = arg.ident.as_ref()?;
            Some((ident, arg.name()?, Self::new(ident, &arg.ty, krate)))
        });
        each.collect()
    }

    fn new(name: &Ident, ty: &Type, krate: &Path) -> Self {
        let private = quote!(#krate::__private);
        let plain = |held, passed, nested| Self {
            sent: quote!(&#name),
            size: quote!(0),
            held,
            passed,
            nested,
        };
        if let Some(target) = referent(ty) {
            if is_named(target, "str") {
                let argument = plain(quote!(#private::StrArg<'_>), quote!(&#name.0), false);
                return Self { size: quote!(#name.len()), ..argument };
            }
            if matches!(target, Type::Slice(slice) if is_named(&slice.elem, "u8")) {
                let argument = plain(quote!(#private::BytesArg<'_>), quote!(&#name.0), false);
                let sent = quote!(#private::BytesRef(#name));
                return Self { sent, size: quote!(#name.len()), ..argument };
            }
            if let Some(owned) = owned(target).or(borrows(target).then(|| quote!(#target))) {
                return plain(owned, quote!(&#name), borrows(target));
            }
            let argument = plain(quote!(#private::Whole<#target>), quote!(&#name.0), false);
            return Self { sent: quote!(#private::Whole(#name)), ..argument };
        }
        if let Some(target) = optional(ty).and_then(referent) {
            let (held, passed) = match owned(target) {
                Some(owned) => (owned, quote!(#name.as_deref())),
                None => (quote!(#target), quote!(#name.as_ref())),
            };
            return plain(quote!(::core::option::Option<#held>), passed, borrows(target));
        }
        if borrows(ty) {
            return plain(quote!(#ty), quote!(#name), true);
        }
        let argument = plain(quote!(#private::Whole<#ty>), quote!(#name.0), false);
        Self { sent: quote!(#private::Whole(&#name)), ..argument }
    }
}

/// A constant expression that says whether an argument of this type may be left out.
pub(super) fn is_optional(ty: &Type, Interface { krate, is_local, .. }: &Interface) -> TokenStream {
    // Such a type may have parameters that can't be named outside its method.
    if *is_local || borrows(ty) {
        let is_option = optional(ty).is_some();
        return quote!(#is_option);
    }
    quote!(<#krate::__private::Omissible<#ty>>::VALUE)
}

/// Looks through parentheses, and through the invisible group round a `macro_rules!` fragment.
pub(super) fn ungroup(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungroup(&group.elem),
        Type::Paren(paren) => ungroup(&paren.elem),
        _ => ty,
    }
}

pub(super) fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ungroup(ty), Type::Path(ty) if ends_in(&ty.path, name))
}

/// The `T` of `&T`.
fn referent(ty: &Type) -> Option<&Type> {
    match ungroup(ty) {
        Type::Reference(reference) => Some(ungroup(&reference.elem)),
        _ => None,
    }
}

/// The `T` of `Option<T>`.
fn optional(ty: &Type) -> Option<&Type> {
    type_argument(ty).filter(|_| is_named(ty, "Option"))
}

/// The `T` of `Anything<T>`.
pub(super) fn type_argument(ty: &Type) -> Option<&Type> {
    let Type::Path(ty) = ungroup(ty) else { return None };
    let PathArguments::AngleBracketed(generics) = &ty.path.segments.last()?.arguments else {
        return None;
    };
    match generics.args.first()? {
        GenericArgument::Type(inner) => Some(ungroup(inner)),
        _ => None,
    }
}

/// The owned form of an unsized type.
fn owned(ty: &Type) -> Option<TokenStream> {
    if let Type::Slice(slice) = ty {
        let item = &slice.elem;
        return Some(quote!(::std::vec::Vec<#item>));
    }
    let is_unsized = ["str", "Path", "OsStr", "CStr"].iter().any(|name| is_named(ty, name));
    is_unsized.then(|| quote!(<#ty as ::std::borrow::ToOwned>::Owned))
}

fn borrows(ty: &Type) -> bool {
    struct Search(bool);

    impl Visit<'_> for Search {
        fn visit_type_reference(&mut self, _: &TypeReference) {
            self.0 = true;
        }

        fn visit_lifetime(&mut self, lifetime: &Lifetime) {
            self.0 |= lifetime.ident != "static";
        }
    }

    let mut search = Search(false);
    visit::visit_type(&mut search, ty);
    search.0
}
