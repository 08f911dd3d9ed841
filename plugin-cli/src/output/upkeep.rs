//! The results of `vendor`, `pin`, `unpin` and `gc`.

use plugin_install::VendoredBuild;
use plugin_registry_input::without_secrets;
use serde::Serialize;

use super::stdout::Report;

/// One build in a mirror.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Copied<'a> {
    name: &'a str,
    version: String,
    uri: String,
    sha256: &'a str,
    action: &'static str,
    dry_run: bool,
}

impl<'a> Copied<'a> {
    pub(crate) fn new(copy: &'a VendoredBuild, dry_run: bool) -> Self {
        Self {
            name: copy.name(),
            version: format!("v{}", copy.version()),
            uri: without_secrets(copy.build().uri()).into(),
            sha256: copy.build().sha256(),
            action: if copy.is_new() { "copied" } else { "unchanged" },
            dry_run,
        }
    }
}

impl Report for Vec<Copied<'_>> {
    fn names(&self) -> Vec<&str> {
        self.iter().map(|copied| copied.name).collect()
    }

    fn lines(&self) -> Vec<String> {
        let line = |Copied { name, version, uri, action, dry_run, .. }: &Copied<'_>| {
            let verb = match *action {
                "unchanged" => "kept",
                _ if *dry_run => "would copy",
                _ => "copied",
            };
            format!("{verb} {name} {} from {uri}", version.trim_start_matches('v'))
        };
        self.iter().map(line).collect()
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pinned<'a> {
    pub(crate) name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<String>,
    pub(crate) pinned: bool,
    pub(crate) dry_run: bool,
}

impl Report for Pinned<'_> {
    fn names(&self) -> Vec<&str> {
        vec![self.name]
    }

    fn lines(&self) -> Vec<String> {
        let (name, un) = (self.name, if self.pinned { "" } else { "un" });
        let version =
            self.version.as_ref().map(|version| format!(" {}", &version[1..])).unwrap_or_default();
        vec![if self.dry_run {
            format!("would {un}pin {name}{version}")
        } else {
            format!("{un}pinned {name}{version}")
        }]
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Collected {
    pub(crate) projects: Vec<String>,
    pub(crate) dry_run: bool,
}

impl Report for Collected {
    fn names(&self) -> Vec<&str> {
        self.projects.iter().map(String::as_str).collect()
    }

    fn lines(&self) -> Vec<String> {
        let verb = if self.dry_run { "would delete" } else { "deleted" };
        let lines: Vec<_> = self
            .projects
            .iter()
            .map(|root| format!("{verb} the plugins of {root}, which is gone"))
            .collect();
        if lines.is_empty() { vec!["no project is gone".into()] } else { lines }
    }
}
