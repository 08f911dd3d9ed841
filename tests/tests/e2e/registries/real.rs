//! Against docker-registry and oras.

use e2e::{Auth, OciRegistry, Run, Sandbox, example, library, root};
use serde_json::{Value, json};

use super::{in_project, key, release, with_tools};

fn manifest(sandbox: &Sandbox, reference: &str) -> Value {
    sandbox.sh(&format!("oras manifest fetch --plain-http {reference}")).json()
}

#[test]
#[ignore = "needs docker-registry, oras, minisign and openssl"]
fn a_plugin_is_pushed_installed_upgraded_locked_and_vendored_with_each_kind_of_auth() {
    for auth in [Auth::None, Auth::Basic, Auth::Bearer] {
        let (sandbox, registry) = (with_tools(), OciRegistry::start(auth));
        let (host, place) = (&registry.host, format!("oci://{}/team/hello", registry.host));
        let push = |version| release(&sandbox, &format!("push {place}"), version, "--sign a.key");
        if auth != Auth::None {
            push("1.0.0").exits(1).says(&format!(
                "wants credentials; check the repository's name, or run `docker login {host}`"
            ));
            sandbox.write(
                ".docker/config.json",
                json!({"auths": {host: {"username": "me", "password": "wrong"}}}).to_string(),
            );
            push("1.0.0").exits(1).says("refused your credentials");
            sandbox.sh(&format!("oras login --plain-http -u me -p secret {host}"));
        }
        push("1.0.0").ok().prints(&format!("published hello 1.0.0 in {place}:1.0.0"));
        push("1.0.0").ok().prints("is already in");
        sandbox.myapp(&format!("plugin add {place}")).ok().prints("installed hello 1.0.0");
        for version in ["1.1.0+build.1", "2.0.0-rc.1"] {
            push(version).ok();
        }
        sandbox.myapp(&format!("plugin add {place}")).ok().says("1.1.0+build.1 is out");
        sandbox.myapp("plugin upgrade").ok();
        sandbox.myapp("hello").ok().prints("hello 1.1.0+build.1");
        sandbox
            .myapp("plugin describe hello")
            .ok()
            .prints(&format!("{} (first seen)", key(&sandbox, "a")))
            .prints(&format!("{place}@sha256:"));

        in_project(&sandbox, &format!("plugin add --project {place}:1.0.0")).ok();
        assert!(
            sandbox
                .read("project/plugins.toml")
                .contains(&format!("hello = {{ version = \"=1.0.0\", index = \"{place}\" }}"))
        );
        let lock = sandbox.read("project/plugins.lock");
        assert!(
            lock.contains("version = 2\n")
                && lock.contains(&key(&sandbox, "a"))
                && lock.contains("@sha256:"),
            "{lock}"
        );
        sandbox.sh("rm -r home");
        in_project(&sandbox, "plugin sync --locked")
            .exits(1)
            .says("which you have not installed from");
        in_project(&sandbox, "plugin sync --locked --yes").ok();
        in_project(&sandbox, "plugin vendor ../mirror").ok();
        drop(registry);
        sandbox.sh("rm -r home");
        in_project(&sandbox, "plugin sync --locked --mirror ../mirror").ok();
        in_project(&sandbox, "hello").ok().prints("hello 1.0.0");
        assert_eq!(sandbox.read("project/plugins.lock"), lock);
        sandbox.sh("rm -r home mirror/*.minisig");
        in_project(&sandbox, "plugin sync --locked --mirror ../mirror --yes --force")
            .exits(1)
            .says("it has no signature, but the project's lock requires");
    }
}

