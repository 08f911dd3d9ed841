//! The metrics that controllers add. The types are ours, so that prometheus-client is no part of the API.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use plugin_core::{Error, Result};
use prometheus_client::metrics::family::{Family, MetricConstructor};
use prometheus_client::metrics::{counter, gauge, histogram};
use prometheus_client::registry::Registry;

use crate::code;
use crate::reporter::Reporter;

/// A number that only rises. Clones share it.
#[derive(Clone, Debug)]
pub struct Counter(counter::Counter);

impl Counter {
    /// Adds to it.
    pub fn add(&self, amount: u64) {
        self.0.inc_by(amount);
    }
}

/// A number that rises and falls. Clones share it.
#[derive(Clone, Debug)]
pub struct Gauge(gauge::Gauge<f64, AtomicU64>);

impl Gauge {
    /// Sets it.
    pub fn set(&self, value: f64) {
        self.0.set(value);
    }
}

/// Counts values by their size. Clones share it.
#[derive(Clone, Debug)]
pub struct Histogram(histogram::Histogram);

impl Histogram {
    /// Counts a value.
    pub fn observe(&self, value: f64) {
        self.0.observe(value);
    }
}

type Labels = [(&'static str, String); 2];

fn labels(tenant: &str, controller: &str) -> Labels {
    [("tenant", tenant.into()), ("controller", controller.into())]
}

#[derive(Clone, Debug)]
struct Buckets(Arc<[f64]>);

impl MetricConstructor<histogram::Histogram> for Buckets {
    fn new_metric(&self) -> histogram::Histogram {
        histogram::Histogram::new(self.0.iter().copied())
    }
}

#[derive(Clone, Debug)]
enum AnyFamily {
    Counter(Family<Labels, counter::Counter>),
    Gauge(Family<Labels, gauge::Gauge<f64, AtomicU64>>),
    Histogram(Family<Labels, histogram::Histogram, Buckets>),
}

/// The run of a controller that a metric belongs to.
#[derive(Clone, Copy)]
pub(crate) struct RunOf<'a> {
    pub(crate) tenant: &'a str,
    pub(crate) reporter: &'a Reporter,
}

/// Each family by its name, with its help text.
#[derive(Debug, Default)]
pub(crate) struct CustomMetrics(Mutex<BTreeMap<String, (String, AnyFamily)>>);

impl CustomMetrics {
    pub(crate) fn counter(&self, run: RunOf<'_>, name: &str, help: &str) -> Result<Counter> {
        let name = name.strip_suffix("_total").unwrap_or(name);
        match self.family(run, name, help, || AnyFamily::Counter(Family::default()))? {
            (AnyFamily::Counter(family), labels) => {
                Ok(Counter(family.get_or_create_owned(&labels)))
            }
            _ => Err(taken(name)),
        }
    }

    pub(crate) fn gauge(&self, run: RunOf<'_>, name: &str, help: &str) -> Result<Gauge> {
        match self.family(run, name, help, || AnyFamily::Gauge(Family::default()))? {
            (AnyFamily::Gauge(family), labels) => Ok(Gauge(family.get_or_create_owned(&labels))),
            _ => Err(taken(name)),
        }
    }

    pub(crate) fn histogram(
        &self,
        run: RunOf<'_>,
        name: &str,
        help: &str,
        buckets: &[f64],
    ) -> Result<Histogram> {
        if !buckets.is_sorted_by(|low, high| low < high) || !buckets.iter().all(|it| it.is_finite())
        {
            return Err(Error::coded(
                code::INVALID,
                format!("the buckets of {name:?} must be finite and rise"),
            ));
        }
        let new = || AnyFamily::Histogram(Family::new_with_constructor(Buckets(buckets.into())));
        match self.family(run, name, help, new)? {
            (AnyFamily::Histogram(family), labels) => {
                Ok(Histogram(family.get_or_create_owned(&labels)))
            }
            _ => Err(taken(name)),
        }
    }

    fn family(
        &self,
        run: RunOf<'_>,
        name: &str,
        help: &str,
        new: impl FnOnce() -> AnyFamily,
    ) -> Result<(AnyFamily, Labels)> {
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name || name.starts_with("tenancy_") {
            let rule =
                "be letters, digits and `_`, and start with a letter but not with `tenancy_`";
            return Err(Error::coded(
                code::INVALID,
                format!("the metric's name {name:?} must {rule}"),
            ));
        }
        let labels = labels(run.tenant, &run.reporter.controller);
        // A handle that outlives its run must not bring back the metrics of a deleted tenant.
        if run.reporter.revoked.is_cancelled() {
            return Ok((new(), labels));
        }
        // prometheus-client writes the help as it is, and ends it with a full stop.
        let escaped = || {
            help.trim_end_matches('.')
                .replace('\\', "\\\\")
                .replace('\n', "\\n")
                .replace('"', "\\\"")
        };
        let mut all = self.0.lock().unwrap();
        Ok((all.entry(name.into()).or_insert_with(|| (escaped(), new())).1.clone(), labels))
    }

    pub(crate) fn forget(&self, tenant: &str, controllers: &[String]) {
        for (_, family) in self.0.lock().unwrap().values() {
            for labels in controllers.iter().map(|controller| labels(tenant, controller)) {
                match family {
                    AnyFamily::Counter(family) => family.remove(&labels),
                    AnyFamily::Gauge(family) => family.remove(&labels),
                    AnyFamily::Histogram(family) => family.remove(&labels),
                };
            }
        }
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        for (name, (help, family)) in self.0.lock().unwrap().clone() {
            match family {
                AnyFamily::Counter(family) => registry.register(name, help, family),
                AnyFamily::Gauge(family) => registry.register(name, help, family),
                AnyFamily::Histogram(family) => registry.register(name, help, family),
            }
        }
    }
}

fn taken(name: &str) -> Error {
    Error::coded(
        code::INVALID,
        format!("a metric of another type is called {name:?}; pick another name"),
    )
}
