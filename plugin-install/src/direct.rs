//! Packages with no index: a local file or folder, or a URL. Their name and their plugin's file are
//! worked out from what they hold.

use std::path::{Path, PathBuf};

use plugin_core::{Delivery, Kind, Metadata, PluginInfo, Result};
use plugin_registry_input::layout::fold_case;
use plugin_registry_input::without_secrets;

use crate::catalog::{Annotations, check_package_name};
use crate::files::{self, At, invalid, name_of};
use crate::payload::{self, Unpacked};
use crate::staging::{last_segment, package_id};
use crate::store::{Origin, Receipt};
use crate::{Installer, Package};

impl Installer {
    /// The receipt of a download, as far as its URL tells.
    pub(crate) fn direct_draft(&self, uri: &str, sha256: &str) -> Receipt {
        let file = last_segment(uri);
        let stem = payload::without_archive_ending(&file);
        Receipt {
            name: self.typed_name(stem).replace(' ', "-"),
            version: None,
            origin: Origin::Direct,
            uri: without_secrets(uri).into(),
            sha256: sha256.into(),
            file,
            delivery: Delivery::Command,
            plugins: Vec::new(),
            interfaces: Vec::new(),
            caveats: String::new(),
            wants: Vec::new(),
            has_digests: false,
            signer: None,
        }
    }

    /// `kubectl-view_secret.sh` is the command `view-secret`, and `kubectl-foo-bar` is `foo bar`.
    fn typed_name(&self, file: &str) -> String {
        let file = &*fold_case(file.as_ref()).to_string_lossy().into_owned();
        let stem = [".exe", ".cmd", ".bat", ".sh", ".py"]
            .iter()
            .find_map(|end| file.strip_suffix(end))
            .unwrap_or(file);
        match stem.strip_prefix(&format!("{}-", self.settings.host())) {
            Some(rest) => self.settings.command_style().typed_name(rest),
            None => stem.into(),
        }
    }

