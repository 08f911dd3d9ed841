//! A registry's folders: what is in them, and deleting from them.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use plugin_core::{Delivery, Error, Metadata, PluginInfo, Problem, Result};
use plugin_host::fingerprint;
use plugin_host::{Artifact, Change, Listed, Listing, Plan};
use plugin_registry::{Builder, Entry, Origin, Registry};
use plugin_registry_engine::{Engine, HasEngine};

use super::interface::{Backend, Found};
use crate::target::{Target, builtin_command, is_command};

pub(super) struct Folders<'a> {
    target: &'a Target,
    builder: &'a Builder,
    registry: OnceCell<Registry>,
}

/// An artifact, and the files that it is made of.
struct Group {
    artifact: Artifact,
    files: Vec<PathBuf>,
    origin: Origin,
}

impl<'a> Folders<'a> {
    pub(super) fn new(target: &'a Target, builder: &'a Builder) -> Self {
        Self { target, builder, registry: OnceCell::new() }
    }

    fn read(&self) -> &Registry {
        self.registry.get_or_init(|| with_recorded_interfaces(self.builder).build())
    }

    /// Marks each command that one of the program's own shadows. `builtins` are those that its host lists.
    fn mark_shadowed_commands(&self, found: &mut [Found], builtins: &[Listed]) -> Result<()> {
        let commands = found.iter_mut().map(|found| &mut found.listed);
        let commands: Vec<_> = commands.filter(|plugin| is_command(&**plugin)).collect();
        let names: Vec<_> = commands.iter().map(|plugin| plugin.name().into()).collect();
        let taken: HashSet<_> = self.target.builtin_clashes(&names)?.into_iter().collect();
        for plugin in commands.into_iter().filter(|plugin| taken.contains(plugin.name())) {
            let word = plugin.name().split(' ').next().unwrap_or_default();
            let own = builtins.iter().find(|own| own.name() == word).map(|own| own.info.clone());
            plugin.shadowed_by = Some(own.unwrap_or_else(|| builtin_command(word)));
        }
        Ok(())
    }

    fn groups(&self) -> Vec<Group> {
        let registry = self.read();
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
        let listed: HashSet<_> =
            registry.entries().iter().flat_map(Entry::files).map(PathBuf::as_path).collect();
        for path in registry.problems().iter().filter_map(Problem::path) {
            let folder = folders.iter().find(|(folder, _)| Some(&**folder) == path.parent());
            if let Some(&(_, origin)) = folder.filter(|_| !listed.contains(path) && !path.is_dir())
            {
                let artifact = file_artifact(path).with_commands([""; 0]);
                groups.insert(path.into(), Group { artifact, files: vec![path.into()], origin });
            }
        }
        groups.into_values().collect()
    }

    fn files_to_delete(&self, change: &Change) -> Result<Vec<PathBuf>> {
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
}

impl Backend for Folders<'_> {
    fn noun(&self) -> &str {
        "file"
    }

    fn find(&self) -> Result<(Vec<Found>, Vec<Problem>)> {
        let Target { program, request, dirs, .. } = self.target;
        let Listing { plugins: builtins, mut problems, .. } = program
            .host
            .as_ref()
            .map(|host| host.plugins(request))
            .transpose()?
            .unwrap_or_default();
        let registry = self.read();
        let engine = self.builder.host_settings().engine();
        let list = |entry: &Entry| Found {
            is_shadowed_by_project: registry
                .shadowed_by(entry)
                .is_some_and(|by| by.origin() == Origin::Project),
            ..Found::new(describe(registry, entry, engine.as_deref()), entry.path().map(Into::into))
        };
        let mut found: Vec<_> = registry.entries().iter().map(list).collect();
        self.mark_shadowed_commands(&mut found, &builtins)?;
        let absent = dirs.iter().filter(|dir| dir.symlink_metadata().is_err());
        problems
            .extend(absent.map(|dir| {
                Problem::new("there is no such folder", "check `--dir`").with_path(dir)
            }));
        problems.extend_from_slice(registry.problems());
        Ok((builtins.into_iter().map(|own| Found::new(own, None)).chain(found).collect(), problems))
    }

    fn artifacts(&self) -> Result<Vec<Artifact>> {
        Ok(self.groups().into_iter().map(|group| group.artifact).collect())
    }

