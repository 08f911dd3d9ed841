//! The Kubernetes API over a [`Store`]. A suite of tests holds it to the real API server's answers.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::request::Parts;
use http::{Request, Response, StatusCode};
use http_body_util::StreamBody;
use hyper::body::Frame;
use kube::client::Body;
use kube::core::{Selector, SelectorExt};
use serde_json::{Value, json};

use super::store::{Change, Key, Kind, Store};
use crate::labels::parse_selector;
use crate::path::{Query, Target};
use crate::scoped::failure;

pub(super) struct Fault {
    pub(super) verb: String,
    pub(super) kind: Kind,
    pub(super) status: u16,
}

#[derive(Default)]
pub(super) struct Server {
    pub(super) store: Store,
    pub(super) faults: Vec<Fault>,
    pub(super) writes: Vec<String>,
    /// What each field manager last applied to an object or its status.
    applied: HashMap<[String; 3], Value>,
}

pub(super) fn client(server: Arc<Mutex<Server>>) -> kube::Client {
    let service = tower::service_fn(move |request: Request<Body>| {
        let server = Arc::clone(&server);
        async move {
            let (status, lines) = match answer(server, request).await {
                Ok(lines) => (200, lines),
                Err(kube::Error::Api(status)) => {
                    (status.code, stream::iter([json!(status)]).boxed())
                }
                Err(other) => return Err(other),
            };
            let frames = lines
                .map(|line| Ok::<_, Infallible>(Frame::data(Bytes::from(format!("{line}\n")))));
            Response::builder()
                .status(status)
                .body(StreamBody::new(frames))
                .map_err(kube::Error::HttpError)
        }
    });
    kube::Client::new(service, "default")
}

async fn answer(
    server: Arc<Mutex<Server>>,
    request: Request<Body>,
) -> kube::Result<BoxStream<'static, Value>> {
    let (parts, body) = request.into_parts();
    let request = Incoming::new(&parts, &body.collect_bytes().await?)?;
    let mut locked = server.lock().unwrap();
    locked.admit(&request)?;
    let reply = match request.verb {
        "watch" => return Ok(watch(Arc::clone(&server), &locked.store, request)),
        "list" => {
            let items: Vec<_> = request.selected(&locked.store).collect();
            json!({"metadata": {"resourceVersion": locked.store.version().to_string()}, "items": items})
        }
        _ => request.shown(&locked.handle(&request)?),
    };
    Ok(stream::iter([reply]).boxed())
}

struct Incoming {
    verb: &'static str,
    key: Key,
    is_of_status: bool,
    query: Query,
    labels: Selector,
    content_type: String,
    is_of_metadata: bool,
    body: Value,
}

impl Incoming {
    fn new(parts: &Parts, body: &[u8]) -> kube::Result<Self> {
        let query = Query::of(&parts.uri);
        let target = Target::parse(parts.uri.path())
            .filter(|it| matches!(it.subresource.as_deref(), None | Some("status")));
        let target = target.ok_or_else(|| not_modelled(parts.uri.path()))?;
        let labels = parse_selector(query.get("labelSelector").unwrap_or_default());
        let header = |name| {
            parts.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
        };
        let body: Value = if body.is_empty() {
            Value::Null
        } else {
            serde_json::from_slice(body).map_err(invalid)?
        };
        let verb = target.verb(&parts.method, &query);
        let generated = || {
            Some(format!(
                "{}{:05x}",
                body["metadata"]["generateName"].as_str()?,
                fastrand::u32(..1 << 20)
            ))
        };
        let name = target
            .name
            .or_else(|| body["metadata"]["name"].as_str().map(Into::into))
            .or_else(generated);
        Ok(Self {
            verb,
            key: Key {
                kind: (target.group, target.plural),
                namespace: target.namespace,
                name: name.unwrap_or_default(),
            },
            is_of_status: target.subresource.is_some(),
            labels: labels
                .ok_or_else(|| failure(400, "BadRequest", "the label selector is malformed"))?,
            query,
            content_type: header(CONTENT_TYPE).into(),
            is_of_metadata: header(ACCEPT).contains("as=PartialObjectMetadata"),
            body,
        })
    }

