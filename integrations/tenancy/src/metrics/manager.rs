//! What `/metrics` and `/readyz` tell.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::custom::CustomMetrics;
use crate::lifecycle::{Failures, Timing};

type Labelled<M> = Family<[(&'static str, String); 1], M>;

#[derive(Debug)]
pub(crate) struct Metrics {
    is_ready: AtomicBool,
    /// What fails for all tenants alike. While a failure lasts, the replica is not ready.
    pub(crate) failures_of_process: Failures,
    pub(crate) leader: Gauge,
    pub(crate) tenants: Labelled<Gauge>,
    pub(crate) starts: Labelled<Counter>,
    pub(crate) failures: Labelled<Counter>,
    pub(crate) watches: Gauge,
    pub(crate) watch_errors: Counter,
    pub(crate) writes: Labelled<Counter>,
    pub(crate) refusals: Labelled<Counter>,
    pub(crate) request_errors: Labelled<Counter>,
    reconciles: Labelled<Counter>,
    reconcile_errors: Labelled<Counter>,
    reconcile_seconds: Labelled<Histogram>,
    pub(crate) custom: CustomMetrics,
}

pub(crate) fn count(family: &Labelled<Counter>, label: &'static str, value: &str) {
    family.get_or_create(&[(label, value.into())]).inc();
}

impl Metrics {
    pub(crate) fn new(timing: Timing) -> Self {
        Self {
            is_ready: AtomicBool::new(false),
            failures_of_process: Failures::new(timing),
            leader: Gauge::default(),
            tenants: Family::default(),
            starts: Family::default(),
            failures: Family::default(),
            watches: Gauge::default(),
            watch_errors: Counter::default(),
            writes: Family::default(),
            refusals: Family::default(),
            request_errors: Family::default(),
            reconciles: Family::default(),
            reconcile_errors: Family::default(),
            // From 1 ms to about a minute.
            reconcile_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 9))
            }),
            custom: CustomMetrics::default(),
        }
    }

    pub(crate) fn set_ready(&self, is_ready: bool) {
        self.is_ready.store(is_ready, Ordering::Relaxed);
    }

    pub(crate) fn why_not_ready(&self) -> Option<String> {
        let is_starting = !self.is_ready.load(Ordering::Relaxed);
        self.failures_of_process
            .lasting()
            .or_else(|| is_starting.then(|| "the log says why".into()))
    }

    pub(crate) fn count_reconcile(&self, controller: &str, took: Duration, has_succeeded: bool) {
        let labels = [("controller", controller.into())];
        self.reconciles.get_or_create(&labels).inc();
        self.reconcile_errors.get_or_create(&labels).inc_by((!has_succeeded).into());
        self.reconcile_seconds.get_or_create(&labels).observe(took.as_secs_f64());
    }

    pub(crate) fn encode(&self) -> String {
        let mut all = Registry::default();
        let own = all.sub_registry_with_prefix("tenancy");
        own.register("leader", "Whether this replica runs the controllers", self.leader.clone());
        own.register("tenant_ready", "Whether a tenant's condition is true", self.tenants.clone());
        own.register("controller_starts", "Starts of a controller", self.starts.clone());
        own.register("controller_failures", "Failed runs and clean-ups", self.failures.clone());
        own.register("reconciles", "Reconciles that have ended", self.reconciles.clone());
        own.register("reconcile_errors", "Reconciles that failed", self.reconcile_errors.clone());
        own.register(
            "reconcile_seconds",
            "How long reconciles took",
            self.reconcile_seconds.clone(),
        );
        own.register("watches", "Watches for tenants and views", self.watches.clone());
        own.register("watch_errors", "Failed lists and watches", self.watch_errors.clone());
        own.register("writes", "Writes sent, apart from the Lease's", self.writes.clone());
        own.register("refusals", "Requests that this process refused", self.refusals.clone());
        own.register(
            "request_errors",
            "Controllers' requests that failed",
            self.request_errors.clone(),
        );
        self.custom.register(&mut all);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &all)
            .expect("a String takes any text");
        text
    }
}
