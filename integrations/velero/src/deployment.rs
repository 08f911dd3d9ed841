//! Velero's Deployment: what is in it, and the patches that change its plugins.

use std::path::Path;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use plugin_core::{Error, Result};
use plugin_host::Artifact;
use plugin_resolve::ImageRef;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::builtins::{self, Release};
use crate::cluster::{Cluster, Resource, items, text};
use crate::naming::container_name;

pub(crate) const DEPLOYMENTS: Resource = Resource("apps", "Deployment");

pub(crate) const POD: &str = "/spec/template/spec";
pub(crate) const SERVER: &str = "velero";

#[derive(Clone)]
pub(crate) struct Deployment(pub(crate) Value);

/// A change to a Deployment. It travels in a plan's precondition.
#[derive(Serialize, Deserialize)]
pub(crate) struct Edit {
    pub(crate) deployment: String,
    /// A JSON patch.
    pub(crate) operations: Vec<Value>,
    #[serde(skip)]
    pub(crate) steps: Vec<String>,
    #[serde(skip)]
    pub(crate) warnings: Vec<String>,
}

impl Edit {
    /// Has the API server refuse the patch, as a conflict, after any write since `deployment` was read.
    ///
    /// The server applies a patch before it compares versions, and calls the patch invalid if a path in it no longer
    /// exists. So the patch first sets the pod to what was read, which changes nothing if the version is the same.
    pub(crate) fn guard(&mut self, deployment: &Deployment) {
        let as_read =
            |path| json!({"op": "add", "path": path, "value": deployment.0.pointer(path)});
        self.operations.splice(..0, ["/metadata/resourceVersion", POD].map(as_read));
    }

    fn set(&mut self, path: String, value: Value) {
        self.operations.push(json!({"op": "add", "path": path, "value": value}));
    }

    fn append(&mut self, object: &Deployment, list: String, value: Value) {
        match items(&object.0, &list) {
            [] => self.set(list, json!([value])),
            _ => self.set(format!("{list}/-"), value),
        }
    }
}

impl Deployment {
    /// By label, since Helm may call it anything; and by its container, since a plugin's own Deployment may
    /// have the label too.
    pub(crate) fn find(cluster: &Cluster) -> Result<Self> {
        let (namespace, chosen) =
            (&cluster.settings.namespace, cluster.settings.deployment.as_deref());
        let mut all: Vec<_> = cluster
            .list(DEPLOYMENTS, "")?
            .into_iter()
            .map(Self)
            .filter(|one| one.server().is_some())
            .collect();
        let is_labelled = |one: &Self| text(&one.0, "/metadata/labels/component") == SERVER;
        let by_label = chosen.is_none() && all.iter().any(is_labelled);
        all.retain(|one| {
            if by_label { is_labelled(one) } else { one.name() == chosen.unwrap_or(SERVER) }
        });
        if all.len() > 1 {
            let names = all.iter().map(Self::name).collect::<Vec<_>>().join(", ");
            return Err(Error::new(format!(
                "several Deployments in `{namespace}` are Velero's: {names}; choose one with --deployment"
            )));
        }
        let wanted =
            chosen.map_or("labelled `component=velero`".into(), |name| format!("called `{name}`"));
        all.pop().ok_or_else(|| Error::new(format!("no Deployment in `{namespace}` is {wanted} and has a container `velero`; give --namespace or --deployment")))
    }

    pub(crate) fn name(&self) -> &str {
        text(&self.0, "/metadata/name")
    }

    pub(crate) fn has_server(&self) -> bool {
        self.server().is_some()
    }

    /// Whether any of its pods is ready to answer.
    pub(crate) fn is_up(&self) -> bool {
        ["readyReplicas", "availableReplicas"]
            .iter()
            .any(|field| self.0["status"][field].as_u64() > Some(0))
    }

    /// The architecture that its pods are held to, if any.
    pub(crate) fn architecture(&self) -> Option<&str> {
        self.0.pointer(POD)?["nodeSelector"]["kubernetes.io/arch"].as_str()
    }

