mod controllers;
mod discovery;
mod in_tree;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use plugin_core::{Error, Interface, PluginInfo, Problem, Result, code};
use plugin_host::fingerprint;
use plugin_host::{About, Artifact, Change, Declared, Host, Layout, Listing, Plan, Request};

use self::discovery::Discovery;
use self::in_tree::InTree;
use crate::key::Key;
use crate::{Project, Scaffolder, project};

const KIND: &str = <dyn Scaffolder>::KIND;

/// The [`Host`] for Kubebuilder: its in-tree plugins, its one folder of external ones, and `PROJECT`.
#[derive(Debug, Default, plugin_core::Plugin)]
#[plugin(
    name = "kubebuilder",
    description = "Kubebuilder's in-tree plugins, and the external ones installed"
)]
pub struct Kubebuilder {
    in_tree: OnceLock<Vec<InTree>>,
}

/// The project round the current folder.
fn nearest_project() -> Result<Option<(PathBuf, Project)>> {
    let here = env::current_dir()?;
    let read = |dir: &Path| Some(Project::read(dir).transpose()?.map(|found| (dir.into(), found)));
    here.ancestors().find_map(read).transpose()
}

fn layout(dir: &Path, project: &Project) -> Result<Vec<Key>> {
    let parse = |text: &String| {
        Key::parse(text).map_err(|rule| {
            let file = dir.join("PROJECT");
            Error::coded(
                code::INVALID,
                format!("{}: `{text}` in `layout` is no key: {rule}", file.display()),
            )
        })
    };
    project.layout.iter().map(parse).collect()
}

impl Kubebuilder {
    fn in_tree(&self) -> &[InTree] {
        self.in_tree.get_or_init(in_tree::list)
    }

    fn discover(&self, request: &Request) -> Result<Discovery> {
        let roots = if request.dirs().is_empty() {
            vec![discovery::root()?]
        } else {
            request.dirs().into()
        };
        Ok(Discovery::new(&roots, self.in_tree()))
    }

    /// An in-tree name that this Kubebuilder has dropped is in no index either.
    fn is_in_tree(&self, key: &Key) -> bool {
        self.in_tree().iter().any(|own| own.key.name == key.name || own.key.short() == *key)
    }

    /// Each key that people type, and that `rival` makes ambiguous.
    fn spoiled_by(&self, rival: &Key, found: &Discovery) -> Vec<Key> {
        let typed = self.in_tree().iter().map(|own| own.key.short());
        let typed =
            typed.chain(found.plugins().map(|(key, _)| key.clone()).filter(|key| key != rival));
        typed.filter(|key| key.selects(rival)).collect()
    }

    /// What is wrong with the current project's `layout`.
    fn layout_problems(&self, found: &Discovery) -> Result<Vec<Problem>> {
        let Some((dir, project)) = nearest_project()? else { return Ok(Vec::new()) };
        let keys = layout(&dir, &project)?;
        let is_absent =
            |key: &&Key| !self.is_in_tree(key) && !found.plugins().any(|(own, _)| key.selects(own));
        let absent = keys.iter().filter(is_absent).map(|key| {
            Problem::new(format_args!("`layout` has `{key}`, which is not installed"), "run `sync`")
        });
        let marked = project::marked(&dir);
        let unconverted = controllers::unconverted(&dir, &marked);
        let marked = marked
            .iter()
            .filter_map(|key| Key::parse(key).ok())
            .filter(|key| key.version.is_some());
        let missing = marked.filter(|marked| !keys.iter().any(|key| key.selects(marked))).map(|key| {
            Problem::new(
                format_args!("`layout` lacks `{key}`, which cmd/main.go was scaffolded with, so `create api` leaves it out"),
                format_args!("add the line `- {key}` at the end of `layout`"),
            )
        });
        Ok(absent
            .chain(missing)
            .map(|problem| problem.with_path(dir.join("PROJECT")))
            .chain(unconverted)
            .collect())
    }

    fn plan_addition(&self, plan: Plan, text: &str, found: &Discovery) -> Result<Plan> {
        let key = Key::parse(text).map_err(|rule| {
            Error::coded(
                code::INVALID,
                format!("Kubebuilder can't take the plugin `{text}`: {rule}"),
            )
        })?;
        if self.is_in_tree(&key) {
            return Err(Error::coded(code::BUILTIN, format!("`{key}` is built in to kubebuilder")));
        }
        let seat = Path::new(text).join(&key.name);
        if let Some((_, twin)) =
            found.plugins().find(|(own, path)| **own == key && !path.ends_with(&seat))
        {
            let twin = twin.display();
            return Err(Error::new(format!(
                "{twin} is `{key}` already, and two stop Kubebuilder; remove it first"
            )));
        }
        // What is there was accepted once, so an upgrade needs no force.
        if found.plugins().any(|(own, _)| *own == key) {
            return Ok(plan);
        }
        let others =
            found.plugins().map(|(own, _)| own).chain(self.in_tree().iter().map(|own| &own.key));
        let hiding = others.filter(|own| key.selects(own)).map(|own| ambiguity(&key, own));
        let hidden = self.spoiled_by(&key, found).into_iter().map(|typed| ambiguity(&typed, &key));
        Ok(hiding.chain(hidden).fold(plan, Plan::with_blocker))
    }

