//! What Velero's Helm chart makes of its values, as far as plugins go.

use plugin_core::{Error, Result};
use serde_json::{Value, json};

use crate::cluster::{items, text};
use crate::deployment::{Deployment, SERVER};
use crate::yaml;

/// Values that few other charts have.
const OWN_KEYS: [&str; 9] = [
    "/initContainers",
    "/backupsEnabled",
    "/snapshotsEnabled",
    "/deployNodeAgent",
    "/upgradeCRDs",
    "/schedules",
    "/credentials",
    "/configuration/backupStorageLocation",
    "/configuration/volumeSnapshotLocation",
];

pub(super) fn are_values(values: &Value) -> bool {
    OWN_KEYS.iter().any(|key| values.pointer(key).is_some())
        || text(values, "/image/repository").ends_with(SERVER)
}

/// Whether these are Velero's values for certain, whatever their chart is called.
pub(super) fn has_plugins(values: &Value) -> bool {
    values.pointer("/configuration/backupStorageLocation").is_some()
        || items(values, "/initContainers")
            .iter()
            .any(|it| text(it, "/image").contains("velero-plugin"))
}

pub(super) fn deployment(name: &str, values: &Value) -> Result<Deployment> {
    let containers = match &values["initContainers"] {
        Value::String(text) => yaml::value(text).map_err(|error| {
            Error::new(format!("`initContainers` is not YAML ({error}); correct it, or if it is a template, edit it by hand"))
        })?,
        other => other.clone(),
    };
    let tag = match &values["image"]["tag"] {
        Value::Number(number) => number.to_string(),
        other => other.as_str().unwrap_or("latest").into(),
    };
    let server = json!({
        "name": SERVER, "image": format!("velero/velero:{tag}"),
        "resources": values["resources"], "securityContext": values["containerSecurityContext"],
        "volumeMounts": [{"name": "plugins", "mountPath": "/plugins"}],
    });
    let pod = json!({"containers": [server], "initContainers": containers, "volumes": [{"name": "plugins"}], "nodeSelector": values["nodeSelector"]});
    Ok(Deployment(json!({"metadata": {"name": name}, "spec": {"template": {"spec": pod}}})))
}

/// The storage and snapshot locations. Older charts have one of each, and one provider for both.
pub(super) fn locations(values: &Value) -> Vec<Value> {
    let (configuration, mut found) = (&values["configuration"], Vec::new());
    for (kind, key, switch) in [
        ("BackupStorageLocation", "backupStorageLocation", "backupsEnabled"),
        ("VolumeSnapshotLocation", "volumeSnapshotLocation", "snapshotsEnabled"),
    ] {
        let listed = configuration[key]
            .as_array()
            .map_or(std::slice::from_ref(&configuration[key]), Vec::as_slice);
        for location in listed.iter().filter(|_| values[switch] != false) {
            let provider = [&location["provider"], &configuration["provider"]]
                .into_iter()
                .filter_map(Value::as_str)
                .find(|it| !it.is_empty());
            let name = location["name"].as_str().unwrap_or("default");
            found.extend(provider.map(|provider| json!({"kind": kind, "metadata": {"name": name}, "spec": {"provider": provider}})));
        }
    }
    found
}
