use std::sync::{Arc, Mutex, PoisonError};

use plugin_core::{Error, Metadata, PluginInfo, Result};
use plugin_host::{About, Artifact, Change, Host, Listing, Plan, Request};
use plugin_resolve::ImageRef;

use crate::cluster::Cluster;
use crate::deployment::{DEPLOYMENTS, Deployment, Edit};
use crate::file::{self, File};
use crate::installation::Installation;
use crate::settings::{self, Settings};
use crate::{guards, images};

#[derive(Default, plugin_core::Plugin)]
#[plugin(name = "velero", description = "The plugins of a Velero server", stateless)]
pub(crate) struct Velero {
    /// Kept between calls, so that a credential helper runs once.
    cluster: Mutex<Option<Arc<Cluster>>>,
}

impl Velero {
    fn cluster(&self, settings: &Settings) -> Result<Arc<Cluster>> {
        let mut kept = self.cluster.lock().unwrap_or_else(PoisonError::into_inner);
        let cluster = match kept.take().filter(|cluster| cluster.settings == *settings) {
            Some(cluster) => cluster,
            None => Arc::new(Cluster::connect(settings.clone())?),
        };
        Ok(Arc::clone(kept.insert(cluster)))
    }

    fn installation(&self, settings: &Settings) -> Result<Installation> {
        Ok(match &settings.file {
            Some(path) => {
                Installation::File(File::read(path, settings.deployment.as_deref())?.into())
            }
            None => Installation::Cluster(self.cluster(settings)?),
        })
    }
}

impl Host for Velero {
    fn about(&self) -> Result<About> {
        let about =
            About::new().with_artifact_noun("init container").with_ignored_words(["velero"]);
        Ok(settings::flags()
            .into_iter()
            .fold(about, About::with_flag)
            .with_inspect_flag(settings::inspect_flag()))
    }

    fn plugins(&self, request: &Request) -> Result<Listing> {
        self.installation(&Settings::new(request)?)?.listing()
    }

    fn artifacts(&self, request: &Request) -> Result<Vec<Artifact>> {
        Ok(self.installation(&Settings::new(request)?)?.deployment()?.artifacts())
    }

    fn inspect(&self, request: &Request, plugins: &[PluginInfo]) -> Result<Vec<Artifact>> {
        let installation = self.installation(&Settings::new(request)?)?;
        inspect(&installation, &installation.deployment()?, plugins)
    }

    fn plan(&self, request: &Request, change: &Change) -> Result<Plan> {
        let settings = Settings::new(request)?;
        let installation = self.installation(&settings)?;
        let (first, mut plan) = (installation.deployment()?, Plan::new(change.clone()));
        let edit = |deployment: &Deployment| match change {
            Change::Remove { artifact, .. } => deployment.remove(artifact),
            Change::Add { source, .. } => {
                deployment.add(source, &source.parse()?, settings.pull_policy.as_deref())
            }
            _ => Err(Error::new("this plugctl-velero does not know that change; upgrade it")),
        };
        if edit(&first)?.steps.is_empty() {
            return Ok(plan);
        }
        if let Installation::Cluster(cluster) = &installation {
            guards::restart(cluster, &first, &mut plan);
        }
        match change {
            Change::Remove { artifact, plugins, .. } => {
                let inspect = |plugins: &[PluginInfo]| {
                    settings.inspects_images.then(|| inspect(&installation, &first, plugins))
                };
                guards::locations(&installation, inspect, &first, artifact, plugins, &mut plan);
            }
            Change::Add { source, .. } => {
                refuse_plugin_name(&installation, source)?;
                guards::second_csi(&first, source, &mut plan);
            }
            _ => {}
        }
        let (edit, place) = match &installation {
            Installation::File(file) => {
                let edit = edit(&first)?;
                file.plan(&edit, &mut plan)?;
                (edit, file.path.display().to_string())
            }
            Installation::Cluster(cluster) => {
                guards::running_work(cluster, &mut plan);
                // The checks take time, so it is read again: the shorter the gap to the patch, the fewer conflicts.
                let latest = Deployment::find(cluster)?;
                let mut edit = edit(&latest)?;
                edit.guard(&latest);
                plan.precondition = serde_json::to_string(&edit).map_err(Error::wrap)?;
                (edit, format!("the namespace `{}` of {}", settings.namespace, cluster.name))
            }
        };
        plan.steps = edit.steps;
        if let Some(step) = plan.steps.first_mut() {
            *step += &format!(", in {place}");
        }
        plan.warnings.extend(edit.warnings);
        Ok(plan)
    }

    fn apply(&self, request: &Request, plan: &Plan) -> Result<()> {
        let settings = Settings::new(request)?;
        if let Some(path) = &settings.file {
            return file::apply(path, plan);
        }
        let edit: Edit = serde_json::from_str(&plan.precondition).map_err(Error::wrap)?;
        self.cluster(&settings)?.patch(DEPLOYMENTS, &edit.deployment, edit.operations.into())
    }
}

fn inspect(
    installation: &Installation,
    deployment: &Deployment,
    plugins: &[PluginInfo],
) -> Result<Vec<Artifact>> {
    images::inspect(deployment.artifacts(), &installation.platform(deployment)?, plugins)
}

/// A plugin's name is also a valid image reference, and a pod that can't pull it never starts.
fn refuse_plugin_name(installation: &Installation, source: &str) -> Result<()> {
    let image: ImageRef = source.parse()?;
    let could_be_name =
        image.tag().is_none() && image.digest().is_none() && source.matches('/').count() == 1;
    let is_listed = || {
        installation.listing().is_ok_and(|listing| {
            listing.plugins.iter().any(|plugin| !plugin.is_artifact && plugin.name() == source)
        })
    };
    if image.host() == "velero.io" || could_be_name && image.host() != "docker.io" && is_listed() {
        let help = "give the image that holds it, such as velero/velero-plugin-for-aws:v1.13.0";
        return Err(Error::new(format!("`{source}` is a plugin's name, not an image; {help}")));
    }
    Ok(())
}