    fn list(&self, field: &str) -> &[Value] {
        items(&self.0, &format!("{POD}/{field}"))
    }

    fn server(&self) -> Option<(usize, &Value)> {
        self.list("containers")
            .iter()
            .enumerate()
            .find(|(_, container)| container["name"] == SERVER)
    }

    fn server_field(&self, pointer: &str) -> Option<&Value> {
        self.server()?.1.pointer(pointer)
    }

    /// The server's release, as far as its image's tag tells.
    pub(crate) fn release(&self) -> Option<Release> {
        builtins::release(self.server_field("/image")?.as_str()?.parse::<ImageRef>().ok()?.tag()?)
    }

    /// Pod labels differ between the CLI's install and Helm's, so the Deployment's own selector is used.
    pub(crate) fn selector(&self) -> Result<String> {
        let selector: LabelSelector =
            serde_json::from_value(self.0["spec"]["selector"].clone()).map_err(Error::wrap)?;
        Ok(kube::core::Selector::try_from(selector).map_err(Error::wrap)?.to_string())
    }

    fn plugin_dir(&self) -> &Path {
        let words = ["/command", "/args"]
            .into_iter()
            .filter_map(|field| self.server_field(field)?.as_array())
            .flatten();
        let mut words = words.filter_map(Value::as_str).flat_map(|word| word.splitn(2, '='));
        Path::new(
            words
                .find(|word| *word == "--plugin-dir")
                .and_then(|_| words.next())
                .unwrap_or("/plugins"),
        )
    }

    /// Whether a logged command is the server's own binary. Its file is in a container, so there is only
    /// the path to go by.
    pub(crate) fn is_server(&self, command: &str) -> bool {
        let (path, own) =
            (Path::new(command), self.server_field("/command/0").and_then(Value::as_str));
        own == Some(command) || !path.starts_with(self.plugin_dir()) && path.ends_with(SERVER)
    }

    /// The volume that the server reads plugins from, if it mounts one.
    fn mounted_volume(&self) -> Option<&str> {
        let mut mounts = self.server_field("/volumeMounts")?.as_array()?.iter();
        mounts
            .find(|mount| Path::new(text(mount, "/mountPath")) == self.plugin_dir())
            .map(|mount| text(mount, "/name"))
    }

    fn volume(&self) -> &str {
        self.mounted_volume().unwrap_or("plugins")
    }

    fn is_plugin(&self, container: &Value) -> bool {
        items(container, "/volumeMounts").iter().any(|mount| mount["name"] == self.volume())
    }

    /// An init container that does not mount the plugins volume is known to hold no plugin.
    pub(crate) fn artifacts(&self) -> Vec<Artifact> {
        let artifact = |container: &Value| {
            let artifact =
                Artifact::new(text(container, "/name")).with_image(text(container, "/image"));
            if self.is_plugin(container) { artifact } else { artifact.with_commands([""; 0]) }
        };
        self.list("initContainers").iter().map(artifact).collect()
    }

