//! Which cluster is used, and how it is reached. The real kubectl runs each case too.

use std::process::Command;

use e2e::{Answer, Ran, Run, Server, Socks};
use serde_json::{Value, json};

use crate::stand_ins::kube_dir;
use crate::world::{AWS, World};

fn read(name: &str) -> String {
    std::fs::read_to_string(kube_dir().join(name)).unwrap().trim().into()
}

fn token() -> String {
    read("tokens.csv").split(',').next().unwrap().into()
}

impl World {
    /// Writes a kubeconfig for the admin, with these fields in place of the usual ones.
    fn kubeconfig(&self, name: &str, cluster: Value, user: Value) -> String {
        let server = format!("https://127.0.0.1:{}", read("port"));
        let mut whole = json!({"server": server, "certificate-authority": kube_dir().join("certs/apiserver.crt")});
        whole.as_object_mut().unwrap().extend(cluster.as_object().cloned().unwrap_or_default());
        let user = if user.is_null() { json!({"token": token()}) } else { user };
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": whole}], "users": [{"name": "u", "user": user}],
        });
        self.sandbox.write(name, format!("{config:#}")).display().to_string()
    }

    fn plan(&self, variables: &[(&str, &str)]) -> Command {
        let mut plugctl = self.command(&format!("-n {} add {} --dry-run", self.namespace, AWS.1));
        plugctl.envs(variables.iter().copied());
        plugctl
    }

    fn kubectl(&self, variables: &[(&str, &str)]) -> Command {
        let mut kubectl = self.sandbox.command("kubectl");
        kubectl.env("PATH", std::env::var_os("PATH").unwrap()).envs(variables.iter().copied());
        kubectl.args(["get", "--raw", &self.path("apps", "deployments")]);
        kubectl
    }

    #[track_caller]
    fn assert_reaches(&self, variables: &[(&str, &str)]) {
        self.kubectl(variables).run().ok();
        self.plan(variables).run().ok().prints("(context `c`)");
    }

    /// Runs a command as if in a pod of the test cluster, in a mount namespace of its own.
    fn in_pod(&self, command: &Command) -> Ran {
        let pod = r#"mount -t tmpfs none /run; dir=/run/secrets/kubernetes.io/serviceaccount; mkdir -p $dir
            cp "$1" $dir/ca.crt; printf %s "$2" >$dir/token; printf default >$dir/namespace; shift 2; exec "$@""#;
        let mut unshare = self.sandbox.command("unshare");
        unshare.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        unshare
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .env("KUBERNETES_SERVICE_PORT", read("port"));
        unshare
            .args(["-rm", "sh", "-ec", pod, "sh"])
            .arg(kube_dir().join("certs/apiserver.crt"))
            .arg(token());
        unshare.arg(command.get_program()).args(command.get_args()).run()
    }
}

#[test]
#[ignore = "needs an API server, kubectl, and unshare"]
fn a_pods_own_cluster_is_used_only_when_no_other_is_named() {
    let world = World::new(&[]);
    let good = world.kubeconfig("good", Value::Null, Value::Null);
    let broken = world.sandbox.write("broken", "users:\n- user: {token: s3cret}\n  name: [");
    let dangling = world.sandbox.write("dangling", "current-context: gone");
    for (list, expected) in [
        (format!("{good}:absent"), Ok("(context `c`)")),
        (String::new(), Ok("(this pod's cluster)")),
        ("absent".into(), Ok("(this pod's cluster)")),
        (format!("{good}:{}", broken.display()), Err("broken: ")),
        (dangling.display().to_string(), Err("there is no context `gone`")),
    ] {
        let variables = [("KUBECONFIG", &*list)];
        assert_eq!(
            world.in_pod(&world.kubectl(&variables)).code == Some(0),
            expected.is_ok(),
            "{list}"
        );
        let ran = world.in_pod(&world.plan(&variables));
        assert_eq!(ran.stderr.contains("there is no absent"), list == "absent", "{ran:?}");
        assert!(!ran.stderr.contains("s3cret"), "{ran:?}");
        match expected {
            Ok(cluster) => ran.ok().prints(cluster).says(cluster),
            Err(cause) => ran.exits(1).says(cause),
        };
    }
    world.plan(&[("KUBECONFIG", "absent")]).run().exits(1).says("there is no absent");
}

#[test]
#[ignore = "needs an API server, and kubectl"]
fn what_kubectl_takes_works() {
    let (world, proxy) = (World::new(&[]), Server::start());
    let good = world.kubeconfig("good", Value::Null, Value::Null);
    let empty = world.sandbox.write("empty", "");
    let blank = world.sandbox.write("blank", "current-context: ''\nclusters: null\n");
    world.assert_reaches(&[(
        "KUBECONFIG",
        &format!("{}:absent::{}:{good}", empty.display(), blank.display()),
    )]);

    let blanks = json!({"certificate-authority-data": "", "proxy-url": ""});
    let blanks = world.kubeconfig(
        "blanks",
        blanks,
        json!({"token": token(), "client-key": "", "username": ""}),
    );
    world.assert_reaches(&[("KUBECONFIG", &blanks)]);
    for list in ["", "127.0.0.1,", "*.corp,10.*,::1,[::1]"] {
        world.assert_reaches(&[
            ("KUBECONFIG", &good),
            ("HTTPS_PROXY", &proxy.serve("", [])),
            ("NO_PROXY", list),
        ]);
    }
    assert_eq!(proxy.requests(), [""; 0]);
}

