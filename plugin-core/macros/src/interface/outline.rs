//! `Interface::__outline`: the doc comments and the types, from which an interface's schema is made.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Ident, Type};

use super::model::Interface;

pub(super) fn expand(interface: &Interface) -> TokenStream {
    let Interface { krate, has_schema, is_local, item, .. } = interface;
    let (private, [types, methods]) = (
        quote!(#krate::__private),
        ["types", "methods"].map(|it| Ident::new(it, Span::mixed_site())),
    );
    let shape = |ty: &Type, typed: &str| {
        let function = Ident::new(if *has_schema { typed } else { "untyped" }, ty.span());
        // The types of a local interface may have parameters that can't be named outside their method.
        let ty = if *is_local { quote!(()) } else { quote!(#ty) };
        quote_spanned!(ty.span()=> #private::#function::<#ty>(#types))
    };
    let pushes = interface.methods.iter().map(|method| {
        let (cfgs, doc, is_async) = (&method.cfgs, doc(&method.docs), method.is_async);
        let (args, result) = (method.args.iter().map(|arg| shape(&arg.ty, "typed")), shape(&method.output(), "typed_result"));
        quote! {
            #(#cfgs)*
            #methods.push(#private::MethodOutline { doc: #doc, is_async: #is_async, args: ::std::vec![#(#args),*], result: #result });
        }
    });
    let doc = doc(&item.attrs);
    quote! {
        #[allow(unused, clippy::all, clippy::pedantic)]
        fn __outline(#types: &mut #private::Types) -> #private::Outline {
            let mut #methods = ::std::vec::Vec::new();
            #(#pushes)*
            #private::Outline { package: ::core::option_env!("CARGO_PKG_NAME"), doc: #doc, is_typed: #has_schema, methods: #methods }
        }
    }
}

fn doc(attributes: &[Attribute]) -> TokenStream {
    let docs = attributes.iter().filter(|it| it.path().is_ident("doc"));
    let lines = docs.filter_map(|it| it.meta.require_name_value().ok()).map(|it| &it.value);
    quote!(::core::concat!(#(#lines, "\n"),*))
}
