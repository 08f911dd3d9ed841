//! The results of `get`, `describe` and `doctor`.

use std::borrow::Cow;

use plugin_core::{Metadata, PluginInfo, Problem};
use plugin_host::Detail;
use plugin_resolve::Outcome::Uncertain;
use plugin_resolve::Resolution;
use serde::Serialize;

use super::stdout::Report;
use crate::layout::{block, table};

#[derive(Serialize)]
pub(crate) struct PluginTable<'a>(pub(crate) Vec<&'a PluginInfo>);

impl Report for PluginTable<'_> {
    fn names(&self) -> Vec<&str> {
        self.0.iter().map(|info| info.name()).collect()
    }

    fn lines(&self) -> Vec<String> {
        let rows = self.0.iter().map(|info| {
            let (version, command) =
                (info.version().unwrap_or_default(), info.command().unwrap_or_default());
            let builtin = if info.is_builtin() { "true" } else { "false" };
            [info.name(), info.kind(), version, builtin, command]
        });
        table(["NAME", "KIND", "VERSION", "BUILTIN", "COMMAND"], rows)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Description<'a> {
    #[serde(flatten)]
    pub(crate) info: &'a PluginInfo,
    pub(crate) details: &'a [Detail],
    pub(crate) shadows: Vec<&'a PluginInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) shadowed_by: Option<&'a PluginInfo>,
    /// What `remove` would match, if that is one artifact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) removal: Option<Resolution>,
    /// What the host calls an artifact.
    #[serde(skip)]
    pub(crate) noun: &'a str,
}

impl Report for Vec<Description<'_>> {
    fn names(&self) -> Vec<&str> {
        self.iter().map(|description| description.info.name()).collect()
    }

    fn lines(&self) -> Vec<String> {
        self.iter().map(Description::lines).collect::<Vec<_>>().join(&String::new())
    }
}

impl Description<'_> {
    fn lines(&self) -> Vec<String> {
        let Self { info, details, shadows, shadowed_by, removal, noun } = self;
        let builtin = info.is_builtin().to_string();
        let head = [
            ("Name", info.name()),
            ("Kind", info.kind()),
            ("Version", info.version().unwrap_or_default()),
            ("Built in", &builtin),
            ("Command", info.command().unwrap_or_default()),
        ];
        let holder = |found: &Resolution| {
            let doubt = if found.outcome() == Uncertain { " (uncertain)" } else { "" };
            format!("{noun} {}{doubt}", found.artifacts()[0].name())
        };
        let tail = [
            ("Shadows", shadows.iter().map(whereabouts).collect::<Vec<_>>().join("\n")),
            ("Shadowed by", shadowed_by.map(whereabouts).unwrap_or_default()),
            ("Held by", removal.iter().map(holder).collect()),
            ("Goes with", removal.iter().map(|found| found.companions().join("\n")).collect()),
        ];
        let details = details.iter().map(|detail| (&*detail.label, &*detail.text));
        block(
            head.into_iter()
                .chain(details)
                .chain(tail.iter().map(|(label, text)| (*label, &**text))),
        )
    }
}

/// A plugin, told apart from others of its name.
pub(crate) fn whereabouts(plugin: &impl Metadata) -> String {
    let version = plugin.version().map(|version| format!(" {version}")).unwrap_or_default();
    match plugin.command() {
        _ if plugin.is_builtin() => format!("the built-in `{}`{version}", plugin.name()),
        Some(command) => format!("`{}`{version} in {command}", plugin.name()),
        None => format!("`{}`{version}", plugin.name()),
    }
}

/// What `doctor` found.
#[derive(Serialize)]
#[serde(transparent)]
pub(crate) struct Diagnosis<'a> {
    problems: &'a [Problem],
    #[serde(skip)]
    paths: Vec<Cow<'a, str>>,
}

impl<'a> Diagnosis<'a> {
    pub(crate) fn new(problems: &'a [Problem]) -> Self {
        let paths = problems.iter().filter_map(Problem::path).map(|path| path.to_string_lossy());
        Self { problems, paths: paths.collect() }
    }
}

impl Report for Diagnosis<'_> {
    fn names(&self) -> Vec<&str> {
        self.paths.iter().map(AsRef::as_ref).collect()
    }

    fn lines(&self) -> Vec<String> {
        let lines = self.problems.iter().flat_map(|problem| {
            let weight = if problem.is_warning() { "warning" } else { "problem" };
            let remedy = Some(problem.remedy()).filter(|remedy| !remedy.is_empty());
            [format!("{weight}: {problem}")]
                .into_iter()
                .chain(remedy.map(|remedy| format!("  remedy: {remedy}")))
        });
        lines.chain(self.problems.is_empty().then(|| "no problems found".into())).collect()
    }
}
