//! The manager, and its side of Kubernetes.

mod controllers;
mod election;
mod endpoints;
mod follow;
mod leader;
mod process;
mod records;
#[cfg(test)]
mod tests;

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kube::Resource;
use kube::api::ApiResource;
use kube::core::ClusterResourceScope;
use plugin_core::{Error, Result};
use plugin_registry::{Chain, Registry};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use self::controllers::Runnable;
use self::process::Process;
use crate::metrics::Metrics;
use crate::settings::{Settings, Shard};
use crate::{Identity, ProviderConfig, Tenant};

/// Runs every [`Controller`](crate::Controller) for every tenant. Settings are checked when it runs.
#[must_use]
pub struct Manager {
    settings: Settings,
    registry: Option<Registry>,
    chain: Option<Chain>,
    functions: Vec<Runnable>,
    config: Option<kube::Config>,
}

impl fmt::Debug for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manager").field("name", &self.settings.name).finish_non_exhaustive()
    }
}

impl Manager {
    /// A manager whose tenants are [`ProviderConfig`]s. `name` is that of its Lease, and it signs
    /// writes and Events.
    pub fn new(name: impl Into<String>) -> Self {
        Self::for_resource::<ProviderConfig>(name)
    }

    /// A manager whose tenants are the objects of `T`. If `T` has a status subresource, it must take
    /// standard `conditions`.
    pub fn for_resource<T>(name: impl Into<String>) -> Self
    where
        T: Resource<DynamicType = (), Scope = ClusterResourceScope>,
    {
        let settings = Settings::new(name.into(), ApiResource::erase::<T>(&()));
        Self { settings, registry: None, chain: None, functions: Vec::new(), config: None }
    }

    /// The finalizer, in place of `tenancy.gke.io/NAME-cleanup`.
    pub fn finalizer(mut self, finalizer: impl Into<String>) -> Self {
        self.settings.finalizer = finalizer.into();
        self
    }

    /// The label that names an object's tenant, in place of `tenancy.gke.io/provider-config`.
    pub fn label(mut self, key: impl Into<String>) -> Self {
        self.settings.label = key.into().into();
        self
    }

    /// The type of the tenant's condition, in place of `Ready`. Operators that share tenants each need
    /// their own.
    pub fn condition(mut self, condition: impl Into<String>) -> Self {
        self.settings.condition = condition.into();
        self
    }

    /// Where the controllers come from, in place of the program's built-ins.
    pub fn registry(self, registry: Registry) -> Self {
        Self { registry: Some(registry), ..self }
    }

    /// Which controllers run, in which order and with what configuration, in place of all.
    pub fn controllers(self, chain: Chain) -> Self {
        Self { chain: Some(chain), ..self }
    }

    /// Adds a controller that is a plain function. It is called as [`Controller::run`](crate::Controller::run)
    /// is, after the plugins, and it has no clean-up.
    pub fn function<F>(
        mut self,
        name: impl Into<String>,
        run: impl Fn(Tenant) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.functions.push(Runnable::function(name.into(), run));
        self
    }

    /// The cluster, in place of the current kubeconfig's or the Pod's own.
    pub fn kube_config(self, config: kube::Config) -> Self {
        Self { config: Some(config), ..self }
    }

    /// Makes each [`Client`](crate::Client) act as the identity for its tenant's name. RBAC ignores
    /// labels, so this isolates tenants only with an admission policy. Views stay the manager's.
    pub fn impersonate(
        mut self,
        identity: impl Fn(&str) -> Identity + Send + Sync + 'static,
    ) -> Self {
        self.settings.identity = Some(Box::new(identity));
        self
    }

