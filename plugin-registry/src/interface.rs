//! The interfaces that a host declares, and how a plugin fits them.

use plugin_core::{Interface, InterfaceSchema, Method, Problem, Spec, Version};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An interface as plain data, for a tool that was not compiled with its trait.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InterfaceSpec {
    kind: String,
    version: Version,
    methods: Vec<Method>,
    #[serde(default)]
    schema: Document,
}

/// An interface's OpenRPC document. A host works it out only when it is asked for, and a tool reads it back.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
enum Document {
    Lazy(InterfaceSchema),
    Read(Value),
}

impl Document {
    fn to_value(&self) -> Value {
        match self {
            Self::Lazy(schema) => schema.to_openrpc(),
            Self::Read(document) => document.clone(),
        }
    }
}

impl Default for Document {
    fn default() -> Self {
        Self::Read(Value::Null)
    }
}

impl From<Value> for Document {
    fn from(document: Value) -> Self {
        Self::Read(document)
    }
}

impl Serialize for Document {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(to)
    }
}

impl PartialEq for Document {
    fn eq(&self, other: &Self) -> bool {
        self.to_value() == other.to_value()
    }
}

impl Eq for Document {}

impl InterfaceSpec {
    /// The interface `T`.
    pub fn of<T: Interface + ?Sized>() -> Self {
        // `#[interface]` has checked the version.
        let version = Version::parse(T::VERSION).unwrap_or(Version::new(0, 0, 0));
        Self {
            kind: T::KIND.into(),
            version,
            methods: T::METHODS.into(),
            schema: Document::Lazy(InterfaceSchema::of::<T>()),
        }
    }

    /// The kind of the plugins that implement it.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Its version.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// Its methods.
    pub fn methods(&self) -> &[Method] {
        &self.methods
    }

    /// Its description as an OpenRPC document, with the services that its host provides. It is `null` for a spec that
    /// was deserialised without one.
    pub fn to_openrpc(&self) -> Value {
        self.schema.to_value()
    }

    pub(crate) fn add_service(&mut self, describe: fn(InterfaceSchema) -> InterfaceSchema) {
        if let Document::Lazy(schema) = &mut self.schema {
            *schema = describe(schema.clone());
        }
    }

    /// Whether a host with this interface loads the plugin.
    pub(crate) fn loads(&self, plugin: &Spec) -> bool {
        plugin.kind().as_str() == self.kind
            && plugin.interface().is_none_or(|theirs| theirs.major == self.version.major)
    }

    /// What is wrong with a plugin that it loads, as `(cause, whether calls will fail)`.
    fn faults(&self, plugin: &Spec) -> Vec<(String, bool)> {
        let early =
            plugin.interface().and_then(|theirs| early_version(&self.kind, theirs, &self.version));
        let mut faults = Vec::from_iter(early.map(|cause| (cause, false)));
        let Some(listed) = plugin.methods() else { return faults };
        // A later version of the interface may have added optional arguments.
        let is_newer = plugin.interface().is_some_and(|theirs| *theirs > self.version);
        for ours in &self.methods {
            let Some(theirs) = listed.iter().find(|theirs| theirs.name() == ours.name()) else {
                faults.extend(
                    (!ours.has_default())
                        .then(|| (format!("lacks the required method `{ours}`"), true)),
                );
                continue;
            };
            let lacked = ours
                .args()
                .filter(|arg| ours.requires(arg) == Some(true) && theirs.takes(arg) == Some(false));
            faults.extend(lacked.map(|arg| {
                (format!("has `{theirs}`, which lacks the required argument `{arg}`"), true)
            }));
            let unsent = theirs.args().filter(|arg| {
                ours.takes(arg) == Some(false) && theirs.requires(arg).unwrap_or(!is_newer)
            });
            faults.extend(unsent.map(|arg| {
                (format!("requires the argument `{arg}`, but the host calls `{ours}`"), true)
            }));
        }
        faults
    }
}

/// Under semver, each minor before 1.0 may break the one before. Plugins are loaded across them all the same.
pub(crate) fn early_version(kind: &str, theirs: &Version, ours: &Version) -> Option<String> {
    (ours.major == 0 && theirs.major == 0 && ours.minor != theirs.minor).then(|| {
        format!("is made for {kind} {theirs}, and this host has {kind} {ours}; versions before 1.0 may not fit each other")
    })
}

