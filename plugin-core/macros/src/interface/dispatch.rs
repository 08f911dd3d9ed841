//! The serving side: from a method's name and encoded arguments to a call of the trait.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Ident;

use super::argument::Passing;
use super::futures::{boxed_method, boxed_trait};
use super::model::{Interface, Method};

fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// `Interface::__dispatch`, and for an interface with async methods `__ASYNC` and `__start`.
pub(super) fn expand(interface: &Interface) -> TokenStream {
    let (krate, [call, this]) = (&interface.krate, ["call", "this"].map(local));
    let private = quote!(#krate::__private);
    let signature = quote! {
        fn __dispatch(&self, #call: #private::Call<'_, '_>) -> #private::Outcome<::std::vec::Vec<#private::Ref>>
    };
    if interface.is_local {
        let message = "its interface is `local`, so only code compiled with that trait can call it";
        return quote! {
            #signature {
                let _ = #call;
                ::core::result::Result::Err(#private::Failure::coded(#krate::code::INCOMPATIBLE, #message))
            }
        };
    }
    let of_kind =
        |is_async: bool| interface.methods.iter().filter(move |it| it.is_async == is_async);
    let choose = |is_async: bool| {
        let arms = of_kind(is_async).map(|method| arm(interface, method));
        quote! {
            match #call.method() {
                #(#arms)*
                other => ::core::result::Result::Err(#private::unknown_method(other, <Self as #krate::Interface>::METHODS)),
            }
        }
    };
    let (blocking, futures) = (choose(false), choose(true));
    let names = of_kind(true).map(|Method { cfgs, name, .. }| quote!(#(#cfgs)* #name));
    let start = interface.has_async().then(|| {
        quote! {
            const __ASYNC: &'static [&'static str] = &[#(#names),*];

            #[allow(unused, clippy::all, clippy::pedantic)]
            fn __start(
                #this: ::std::sync::Arc<Self>,
                mut #call: #private::AsyncCall,
            ) -> #private::BoxFuture<#private::Outcome<#private::Payload>> {
                ::std::boxed::Box::pin(async move { #futures })
            }
        }
    });
    quote! {
        #[allow(unused_imports, clippy::all, clippy::pedantic)]
        #signature { #blocking }

        #start
    }
}

fn arm(interface: &Interface, method: &Method) -> TokenStream {
    let (krate, Method { cfgs, name, .. }) = (&interface.krate, method);
    let [call, this, encoded, responder, tree, result] =
        ["call", "this", "encoded", "responder", "tree", "result"].map(local);
    let args = Passing::all(method, krate);
    let names = args.iter().map(|(_, name, _)| name);
    let pattern = args.iter().rev().fold(quote!(()), |rest, (ident, ..)| quote!((#ident, #rest)));
    let types = args
        .iter()
        .rev()
        .fold(quote!(()), |rest, (.., Passing { held, .. })| quote!((#held, #rest)));
    let decode = if args.iter().any(|(.., passing)| passing.nested) {
        quote! {
            let mut #tree = #krate::__private::serde_json::Value::Null;
            let #pattern: #types = #encoded.decode_nested(&[#(#names),*], &mut #tree)?;
        }
    } else {
        quote!(let #pattern: #types = #encoded.decode(&[#(#names),*])?;)
    };
    let passed = args.iter().map(|(.., passing)| &passing.passed);
    let run = if method.is_async {
        let (boxed, ident) = (boxed_trait(interface), boxed_method(method));
        quote!(#boxed::#ident(&*#this, #(#passed),*).await)
    } else {
        let (interface, ident) = (&interface.item.ident, &method.signature.ident);
        quote!(#interface::#ident(self, #(#passed),*))
    };
    quote! {
        #(#cfgs)*
        #name => {
            use #krate::__private::{Displayed as _, Undisplayed as _};
            let (#encoded, #responder) = #call.split();
            #decode
            let #result = #run;
            #responder.reply(#result, |error| (&#krate::__private::Text(error)).text())
        }
    }
}
