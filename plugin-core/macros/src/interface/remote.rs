//! The two ends of an interface that crosses boundaries: the host's proxy and the plugin's dispatch.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, ItemTrait, Path, TraitItemFn};

use super::argument::Argument;
use super::{arguments, cfgs, methods, wire_name};

/// The items beside the trait, and the hidden members of `impl Interface`.
pub(super) fn expand(item: &ItemTrait, krate: &Path) -> (TokenStream, TokenStream) {
    let ident = &item.ident;
    let call = Ident::new("call", Span::mixed_site());
    let proxies = methods(item).map(|method| proxy(method, krate));
    let arms = methods(item).map(|method| dispatch(method, ident, &call, krate));
    let hooks = quote! {
        #[allow(non_local_definitions)]
        fn __proxy(
            remote: #krate::__private::Remote,
        ) -> ::core::option::Option<::std::sync::Arc<Self>> {
            #[derive(::core::fmt::Debug)]
            struct __Proxy(#[allow(dead_code)] #krate::__private::Remote);

            // The lints have already seen each default body in the trait.
            #[allow(unused, clippy::all, clippy::pedantic)]
            impl #ident for __Proxy {
                #(#proxies)*
            }

            ::core::option::Option::Some(::std::sync::Arc::new(__Proxy(remote)))
        }

        #[allow(clippy::all, clippy::pedantic)]
        fn __dispatch(&self, #call: #krate::__private::Call<'_, '_>) -> #krate::Result<()> {
            match #call.method() {
                #(#arms)*
                other => ::core::result::Result::Err(#krate::__private::unknown_method(
                    other,
                    <Self as #krate::Interface>::METHODS,
                )),
            }
        }
    };
    (TokenStream::new(), hooks)
}

fn typed<'a>(method: &'a TraitItemFn, krate: &Path) -> Vec<(&'a Ident, Argument)> {
    let typed = |(name, ty): (Option<&'a Ident>, _)| Some((name?, Argument::new(name?, ty, krate)));
    arguments(method).filter_map(typed).collect()
}

fn proxy(method: &TraitItemFn, krate: &Path) -> TokenStream {
    let (cfgs, signature) = (cfgs(method), &method.sig);
    let this = signature.receiver().map(|receiver| receiver.self_token);
    let name = signature.ident.unraw().to_string();
    let args = typed(method, krate).iter().rev().fold(quote!(()), |rest, (ident, argument)| {
        let (name, Argument { sent, size, .. }) = (wire_name(ident), argument);
        quote!(#krate::__private::Arg(#name, #sent, #size, #rest))
    });
    // An unmet bound is then reported at the result's type.
    let span = signature.output.span();
    let body = match &method.default {
        None => quote_spanned!(span=> #this.0.call(#name, #args)),
        Some(default) => {
            let result = Ident::new("result", Span::mixed_site());
            quote_spanned! {span=>
                if let ::core::option::Option::Some(#result) = #this.0.try_call(#name, #args) {
                    return #result;
                }
                #default
            }
        }
    };
    quote!(#(#cfgs)* #signature { #body })
}

fn dispatch(method: &TraitItemFn, interface: &Ident, call: &Ident, krate: &Path) -> TokenStream {
    let (cfgs, ident) = (cfgs(method), &method.sig.ident);
    let name = ident.unraw().to_string();
    let args = typed(method, krate);
    let names = args.iter().map(|(ident, _)| wire_name(ident));
    let names = quote!(&[#(#names),*]);
    let pattern = args.iter().rev().fold(quote!(()), |rest, (ident, _)| quote!((#ident, #rest)));
    let types = args
        .iter()
        .rev()
        .fold(quote!(()), |rest, (_, Argument { held, .. })| quote!((#held, #rest)));
    let passed = args.iter().map(|(_, argument)| &argument.passed);
    let decode = if args.iter().any(|(_, argument)| argument.nested) {
        let tree = Ident::new("tree", Span::mixed_site());
        quote! {
            let mut #tree = #krate::__private::serde_json::Value::Null;
            let #pattern: #types = #call.nested_args(#names, &mut #tree)?;
        }
    } else {
        quote!(let #pattern: #types = #call.args(#names)?;)
    };
    quote! {
        #(#cfgs)*
        #name => {
            #decode
            #call.reply(#interface::#ident(self, #(#passed),*))
        }
    }
}
