//! An interface as the rest of the macro sees it. Everything is written from this, and not from the syntax.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{
    Attribute, Block, Error, FnArg, Ident, ItemTrait, LitStr, Pat, Path, ReceiverKind, Result,
    ReturnType, Signature, TraitItem, TraitItemFn, Type, TypeParamBound, parse_quote,
};

use crate::literal;

pub(super) struct Interface {
    /// Where `plugin_core` is.
    pub(super) krate: Path,
    pub(super) kind: LitStr,
    pub(super) version: LitStr,
    pub(super) is_local: bool,
    pub(super) has_schema: bool,
    /// The trait as it was written.
    pub(super) item: ItemTrait,
    /// Its methods, in the order of the trait's.
    pub(super) methods: Vec<Method>,
}

pub(super) struct Method {
    /// Its name in a message.
    pub(super) name: String,
    pub(super) signature: Signature,
    pub(super) cfgs: Vec<Attribute>,
    pub(super) docs: Vec<Attribute>,
    /// Those after `self`.
    pub(super) args: Vec<Argument>,
    pub(super) default: Option<Block>,
    /// Whether it is an `async fn` that this macro has to make callable through `dyn`.
    pub(super) is_async: bool,
}

pub(super) struct Argument {
    /// `None` for a pattern.
    pub(super) ident: Option<Ident>,
    pub(super) ty: Type,
}

impl Interface {
    pub(super) fn parse(options: TokenStream, item: TokenStream) -> Result<Self> {
        let (mut krate, mut kind, mut version, mut is_local) = (None, None, None, false);
        let mut has_schema = false;
        let parser = syn::meta::parser(|meta| {
            match meta.path.to_token_stream().to_string().as_str() {
                "crate" => krate = Some(literal::crate_path(&meta)?),
                "kind" => kind = Some(meta.value()?.parse()?),
                "version" => version = Some(literal::version(&meta)?),
                "local" => is_local = true,
                "schema" => has_schema = true,
                _ => {
                    return Err(
                        meta.error("expected `kind`, `version`, `local`, `schema` or `crate`")
                    );
                }
            }
            Ok(())
        });
        parser.parse2(options)?;
        let (Some(kind), Some(version)) = (kind, version) else {
            let message = "write `#[interface(kind = \"ObjectStore\", version = \"1.0.0\")]`";
            return Err(Error::new(Span::call_site(), message));
        };
        if is_local && has_schema {
            return Err(Error::new(
                Span::call_site(),
                "a `local` interface sends no values, so it has no `schema`",
            ));
        }
        let item: ItemTrait = syn::parse2(item)?;
        let is_left_alone = async_trait(&item).is_some();
        let methods = item.items.iter().filter_map(|member| match member {
            TraitItem::Fn(method) => Some(Method::new(method, is_left_alone)),
            _ => None,
        });
        let krate = krate.unwrap_or_else(|| parse_quote!(::plugin_core));
        Ok(Self { krate, kind, version, is_local, has_schema, methods: methods.collect(), item })
    }

    pub(super) fn has_async(&self) -> bool {
        self.methods.iter().any(|method| method.is_async)
    }
}

impl Method {
    fn new(method: &TraitItemFn, is_left_alone: bool) -> Self {
        let args = method.sig.inputs.iter().filter_map(|input| {
            let FnArg::Typed(typed) = input else { return None };
            let ident = if let Pat::Ident(pattern) = &*typed.pat {
                Some(pattern.ident.clone())
            } else {
                None
            };
            Some(Argument { ident, ty: (*typed.ty).clone() })
        });
        Self {
            name: method.sig.ident.unraw().to_string(),
            signature: method.sig.clone(),
            cfgs: method.attrs.iter().filter(|it| it.path().is_ident("cfg")).cloned().collect(),
            docs: method.attrs.iter().filter(|it| it.path().is_ident("doc")).cloned().collect(),
            args: args.collect(),
            default: method.default.clone(),
            is_async: method.sig.asyncness.is_some() && !is_left_alone,
        }
    }

    pub(super) fn output(&self) -> Type {
        match &self.signature.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) => (**ty).clone(),
        }
    }

    pub(super) fn takes_shared_self(&self) -> bool {
        let receiver = self.signature.receiver();
        receiver
            .is_some_and(|receiver| matches!(receiver.kind, ReceiverKind::Reference(_, _, None)))
    }
}

impl Argument {
    /// Its name in a message. A default body often leaves an argument unused, and the `_` that says so is no
    /// part of the name.
    pub(super) fn name(&self) -> Option<String> {
        let name = self.ident.as_ref()?.unraw().to_string();
        Some(name.strip_prefix('_').unwrap_or(&name).to_owned())
    }
}

pub(super) fn async_trait(item: &ItemTrait) -> Option<&Attribute> {
    item.attrs.iter().find(|attribute| ends_in(attribute.path(), "async_trait"))
}

pub(super) fn ends_in(path: &Path, name: &str) -> bool {
    path.segments.last().is_some_and(|segment| segment.ident == name)
}

pub(super) fn is_bound(bound: &TypeParamBound, name: &str) -> bool {
    matches!(bound, TypeParamBound::Trait(bound) if ends_in(&bound.path, name))
}

/// Whether every proxy, instance and handle has this supertrait.
pub(super) fn is_free_bound(bound: &TypeParamBound) -> bool {
    matches!(bound, TypeParamBound::Lifetime(_))
        || ["Send", "Sync", "Debug"].iter().any(|name| is_bound(bound, name))
}