    /// The first and the longest wait before something that failed is tried again: 1 s and 5 min.
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        (self.settings.timing.first_retry, self.settings.timing.longest_retry) = (first, longest);
        self
    }

    /// How long a stop or a clean-up may take before the condition says so, and how long the manager
    /// waits for the controllers when it stops itself: 20 s.
    pub fn stop_timeout(mut self, timeout: Duration) -> Self {
        self.settings.timing.stop = timeout;
        self
    }

    /// How many requests all controllers together may have in flight: 32.
    pub fn concurrency(mut self, requests: usize) -> Self {
        self.settings.concurrency = requests;
        self
    }

    /// Serves `/healthz`, `/readyz` and `/metrics` at this address, over plain HTTP.
    pub fn listen(mut self, address: SocketAddr) -> Self {
        self.settings.listen = Some(address);
        self
    }

    /// Runs controllers only while this replica holds the Lease. Requests that are already in flight
    /// when it loses that are not fenced.
    pub fn leader_election(mut self) -> Self {
        self.settings.is_elected = true;
        self
    }

    /// Serves only the tenants whose labels match `selector`, such as `shard=a`, under the Lease
    /// `MANAGER-NAME`. It turns on leader election. All shards need the same manager's name and namespace.
    ///
    /// Relabelling a tenant moves it. Nothing is cleaned up, and the new shard starts the tenant only once
    /// the old one has stopped it or lost its Lease.
    pub fn shard(mut self, name: impl Into<String>, selector: impl Into<String>) -> Self {
        self.settings.shard = Some(Shard::new(name.into(), selector.into()));
        self.leader_election()
    }

    /// The namespace of the Lease and of the tenants' records, in place of the kubeconfig's or the Pod's own.
    pub fn lease_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.settings.lease_namespace = Some(namespace.into());
        self
    }

    /// How long other replicas wait for a silent leader: 15 s. The leader gives up a third earlier.
    pub fn lease_duration(mut self, duration: Duration) -> Self {
        self.settings.lease_duration = duration;
        self
    }

    /// Runs until SIGTERM or Ctrl-C.
    ///
    /// # Errors
    /// As [`run_until`](Self::run_until).
    pub async fn run(self) -> Result<()> {
        #[cfg(unix)]
        let mut terminate =
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
        #[cfg(windows)]
        let mut terminate = tokio::signal::windows::ctrl_shutdown()?;
        self.run_until(async {
            tokio::select! {
                _ = terminate.recv() => {}
                Ok(()) = tokio::signal::ctrl_c() => {}
            }
        })
        .await
    }

    /// Runs until `stop`. It then cancels the controllers, waits for them, ends the watches and gives
    /// up the Lease. Finalizers stay, and nothing is cleaned up.
    ///
    /// # Errors
    /// If a setting, the chain or the kubeconfig is unusable, or if a controller does not stop in
    /// time. An API server that is away or refuses is logged, and tried again.
    pub async fn run_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        let (settings, controllers, config) = self.check()?;
        let client = process::connect(config, &settings).await?;
        let process = Process::new(settings, client, controllers);
        let _endpoints = match process.replica.settings.listen {
            Some(address) => Some(listen(address, Arc::clone(&process.replica.metrics)).await?),
            None => None,
        };
        process.run(stop).await
    }

    fn check(self) -> Result<(Settings, Vec<Runnable>, Option<kube::Config>)> {
        let Self { settings, registry, chain, functions, config } = self;
        settings.check()?;
        let registry = registry.unwrap_or_else(|| Registry::builder(&settings.name).build());
        Ok((settings, Runnable::all(&registry, chain, functions)?, config))
    }
}

async fn listen(address: SocketAddr, metrics: Arc<Metrics>) -> Result<AbortOnDropHandle<()>> {
    let taken =
        |error| Error::from(error).context(format!("can't listen on {address}; pick another"));
    let listener = TcpListener::bind(address).await.map_err(taken)?;
    tracing::info!(address = %listener.local_addr()?, "serving /healthz, /readyz and /metrics");
    Ok(AbortOnDropHandle::new(tokio::spawn(endpoints::serve(listener, metrics))))
}
