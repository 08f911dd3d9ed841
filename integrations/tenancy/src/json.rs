//! A tenant's resource and Events as JSON: what is read from them, and what is written.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::core::SelectorExt;
use plugin_core::Printable;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::lifecycle::{Reason, Report, Snapshot, Write};
use crate::settings::Settings;

/// The API server refuses an Event with a longer note.
const MESSAGE_BYTES: usize = 1024;

/// A tenant's resource, kept as JSON text. It is seldom read, and as a tree it takes several times the room.
pub(crate) struct RawJson(Box<str>);

impl RawJson {
    fn new(object: &DynamicObject) -> Self {
        Self(serde_json::to_string(object).expect("it was read from JSON").into())
    }

    pub(crate) fn text(&self) -> &str {
        &self.0
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        // By way of a value, so that an error has no column in a text that nobody sees.
        serde_json::from_str(&self.0).and_then(serde_json::from_value)
    }
}

pub(crate) fn snapshot(object: DynamicObject, settings: &Settings) -> Snapshot<RawJson> {
    let revision = object.metadata.generation.unwrap_or_else(|| fingerprint(&object));
    let ours = conditions(&object).find(|condition| condition["type"] == *settings.condition);
    let report = ours.and_then(|condition| {
        Some(Report {
            reason: Reason::named(condition["reason"].as_str()?)?,
            message: condition["message"].as_str()?.into(),
            revision: condition["observedGeneration"].as_i64().unwrap_or(revision),
        })
    });
    let selector = settings.shard.as_ref().and_then(|shard| shard.selector.as_ref());
    Snapshot {
        name: object.name_any(),
        uid: object.uid().unwrap_or_default(),
        version: object.resource_version().unwrap_or_default(),
        revision,
        has_finalizer: object.finalizers().contains(&settings.finalizer),
        is_terminating: object.metadata.deletion_timestamp.is_some(),
        is_elsewhere: selector.is_some_and(|selector| !selector.matches(object.labels())),
        report,
        object: RawJson::new(&object),
    }
}

/// Stands in for the generation, which some built-in kinds lack.
fn fingerprint(object: &DynamicObject) -> i64 {
    let mut hasher = DefaultHasher::new();
    let fields = object.data.as_object().into_iter().flatten();
    fields.filter(|(key, _)| *key != "status").for_each(|field| field.hash(&mut hasher));
    hasher.finish().cast_signed()
}

fn conditions(object: &DynamicObject) -> impl Iterator<Item = &Value> {
    object.data["status"]["conditions"].as_array().into_iter().flatten()
}

/// A merge patch replaces a whole list. Its resourceVersion makes sure that nobody else's finalizer
/// or condition is lost by that.
pub(crate) fn patch(write: &Write, object: &DynamicObject, settings: &Settings) -> Value {
    let mut patch = json!({"metadata": {"resourceVersion": object.resource_version()}});
    let others = object.finalizers().iter().filter(|name| **name != settings.finalizer);
    match write {
        Write::AddFinalizer => {
            patch["metadata"]["finalizers"] =
                others.chain([&settings.finalizer]).cloned().collect();
        }
        Write::RemoveFinalizer => patch["metadata"]["finalizers"] = others.cloned().collect(),
        Write::Status(report) => {
            let (ours, mut all): (Vec<_>, Vec<_>) = conditions(object)
                .cloned()
                .partition(|condition| condition["type"] == *settings.condition);
            let status = if report.reason == Reason::Running { "True" } else { "False" };
            let since = ours.iter().find(|old| old["status"] == status);
            let since = since.and_then(|old| old.get("lastTransitionTime")).cloned();
            let mut condition = json!({
                "type": settings.condition,
                "status": status,
                "reason": report.reason.name(),
                "message": message(&report.message),
                "lastTransitionTime": since.unwrap_or_else(|| json!(Time(Timestamp::now()))),
            });
            if object.metadata.generation.is_some() {
                condition["observedGeneration"] = report.revision.into();
            }
            all.push(condition);
            patch["status"]["conditions"] = all.into();
        }
    }
    patch
}

/// What an Event says.
#[derive(Clone, Copy)]
pub(crate) struct EventText<'a> {
    pub(crate) is_warning: bool,
    pub(crate) reason: &'a str,
    pub(crate) note: &'a str,
}

pub(crate) fn event(
    tenant: &Snapshot<RawJson>,
    EventText { is_warning, reason, note }: EventText<'_>,
    settings: &Settings,
    instance: &str,
) -> Value {
    let prefix = tenant.name[..tenant.name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
    json!({
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        "metadata": {"name": format!("{prefix}.{:016x}", fastrand::u64(..))},
        "regarding": {
            "apiVersion": settings.resource.api_version,
            "kind": settings.resource.kind,
            "name": tenant.name,
            "uid": tenant.uid,
        },
        "type": if is_warning { "Warning" } else { "Normal" },
        "action": "Manage",
        "reason": reason,
        "note": message(note),
        "eventTime": MicroTime(Timestamp::now()),
        "reportingController": settings.name,
        "reportingInstance": instance,
    })
}

/// A controller's words, fit for `kubectl describe`.
pub(crate) fn message(text: &str) -> String {
    let mut text = Printable(text).to_string();
    if text.len() > MESSAGE_BYTES {
        text.truncate(text.floor_char_boundary(MESSAGE_BYTES - '…'.len_utf8()));
        text.push('…');
    }
    text
}

#[cfg(test)]
mod tests {
    use kube::api::ApiResource;

    use super::*;

    fn settings() -> Settings {
        Settings::new("op".into(), ApiResource::erase::<crate::ProviderConfig>(&()))
    }

    #[test]
    fn other_managers_finalizers_and_conditions_stay() {
        let old = json!({"type": "Ready", "status": "False", "lastTransitionTime": "then"});
        let object = serde_json::from_value(json!({
            "metadata": {"resourceVersion": "7", "generation": 3, "finalizers": ["x.io/y"]},
            "status": {"conditions": [old, {"type": "Theirs"}]},
        }));
        let (object, settings) = (object.unwrap(), settings());
        assert_eq!(
            patch(&Write::AddFinalizer, &object, &settings)["metadata"],
            json!({"resourceVersion": "7", "finalizers": ["x.io/y", "tenancy.gke.io/op-cleanup"]})
        );
        let report = Report { reason: Reason::Stopping, message: "a\x1b[2J".into(), revision: 3 };
        assert_eq!(
            patch(&Write::Status(report), &object, &settings)["status"]["conditions"],
            json!([{"type": "Theirs"}, {
                "type": "Ready", "status": "False", "reason": "Stopping", "message": "a\\u{1b}[2J",
                "lastTransitionTime": "then", "observedGeneration": 3,
            }])
        );
    }

    #[test]
    fn without_a_generation_the_spec_is_compared() {
        let revision =
            |object| snapshot(serde_json::from_value(object).unwrap(), &settings()).revision;
        let first = revision(json!({"metadata": {}, "spec": 1}));
        assert_eq!(first, revision(json!({"metadata": {"name": "a"}, "spec": 1, "status": 2})));
        assert_ne!(first, revision(json!({"metadata": {}, "spec": 2})));
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let cut = message(&"é".repeat(600));
        assert!(cut.len() <= MESSAGE_BYTES && cut.ends_with("é…"));
    }
}
