//! A ConfigMap for each tenant that has been started and not yet cleaned up.
//!
//! It holds a copy of the tenant's resource, so that a later manager can clean up after a forced
//! deletion. It also names the manager that serves the tenant. Every write of it is conditional on
//! its version, so two shards never both have it.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{
    DeleteParams, DynamicObject, GetParams, ListParams, ObjectList, PostParams, Preconditions,
};
use kube::core::{ObjectMeta, PartialObjectMeta, Request};
use kube::{Resource, ResourceExt};
use plugin_core::{Error, Result};
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::sync::OnceCell;

use super::election::{Expiry, holder};
use crate::client::Built;
use crate::code;
use crate::connection::Connection;
use crate::json::{self, RawJson};
use crate::labels::{is_dns_label, is_label_value};
use crate::lifecycle::{Claimed, Release, Snapshot, SnapshotRef};
use crate::replica::Replica;

/// The label with the manager's name, which all its shards share.
const MANAGER: &str = "plugin-tenancy/manager";
/// The label with the tenant's name.
const TENANT: &str = "plugin-tenancy/tenant";
/// The annotation with the UID and the revision of the copy.
const REVISION: &str = "plugin-tenancy/revision";
/// The annotation with the Lease of the manager that serves the tenant. A released record lacks it.
const LEASE: &str = "plugin-tenancy/lease";
/// The annotation with the replica that serves it. Without shards there is none, and whoever leads does.
const HOLDER: &str = "plugin-tenancy/holder";
/// An annotation that makes each claim a new version, so that a write which was held up can't follow it.
const NONCE: &str = "plugin-tenancy/nonce";
/// The key of the copy. A later format gets another key.
const COPY: &str = "tenant.v1.json";

pub(super) struct Records {
    replica: Arc<Replica>,
    connection: Connection,
    lease: String,
    /// Nothing for a manager without shards.
    holder: Option<String>,
    /// The records that needed no write when this term began, each with its [`REVISION`]. They save a
    /// manager without shards one request for each tenant.
    current: OnceCell<Mutex<HashMap<String, String>>>,
    other_leases: Mutex<HashMap<String, Expiry>>,
    /// Whether this term has seen or written any record.
    is_in_use: AtomicBool,
    is_off: AtomicBool,
}

impl Records {
    pub(super) fn new(
        replica: Arc<Replica>,
        connection: Connection,
        holder: Option<String>,
    ) -> Self {
        let (current, other_leases, is_in_use, is_off) = Default::default();
        Self {
            lease: replica.settings.lease_name(),
            replica,
            connection,
            current,
            other_leases,
            holder,
            is_in_use,
            is_off,
        }
    }

    pub(super) async fn claim(&self, tenant: &Snapshot<RawJson>) -> Claimed<RawJson> {
        // No controller runs for a tenant whose name can't be a label's value.
        while !self.is_off() && is_label_value(&tenant.name) {
            match Box::pin(self.try_claim(tenant)).await {
                Ok(answer) => return answer,
                Err(error)
                    if matches!(error.code(), Some(code::CONFLICT | code::ALREADY_EXISTS)) => {}
                Err(error) if self.turns_off(&error) => {}
                Err(error) => {
                    return Claimed::Failed(format!("{:#}", self.failed(&tenant.name, error)));
                }
            }
        }
        Claimed::Granted
    }

    async fn try_claim(&self, tenant: &Snapshot<RawJson>) -> Result<Claimed<RawJson>> {
        if self.is_current(tenant).await? {
            return Ok(Claimed::Granted);
        }
        let found = self.get(&tenant.name).await?;
        if let Some(record) = &found {
            let copy = self.copy_in(record)?;
            if copy.uid != tenant.uid && self.exists(&copy).await? {
                return Ok(Claimed::Superseded);
            } else if let Some(lease) = self.other_holder(record).await? {
                return Ok(Claimed::HeldBy(lease));
            } else if copy.uid != tenant.uid {
                return Ok(Claimed::Predecessor(Arc::new(copy)));
            }
        }
        let mut record = self.new_record(tenant);
        record.metadata.resource_version = found.and_then(|found| found.resource_version());
        self.put(&record).await?;
        self.is_in_use.store(true, Ordering::Relaxed);
        Ok(Claimed::Granted)
    }

    pub(super) async fn release(&self, name: &str, why: Release) -> Result<()> {
        while !self.is_off() && is_label_value(name) {
            match Box::pin(self.try_release(name, why)).await {
                Err(error) if matches!(error.code(), Some(code::CONFLICT | code::NOT_FOUND)) => {}
                Err(error) if self.turns_off(&error) => {}
                done => return done.map_err(|error| self.failed(name, error)),
            }
        }
        Ok(())
    }