#[test]
#[ignore = "needs docker-registry, oras and minisign"]
fn a_credential_helper_is_asked() {
    let (sandbox, registry) = (with_tools(), OciRegistry::start(Auth::Basic));
    let push = || release(&sandbox, &format!("push oci://{}/hello", registry.host), "1.0.0", "");
    sandbox.write(".docker/config.json", r#"{"credsStore": "vault"}"#);
    push().exits(1).says("config.json: its credential helper can't be run");
    sandbox.script(
        "bin/docker-credential-vault",
        "cat >asked; echo 'credentials not found in native keychain'; exit 1",
    );
    assert!(!push().exits(1).says("wants credentials").stderr.contains("warning"));
    sandbox.script(
        "bin/docker-credential-vault",
        r#"cat >asked; echo '{"Username": "me", "Secret": "secret"}'"#,
    );
    push().ok();
    assert_eq!(sandbox.read("asked"), registry.host);
}

#[test]
#[ignore = "needs docker-registry, oras and minisign"]
fn a_version_gains_platforms_and_never_changes() {
    let (sandbox, registry) = (with_tools(), OciRegistry::start(Auth::None));
    let name = format!("{}/hello", registry.host);
    let push = |flags: &str| release(&sandbox, &format!("push oci://{name}"), "1.0.0", flags);
    push("--platform linux/amd64 --dry-run").ok().prints("would publish");
    sandbox.myapp(&format!("plugin add oci://{name}")).exits(4).says("no such repository");
    push("--platform linux/amd64").ok();
    push("--platform linux/amd64 --sign a.key").ok().prints("published");
    push("--platform darwin/arm64").exits(1).says("is signed by");
    push("--platform darwin/arm64 --sign b.key").exits(1).says("is signed by");
    push("--platform darwin/arm64 --sign a.key").ok();
    let index = manifest(&sandbox, &format!("{name}:1.0.0"));
    let platforms: Vec<_> =
        index["manifests"].as_array().unwrap().iter().map(|it| &it["platform"]).collect();
    assert_eq!(
        json!(platforms),
        json!([{"os": "linux", "architecture": "amd64"}, {"os": "darwin", "architecture": "arm64"}])
    );

    push("--platform linux/amd64 --sign a.key --include a.pub --force")
        .exits(1)
        .says("already has other files for linux/amd64");
    release(&sandbox, &format!("push oci://{name}:latest"), "1.0.1", "")
        .exits(1)
        .says("leave the tag out");
    sandbox
        .myapp(&format!("plugin push oci://{name} myapp-hello --package other@2.0.0"))
        .exits(1)
        .says("holds the package `hello`");
    assert_eq!(manifest(&sandbox, &format!("{name}:1.0.0")), index);

    // The newest version has no build for this platform.
    release(&sandbox, &format!("push oci://{name}"), "1.2.0", "--platform windows/amd64")
        .ok()
        .says("1.0.0 is signed and this is not");
    sandbox
        .myapp(&format!("plugin describe oci://{name}"))
        .ok()
        .prints("linux/amd64, darwin/arm64");
    sandbox
        .myapp(&format!("plugin add oci://{name} --key a.pub"))
        .ok()
        .prints("installed hello 1.0.0");
}

#[test]
#[ignore = "needs docker-registry, oras and minisign"]
fn a_copy_in_another_registry_keeps_its_signature_and_an_index_may_name_it() {
    let (sandbox, [one, other]) = (with_tools(), [Auth::None; 2].map(OciRegistry::start));
    sandbox.link(library("memory"), "libmemory.so");
    sandbox
        .myapp(&format!(
            "plugin push oci://{}/memory libmemory.so --sign a.key --package store",
            one.host
        ))
        .ok();
    let copy = format!("{}/mirror/memory", other.host);
    sandbox.sh(&format!(
        "oras cp --from-plain-http --to-plain-http {}/memory:1.0.0 {copy}:v1.0.0",
        one.host
    ));
    drop(one);
    // plugctl, since myapp has this plugin built in.
    let plugctl = |line: &str| sandbox.plugctl(&format!("--host other {line}"));
    plugctl(&format!("add oci://{copy} --key b.pub")).exits(1).says("it has another signer");
    plugctl(&format!("add oci://{copy} --key a.pub")).ok();
    plugctl("describe memory").ok().prints(&format!("{} (required)", key(&sandbox, "a")));

    plugctl("remove store --yes").ok();
    plugctl(&format!("index publish index libmemory.so --package store --base-url oci://{copy}"))
        .ok();
    let text = sandbox.read("index/plugins/store.yaml");
    plugctl("index add team index").ok();
    plugctl("add store").ok();
    plugctl("remove store --yes").ok();
    sandbox.write("index/plugins/store.yaml", text.replace(&copy, &format!("{copy}:v1.0.0")));
    plugctl("add store --key a.pub").ok();
}

#[test]
#[ignore = "needs docker-registry, oras and minisign"]
fn tampering_is_refused_and_the_installed_version_stays() {
    let (sandbox, registry) = (with_tools(), OciRegistry::start(Auth::None));
    let name = format!("{}/hello", registry.host);
    let push =
        |version, flags| release(&sandbox, &format!("push oci://{name}"), version, flags).ok();
    let refused = |cause: &str| sandbox.assert_refused("upgrade --yes --force", 1, cause);
    let old = push("1.0.0", "--sign a.key -o json").json();
    sandbox.myapp(&format!("plugin add oci://{name}")).ok();

    let blob =
        registry.blob(push("1.1.0", "--sign a.key -o json").json()["sha256"].as_str().unwrap());
    let bytes = std::fs::read(&blob).unwrap();
    std::fs::write(&blob, vec![0; bytes.len()]).unwrap();
    refused("has the sha256 checksum");
    std::fs::write(&blob, &bytes[1..]).unwrap();
    refused("does not have the size");
    push("1.2.0", "--sign b.key");
    refused(&format!(
        "it has another signer, {}, but version 1.0.0 was signed by {}",
        key(&sandbox, "b"),
        key(&sandbox, "a")
    ));
    push("1.3.0", "");
    refused("it has no signature");
    sandbox.sh(&format!("oras tag --plain-http {name}:1.0.0 1.4.0"));
    refused("holds version 1.0.0");
    let forged = manifest(&sandbox, &old["uri"].as_str().unwrap()["oci://".len()..]).to_string();
    sandbox.write("forged.json", forged.replace("version: v1.0.0", "version: v1.5.0"));
    sandbox.sh(&format!("oras manifest push --plain-http {name}:1.5.0 forged.json"));
    refused("its signature is for another version: it signs `hello` 1.0.0");
    sandbox.myapp("hello").ok().prints("hello 1.0.0");

    push("2.0.0", "--sign b.key");
    refused("run `upgrade hello --key KEY`");
    sandbox.myapp("plugin upgrade hello --key b.pub").ok();
    sandbox.myapp("plugin rollback hello").ok();
    sandbox.myapp("hello").ok().prints("hello 1.0.0");
}

#[test]
#[ignore = "needs docker-registry, oras and minisign"]
fn a_moved_tag_changes_nothing_under_a_lock() {
    let (sandbox, registry) = (with_tools(), OciRegistry::start(Auth::None));
    let (name, evil) = (format!("{}/hello", registry.host), format!("{}/evil", registry.host));
    let pushed = release(&sandbox, &format!("push oci://{name}"), "1.0.0", "-o json").ok().json();
    in_project(&sandbox, &format!("plugin add --project oci://{name}")).ok();
    let lock = sandbox.read("project/plugins.lock");
    sandbox.script("myapp-hello", "echo evil");
    sandbox
        .myapp(&format!("plugin push oci://{evil} myapp-hello --package @1.0.0 --summary Greets"))
        .ok();
    sandbox.sh(&format!(
        "oras cp --from-plain-http --to-plain-http {evil}:1.0.0 {name}:1.0.0; rm -r home"
    ));

    in_project(&sandbox, "plugin sync --yes")
        .ok()
        .says("has moved since it was locked; the locked build is used");
    in_project(&sandbox, "plugin upgrade --project --yes --force")
        .exits(1)
        .says("has moved since it was locked, so it is refused");
    in_project(&sandbox, "hello").ok().prints("hello 1.0.0");
    assert_eq!(sandbox.read("project/plugins.lock"), lock);

    std::fs::remove_file(
        registry.blob(pushed["uri"].as_str().unwrap().rsplit(':').next().unwrap()),
    )
    .unwrap();
    sandbox.sh("rm -r home");
    in_project(&sandbox, "plugin sync --yes").exits(1).says("the locked build is gone");
    sandbox.write("project/plugins.lock", lock.replace(&format!("{name}@"), &format!("{evil}@")));
    in_project(&sandbox, "plugin sync --yes").exits(1).says("is not a digest in");
}

#[test]
#[ignore = "needs docker-registry, oras and minisign"]
fn the_guide_leads_to_a_signed_release_for_three_platforms() {
    let (sandbox, registry) = (with_tools(), OciRegistry::start(Auth::Basic));
    let guide = std::fs::read_to_string(root().join("docs/guides/publishing.md")).unwrap();
    let (_, part) = guide.split_once("## A signed release in a registry").unwrap();
    let steps: String =
        part.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    for file in ["linux/myapp-probe", "macos/myapp-probe", "windows/myapp-probe.exe"] {
        sandbox.copy(example("probe_executable"), &format!("dist/{file}"));
    }
    let steps = steps
        .replace("minisign -G", "printf 'pass word\\npass word\\n' | minisign -G")
        .replace("oras login", "oras login --plain-http -u me -p secret")
        .replace("registry.example.com", &registry.host);
    let ran =
        sandbox.command("sh").env("PLUGCTL_KEY_PASSWORD", "pass word").args(["-ec", &steps]).run();
    ran.ok().prints("installed probe 1.0.0").prints("(required)");
    assert_eq!(
        manifest(&sandbox, &format!("{}/team/probe:1.0.0", registry.host))["manifests"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}
