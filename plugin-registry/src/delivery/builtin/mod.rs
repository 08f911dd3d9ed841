//! Plugins whose code is in the host, and the entries that have no methods at all.

use std::sync::Arc;

use plugin_builtin_marker::Builtin;
use plugin_core::{Delivery, Error, Handle, Interface, Result, Transport, code};
use plugin_core_runtime::Object;
use plugin_core_runtime::bridge::{Construct, IntoObject};
use plugin_resolve::Key;

use super::loader::{Creation, Loader};
use crate::setup::Setup;

impl Loader for &'static Builtin {
    fn delivery(&self) -> Delivery {
        Delivery::Builtin
    }

    fn create(self: Arc<Self>, creation: Creation) -> Result<Arc<dyn Object>> {
        Ok(self.construct(creation.config.get(), &creation.context)?)
    }

    fn is_in_host(&self) -> bool {
        true
    }
}

/// A plugin that a closure of the host's makes.
struct Closure<F> {
    make: F,
    is_in_host: bool,
}

pub(crate) fn closure<T: Interface + ?Sized>(
    make: impl Fn(&Setup<'_>) -> Result<Box<T>> + Send + Sync + 'static,
) -> Arc<dyn Loader> {
    let make = move |setup: &Setup<'_>| Ok(Handle::<T>::new(make(setup)?.into()).into_object());
    Arc::new(Closure { make, is_in_host: true })
}

pub(crate) fn transport(
    connect: impl Fn(&Setup<'_>) -> Result<Box<dyn Transport>> + Send + Sync + 'static,
) -> Arc<dyn Loader> {
    Arc::new(Closure {
        make: move |setup: &Setup<'_>| Ok(connect(setup)?.into_object()),
        is_in_host: false,
    })
}

impl<F: Fn(&Setup<'_>) -> Result<Arc<dyn Object>> + Send + Sync> Loader for Closure<F> {
    fn delivery(&self) -> Delivery {
        Delivery::Custom
    }

    fn create(self: Arc<Self>, creation: Creation) -> Result<Arc<dyn Object>> {
        (self.make)(&creation.setup())
    }

    fn is_in_host(&self) -> bool {
        self.is_in_host
    }
}

/// A name for several links of a chain.
pub(crate) struct Bundle(pub(crate) Vec<Key>);

impl Loader for Bundle {
    fn delivery(&self) -> Delivery {
        Delivery::Builtin
    }

    fn create(self: Arc<Self>, _: Creation) -> Result<Arc<dyn Object>> {
        Err(Error::coded(code::INCOMPATIBLE, "it is a bundle, which only a chain can load"))
    }

    fn is_in_host(&self) -> bool {
        true
    }

    fn members(&self) -> Option<&[Key]> {
        Some(&self.0)
    }
}

/// A program that is run with the user's arguments.
pub(crate) struct Command;

impl Loader for Command {
    fn delivery(&self) -> Delivery {
        Delivery::Command
    }

    fn create(self: Arc<Self>, _: Creation) -> Result<Arc<dyn Object>> {
        Err(Error::coded(code::INCOMPATIBLE, "it is a command, which is run and has no methods"))
    }
}
