//! `#[interface]`.

mod argument;
mod local;
mod remote;
mod rules;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{
    Attribute, Error, FnArg, Ident, ItemTrait, LitStr, Pat, Path, Result, TraitItem, TraitItemFn,
    Type, TypeParamBound, parse_quote,
};

use crate::literal;

struct Options {
    krate: Path,
    kind: LitStr,
    version: LitStr,
    local: bool,
}

impl Options {
    fn parse(tokens: TokenStream) -> Result<Self> {
        let (mut krate, mut kind, mut version, mut local) = (None, None, None, false);
        let parser = syn::meta::parser(|meta| {
            match meta.path.to_token_stream().to_string().as_str() {
                "crate" => krate = Some(literal::crate_path(&meta)?),
                "kind" => kind = Some(meta.value()?.parse()?),
                "version" => version = Some(literal::version(&meta)?),
                "local" => local = true,
                _ => return Err(meta.error("expected `kind`, `version`, `local` or `crate`")),
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        let (Some(kind), Some(version)) = (kind, version) else {
            let message = "write `#[interface(kind = \"ObjectStore\", version = \"1.0.0\")]`";
            return Err(Error::new(Span::call_site(), message));
        };
        Ok(Self {
            krate: krate.unwrap_or_else(|| parse_quote!(::plugin_core)),
            kind,
            version,
            local,
        })
    }
}

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    // On an error the trait is kept, so that its users add no errors of their own.
    try_expand(options, item.clone()).unwrap_or_else(|error| {
        let error = error.into_compile_error();
        quote!(#error #item)
    })
}

fn try_expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let Options { krate, kind, version, local } = Options::parse(options)?;
    let mut item: ItemTrait = syn::parse2(item)?;
    rules::check(&item, local)?;
    for marker in ["Send", "Sync"] {
        if !item.supertraits.iter().any(|bound| is_bound(bound, marker)) {
            let marker = Ident::new(marker, Span::call_site());
            item.supertraits.push(parse_quote!(::core::marker::#marker));
        }
    }
    item.colon_token.get_or_insert_with(Default::default);

    let listed: Vec<_> = methods(&item).map(|method| describe(method, &krate)).collect();
    let (beside, hooks) =
        if local { local::expand(&mut item, &krate)? } else { remote::expand(&item, &krate) };
    let ident = &item.ident;
    let check = quote_spanned!(kind.span()=> const _: () = #krate::__private::assert_kind(#kind););
    Ok(quote! {
        #item
        #check
        #beside

        #[automatically_derived]
        #[allow(deprecated)]
        impl #krate::Interface for dyn #ident {
            const KIND: &'static str = #kind;
            const VERSION: &'static str = #version;
            const METHODS: &'static [#krate::Method] = &[#(#listed),*];
            const LOCAL: bool = #local;
            #hooks
        }
    })
}

fn describe(method: &TraitItemFn, krate: &Path) -> TokenStream {
    let (cfgs, name) = (cfgs(method), method.sig.ident.unraw().to_string());
    let args: Vec<_> = arguments(method).filter_map(|(ident, _)| ident.map(wire_name)).collect();
    let args = literal::texts(&args);
    quote!(#(#cfgs)* #krate::Method::__new(#name, #args))
}

fn methods(item: &ItemTrait) -> impl Iterator<Item = &TraitItemFn> {
    item.items.iter().filter_map(|item| match item {
        TraitItem::Fn(method) => Some(method),
        _ => None,
    })
}

/// Each argument after `self`, with its name unless it is a pattern.
fn arguments(method: &TraitItemFn) -> impl Iterator<Item = (Option<&Ident>, &Type)> {
    method.sig.inputs.iter().filter_map(|input| match input {
        FnArg::Receiver(_) => None,
        FnArg::Typed(typed) => match &*typed.pat {
            Pat::Ident(pattern) => Some((Some(&pattern.ident), &*typed.ty)),
            _ => Some((None, &*typed.ty)),
        },
    })
}

/// A default body often leaves an argument unused, and the `_` that says so is not its name.
fn wire_name(ident: &Ident) -> String {
    let name = ident.unraw().to_string();
    name.strip_prefix('_').unwrap_or(&name).to_owned()
}

fn cfgs(method: &TraitItemFn) -> Vec<&Attribute> {
    method.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).collect()
}

fn ends_in(path: &Path, name: &str) -> bool {
    path.segments.last().is_some_and(|segment| segment.ident == name)
}

fn is_bound(bound: &TypeParamBound, name: &str) -> bool {
    matches!(bound, TypeParamBound::Trait(bound) if ends_in(&bound.path, name))
}
