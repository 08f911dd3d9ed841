//! Velero's own flags, and its order of places to find the namespace.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use k8s_openapi::jiff::SignedDuration;
use plugin_core::{Error, Result};
use plugin_host::{Flag, Request};

const PULL_POLICIES: [&str; 3] = ["Always", "IfNotPresent", "Never"];

pub(crate) fn inspect_flag() -> Flag {
    Flag::new(
        "inspect-images",
        "When names do not tell which container has a plugin, read the images from their registry",
    )
}

pub(crate) fn flags() -> [Flag; 7] {
    let namespace = "Velero's namespace; else the one in ~/.config/velero/config.json, then VELERO_NAMESPACE, then `velero`";
    [
        Flag::new("namespace", namespace).with_short('n').with_value_name("NAME"),
        Flag::new("kubeconfig", "The kubeconfig file; else KUBECONFIG, then ~/.kube/config")
            .with_value_name("FILE"),
        Flag::new("kubecontext", "The kubeconfig's context; else its current one")
            .with_value_name("NAME"),
        Flag::new("timeout", "How long to wait for each answer")
            .with_value_name("DURATION")
            .with_default("5s"),
        Flag::new("file", "Work on this manifest or Helm values file, with no cluster")
            .with_value_name("FILE"),
        Flag::new("deployment", "Velero's Deployment, where several fit").with_value_name("NAME"),
        Flag::new(
            "image-pull-policy",
            "For `add`: Always, IfNotPresent or Never; a new container gets IfNotPresent",
        )
        .with_value_name("POLICY"),
    ]
}

#[derive(Clone, PartialEq)]
pub(crate) struct Settings {
    pub(crate) namespace: String,
    pub(crate) kubeconfig: Option<PathBuf>,
    pub(crate) context: Option<String>,
    pub(crate) timeout: Duration,
    pub(crate) deployment: Option<String>,
    pub(crate) pull_policy: Option<String>,
    pub(crate) file: Option<PathBuf>,
    pub(crate) inspects_images: bool,
}

impl Settings {
    pub(crate) fn new(request: &Request) -> Result<Self> {
        let flag = |name| request.flag(name).filter(|value| !value.is_empty()).map(String::from);
        let timeout = request.flag("timeout").unwrap_or("5s");
        let parsed =
            timeout.parse::<SignedDuration>().ok().and_then(|time| Duration::try_from(time).ok());
        let pull_policy = flag("image-pull-policy");
        if pull_policy.as_deref().is_some_and(|policy| !PULL_POLICIES.contains(&policy)) {
            return Err(Error::new(format!(
                "--image-pull-policy is one of {}",
                PULL_POLICIES.join(", ")
            )));
        }
        // An empty variable in a script must not turn an edit of a file into one of a cluster.
        if request.flag("file") == Some("") {
            return Err(Error::new(
                "--file is empty; name a file, or leave the flag out to work on the cluster",
            ));
        }
        let file = env::home_dir().map(|home| home.join(".config/velero/config.json"));
        let namespace = match flag("namespace") {
            Some(namespace) => Some(namespace),
            None => file.as_deref().map(configured_namespace).transpose()?.flatten(),
        };
        let namespace = namespace
            .or(env::var("VELERO_NAMESPACE").ok().filter(|name| !name.is_empty()))
            .unwrap_or("velero".into());
        // It becomes part of a URL.
        if namespace.len() > 63
            || !namespace.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
        {
            return Err(Error::new(format!(
                "`{namespace}` is no namespace, which has lower-case letters, digits and `-`"
            )));
        }
        Ok(Self {
            namespace,
            kubeconfig: flag("kubeconfig").map(Into::into),
            context: flag("kubecontext"),
            timeout: parsed.filter(|time| !time.is_zero() && time.as_secs() <= 86_400).ok_or_else(
                || {
                    Error::new(format!(
                        "--timeout is `{timeout}`; write it like 5s or 1m30s, and at most 24h"
                    ))
                },
            )?,
            deployment: flag("deployment"),
            pull_policy,
            file: request.flag("file").map(Into::into),
            inspects_images: request.flag("inspect-images").is_some(),
        })
    }
}

fn configured_namespace(file: &Path) -> Result<Option<String>> {
    #[derive(serde::Deserialize)]
    struct Config {
        namespace: Option<String>,
    }

    let fault = |cause: &dyn std::fmt::Display| {
        Error::new(format!("{}: {cause}; correct it, or give --namespace", file.display()))
    };
    let text = plugin_host::read_text(file, 1 << 20).map_err(|error| fault(&error))?;
    let text = text.unwrap_or_default();
    if text.trim().is_empty() {
        return Ok(None);
    }
    let config: Config = serde_json::from_str(&text).map_err(|error| fault(&error))?;
    Ok(config.namespace.filter(|name| !name.is_empty()))
}
