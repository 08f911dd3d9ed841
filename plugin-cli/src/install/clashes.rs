//! What the host has against a package that is about to be installed.

use plugin_core::{Error, Metadata, PluginInfo, Result};
use plugin_host::{Change, Host, Request};

use crate::target::{Target, is_command};

/// The check for `Installer::with_builtin_clashes`: given plugins, the names that are taken.
pub(super) fn of(
    target: Target,
    force: bool,
) -> impl Fn(&[PluginInfo]) -> Result<Vec<String>> + Send + Sync + 'static {
    move |plugins| match target
        .program
        .host
        .as_deref()
        .filter(|_| target.program.versioned_dir().is_some())
    {
        Some(host) => {
            plugins
                .iter()
                .try_for_each(|plugin| check_blockers(host, &target.request, plugin, force))?;
            Ok(Vec::new())
        }
        None => builtins(&target, plugins),
    }
}

fn check_blockers(
    host: &dyn Host,
    request: &Request,
    plugin: &PluginInfo,
    force: bool,
) -> Result<()> {
    let key = format!("{}/{}", plugin.name(), plugin.version().unwrap_or_default());
    let blockers = host.plan(request, &Change::add(key))?.blockers;
    if blockers.is_empty() || force {
        return Ok(());
    }
    Err(Error::new(format!("{}; go on anyway with --force", blockers.join("; "))))
}

fn builtins(target: &Target, plugins: &[PluginInfo]) -> Result<Vec<String>> {
    let (commands, others): (Vec<_>, Vec<_>) = plugins.iter().partition(is_command);
    let commands: Vec<_> = commands.iter().map(|command| command.name().into()).collect();
    let mut taken = target.builtin_clashes(&commands)?;
    if let Some(host) = target.program.host.as_ref().filter(|_| !others.is_empty()) {
        let listed = host.plugins(&target.request)?.plugins;
        let builtins = listed.iter().filter(|own| own.is_builtin() && !is_command(own));
        let names = builtins.map(|own| own.name().to_owned());
        taken.extend(names.filter(|own| others.iter().any(|other| other.name() == own)));
    }
    Ok(taken)
}
