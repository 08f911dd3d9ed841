//! `--inspect-images`: what the init containers' images hold. Nothing in them is stored or run.

mod go;
mod layer;

use std::collections::{BTreeMap, BTreeSet};

use plugin_core::{Error, Metadata, PluginInfo, Result};
use plugin_host::{Artifact, Executable};
use plugin_install::Platform;
use plugin_install::oci::Repository;
use plugin_resolve::ImageRef;

const MOST_LAYERS: usize = 256;

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The artifacts, each with the programs that hold one of these plugins' names, or are named like its command.
pub(crate) fn inspect(
    artifacts: Vec<Artifact>,
    platform: &Platform,
    plugins: &[PluginInfo],
) -> Result<Vec<Artifact>> {
    let external = || plugins.iter().filter(|plugin| !plugin.is_builtin());
    // Velero reads a name with no domain as one of its own.
    let full =
        |name: &str| if name.contains('/') { name.into() } else { format!("velero.io/{name}") };
    let names: BTreeSet<_> = external().map(|plugin| full(plugin.name())).collect();
    let is_command = |path: &str| {
        external().filter_map(Metadata::command).any(|it| file_name(it) == file_name(path))
    };
    let inspect = |artifact: Artifact| {
        let Some(image) = artifact.image().filter(|_| artifact.commands().is_none()) else {
            return Ok(artifact);
        };
        let programs = programs(image, platform, &names)
            .map_err(|error| error.at(format_args!("the image {image} can't be read")))?;
        let telling =
            programs.into_iter().filter(|(path, names)| !names.is_empty() || is_command(path));
        Ok(artifact.with_executables(
            telling.map(|(path, names)| Executable::new(format!("/{path}"), names)),
        ))
    };
    artifacts.into_iter().map(inspect).collect()
}

/// Each program of the image once all its layers are applied, with those of `names` that it holds.
fn programs(
    image: &str,
    platform: &Platform,
    names: &BTreeSet<String>,
) -> Result<BTreeMap<String, Vec<String>>> {
    let name: ImageRef = image.parse()?;
    let (repository, mut programs) =
        (Repository::new(&name), BTreeMap::<String, Vec<String>>::new());
    let image = repository.image(platform)?;
    if image.layers().len() > MOST_LAYERS {
        return Err(Error::new(format!("it is past the limit of {MOST_LAYERS} layers")));
    }
    for layer in image.layers() {
        let layer = layer::read(&repository, layer, names)?;
        for gone in &layer.removed {
            let folder = if gone.is_empty() || gone.ends_with('/') {
                gone.clone()
            } else {
                format!("{gone}/")
            };
            let below: Vec<_> = programs
                .range(folder.clone()..)
                .map(|(path, _)| path)
                .take_while(|path| path.starts_with(&folder))
                .cloned()
                .collect();
            below.iter().chain([gone]).for_each(|path| _ = programs.remove(path));
        }
        programs.extend(layer.programs);
    }
    programs.values_mut().for_each(|held| held.retain(|name| names.contains(name)));
    Ok(programs)
}
