//! `#[interface]`: parses the trait into one [model](model), checks it, and writes each part from it.

mod argument;
mod dispatch;
mod futures;
mod model;
mod outline;
mod proxy;
mod rules;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Ident, Result, parse_quote};

use self::model::{Argument, Interface, is_bound};
use crate::literal;

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    // On an error the trait is kept, so that its users add no errors of their own.
    try_expand(options, item.clone()).unwrap_or_else(|error| {
        let error = error.into_compile_error();
        quote!(#error #item)
    })
}

fn try_expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let interface = Interface::parse(options, item)?;
    rules::check(&interface)?;
    let Interface { krate, kind, version, is_local, .. } = &interface;
    let mut item = futures::rewrite_trait(&interface);
    for marker in ["Send", "Sync"] {
        if !item.supertraits.iter().any(|bound| is_bound(bound, marker)) {
            let marker = Ident::new(marker, Span::call_site());
            item.supertraits.push(parse_quote!(::core::marker::#marker));
        }
    }
    item.colon_token.get_or_insert_with(Default::default);

    let (ident, bridge) = (&item.ident, futures::bridge(&interface)?);
    let (proxy, dispatch) = (proxy::expand(&interface), dispatch::expand(&interface));
    let outline = outline::expand(&interface);
    let listed = interface.methods.iter().map(|method| {
        let (cfgs, name) = (&method.cfgs, &method.name);
        let args =
            literal::texts(&method.args.iter().filter_map(Argument::name).collect::<Vec<_>>());
        let named = method.args.iter().filter(|arg| arg.ident.is_some());
        let (optional, has_default) =
            (named.map(|arg| argument::is_optional(&arg.ty, &interface)), method.default.is_some());
        quote!(#(#cfgs)* #krate::Method::__new(#name, #args, &[#(#optional),*], #has_default))
    });
    let check = quote_spanned!(kind.span()=> const _: () = #krate::__private::assert_kind(#kind););
    let portable =
        (!is_local).then(|| quote!(#[allow(deprecated)] impl #krate::Portable for dyn #ident {}));
    Ok(quote! {
        #item
        #check
        #bridge
        #portable

        #[automatically_derived]
        #[allow(deprecated)]
        impl #krate::Interface for dyn #ident {
            const KIND: &'static str = #kind;
            const VERSION: &'static str = #version;
            #[allow(unused_imports)]
            const METHODS: &'static [#krate::Method] = {
                use #krate::__private::Required as _;
                &[#(#listed),*]
            };
            const LOCAL: bool = #is_local;
            #outline
            #proxy
            #dispatch
        }
    })
}
