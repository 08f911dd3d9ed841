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
        nodes.into_controller().run(reconcile, retry, context).count().await;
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
