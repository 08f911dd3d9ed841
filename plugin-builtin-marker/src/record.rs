use std::sync::Arc;

use plugin_core::{Context, Result, Spec};
use plugin_core_runtime::Object;
use plugin_core_runtime::bridge::Construct;

/// Compiles plugins into this host. It takes a list: `A as X, B as X, B as Y`.
///
/// Write it in the host's own crate. The linker drops a dependency that the host never names, and
/// this line with it.
#[macro_export]
macro_rules! builtin {
    ($($plugin:ty as $interface:path),+ $(,)?) => {
        $(
            const _: () = {
                const __EXPORT: $crate::__private::plugin_core::__private::Export =
                    $crate::__private::plugin_core::__export!($plugin as $interface);
                $crate::__private::inventory::submit! {
                    $crate::Builtin::__new(__EXPORT.name(), || __EXPORT.spec(), __EXPORT.constructor())
                }
            };
        )+
    };
    ($($other:tt)*) => {
        ::core::compile_error!("write `builtin!(Plugin as Interface, …)`");
    };
}

/// The record that [`builtin!`] leaves for each plugin.
#[derive(Debug)]
pub struct Builtin {
    name: &'static str,
    spec: fn() -> Spec,
    construct: Constructor,
}

type Constructor = fn(&str, &Context) -> Result<Arc<dyn Object>>;

inventory::collect!(Builtin);

impl Builtin {
    // Not public API: only the output of `builtin!` uses it.
    #[doc(hidden)]
    pub const fn __new(name: &'static str, spec: fn() -> Spec, construct: Constructor) -> Self {
        Self { name, spec, construct }
    }

    /// The plugin's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What the plugin declares.
    pub fn spec(&self) -> Spec {
        (self.spec)()
    }
}

impl Construct<Context> for Builtin {
    fn construct(
        &self,
        config: &str,
        context: &Context,
    ) -> plugin_core_wire::Result<Arc<dyn Object>> {
        Ok((self.construct)(config, context)?)
    }
}

/// Every plugin that is compiled into this program, in no fixed order.
pub fn builtins() -> impl Iterator<Item = &'static Builtin> {
    inventory::iter::<Builtin>()
}
