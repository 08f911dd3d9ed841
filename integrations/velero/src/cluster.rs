//! The API server, one blocking request at a time. Objects stay JSON, so that no field is lost.

use futures_util::AsyncReadExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{
    ApiResource, DynamicObject, GroupVersionKind, ListParams, LogParams, Patch, PatchParams,
    PostParams,
};
use kube::{Api, Client};
use plugin_core::{Error, Result};
use plugin_host::code::CONFLICT;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::settings::Settings;

/// Plugins register in a server's first lines, so more of its log than this is not read.
const LOG_BYTES: u64 = 4 << 20;

/// The name that an object's `managedFields` give for what is written here.
const FIELD_MANAGER: &str = "plugctl";

/// The code of an error about a resource that the API server does not have.
pub(crate) const ABSENT: &str = "velero.absent";

/// A resource's group and kind. Every one used here is at `v1`.
#[derive(Clone, Copy)]
pub(crate) struct Resource(pub(crate) &'static str, pub(crate) &'static str);

pub(crate) struct Cluster {
    client: Client,
    runtime: Runtime,
    pub(crate) settings: Settings,
    /// Its URL, and the context that names it.
    pub(crate) name: String,
    /// What the user should know of how it was chosen.
    pub(crate) warnings: Vec<String>,
}

impl Cluster {
    pub(crate) fn connect(settings: Settings) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let connect = async {
            let (file, context) = (settings.kubeconfig.as_deref(), settings.context.as_deref());
            let chosen = plugin_kubeconfig::Cluster::choose(file, context).await?;
            let (name, warnings) = (chosen.to_string(), chosen.warnings().to_vec());
            Ok((name, warnings, plugin_kubeconfig::client(chosen.into_config())?))
        };
        let (name, warnings, client) = runtime.block_on(connect).map_err(|error: Error| {
            Error::new(format!(
                "can't use the kubeconfig: {error:#}; check --kubeconfig and --kubecontext"
            ))
        })?;
        Ok(Self { client, runtime, settings, name, warnings })
    }

    fn api(&self, Resource(group, kind): Resource) -> (Api<DynamicObject>, String) {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
        let name = format!("{}.{group}", resource.plural).trim_end_matches('.').to_owned();
        match kind {
            "Node" => (Api::all_with(self.client.clone(), &resource), name),
            _ => (
                Api::namespaced_with(self.client.clone(), &self.settings.namespace, &resource),
                name,
            ),
        }
    }

    /// kube has no read time-out of its own.
    fn run<T>(
        &self,
        verb: &str,
        resource: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T> {
        let (namespace, timeout, url) =
            (&self.settings.namespace, self.settings.timeout, &self.name);
        let cannot = |why: String| {
            Error::new(format!("can't {verb} {resource} in the namespace `{namespace}`: {why}"))
        };
        match self.runtime.block_on(async { tokio::time::timeout(timeout, request).await }) {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(kube::Error::Api(status))) => Err(match status.code {
                401 => cannot(format!("{url} refused the credentials; log in with kubectl first")),
                403 => cannot(format!(
                    "{}; ask for the right to `{verb}` `{resource}`",
                    status.message
                )),
                404 => cannot(format!(
                    "{}; check that Velero is installed there, or give --namespace",
                    status.message.trim()
                ))
                .with_code(ABSENT),
                409 => cannot(status.message).with_code(CONFLICT),
                _ => cannot(status.message),
            }),
            Ok(Err(other)) => {
                Err(cannot(format!("{url}: {:#}", plugin_kubeconfig::explain(other))))
            }
            Err(_) => {
                Err(cannot(format!("{url} did not answer within {timeout:?}; raise --timeout")))
            }
        }
    }

    pub(crate) fn list(&self, resource: Resource, labels: &str) -> Result<Vec<Value>> {
        let (api, name) = self.api(resource);
        let list = self.run("list", &name, api.list(&ListParams::default().labels(labels)))?;
        Ok(list.items.iter().map(|item| json!(item)).collect())
    }

    pub(crate) fn get(&self, resource: Resource, object: &str) -> Result<Value> {
        let (api, name) = self.api(resource);
        Ok(json!(self.run("get", &name, api.get(object))?))
    }

    pub(crate) fn create(&self, resource: Resource, object: Value) -> Result<Value> {
        let ((api, name), object) =
            (self.api(resource), serde_json::from_value(object).map_err(Error::wrap)?);
        let params =
            PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() };
        Ok(json!(self.run("create", &name, api.create(&params, &object))?))
    }

    /// Applies a JSON patch.
    pub(crate) fn patch(&self, resource: Resource, object: &str, operations: Value) -> Result<()> {
        let (api, name) = self.api(resource);
        let patch = Patch::<()>::Json(serde_json::from_value(operations).map_err(Error::wrap)?);
        let params =
            PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        self.run("patch", &name, api.patch(object, &params, &patch)).map(drop)
    }

    /// The start of a container's log, or of its last run's.
    pub(crate) fn log(&self, pod: &str, container: &str, previous: bool) -> Result<String> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), &self.settings.namespace);
        let params = LogParams {
            container: Some(container.into()),
            previous,
            limit_bytes: LOG_BYTES.try_into().ok(),
            ..LogParams::default()
        };
        self.run("get", "pods/log", async {
            let mut bytes = Vec::new();
            // The lines before a broken connection are evidence all the same.
            let _ = Box::pin(pods.log_stream(pod, &params).await?)
                .take(LOG_BYTES)
                .read_to_end(&mut bytes)
                .await;
            Ok(String::from_utf8_lossy(&bytes).into())
        })
    }
}

/// The text at a JSON pointer, or nothing.
pub(crate) fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The list at a JSON pointer, or nothing.
pub(crate) fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
