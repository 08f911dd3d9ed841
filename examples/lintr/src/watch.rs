//! `check --watch`: checks again whenever a file or a rule changes.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use lintr_interface::Rule;
use plugin_core::{Metadata, Result};
use plugin_registry::{Builder, Reloading};

use crate::config::Config;
use crate::lint::{Sources, lint, report};

const INTERVAL: Duration = Duration::from_millis(200);

/// It runs until the program is ended. A change to `lintr.toml` loads the rules anew.
pub async fn watch(builder: Builder, paths: Vec<PathBuf>) -> Result<bool> {
    let (mut rules, mut configured, mut checked) = (Vec::new(), None, None);
    loop {
        let config = Some(modified(Config::path(&builder)));
        if config != configured {
            match reloading_rules(&builder) {
                Ok(new) => (rules, checked) = (new, None),
                Err(error) if configured.is_none() => return Err(error),
                Err(error) => report(&error),
            }
            configured = config;
        }
        // A file may be missing for a moment while an editor saves it.
        let sources = Sources::find(&paths);
        let files: Vec<_> = sources
            .iter()
            .flat_map(|it| it.paths())
            .map(|it| (it.to_owned(), modified(it.into())))
            .collect();
        let state = Some((files, rules.iter().map(Reloading::reloads).sum::<u64>()));
        if state != checked {
            checked = state;
            match sources {
                Ok(sources) => {
                    _ = lint(&rules.iter().map(Reloading::current).collect::<Vec<_>>(), &sources)
                        .await
                }
                Err(error) => report(&error),
            }
            eprintln!("waiting for changes");
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

fn modified(path: PathBuf) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

fn reloading_rules(builder: &Builder) -> Result<Vec<Reloading<dyn Rule>>> {
    let (registry, config) = (builder.build(), Config::read(builder)?);
    let entries = registry
        .entries()
        .iter()
        .filter(|it| it.implements::<dyn Rule>() && registry.shadowed_by(it).is_none());
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_key(|&entry| entry.name());
    config.check_names(&entries)?;
    let rules = entries.iter().map(|entry| builder.reloading_with(entry.name(), &config.of(entry)));
    Ok(rules.filter_map(|rule| rule.inspect_err(report).ok()).collect())
}