    fn selects(&self, key: &Key, object: &Value) -> bool {
        let labels: BTreeMap<String, String> =
            serde_json::from_value(object["metadata"]["labels"].clone()).unwrap_or_default();
        let mut fields = self
            .query
            .get("fieldSelector")
            .unwrap_or_default()
            .split(',')
            .filter_map(|it| it.split_once('='));
        let has_fields = fields.all(|(path, wanted)| {
            let found =
                path.trim_end_matches('!').split('.').fold(object, |outer, key| &outer[key]);
            let found = if found.is_null() {
                String::new()
            } else {
                found.as_str().map_or_else(|| found.to_string(), Into::into)
            };
            (found == wanted.trim_start_matches('=')) != path.ends_with('!')
        });
        let is_here = key.kind == self.key.kind
            && (self.key.namespace.is_none() || key.namespace == self.key.namespace);
        is_here && has_fields && self.labels.matches(&labels)
    }

    fn selected(&self, store: &Store) -> impl Iterator<Item = Value> {
        store
            .of_kind(&self.key.kind)
            .filter(|(key, object)| self.selects(key, object))
            .map(|(_, object)| self.shown(object))
    }

    fn shown(&self, object: &Value) -> Value {
        match self.is_of_metadata {
            true => {
                json!({"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": object["metadata"]})
            }
            false => object.clone(),
        }
    }

    /// The event that a watch gets for a change, if it gets one.
    fn event(&self, Change { key, old, new }: &Change, version: usize) -> Option<Value> {
        let [old, new] =
            [old, new].map(|object| object.as_ref().filter(|it| self.selects(key, it)));
        let kind = if new.is_none() {
            "DELETED"
        } else if old.is_none() {
            "ADDED"
        } else {
            "MODIFIED"
        };
        let mut object = self.shown(new.or(old)?);
        object["metadata"]["resourceVersion"] = version.to_string().into();
        Some(json!({"type": kind, "object": object}))
    }
}

fn watch(
    server: Arc<Mutex<Server>>,
    store: &Store,
    request: Incoming,
) -> BoxStream<'static, Value> {
    let from = request
        .query
        .get("resourceVersion")
        .and_then(|it| it.parse().ok())
        .filter(|version| *version > 0);
    let existing = request.selected(store).filter(|_| from.is_none());
    let existing: Vec<_> =
        existing.map(|object| json!({"type": "ADDED", "object": object})).collect();
    let start = (server, request, store.changed.subscribe(), from.unwrap_or(store.version()));
    let changes = stream::unfold(start, |(server, request, mut changed, mut version)| async move {
        loop {
            let next = server
                .lock()
                .unwrap()
                .store
                .change_after(version)
                .map(|it| request.event(it, version + 1));
            match next {
                Some(Some(event)) => return Some((event, (server, request, changed, version + 1))),
                Some(None) => version += 1,
                None => changed.changed().await.ok()?,
            }
        }
    });
    stream::iter(existing).chain(changes).boxed()
}

impl Server {
    /// Notes a write, and fails the request if the test has asked for that.
    fn admit(&mut self, Incoming { verb, key, is_of_status, .. }: &Incoming) -> kube::Result<()> {
        if !matches!(*verb, "get" | "list" | "watch") {
            let namespace =
                key.namespace.as_ref().map_or(String::new(), |namespace| format!("{namespace}/"));
            let part = if *is_of_status { "/status" } else { "" };
            self.writes.push(format!("{verb} {}{part} {namespace}{}", key.kind.1, key.name));
        }
        let Some(at) = self.faults.iter().position(|it| it.verb == *verb && it.kind == key.kind)
        else {
            return Ok(());
        };
        let status = self.faults.remove(at).status;
        let reason = StatusCode::from_u16(status)
            .ok()
            .and_then(|it| it.canonical_reason())
            .unwrap_or_default();
        Err(failure(status, &reason.replace(' ', ""), "the test has failed this request"))
    }

