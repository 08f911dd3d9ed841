//! `#[derive(Plugin)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::meta::ParseNestedMeta;
use syn::punctuated::Punctuated;
use syn::{DeriveInput, Error, LitStr, Path, Result, Token, parse_quote};

use crate::literal;

#[derive(Default)]
struct Options {
    krate: Option<Path>,
    name: Option<LitStr>,
    version: Option<LitStr>,
    description: Option<LitStr>,
    deprecated: Option<LitStr>,
    configure: bool,
    config_schema: Option<syn::Expr>,
    stateless: bool,
    needs: Vec<LitStr>,
    before: Vec<LitStr>,
    after: Vec<LitStr>,
    wants: Vec<LitStr>,
}

impl Options {
    fn read(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        match meta.path.to_token_stream().to_string().as_str() {
            "crate" => self.krate = Some(literal::crate_path(meta)?),
            "name" => self.name = Some(meta.value()?.parse()?),
            "version" => self.version = Some(literal::version(meta)?),
            "description" => self.description = Some(meta.value()?.parse()?),
            "deprecated" => self.deprecated = Some(meta.value()?.parse()?),
            "configure" => self.configure = true,
            "config_schema" => self.config_schema = Some(meta.value()?.parse()?),
            "stateless" => self.stateless = true,
            "needs" => self.needs.extend(keys(meta)?),
            "before" => self.before.extend(keys(meta)?),
            "after" => self.after.extend(keys(meta)?),
            "wants" => self
                .wants
                .extend(keys(meta)?.into_iter().map(check_want).collect::<Result<Vec<_>>>()?),
            "builtin" | "built_in" => {
                return Err(meta.error("a plugin is built in when its host names it in `builtin!`"));
            }
            _ => {
                return Err(meta.error(
                    "expected `name`, `version`, `description`, `configure`, `config_schema`, \
                     `stateless`, `deprecated`, `needs`, `before`, `after`, `wants` or `crate`",
                ));
            }
        }
        Ok(())
    }
}

/// `"a"` or `["a", "b"]`.
fn keys(meta: &ParseNestedMeta<'_>) -> Result<Vec<LitStr>> {
    let value = meta.value()?;
    if value.peek(LitStr) {
        return Ok(vec![value.parse()?]);
    }
    let list;
    syn::bracketed!(list in value);
    Ok(Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?.into_iter().collect())
}

fn check_want(word: LitStr) -> Result<LitStr> {
    let text = word.value();
    let is_variable = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if ["read:project", "write:project", "data"].contains(&&*text)
        || text.strip_prefix("env:").is_some_and(is_variable)
    {
        return Ok(word);
    }
    Err(Error::new(
        word.span(),
        "a plugin can want `read:project`, `write:project`, `data` or `env:NAME`",
    ))
}

pub(crate) fn expand(item: &DeriveInput) -> Result<TokenStream> {
    let mut options = Options::default();
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("plugin")) {
        attribute.parse_nested_meta(|meta| options.read(&meta))?;
    }
    let ident = &item.ident;
    if !item.generics.params.is_empty() {
        let message = "a plugin has one name, so it can't be generic; derive `Plugin` on a newtype";
        return Err(Error::new_spanned(&item.generics, message));
    }
    let name = options.name.ok_or_else(|| {
        Error::new(
            ident.span(),
            "give the plugin a name: `#[plugin(name = \"example.io/memory\")]`",
        )
    })?;

    let krate = options.krate.unwrap_or_else(|| parse_quote!(::plugin_core));
    let or_cargo = |given: Option<LitStr>, variable: &str, fallback: &str| match given {
        Some(text) => text.into_token_stream(),
        None => quote! {
            match ::core::option_env!(#variable) {
                ::core::option::Option::Some(text) => text,
                ::core::option::Option::None => #fallback,
            }
        },
    };
    let version = or_cargo(options.version, "CARGO_PKG_VERSION", "0.0.0");
    let description = or_cargo(options.description, "CARGO_PKG_DESCRIPTION", "");
    let deprecated = options.deprecated.map(|reason| reason.value()).unwrap_or_default();
    let (stateless, config) =
        (options.stateless, options.config_schema.unwrap_or_else(|| parse_quote!("")));
    let [needs, before, after, wants] =
        [options.needs, options.before, options.after, options.wants]
            .map(|keys| literal::texts(&keys));
    let create = if options.configure { quote!(configured) } else { quote!(defaulted) };
    let check = quote_spanned!(name.span()=> const _: () = #krate::__private::assert_name(#name););
    Ok(quote! {
        #check

        #[automatically_derived]
        impl #krate::Plugin for #ident {
            const __DESCRIPTOR: &'static #krate::__private::Descriptor = &#krate::__private::Descriptor {
                name: #name,
                version: #version,
                description: #description,
                stateless: #stateless,
                deprecated: #deprecated,
                needs: #needs,
                before: #before,
                after: #after,
                wants: #wants,
                config: #config,
            };

            fn __create(config: &str, context: &#krate::Context) -> #krate::Result<Self> {
                #krate::__private::#create::<#ident>(config, context)
            }
        }
    })
}