    /// Makes a package in the folder `scratch`. `uri` is a URL, or an absolute path. `check` may refuse a single file once it
    /// is at `scratch/download`, before it is unpacked.
    pub(crate) fn prepare_direct(
        &self,
        uri: &str,
        sha256: Option<&str>,
        scratch: &Path,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<Package> {
        let dir = scratch.join("package");
        let (sha256, bin) = self.gather(uri, sha256, scratch, &dir.join("files"), check)?;
        let mut draft = self.direct_draft(uri, &sha256);
        let typed = self.typed_name(&name_of(&bin));
        (draft.name, draft.plugins) =
            (typed.replace(' ', "-"), vec![PluginInfo::new(typed, Kind::COMMAND.as_str())]);
        let mut receipt = self.inspect(&dir, &bin, draft, &Annotations::default())?;
        if let Some(first) =
            receipt.plugins.first().filter(|_| receipt.delivery != Delivery::Command)
        {
            receipt.name = first.name().rsplit('/').next().unwrap_or_default().into();
        }
        check_package_name(&receipt.name)?;
        let id = package_id(receipt.version.as_ref(), &(&sha256, &receipt.file));
        Ok(Package { receipt, id, dir, link: None })
    }

    /// Fills `root`, and returns a checksum of the contents and the plugin's file.
    fn gather(
        &self,
        uri: &str,
        sha256: Option<&str>,
        scratch: &Path,
        root: &Path,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<(String, PathBuf)> {
        let (path, name, download) = (Path::new(uri), last_segment(uri), scratch.join("download"));
        let fetcher = self.fetcher(&name);
        let script = || {
            self.plugins_in(path)
                .map(|entries| entries.into_iter().next().filter(|entry| entry.files().len() > 1))
        };
        if payload::is_local(uri) && path.is_dir() {
            payload::copy_folder(path, root, &self.limits, |_| true)?;
        } else if let Some(entry) = (payload::is_local(uri) && name_has_sidecar(path))
            .then(script)
            .transpose()
            .map_err(|problem| invalid(format_args!("{problem:#}")))?
        {
            let entry = entry.ok_or_else(|| {
                invalid("its script is not named like it; name the folder that holds both")
            })?;
            files::make_dirs(root).at(root)?;
            for file in entry.files() {
                let (copy, expected) = (root.join(name_of(file)), sha256.filter(|_| file == path));
                fetcher.fetch(files::path_text(file)?, scratch, expected, &copy)?;
                file.metadata()
                    .and_then(|about| files::set_mode(&copy, files::mode(&about)))
                    .at(&copy)?;
            }
        } else {
            let sha256 = fetcher.fetch(uri, scratch, sha256, &download)?;
            check()?;
            let bare = payload::without_compression_ending(&name);
            return match payload::unpack(&download, root, bare, &self.limits)? {
                Unpacked::Bare if bare.ends_with(".wasm") => Ok((sha256, bare.into())),
                Unpacked::Bare => check_program(&root.join(bare)).map(|()| (sha256, bare.into())),
                Unpacked::Archive => Ok((sha256, self.find_plugin(root)?)),
            };
        }
        let mut sums = Vec::new();
        for file in files::descendants(root)?.iter().filter(|file| file.is_file()) {
            let sum = files::sha256(file)?;
            sums.push((
                file.strip_prefix(root).unwrap_or(file).to_string_lossy().into_owned(),
                sum,
            ));
        }
        Ok((files::digest(&sums), self.find_plugin(root)?))
    }

    /// The one file with a manifest; else the one `HOST-*` program; else the one executable.
    fn find_plugin(&self, root: &Path) -> Result<PathBuf> {
        let is_junk = |path: &Path| {
            name_of(path).starts_with('.') || path.iter().any(|part| part == "__MACOSX")
        };
        let mut all = files::descendants(root)?;
        all.retain(|path| path.is_file() && !path.is_symlink() && !is_junk(path));
        let is_program = |path: &&PathBuf| check_program(path).is_ok();
        let has_manifest = |path: &&PathBuf| {
            name_of(path).ends_with(".plugin.toml")
                || !name_has_sidecar(path)
                    && self.plugins_in(path).is_ok_and(|entries| !entries.is_empty())
        };
        let is_named = |path: &&PathBuf| {
            name_of(path).starts_with(&format!("{}-", self.settings.host())) && is_program(path)
        };
        let runs = |path: &&PathBuf| {
            path.metadata().is_ok_and(|about| files::mode(&about) & 0o111 != 0) && is_program(path)
        };
        let tests: [&dyn Fn(&&PathBuf) -> bool; 4] = [&has_manifest, &is_named, &runs, &is_program];
        let found = tests
            .iter()
            .map(|test| all.iter().filter(test).collect::<Vec<_>>())
            .find(|found| !found.is_empty());
        let found: Vec<_> = found
            .into_iter()
            .flatten()
            .map(|path| path.strip_prefix(root).unwrap_or(path))
            .collect();
        match found[..] {
            [only] => Ok(only.into()),
            [] => Err(invalid(
                "it holds no library, program or script; if it is source, build it first",
            )),
            _ => {
                let names = found
                    .iter()
                    .take(10)
                    .map(|path| path.to_string_lossy())
                    .collect::<Vec<_>>()
                    .join(", ");
                Err(invalid(format_args!(
                    "it holds several plugins or programs ({names}); name one of them, or a manifest that has its `bin`"
                )))
            }
        }
    }
}

fn name_has_sidecar(path: &Path) -> bool {
    let name = name_of(path);
    name.ends_with(".plugin.toml")
        || !name.ends_with(".wasm") && path.with_extension("plugin.toml").is_file()
}

/// With no manifest to vouch for it, a file must at least start as programs do.
fn check_program(path: &Path) -> Result<()> {
    let is_script = |end: &str| {
        cfg!(windows) && path.extension().is_some_and(|it| it.eq_ignore_ascii_case(end))
    };
    match ["cmd", "bat", "py"].into_iter().any(is_script)
        || files::starts_with(path, &[&[b"#!".as_slice()], files::BINARIES].concat())?
    {
        true => Ok(()),
        false if payload::is_web_page(path) => Err(invalid(
            "it is a web page, not an archive or a program; it may be one that asks to sign in",
        )),
        false => Err(invalid(
            "it is not an archive, a library, a program, or a script that starts with `#!`",
        )),
    }
}
