//! YAML within the limits, with errors in a user's words.

use std::collections::BTreeMap;

use plugin_core::{Error, Result, code};
use plugin_registry_input::too_deep;
use serde::de::DeserializeOwned;
use serde_saphyr::budget::BudgetBreach;

use crate::Limits;
use crate::files::invalid;

pub(crate) fn parse<T: DeserializeOwned>(text: &str, limits: &Limits) -> Result<T> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: limits.nesting,
            flow_nesting_limit: limits.nesting.saturating_add(1),
            max_aliases: limits.aliases,
            enforce_alias_anchor_ratio: false,
        },
        with_snippet: false,
        // serde refuses a repeated field itself, and the parser's own check costs a copy of each key.
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::PassThrough,
    };
    serde_saphyr::from_str_with_options(plugin_registry_input::one_yaml_document(text)?, options)
        .map_err(|error| {
            let said = error.to_string();
            let past =
                |what: String| Error::coded(code::LIMIT, format!("it is past the limit of {what}"));
            match error.budget_breach() {
                Some(BudgetBreach::Depth { .. }) => too_deep(limits.nesting),
                Some(BudgetBreach::Aliases { .. }) => past(format!("{} aliases", limits.aliases)),
                Some(_) => past("its values, counting what aliases expand to".into()),
                None if said.contains("recursion limit") => too_deep(limits.nesting),
                None => {
                    let empty = "cannot deserialize null into string; use Option<String>";
                    let has_tabs =
                        text.lines().any(|line| line.trim_start_matches(' ').starts_with('\t'));
                    let hint =
                        if has_tabs { "; YAML is indented with spaces, not tabs" } else { "" };
                    invalid(said.replace(empty, "a required field is empty") + hint)
                }
            }
        })
}

/// Every annotation of a manifest.
pub(super) fn annotations(manifest: &str, limits: &Limits) -> Result<BTreeMap<String, String>> {
    #[derive(Default, serde::Deserialize)]
    #[serde(default)]
    struct Annotated {
        metadata: Option<Box<Annotated>>,
        annotations: Option<BTreeMap<String, Option<String>>>,
    }

    let all =
        parse::<Annotated>(manifest, limits)?.metadata.and_then(|metadata| metadata.annotations);
    Ok(all.into_iter().flatten().map(|(key, value)| (key, value.unwrap_or_default())).collect())
}

/// The annotations whose names start with `prefix`.
pub(super) fn annotations_with(
    prefix: &str,
    manifest: &str,
    limits: &Limits,
) -> Result<BTreeMap<String, String>> {
    // A search parses every manifest, and most have none.
    let mut all =
        if manifest.contains(prefix) { annotations(manifest, limits)? } else { BTreeMap::new() };
    all.retain(|key, _| key.starts_with(prefix));
    Ok(all)
}
