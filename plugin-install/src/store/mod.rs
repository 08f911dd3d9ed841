//! The store: packages that never change, and links to those in use.
//!
//! ```text
//! HOME/bin, HOME/plugins         the user's links
//! HOME/plugin-store/
//!   format                       the version of this layout
//!   packages/NAME/ID/            files/, receipt.json and digests.json
//!   grants/HASH.json             what the module at one link may do
//!   history/NAME.json            what `rollback` goes back to
//!   pins.json                    the packages that `upgrade` leaves alone
//!   roots.json                   the versioned folders that have links
//!   projects/HASH/               one project's links
//!   indexes.json, indexes/       the indexes, and clones of them
//!   tmp/                         what is being made or deleted
//! ```

mod digests;
mod links;
mod locked;
mod package;
mod versioned;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use plugin_core::{Result, code};
use plugin_registry::Home;
use plugin_registry_input::layout;
use tempfile::TempDir;

pub(crate) use self::digests::{Depth, write_digests};
pub(crate) use self::locked::Locked;
pub use self::package::Package;
pub(crate) use self::package::{Origin, Receipt};
pub(crate) use self::versioned::{seat, slot};
use crate::Observer;
use crate::files::{self, At, name_of};

#[derive(Clone)]
pub(crate) struct Store {
    /// Who is told of a long wait for another process.
    pub(crate) observer: Arc<dyn Observer>,
    pub(crate) home: Home,
    /// A folder that takes every link, and has the home hidden inside it.
    pub(crate) flat: Option<PathBuf>,
    /// A folder that takes every link, at `NAME/VERSION/NAME`.
    pub(crate) versioned: Option<PathBuf>,
}

/// A link into the store.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Link {
    pub(crate) path: PathBuf,
    pub(crate) name: String,
    pub(crate) id: String,
}

impl Link {
    pub(crate) fn seat(&self) -> String {
        seat(&self.name, &self.path)
    }

    /// Whether it is `HOST_complete-NAME`, which kubectl runs to complete the command's arguments.
    pub(crate) fn is_helper(&self) -> bool {
        let (file, own) = (name_of(&self.path), self.name.replace('-', "_"));
        file.split_once("_complete-").is_some_and(|(host, rest)| {
            !host.contains('-') && rest.replace('-', "_").starts_with(&own)
        })
    }
}

/// A scratch folder that is deleted when dropped, or by the next process if this one dies.
pub(crate) struct Stage {
    /// Locked while the folder is in use.
    _claim: Option<File>,
    dir: TempDir,
}

impl Stage {
    /// For a dry run, which leaves the store alone.
    pub(crate) fn elsewhere() -> Result<Self> {
        Ok(Self { dir: TempDir::new()?, _claim: None })
    }

    pub(crate) fn path(&self) -> &Path {
        self.dir.path()
    }
}

