//! The controllers that a manager runs, whether they are plugins or plain functions.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use plugin_core::{Error, Metadata, Result};
use plugin_registry::{Chain, Entry, Key, Link, Registry};
use serde_json::{Value, json};

use crate::lifecycle::Operation;
use crate::{Controller, Tenant};

type Function = dyn Fn(Tenant) -> BoxFuture<'static, Result<()>> + Send + Sync;

pub(crate) enum Runnable {
    /// A plugin, with its configuration.
    Plugin(Box<Entry>, Value),
    /// It has no clean-up.
    Function(String, Box<Function>),
}

impl Runnable {
    pub(super) fn function<F>(
        name: String,
        run: impl Fn(Tenant) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self::Function(name, Box::new(move |tenant| run(tenant).boxed()))
    }

    /// The plugins of the chain, or all of the registry's, and then the functions.
    pub(super) fn all(
        registry: &Registry,
        chain: Option<Chain>,
        functions: Vec<Self>,
    ) -> Result<Vec<Self>> {
        let chain = chain.unwrap_or_else(|| {
            let all = registry.entries().iter().filter(|entry| {
                entry.implements::<dyn Controller>() && registry.shadowed_by(entry).is_none()
            });
            Chain::unordered(all.map(|entry| Link::new(Key::any(entry.name()))))
        });
        let steps = registry.steps::<dyn Controller>(&chain)?;
        let plugins = steps
            .iter()
            .map(|step| Self::Plugin(step.entry().clone().into(), json!(step.link().config())));
        let mut all: Vec<_> = plugins.collect();
        for function in functions {
            if all.iter().any(|other| other.name() == function.name()) {
                let message = format!(
                    "two controllers are called {:?}; rename the function",
                    function.name()
                );
                return Err(Error::coded(crate::code::INVALID, message));
            }
            all.push(function);
        }
        if all.is_empty() {
            return Err(Error::coded(
                plugin_core::code::NOT_FOUND,
                "there is no Controller to run; put `builtin!(Yours as Controller)` in the final crate",
            ));
        }
        Ok(all)
    }

    pub(super) fn name(&self) -> &str {
        match self {
            Self::Plugin(entry, _) => entry.name(),
            Self::Function(name, _) => name,
        }
    }

    pub(super) async fn call(&self, operation: Operation, tenant: Tenant) -> Result<()> {
        match (self, operation) {
            (Self::Plugin(entry, config), _) => {
                let instance = entry.load_with::<dyn Controller>(config)?;
                match operation {
                    Operation::Run => instance.run(&tenant).await,
                    Operation::Clean => instance.cleanup(&tenant).await,
                }
            }
            (Self::Function(_, run), Operation::Run) => run(tenant).await,
            (Self::Function(..), Operation::Clean) => Ok(()),
        }
    }
}
