use std::collections::HashMap;
use std::path::{Path, PathBuf};

use plugin_core::{Error, Result};

use super::{Release, check_package_name};
use crate::files::{At, children, invalid, name_of};
use crate::{Installer, parallel};

/// A folder of manifests: `plugins/NAME.yaml`, and older ones in `versions/NAME/VERSION.yaml`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Index {
    pub(super) name: String,
    pub(super) source: String,
    pub(crate) is_git: bool,
    /// `None` until a git index is first fetched.
    pub(super) folder: Option<PathBuf>,
    pub(super) keys: Vec<crate::PublicKey>,
    pub(super) limits: crate::Limits,
}

/// Manifests, beside the errors of those that can't be read.
pub(crate) type Partial = (Vec<Release>, Vec<Error>);

fn ends_in(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|end| end == extension) && !name_of(path).starts_with('.')
}

fn is_manifest(path: &Path) -> bool {
    ends_in(path, "yaml") && path.is_file()
}

fn manifests(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    children(dir).unwrap_or_default().into_iter().filter(|path| is_manifest(path))
}

/// Parsing YAML is nearly all of the time that reading an index takes. A thread pays for itself after a few manifests.
fn threads(manifests: usize) -> usize {
    match manifests / 16 {
        ..2 => 1,
        most => most.min(8).min(std::thread::available_parallelism().map_or(1, Into::into)),
    }
}

pub(super) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

impl Index {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its git URL or folder.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The keys of which one must have signed each of its builds. With none, a build need not be signed.
    pub fn keys(&self) -> &[crate::PublicKey] {
        &self.keys
    }

    pub(super) fn names(&self) -> Vec<String> {
        let paths = self.folder.iter().flat_map(|folder| manifests(&folder.join("plugins")));
        paths.map(|path| stem(&path)).collect()
    }

    /// The manifest of each package.
    fn newest(&self) -> Partial {
        self.newest_with(|path, folder| Release::read(path, &self.name, folder, &self.limits))
    }

    /// As [`newest`](Self::newest), with what `read` makes of each manifest's path and the index's folder.
    pub(super) fn newest_with(
        &self,
        read: impl Fn(&Path, &Path) -> Result<Option<Release>> + Sync,
    ) -> Partial {
        let Some(folder) = &self.folder else { return Partial::default() };
        match children(&folder.join("plugins")) {
            Ok(_) if !folder.is_dir() => (Vec::new(), vec![self.gone(folder)]),
            Ok(paths) => {
                let manifests = paths.iter().filter(|path| is_manifest(path));
                let (releases, mut errors) =
                    read_all(folder, manifests.map(|path| (path, stem(path))), read);
                // krew passes over these too, but in silence.
                errors.extend(paths.iter().filter(|path| ends_in(path, "yml")).map(|path| {
                    invalid("a manifest's name ends in `.yaml`; rename it").at(path.display())
                }));
                (releases, errors)
            }
            Err(error) => (Vec::new(), vec![error]),
        }
    }

    /// Every version of the package called `name`, or of those that hold a plugin of that full name.
    pub(crate) fn releases(&self, name: &str, installer: &Installer) -> Partial {
        let Some(folder) = &self.folder else { return Partial::default() };
        if !folder.is_dir() {
            return (Vec::new(), vec![self.gone(folder)]);
        }
        let packages = match check_package_name(name) {
            Ok(()) => vec![name.to_owned()],
            Err(_) => {
                let mut work = installer.work();
                work.holders
                    .entry(folder.clone())
                    .or_insert_with(|| self.holders())
                    .get(name)
                    .cloned()
                    .unwrap_or_default()
            }
        };
        let paths = packages.into_iter().flat_map(|name| {
            let older = manifests(&folder.join("versions").join(&name));
            [folder.join("plugins").join(format!("{name}.yaml"))]
                .into_iter()
                .chain(older)
                .map(move |path| (path, name.clone()))
        });
        read_all(folder, paths, |path, folder| {
            Release::read(path, &self.name, folder, &self.limits)
        })
    }

    /// The packages that hold each plugin.
    fn holders(&self) -> HashMap<String, Vec<String>> {
        let mut holders = HashMap::<_, Vec<_>>::new();
        for release in self.newest().0 {
            release.plugins().iter().for_each(|plugin| {
                holders.entry(plugin.clone()).or_default().push(release.name.clone())
            });
        }
        holders.values_mut().for_each(Vec::dedup);
        holders
    }

    fn gone(&self, folder: &Path) -> Error {
        Error::new(format!(
            "the folder of the index `{}`, {}, is gone; restore it, or remove the index",
            self.name,
            folder.display()
        ))
    }
}

/// Reads manifests, each of which must have the name that stands beside its path.
fn read_all<P: AsRef<Path> + Sync>(
    folder: &Path,
    paths: impl Iterator<Item = (P, String)>,
    read: impl Fn(&Path, &Path) -> Result<Option<Release>> + Sync,
) -> Partial {
    let paths: Vec<_> = paths.collect();
    let read = |(path, _): &(P, _)| read(path.as_ref(), folder);
    let mut partial = Partial::default();
    for (release, (path, name)) in
        parallel::map(&paths, threads(paths.len()), read).into_iter().zip(&paths)
    {
        let path = path.as_ref();
        match release {
            Ok(None) => {}
            Ok(Some(release)) if release.name == *name => partial.0.push(release),
            // Or else one name would install another.
            Ok(Some(release)) => {
                let fault = invalid(format_args!(
                    "`metadata.name` is `{}`; make it `{name}`, or rename the file",
                    release.name
                ));
                partial.1.extend(Err::<(), _>(fault).at(path).err());
            }
            Err(error) => partial.1.push(error),
        }
    }
    partial
}
