use std::sync::Arc;

use plugin_core::Error;

use crate::code;
use crate::metrics::Metrics;
use crate::settings::Settings;

/// What one running manager keeps from one term as leader to the next.
pub(crate) struct Replica {
    pub(crate) settings: Arc<Settings>,
    pub(crate) client: kube::Client,
    pub(crate) metrics: Arc<Metrics>,
    /// Its name in the Lease and in Events.
    pub(crate) identity: String,
}

impl Replica {
    pub(crate) fn new(settings: Settings, client: kube::Client) -> Arc<Self> {
        let (identity, metrics) = (identity(&settings), Arc::new(Metrics::new(settings.timing)));
        Arc::new(Self { settings: Arc::new(settings), client, metrics, identity })
    }

    pub(crate) fn ask_for_crd(&self, error: &Error) {
        if error.code() == Some(code::NOT_FOUND) {
            let resource = &self.settings.resource;
            tracing::warn!("install the CRD `{}.{}`", resource.plural, resource.group);
        }
    }
}

/// Two processes in one Pod, one after the other, must not pass for each other.
fn identity(settings: &Settings) -> String {
    let host = std::env::var("HOSTNAME").ok().filter(|host| (1..=63).contains(&host.len()));
    format!("{}_{:016x}", host.as_ref().unwrap_or(&settings.name), fastrand::u64(..))
}