    async fn try_release(&self, name: &str, why: Release) -> Result<()> {
        let Some(mut record) = self.get(name).await?.filter(|it| self.is_ours(&it.metadata)) else {
            return Ok(());
        };
        if why == Release::Moved {
            record.annotations_mut().retain(|key, _| key != LEASE && key != HOLDER);
            return self.put(&record).await;
        }
        let version = Preconditions { resource_version: record.resource_version(), uid: None };
        let request = self
            .kind::<ConfigMap>()
            .delete(&record.name_any(), &DeleteParams::default().preconditions(version));
        self.send::<IgnoredAny>(request).await.map(drop)
    }

    /// The names of all the tenants that have a record, in any shard.
    pub(super) async fn tenants(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        match self.list(|name, _| names.push(name)).await {
            Err(error) if !self.turns_off(&error) => {
                Err(error.context("can't list the tenants' records"))
            }
            _ => Ok(names),
        }
    }

    /// The recorded tenant of this name, if it is deleted. The watch may be behind, so the API server is asked.
    pub(super) async fn orphan(&self, name: String) -> Result<Option<SnapshotRef<RawJson>>> {
        let find = async {
            let Some(record) = self.get(&name).await? else { return Ok(None) };
            let copy = self.copy_in(&record)?;
            Ok((!self.exists(&copy).await?).then(|| Arc::new(copy)))
        };
        find.await.map_err(|error| self.failed(&name, error))
    }

    async fn is_current(&self, tenant: &Snapshot<RawJson>) -> Result<bool> {
        if self.holder.is_some() {
            return Ok(false);
        }
        let list = || async {
            let mut current = HashMap::new();
            let note = |name, record: ObjectMeta| {
                let revision = annotation(&record, REVISION).filter(|_| self.is_ours(&record));
                current.extend(revision.map(|revision| (name, revision.to_owned())));
            };
            self.list(note).await.map(|()| Mutex::new(current))
        };
        let recorded =
            self.current.get_or_try_init(list).await?.lock().unwrap().remove(&tenant.name);
        Ok(recorded == Some(revision(tenant)))
    }

    /// The Lease of another manager that may still be serving the record's tenant.
    async fn other_holder(&self, record: &ConfigMap) -> Result<Option<String>> {
        let Some(name) = annotation(&record.metadata, LEASE).filter(|name| *name != self.lease)
        else {
            return Ok(None);
        };
        let lease: Option<Lease> = self.find(name).await?;
        let replica = annotation(&record.metadata, HOLDER);
        let is_replaced =
            |lease| holder(lease).is_none_or(|now| replica.is_some_and(|then| then != now));
        let mut leases = self.other_leases.lock().unwrap();
        let has_lost = lease.as_ref().is_some_and(is_replaced)
            || leases
                .entry(name.into())
                .or_default()
                .has_passed(lease.as_ref(), self.replica.settings.lease_duration);
        Ok((!has_lost).then(|| name.into()))
    }

    fn is_ours(&self, record: &ObjectMeta) -> bool {
        annotation(record, LEASE) == Some(&self.lease)
            && annotation(record, HOLDER) == self.holder.as_deref()
    }

    fn new_record(&self, tenant: &Snapshot<RawJson>) -> ConfigMap {
        let map = |pairs: &[(&str, Option<&str>)]| {
            let given =
                pairs.iter().filter_map(|(key, value)| Some(((*key).into(), (*value)?.into())));
            Some(given.collect::<BTreeMap<_, _>>())
        };
        let (revision, nonce) = (revision(tenant), format!("{:016x}", fastrand::u64(..)));
        let metadata = ObjectMeta {
            name: Some(self.name_for(&tenant.name)),
            labels: map(&[
                (MANAGER, Some(&self.replica.settings.name)),
                (TENANT, Some(&tenant.name)),
            ]),
            annotations: map(&[
                (REVISION, Some(&revision)),
                (LEASE, Some(&self.lease)),
                (HOLDER, self.holder.as_deref()),
                (NONCE, Some(&nonce)),
            ]),
            ..ObjectMeta::default()
        };
        ConfigMap {
            metadata,
            data: map(&[(COPY, Some(tenant.object.text()))]),
            ..ConfigMap::default()
        }
    }

    fn copy_in(&self, record: &ConfigMap) -> Result<Snapshot<RawJson>> {
        let text = record.data.as_ref().and_then(|data| data.get(COPY));
        let object = text.and_then(|text| serde_json::from_str(text).ok()).ok_or_else(|| {
            Error::new(format!("it has no tenant in `{COPY}`; restore it, or delete it to go on without its clean-up"))
        })?;
        Ok(json::snapshot(object, &self.replica.settings))
    }

