//! `#[interface(local)]`: no proxy, and whatever it takes to keep the trait usable as `dyn`.
//!
//! An `async fn` can't be called through `dyn`. It becomes a `Self: Sized` method that returns
//! `impl Future`, so that plugins write a plain `async fn`. A hidden supertrait boxes that future, and
//! `Instance<dyn Trait>` implements the trait by calling it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Error, FnArg, Ident, ItemTrait, Lifetime, Path, ReceiverKind, Result, ReturnType, Signature,
    TraitItem, TraitItemFn, Type, TypeImplTrait, TypeReference, parse_quote,
};

use super::rules::takes_shared_self;
use super::{cfgs, ends_in, methods};

/// The items beside the trait, and the hidden members of `impl Interface`.
pub(super) fn expand(item: &mut ItemTrait, krate: &Path) -> Result<(TokenStream, TokenStream)> {
    let has_async_trait =
        item.attrs.iter().any(|attribute| ends_in(attribute.path(), "async_trait"));
    let is_async = |method: &TraitItemFn| method.sig.asyncness.is_some() && !has_async_trait;
    let mut beside = TokenStream::new();
    if methods(item).any(is_async) {
        let boxed = format_ident!("__{}Boxed", item.ident);
        beside = bridge(item, &boxed, krate)?;
        item.supertraits.push(parse_quote!(#boxed));
    }
    for member in &mut item.items {
        let TraitItem::Fn(method) = member else { continue };
        if is_async(method) || !is_dispatchable(&method.sig) {
            let bounds = method.sig.generics.make_where_clause();
            bounds.predicates.push(parse_quote!(Self: ::core::marker::Sized));
        }
        if is_async(method) {
            let output = output(&method.sig);
            method.sig.asyncness = None;
            method.sig.output = parse_quote!(-> impl ::core::future::Future<Output = #output> + ::core::marker::Send);
            if let Some(body) = &mut method.default {
                let statements = &body.stmts;
                *body = parse_quote!({ async move { #(#statements)* } });
            }
        }
    }
    let hooks = quote! {
        fn __proxy(_: #krate::__private::Remote) -> ::core::option::Option<::std::sync::Arc<Self>> {
            ::core::option::Option::None
        }

        fn __dispatch(&self, _: #krate::__private::Call<'_, '_>) -> #krate::Result<()> {
            ::core::result::Result::Err(#krate::Error::coded(
                #krate::code::INCOMPATIBLE,
                "its interface is `local`, so only code compiled with that trait can call it",
            ))
        }
    };
    Ok((beside, hooks))
}

fn output(signature: &Signature) -> Type {
    match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) => (**ty).clone(),
    }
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

fn bridge(item: &ItemTrait, boxed: &Ident, krate: &Path) -> Result<TokenStream> {
    let (visibility, interface) = (&item.vis, &item.ident);
    let (mut declared, mut implemented, mut forwarded) = (Vec::new(), Vec::new(), Vec::new());
    for method in methods(item) {
        if !takes_shared_self(&method.sig) || !is_dispatchable(&method.sig) {
            if method.default.is_some() && method.sig.asyncness.is_none() {
                continue;
            }
            let message = "beside an `async fn`, a method takes `&self` and has no generics; \
                           for more, put `#[async_trait]` under `#[interface]`";
            return Err(Error::new(method.sig.ident.span(), message));
        }
        let (cfgs, ident) = (cfgs(method), &method.sig.ident);
        let (signature, args) = renamed(&method.sig);
        let this = signature.receiver().map(|receiver| receiver.self_token);
        if signature.asyncness.is_none() {
            forwarded
                .push(quote!(#(#cfgs)* #signature { #interface::#ident(&**#this, #(#args),*) }));
            continue;
        }
        let hidden = format_ident!("__{}", ident.unraw());
        let boxing = boxing(&signature, &hidden);
        declared.push(quote!(#(#cfgs)* #boxing;));
        implemented.push(quote! {
            #(#cfgs)* #boxing { ::std::boxed::Box::pin(#interface::#ident(#this, #(#args),*)) }
        });
        forwarded.push(quote! {
            #(#cfgs)* #signature { #boxed::#hidden(&**#this, #(#args),*).await }
        });
    }
    Ok(quote! {
        #[doc(hidden)]
        #visibility trait #boxed { #(#declared)* }

        #[allow(deprecated)]
        impl<T: #interface> #boxed for T { #(#implemented)* }

        #[allow(deprecated)]
        impl #interface for #krate::Instance<dyn #interface> { #(#forwarded)* }
    })
}

/// `async fn f(&self, a: &A) -> T` as `fn hidden(&'0 self, a: &'1 A) -> BoxFuture<'call, T>`, where each
/// lifetime outlives `'call`.
fn boxing(signature: &Signature, hidden: &Ident) -> Signature {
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
    let (mut output, this) = (output(signature), receiver.map(|receiver| receiver.self_token));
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
