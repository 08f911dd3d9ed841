//! A server's plugins, with BUILTIN and COMMAND from the best evidence there is.

use std::thread;
use std::time::{Duration, Instant};

use plugin_core::{Error, Metadata, PluginInfo, Problem, Result};
use plugin_host::{Listed, Listing};
use serde_json::{Value, json};

use crate::builtins::{self, NEWEST};
use crate::cluster::{Cluster, Resource, items, text};
use crate::deployment::Deployment;
use crate::log::{self, Registration};
use crate::settings::Settings;

const REQUEST: Resource = Resource("velero.io", "ServerStatusRequest");

/// Velero's own interval between looks. The first looks come sooner.
const INTERVAL: Duration = Duration::from_millis(250);

pub(crate) fn list(cluster: &Cluster) -> Result<Listing> {
    let Some(status) = ask(cluster)? else { return unanswered(cluster) };
    let (version, plugins) = (text(&status, "/serverVersion"), items(&status, "/plugins"));
    let mut plugins: Vec<PluginInfo> = serde_json::from_value(plugins.into())
        .map_err(|error| Error::new(format!("the server's list is malformed: {error}")))?;
    // Since 1.11 the server lists each V1 action twice.
    plugins
        .sort_by(|a, b| (a.kind(), a.name(), a.command()).cmp(&(b.kind(), b.name(), b.command())));
    plugins.dedup();
    let with = |info: PluginInfo, evidence: &str| {
        Listed::from(info).with_detail("Evidence", evidence).with_detail("Server", version)
    };
    if plugins.iter().any(|plugin| plugin.is_builtin() || plugin.command().is_some()) {
        return Ok(plugins
            .into_iter()
            .map(|plugin| with(plugin, "the server's own fields"))
            .collect());
    }

    let mut listing = Listing::default();
    let logged = Deployment::find(cluster)
        .and_then(|deployment| Ok((log::read(cluster, &deployment)?, deployment)));
    let release = builtins::release(version);
    let mut guessed = 0;
    for plugin in plugins {
        // A name that is both built in and external has two lines, and built-ins come first.
        let line = logged.iter().find_map(|(lines, deployment)| {
            let line = lines
                .iter()
                .find(|line| line.name == plugin.name() && line.kind == plugin.kind())?;
            Some((&line.command, deployment.is_server(&line.command)))
        });
        listing.plugins.push(match line {
            Some((command, is_builtin)) => {
                with(plugin.with_command(command).with_builtin(is_builtin), "the server's log")
            }
            None => {
                guessed += 1;
                let is_builtin =
                    builtins::is_builtin(plugin.name(), plugin.kind(), release.unwrap_or(NEWEST));
                with(
                    plugin.with_builtin(is_builtin),
                    "the table of built-ins for the server's version",
                )
            }
        });
    }
    if let (Err(error), 1..) = (&logged, guessed) {
        let remedy = "until then COMMAND is unknown, and BUILTIN comes from a table";
        listing.problems.push(Problem::warning(
            format_args!("the server's log can't be read: {error}"),
            remedy,
        ));
    }
    if guessed > 0 && release.is_none_or(|release| release > NEWEST) {
        let (major, minor) = NEWEST;
        let cause = format!(
            "BUILTIN is a best guess: the server is `{version}`, and the table of built-ins ends at {major}.{minor}"
        );
        listing.problems.push(Problem::warning(
            cause,
            "upgrade plugctl-velero, or let it read the server's log from its start",
        ));
    }
    Ok(listing)
}

/// The status of a new `ServerStatusRequest`. The server deletes it later, as it does for Velero's own.
/// `None` if it does not answer in time.
fn ask(cluster: &Cluster) -> Result<Option<Value>> {
    let request = json!({"apiVersion": "velero.io/v1", "kind": REQUEST.1, "metadata": {"generateName": "velero-cli-"}, "spec": {}});
    let (started, timeout) = (Instant::now(), cluster.settings.timeout);
    let created = cluster.create(REQUEST, request)?;
    let (mut pause, mut failure) = (INTERVAL / 16, None);
    while let Some(left) = timeout.checked_sub(started.elapsed()) {
        thread::sleep(pause.min(left));
        pause = INTERVAL.min(pause * 2);
        match cluster.get(REQUEST, text(&created, "/metadata/name")) {
            Ok(mut request) if text(&request, "/status/phase") == "Processed" => {
                return Ok(Some(request["status"].take()));
            }
            looked => failure = looked.err(),
        }
    }
    failure.map_or(Ok(None), Err)
}

/// A server that is down is listed from its Deployment. One that runs may only be slow, and has the better list.
fn unanswered(cluster: &Cluster) -> Result<Listing> {
    let Settings { namespace, timeout, .. } = &cluster.settings;
    let cause = format!("the Velero server in `{namespace}` did not answer within {timeout:?}");
    let deployment = Deployment::find(cluster).ok();
    let lines = deployment.as_ref().and_then(|it| log::read(cluster, it).ok()).unwrap_or_default();
    let help = clash(&lines).unwrap_or("check that it runs, or raise --timeout".into());
    let Some(deployment) = deployment.filter(|it| !it.is_up()) else {
        return Err(Error::new(format!("{cause}; {help}")));
    };
    let mut listing = without_server(&deployment);
    let external = lines.iter().filter(|line| !deployment.is_server(&line.command));
    listing.plugins.extend(external.map(|line| {
        Listed::from(PluginInfo::new(&line.name, &line.kind).with_command(&line.command))
            .with_detail("Evidence", "the log of the server's last run")
    }));
    listing
        .problems
        .push(Problem::new(format_args!("{cause}, so this list comes from its Deployment"), help));
    Ok(listing)
}

/// The built-ins of the server's release, and a row for each plugin container.
pub(crate) fn without_server(deployment: &Deployment) -> Listing {
    let (release, (major, minor)) = (deployment.release(), NEWEST);
    let builtin = |(name, kind)| {
        Listed::from(PluginInfo::new(name, kind).with_builtin(true))
            .with_detail("Evidence", "the table of built-ins for the image's version")
    };
    let mut listing: Listing = builtins::all(release.unwrap_or(NEWEST)).map(builtin).collect();
    for container in deployment.artifacts().iter().filter(|it| it.commands().is_none()) {
        let mut row = Listed::from(
            PluginInfo::new(container.name(), "InitContainer")
                .with_command(container.image().unwrap_or_default()),
        );
        row.is_artifact = true;
        listing.plugins.push(row);
    }
    listing.problems.extend(match release {
        None => Some(Problem::warning(format_args!("the built-ins are a best guess: they are those of {major}.{minor}, since the server's image has no version here"), "give the image a tag such as v1.16.0")),
        Some(newer) if newer > NEWEST => Some(Problem::warning(format_args!("the built-ins are a best guess: their table ends at {major}.{minor}"), "upgrade plugctl-velero")),
        Some(_) => None,
    });
    listing
}

/// A server logs a repeated pair, and then stops.
fn clash(lines: &[Registration]) -> Option<String> {
    let (last, earlier) = lines.split_last()?;
    let first = earlier.iter().find(|line| line.name == last.name && line.kind == last.kind)?;
    Some(format!(
        "it can't start, because {} and {} both register `{}`: take one out with `remove --container NAME`",
        first.command, last.command, last.name,
    ))
}
