//! Finds the controllers that a multicluster project runs on one cluster only.

use std::path::Path;

use plugin_core::Problem;

const PLUGIN: &str = "multicluster-runtime/v1-alpha";
const SKIP: &str = "// multicluster-runtime:skip";

/// A warning for each, if the project in `dir` has the plugin among its `marked` keys. A plugin such as
/// `deploy-image` runs without the rest of the layout, so its controllers are not converted.
pub(super) fn unconverted(dir: &Path, marked: &[String]) -> Vec<Problem> {
    let is_single = |file: &Path| {
        let text = plugin_host::read_text(file, 8 << 20).unwrap_or_default().unwrap_or_default();
        let builds = |line: &str| {
            line.contains(".NewControllerManagedBy(")
                || line.contains(" builder.ControllerManagedBy(")
        };
        !text.contains(SKIP)
            && text.lines().any(|line| !line.trim_start().starts_with("//") && builds(line))
    };
    let pattern =
        format!("{}/internal/controller/**/*.go", glob::Pattern::escape(&dir.to_string_lossy()));
    let files = marked.iter().any(|key| key == PLUGIN).then(|| glob::glob(&pattern).ok()).flatten();
    let warning = |file: &Path| {
        let remedy = format!(
            "convert it with `kubebuilder edit --plugins {PLUGIN}`, or put `{SKIP}` above its type"
        );
        Problem::warning(
            "this controller reconciles only the operator's own cluster, in a multicluster project",
            remedy,
        )
        .with_path(file)
    };
    let files = files
        .into_iter()
        .flatten()
        .flatten()
        .filter(|file| !file.to_string_lossy().ends_with("_test.go"));
    files.filter(|file| is_single(file)).map(|file| warning(&file)).collect()
}
