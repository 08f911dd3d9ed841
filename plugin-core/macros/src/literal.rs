//! The option values that both macros read.

use proc_macro2::TokenStream;
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::{LitStr, Path, Result};

pub(crate) fn version(meta: &ParseNestedMeta<'_>) -> Result<LitStr> {
    let text: LitStr = meta.value()?.parse()?;
    match semver::Version::parse(&text.value()) {
        Ok(_) => Ok(text),
        Err(error) => {
            Err(syn::Error::new(text.span(), format!("write a version like \"1.0.0\": {error}")))
        }
    }
}

/// `crate = path`, or `crate = "path"` as serde spells it.
pub(crate) fn crate_path(meta: &ParseNestedMeta<'_>) -> Result<Path> {
    let value = meta.value()?;
    if value.peek(LitStr) { value.parse::<LitStr>()?.parse() } else { value.parse() }
}

/// A `&'static [Cow<'static, str>]`.
pub(crate) fn texts(items: &[impl quote::ToTokens]) -> TokenStream {
    quote!(&[#(::std::borrow::Cow::Borrowed(#items)),*])
}
