//! What a delivery line leaves for each plugin, and how an instance is made from it.

use std::sync::Arc;

use plugin_core_runtime::bridge::IntoObject;
use plugin_core_runtime::{Object, Reactor, Ref};
use plugin_core_wire::setup::Create;

use crate::code;
use crate::context::{Context, Level};
use crate::descriptor::Descriptor;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::interface::Interface;
use crate::method::Method;
use crate::plugin::Plugin;
use crate::spec::Spec;

/// One `Plugin as Interface` of a delivery line.
#[derive(Debug)]
pub struct Export {
    pub(crate) plugin: &'static Descriptor,
    pub(crate) kind: &'static str,
    pub(crate) interface: &'static str,
    pub(crate) methods: &'static [Method],
    pub(crate) local: bool,
    create: Constructor,
}

type Constructor = fn(&str, &Context) -> Result<Arc<dyn Object>>;

impl Export {
    /// `create` takes the configuration as JSON.
    pub const fn new<P: Plugin, T: Interface + ?Sized>(create: Constructor) -> Self {
        Self {
            plugin: P::__DESCRIPTOR,
            kind: T::KIND,
            interface: T::VERSION,
            methods: T::METHODS,
            local: T::LOCAL,
            create,
        }
    }

    /// The plugin's name.
    pub const fn name(&self) -> &'static str {
        self.plugin.name
    }

    /// What the plugin declares.
    pub fn spec(&self) -> Spec {
        Spec::of_statics(self.plugin, self.kind, self.interface, self.methods)
    }

    /// What makes an instance.
    pub const fn constructor(&self) -> Constructor {
        self.create
    }
}

/// A new instance, with its types erased.
pub fn erase<T: Interface + ?Sized>(plugin: Arc<T>) -> Arc<dyn Object> {
    Handle::new(plugin).into_object()
}

/// Makes the instance that a host asks for. `services` are the request's references, and `sink` takes its log.
pub(crate) fn create(
    exports: &[Export],
    request: &Create<'_>,
    services: Vec<Ref>,
    sink: impl Fn(Level, &str) + Send + Sync + 'static,
) -> Result<Arc<dyn Object>> {
    let is_wanted = |export: &&Export| {
        export.plugin.name == request.name
            && export.kind == request.kind
            && request.version.as_ref().is_none_or(|version| version == export.plugin.version)
            && request.interface.as_ref().is_none_or(|version| version == export.interface)
    };
    let export = exports.iter().find(is_wanted).ok_or_else(|| {
        let message = format!("this file has no {} named `{}`", request.kind, request.name);
        Error::coded(code::NOT_FOUND, message)
    })?;
    let mut context = Context::new(&request.host.name).with_log(sink);
    if let Some(version) = &request.host.version {
        context = context.with_host_version(version);
    }
    for (id, Ref { object, .. }) in request.services.iter().zip(services) {
        context = context.with_provider(id.clone(), move || Arc::clone(&object));
    }
    let config = request.config.map_or("null", |config| config.get());
    Reactor::own()?.enter(|| (export.create)(config, &context))
}
