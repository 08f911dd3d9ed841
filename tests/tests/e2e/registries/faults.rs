//! What a registry on loopback does not do by itself, played by a mock.

use std::io::Read;

use e2e::{Answer, Item, Sandbox, Server, gzip, sha256, tar};
use plugin_install::oci::Repository;
use plugin_install::{Limits, code};
use serde_json::{Value, json};

fn host(server: &Server) -> String {
    server.serve("/v2/", [Answer::Status(401)]).split('/').nth(2).unwrap().into()
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": format!("sha256:{}", sha256(bytes)), "size": bytes.len()})
}

fn manifest(layers: &[Value], annotations: Value) -> Vec<u8> {
    json!({"schemaVersion": 2, "config": descriptor("application/json", b"{}"), "layers": layers, "annotations": annotations}).to_string().into()
}

/// Lists a version of the command `hello`, which is made for this major of myapp's interface. Returns its archive.
fn list(server: &Server, version: &str, interface: Option<&str>) -> Vec<u8> {
    let archive =
        gzip(&tar(&[Item::File("run", format!("#!/bin/sh\necho hello {version}\n").as_bytes())]));
    let annotations = interface
        .map(|it| json!({"plugin-registry/kind": "ObjectStore", "plugin-registry/interface": it}));
    let described = json!({
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2", "kind": "Plugin",
        "metadata": {"name": "hello", "annotations": annotations},
        "spec": {"version": version, "shortDescription": "Greets", "platforms": [
            {"uri": "hello.tar.gz", "sha256": sha256(&archive), "bin": "run", "selector": {"matchLabels": {"os": "linux"}}},
        ]},
    });
    let bytes = manifest(
        &[descriptor("application/gzip", &archive)],
        json!({"plugin-registry/manifest": described.to_string()}),
    );
    server.serve(&format!("/v2/hello/manifests/{version}"), [Answer::Body(bytes)]);
    archive
}

fn tags(tags: &[&str]) -> Vec<u8> {
    json!({"tags": tags}).to_string().into()
}

#[test]
fn pages_expired_tokens_redirects_and_retry_after_are_followed() {
    let (sandbox, [registry, tokens, storage]) =
        (Sandbox::new(), [(); 3].map(|()| Server::start()));
    let host = host(&registry);
    sandbox
        .write(".docker/config.json", json!({"auths": {&host: {"auth": "bWU6cHc="}}}).to_string());
    let token = |field: &str, token: &str| {
        Answer::Private("Basic bWU6cHc=".into(), json!({field: token}).to_string().into())
    };
    let realm = tokens.serve(
        "/?service=s&scope=repository%3Ahello%3Apull",
        [token("token", "one"), token("access_token", "two")],
    );
    let challenge = Answer::Header(
        401,
        format!(
            "WWW-Authenticate: Basic realm=\"x\", Bearer realm=\"{}\",service=s",
            realm.split('?').next().unwrap()
        ),
    );

    let next = "Link: </v2/hello/tags/list?last=latest>; rel=\"next\"";
    registry.serve(
        "/v2/hello/tags/list",
        [challenge.clone(), Answer::BodyWith(next.into(), tags(&["1.0.0", "latest"]))],
    );
    registry.serve(
        "/v2/hello/tags/list?last=latest",
        [Answer::Header(429, "Retry-After: 0".into()), Answer::Body(tags(&["1.1.0", "2.0.0"]))],
    );
    let (archive, unloadable) =
        (list(&registry, "1.1.0", None), list(&registry, "2.0.0", Some("9.0.0")));
    let blob = format!("/v2/hello/blobs/sha256:{}", sha256(&archive));
    registry.serve(
        &blob,
        [challenge, Answer::Redirect(storage.serve("/blob", [Answer::Body(archive)]))],
    );

    sandbox
        .myapp(&format!("plugin add oci://{host}/hello"))
        .ok()
        .prints("installed hello 1.1.0")
        .says("as its server asks");
    let mut sent = registry.header("authorization");
    sent.dedup();
    assert_eq!(sent, ["Bearer one", "Bearer two"]);
    assert_eq!((storage.requests().len(), storage.header("authorization")), (1, Vec::new()));
    assert!(registry.requests().iter().all(|line| !line.contains(&sha256(&unloadable))));
}

