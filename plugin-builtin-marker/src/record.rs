use plugin_core::__private::Export;
use plugin_core::Spec;

/// Compiles plugins into this host. It takes a list: `A as X, B as X, B as Y`.
///
/// Write it in the host's own crate. The linker drops a dependency that the host never names, and
/// this line with it.
#[macro_export]
macro_rules! builtin {
    ($($plugin:ty as $interface:path),+ $(,)?) => {
        $(
            $crate::__private::inventory::submit! {
                $crate::Builtin::__new($crate::__private::plugin_core::__export!($plugin as $interface))
            }
        )+
    };
    ($($other:tt)*) => {
        ::core::compile_error!("write `builtin!(Plugin as Interface, …)`");
    };
}

/// The record that [`builtin!`] leaves for each plugin.
#[derive(Debug)]
pub struct Builtin(Export);

inventory::collect!(Builtin);

impl Builtin {
    // Not public API.
    #[doc(hidden)]
    pub const fn __new(export: Export) -> Self {
        Self(export)
    }

    // Not public API.
    #[doc(hidden)]
    pub fn __export(&self) -> &Export {
        &self.0
    }

    /// The plugin's name.
    pub fn name(&self) -> &'static str {
        self.0.name()
    }

    /// What the plugin declares.
    pub fn spec(&self) -> Spec {
        self.0.spec()
    }
}

/// Every plugin that is compiled into this program, in no fixed order.
pub fn builtins() -> impl Iterator<Item = &'static Builtin> {
    inventory::iter::<Builtin>()
}
