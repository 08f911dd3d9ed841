//! Asks Cargo where the interface's crate is, and where the crates that it depends on are.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use plugin_core::{Error, Result};
use serde_json::Value;

use crate::text::quoted;

/// The crates that an interface's crate is built with.
pub(super) struct Crates {
    packages: Vec<Value>,
    interface: String,
    /// The interface's line in `[dependencies]`, after the `=`.
    location: String,
}

impl Crates {
    /// `location` is a folder, a git URL, or a version.
    pub(super) fn find(package: &str, location: &str) -> Result<Self> {
        let location = match Path::new(location).canonicalize() {
            Ok(folder) => format!("{{ path = {} }}", quoted(&folder.to_string_lossy())),
            Err(_) if location.contains("://") => format!("{{ git = {} }}", quoted(location)),
            Err(_) if plugin_core_wire::lenient_version(location).is_some() => quoted(location),
            Err(error) => {
                return Err(Error::new(format!(
                    "the interface's crate is not at {location}: {error}; give its folder, git URL or version with --interface-crate"
                )));
            }
        };
        let scratch = tempfile::tempdir()?;
        let manifest = format!(
            "[workspace]\n[package]\nname = \"new-plugin-probe\"\n[lib]\npath = \"lib.rs\"\n[dependencies]\n{} = {location}\n",
            quoted(package)
        );
        fs::write(scratch.path().join("Cargo.toml"), manifest)?;
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo
            .args(["metadata", "--quiet", "--format-version=1", "--manifest-path"])
            .arg(scratch.path().join("Cargo.toml"));
        let output = cargo.output().map_err(|error| {
            Error::new(format!("a Rust plugin needs cargo, which can't be run: {error}"))
        })?;
        let mut metadata: Value = serde_json::from_slice(&output.stdout).map_err(|_| {
            let cause = String::from_utf8_lossy(&output.stderr);
            Error::new(format!("cargo can't find `{package}`; give its folder, git URL or version with --interface-crate\n{}", cause.trim()))
        })?;
        Ok(Self {
            packages: serde_json::from_value(metadata["packages"].take()).unwrap_or_default(),
            interface: package.into(),
            location,
        })
    }

    /// The package whose library has this name, and that library.
    fn library(&self, name: &str) -> Option<(&Value, &Value)> {
        let libraries =
            self.packages.iter().filter_map(|package| Some((package, package["targets"].get(0)?)));
        libraries.rev().find(|(_, target)| {
            target["name"].as_str().is_some_and(|it| it.replace('-', "_") == name)
        })
    }

    /// The line of `[dependencies]` that brings the very same crate.
    pub(super) fn dependency(&self, library: &str) -> Option<String> {
        let (package, _) = self.library(library)?;
        let (name, source) = (package["name"].as_str()?, package["source"].as_str());
        let location = match source.map(|source| source.strip_prefix("git+")) {
            _ if name == self.interface => self.location.clone(),
            None => format!(
                "{{ path = {} }}",
                quoted(&Path::new(package["manifest_path"].as_str()?).parent()?.to_string_lossy())
            ),
            Some(None) => quoted(package["version"].as_str()?),
            Some(Some(url)) => {
                let mut parts = url.split('#').next()?.split('?');
                let (url, reference) =
                    (parts.next()?, parts.next().and_then(|it| it.split_once('=')));
                format!(
                    "{{ git = {}{} }}",
                    quoted(url),
                    reference
                        .map(|(key, value)| format!(", {key} = {}", quoted(value)))
                        .unwrap_or_default()
                )
            }
        };
        Some(format!("{name} = {location}"))
    }

    /// From the path where a type is defined to one that can be imported. What is in a private module is taken to
    /// be exported by the module round it.
    pub(super) fn public_path(&self, path: &str) -> String {
        let parts: Vec<_> = path.split("::").collect();
        let [library, modules @ .., name] = &parts[..] else { return path.into() };
        if ["alloc", "core", "std"].contains(library) {
            return format!("std::{}::{name}", modules.first().unwrap_or(&""));
        }
        let mut file = PathBuf::from(
            self.library(library)
                .and_then(|(_, target)| target["src_path"].as_str())
                .unwrap_or_default(),
        );
        let (mut folder, mut public) = (file.with_file_name(""), vec![*library]);
        for module in modules {
            let source = fs::read_to_string(&file).unwrap_or_default();
            if ![";", " "].iter().any(|end| source.contains(&format!("pub mod {module}{end}"))) {
                break;
            }
            folder.push(module);
            file = [folder.with_extension("rs"), folder.join("mod.rs")]
                .into_iter()
                .find(|it| it.is_file())
                .unwrap_or(file);
            public.push(module);
        }
        format!("{}::{name}", public.join("::"))
    }
}
