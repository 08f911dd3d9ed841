//! Keeping the body of a write from changing its object's tenant, and tying it to one version.

use serde_json::{Value, json};

use crate::client::keeps_owner;
use crate::object::Ownership;

/// The tenant that an object must keep. An error here says why a body is refused.
pub(super) struct Owner<'a> {
    pub(super) ownership: &'a Ownership,
    pub(super) tenant: &'a str,
}

impl Owner<'_> {
    /// Gives a whole object the tenant's label.
    pub(super) fn label(&self, object: &mut Value) -> Result<(), String> {
        let Ownership::Label(key) = self.ownership else {
            return self.may_create(object["metadata"]["name"].as_str());
        };
        let label = field(object, &["metadata", "labels", key]).ok_or("it is not an object")?;
        if !label.is_null() && label != self.tenant {
            return Err(format!("it would belong to the tenant {label}"));
        }
        *label = self.tenant.into();
        Ok(())
    }

    pub(super) fn may_create(&self, name: Option<&str>) -> Result<(), String> {
        match self.ownership {
            Ownership::Name if name != Some(self.tenant) => {
                Err("it would be another tenant".into())
            }
            _ => Ok(()),
        }
    }
}

/// The kinds of write to an object that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    Replace,
    Apply,
    /// A JSON merge patch, or a strategic one.
    Merge,
    JsonPatch,
    /// A whole Scale, or a patch that merges into one. Its labels are not the object's.
    Scale,
    Delete,
    Evict,
}

/// The subresources that take the whole object, and so its `resourceVersion`.
pub(super) const OF_THE_OBJECT: [&str; 5] =
    ["status", "approval", "ephemeralcontainers", "finalize", "resize"];

impl Change {
    /// Nothing for a write that can't be held to a tenant.
    pub(super) fn of(
        verb: &str,
        subresource: Option<&str>,
        content_type: Option<&str>,
    ) -> Option<Self> {
        let change = match (verb, content_type.unwrap_or_default()) {
            ("delete", _) => return subresource.is_none().then_some(Self::Delete),
            ("create", _) => return (subresource == Some("eviction")).then_some(Self::Evict),
            ("update", _) => Self::Replace,
            ("patch", "application/apply-patch+yaml") => Self::Apply,
            ("patch", "application/json-patch+json") => Self::JsonPatch,
            (
                "patch",
                "application/merge-patch+json" | "application/strategic-merge-patch+json",
            ) => Self::Merge,
            _ => return None,
        };
        match subresource {
            Some("scale") if change != Self::JsonPatch => Some(Self::Scale),
            Some(name) if name != "scale" && !OF_THE_OBJECT.contains(&name) => None,
            _ => Some(change),
        }
    }

    pub(super) fn keep_owner(self, body: &mut Value, owner: &Owner<'_>) -> Result<(), String> {
        let has_room = match self {
            Self::JsonPatch => body.is_array(),
            _ => field(&mut body.clone(), self.version_path()).is_some(),
        };
        if !has_room {
            return Err("its body has the wrong shape".into());
        }
        // No write can change a name.
        let Ownership::Label(key) = owner.ownership else { return Ok(()) };
        let is_kept = match self {
            Self::Replace | Self::Apply => return owner.label(body),
            Self::Merge => keeps_owner(body, key, owner.tenant) && !has_directive(body),
            Self::JsonPatch => operations(body).all(|it| leaves_label(it, key, owner.tenant)),
            Self::Scale | Self::Delete | Self::Evict => true,
        };
        is_kept.then_some(()).ok_or_else(|| format!("the patch could change the label `{key}`"))
    }

    /// The version that the caller has made the write conditional on.
    pub(super) fn version_in(self, body: &Value) -> Option<String> {
        let version = match self {
            Self::JsonPatch => {
                &operations(body).find(|it| it["path"] == VERSION && it["op"] != "test")?["value"]
            }
            _ => self.version_path().iter().fold(body, |outer, key| &outer[key]),
        };
        version.as_str().filter(|version| !version.is_empty()).map(Into::into)
    }

    pub(super) fn at_version(self, mut body: Value, version: &str) -> Value {
        if let Some(operations) = body.as_array_mut() {
            operations.push(json!({"op": "add", "path": VERSION, "value": version}));
        } else {
            *field(&mut body, self.version_path()).expect("`keep_owner` has checked the shape") =
                version.into();
        }
        body
    }

    fn version_path(self) -> &'static [&'static str] {
        match self {
            Self::Delete => &["preconditions", "resourceVersion"],
            Self::Evict => &["deleteOptions", "preconditions", "resourceVersion"],
            _ => &["metadata", "resourceVersion"],
        }
    }
}

