use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use plugin_core::{CommandStyle, Result};
use plugin_host::{About, Host, Layout, Listing, Request, program};

#[derive(Default, plugin_core::Plugin)]
#[plugin(name = "cargo", description = "Cargo's built-in commands, and the cargo-* ones installed")]
pub(super) struct Cargo;

fn locate() -> Option<PathBuf> {
    program::locate("cargo").or_else(|| env::var_os("CARGO").map(Into::into))
}

impl Host for Cargo {
    fn about(&self) -> Result<About> {
        let mut layout = Layout::new("cargo").with_style(CommandStyle::Cargo);
        let home = env::var_os("CARGO_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let bin =
            home.or_else(|| Some(env::home_dir()?.join(".cargo"))).map(|home| home.join("bin"));
        // Cargo looks there first, unless the user has given it a place on PATH.
        let path = env::var_os("PATH").unwrap_or_default();
        layout.bin_dirs.extend(bin.filter(|bin| {
            bin.to_str().is_some() && env::split_paths(&path).all(|dir| dir != *bin)
        }));
        layout.env.extend(locate().map(|cargo| ("CARGO".into(), cargo.to_string_lossy().into())));
        Ok(About::new().with_layout(layout))
    }

    fn plugins(&self, _request: &Request) -> Result<Listing> {
        Ok(super::builtins::listing("cargo", locate().as_deref(), builtins))
    }
}

/// `cargo --list` describes `clippy` and `fmt` as it does its own commands, and under rustup their files
/// are cargo's own. So it is asked twice: once where it can find no external command.
fn builtins(cargo: &Path) -> Result<Vec<(String, String)>> {
    let list = || {
        let mut command = Command::new(cargo);
        command.args(["--list", "--color=never"]);
        command
    };
    let all = parse(&program::ask(&mut list())?);
    let nowhere = tempfile::tempdir()?;
    let alone = program::ask(list().env("PATH", nowhere.path()).env("CARGO_HOME", nowhere.path()));
    // A wrapper script may not run without its PATH.
    let alone = alone.map_or_else(|_| all.clone(), |text| parse(&text));
    let is_own = |(name, about): &(String, String)| {
        about.starts_with("alias:") || !about.is_empty() && alone.iter().any(|(own, _)| own == name)
    };
    Ok(all.into_iter().filter(is_own).collect())
}

fn parse(list: &str) -> Vec<(String, String)> {
    let rows = list
        .lines()
        .filter(|line| line.starts_with(' '))
        .map(str::trim)
        .filter(|row| !row.is_empty());
    rows.map(|row| row.split_once(' ').unwrap_or((row, "")))
        .map(|(name, about)| (name.into(), about.trim().into()))
        .collect()
}
