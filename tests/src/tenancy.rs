//! The example operator, installed in an API server with its own RBAC and nothing more.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};

use crate::{ApiServer, Run, eventually, root, sum_of_samples};

/// The label that names an object's tenant.
pub const LABEL: &str = "tenancy.gke.io/provider-config";
/// The path of the tenants.
pub const TENANTS: &str = "/apis/cloud.gke.io/v1/providerconfigs";

/// The path of the binding that gives the controllers their rights.
pub const CONTROLLERS_BINDING: &str =
    "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/tenant-operator-controllers";

/// An API server that is ready for `tenant-operator`.
#[derive(Debug)]
pub struct Cluster {
    server: ApiServer,
    program: PathBuf,
    token: String,
}

impl Deref for Cluster {
    type Target = ApiServer;

    fn deref(&self) -> &ApiServer {
        &self.server
    }
}

impl Cluster {
    /// Starts a server and applies the example's manifests. So that the operator also runs without
    /// `--impersonate`, its ServiceAccount gets the controllers' rights too.
    pub fn up(program: impl Into<PathBuf>) -> Self {
        let cluster = Self::as_shipped(program);
        let account = json!({"kind": "ServiceAccount", "name": "tenant-operator", "namespace": "tenant-operator"});
        cluster.must(
            "PATCH",
            CONTROLLERS_BINDING,
            json!([{"op": "add", "path": "/subjects/-", "value": account}]),
        );
        cluster
    }

    /// Starts a server and applies the example's manifests, as its users do.
    pub fn as_shipped(program: impl Into<PathBuf>) -> Self {
        let (server, program) = (ApiServer::up(), program.into());
        let example = root().join("integrations/tenancy/tenant-operator");
        server.kubectl("apply -k deploy").current_dir(example).run().ok().quiet();
        eventually("tenants are served", || !server.get(TENANTS).is_null());
        let token = server.kubectl("create token -n tenant-operator tenant-operator").run().ok();
        Self { server, program, token: token.stdout.trim().into() }
    }

    /// The operator's own kubeconfig, for the server or a relay at this port.
    pub fn kubeconfig(&self, port: u16) -> PathBuf {
        let cluster = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": self.file("certs/apiserver.crt")});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it", "namespace": "tenant-operator"}}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": {"token": self.token}}],
        });
        let path = self.file(&format!("kubeconfig-{port}"));
        if !path.exists() {
            std::fs::write(&path, config.to_string()).unwrap();
        }
        path
    }

    /// Creates a tenant with one pod range.
    pub fn add_tenant(&self, name: &str, range: &str) -> Value {
        let subnet = json!({"subnetwork": "s", "cidr": "10.0.0.0/20", "podRanges": [{"name": "pods", "cidr": range}]});
        let spec = json!({"projectNumber": 7, "projectID": "first-project", "networkConfig": {"network": "n", "subnetInfo": subnet}});
        let tenant = json!({"apiVersion": "cloud.gke.io/v1", "kind": "ProviderConfig", "metadata": {"name": name}, "spec": spec});
        self.must("POST", TENANTS, tenant)
    }

    /// Creates a Node.
    pub fn add_node(&self, name: &str, tenant: Option<&str>) {
        let labels = tenant.map_or(json!({}), |tenant| json!({LABEL: tenant}));
        self.must("POST", "/api/v1/nodes", json!({"metadata": {"name": name, "labels": labels}}));
    }

    /// Starts `tenant-operator run`, which reaches the server at `port`.
    pub fn operator_at(&self, port: u16, flags: &str) -> Operator {
        let mut command = Command::new(&self.program);
        command.args(["run", "--listen", "127.0.0.1:0"]).args(flags.split_whitespace());
        command.env_clear().env("KUBECONFIG", self.kubeconfig(port)).stderr(Stdio::piped());
        let (mut child, log) = (command.spawn().unwrap(), Log::default());
        let (stderr, lines) = (BufReader::new(child.stderr.take().unwrap()), Arc::clone(&log));
        std::thread::spawn(move || {
            for line in stderr.lines().map_while(Result::ok) {
                lines.lock().unwrap().push((Instant::now(), line));
            }
        });
        let operator = Operator { child, log };
        operator.awaits("serving");
        operator
    }

    /// Starts `tenant-operator run`.
    pub fn operator(&self, flags: &str) -> Operator {
        self.operator_at(self.port(), flags)
    }
}

type Log = Arc<Mutex<Vec<(Instant, String)>>>;

/// A running `tenant-operator`, which is killed when this is dropped.
#[derive(Debug)]
pub struct Operator {
    child: Child,
    log: Log,
}

impl Operator {
    /// Its process ID.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The lines of its log that have `words`, each with when it was read.
    pub fn lines(&self, words: &str) -> Vec<(Instant, String)> {
        self.log.lock().unwrap().iter().filter(|(_, line)| line.contains(words)).cloned().collect()
    }

    /// Waits until it has logged `words`.
    #[track_caller]
    pub fn awaits(&self, words: &str) {
        eventually(&format!("it logs `{words}`"), || !self.lines(words).is_empty());
    }

    /// The status and body of one of its endpoints.
    pub fn endpoint(&self, path: &str) -> (u16, String) {
        let line = &self.lines("serving")[0].1;
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let url = format!("http://{}{path}", line.rsplit('=').next().unwrap());
        let mut response = config.build().new_agent().get(url).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// The sum of its samples that have all these parts.
    pub fn metric(&self, parts: &[&str]) -> f64 {
        sum_of_samples(&self.endpoint("/metrics").1, parts)
    }

    /// Sends it a signal, such as `STOP`.
    pub fn signal(&self, name: &str) {
        crate::signal(name, self.pid());
    }

    /// Sends SIGKILL, and waits until it is gone.
    pub fn kill(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }

    /// Sends SIGTERM, and checks that it then exits with 0.
    #[track_caller]
    pub fn terminate(&mut self) {
        self.signal("TERM");
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            self.lines("").iter().rev().take(60).rev().for_each(|(_, line)| eprintln!("{line}"));
        }
    }
}