    /// A label's value may have characters that a ConfigMap's name can't.
    fn name_for(&self, tenant: &str) -> String {
        let manager = &self.replica.settings.name;
        match tenant.split('.').all(is_dns_label) {
            true => format!("{manager}.{tenant}"),
            false => tenant
                .bytes()
                .fold(format!("{manager}.hex."), |name, byte| format!("{name}{byte:02x}")),
        }
    }

    fn is_off(&self) -> bool {
        self.is_off.load(Ordering::Relaxed)
    }

    /// RBAC that was written for release 0.1 allows no ConfigMaps, and must keep working. Shards are
    /// not safe without records, so for them this stays an error. So it does once there are records, since
    /// one that is left behind would have a later tenant of its name cleaned up.
    fn turns_off(&self, error: &Error) -> bool {
        let is_final = self.holder.is_none()
            && !self.is_in_use.load(Ordering::Relaxed)
            && matches!(error.code(), Some(code::FORBIDDEN | code::NOT_FOUND));
        if is_final && !self.is_off.swap(true, Ordering::Relaxed) {
            tracing::warn!(
                "keeping no records of the tenants, so a forced deletion's clean-up will not survive a restart: {}; \
                 allow get, list, create, update and delete on ConfigMaps in `{}`, and restart",
                json::message(&format!("{error:#}")),
                self.namespace(),
            );
        }
        is_final
    }

    fn failed(&self, tenant: &str, error: Error) -> Error {
        error.context(format!(
            "can't use the ConfigMap `{}/{}`",
            self.namespace(),
            self.name_for(tenant)
        ))
    }

    fn namespace(&self) -> &str {
        self.replica.settings.namespace(&self.replica.client)
    }

    fn kind<K: Resource<DynamicType = ()>>(&self) -> Request {
        Request::new(K::url_path(&(), Some(self.namespace())))
    }

    /// It lists by name, since a manager needs no right to `get` tenants.
    async fn exists(&self, tenant: &Snapshot<RawJson>) -> Result<bool> {
        let tenants = Request::new(DynamicObject::url_path(&self.replica.settings.resource, None));
        let by_name = ListParams::default().fields(&format!("metadata.name={}", tenant.name));
        let found: ObjectList<PartialObjectMeta> =
            self.send(tenants.list_metadata(&by_name)).await?;
        Ok(found.iter().any(|it| it.metadata.uid.as_ref() == Some(&tenant.uid)))
    }

    async fn list(&self, mut each: impl FnMut(String, ObjectMeta)) -> Result<()> {
        let mut page = ListParams::default()
            .labels(&format!("{MANAGER}={}", self.replica.settings.name))
            .limit(500);
        while !self.is_off() {
            let list: ObjectList<PartialObjectMeta> =
                self.send(self.kind::<ConfigMap>().list_metadata(&page)).await?;
            for record in list.items {
                self.is_in_use.store(true, Ordering::Relaxed);
                if let Some(name) = record.labels().get(TENANT).cloned() {
                    each(name, record.metadata);
                }
            }
            page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
            if page.continue_token.is_none() {
                break;
            }
        }
        Ok(())
    }

    async fn get(&self, tenant: &str) -> Result<Option<ConfigMap>> {
        self.find(&self.name_for(tenant)).await
    }

    async fn find<K: Resource<DynamicType = ()> + DeserializeOwned>(
        &self,
        name: &str,
    ) -> Result<Option<K>> {
        match self.send(self.kind::<K>().get(name, &GetParams::default())).await {
            Err(error) if error.code() == Some(code::NOT_FOUND) => Ok(None),
            found => found.map(Some),
        }
    }

    async fn put(&self, record: &ConfigMap) -> Result<()> {
        let (kind, params) = (self.kind::<ConfigMap>(), PostParams::default());
        let body = serde_json::to_vec(record).map_err(Error::wrap)?;
        if record.metadata.resource_version.is_none() {
            return self.send::<IgnoredAny>(kind.create(&params, body)).await.map(drop);
        }
        let replaced =
            self.send::<IgnoredAny>(kind.replace(&record.name_any(), &params, body)).await;
        // A record that was deleted meanwhile has changed like any other.
        let is_gone = |error: &Error| error.code() == Some(code::NOT_FOUND);
        replaced
            .map(drop)
            .map_err(|error| if is_gone(&error) { error.with_code(code::CONFLICT) } else { error })
    }

    async fn send<T: DeserializeOwned>(&self, request: Built) -> Result<T> {
        self.connection.send(request.map_err(Error::wrap)?, &Default::default()).await
    }
}

fn revision(tenant: &Snapshot<RawJson>) -> String {
    format!("{}/{}", tenant.uid, tenant.revision)
}

fn annotation<'a>(record: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    record.annotations.as_ref()?.get(key).map(String::as_str)
}
