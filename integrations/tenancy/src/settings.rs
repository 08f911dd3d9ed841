//! What a [`Manager`](crate::Manager) was told, and whether the API server would take it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kube::api::ApiResource;
use kube::core::Selector;
use plugin_core::{Error, Result};

use crate::labels::{is_dns_label, is_key, parse_selector};
use crate::lifecycle::Timing;
use crate::object::Ownership;
use crate::{Identity, Object};

type Identify = dyn Fn(&str) -> Identity + Send + Sync;

pub(crate) struct Settings {
    pub(crate) name: String,
    pub(crate) resource: ApiResource,
    pub(crate) finalizer: String,
    pub(crate) label: Arc<str>,
    pub(crate) condition: String,
    pub(crate) identity: Option<Box<Identify>>,
    pub(crate) timing: Timing,
    pub(crate) concurrency: usize,
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) is_elected: bool,
    pub(crate) lease_namespace: Option<String>,
    pub(crate) lease_duration: Duration,
    pub(crate) shard: Option<Shard>,
}

/// The part of the tenants that a manager serves.
pub(crate) struct Shard {
    name: String,
    text: String,
    /// Nothing if `text` is malformed, which [`Settings::check`] reports.
    pub(crate) selector: Option<Selector>,
}

impl Shard {
    pub(crate) fn new(name: String, text: String) -> Self {
        Self { name, selector: parse_selector(&text), text }
    }
}

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

impl Settings {
    pub(crate) fn new(name: String, resource: ApiResource) -> Self {
        Self {
            finalizer: format!("tenancy.gke.io/{name}-cleanup"),
            label: "tenancy.gke.io/provider-config".into(),
            condition: "Ready".into(),
            name,
            resource,
            identity: None,
            timing: Timing::default(),
            concurrency: 32,
            listen: None,
            is_elected: false,
            lease_namespace: None,
            lease_duration: Duration::from_secs(15),
            shard: None,
        }
    }

    pub(crate) fn ownership<K: Object>(&self) -> Ownership {
        self.ownership_of(&K::group(&()), &K::plural(&()))
    }

    pub(crate) fn ownership_of(&self, group: &str, plural: &str) -> Ownership {
        let is_tenant = plural == self.resource.plural && group == self.resource.group;
        if is_tenant { Ownership::Name } else { Ownership::Label(Arc::clone(&self.label)) }
    }

    /// Where the Lease and the tenants' records are.
    pub(crate) fn namespace<'a>(&'a self, client: &'a kube::Client) -> &'a str {
        self.lease_namespace.as_deref().unwrap_or(client.default_namespace())
    }

    pub(crate) fn lease_name(&self) -> String {
        match &self.shard {
            Some(shard) => format!("{}-{}", self.name, shard.name),
            None => self.name.clone(),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Timing { first_retry, longest_retry, stop } = self.timing;
        let Self { name, finalizer, label, condition, lease_duration: lease, concurrency, .. } =
            self;
        let namespace = self.lease_namespace.as_deref().unwrap_or("default");
        let (word, key) =
            ("up to 63 of a-z, 0-9 and `-`", "`[DOMAIN/]NAME`, as in `example.io/name`");
        let fault = if !is_dns_label(name) {
            format!("the manager's name {name:?} must be {word}")
        } else if !is_dns_label(namespace) {
            format!("the Lease's namespace {namespace:?} must be {word}")
        } else if let Some(Shard { name, .. }) =
            self.shard.as_ref().filter(|it| !is_dns_label(&it.name))
        {
            format!("the shard's name {name:?} must be {word}")
        } else if let Some(Shard { text, .. }) =
            self.shard.as_ref().filter(|it| it.selector.is_none())
        {
            format!(
                "the shard's selector {text:?} must be a label selector, as in `shard=a` or `shard notin (a, b)`"
            )
        } else if !is_key(finalizer) || !finalizer.contains('/') {
            format!("the finalizer {finalizer:?} must be `DOMAIN/NAME`, as in `example.io/cleanup`")
        } else if !is_key(label) {
            format!("the label {label:?} must be {key}")
        } else if !is_key(condition) {
            format!("the condition {condition:?} must be {key}")
        } else if first_retry.is_zero() || first_retry > longest_retry || longest_retry > DAY {
            format!(
                "the back-off from {first_retry:?} to {longest_retry:?} must rise from above 0 to a day at most"
            )
        } else if stop.is_zero() || stop > DAY {
            format!("the stop time-out of {stop:?} must be above 0, and a day at most")
        } else if lease.as_secs() < 2 || *lease > DAY || lease.subsec_nanos() != 0 {
            format!("the Lease's duration of {lease:?} must be whole seconds, from 2 to a day")
        } else if !(1..=10_000).contains(concurrency) {
            format!("the concurrency of {concurrency} must be from 1 to 10000")
        } else {
            return Ok(());
        };
        Err(Error::coded(crate::code::INVALID, fault))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Manager;

    #[tokio::test]
    async fn a_bad_setting_is_named_before_anything_connects() {
        let (new, second) = (|| Manager::new("op"), Duration::from_secs(1));
        for (manager, words) in [
            (Manager::new("My Operator"), "name \"My Operator\""),
            (new().finalizer("cleanup"), "finalizer \"cleanup\""),
            (new().label("a=b,c"), "label \"a=b,c\""),
            (new().label(""), "label \"\""),
            (new().condition("Not Ready"), "condition"),
            (new().backoff(second * 2, second), "back-off"),
            (new().stop_timeout(Duration::MAX), "stop time-out"),
            (new().lease_duration(second), "duration"),
            (new().lease_namespace("a/b"), "namespace"),
            (new().concurrency(0), "concurrency"),
            (new().shard("A", "shard=a"), "shard's name"),
            (new().shard("a", "shard: a"), "selector \"shard: a\""),
            (new(), "no Controller"),
        ] {
            let error = manager.run_until(std::future::pending()).await.unwrap_err();
            assert!(error.to_string().contains(words), "{error}");
        }
    }
}
