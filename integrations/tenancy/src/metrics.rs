//! What `/metrics` and `/readyz` tell.

use std::sync::atomic::AtomicBool;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

type Labelled<M> = Family<[(&'static str, String); 1], M>;

#[derive(Debug, Default)]
pub(crate) struct Metrics {
    pub(crate) is_ready: AtomicBool,
    pub(crate) leader: Gauge,
    pub(crate) tenants: Labelled<Gauge>,
    pub(crate) starts: Labelled<Counter>,
    pub(crate) failures: Labelled<Counter>,
    pub(crate) watches: Gauge,
    pub(crate) watch_errors: Counter,
    pub(crate) writes: Labelled<Counter>,
    pub(crate) refusals: Labelled<Counter>,
}

pub(crate) fn count(family: &Labelled<Counter>, label: &'static str, value: &str) {
    family.get_or_create(&[(label, value.into())]).inc();
}

impl Metrics {
    pub(crate) fn encode(&self) -> String {
        let mut all = Registry::with_prefix("tenancy");
        all.register("leader", "Whether this replica runs the controllers", self.leader.clone());
        all.register(
            "tenant_ready",
            "Whether all of a tenant's controllers run",
            self.tenants.clone(),
        );
        all.register("controller_starts", "Starts of a controller", self.starts.clone());
        all.register("controller_failures", "Failed runs and clean-ups", self.failures.clone());
        all.register("watches", "Watches on the API server", self.watches.clone());
        all.register("watch_errors", "Failed lists and watches", self.watch_errors.clone());
        all.register("writes", "Writes sent, apart from the Lease's", self.writes.clone());
        all.register("refusals", "Requests that this process refused", self.refusals.clone());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &all)
            .expect("a String takes any text");
        text
    }
}
