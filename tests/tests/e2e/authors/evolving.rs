//! Which changes to an interface break its plugins.

use plugin_cli_kit::breaks;
use plugin_core::{Handle, Result, Stream};

use super::api;

/// Each row has the old methods and types, the new ones, and a part of the one change that is named.
macro_rules! cases {
    ($($name:ident: { $($old:tt)* } [$($old_type:item)*] => { $($new:tt)* } [$($new_type:item)*] $expected:literal;)*) => {$(
        #[test]
        #[allow(dead_code)]
        fn $name() {
            let [old, new] = [cases!(@ { $($old)* } $($old_type)*), cases!(@ { $($new)* } $($new_type)*)];
            let found = breaks(&old, &new);
            assert!(found.len() == $expected.len().min(1) && found.concat().contains($expected), "{found:?}");
            assert_eq!([breaks(&old, &old), breaks(&new, &new)].concat(), [""; 0]);
        }
    )*};
    (@ { $($methods:tt)* } $($type:item)*) => {{
        $(#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)] $type)*
        #[plugin_core::interface(kind = "It", version = "1.0.0", schema)]
        trait It { $($methods)* }
        api::<dyn It>()
    }};
}

macro_rules! files {
    ($name:ident { $($methods:tt)* }) => {
        #[plugin_core::interface(kind = "Files", version = "1.0.0", schema)]
        trait $name { $($methods)* }
    };
}

files!(Reads { fn read(&self) -> Result<u8>; });
files!(ReadsMore { fn read(&self) -> Result<u8>; fn list(&self) -> Result<u8>; });

cases! {
    a_method_with_a_default: {} [] => { fn a(&self) -> Result<()> { Ok(()) } } [] "";
    a_method_without: {} [] => { fn a(&self) -> Result<()>; } [] "`a` has no default body";
    a_method_removed: { fn a(&self) -> Result<()>; } [] => {} [] "`a` is gone";
    a_default_removed: { fn a(&self) -> Result<()> { Ok(()) } } [] => { fn a(&self) -> Result<()>; } [] "lost its default";
    made_async: { fn a(&self, x: &str) -> Result<()>; } [] => { async fn a(&self, x: String) -> Result<()>; } [] "";
    an_optional_argument: { fn a(&self) -> Result<()>; } [] => { fn a(&self, x: Option<u8>) -> Result<()>; } [] "";
    a_required_argument: { fn a(&self) -> Result<()>; } [] => { fn a(&self, x: u8) -> Result<()>; } [] "argument `x` is required";
    an_argument_renamed: { fn a(&self, x: Option<u8>) -> Result<()>; } [] => { fn a(&self, y: Option<u8>) -> Result<()>; } [] "`x` is gone";
    a_wider_argument: { fn a(&self, x: u8) -> Result<()>; } [] => { fn a(&self, x: u16) -> Result<()>; } [] "to 255, and is now";
    an_argument_that_may_be_null: { fn a(&self, x: u8) -> Result<()>; } [] => { fn a(&self, x: Option<u8>) -> Result<()>; } [] "or null";
    a_wider_result: { fn a(&self) -> Result<u8>; } [] => { fn a(&self) -> Result<Option<i16>>; } [] "";
    a_type_renamed: { fn a(&self) -> Result<A>; } [struct A { next: Vec<A> }] => { fn a(&self) -> Result<B>; } [struct B { next: Vec<B> }] "";
    a_field_with_a_default: { fn a(&self) -> Result<A>; } [struct A {}] => { fn a(&self) -> Result<A>; } [struct A { #[serde(default)] x: u8 }] "";
    a_field_without: { fn a(&self) -> Result<Stream<A>>; } [struct A {}] => { fn a(&self) -> Result<Stream<A>>; } [struct A { x: u8 }] "A: the new field `x`";
    a_variant_to_read: { fn a(&self, x: A) -> Result<()>; } [enum A { X }] => { fn a(&self, x: A) -> Result<()>; } [enum A { X, Y(u8) }] "new variant `Y`";
    a_variant_to_write: { fn a(&self) -> Result<A>; } [enum A { X }] => { fn a(&self) -> Result<A>; } [enum A { X, Y }] "";
    a_variant_removed: { fn a(&self) -> Result<A>; } [enum A { X, Y }] => { fn a(&self) -> Result<A>; } [enum A { X }] "variant `Y`: it is gone";
    another_tagging: { fn a(&self) -> Result<A>; } [enum A { X }] => { fn a(&self) -> Result<A>; } [#[serde(tag = "t")] enum A { X }] "tagging";
    the_host_can_do_more: { fn a(&self, x: Handle<dyn Reads>) -> Result<()>; } [] => { fn a(&self, x: Handle<dyn ReadsMore>) -> Result<()>; } [] "";
    the_host_can_do_less: { fn a(&self, x: Handle<dyn ReadsMore>) -> Result<()>; } [] => { fn a(&self, x: Handle<dyn Reads>) -> Result<()>; } [] "Files: the method `list`";
    a_plugins_handle_must_do_more: { fn a(&self) -> Result<Handle<dyn Reads>>; } [] => { fn a(&self) -> Result<Handle<dyn ReadsMore>>; } [] "`list` has no default";
}