    fn edit(&self) -> Edit {
        Edit {
            deployment: self.name().into(),
            operations: Vec::new(),
            steps: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(crate) fn remove(&self, artifact: &Artifact) -> Result<Edit> {
        let (name, image) = (artifact.name(), artifact.image().unwrap_or_default());
        let at = self
            .artifacts()
            .iter()
            .position(|other| (other.name(), other.image()) == (name, artifact.image()));
        let at = at.ok_or_else(|| {
            Error::new(format!(
                "the init container {name} was removed or changed meanwhile; run the command again"
            ))
        })?;
        let mut edit = self.edit();
        edit.operations.push(json!({"op": "remove", "path": format!("{POD}/initContainers/{at}")}));
        edit.steps.push(format!(
            "remove the init container {name} ({image}) from the Deployment {}",
            self.name()
        ));
        edit.warnings.extend(
            artifact
                .commands()
                .map(|_| format!("{name} does not mount the plugins volume, so it is no plugin")),
        );
        Ok(edit)
    }

    pub(crate) fn add(
        &self,
        written: &str,
        image: &ImageRef,
        pull_policy: Option<&str>,
    ) -> Result<Edit> {
        let mut edit = self.edit();
        let plugins = self
            .list("initContainers")
            .iter()
            .enumerate()
            .filter(|(_, container)| self.is_plugin(container));
        let plugins = plugins.filter_map(|(at, container)| {
            Some((at, container, text(container, "/image").parse::<ImageRef>().ok()?))
        });
        let mut copies: Vec<_> =
            plugins.filter(|(_, _, other)| other.same_repository(image)).collect();
        let names = copies
            .iter()
            .map(|(_, container, _)| text(container, "/name"))
            .collect::<Vec<_>>()
            .join(", ");
        if copies.iter().any(|(_, _, other)| other == image) {
            copies.retain(|(_, _, other)| other == image);
            copies.truncate(1);
        } else if image.tag().is_none()
            && image.digest().is_some()
            && copies.iter().any(|(_, _, other)| other.tag().is_none())
        {
            // Mirrors keep unrelated plugins in one repository, told apart by digest alone.
            edit.warnings.push(format!("{names} is from the same repository; if it is the same plugin, remove it, or the server won't start"));
            copies.clear();
        }
        match copies[..] {
            [] => self.append(&mut edit, written, pull_policy.unwrap_or("IfNotPresent")),
            [(at, container, ref old)] => {
                let changes = [
                    ("image", Some(written).filter(|_| old != image)),
                    ("imagePullPolicy", pull_policy),
                ];
                for (field, new) in changes.into_iter().filter_map(|(field, new)| {
                    Some((field, new.filter(|new| container[field] != *new)?))
                }) {
                    edit.set(format!("{POD}/initContainers/{at}/{field}"), new.into());
                    edit.steps.push(format!(
                        "change the {field} of the init container {} from {} to {new}",
                        text(container, "/name"),
                        text(container, &format!("/{field}"))
                    ));
                }
            }
            _ => {
                return Err(Error::new(format!(
                    "several init containers have that repository: {names}; remove all but one first"
                )));
            }
        }
        self.ensure_volume(&mut edit);
        Ok(edit)
    }

    fn append(&self, edit: &mut Edit, image: &str, pull_policy: &str) {
        let all = self.list("initContainers").iter().chain(self.list("containers"));
        let taken: Vec<_> = all.map(|container| text(container, "/name")).collect();
        let name = container_name(image, |name| taken.contains(&name));
        let mount = json!({"name": self.volume(), "mountPath": "/target"});
        let mut container = json!({"name": name, "image": image, "imagePullPolicy": pull_policy, "volumeMounts": [mount]});
        // Quotas and pod security hold an init container to what they ask of the server.
        for field in ["securityContext", "resources"] {
            if let Some(value) = self
                .server_field(&format!("/{field}"))
                .filter(|it| it.as_object().is_some_and(|it| !it.is_empty()))
            {
                container[field] = value.clone();
            }
        }
        edit.append(self, format!("{POD}/initContainers"), container);
        edit.steps.push(format!("add the init container {name} ({image}, pull policy {pull_policy}) to the Deployment {}", self.name()));
    }

    fn ensure_volume(&self, edit: &mut Edit) {
        let volume = self.volume();
        if self.list("volumes").iter().all(|other| other["name"] != volume) {
            edit.append(self, format!("{POD}/volumes"), json!({"name": volume, "emptyDir": {}}));
            edit.steps.push(format!("add the volume {volume}"));
        }
        if let (Some((at, _)), None) = (self.server(), self.mounted_volume()) {
            edit.append(
                self,
                format!("{POD}/containers/{at}/volumeMounts"),
                json!({"name": volume, "mountPath": self.plugin_dir()}),
            );
            edit.steps.push(format!(
                "mount the volume {volume} at {} in the server",
                self.plugin_dir().display()
            ));
        }
    }
}
