//! A manager in the test's own process, whose one controller does as the test says.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use e2e::eventually;
use e2e::tenancy::Cluster;
use plugin_core::{Error, Result};
use plugin_registry::Registry;
use plugin_tenancy::kube::config::{Config, KubeConfigOptions, Kubeconfig};
use plugin_tenancy::{Controller, Manager, Tenant};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

#[derive(Default)]
struct Script {
    /// Such as `a fails`.
    orders: BTreeSet<String>,
    /// Such as `a run`.
    log: Vec<String>,
    tenants: BTreeMap<String, Tenant>,
}

#[derive(Clone, Default)]
struct Puppet(Arc<Mutex<Script>>);

impl Puppet {
    fn is_told(&self, tenant: &Tenant, order: &str) -> bool {
        self.0.lock().unwrap().orders.contains(&format!("{} {order}", tenant.name()))
    }

    fn note(&self, tenant: &Tenant, what: &str) {
        let mut script = self.0.lock().unwrap();
        script.tenants.insert(tenant.name().into(), tenant.clone());
        script.log.push(format!("{} {what}", tenant.name()));
    }
}

impl Controller for Puppet {
    async fn run(&self, tenant: &Tenant) -> Result<()> {
        self.note(tenant, "run");
        while self.is_told(tenant, "hangs") || !tenant.is_cancelled() {
            if self.is_told(tenant, "fails") {
                return Err(Error::new("no luck"));
            } else if self.is_told(tenant, "returns") {
                return Ok(());
            } else if self.is_told(tenant, "panics in a task") {
                tenant.spawn(std::future::pending());
                tenant.spawn(async { std::panic::resume_unwind(Box::new("boom")) });
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        self.note(tenant, "stop");
        Ok(())
    }

    async fn cleanup(&self, tenant: &Tenant) -> Result<()> {
        while self.is_told(tenant, "cleans slowly") {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        // The clean-up is not over until its tasks are, and they are not cancelled.
        let (puppet, later) = (self.clone(), tenant.clone());
        tenant.spawn(async move {
            tokio::time::sleep(Duration::from_millis(20)).await;
            puppet.note(&later, if later.is_cancelled() { "cancelled" } else { "clean" });
            Ok(())
        });
        Ok(())
    }
}

pub struct Harness {
    pub runtime: Runtime,
    /// With the rights of the manager itself.
    pub config: Config,
    puppet: Puppet,
    stop: oneshot::Sender<()>,
    manager: JoinHandle<Result<()>>,
}

impl Harness {
    pub fn start(cluster: &Cluster, port: u16, manager: Manager) -> Self {
        let (runtime, puppet) = (Runtime::new().unwrap(), Puppet::default());
        let file = Kubeconfig::read_from(cluster.kubeconfig(port)).unwrap();
        let mut config = runtime
            .block_on(Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()))
            .unwrap();
        config.proxy_url = None;
        let made = puppet.clone();
        let registry = Registry::builder("test")
            .register::<dyn Controller>("puppet", move |_| Ok(Box::new(made.clone())));
        let manager = manager.registry(registry.build()).kube_config(config.clone());
        let manager = manager.stop_timeout(Duration::from_secs(1));
        let manager = manager.backoff(Duration::from_millis(100), Duration::from_secs(2));
        let (stop, stopped) = oneshot::channel();
        let manager = runtime.spawn(manager.run_until(async { stopped.await.unwrap_or(()) }));
        Self { runtime, config, puppet, stop, manager }
    }

    pub fn order(&self, order: &str) {
        self.puppet.0.lock().unwrap().orders.insert(order.into());
    }

    pub fn cancel_orders(&self) {
        self.puppet.0.lock().unwrap().orders.clear();
    }

    /// What the controller did for one tenant.
    pub fn history(&self, name: &str) -> String {
        let script = self.puppet.0.lock().unwrap();
        let own = script.log.iter().filter_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        own.collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn awaits(&self, name: &str, history: &str) {
        eventually(&format!("{name}: {history}"), || self.history(name).len() >= history.len());
        assert_eq!(self.history(name), history);
    }

    /// The handle that the controller was last given for this tenant.
    pub fn tenant(&self, name: &str) -> Tenant {
        eventually("it runs", || !self.history(name).is_empty());
        self.puppet.0.lock().unwrap().tenants[name].clone()
    }

    pub fn stop(self) -> Result<()> {
        drop(self.stop);
        self.runtime.block_on(self.manager).unwrap()
    }
}
