//! The files that stay closed even inside a granted folder.
//!
//! WASI knows only folders that can be written and folders that can't. So before a module opens or changes a file,
//! this works out the file's real path, through every link and `..`, and judges that. To do so it keeps the path of
//! each open folder, and checks that it is still the same folder.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use plugin_registry_engine::Places;
use same_file::Handle;

/// The most files and folders that one instance has open.
const MOST_OPEN: usize = 128;

/// The first descriptor after the standard streams.
pub(super) const FIRST: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    /// Opening for writing, making a folder, or setting times.
    Write,
    /// Deleting, or either end of a rename. That would take along whatever is inside.
    Move,
}

/// The module may not do that.
pub(super) struct Refused;

pub(crate) struct Files {
    open: HashMap<u32, Open>,
    /// These are in lower case, since a file system may ignore case.
    read_only: Vec<PathBuf>,
    closed: Vec<PathBuf>,
    /// The module's own folder, which is within the closed home.
    own: Vec<PathBuf>,
}

enum Open {
    Folder(PathBuf, Handle),
    File { may_write: bool },
}

fn folded(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

/// Where `path` is, and where it leads if it exists. A path that is neither can't be used.
fn resolve(path: &Path) -> Result<[Option<PathBuf>; 2], Refused> {
    let real = |path: &Path| match path.canonicalize() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        real => real.map(Some).map_err(|_| Refused),
    };
    let place = match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real(parent)?.map(|parent| parent.join(name)),
        _ => None,
    };
    Ok([place, real(path)?])
}

fn spellings(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    resolve(path).into_iter().flatten().flatten().chain([path.into()]).map(|path| folded(&path))
}

impl Files {
    pub(super) fn new<'a>(
        places: &Places,
        cache: Option<&Path>,
        granted: impl Iterator<Item = &'a Path>,
    ) -> Self {
        // `.git` may be a link to a folder of another name.
        let read_only =
            granted.map(|folder| folder.join(".git")).chain(places.project_files.iter().cloned());
        Self {
            open: HashMap::new(),
            read_only: read_only.flat_map(|path| spellings(&path)).collect(),
            closed: places.home.as_deref().into_iter().chain(cache).flat_map(spellings).collect(),
            own: places.data.as_deref().into_iter().flat_map(spellings).collect(),
        }
    }

    /// Takes note of the next folder that is open from the start.
    pub(super) fn mount(&mut self, folder: PathBuf) {
        self.opened(FIRST + self.open.len() as u32, Some(folder), false);
    }

    pub(super) fn opened(&mut self, descriptor: u32, path: Option<PathBuf>, may_write: bool) {
        let folder = path
            .filter(|path| path.is_dir())
            .and_then(|path| Some((Handle::from_path(&path).ok()?, path)));
        self.open.insert(
            descriptor,
            folder.map_or(Open::File { may_write }, |(handle, path)| Open::Folder(path, handle)),
        );
    }

    pub(super) fn closed(&mut self, descriptor: u32) {
        self.open.remove(&descriptor);
    }

    pub(super) fn is_full(&self) -> bool {
        self.open.len() >= MOST_OPEN
    }

    /// Whether it was opened for writing, and so passed [`check`](Self::check).
    pub(super) fn may_write(&self, descriptor: u32) -> bool {
        matches!(self.open.get(&descriptor), Some(Open::File { may_write: true }))
    }

    /// Judges the path `relative` from an open folder, and returns where it leads if that exists.
    pub(super) fn check(
        &self,
        folder: u32,
        relative: &str,
        access: Access,
    ) -> Result<Option<PathBuf>, Refused> {
        let Some(Open::Folder(base, handle)) = self.open.get(&folder) else { return Err(Refused) };
        if Path::new(relative).has_root()
            || !Handle::from_path(base).is_ok_and(|now| now == *handle)
        {
            return Err(Refused);
        }
        let [place, target] = resolve(&base.join(relative))?;
        // Opening a pipe or a device may wait for ever. Writing through a dangling link would make its target.
        let is_special =
            target.as_ref().is_some_and(|target| !target.is_file() && !target.is_dir());
        let is_dangling =
            target.is_none() && place.as_ref().is_some_and(|place| place.is_symlink());
        let is_barred = place.iter().chain(&target).any(|path| self.bars(&folded(path), access));
        match access {
            _ if is_barred => Err(Refused),
            Access::Read | Access::Write if is_special => Err(Refused),
            Access::Write if is_dangling => Err(Refused),
            _ => Ok(target),
        }
    }

    fn bars(&self, path: &Path, access: Access) -> bool {
        let is_within = |folders: &[PathBuf]| folders.iter().any(|folder| path.starts_with(folder));
        if is_within(&self.own) {
            return false;
        }
        let is_guarded = || is_within(&self.read_only) || path.iter().any(|part| part == ".git");
        let holds_guarded =
            || self.read_only.iter().chain(&self.closed).any(|guarded| guarded.starts_with(path));
        is_within(&self.closed)
            || access != Access::Read && is_guarded()
            || access == Access::Move && holds_guarded()
    }
}
