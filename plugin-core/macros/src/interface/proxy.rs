//! The calling side: a type that implements the trait by sending each call.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Path};

use super::argument::Passing;
use super::model::{Interface, Method};

/// `Interface::__proxy`.
pub(super) fn expand(interface: &Interface) -> TokenStream {
    let (krate, ident) = (&interface.krate, &interface.item.ident);
    let methods = interface.methods.iter().map(|method| forward(method, krate));
    let body = if interface.is_local {
        quote!(::core::option::Option::None)
    } else {
        quote! {
            #[derive(::core::fmt::Debug)]
            struct __Proxy(#[allow(dead_code)] #krate::__private::Remote);

            // The lints have already seen each default body in the trait.
            #[allow(unused, clippy::all, clippy::pedantic)]
            impl #ident for __Proxy {
                #(#methods)*
            }

            ::core::option::Option::Some(::std::sync::Arc::new(__Proxy(_remote)))
        }
    };
    quote! {
        #[allow(non_local_definitions)]
        fn __proxy(_remote: #krate::__private::Remote) -> ::core::option::Option<::std::sync::Arc<Self>> {
            #body
        }
    }
}

fn forward(method: &Method, krate: &Path) -> TokenStream {
    let Method { name, signature, cfgs, .. } = method;
    let this = signature.receiver().map(|receiver| receiver.self_token);
    let args =
        Passing::all(method, krate).iter().rev().fold(quote!(()), |rest, (_, name, passing)| {
            let Passing { sent, size, .. } = passing;
            quote!(#krate::__private::Arg(#name, #sent, #size, #rest))
        });
    // An unmet bound is then reported at the result's type.
    let span = signature.output.span();
    let [prepared, result] =
        ["prepared", "result"].map(|name| Ident::new(name, Span::mixed_site()));
    let verb = Ident::new(if method.default.is_some() { "try_call" } else { "call" }, span);
    let call = match method.is_async {
        true => {
            quote_spanned!(span=> { let #prepared = #this.0.prepare(#name, #args); #prepared.#verb().await })
        }
        false => quote_spanned!(span=> #this.0.#verb(#name, #args)),
    };
    let body = match &method.default {
        None => call,
        Some(default) => quote_spanned! {span=>
            if let ::core::option::Option::Some(#result) = #call {
                return #result;
            }
            #default
        },
    };
    quote!(#(#cfgs)* #signature { #body })
}
