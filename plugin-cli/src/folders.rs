//! A registry's folders as a host: what is in them, and deleting from them.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use plugin_core::{Error, Metadata, PluginInfo, Problem, Result};
use plugin_host::program::fingerprint;
use plugin_host::{Artifact, Change, Listed, Listing, Plan};
use plugin_registry::{Builder, Entry, Origin, Registry};

pub(crate) struct Folders {
    pub(crate) builder: Builder,
    /// The folders given with `--dir`.
    pub(crate) dirs: Vec<PathBuf>,
    registry: OnceCell<Registry>,
}

/// An artifact, and the files that it is made of.
struct Group {
    artifact: Artifact,
    files: Vec<PathBuf>,
    origin: Origin,
}

impl Folders {
    pub(crate) fn new(builder: Builder, dirs: Vec<PathBuf>) -> Self {
        let builder = if dirs.is_empty() {
            builder
        } else {
            dirs.iter().fold(builder.without_dirs(), Builder::dir)
        };
        Self { builder, dirs, registry: OnceCell::new() }
    }

    pub(crate) fn registry(&self) -> &Registry {
        self.registry.get_or_init(|| self.builder.build())
    }

    /// `annotate` adds what is known of the package behind a file, and says whether there is one.
    pub(crate) fn listing(&self, annotate: impl Fn(&mut Listed, &Path) -> bool) -> Listing {
        let registry = self.registry();
        let list = |entry: &Entry| {
            let mut listed = describe(registry, entry);
            let is_package = entry.path().is_some_and(|path| annotate(&mut listed, path));
            // That a project overrides the user's own version is the point of declaring it.
            listed.overridden = is_package
                && registry.shadowed_by(entry).is_some_and(|by| by.origin() == Origin::Project);
            listed
        };
        let mut listing: Listing = registry.entries().iter().map(list).collect();
        let absent = self.dirs.iter().filter(|dir| dir.symlink_metadata().is_err());
        let absent = absent
            .map(|dir| Problem::new("there is no such folder", "check `--dir`").with_path(dir));
        listing.problems = absent.chain(registry.problems().iter().cloned()).collect();
        listing
    }

    pub(crate) fn artifacts(&self) -> Vec<Artifact> {
        self.groups().into_iter().map(|group| group.artifact).collect()
    }

    fn groups(&self) -> Vec<Group> {
        let registry = self.registry();
        let mut groups = BTreeMap::new();
        for entry in registry.entries().iter().filter(|entry| !entry.is_builtin()) {
            let Some(main) = entry.files().last().cloned() else {
                continue;
            };
            let artifact = file_artifact(&main).with_commands(entry.command());
            groups.insert(
                main,
                Group { artifact, files: entry.files().to_vec(), origin: entry.origin() },
            );
        }
        // A broken file lists no plugin, and can still be removed by its own name.
        let folders = self.builder.dirs();
        for path in registry.problems().iter().filter_map(Problem::path) {
            let folder = folders.iter().find(|(folder, _)| Some(&**folder) == path.parent());
            let is_listed =
                groups.values().any(|group| group.files.iter().any(|file| file == path));
            if let Some(&(_, origin)) = folder.filter(|_| !is_listed && !path.is_dir()) {
                let artifact = file_artifact(path).with_commands([""; 0]);
                groups.insert(path.into(), Group { artifact, files: vec![path.into()], origin });
            }
        }
        groups.into_values().collect()
    }

    fn doomed(&self, change: &Change) -> Result<Vec<PathBuf>> {
        let Change::Remove { artifact, .. } = change else {
            return Err(Error::new(
                "this program is built without installing; copy the plugin into a plugin folder",
            ));
        };
        let path = artifact.location().unwrap_or_default();
        let group = self.groups().into_iter().find(|group| group.artifact == *artifact);
        let Group { files, origin, .. } =
            group.ok_or_else(|| Error::new(format!("{path} is gone")))?;
        match origin {
            Origin::Dir | Origin::User => Ok(files),
            _ => Err(Error::new(format!(
                "{path} comes from {origin}, not from a plugin folder: something else installed it, so nothing \
                 was changed; remove it the way it was installed"
            ))),
        }
    }

    pub(crate) fn plan(&self, change: &Change) -> Result<Plan> {
        let files = self.doomed(change)?;
        let mut plan = Plan::new(change.clone()).with_precondition(fingerprint(&files));
        for file in &files {
            plan.steps.push(match fs::read_link(file) {
                Ok(target) => format!("unlink {}, and keep {}", file.display(), target.display()),
                Err(_) => format!("delete {}", file.display()),
            });
        }
        Ok(plan)
    }

    pub(crate) fn apply(&self, plan: &Plan) -> Result<()> {
        let files = self.doomed(&plan.change)?;
        // It is not planned again: a new file may hold other plugins than the user was told of.
        if fingerprint(&files) != plan.precondition {
            return Err(Error::new(
                "the file changed meanwhile, so it was left alone; run the command again",
            ));
        }
        files.iter().try_for_each(|file| {
            fs::remove_file(file).map_err(|error| {
                Error::new(format!(
                    "can't delete {}: {error}; check the folder's permissions",
                    file.display()
                ))
            })
        })
    }
}

fn file_artifact(path: &Path) -> Artifact {
    Artifact::new(path.file_name().unwrap_or(path.as_os_str()).to_string_lossy())
        .with_path(path.to_string_lossy())
}

fn describe(registry: &Registry, entry: &Entry) -> Listed {
    fn join(items: impl Iterator<Item = impl ToString>, separator: &str) -> String {
        items.map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
    }

    let spec = entry.spec();
    let members = plugin_resolve::Candidate::members(entry).unwrap_or_default();
    let mut listed = Listed::from(PluginInfo::of(entry))
        .with_detail("Description", spec.description())
        .with_detail("Delivery", entry.delivery().to_string())
        .with_detail("Source", entry.origin().to_string())
        .with_detail("Interface", join(spec.interface().into_iter(), ""))
        .with_detail("Methods", join(spec.methods().unwrap_or_default().iter(), "\n"))
        .with_detail("Members", join(members.iter(), ", "))
        .with_detail("Needs", join(spec.needs(), ", "))
        .with_detail("Before", join(spec.before(), ", "))
        .with_detail("After", join(spec.after(), ", "))
        .with_detail("Stateless", if spec.is_stateless() { "true" } else { "" })
        .with_detail("Deprecated", spec.deprecated().unwrap_or_default());
    listed.shadowed_by = registry.shadowed_by(entry).map(PluginInfo::of);
    listed
}