impl Store {
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.root().join("plugin-store").join(name)
    }

    pub(crate) fn user_dirs(&self) -> Vec<PathBuf> {
        match (&self.versioned, &self.flat) {
            (Some(root), _) => versioned::slots(root),
            (None, Some(dir)) => vec![dir.clone()],
            (None, None) => vec![self.home.plugins(), self.home.bin()],
        }
    }

    pub(crate) fn package_dir(&self, name: &str, id: &str) -> PathBuf {
        self.path("packages").join(name).join(id)
    }

    pub(crate) fn package(&self, name: &str, id: &str) -> Result<Option<Package>> {
        let dir = self.package_dir(name, id);
        let receipt: Option<Receipt> = unless_damaged(files::read_json(&dir.join("receipt.json")))?;
        let package = receipt.map(|receipt| Package { receipt, id: id.into(), dir, link: None });
        // One whose file was deleted by hand is installed afresh.
        Ok(package.filter(|package| package.file().is_file()))
    }

    /// Every version of the package `name` that the store has, whoever uses it.
    pub(crate) fn versions(&self, name: &str) -> Vec<Package> {
        let dirs = crate::catalog::check_package_name(name)
            .and_then(|()| files::children(&self.path("packages").join(name)));
        dirs.iter().flatten().filter_map(|dir| self.package(name, &name_of(dir)).ok()?).collect()
    }

    pub(crate) fn linked(&self, link: &Link) -> Result<Option<Package>> {
        Ok(self
            .package(&link.name, &link.id)?
            .map(|package| Package { link: Some(link.path.clone()), ..package }))
    }

    /// The link at `path`, if it is one of the store's.
    pub(crate) fn link(&self, path: &Path) -> Option<Link> {
        // The registry passes over hidden files, such as a link that a crash left before its rename.
        let target = layout::read_link(path).filter(|_| !name_of(path).starts_with('.'))?;
        let parts: Vec<_> = target.iter().map(|part| part.to_string_lossy()).collect();
        // Only the end is looked at, since the home may have several paths, or have been moved.
        let ours = parts
            .windows(5)
            .find(|run| run[0] == "plugin-store" && run[1] == "packages" && run[4] == "files")?;
        Some(Link { path: path.into(), name: ours[2].to_string(), id: ours[3].to_string() })
    }

    pub(crate) fn project_dir(&self, root: &Path) -> PathBuf {
        layout::project_links(self.home.root(), root)
    }

    /// The links to plugins in these folders.
    pub(crate) fn links(&self, dirs: &[PathBuf]) -> Result<Vec<Link>> {
        Ok(self.all_links(dirs)?.into_iter().filter(|link| !link.is_helper()).collect())
    }

    /// Those, and the links to their completion helpers.
    pub(crate) fn all_links(&self, dirs: &[PathBuf]) -> Result<Vec<Link>> {
        let paths = dirs.iter().map(|dir| files::children(dir)).collect::<Result<Vec<_>>>()?;
        Ok(paths.concat().iter().filter_map(|path| self.link(path)).collect())
    }

    /// The packages that the user had linked in this seat, latest first.
    pub(crate) fn history(&self, seat: &str) -> Result<Vec<String>> {
        Ok(unless_damaged(files::read_json::<locked::History>(&self.history_file(seat)))?
            .unwrap_or_default()
            .earlier)
    }

    fn history_file(&self, seat: &str) -> PathBuf {
        self.path("history").join(format!("{}.json", seat.replace('/', "@")))
    }

    /// Waits for other processes to let go of the store. Nothing slow is done while holding it.
    pub(crate) fn lock(&self) -> Result<Locked<'_>> {
        Locked::new(self)
    }

    /// A scratch folder on the store's volume, so that what is made in it is published by a rename.
    pub(crate) fn stage(&self) -> Result<Stage> {
        let tmp = self.path("tmp");
        let _locked = self.lock()?;
        for old in files::children(&tmp)? {
            let is_in_use =
                File::open(old.join("claim")).is_ok_and(|claim| claim.try_lock().is_err());
            if !is_in_use {
                // It may be going already, in a process that has just finished with it.
                let _ = files::remove(&old);
            }
        }
        let dir = tempfile::Builder::new().prefix("").rand_bytes(10).tempdir_in(&tmp).at(&tmp)?;
        files::set_mode(dir.path(), 0o700).at(dir.path())?;
        let claim = lock_file(&dir.path().join("claim"), &())?;
        Ok(Stage { dir, _claim: Some(claim) })
    }

    /// Every package that is published, as a name and an id.
    fn published(&self) -> Result<Vec<(String, String)>> {
        let mut found = Vec::new();
        for dir in files::children(&self.path("packages"))? {
            found.extend(files::children(&dir)?.iter().map(|id| (name_of(&dir), name_of(id))));
        }
        Ok(found)
    }
}

/// A damaged record is as good as none, so that it holds up no other package and can be made again.
fn unless_damaged<T>(read: Result<Option<T>>) -> Result<Option<T>> {
    read.or_else(|error| if error.code() == Some(code::INVALID) { Ok(None) } else { Err(error) })
}

/// Waits for a lock that the system lets go of when the process ends, however it ends.
pub(crate) fn lock_file(path: &Path, observer: &dyn Observer) -> Result<File> {
    let file =
        files::create(path, 0o600).or_else(|_| File::options().write(true).open(path)).at(path)?;
    wait_for_lock(&file, path, observer).map(|()| file)
}

/// Locks `file`, and tells the user if that takes long.
pub(crate) fn wait_for_lock(file: &File, path: &Path, observer: &dyn Observer) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(2) {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
            locked => return locked.map_err(std::io::Error::from).at(path),
        }
    }
    observer.warn(&format!("waiting for another process to let go of {}", path.display()));
    file.lock().at(path)
}