    /// The file that a change removes, which must still be one of the folder's.
    fn doomed(&self, artifact: &Artifact, found: Discovery) -> Result<discovery::File> {
        let path = artifact.location().unwrap_or_default();
        let file = found.files.into_iter().find(|file| file.path.to_string_lossy() == path);
        file.ok_or_else(|| Error::new(format!("{path} is gone")))
    }
}

fn ambiguity(typed: &Key, other: &Key) -> String {
    format!("Kubebuilder matches names by prefix, so `{other}` makes `{typed}` ambiguous")
}

impl Host for Kubebuilder {
    fn about(&self) -> Result<About> {
        let layout = Layout::new("kubebuilder").with_versioned_dir(discovery::root()?);
        Ok(About::new().with_artifact_noun("file").with_layout(layout))
    }

    fn plugins(&self, request: &Request) -> Result<Listing> {
        let found = self.discover(request)?;
        let mut listing: Listing = self.in_tree().iter().map(|own| own.listed.clone()).collect();
        for (key, path) in found.plugins() {
            let info = PluginInfo::new(&key.name, KIND).with_command(path.to_string_lossy());
            listing.plugins.push(info.with_version(key.version.clone().unwrap_or_default()).into());
            for typed in self.spoiled_by(key, &found) {
                let problem =
                    Problem::warning(ambiguity(&typed, key), "remove or rename one of them");
                listing.problems.push(problem.with_path(path));
            }
        }
        let of_project = self.layout_problems(&found);
        listing.problems.extend(found.problems);
        listing.problems.extend(of_project.unwrap_or_else(|error| vec![Problem::new(error, "")]));
        Ok(listing)
    }

    fn artifacts(&self, request: &Request) -> Result<Vec<Artifact>> {
        let artifact = |file: discovery::File| {
            let path = file.path.to_string_lossy();
            // A broken file holds no plugin, and goes by `NAME/VERSION/FILE`.
            let tail: Vec<_> =
                file.path.iter().rev().take(3).map(|part| part.to_string_lossy()).collect();
            let tail = || tail.iter().rev().map(AsRef::as_ref).collect::<Vec<&str>>().join("/");
            let name = file.key.as_ref().map_or_else(tail, Key::to_string);
            Artifact::new(name).with_path(&*path).with_commands(file.key.as_ref().map(|_| &*path))
        };
        Ok(self.discover(request)?.files.into_iter().map(artifact).collect())
    }

    fn plan(&self, request: &Request, change: &Change) -> Result<Plan> {
        let (found, plan) = (self.discover(request)?, Plan::new(change.clone()));
        let artifact = match change {
            Change::Add { source, .. } => return self.plan_addition(plan, source, &found),
            Change::Remove { artifact, .. } => artifact,
            _ => return Err(Error::new("this host can only add and remove")),
        };
        let discovery::File { path, key } = self.doomed(artifact, found)?;
        let verb = if path.is_symlink() { "unlink" } else { "delete" };
        let mut plan = plan
            .with_step(format!("{verb} {}", path.display()))
            .with_precondition(fingerprint(&[&path]));
        if let Some(((dir, project), key)) = nearest_project().unwrap_or_default().zip(key)
            && layout(&dir, &project).unwrap_or_default().iter().any(|own| own.selects(&key))
        {
            let dir = dir.display();
            plan.warnings.push(format!(
                "the project in {dir} has `{key}` in its layout, and can't be scaffolded without it"
            ));
        }
        Ok(plan)
    }

    fn apply(&self, request: &Request, plan: &Plan) -> Result<()> {
        let Change::Remove { artifact, .. } = &plan.change else {
            return Err(Error::new(
                "this program is built without installing; copy the plugin into Kubebuilder's folder",
            ));
        };
        let path = self.doomed(artifact, self.discover(request)?)?.path;
        if fingerprint(&[&path]) != plan.precondition {
            return Err(Error::new(
                "the file changed meanwhile, so it was left alone; run the command again",
            ));
        }
        fs::remove_file(&path).map_err(|error| {
            Error::new(format!("can't delete {}: {error}; delete it by hand", path.display()))
        })?;
        // Each fails if it holds anything else, which then stays.
        let _ = path.ancestors().skip(1).take(2).try_for_each(fs::remove_dir);
        Ok(())
    }

    fn declared(&self, _request: &Request) -> Result<Option<Declared>> {
        let Some((dir, project)) = nearest_project()? else { return Ok(None) };
        let external = layout(&dir, &project)?.into_iter().filter(|key| !self.is_in_tree(key));
        Ok(Some(Declared::new(&dir, external.map(|key| key.to_string()))))
    }

    fn builtin_clashes(&self, _request: &Request, names: &[String]) -> Result<Vec<String>> {
        let is_own = |name: &&String| {
            let key = Key::parse(name);
            let is_it = |key: &Key, own: &InTree| {
                key.selects(&own.key) && [&own.key.name, &own.key.short().name].contains(&&key.name)
            };
            key.is_ok_and(|key| self.in_tree().iter().any(|own| is_it(&key, own)))
        };
        Ok(names.iter().filter(is_own).cloned().collect())
    }
}