    fn registry(&self) -> Option<&Registry> {
        Some(self.read())
    }

    fn plan(&self, change: &Change) -> Result<Plan> {
        let files = self.files_to_delete(change)?;
        let mut plan = Plan::new(change.clone()).with_precondition(fingerprint(&files));
        for file in &files {
            plan.steps.push(match fs::read_link(file) {
                Ok(target) => format!("unlink {}, and keep {}", file.display(), target.display()),
                Err(_) => format!("delete {}", file.display()),
            });
        }
        Ok(plan)
    }

    fn apply(&self, plan: &Plan) -> Result<()> {
        let files = self.files_to_delete(&plan.change)?;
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

/// A program that manages another's plugins knows its interfaces only from what that has recorded.
pub(crate) fn with_recorded_interfaces(builder: &Builder) -> Builder {
    #[cfg(feature = "install")]
    if let Ok(installer) = plugin_install::Installer::new(builder) {
        return installer
            .interfaces()
            .iter()
            .cloned()
            .fold(builder.clone(), Builder::interface_spec);
    }
    builder.clone()
}

/// A line for each setting in the schema of a plugin's configuration.
fn settings(schema: &serde_json::Value) -> Vec<String> {
    let Some(properties) = schema["properties"].as_object() else {
        return vec![schema.to_string()];
    };
    let line = |(name, setting): (&String, &serde_json::Value)| {
        let kind = setting
            .get("type")
            .or(setting.get("$ref"))
            .map(|kind| kind.to_string().replace(['"', '[', ']'], "").replace(',', " or "));
        let is_required =
            schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
        let default = setting.get("default").map(|value| format!("{value} by default"));
        let facts: Vec<_> = [
            kind.as_deref().and_then(|it| it.rsplit('/').next()),
            is_required.then_some("required"),
            default.as_deref(),
        ]
        .into_iter()
        .flatten()
        .collect();
        let about =
            setting["description"].as_str().map(|text| format!(": {}", text.replace('\n', " ")));
        format!("{name} ({}){}", facts.join(", "), about.unwrap_or_default()).replace(" ()", "")
    };
    properties.iter().map(line).collect()
}

fn file_artifact(path: &Path) -> Artifact {
    Artifact::new(path.file_name().unwrap_or(path.as_os_str()).to_string_lossy())
        .with_path(path.to_string_lossy())
}

fn describe(registry: &Registry, entry: &Entry, engine: Option<&dyn Engine>) -> Listed {
    fn join(items: impl Iterator<Item = impl ToString>, separator: &str) -> String {
        items.map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
    }

    let (spec, is_module, mut granted) =
        (entry.spec(), entry.delivery() == Delivery::Wasm, entry.granted());
    let from_host = engine.filter(|_| is_module).map(|engine| engine.host_grants(entry.name()));
    granted.extend(from_host.into_iter().flatten().map(|word| format!("{word} (by the host)")));
    let misfits =
        registry.misfits(entry).into_iter().map(|it| format!("{}; {}", it.cause(), it.remedy()));
    let members = plugin_resolve::Candidate::members(entry).unwrap_or_default();
    let mut listed = Listed::from(PluginInfo::of(entry))
        .with_detail("Description", spec.description())
        .with_detail("Delivery", entry.delivery().to_string())
        .with_detail("Source", entry.origin().to_string())
        .with_detail("Interface", join(spec.interface().into_iter(), ""))
        .with_detail("Methods", join(spec.methods().unwrap_or_default().iter(), "\n"))
        .with_detail("Configuration", join(spec.config_schema().iter().flat_map(settings), "\n"))
        .with_detail("Members", join(members.iter(), ", "))
        .with_detail("Needs", join(spec.needs(), ", "))
        .with_detail("Before", join(spec.before(), ", "))
        .with_detail("After", join(spec.after(), ", "))
        .with_detail("Wants", join(spec.wants().filter(|_| is_module), ", "))
        .with_detail(
            "Granted",
            if is_module && granted.is_empty() { "nothing".into() } else { granted.join(", ") },
        )
        .with_detail("Stateless", if spec.is_stateless() { "true" } else { "" })
        .with_detail("Problems", join(misfits, "\n"))
        .with_detail("Deprecated", spec.deprecated().unwrap_or_default());
    listed.shadowed_by = registry.shadowed_by(entry).map(PluginInfo::of);
    listed
}
