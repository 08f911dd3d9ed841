//! The results of `new` and `test`.

use plugin_cli_kit::{Check, Verdict};
use serde::Serialize;

use super::stdout::Report;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Started<'a> {
    pub(crate) name: &'a str,
    pub(crate) kind: &'a str,
    pub(crate) folder: String,
    pub(crate) files: Vec<String>,
    pub(crate) dry_run: bool,
}

impl Report for Started<'_> {
    fn names(&self) -> Vec<&str> {
        vec![self.name]
    }

    fn lines(&self) -> Vec<String> {
        let Self { kind, folder, files, dry_run, .. } = self;
        let verb = if *dry_run { "would write" } else { "wrote" };
        vec![
            format!("{verb} a {kind} plugin in {folder}"),
            format!("  its methods are in {}, and its README.md says what comes next", files[0]),
        ]
    }
}

#[derive(Serialize)]
pub(crate) struct Tested<'a>(pub(crate) &'a [Check]);

impl Report for Tested<'_> {
    fn names(&self) -> Vec<&str> {
        self.0.iter().map(|check| &*check.plugin).collect()
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for of_one in self.0.chunk_by(|a, b| a.plugin == b.plugin) {
            lines.push(of_one[0].plugin.clone());
            for Check { check, method, verdict, rule, details, .. } in of_one {
                let word = match verdict {
                    Verdict::Passed => "ok",
                    Verdict::Failed => "FAILED",
                    Verdict::Skipped => "skipped",
                };
                lines.push(format!(
                    "  {word:8}{method}{}{check}",
                    if method.is_empty() { "" } else { ": " }
                ));
                let rule = (*verdict == Verdict::Failed).then(|| format!("rule: {rule}"));
                lines.extend(
                    details
                        .iter()
                        .chain(&rule)
                        .flat_map(|it| it.lines())
                        .map(|line| format!("            {line}")),
                );
            }
        }
        lines
    }
}
