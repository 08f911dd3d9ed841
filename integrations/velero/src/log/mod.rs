//! The `registering plugin` lines of a server's log: the only place where a release names each command.

mod line;

pub(crate) use self::line::Registration;
use self::line::{MESSAGE, parse};
use crate::cluster::{Cluster, Resource, items, text};
use crate::deployment::{Deployment, SERVER};

/// How many of a Deployment's pods are tried.
const MOST_PODS: usize = 3;

/// The registrations of the first pod that still has any. A ready pod is the one that answers, so its log
/// comes first; during a rollout another may be crashing on other plugins.
pub(crate) fn read(
    cluster: &Cluster,
    deployment: &Deployment,
) -> plugin_core::Result<Vec<Registration>> {
    let mut pods = cluster.list(Resource("", "Pod"), &deployment.selector()?)?;
    let is_ready = |pod: &serde_json::Value| {
        items(pod, "/status/conditions")
            .iter()
            .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
            && text(pod, "/metadata/deletionTimestamp").is_empty()
    };
    pods.sort_by_key(|pod| {
        std::cmp::Reverse((is_ready(pod), text(pod, "/metadata/creationTimestamp").to_owned()))
    });
    let mut failure = None;
    for pod in pods.iter().take(MOST_PODS) {
        let has_restarted = items(pod, "/status/containerStatuses")
            .iter()
            .any(|status| status["restartCount"].as_u64() > Some(0));
        for previous in [false].into_iter().chain(has_restarted.then_some(true)) {
            match cluster.log(text(pod, "/metadata/name"), SERVER, previous) {
                Ok(log) if log.contains(MESSAGE) => {
                    return Ok(whole_lines(&log).lines().filter_map(parse).collect());
                }
                Ok(_) => {}
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
    }
    failure.map_or(Ok(Vec::new()), Err)
}

/// A log that was cut may end in half a name.
fn whole_lines(log: &str) -> &str {
    log.rsplit_once('\n').map_or("", |(whole, _)| whole)
}
