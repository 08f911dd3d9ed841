//! A controller in kube's style: a `reconcile` for one object at a time.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use plugin_core::{Error, Result};
use plugin_tenancy::k8s_openapi::api::core::v1::Node;
use plugin_tenancy::kube::ResourceExt;
use plugin_tenancy::kube::runtime::controller::Action;
use plugin_tenancy::{Client, Controller, ProviderConfig, Tenant, code};
use serde_json::json;

const PROJECT_ID: &str = "tenancy.example.com/project-id";
const PROJECT_NUMBER: &str = "tenancy.example.com/project-number";

/// Labels the tenant's Nodes with its project.
#[derive(Default, plugin_core::Plugin)]
#[plugin(name = "example.com/node-labels")]
pub(crate) struct NodeLabels;

struct Context {
    client: Client,
    id: String,
    number: String,
}

impl Controller for NodeLabels {
    async fn run(&self, tenant: &Tenant) -> Result<()> {
        let spec = tenant.config::<ProviderConfig>()?.spec;
        let (id, number) = (spec.project_id, spec.project_number.to_string());
        let context = Arc::new(Context { client: tenant.client(), id, number });
        let nodes = tenant.view::<Node>().open().await?;
        nodes.into_controller().run(tenant.observed(reconcile), retry, context).count().await;
        Ok(())
    }

    async fn cleanup(&self, tenant: &Tenant) -> Result<()> {
        let client = tenant.client();
        // The view may not have the last writes of `run` yet, so each Node is read afresh.
        for cached in tenant.view::<Node>().open().await?.list() {
            let node = match client.get::<Node>(&cached.name_any()).await {
                Err(error) if error.code() == Some(code::NOT_FOUND) => continue,
                node => node?,
            };
            if [PROJECT_ID, PROJECT_NUMBER].iter().any(|key| node.labels().contains_key(*key)) {
                let labels = json!({PROJECT_ID: null, PROJECT_NUMBER: null});
                client.patch(&node, json!({"metadata": {"labels": labels}})).await?;
            }
        }
        Ok(())
    }
}

async fn reconcile(node: Arc<Node>, context: Arc<Context>) -> Result<Action> {
    tracing::debug!(node = node.name_any(), "reconciling");
    let Context { client, id, number } = &*context;
    if node.labels().get(PROJECT_ID) != Some(id)
        || node.labels().get(PROJECT_NUMBER) != Some(number)
    {
        let labels = json!({PROJECT_ID: id, PROJECT_NUMBER: number});
        client.patch(&*node, json!({"metadata": {"labels": labels}})).await?;
    }
    Ok(Action::await_change())
}

fn retry(_: Arc<Node>, error: &Error, _: Arc<Context>) -> Action {
    if crate::is_outdated(error) {
        return Action::await_change();
    }
    tracing::warn!("{error:#}");
    Action::requeue(Duration::from_secs(5))
}

#[cfg(test)]
mod tests {
    use plugin_tenancy::CancelReason;
    use plugin_tenancy::testing::{Cluster, TestTenant, object};

    use super::*;

    fn blue(cluster: &Cluster) -> TestTenant {
        let mut config = ProviderConfig::new("blue", Default::default());
        config.spec.project_id = "blue-project".into();
        cluster.tenant(&config)
    }

    fn is_labelled(cluster: &Cluster, node: &str) -> bool {
        cluster
            .get::<Node>(node)
            .unwrap()
            .labels()
            .get(PROJECT_ID)
            .is_some_and(|id| id == "blue-project")
    }

    #[tokio::test(start_paused = true)]
    async fn it_keeps_its_own_nodes_labelled_and_cleans_up() {
        let cluster = Cluster::new();
        let blue = blue(&cluster);
        cluster.add(&object::<Node>("other"));
        blue.add(&object::<Node>("own"));
        let running = blue.run(NodeLabels);
        cluster.until(|| is_labelled(&cluster, "own")).await;
        cluster.edit("own", |node: &mut Node| _ = node.labels_mut().remove(PROJECT_ID));
        cluster.until(|| is_labelled(&cluster, "own")).await;
        running.cancel(CancelReason::Deleted).await.unwrap();
        blue.cleanup(NodeLabels).await.unwrap();
        assert!(!is_labelled(&cluster, "own"));
        assert_eq!(cluster.take_writes(), ["patch nodes own"; 3]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_write_is_counted_and_tried_again() {
        let (cluster, started) = (Cluster::new(), tokio::time::Instant::now());
        let blue = blue(&cluster);
        blue.add(&object::<Node>("own"));
        cluster.fail_next::<Node>("patch", 500);
        let _running = blue.run(NodeLabels);
        cluster.until(|| is_labelled(&cluster, "own")).await;
        assert_eq!(started.elapsed().as_secs(), 5);
        assert!(blue.metrics().contains("tenancy_reconcile_errors_total{controller=\"test\"} 1\n"));
        cluster.fail_next::<Node>("patch", 403);
        assert_eq!(blue.cleanup(NodeLabels).await.unwrap_err().code(), Some(code::FORBIDDEN));
    }
}