#[test]
fn an_identity_token_is_exchanged() {
    let (sandbox, [registry, tokens]) = (Sandbox::new(), [(); 2].map(|()| Server::start()));
    let host = host(&registry);
    sandbox.write(
        ".docker/config.json",
        json!({"auths": {&host: {"identitytoken": "refresh"}}}).to_string(),
    );
    tokens.serve("POST /token", [Answer::Body(br#"{"access_token": "t"}"#.into())]);
    let challenge = Answer::Header(
        401,
        format!(
            "WWW-Authenticate: Bearer realm=\"{}\"",
            tokens.serve("/token", [Answer::Status(500)])
        ),
    );
    registry.serve(
        "/v2/hello/tags/list",
        [challenge, Answer::Private("Bearer t".into(), tags(&["latest"]))],
    );
    sandbox
        .myapp(&format!("plugin add oci://{host}/hello"))
        .exits(4)
        .says("is a version; name one");
}

#[test]
fn a_wrong_answer_is_refused_with_its_cause() {
    let (sandbox, registry) = (Sandbox::new(), Server::start());
    let (host, digest) = (host(&registry), format!("sha256:{}", sha256(b"other")));
    let image = manifest(&[], json!({}));
    let entry =
        json!({"mediaType": "x", "digest": format!("sha256:{}", sha256(&image)), "size": 1});
    registry.serve(
        &format!("/v2/hello/manifests/{}", entry["digest"].as_str().unwrap()),
        [Answer::Body(image.clone())],
    );
    for (selector, answer, cause) in [
        (format!("@{digest}"), Answer::Body(image.clone()), "does not have its digest"),
        (
            ":a".into(),
            Answer::BodyWith(format!("Docker-Content-Digest: {digest}"), image.clone()),
            "does not have its digest",
        ),
        (
            ":b".into(),
            Answer::Body(json!({"schemaVersion": 2, "manifests": [entry]}).to_string().into()),
            "digest and size",
        ),
        (":c".into(), Answer::Body(image), "is not a plugin"),
        (":d".into(), Answer::Body(vec![b' '; 5 << 20]), "limit"),
        (":e".into(), Answer::Body(b"<html>".into()), "check that the host is an OCI registry"),
        (":f".into(), Answer::Redirect("http://storage.invalid/".into()), "which is not HTTPS"),
    ] {
        registry.serve(&format!("/v2/hello/manifests/{}", &selector[1..]), [answer]);
        sandbox.myapp(&format!("plugin add oci://{host}/hello{selector}")).exits(1).says(cause);
    }
    registry.serve(
        "/v2/hello/tags/list",
        [Answer::BodyWith("Link: <list>; rel=next".into(), tags(&["x"; 30_000]))],
    );
    sandbox
        .myapp(&format!("plugin add oci://{host}/hello"))
        .exits(1)
        .says("past the limit of 100000 tags");
}

#[test]
fn a_project_makes_no_request_to_a_registry_without_consent() {
    let (sandbox, registry) = (Sandbox::new(), Server::start());
    let place = format!("oci://{}/hello", host(&registry));
    registry.serve("/v2/hello/tags/list", [Answer::Body(tags(&["1.0.0"]))]);
    let archive = list(&registry, "1.0.0", None);
    registry
        .serve(&format!("/v2/hello/blobs/sha256:{}", sha256(&archive)), [Answer::Body(archive)]);
    sandbox.write("plugins.toml", format!("[plugins]\nhello = {{ index = '{place}' }}"));
    for line in
        ["plugin sync", "plugin sync --dry-run --force", "plugin upgrade --project", "hello"]
    {
        sandbox.myapp(line).exits(1).says(&format!("{place}, which you have not installed from"));
    }
    assert_eq!(registry.requests(), [""; 0]);
    sandbox.myapp("plugin sync --yes").ok();
    sandbox.myapp("plugin upgrade --project").ok();

    // A lock alone names no place.
    sandbox.write("plugins.toml", "[plugins]\nhello = '1'");
    sandbox.sh("rm -r home");
    let before = registry.requests();
    sandbox.myapp("plugin sync --yes").exits(4).says("no index lists");
    assert_eq!(registry.requests(), before);
}

#[test]
#[ignore = "needs zstd"]
fn an_image_is_read_for_its_platform_and_checked() {
    let (sandbox, registry, plain) =
        (Sandbox::new(), Server::start(), tar(&[Item::File("a", &[7; 300_000])]));
    sandbox.write("tar", &plain);
    sandbox.sh(r"(head -c 999 tar | zstd; printf '\120\052\115\030\1\0\0\0x'; tail -c +1000 tar | zstd) >zst");
    let blobs = [
        ("tar", plain.clone()),
        ("tar+gzip", gzip(&plain)),
        ("tar+zstd", std::fs::read(sandbox.path("zst")).unwrap()),
    ];
    let path = |bytes: &[u8]| format!("/v2/image/blobs/sha256:{}", sha256(bytes));
    let layers = blobs.each_ref().map(|(ending, bytes)| {
        registry
            .serve(&path(bytes), [Answer::CutOff(bytes.len() as u64), Answer::Body(bytes.clone())]);
        descriptor(&format!("application/vnd.oci.image.layer.v1.{ending}"), bytes)
    });
    let bytes = manifest(&layers, json!({}));
    let mut entry = descriptor("application/vnd.oci.image.manifest.v1+json", &bytes);
    entry["platform"] = json!({"os": "linux", "architecture": "arm64"});
    registry
        .serve(&format!("/v2/image/manifests/sha256:{}", sha256(&bytes)), [Answer::Body(bytes)]);
    registry.serve(
        "/v2/image/manifests/latest",
        [Answer::Body(json!({"schemaVersion": 2, "manifests": [entry]}).to_string().into())],
    );

    let name = format!("{}/image", host(&registry)).parse().unwrap();
    let repository = Repository::new(&name);
    assert!(
        repository
            .image(&"linux/amd64".parse().unwrap())
            .unwrap_err()
            .to_string()
            .contains("no image for linux/amd64")
    );
    let image = repository.image(&"linux/arm64".parse().unwrap()).unwrap();
    let whole = |tar: &mut dyn Read| {
        let mut bytes = Vec::new();
        tar.read_to_end(&mut bytes).map(|_| bytes)
    };
    for layer in image.layers() {
        assert!(repository.read_layer(layer, whole).unwrap() == plain);
    }
    registry.serve(&path(&plain), [Answer::Body(vec![0; plain.len()])]);
    assert_eq!(
        repository.read_layer(&image.layers()[0], |_| Ok(())).unwrap_err().code(),
        Some(code::CHECKSUM)
    );
    let small = repository.with_limits(Limits::default().with_archive_bytes(100_000));
    assert_eq!(
        small.read_layer(&image.layers()[1], whole).unwrap_err().code(),
        Some(plugin_core::code::LIMIT)
    );
}
