use std::sync::{Arc, Mutex, PoisonError};

use plugin_core::{Error, Metadata, Problem, Result};
use plugin_host::{About, Artifact, Change, Host, Listing, Plan, Request};
use plugin_resolve::ImageRef;

use crate::cluster::Cluster;
use crate::deployment::{DEPLOYMENTS, Deployment, Edit};
use crate::settings::{self, Settings};
use crate::{guards, listing};

#[derive(Default, plugin_core::Plugin)]
#[plugin(name = "velero", description = "The plugins of a Velero server", stateless)]
pub(crate) struct Velero {
    /// Kept between calls, so that a credential helper runs once.
    cluster: Mutex<Option<Arc<Cluster>>>,
}

impl Velero {
    fn cluster(&self, request: &Request) -> Result<Arc<Cluster>> {
        let settings = Settings::new(request)?;
        let mut kept = self.cluster.lock().unwrap_or_else(PoisonError::into_inner);
        let cluster = match kept.take().filter(|cluster| cluster.settings == settings) {
            Some(cluster) => cluster,
            None => Arc::new(Cluster::connect(settings)?),
        };
        Ok(Arc::clone(kept.insert(cluster)))
    }
}

impl Host for Velero {
    fn about(&self) -> Result<About> {
        let about =
            About::new().with_artifact_noun("init container").with_ignored_words(["velero"]);
        Ok(settings::flags().into_iter().fold(about, About::with_flag))
    }

    fn plugins(&self, request: &Request) -> Result<Listing> {
        let cluster = self.cluster(request)?;
        let mut listing = listing::list(&cluster)?;
        let remedy = "check --kubeconfig and --kubecontext";
        listing.problems.extend(cluster.warnings.iter().map(|it| Problem::warning(it, remedy)));
        Ok(listing)
    }

    fn artifacts(&self, request: &Request) -> Result<Vec<Artifact>> {
        Ok(Deployment::find(&*self.cluster(request)?)?.artifacts())
    }

    fn plan(&self, request: &Request, change: &Change) -> Result<Plan> {
        let cluster = self.cluster(request)?;
        let (first, mut plan) = (Deployment::find(&cluster)?, Plan::new(change.clone()));
        let edit = |deployment: &Deployment| match change {
            Change::Remove { artifact, .. } => deployment.remove(artifact),
            Change::Add { source, .. } => {
                deployment.add(source, &source.parse()?, cluster.settings.pull_policy.as_deref())
            }
            _ => Err(Error::new("this plugctl-velero does not know that change; upgrade it")),
        };
        if edit(&first)?.steps.is_empty() {
            return Ok(plan);
        }
        guards::restart(&cluster, &first, &mut plan);
        match change {
            Change::Remove { artifact, plugins, .. } => {
                guards::locations(&cluster, &first, artifact, plugins, &mut plan)
            }
            Change::Add { source, .. } => {
                refuse_plugin_name(&cluster, source)?;
                guards::second_csi(&first, source, &mut plan);
            }
            _ => {}
        }
        guards::running_work(&cluster, &mut plan);

        // The checks take time, so it is read again: the shorter the gap to the patch, the fewer conflicts.
        let edit = edit(&Deployment::find(&cluster)?)?;
        plan.precondition = serde_json::to_string(&edit).map_err(Error::wrap)?;
        plan.steps = edit.steps;
        if let Some(step) = plan.steps.first_mut() {
            *step +=
                &format!(", in the namespace `{}` of {}", cluster.settings.namespace, cluster.name);
        }
        plan.warnings.extend(edit.warnings);
        Ok(plan)
    }

    fn apply(&self, request: &Request, plan: &Plan) -> Result<()> {
        let edit: Edit = serde_json::from_str(&plan.precondition).map_err(Error::wrap)?;
        self.cluster(request)?.patch(DEPLOYMENTS, &edit.deployment, edit.operations.into())
    }
}

/// A plugin's name is also a valid image reference, and a pod that can't pull it never starts.
fn refuse_plugin_name(cluster: &Cluster, source: &str) -> Result<()> {
    let image: ImageRef = source.parse()?;
    let could_be_name =
        image.tag().is_none() && image.digest().is_none() && source.matches('/').count() == 1;
    let is_listed = || {
        listing::list(cluster)
            .is_ok_and(|listing| listing.plugins.iter().any(|plugin| plugin.name() == source))
    };
    if image.host() == "velero.io" || could_be_name && image.host() != "docker.io" && is_listed() {
        let help = "give the image that holds it, such as velero/velero-plugin-for-aws:v1.13.0";
        return Err(Error::new(format!("`{source}` is a plugin's name, not an image; {help}")));
    }
    Ok(())
}
