//! A kube client that is held to one tenant. It checks and rewrites each request before it is sent.

mod body;

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{AsyncBufRead, AsyncBufReadExt, StreamExt, TryStreamExt};
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response};
use http_body_util::StreamBody;
use hyper::body::Frame;
use kube::client::Body;
use kube::core::{PartialObjectMeta, Status};
use plugin_core::Error;
use serde_json::Value;

use self::body::{Change, OF_THE_OBJECT, Owner};
use crate::code;
use crate::lifecycle::Reason;
use crate::object::{Ownership, is_binding};
use crate::path::{Query, Target, describe, is_discovery};
use crate::run::Run;

/// How often a write is sent while its object keeps changing between the check and the write.
const MOST_TRIES: usize = 8;

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

type Chunks = BoxStream<'static, std::io::Result<Bytes>>;

pub(crate) fn client(run: Arc<Run>) -> kube::Client {
    let namespace = run.term.default_namespace().to_owned();
    let service = tower::service_fn(move |request| {
        let run = Arc::clone(&run);
        async move {
            // An `Api` turns a Status back into `kube::Error::Api`, as if the API server had sent it.
            let (status, chunks) = match answer(run, request).await {
                Ok(chunks) => (200, chunks),
                Err(kube::Error::Api(status)) => {
                    let json = serde_json::to_string(&status).map_err(kube::Error::SerdeError)?;
                    (if status.code < 400 { 500 } else { status.code }, whole(json))
                }
                Err(other) => return Err(other),
            };
            let body = StreamBody::new(chunks.map_ok(Frame::data));
            Response::builder().status(status).body(body).map_err(kube::Error::HttpError)
        }
    });
    kube::Client::new(service, namespace)
}

async fn answer(run: Arc<Run>, request: Request<Body>) -> kube::Result<Chunks> {
    let (parts, body) = request.into_parts();
    let path = parts.uri.path().to_owned();
    // No other header is passed on, since one could ask to impersonate somebody, or for a format that hides the labels.
    let keeps_labels = |value: &&HeaderValue| {
        value.as_bytes().starts_with(b"application/json;as=PartialObjectMetadata")
    };
    let accept =
        parts.headers.get(ACCEPT).filter(|it| keeps_labels(it) || is_discovery(&path)).cloned();
    let content_type = parts.headers.get(CONTENT_TYPE).cloned();
    let mut request = Outgoing {
        run,
        method: parts.method,
        query: Query::of(&parts.uri),
        path,
        accept,
        content_type,
    };
    if request.method == Method::GET && is_discovery(&request.path) {
        return request.send(Vec::new()).await.map(whole);
    }
    let Some(target) = Target::parse(&request.path) else { return Err(request.unscoped()) };
    let ownership = request.run.term.settings.ownership_of(&target.group, &target.plural);
    let scope = Scope { tenant: request.run.name().into(), ownership, target };
    let verb = scope.target.verb(&request.method, &request.query);
    match (verb, scope.target.subresource.as_deref()) {
        ("list" | "watch", _) => {
            match &scope.ownership {
                Ownership::Label(key) => {
                    request.query.require("labelSelector", format!("{key}={}", scope.tenant))
                }
                Ownership::Name => request
                    .query
                    .require("fieldSelector", format!("metadata.name={}", scope.tenant)),
            }
            if verb == "watch" {
                request.open().await
            } else {
                request.send(Vec::new()).await.map(whole)
            }
        }
        ("get", part) if part.is_none_or(|part| OF_THE_OBJECT.contains(&part)) => {
            let text = request.send(Vec::new()).await?;
            scope
                .has(&parse(text.as_bytes())?)
                .then(|| whole(text))
                .ok_or_else(|| scope.not_found())
        }
        ("get", Some("scale" | "log")) if scope.has(&request.metadata(&scope.target).await?) => {
            request.open().await
        }
        ("get", Some("scale" | "log")) => Err(scope.not_found()),
        ("create", None)
            if scope.target.name.is_none()
                && !is_binding(&scope.target.group, &scope.target.plural) =>
        {
            let mut object: Value = parse(&body.collect_bytes().await?)?;
            scope.owner().label(&mut object).map_err(|why| request.refuse(why))?;
            request.send(object.to_string().into()).await.map(whole)
        }
        (verb, subresource) => {
            let content_type = request.content_type.as_ref().and_then(|it| it.to_str().ok());
            let change =
                Change::of(verb, subresource, content_type).filter(|_| scope.target.name.is_some());
            let change = change.ok_or_else(|| request.unscoped())?;
            let body = body.collect_bytes().await?;
            let body = if body.is_empty() { serde_json::json!({}) } else { parse(&body)? };
            request.write(&scope, change, body).await.map(whole)
        }
    }
}

/// What a request is about, and whose that must be.
struct Scope {
    tenant: String,
    ownership: Ownership,
    target: Target,
}

impl Scope {
    fn has(&self, object: &PartialObjectMeta) -> bool {
        self.ownership.owner(object) == Some(&self.tenant)
    }

    fn owner(&self) -> Owner<'_> {
        Owner { ownership: &self.ownership, tenant: &self.tenant }
    }

    fn object(&self) -> String {
        format!("{} {:?}", self.target.plural, self.target.name.as_deref().unwrap_or_default())
    }

    fn not_found(&self) -> kube::Error {
        failure(404, "NotFound", &format!("{} not found", self.object()))
    }
}

/// A request on its way to the API server, without its body.
struct Outgoing {
    run: Arc<Run>,
    method: Method,
    path: String,
    query: Query,
    accept: Option<HeaderValue>,
    content_type: Option<HeaderValue>,
}

