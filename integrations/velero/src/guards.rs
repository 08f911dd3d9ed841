//! What the user should know before the server restarts, and what should stop them.

use std::cell::LazyCell;

use plugin_core::{Metadata, PluginInfo, Result};
use plugin_host::{Artifact, Plan};
use plugin_resolve::{Outcome, Resolver};

use crate::builtins::{WITH_CSI, is_builtin};
use crate::cluster::{Cluster, items, text};
use crate::deployment::Deployment;
use crate::installation::{Installation, objects};

/// The words that nearly every plugin's image has.
const IGNORED_WORDS: [&str; 3] = ["velero", "plugin", "for"];

/// The phases in which a plugin is still at work on a backup or a restore. A server that starts takes these up
/// again, and fails only what is `InProgress`.
const RESUMED: [&str; 4] = [
    "WaitingForPluginOperations",
    "WaitingForPluginOperationsPartiallyFailed",
    "Finalizing",
    "FinalizingPartiallyFailed",
];

pub(crate) fn running_work(cluster: &Cluster, plan: &mut Plan) {
    for kind in ["Backup", "Restore"] {
        for work in objects(cluster, kind, plan) {
            let (name, phase) = (text(&work, "/metadata/name"), text(&work, "/status/phase"));
            if phase == "InProgress" {
                plan.blockers
                    .push(format!("the {kind} {name} is running, and a restart would fail it"));
            } else if RESUMED.contains(&phase) {
                plan.warnings.push(format!("the {kind} {name} is {phase}; it goes on after the restart, and needs its plugins then"));
            }
        }
    }
}

/// Blocks the removal of `artifact` unless each location's provider is shown to stay. `plugins` are those
/// known to go with it. `inspect` gives the artifacts with what their images hold, if the user allows that.
pub(crate) fn locations(
    installation: &Installation,
    inspect: impl Fn(&[PluginInfo]) -> Option<Result<Vec<Artifact>>>,
    deployment: &Deployment,
    artifact: &Artifact,
    plugins: &[String],
    plan: &mut Plan,
) {
    // A container that does not mount the plugins volume holds no plugin.
    if artifact.commands().is_some() {
        return;
    }
    let all = deployment.artifacts();
    // With the server down, this takes the whole time-out and leaves only names to go by.
    let listed =
        LazyCell::new(|| installation.listing().map(|listing| listing.plugins).unwrap_or_default());
    for (kind, plugin_kind) in
        [("BackupStorageLocation", "ObjectStore"), ("VolumeSnapshotLocation", "VolumeSnapshotter")]
    {
        for location in installation.locations(kind, plan) {
            let provider = match text(&location, "/spec/provider") {
                full if full.contains('/') => full.to_owned(),
                short => format!("velero.io/{short}"),
            };
            let uses =
                format!("the {kind} {} uses `{provider}`", text(&location, "/metadata/name"));
            if plugins.contains(&provider) {
                plan.blockers.push(uses);
                continue;
            }
            let is_builtin =
                deployment.release().is_some_and(|it| is_builtin(&provider, plugin_kind, it));
            if is_builtin {
                continue;
            }
            let mut known: Vec<_> =
                listed.iter().filter(|it| !it.is_artifact).map(PluginInfo::of).collect();
            if known.iter().all(|plugin| plugin.name() != provider) {
                known.push(PluginInfo::new(&provider, ""));
            }
            let mut by_images = || {
                let inspected = inspect(&known).and_then(|it| {
                    it.map_err(|error| plan.warnings.push(format!("{error:#}"))).ok()
                });
                inspected.is_some_and(|all| stays(&provider, &known, artifact, &all))
            };
            if !stays(&provider, &known, artifact, &all) && !by_images() {
                plan.blockers
                    .push(format!("{uses}, and nothing shows that a container that stays has it"));
            }
        }
    }
}

/// Whether the resolver is sure that `provider` is built in, or in another container than `removed`.
fn stays(provider: &str, plugins: &[PluginInfo], removed: &Artifact, all: &[Artifact]) -> bool {
    let found = Resolver::new(plugins, all).with_ignored_words(IGNORED_WORDS).resolve(provider);
    found.is_ok_and(|found| match found.outcome() {
        Outcome::Builtin => true,
        Outcome::Matched => found.artifacts()[0].name() != removed.name(),
        _ => false,
    })
}

fn likely_in(plugin: &str, artifact: &Artifact, all: &[Artifact]) -> bool {
    let found =
        Resolver::<PluginInfo>::new(&[], all).with_ignored_words(IGNORED_WORDS).resolve(plugin);
    let is_by_words = |found: &plugin_resolve::Resolution| {
        found.rule() != Some(plugin_resolve::Rule::Substring) && found.outcome() != Outcome::None
    };
    found.is_ok_and(|found| is_by_words(&found) && found.artifacts().contains(artifact))
}

pub(crate) fn restart(cluster: &Cluster, deployment: &Deployment, plan: &mut Plan) {
    plan.warnings.extend(cluster.warnings.iter().cloned());
    let (namespace, name) = (&cluster.settings.namespace, &cluster.name);
    plan.warnings
        .push(format!("the Velero server will restart, in the namespace `{namespace}` of {name}"));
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
        format!("{owner} owns the Deployment, and will undo this edit; make the change there too, as with --file")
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