    fn handle(&mut self, request: &Incoming) -> kube::Result<Value> {
        let Incoming { verb, key, body, .. } = request;
        let what = format!("{} {:?}", key.kind.1, key.name);
        let conflict = || failure(409, "Conflict", &format!("{what} has been modified"));
        let is_dry = request.query.get("dryRun").is_some() || body["dryRun"].is_array();
        let is_apply = request.content_type == "application/apply-patch+yaml";
        let old = self.store.get(key).cloned();
        let mut new = match (*verb, &old) {
            ("create", Some(_)) => {
                return Err(failure(409, "AlreadyExists", &format!("{what} already exists")));
            }
            ("create", None) if key.name.is_empty() => {
                return Err(invalid("name or generateName is required"));
            }
            ("create", None) => body.clone(),
            ("patch", None) if is_apply && !request.is_of_status => body.clone(),
            ("get" | "update" | "patch" | "delete", None) => {
                return Err(failure(404, "NotFound", &format!("{what} not found")));
            }
            ("get", Some(old)) => return Ok(old.clone()),
            ("delete", Some(old)) if is_stale(&body["preconditions"], old) => {
                return Err(conflict());
            }
            ("delete", Some(old)) if is_dry => return Ok(old.clone()),
            ("delete", Some(_)) => return Ok(self.store.delete(key).expect("it exists")),
            ("update", Some(_)) => body.clone(),
            ("patch", Some(old)) => self.patched(request, old)?,
            _ => return Err(not_modelled(verb)),
        };
        if !new["metadata"].is_object() {
            return Err(invalid("it has no metadata"));
        }
        if let Some(old) = old {
            if is_stale(&new["metadata"], &old) {
                return Err(conflict());
            }
            let (mut whole, of_status) = if request.is_of_status { (old, new) } else { (new, old) };
            json_patch::merge(&mut whole, &json!({"status": null}));
            json_patch::merge(&mut whole, &json!({"status": of_status["status"]}));
            new = whole;
        }
        if is_dry {
            return Ok(self.store.complete(key, new));
        }
        let stored = self.store.put(key, new);
        self.applied.extend(is_apply.then(|| (field_manager(request, &stored), body.clone())));
        Ok(stored)
    }

    fn patched(&self, request: &Incoming, old: &Value) -> kube::Result<Value> {
        let (mut object, patch) = (old.clone(), &request.body);
        match &*request.content_type {
            "application/json-patch+json" => {
                let json_patch::Patch(operations) =
                    serde_json::from_value(patch.clone()).map_err(invalid)?;
                for operation in operations {
                    // Unlike the RFC, the API server lets a missing field pass a test for null.
                    let json_patch::PatchOperation::Test(test) = &operation else {
                        json_patch::patch(&mut object, &[operation]).map_err(invalid)?;
                        continue;
                    };
                    if *object.pointer(test.path.as_str()).unwrap_or(&Value::Null) != test.value {
                        return Err(invalid(format!("the test of {} failed", test.path)));
                    }
                }
                return Ok(object);
            }
            "application/strategic-merge-patch+json" if needs_schema(patch) => {
                return Err(not_modelled("a strategic patch with a list or a directive"));
            }
            "application/apply-patch+yaml" => {
                if let Some(earlier) = self.applied.get(&field_manager(request, old)) {
                    remove_dropped(&mut object, earlier, patch);
                }
            }
            _ => {}
        }
        json_patch::merge(&mut object, patch);
        Ok(object)
    }
}

fn field_manager(request: &Incoming, object: &Value) -> [String; 3] {
    let name = request.query.get("fieldManager").unwrap_or_default();
    [object["metadata"]["uid"].to_string(), name.into(), request.is_of_status.to_string()]
}

/// Removes the fields that a field manager applied `earlier`, and does not apply `now`.
fn remove_dropped(object: &mut Value, earlier: &Value, now: &Value) {
    let Some(fields) = object.as_object_mut() else { return };
    fields.retain(|key, value| {
        remove_dropped(value, &earlier[key], &now[key]);
        let has_others = value.as_object().is_some_and(|inner| !inner.is_empty());
        earlier[key].is_null() || !now[key].is_null() || has_others
    });
}

fn needs_schema(patch: &Value) -> bool {
    patch.is_array()
        || patch
            .as_object()
            .into_iter()
            .flatten()
            .any(|(key, value)| key.starts_with('$') || needs_schema(value))
}

fn is_stale(wanted: &Value, object: &Value) -> bool {
    let differs = |field| {
        wanted[field].as_str().is_some_and(|it| !it.is_empty() && object["metadata"][field] != it)
    };
    differs("resourceVersion") || differs("uid")
}

fn invalid(why: impl std::fmt::Display) -> kube::Error {
    failure(422, "Invalid", &why.to_string())
}

fn not_modelled(what: &str) -> kube::Error {
    failure(
        501,
        "NotImplemented",
        &format!("`plugin_tenancy::testing` does not model {what}; test that on an API server"),
    )
}
