//! The installer and the project of a target.

use std::env;
use std::path::Path;
use std::time::Duration;

use plugin_core::{Error, Result};
use plugin_host::Declared;
use plugin_install::{Installer, Limits, Project};

use super::clashes;
use super::terminal::Terminal;
use crate::args::Options;
use crate::target::Target;

/// With `--dir`, the first folder takes the place of the user's own.
pub(crate) fn installer(target: &Target, options: &Options) -> Result<Installer> {
    let Target { program, request, folders, .. } = target;
    let builder = folders.as_ref().or(program.builder.as_ref());
    let builder = builder.ok_or_else(|| Error::new("the host keeps no plugins on this machine"))?;
    let mut installer = Installer::new(builder)?
        .with_force(options.force)
        .with_observer(Terminal::new(options.yes, program.command()))
        .with_builtin_clashes(clashes::of(target.clone(), options.force));
    if let Some(index) = program.about.layout.as_ref().and_then(|own| own.default_index.as_ref()) {
        installer = installer.with_default_index(index);
    }
    for key in program.about.layout.iter().flat_map(|own| &own.default_index_keys) {
        installer = installer.with_default_index_key(
            key.parse().map_err(|error: Error| error.at("the key of the host's default index"))?,
        );
    }
    if let Some(seconds) =
        env::var("PLUGCTL_TIMEOUT").ok().and_then(|seconds| seconds.parse::<u32>().ok())
    {
        installer = installer.with_limits(
            Limits::default().with_stall_timeout(Duration::from_secs(seconds.max(1).into())),
        );
    }
    if let Some(mirror) = env::var_os("PLUGCTL_MIRROR").filter(|mirror| !mirror.is_empty()) {
        // A relative path would be a folder of whichever project the user is in.
        let mirror = mirror
            .into_string()
            .ok()
            .filter(|mirror| mirror.contains("://") || Path::new(mirror).is_absolute());
        installer = installer.with_mirror(mirror.ok_or_else(|| {
            Error::new("PLUGCTL_MIRROR must be an absolute path in UTF-8, or a URL")
        })?);
    }
    let installer = program.install.adjustments.iter().fold(installer, |own, adjust| adjust(own));
    Ok(match (program.versioned_dir(), request.dirs().first()) {
        (Some(own), dir) => installer.with_versioned_dir(dir.map_or(own, |dir| dir)),
        (None, Some(dir)) => installer.with_dir(dir),
        (None, None) => installer,
    })
}

/// What the user has typed after `--mirror`, as a URL or an absolute path.
pub(crate) fn mirror(typed: &str) -> String {
    if typed.contains("://") {
        typed.into()
    } else {
        plugin_registry_input::absolute(Path::new(typed)).to_string_lossy().into()
    }
}

/// The nearer of the project with a `plugins.toml` and the one that the host knows of.
pub(crate) fn project(target: &Target, installer: &Installer) -> Result<Option<Project>> {
    let Target { program, request, .. } = target;
    if let Some(project) = &program.install.project {
        return Ok(Some(project.clone()));
    }
    let file = program.builder.as_ref().and_then(|builder| builder.host_settings().project_root());
    let declared = program.host.as_ref().map(|host| host.declared(request)).transpose()?.flatten();
    let is_nearer = |own: &Declared| file.as_ref().is_none_or(|file| own.root.starts_with(file));
    let Some(declared) = declared.filter(is_nearer) else { return installer.project() };
    let mut project = installer.project_in(&declared.root)?;
    for key in &declared.keys {
        project.imply(key.parse()?);
    }
    Ok(Some(project))
}

/// As [`project`], but another host's project counts as none. It is no reason for this host not to run.
pub(crate) fn own_project(target: &Target, installer: &Installer) -> Result<Option<Project>> {
    match project(target, installer) {
        Err(error) if error.code() == Some(plugin_install::code::OTHER_HOST) => Ok(None),
        project => project,
    }
}