impl Outgoing {
    /// Checks whose the object is, and makes the write conditional on the version that was checked. If
    /// the caller asked for no version, a conflict is none of its concern, and the write is tried again.
    async fn write(&self, scope: &Scope, change: Change, mut body: Value) -> kube::Result<String> {
        change.keep_owner(&mut body, &scope.owner()).map_err(|why| self.refuse(why))?;
        let (wanted, mut last) = (change.version_in(&body), None);
        for _ in 0..MOST_TRIES {
            let version = match self.metadata(&scope.target).await {
                Ok(object) if scope.has(&object) => {
                    object.metadata.resource_version.unwrap_or_default()
                }
                Ok(_) => return Err(self.refuse(format!("{} is not the tenant's", scope.object()))),
                // The API server ignores the version when an apply creates the object. If somebody else creates
                // it first, the version conflicts, since no object ever has this one.
                Err(kube::Error::Api(status)) if status.code == 404 && change == Change::Apply => {
                    scope
                        .owner()
                        .may_create(scope.target.name.as_deref())
                        .map_err(|why| self.refuse(why))?;
                    "1".into()
                }
                Err(error) => return Err(error),
            };
            if wanted.as_ref().is_some_and(|wanted| *wanted != version) {
                return Err(failure(
                    409,
                    "Conflict",
                    &format!("{} has changed since it was read", scope.object()),
                ));
            } else if let Some((_, conflict)) = last.take_if(|(tried, _)| *tried == version) {
                // The object has not changed, so this was another kind of conflict, as between field managers.
                return Err(conflict);
            }
            match self.send(change.at_version(body.clone(), &version).to_string().into()).await {
                Err(kube::Error::Api(status)) if status.code == 409 => {
                    last = Some((version, kube::Error::Api(status)))
                }
                done => return done,
            }
        }
        Err(last.expect("each try ended in a conflict").1)
    }

    async fn metadata(&self, target: &Target) -> kube::Result<PartialObjectMeta> {
        let path = match target.subresource {
            Some(_) => self.path.rsplit_once('/').unwrap_or_default().0,
            None => &self.path,
        };
        let request = Request::get(path).header(ACCEPT, METADATA_ONLY).body(Vec::new());
        let read = |client: kube::Client, request| async move { client.request(request).await };
        self.run
            .exchange(request.map_err(kube::Error::HttpError)?, read)
            .await
            .map_err(own_error)?
    }

    async fn send(&self, body: Vec<u8>) -> kube::Result<String> {
        let read =
            |client: kube::Client, request| async move { client.request_text(request).await };
        self.run.exchange(self.build(body)?, read).await.map_err(own_error)?
    }

    /// Sends a request whose answer may go on for long. It ends when the tenant's requests are refused.
    async fn open(&self) -> kube::Result<Chunks> {
        let read =
            |client: kube::Client, request| async move { client.request_stream(request).await };
        let reader =
            self.run.exchange(self.build(Vec::new())?, read).await.map_err(own_error)??;
        let run = Arc::clone(&self.run);
        let fenced = async move { run.term.for_controllers.fenced(&run.revoked).await };
        Ok(chunks(reader).take_until(fenced).boxed())
    }

    fn build(&self, body: Vec<u8>) -> kube::Result<Request<Vec<u8>>> {
        let uri = format!("{}?{}", self.path, self.query.encode());
        let mut request = Request::builder().method(&self.method).uri(uri);
        // kube asks for this too, since it can't decode a watch whose events are compressed one by one.
        if self.query.is_watch() {
            request = request.header(ACCEPT_ENCODING, "identity");
        }
        for (name, value) in [(ACCEPT, &self.accept), (CONTENT_TYPE, &self.content_type)] {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        request.body(body).map_err(kube::Error::HttpError)
    }

    fn refuse(&self, why: String) -> kube::Error {
        let why = format!("the client of the tenant `{}` refuses this: {why}", self.run.name());
        let what = describe(&self.method, &self.path, &self.query);
        self.run.reporter.failed(
            what.clone(),
            Reason::RequestsFailed,
            &format!("can't {what}: {why}"),
        );
        own_error(self.run.term.for_controllers.refuse(code::FOREIGN, why))
    }

    fn unscoped(&self) -> kube::Error {
        self.refuse(format!("`{} {}` can't be held to one tenant", self.method, self.path))
    }
}

fn chunks(reader: impl AsyncBufRead + Send + 'static) -> Chunks {
    let chunks = stream::try_unfold(Box::pin(reader), |mut reader| async move {
        let chunk = Bytes::copy_from_slice(reader.fill_buf().await?);
        reader.consume_unpin(chunk.len());
        Ok((!chunk.is_empty()).then_some((chunk, reader)))
    });
    chunks.boxed()
}

fn whole(text: String) -> Chunks {
    stream::iter([Ok(text.into())]).boxed()
}

fn parse<T: serde::de::DeserializeOwned>(json: &[u8]) -> kube::Result<T> {
    serde_json::from_slice(json).map_err(kube::Error::SerdeError)
}

/// An error of this process, in the form of one from the API server.
fn own_error(error: Error) -> kube::Error {
    match error.code() {
        Some(code::UNAVAILABLE) => failure(504, "Timeout", &error.to_string()),
        _ => failure(403, "Forbidden", &error.to_string()),
    }
}

pub(crate) fn failure(code: u16, reason: &str, message: &str) -> kube::Error {
    kube::Error::Api(Status::failure(message, reason).with_code(code).boxed())
}
