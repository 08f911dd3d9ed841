//! The results of the commands that install, unlink and publish packages.

use plugin_install::{Action, PackageChange};
use serde::Serialize;

use super::stdout::Report;

/// What happened to one package. The version has a `v`, as in an index.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Changed<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    uri: &'a str,
    sha256: &'a str,
    bin: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<&'a str>,
    dry_run: bool,
    #[serde(skip)]
    line: String,
}

impl<'a> Changed<'a> {
    pub(crate) fn new(change: &'a PackageChange, dry_run: bool) -> Self {
        let package = change.package();
        let action = match change.action() {
            Action::Installed => "installed",
            Action::Replaced => "replaced",
            Action::Removed => "removed",
            _ => "unchanged",
        };
        let version = package.version().map(|version| format!("v{version}"));
        Self {
            name: package.name(),
            version,
            uri: package.uri(),
            sha256: package.sha256(),
            bin: change.bin(),
            action: Some(action),
            index: package.index(),
            dry_run,
            line: line(change, dry_run),
        }
    }

    /// As the whole result of a command, where a dry run has no `action` or `index`, as in release 0.1.
    pub(crate) fn alone(change: &'a PackageChange, dry_run: bool) -> Self {
        let changed = Self::new(change, dry_run);
        if dry_run { Self { action: None, index: None, ..changed } } else { changed }
    }
}

impl Report for Changed<'_> {
    fn names(&self) -> Vec<&str> {
        vec![self.name]
    }

    fn lines(&self) -> Vec<String> {
        vec![self.line.clone()]
    }
}

impl Report for Vec<Changed<'_>> {
    fn names(&self) -> Vec<&str> {
        self.iter().map(|changed| changed.name).collect()
    }

    fn lines(&self) -> Vec<String> {
        self.iter().flat_map(Changed::lines).collect()
    }
}

pub(crate) fn line(change: &PackageChange, dry_run: bool) -> String {
    let package = change.package();
    let label = package.name().to_owned()
        + &package.version().map(|version| format!(" {version}")).unwrap_or_default();
    let previous = match change.previous() {
        None => "the earlier one".into(),
        same if same == package.version() => "another build of it".into(),
        Some(version) => version.to_string(),
    };
    match (change.action(), dry_run) {
        (Action::Installed, false) => format!("installed {label}"),
        (Action::Installed, true) => format!("would install {label} from {}", package.uri()),
        (Action::Replaced, false) => format!("installed {label}, in place of {previous}"),
        (Action::Replaced, true) => {
            format!("would install {label} from {}, in place of {previous}", package.uri())
        }
        (Action::Removed, false) => format!("unlinked {label}"),
        (Action::Removed, true) => format!("would unlink {label}"),
        _ => format!("{label} is already installed"),
    }
}

/// The result of `remove --project`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Undeclared<'a> {
    action: &'static str,
    dry_run: bool,
    name: &'a str,
}

impl<'a> Undeclared<'a> {
    pub(crate) fn new(name: &'a str, dry_run: bool) -> Self {
        Self { action: "removed", dry_run, name }
    }
}

impl Report for Undeclared<'_> {
    fn names(&self) -> Vec<&str> {
        vec![self.name]
    }

    fn lines(&self) -> Vec<String> {
        let verb = if self.dry_run { "would remove" } else { "removed" };
        vec![format!("{verb} {} from the project", self.name)]
    }
}

/// The result of `index publish` and `push`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Published<'a> {
    pub(crate) name: &'a str,
    pub(crate) version: String,
    pub(crate) uri: String,
    pub(crate) sha256: &'a str,
    pub(crate) bin: &'a str,
    pub(crate) manifest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) archive: Option<String>,
    /// `published` or `unchanged`.
    pub(crate) action: &'static str,
    pub(crate) dry_run: bool,
}

impl Report for Published<'_> {
    fn names(&self) -> Vec<&str> {
        vec![self.name]
    }

    fn lines(&self) -> Vec<String> {
        let (label, manifest) =
            (format!("{} {}", self.name, self.version.trim_start_matches('v')), &self.manifest);
        vec![match (self.action == "published", self.dry_run) {
            (false, _) => format!("{label} is already in {manifest}"),
            (true, false) => format!("published {label} in {manifest}"),
            (true, true) => format!("would publish {label} in {manifest}"),
        }]
    }
}
