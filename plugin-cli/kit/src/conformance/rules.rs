//! The rules that a plugin is held to, and how a check of one comes out.

use std::time::Duration;

use serde::Serialize;

/// How long a plugin has for one answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);

/// Each check's name, and its rule.
pub(super) type Rule = (&'static str, &'static str);

pub(super) const HANDSHAKE: Rule =
    ("handshake", "a plugin starts, agrees with its manifest, and makes an instance");
pub(super) const MANIFEST: Rule = (
    "manifest",
    "a plugin has a kind and a major version that the host loads, and all that the interface requires",
);
pub(super) const UNKNOWN_METHOD: Rule = (
    "unknown method",
    "a method that the plugin lacks fails with `plugin.unknown-method`, which is -32601",
);
pub(super) const RESULT: Rule = (
    "result",
    "a call with sound arguments gives a result or an error of the interface's types, and so does each callback",
);
pub(super) const UNKNOWN_FIELDS: Rule = (
    "unknown fields",
    "a plugin ignores arguments and fields that it does not know, since a newer host may send more",
);
pub(super) const BAD_ARGUMENTS: Rule = (
    "bad arguments",
    "arguments that are missing or of the wrong type fail with `plugin.encoding`, which is -32602",
);
pub(super) const CANCELLATION: Rule = (
    "cancellation",
    "a call that is cancelled must stop within the grace period, and must still be answered",
);
pub(super) const NOTIFICATION: Rule = (
    "unknown notification",
    "a plugin ignores a notification that it does not know, and never answers one",
);
pub(super) const SHUTDOWN: Rule =
    ("shutdown", "an instance can be dropped, and a process exits when its input ends");

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Verdict {
    Passed,
    Failed,
    Skipped,
}

/// One rule, tried on one plugin.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The plugin's name.
    pub plugin: String,
    /// The check's name.
    pub check: &'static str,
    /// The method that it is about, if any.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub method: String,
    /// How it came out.
    pub verdict: Verdict,
    /// What a plugin must do.
    pub rule: &'static str,
    /// What was sent and what came back, or why it was skipped.
    #[serde(rename = "notes")]
    pub details: Vec<String>,
}

/// A verdict and its details.
pub(super) type Finding = (Verdict, Vec<String>);

pub(super) const PASSED: Finding = (Verdict::Passed, Vec::new());

pub(super) fn failed(details: impl IntoIterator<Item = String>) -> Finding {
    let shorten =
        |line: String| if line.chars().count() > 2000 { format!("{line:.2000}…") } else { line };
    (Verdict::Failed, details.into_iter().map(shorten).collect())
}

pub(super) fn skipped(reason: impl Into<String>) -> Finding {
    (Verdict::Skipped, vec![reason.into()])
}