#[test]
#[ignore = "needs an API server, and kubectl"]
fn socks_is_used() {
    let world = World::new(&[]);
    for login in ["", "me:pw@"] {
        let socks = Socks::start();
        let proxy = format!("socks5://{login}{}", socks.address());
        // The kubeconfig's own proxy holds even for loopback, and whatever `NO_PROXY` says.
        let configured = world.kubeconfig("configured", json!({"proxy-url": proxy}), Value::Null);
        world.assert_reaches(&[("KUBECONFIG", &configured), ("NO_PROXY", "*")]);
        let remote = json!({"server": format!("https://cluster.test:{}", read("port")), "tls-server-name": "127.0.0.1"});
        let remote = world.kubeconfig("remote", remote, Value::Null);
        world.assert_reaches(&[
            ("KUBECONFIG", &remote),
            ("HTTPS_PROXY", &proxy),
            ("NO_PROXY", "10.*,"),
        ]);
        let mut seen = socks.seen();
        let count = seen.len();
        seen.dedup();
        assert!(
            count >= 4 && seen == [format!("{login}127.0.0.1"), format!("{login}cluster.test")],
            "{seen:?}"
        );
    }
}

#[test]
#[ignore = "needs an API server, kubectl and openssl"]
fn a_client_certificate_works_or_its_fault_is_named() {
    let world = World::new(&[]);
    let authority = kube_dir().join("client-ca").display().to_string();
    let user = json!({"client-certificate": "user.crt", "client-key": "user.key"});
    let file = world.kubeconfig("config", Value::Null, user);
    for (key, fault) in [("rsa:2048", None), ("rsa:1024", Some("use RSA of 2048"))] {
        world.sandbox.sh(&format!(
            "openssl req -newkey {key} -nodes -keyout user.key -subj /CN=u/O=system:masters |
            openssl x509 -req -CA {authority}.crt -CAkey {authority}.key -days 2 -out user.crt"
        ));
        match fault {
            None => world.assert_reaches(&[("KUBECONFIG", &file)]),
            Some(fault) => drop(world.plan(&[("KUBECONFIG", &file)]).run().exits(1).says(fault)),
        }
    }
}

#[test]
#[ignore = "needs an API server"]
fn a_helpers_token_is_not_shown() {
    let world = World::new(&[]);
    for (body, cause) in [
        ("echo s3cret; echo expired >&2; exit 1", "expired"),
        ("echo 'status: [s3cret'", "ExecCredential"),
    ] {
        let helper = world.sandbox.script("helper", body);
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": helper, "interactiveMode": "Never"});
        let file = world.kubeconfig("config", Value::Null, json!({"exec": exec}));
        let ran = world.plan(&[("KUBECONFIG", &file)]).run().exits(1).says(cause);
        assert!(!ran.stderr.contains("s3cret"), "{ran:?}");
    }
}

#[test]
#[ignore = "needs an API server, and kubectl"]
fn an_expired_oidc_token_is_renewed_and_saved() {
    let (world, issuer) = (World::new(&[]), Server::start());
    // A service account's token is a signed one with an expiry, which is all that the client can tell.
    let fresh = world.sandbox.command("sh").env("PATH", std::env::var_os("PATH").unwrap())
        .env("KUBECONFIG", kube_dir().join("kubeconfig"))
        .arg("-ec")
        .arg(format!(
            "k='kubectl -n {0}'; $k create sa u >&2
            $k create rolebinding u --clusterrole cluster-admin --serviceaccount {0}:u >&2; $k create token u",
            world.namespace
        ))
        .run().ok().stdout;
    let answer = json!({"id_token": fresh.trim(), "refresh_token": "second"}).to_string();
    let endpoint = issuer
        .serve("POST /token", [Answer::Body(answer.into()), Answer::Status(400)])
        .replace("POST ", "");
    let discovery = json!({"token_endpoint": endpoint}).to_string();
    issuer.serve("/.well-known/openid-configuration", [Answer::Body(discovery.into())]);
    let settings = json!({
        "idp-issuer-url": issuer.serve("", []), "client-id": "kubernetes",
        "id-token": "e30.eyJleHAiOjF9.x", "refresh-token": "first",
    });
    let file = world.kubeconfig(
        "config",
        Value::Null,
        json!({"auth-provider": {"name": "oidc", "config": settings}}),
    );
    let before = world.sandbox.read("config");

    e2e::eventually("the role holds", || {
        world.plan(&[("KUBECONFIG", &file)]).run().code == Some(0)
    });
    let expected = before.replace("first", "second").replace("e30.eyJleHAiOjF9.x", fresh.trim());
    assert_eq!(world.sandbox.read("config"), expected);
    world.assert_reaches(&[("KUBECONFIG", &file)]);
    world.sandbox.write("config", before);
    world
        .plan(&[("KUBECONFIG", &file)])
        .run()
        .exits(1)
        .says("the issuer answered 400; log in again");
}
