//! `index publish`, and `docs/guides/publishing.md`.

use e2e::{Run, Sandbox, binary, example, library, root};
use serde_json::{Value, json};

#[test]
#[ignore = "needs git"]
fn the_guide_leads_from_a_built_plugin_to_an_installed_one() {
    let sandbox = Sandbox::new();
    sandbox.copy(example("probe_executable"), "target/release/myapp-probe");
    sandbox.write("LICENSE", "");
    sandbox.write(".gitconfig", "[user]\nname = t\nemail = t@example.com");
    sandbox.link(binary("myapp"), "bin/myapp");

    let guide = std::fs::read_to_string(root().join("docs/guides/publishing.md")).unwrap();
    let (guide, _) = guide.split_once("## A signed release in a registry").unwrap();
    let steps: String =
        guide.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    sandbox.sh(&steps).prints("installed probe 1.0.0").prints("example.io/stateless");
    sandbox.myapp("plugin call probe count").ok().prints("1");
}

fn manifest(sandbox: &Sandbox, path: &str) -> Value {
    serde_saphyr::from_str(&sandbox.read(format!("index/{path}.yaml"))).unwrap()
}

fn publish_hello(sandbox: &Sandbox, version: &str, flags: &str) -> e2e::Ran {
    sandbox.script("myapp-hello", &format!("echo hello {version}"));
    sandbox.myapp(&format!("plugin index publish index myapp-hello --package @{version} {flags}"))
}

