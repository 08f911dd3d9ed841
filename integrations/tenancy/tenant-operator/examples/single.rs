//! A kube controller that keeps a Secret for each ConfigMap with the label `example.com/mirror`.
//!
//! `single.rs` is an ordinary one, and `moved.rs` is the same controller for each tenant.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::finalizer::{self, Event, finalizer};
use kube::runtime::watcher::Config;
use kube::{Api, Client, Resource, ResourceExt};

type Error = finalizer::Error<kube::Error>;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    Ok(run(Client::try_default().await?).await?)
}

/// Reconciles until it is told to stop.
pub async fn run(client: Client) -> kube::Result<()> {
    let mirrored = Config::default().labels("example.com/mirror");
    Controller::new(Api::<ConfigMap>::all(client.clone()), mirrored)
        .owns(Api::<Secret>::all(client.clone()), Config::default())
        .shutdown_on_signal()
        .run(reconcile, retry, Arc::new(client))
        .count()
        .await;
    Ok(())
}

async fn reconcile(map: Arc<ConfigMap>, client: Arc<Client>) -> Result<Action, Error> {
    let namespace = map.namespace().unwrap_or_default();
    let maps = Api::<ConfigMap>::namespaced(Client::clone(&client), &namespace);
    let secrets = Api::<Secret>::namespaced(Client::clone(&client), &namespace);
    finalizer(&maps, "example.com/mirror", map, |event| async move {
        match event {
            Event::Apply(map) => apply(&map, &secrets).await?,
            Event::Cleanup(map) => delete(&map, &secrets).await?,
        }
        Ok(Action::await_change())
    })
    .await
}

async fn apply(map: &ConfigMap, secrets: &Api<Secret>) -> kube::Result<()> {
    let data = map
        .data
        .iter()
        .flatten()
        .map(|(key, text)| (key.clone(), k8s_openapi::ByteString(text.clone().into())));
    let mut secret = Secret { data: Some(data.collect()), ..Secret::default() };
    secret.metadata.name = Some(map.name_any());
    secret.owner_references_mut().extend(map.controller_owner_ref(&()));
    let params = PatchParams::apply("mirror").force();
    secrets.patch(&map.name_any(), &params, &Patch::Apply(secret)).await.map(drop)
}

async fn delete(map: &ConfigMap, secrets: &Api<Secret>) -> kube::Result<()> {
    match secrets.delete(&map.name_any(), &DeleteParams::default()).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        deleted => deleted.map(drop),
    }
}

fn retry(_: Arc<ConfigMap>, error: &Error, _: Arc<Client>) -> Action {
    eprintln!("{error}");
    Action::requeue(Duration::from_secs(5))
}
