//! Which host the command line is about. A host declares flags, so this is read before the rest.

use std::ffi::OsString;
use std::path::PathBuf;

use plugin_cli::{Plugins, Project};
use plugin_core::{Error, Metadata, Printable, Result, code};
use plugin_host::Host;
use plugin_registry::{Builder, Home, Origin, Registry};

/// The commands that work on a host that has no plugin yet.
const STARTERS: &[&str] = &["add", "index", "search", "sync", "describe", "completions", "help"];

/// The rest of plugctl's own commands. Any other word starts a command plugin's arguments.
const OTHERS: &[&str] =
    &["get", "list", "remove", "resolve", "call", "doctor", "upgrade", "rollback"];

/// The commands that came after release 0.1. Each gives way to a command plugin of its name.
const NEWER: &[&str] =
    &["env", "gc", "import", "new", "pin", "push", "schema", "test", "unpin", "vendor"];

/// plugctl's flags that take no value.
const SWITCHES: &[&str] = &["--dry-run", "--yes", "-y", "--force", "--own"];

/// With the feature `wasm`, it runs modules.
fn builder(host: &str) -> Builder {
    let builder = Registry::builder(host);
    #[cfg(feature = "wasm")]
    let builder = builder.sandbox(plugin_wasm::Sandbox::new());
    builder
}

#[derive(Default)]
pub(crate) struct Selection {
    host: Option<String>,
    dirs: Vec<PathBuf>,
    needs_plugins: bool,
    /// Whether `host` is that of the project's file.
    is_from_project: bool,
}

impl Selection {
    pub(crate) fn read(args: &[OsString]) -> Self {
        let mut selection = Self { needs_plugins: true, ..Self::default() };
        let (mut has_command, mut after_flag, mut is_about_project) = (false, false, false);
        let has_own = args.iter().any(|arg| arg == "--own");
        let is_ours = |word: &str| {
            has_own
                || !NEWER.contains(&word)
                || Registry::builder("plugctl")
                    .standard_dirs()
                    .find_command(&[word.into()])
                    .is_none()
        };
        let mut args = args.iter().skip(1);
        while let Some(arg) = args.next() {
            let text = arg.to_string_lossy();
            let (flag, value) =
                text.split_once('=').map_or((&*text, None), |(flag, value)| (flag, Some(value)));
            let mut value = || value.map(OsString::from).or_else(|| args.next().cloned());
            is_about_project |= flag == "--project"
                || !has_command && ["sync", "vendor"].contains(&flag) && is_ours(flag);
            match flag {
                "--" => break,
                "--host" => selection.host = value().map(|name| name.to_string_lossy().into()),
                "--dir" => selection.dirs.extend(value().map(PathBuf::from)),
                "--kind" | "--output" | "-o" => drop(value()),
                "--help" | "-h" | "--version" | "-V" | "--from" => selection.needs_plugins = false,
                _ if text.starts_with('-') => {
                    after_flag = !text.contains('=') && !SWITCHES.contains(&flag);
                    continue;
                }
                _ if has_command => {}
                _ if STARTERS.contains(&flag) => {
                    (has_command, selection.needs_plugins) = (true, false)
                }
                _ if NEWER.contains(&flag) && selection.host.is_some() => {
                    selection.needs_plugins = false;
                    break;
                }
                _ if NEWER.contains(&flag) && is_ours(flag) => {
                    (has_command, selection.needs_plugins) = (true, false)
                }
                _ if OTHERS.contains(&flag) => has_command = true,
                // It may be the value of a flag that the host has yet to declare.
                _ if after_flag => {}
                _ => break,
            }
            after_flag = false;
        }
        if is_about_project && selection.host.is_none() {
            selection.host =
                std::env::current_dir().ok().and_then(|dir| Project::host_around(&dir));
            selection.is_from_project = true;
        }
        selection
    }

    pub(crate) fn open(&self) -> Result<Plugins> {
        let own =
            builder("plugctl").host_version(env!("CARGO_PKG_VERSION")).interface::<dyn Host>();
        let Some(name) = self.host.as_deref().filter(|name| *name != "plugctl") else {
            return Ok(Plugins::new(own.standard_dirs()));
        };
        // Nothing displaces a built-in, so those need no folder read.
        if let Ok(builtin) = own.build().find::<dyn Host>(name) {
            return Plugins::of_host(builtin.load()?);
        }
        // A host that was installed beside plugctl is found even when that folder is not on PATH.
        let beside = std::env::current_exe().ok().and_then(|own| Some(own.parent()?.to_owned()));
        let hosts = self.dirs.iter().fold(own, Builder::dir).standard_dirs();
        let hosts = beside.into_iter().fold(hosts, Builder::bin_dir).build();
        match hosts.find::<dyn Host>(name) {
            Ok(host) => Plugins::of_host(host.load()?),
            Err(error) if hosts.find_where(name, |entry| entry.kind() == "Host").is_ok() => {
                Err(error)
            }
            Err(error) if error.code() == Some(code::AMBIGUOUS) => Err(error),
            Err(_) => self.app(name, &hosts),
        }
    }

    /// Any other name is an app that keeps its plugins in the standard folders.
    fn app(&self, name: &str, hosts: &Registry) -> Result<Plugins> {
        let place =
            if self.is_from_project { "`host` in the project's plugins.toml" } else { "--host" };
        let home = Home::of(name).map_err(|error| error.with_code(code::INVALID).at(place))?;
        let app = builder(name).without_builtins().standard_dirs();
        let has_folder = || {
            home.root().join("plugin-store").exists()
                || app
                    .dirs()
                    .iter()
                    .any(|(folder, origin)| *origin != Origin::Path && folder.exists())
        };
        if !self.needs_plugins
            || !self.dirs.is_empty()
            || has_folder()
            || !app.build().entries().is_empty()
        {
            return Ok(Plugins::new(app));
        }
        let mut known: Vec<_> = hosts
            .entries()
            .iter()
            .filter(|entry| entry.kind() == "Host")
            .map(Metadata::name)
            .collect();
        known.sort_unstable();
        known.dedup();
        let mut message = format!(
            "`{name}` is no known host, and has no plugin folder or plugin; the known hosts are {}",
            known.join(", "),
        );
        if let Some(close) = plugin_resolve::suggest(name, known).first() {
            message += &format!("\ndid you mean `{close}`?");
        }
        hosts.problems().iter().for_each(|problem| {
            message += &format!("\n{}", Printable(format_args!("{problem:#}")))
        });
        Err(Error::coded(code::NOT_FOUND, message))
    }
}