#[test]
fn a_library_describes_itself() {
    let sandbox = Sandbox::new();
    sandbox.link(library("memory"), "libmemory.so");
    sandbox.write("docs/a.md", "a");
    let line = "plugin index publish index libmemory.so --include docs";
    sandbox.myapp(&format!("{line} --dry-run")).ok().prints("would publish memory 1.0.0");
    assert!(!sandbox.path("index").exists());
    sandbox.myapp(line).ok().prints("published memory 1.0.0");
    let annotations = json!({
        "plugin-registry/delivery": "library",
        "plugin-registry/plugins": "example.io/memory",
        "plugin-registry/kind": "ObjectStore",
        "plugin-registry/interface": "1.0.0",
    });
    assert_eq!(manifest(&sandbox, "plugins/memory")["metadata"]["annotations"], annotations);

    let before = sandbox.tree("index");
    sandbox.write("docs/a.md", "a");
    sandbox.myapp(line).ok().prints("is already in");
    sandbox.myapp(&format!("{line} --package @2.0.0")).exits(1).says("version 1.0.0, not 2.0.0");
    sandbox.myapp(&format!("{line} --include libmemory.so")).exits(1).says("of that name already");
    sandbox.write("docs/a.md", "b");
    sandbox.myapp(line).exits(1).says("raise the version");
    assert_eq!(sandbox.tree("index"), before);

    sandbox.plugctl("--host other index add main index").ok();
    sandbox.plugctl("--host other add example.io/memory").ok();
    sandbox.plugctl(r#"--host other call memory list {"prefix":""}"#).ok().prints("[]");
    assert!(sandbox.tree("home").iter().any(|line| line.contains("files/docs/a.md")));
}

#[test]
fn versions_take_their_places_and_keep_the_text() {
    let sandbox = Sandbox::new();
    publish_hello(&sandbox, "1.0.0", "").exits(1).says("--summary");
    sandbox
        .myapp("plugin index publish index myapp-hello")
        .exits(1)
        .says("--package hello@VERSION");
    let summary = "Says: \"hi\" # to all";
    let mut first = sandbox.command(binary("myapp"));
    first.args("plugin index publish index myapp-hello --package hello@1.0.0 --summary".split(' '));
    first.arg(summary).run().ok();
    let edited = sandbox.read("index/plugins/hello.yaml") + "  caveats: Mind the gap. # Really.\n";
    sandbox.write("index/plugins/hello.yaml", &edited);

    for version in ["1.1.0", "1.0.1", "2.0.0-rc.1"] {
        publish_hello(&sandbox, version, "").ok();
    }
    assert_eq!(sandbox.read("index/versions/hello/v1.0.0.yaml"), edited);
    let newest = &manifest(&sandbox, "plugins/hello")["spec"];
    assert_eq!(
        json!([newest["version"], newest["shortDescription"], newest["caveats"]]),
        json!(["v1.1.0", summary, "Mind the gap."])
    );
    sandbox.myapp("plugin index add main index").ok();
    for version in ["1.0.0", "1.0.1", "2.0.0-rc.1", "1.1.0"] {
        sandbox.myapp(&format!("plugin add hello@{version}")).ok();
        sandbox.myapp("hello").ok().prints(&format!("hello {version}"));
    }
    sandbox.myapp("plugin add hello --dry-run --platform darwin/arm64").ok();
    sandbox
        .myapp("plugin add hello --dry-run --platform windows/amd64")
        .exits(4)
        .says("!windows/*");
}

#[test]
fn a_platform_is_added_to_an_edited_manifest() {
    let sandbox = Sandbox::new();
    publish_hello(&sandbox, "1.0.0+a", "--summary Hi --platform linux/arm64").ok();
    let edited =
        sandbox.read("index/plugins/hello.yaml").replace("platforms:", "platforms: # ours");
    let edited = format!("# Ask first.\n{edited}").replace('\n', "\r\n");
    sandbox.write("index/plugins/hello.yaml", &edited);
    let flags = "--platform darwin/arm64 --base-url https://example.com/v1/";
    publish_hello(&sandbox, "1.0.0+a", flags)
        .ok()
        .says("upload index/archives/hello_1.0.0+a_darwin");

    let (now, (head, tail)) =
        (sandbox.read("index/plugins/hello.yaml"), edited.split_once("# ours\r\n").unwrap());
    assert!(now.starts_with(head) && now.ends_with(tail), "{now}");
    assert_eq!(now.matches('\n').count(), now.matches("\r\n").count());
    let builds = &manifest(&sandbox, "plugins/hello")["spec"]["platforms"];
    assert_eq!(builds[0]["uri"], "https://example.com/v1/hello_1.0.0%2Ba_darwin_arm64.tar.gz");
    assert_eq!(builds[1]["uri"], "archives/hello_1.0.0+a_linux_arm64.tar.gz");

    sandbox.write("index/plugins/hello.yaml", manifest(&sandbox, "plugins/hello").to_string());
    let before = sandbox.tree("index");
    publish_hello(&sandbox, "1.0.0+a", "--platform linux/386").exits(1).says("put this under");
    assert_eq!(sandbox.tree("index"), before);
}

#[test]
fn publishers_take_turns() {
    let sandbox = Sandbox::new();
    sandbox.script("myapp-hello", "echo hello");
    let line = "plugin index publish index myapp-hello --package @1.0.0 --summary Hi --platform";
    std::thread::scope(|scope| {
        for arch in 0..8 {
            let sandbox = &sandbox;
            scope.spawn(move || sandbox.myapp(&format!("{line} linux/a{arch}")).ok());
        }
    });
    assert_eq!(
        manifest(&sandbox, "plugins/hello")["spec"]["platforms"].as_array().unwrap().len(),
        8
    );
    assert_eq!(sandbox.sh("ls -A index").lines(), ["archives", "plugins"]);
}

#[test]
fn hidden_files_are_packed_only_when_named() {
    let sandbox = Sandbox::with_index();
    sandbox.script("src/myapp-hello", "echo hello");
    for file in ["src/.env", "src/.theme", "src/lib/a", "src/lib/.token", "docs/.draft"] {
        sandbox.write(file, "");
    }
    let flags = "--package @1.0.0 --summary Hi --include docs --include src/.theme";
    sandbox.myapp(&format!("plugin index publish index src {flags}")).ok().says(".env and 2 more");
    sandbox.myapp("plugin add hello").ok();
    let files = sandbox
        .sh("cd home/myapp/plugin-store/packages/hello/*/files; find . -type f | LC_ALL=C sort");
    assert_eq!(files.lines(), ["./.theme", "./lib/a", "./myapp-hello"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_build_for_another_machine_describes_itself() {
    let sandbox = Sandbox::with_index();
    let mut bytes = std::fs::read(library("memory")).unwrap();
    // `e_machine` becomes `EM_S390`.
    bytes[18..20].copy_from_slice(&22_u16.to_ne_bytes());
    sandbox.write("libmemory.so", bytes);
    let line = "plugin index publish index libmemory.so";
    let published = sandbox.myapp(line).ok();
    let selector = &manifest(&sandbox, "plugins/memory")["spec"]["platforms"][0]["selector"];
    assert_eq!(selector["matchLabels"]["arch"], "s390x");
    published.prints("memory 1.0.0").says("`add` will refuse it").says("built in");
    let annotations = &manifest(&sandbox, "plugins/memory")["metadata"]["annotations"];
    assert_eq!(annotations["plugin-registry/plugins"], "example.io/memory");
}

#[test]
fn a_command_for_another_system_is_pointed_out() {
    let sandbox = Sandbox::new();
    // The header of a Mach-O executable for arm64, with no load commands.
    sandbox.write(
        "myapp-hello",
        [0xfeed_facf_u32, 0x0100_000c, 0, 2, 0, 0, 0, 0].map(u32::to_le_bytes).concat(),
    );
    sandbox.sh("chmod +x myapp-hello");
    let line = "plugin index publish index myapp-hello --package @1.0.0 --summary Hi --platform";
    sandbox.myapp(&format!("{line} linux/arm64 --dry-run")).ok().says("not built for linux");
    assert!(!sandbox.myapp(&format!("{line} darwin/arm64")).ok().stderr.contains("not built"));
}

#[test]
fn mistakes_leave_the_index_as_it_was() {
    let sandbox = Sandbox::new();
    publish_hello(&sandbox, "1.0.0", "--summary Hi").ok();
    let before = sandbox.tree("index");
    for (arguments, code, cause) in [
        ("index myapp-hello --package @1.0.0 --summary Ho", 0, "keeps the summary"),
        ("index myapp-hello --package @1.0.0 --base-url https://example.com", 1, "that address"),
        (
            "index myapp-hello --package @1.0.0 --include index/plugins/hello.yaml",
            1,
            "yet, delete index/",
        ),
        ("index myapp-hello --package Hello@1.0.0", 1, "one file on macOS"),
        ("index myapp-hello --package @2.0.0 --platform amd64/linux", 2, "OS/ARCH"),
        ("index/plugins myapp-hello --package @2.0.0", 1, "the folder above"),
        ("myapp-hello index", 1, "name the index first"),
    ] {
        sandbox.myapp(&format!("plugin index publish {arguments}")).exits(code).says(cause);
        assert_eq!(sandbox.tree("index"), before, "{arguments}");
    }
}

#[test]
fn doctor_finds_a_package_whose_index_has_another_version() {
    let sandbox = Sandbox::with_index();
    let program = std::fs::read(example("probe_executable")).unwrap();
    sandbox.publish("probe", "3.0.0", &program, |_| {});
    sandbox.myapp("plugin add probe").ok();
    sandbox.myapp("plugin doctor").ok().prints("listed as 3.0.0, but its own manifest says 1.0.0");
}
