//! What the host has against a package that is about to be installed.

use plugin_core::{Error, Metadata, PluginInfo, Result};
use plugin_host::{Change, Host, Request};

use crate::Plugins;
use crate::target::is_command;

/// The check for `Installer::with_builtin_clashes`: given plugins, the names that are taken.
pub(super) fn of(
    own: Plugins,
    request: Request,
    force: bool,
) -> impl Fn(&[PluginInfo]) -> Result<Vec<String>> + Send + Sync + 'static {
    move |plugins| match own.host.as_deref().filter(|_| own.versioned_dir().is_some()) {
        Some(host) => {
            plugins.iter().try_for_each(|plugin| vet(host, &request, plugin, force))?;
            Ok(Vec::new())
        }
        None => builtins(&own, &request, plugins),
    }
}

fn vet(host: &dyn Host, request: &Request, plugin: &PluginInfo, force: bool) -> Result<()> {
    let key = format!("{}/{}", plugin.name(), plugin.version().unwrap_or_default());
    let blockers = host.plan(request, &Change::add(key))?.blockers;
    if blockers.is_empty() || force {
        return Ok(());
    }
    Err(Error::new(format!("{}; go on anyway with --force", blockers.join("; "))))
}

fn builtins(own: &Plugins, request: &Request, plugins: &[PluginInfo]) -> Result<Vec<String>> {
    let (commands, others): (Vec<_>, Vec<_>) = plugins.iter().partition(is_command);
    let commands: Vec<_> = commands.iter().map(|command| command.name().into()).collect();
    let mut taken = own.builtin_clashes(request, &commands)?;
    if let Some(host) = own.host.as_ref().filter(|_| !others.is_empty()) {
        let listed = host.plugins(request)?.plugins;
        let builtins = listed.iter().filter(|own| own.is_builtin() && !is_command(own));
        let names = builtins.map(|own| own.name().to_owned());
        taken.extend(names.filter(|own| others.iter().any(|other| other.name() == own)));
    }
    Ok(taken)
}
