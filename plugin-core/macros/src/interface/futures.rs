//! Keeps a trait with `async fn`s usable as `dyn`.
//!
//! An `async fn` can't be called through `dyn`. It becomes a `Self: Sized` method that returns
//! `impl Future`, so that plugins write a plain `async fn`. A hidden supertrait boxes that future, and
//! `Instance<dyn Trait>` and `Handle<dyn Trait>` implement the trait by calling it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Error, FnArg, Ident, ItemTrait, Lifetime, ReceiverKind, Result, Signature, TraitItem,
    TypeImplTrait, TypeReference, parse_quote,
};

use super::model::{Interface, Method};

/// The hidden supertrait.
pub(super) fn boxed_trait(interface: &Interface) -> Ident {
    format_ident!("__{}Boxed", interface.item.ident)
}

/// The method of that trait for an `async fn`.
pub(super) fn boxed_method(method: &Method) -> Ident {
    format_ident!("__{}", method.name)
}

/// The trait, with each method that a vtable can't hold kept out of it.
pub(super) fn rewrite_trait(interface: &Interface) -> ItemTrait {
    let mut item = interface.item.clone();
    if interface.has_async() {
        let boxed = boxed_trait(interface);
        item.supertraits.push(parse_quote!(#boxed));
    }
    let written = item.items.iter_mut().filter_map(|member| match member {
        TraitItem::Fn(written) => Some(written),
        _ => None,
    });
    for (written, method) in written.zip(&interface.methods) {
        if method.is_async {
            // With the span of `async`, the compiler's error for a call through `dyn` points at that word.
            let span = written.sig.asyncness.span();
            let bound = syn::parse_quote_spanned!(span=> Self: ::core::marker::Sized);
            if written.attrs.iter().any(|attribute| attribute.path().is_ident("doc")) {
                let note = "\n\n Call it on an `Instance` or a `Handle`. Rust allows no async call on `&dyn`.";
                written.attrs.push(parse_quote!(#[doc = #note]));
            }
            written.sig.generics.make_where_clause().predicates.push(bound);
            let output = method.output();
            written.sig.asyncness = None;
            written.sig.output = parse_quote!(-> impl ::core::future::Future<Output = #output> + ::core::marker::Send);
            if let Some(body) = &mut written.default {
                let statements = &body.stmts;
                *body = parse_quote!({ async move { #(#statements)* } });
            }
        } else if !is_dispatchable(&written.sig) {
            written
                .sig
                .generics
                .make_where_clause()
                .predicates
                .push(parse_quote!(Self: ::core::marker::Sized));
        }
    }
    item
}

/// Whether a vtable can hold the method, `async` apart.
fn is_dispatchable(signature: &Signature) -> bool {
    struct Opaque(bool);

    impl Visit<'_> for Opaque {
        fn visit_type_impl_trait(&mut self, _: &TypeImplTrait) {
            self.0 = true;
        }
    }

    let mut opaque = Opaque(false);
    opaque.visit_signature(signature);
    let generics = &signature.generics;
    let is_generic = generics.lifetimes().count() < generics.params.len();
    signature.receiver().is_some() && !opaque.0 && !is_generic
}

/// The signature with plain names for its arguments, and those names.
fn renamed(signature: &Signature) -> (Signature, Vec<Ident>) {
    let mut signature = signature.clone();
    let mut names = Vec::new();
    for input in &mut signature.inputs {
        if let FnArg::Typed(typed) = input {
            let name = format_ident!("arg{}", names.len());
            *typed.pat = parse_quote!(#name);
            names.push(name);
        }
    }
    (signature, names)
}

/// The hidden supertrait, and the implementations for `Instance` and `Handle`.
pub(super) fn bridge(model: &Interface) -> Result<TokenStream> {
    if !model.has_async() {
        return Ok(TokenStream::new());
    }
    let (krate, boxed) = (&model.krate, boxed_trait(model));
    let (visibility, interface) = (&model.item.vis, &model.item.ident);
    let (mut declared, mut implemented, mut forwarded) = (Vec::new(), Vec::new(), Vec::new());
    for method in &model.methods {
        if !method.takes_shared_self() || !is_dispatchable(&method.signature) {
            if method.default.is_some() && method.signature.asyncness.is_none() {
                continue;
            }
            let message = "beside an `async fn`, a method takes `&self` and has no generics; \
                           for more, put `#[async_trait]` under `#[interface]`";
            return Err(Error::new(method.signature.ident.span(), message));
        }
        let (cfgs, ident) = (&method.cfgs, &method.signature.ident);
        let (signature, args) = renamed(&method.signature);
        let this = signature.receiver().map(|receiver| receiver.self_token);
        if signature.asyncness.is_none() {
            forwarded
                .push(quote!(#(#cfgs)* #signature { #interface::#ident(&**#this, #(#args),*) }));
            continue;
        }
        let hidden = boxed_method(method);
        let boxing = boxing(&signature, method.output(), &hidden);
        declared.push(quote!(#(#cfgs)* #boxing;));
        implemented.push(quote! {
            #(#cfgs)* #boxing { ::std::boxed::Box::pin(#interface::#ident(#this, #(#args),*)) }
        });
        forwarded.push(quote! {
            #(#cfgs)* #signature { #boxed::#hidden(&**#this, #(#args),*).await }
        });
    }
    // A `local` interface's supertraits are the user's to implement, and release 0.1 asked for none on `Handle`.
    let is_free = model.item.supertraits.iter().all(super::model::is_free_bound);
    let handle = is_free.then(|| quote!(#[allow(deprecated)] impl #interface for #krate::Handle<dyn #interface> { #(#forwarded)* }));
    Ok(quote! {
        #[doc(hidden)]
        #visibility trait #boxed { #(#declared)* }

        #[allow(deprecated)]
        impl<T: #interface> #boxed for T { #(#implemented)* }

        #[allow(deprecated)]
        impl #interface for #krate::Instance<dyn #interface> { #(#forwarded)* }

        #handle
    })
}

/// `async fn f(&self, a: &A) -> T` as `fn hidden(&'0 self, a: &'1 A) -> BoxFuture<'call, T>`, where each
/// lifetime outlives `'call`.
fn boxing(signature: &Signature, mut output: syn::Type, hidden: &Ident) -> Signature {
    let named = signature.generics.lifetimes().map(|parameter| parameter.lifetime.clone());
    let mut namer = Namer { lifetimes: named.collect(), fixed: None };
    let receiver = signature.receiver();
    let mut own = match receiver.map(|receiver| &receiver.kind) {
        Some(ReceiverKind::Reference(_, Some(lifetime), _)) => lifetime.clone(),
        _ => parse_quote!('_),
    };
    namer.visit_lifetime_mut(&mut own);
    let mut args: Vec<_> = signature.inputs.iter().skip(1).cloned().collect();
    args.iter_mut().for_each(|arg| namer.visit_fn_arg_mut(arg));

    // A lifetime left out of the result is that of `self`.
    let this = receiver.map(|receiver| receiver.self_token);
    namer.fixed = Some(own.clone());
    namer.visit_type_mut(&mut output);
    let lifetimes = namer.lifetimes;
    parse_quote! {
        fn #hidden<'call, #(#lifetimes: 'call),*>(&#own #this, #(#args),*)
            -> ::core::pin::Pin<::std::boxed::Box<
                dyn ::core::future::Future<Output = #output> + ::core::marker::Send + 'call,
            >>
    }
}

/// Gives each elided lifetime a name: a new one, or `fixed`.
struct Namer {
    lifetimes: Vec<Lifetime>,
    fixed: Option<Lifetime>,
}

impl VisitMut for Namer {
    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        reference.lifetime.get_or_insert_with(|| parse_quote!('_));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = self.fixed.clone().unwrap_or_else(|| {
                let fresh =
                    Lifetime::new(&format!("'life{}", self.lifetimes.len()), lifetime.span());
                self.lifetimes.push(fresh.clone());
                fresh
            });
        }
    }

    // The lifetimes in `Fn(&str)` and `fn(&str)` are their own.
    fn visit_parenthesized_generic_arguments_mut(
        &mut self,
        _: &mut syn::ParenthesizedGenericArguments,
    ) {
    }

    fn visit_type_fn_ptr_mut(&mut self, _: &mut syn::TypeFnPtr) {}
}
