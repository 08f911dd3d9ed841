//! What the user should know before the server restarts, and what should stop them.

use plugin_host::{Artifact, Plan};
use plugin_resolve::{Outcome, Resolver};
use serde_json::Value;

use crate::builtins::WITH_CSI;
use crate::cluster::{ABSENT, Cluster, Resource, items, text};
use crate::deployment::Deployment;

/// The phases in which the server or a plugin is at work on a backup or a restore.
const RUNNING: [&str; 5] = [
    "InProgress",
    "WaitingForPluginOperations",
    "WaitingForPluginOperationsPartiallyFailed",
    "Finalizing",
    "FinalizingPartiallyFailed",
];

/// Velero's own command needs no right to these, so a list that fails is a warning.
fn objects(cluster: &Cluster, kind: &'static str, plan: &mut Plan) -> Vec<Value> {
    cluster.list(Resource("velero.io", kind), "").unwrap_or_else(|error| {
        // Without the resource there are no such objects.
        plan.warnings.extend(
            (error.code() != Some(ABSENT)).then(|| format!("{kind}s were not checked: {error}")),
        );
        Vec::new()
    })
}

pub(crate) fn running_work(cluster: &Cluster, plan: &mut Plan) {
    for kind in ["Backup", "Restore"] {
        let all = objects(cluster, kind, plan);
        let running = all.iter().filter(|work| RUNNING.contains(&text(work, "/status/phase")));
        plan.blockers.extend(running.map(|work| {
            format!(
                "the {kind} {} is running, and a restart would fail it",
                text(work, "/metadata/name")
            )
        }));
    }
}

/// `plugins` are those known to go with `artifact`. With the server down there are none, and then each
/// location's provider is resolved as a name.
pub(crate) fn locations(
    cluster: &Cluster,
    artifact: &Artifact,
    plugins: &[String],
    all: &[Artifact],
    plan: &mut Plan,
) {
    for kind in ["BackupStorageLocation", "VolumeSnapshotLocation"] {
        for location in objects(cluster, kind, plan) {
            let provider = text(&location, "/spec/provider");
            let provider = if provider.contains('/') {
                provider.to_owned()
            } else {
                format!("velero.io/{provider}")
            };
            if plugins.contains(&provider)
                || plugins.is_empty() && likely_in(&provider, artifact, all)
            {
                plan.blockers.push(format!(
                    "the {kind} {} uses `{provider}`",
                    text(&location, "/metadata/name")
                ));
            }
        }
    }
}

fn likely_in(plugin: &str, artifact: &Artifact, all: &[Artifact]) -> bool {
    let found = Resolver::<plugin_core::PluginInfo>::new(&[], all)
        .with_ignored_words(["velero", "plugin", "for"])
        .resolve(plugin);
    let is_by_words = |found: &plugin_resolve::Resolution| {
        found.rule() != Some(plugin_resolve::Rule::Substring) && found.outcome() != Outcome::None
    };
    found.is_ok_and(|found| is_by_words(&found) && found.artifacts().contains(artifact))
}

pub(crate) fn restart(deployment: &Deployment, plan: &mut Plan) {
    plan.warnings.push("the Velero server will restart".into());
    let metadata = &deployment.0["metadata"];
    let has = |key: &str| {
        ["labels", "annotations"].into_iter().find_map(|map| metadata[map][key].as_str())
    };
    let operator = items(metadata, "/ownerReferences")
        .first()
        .map(|owner| format!("the {} {}", text(owner, "/kind"), text(owner, "/name")));
    let owner = operator
        .or(has("meta.helm.sh/release-name").map(|release| format!("the Helm release {release}")))
        .or(has("argocd.argoproj.io/tracking-id")
            .or(has("argocd.argoproj.io/instance"))
            .map(|_| "Argo CD".into()))
        .or(has("kustomize.toolkit.fluxcd.io/name").map(|_| "Flux".into()))
        .or(has("app.kubernetes.io/managed-by").map(Into::into));
    plan.warnings.extend(owner.map(|owner| {
        format!("{owner} owns the Deployment, and will undo this edit; make the change there too")
    }));
}

pub(crate) fn second_csi(deployment: &Deployment, image: &str, plan: &mut Plan) {
    let added = [Artifact::new("_").with_image(image)];
    if deployment.release().is_none_or(|release| release >= WITH_CSI)
        && likely_in("velero.io/csi", &added[0], &added)
    {
        let (major, minor) = WITH_CSI;
        plan.warnings.push(format!("the CSI plugin is built in from Velero {major}.{minor}; a second copy stops the server, or handles each volume twice"));
    }
}