const VERSION: &str = "/metadata/resourceVersion";

/// The value at a path, which is made if it is missing. Nothing if the path leads through anything but objects.
fn field<'a>(value: &'a mut Value, path: &[&str]) -> Option<&'a mut Value> {
    path.iter().try_fold(value, |outer, key| {
        (outer.is_object() || outer.is_null()).then(|| &mut outer[*key])
    })
}

/// A strategic patch can replace or prune the labels with keys such as `$patch` and `$retainKeys`.
fn has_directive(patch: &Value) -> bool {
    let on_the_way = [patch, &patch["metadata"], &patch["metadata"]["labels"]];
    let is_of_a_list =
        |key: &str| key.ends_with("/finalizers") || key.ends_with("/ownerReferences");
    let mut keys =
        on_the_way.into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    keys.any(|key| key.starts_with('$') && !is_of_a_list(key))
}

fn operations(patch: &Value) -> impl Iterator<Item = &Value> {
    patch.as_array().into_iter().flatten()
}

/// Whether an operation of a JSON patch leaves the label alone, or sets it to `tenant`.
fn leaves_label(operation: &Value, key: &str, tenant: &str) -> bool {
    let label = ["metadata", "labels", key];
    // How many steps of the way to the label a pointer takes, if it never leaves that way.
    let depth = |pointer: &Value| {
        let Some(pointer) = pointer.as_str().filter(|it| it.starts_with('/')) else {
            return Some(0);
        };
        let steps: Vec<_> =
            pointer.split('/').skip(1).map(|it| it.replace("~1", "/").replace("~0", "~")).collect();
        steps
            .iter()
            .zip(label)
            .all(|(step, wanted)| step == wanted)
            .then_some(steps.len().min(label.len()))
    };
    match (operation["op"].as_str(), depth(&operation["path"])) {
        (Some("test"), _) => true,
        (Some("move"), None) => depth(&operation["from"]).is_none(),
        (_, None) => true,
        (Some("add" | "replace"), Some(depth)) => {
            label[depth..].iter().fold(&operation["value"], |outer, key| &outer[key]) == tenant
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const KEY: &str = "x.io/t";

    fn check(change: Change, mut body: Value) -> Result<Value, String> {
        let owner = Owner { ownership: &Ownership::Label(KEY.into()), tenant: "a" };
        change.keep_owner(&mut body, &owner).map(|()| change.at_version(body, "7"))
    }

    #[test]
    fn bodies_of_the_wrong_shape_and_directives_are_refused() {
        for body in [json!([]), json!({"metadata": 1}), json!({"metadata": {"labels": []}})] {
            assert!(
                check(Change::Apply, body.clone()).is_err() && check(Change::Merge, body).is_err()
            );
        }
        assert!(check(Change::JsonPatch, json!({})).is_err());
        assert!(
            check(Change::Merge, json!({"metadata": {"labels": {"$patch": "replace"}}})).is_err()
        );
        assert!(check(Change::Merge, json!({"metadata": {"$retainKeys": ["name"]}})).is_err());
        assert!(
            check(
                Change::Merge,
                json!({"metadata": {"$deleteFromPrimitiveList/finalizers": ["x"]}})
            )
            .is_ok()
        );
        assert_eq!(
            check(Change::Delete, json!({})).unwrap(),
            json!({"preconditions": {"resourceVersion": "7"}})
        );
    }

    fn operation() -> impl Strategy<Value = Value> {
        use prop::sample::select;
        let paths = || {
            select(vec![
                "",
                "/metadata",
                "/metadata/labels",
                "/metadata/labels/x.io~1t",
                "/metadata/labels/u",
                "/spec",
            ])
        };
        let values = vec![
            json!("a"),
            json!("b"),
            json!({}),
            json!({KEY: "a"}),
            json!({"labels": {KEY: "b"}}),
        ];
        (select(vec!["add", "remove", "replace", "move", "copy", "test"]), paths(), paths(), select(values))
            .prop_map(|(op, path, from, value)| json!({"op": op, "path": path, "from": from, "value": value}))
    }

    proptest! {
        #![proptest_config(crate::lifecycle::seeded(3000))]

        #[test]
        fn no_json_patch_that_passes_changes_the_label(patch in prop::collection::vec(operation(), 1..3)) {
            let mut object = json!({"metadata": {"labels": {KEY: "a", "u": "b"}}, "spec": {}});
            if let Ok(patch) = check(Change::JsonPatch, patch.into()) {
                let patch: json_patch::Patch = serde_json::from_value(patch).unwrap();
                let _ = json_patch::patch(&mut object, &patch);
                prop_assert_eq!(&object["metadata"]["labels"][KEY], "a");
            }
        }
    }
}
