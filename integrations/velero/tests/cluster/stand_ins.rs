//! The API server's missing neighbours: Velero's resources, its server, and a kubelet.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;
use std::{env, thread};

use e2e::{ApiServer, tls_provider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

/// The status that the responder gives in each namespace. Elsewhere the server is down.
pub static STATUSES: Mutex<BTreeMap<String, Value>> = Mutex::new(BTreeMap::new());

/// The log of each `NAMESPACE/POD`, and with `/previous` of its last run.
pub static LOGS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

pub fn kube_dir() -> PathBuf {
    env::var_os("KUBE_DIR").expect("KUBE_DIR is set").into()
}

static SERVER: LazyLock<ApiServer> = LazyLock::new(|| ApiServer::at(kube_dir()));

pub fn request(method: &str, path: &str, body: &Value) -> (u16, Value) {
    SERVER.request(method, path, body)
}

#[track_caller]
pub fn must(method: &str, path: &str, body: Value) -> Value {
    SERVER.must(method, path, body)
}

/// Starts the stand-ins once, and returns the name of the kubelet's Node.
pub fn start() -> &'static str {
    static NODE: LazyLock<String> = LazyLock::new(|| {
        for kind in [
            "ServerStatusRequest",
            "Backup",
            "Restore",
            "BackupStorageLocation",
            "VolumeSnapshotLocation",
        ] {
            let plural = format!("{}s", kind.to_lowercase());
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            let versions =
                json!([{"name": "v1", "served": true, "storage": true, "schema": schema}]);
            let spec = json!({"group": "velero.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions});
            let definition =
                json!({"metadata": {"name": format!("{plural}.velero.io")}, "spec": spec});
            request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition);
            e2e::eventually("the resource is served", || {
                request("GET", &format!("/apis/velero.io/v1/{plural}"), &Value::Null).0 == 200
            });
        }
        // For its first seconds, the API server holds back each write to a new resource.
        thread::sleep(Duration::from_secs(5));
        thread::spawn(respond);

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let status = json!({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}});
        thread::spawn(move || serve_logs(&listener));
        let node = must(
            "POST",
            "/api/v1/nodes",
            json!({"metadata": {"generateName": "node-"}, "status": status}),
        );
        node["metadata"]["name"].as_str().unwrap().into()
    });
    &NODE
}

/// A label marks what is answered, and version 0 reads from the cache, so that looking often is cheap.
fn respond() {
    loop {
        let waiting = must(
            "GET",
            "/apis/velero.io/v1/serverstatusrequests?labelSelector=!seen&resourceVersion=0",
            Value::Null,
        );
        for item in waiting["items"].as_array().unwrap() {
            let [namespace, name] =
                ["namespace", "name"].map(|field| item["metadata"][field].as_str().unwrap());
            let status = STATUSES.lock().unwrap().get(namespace).cloned();
            let path =
                format!("/apis/velero.io/v1/namespaces/{namespace}/serverstatusrequests/{name}");
            must(
                "PATCH",
                &path,
                json!({"metadata": {"labels": {"seen": "true"}}, "status": status}),
            );
        }
        thread::sleep(Duration::from_millis(20));
    }
}

fn serve_logs(listener: &TcpListener) {
    let certificates = CertificateDer::pem_file_iter(kube_dir().join("certs/apiserver.crt"))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    let key = PrivateKeyDer::from_pem_file(kube_dir().join("certs/apiserver.key")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(tls_provider())
        .with_safe_default_protocol_versions()
        .unwrap();
    let config =
        Arc::new(config.with_no_client_auth().with_single_cert(certificates, key).unwrap());
    for socket in listener.incoming().flatten() {
        socket.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
        let mut stream = rustls::StreamOwned::new(
            rustls::ServerConnection::new(Arc::clone(&config)).unwrap(),
            socket,
        );
        let head: Vec<_> = BufReader::new(&mut stream)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let Some((pod, query)) = head
            .first()
            .and_then(|line| line.strip_prefix("GET /containerLogs/")?.split_once("/velero?"))
        else {
            continue;
        };
        let log = LOGS
            .lock()
            .unwrap()
            .get(&format!(
                "{pod}{}",
                if query.contains("previous=true") { "/previous" } else { "" }
            ))
            .cloned();
        let (status, body) =
            log.map_or((400, "the container is waiting to start".into()), |log| (200, log));
        let _ = write!(
            stream,
            "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let _ = stream.flush();
    }
}