/// What is wrong with `plugin`, in a host that has declared `interfaces`.
pub(crate) fn check(interfaces: &[InterfaceSpec], plugin: &Spec) -> Vec<Problem> {
    let (name, kind) = (plugin.name(), plugin.kind().as_str());
    let problem = |cause: String, remedy: String, is_fatal: bool| match is_fatal {
        true => Problem::new(format!("`{name}` {cause}"), remedy),
        false => Problem::warning(format!("`{name}` {cause}"), remedy),
    };
    let rebuild =
        |ours: &InterfaceSpec| format!("use a build of the plugin for {kind} {}", ours.version);
    if let Some(ours) = interfaces.iter().find(|ours| ours.loads(plugin)) {
        return ours
            .faults(plugin)
            .into_iter()
            .map(|(cause, is_fatal)| problem(cause, rebuild(ours), is_fatal))
            .collect();
    }
    let newest =
        interfaces.iter().filter(|ours| ours.kind == kind).max_by_key(|ours| &ours.version);
    if let Some((ours, theirs)) = newest.zip(plugin.interface()) {
        let cause =
            format!("is made for {kind} {theirs}, and this host has {kind} {}", ours.version);
        return vec![problem(cause, rebuild(ours), true)];
    }
    // A host need not declare all its kinds, so only a difference in case is certain to be a slip.
    let kinds = interfaces.iter().map(InterfaceSpec::kind);
    let same = kinds.clone().find(|ours| ours.eq_ignore_ascii_case(kind));
    let close = same.or_else(|| plugin_resolve::suggest(kind, kinds).first().copied());
    let slip = |ours| {
        let cause = format!("has the kind `{kind}`, and this host loads `{ours}`");
        problem(cause, format!("set its kind to `{ours}`"), same.is_some())
    };
    close.map(slip).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    type Hint = Option<String>;

    #[plugin_core::interface(kind = "Rule", version = "1.1.0")]
    trait Rule {
        fn check(&self, path: &str, hint: Hint, level: Option<&str>) -> plugin_core::Result<()>;

        fn fix(&self) -> plugin_core::Result<()> {
            Ok(())
        }
    }

    #[plugin_core::interface(kind = "Draft", version = "0.9.0")]
    trait Draft {}

    #[test]
    fn each_way_of_not_fitting_is_named() {
        let check_with = |args: Value, optional: Value| json!([{"name": "check", "args": args, "optional": optional}]);
        let (null, path, more) = (Value::Null, json!(["path"]), json!(["path", "mode"]));
        let interfaces = [InterfaceSpec::of::<dyn Rule>(), InterfaceSpec::of::<dyn Draft>()];
        // What another program reads back must judge alike.
        let interfaces: [InterfaceSpec; 2] = serde_json::from_value(json!(interfaces)).unwrap();
        for (kind, version, methods, expected) in [
            ("Rule", "1.0.0", null.clone(), ""),
            ("Rule", "1.0.0", json!(["check"]), ""),
            ("Rule", "1.0.0", check_with(path, null.clone()), ""),
            ("Rule", "1.2.0", check_with(more.clone(), null.clone()), ""),
            ("Rule", "1.1.0", check_with(more.clone(), json!(["mode"])), ""),
            ("Formatter", "7.0.0", null.clone(), ""),
            ("Draft", "0.9.4", null.clone(), ""),
            (
                "Rule",
                "1.2.0",
                check_with(more.clone(), json!([])),
                "problem: requires the argument `mode`",
            ),
            (
                "Rule",
                "1.1.0",
                check_with(more, null.clone()),
                "problem: requires the argument `mode`",
            ),
            (
                "Rule",
                "1.1.0",
                json!([{"name": "check"}]),
                "problem: has `check()`, which lacks the required argument `path`",
            ),
            (
                "Rule",
                "1.1.0",
                json!(["fix"]),
                "problem: lacks the required method `check(path, hint, level)`",
            ),
            (
                "Rule",
                "2.0.0",
                null.clone(),
                "problem: is made for Rule 2.0.0, and this host has Rule 1.1.0",
            ),
            (
                "rule",
                "1.0.0",
                null.clone(),
                "problem: has the kind `rule`, and this host loads `Rule`",
            ),
            ("Rules", "1.0.0", null.clone(), "warning: has the kind `Rules`"),
            ("Draft", "0.1.0", null, "warning: is made for Draft 0.1.0"),
        ] {
            let spec =
                json!({"name": "it", "kind": kind, "interface": version, "methods": methods});
            let problems = check(&interfaces, &serde_json::from_value(spec.clone()).unwrap());
            let show = |it: &Problem| {
                it.cause().replace("`it`", if it.is_warning() { "warning:" } else { "problem:" })
            };
            let shown: String = problems.iter().map(show).collect();
            assert!(
                shown.starts_with(expected) && problems.len() == expected.len().min(1),
                "{spec}: {shown}"
            );
        }
    }
}
