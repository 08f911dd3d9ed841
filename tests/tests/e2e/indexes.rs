//! `index`, `search`, and manifests as people write them.

use e2e::{Run, Sandbox, binary};
use plugin_install::{Installer, PackageSource};
use plugin_registry::{Home, Registry};
use serde_json::json;

#[test]
fn a_name_picks_one_index() {
    let sandbox = Sandbox::with_index();
    sandbox.publish_command("hi", "1.0.0", |_| {});
    sandbox.assert_refused("add ho", 4, "did you mean `hi`");
    sandbox.assert_refused("add absent/hi", 4, "no index is called `absent`");
    sandbox.assert_refused("add hi@^2", 4, "the index has 1.0.0");
    sandbox.assert_refused("index add a.b index", 2, "no dot");
    sandbox.assert_refused("index add other downloads", 1, "no `plugins` folder");
    sandbox.assert_refused("index add other absent", 1, "absent");
    sandbox.myapp("plugin index add main index").ok();

    sandbox.myapp("plugin index add other index").ok();
    sandbox.assert_refused("add hi", 5, "`main/hi` or `other/hi`");
    sandbox.myapp("plugin index add default index").ok();
    sandbox.myapp("plugin add hi").ok();
    assert_eq!(
        sandbox.myapp("plugin index list -o name").ok().lines(),
        ["default", "main", "other"]
    );
    sandbox.myapp("plugin index remove default").ok().says("`hi` came from it");
    sandbox.assert_refused("index remove default", 4, "main, other");
}

#[test]
fn kubectl_has_krews_index_until_the_user_says_otherwise() {
    let sandbox = Sandbox::new();
    sandbox.plugctl("--host kubectl index list").ok().prints("kubernetes-sigs/krew-index");
    sandbox.plugctl("--host kubectl index remove default").ok();
    assert_eq!(sandbox.plugctl("--host kubectl index list -o json").ok().json(), json!([]));
}

#[test]
#[ignore = "needs git"]
fn a_git_index_is_cloned_and_updated() {
    let sandbox = Sandbox::new();
    sandbox.publish_command("hi", "1.0.0", |_| {});
    sandbox.commit_index("");
    sandbox
        .myapp(&format!("plugin index add main file://{}", sandbox.path("index").display()))
        .ok();
    sandbox.myapp("plugin add hi").ok();

    sandbox.publish_command("hi", "1.1.0", |_| {});
    sandbox.publish_command("new", "1.0.0", |_| {});
    sandbox.commit_index("--amend");
    assert_eq!(sandbox.myapp("plugin search -o name").ok().lines(), ["hi"]);
    sandbox.myapp("plugin add new").ok();
    sandbox.myapp("plugin upgrade").ok().prints("hi 1.1.0");
    sandbox.myapp("plugin index update").ok();

    sandbox.sh("rm -rf index");
    sandbox.myapp("plugin index update main").exits(1).says("git could not fetch");
    assert_eq!(sandbox.myapp("plugin search -o name").ok().lines(), ["hi", "new"]);
    sandbox.assert_refused("index add evil ext::sh", 1, "not allowed");
}

#[test]
#[ignore = "needs git"]
fn an_installer_that_is_kept_fetches_for_each_upgrade() {
    let sandbox = Sandbox::new();
    let release = |version| {
        sandbox.publish_command("hi", version, |_| {});
        sandbox.commit_index("");
    };
    release("1.0.0");
    let installer = installer(&sandbox);
    installer
        .indexes()
        .add("main", &format!("file://{}", sandbox.path("index").display()))
        .unwrap();
    installer.add(&PackageSource::parse("hi", None).unwrap()).unwrap();
    for version in ["1.1.0", "1.2.0"] {
        release(version);
        let report = installer.upgrade(None).unwrap();
        assert_eq!(report.changes()[0].package().version().unwrap().to_string(), version);
    }
}

#[test]
fn each_check_for_builtins_is_kept() {
    let sandbox = Sandbox::new();
    let installer = installer(&sandbox)
        .with_builtin_clashes(|_| Ok(vec!["hi".into()]))
        .with_builtin_clashes(|_| Ok(Vec::new()));
    let error = installer.add(&PackageSource::file(sandbox.script("myapp-hi", ""))).unwrap_err();
    assert_eq!(error.code(), Some(plugin_core::code::BUILTIN));
}

fn installer(sandbox: &Sandbox) -> Installer {
    Installer::new(&Registry::builder("myapp").home(Home::at(sandbox.path("home")))).unwrap()
}

#[test]
fn a_repeated_search_sees_every_change_and_survives_a_damaged_cache() {
    let sandbox = Sandbox::with_index();
    let publish = |summary: &str| {
        sandbox
            .publish_command("one", "1.0.0", |it| it["spec"]["shortDescription"] = json!(summary));
        sandbox.read("index/plugins/one.yaml")
    };
    let search = |word: &str| sandbox.myapp(&format!("plugin search {word} -o name")).ok();
    let cache = sandbox.path("home/myapp/plugin-store/search.json");

    publish("Peels apples");
    search("apples --dry-run");
    assert!(!cache.exists());
    assert_eq!(search("apples").lines(), ["one"]);
    assert!(sandbox.read(&cache).contains("peels apples"));
    assert_eq!(search("lemons").stdout, "");

    let manifest = publish("Peels lemons");
    assert_eq!(search("lemons").lines(), ["one"]);
    assert_eq!(search("apples").stdout, "");
    assert!(!sandbox.read(&cache).contains("apples"));

    // The same text is valid under one name, and not under another.
    sandbox.write("index/plugins/two.yaml", manifest);
    for _ in 0..2 {
        search("apples").says("two.yaml");
    }
    for damage in ["", "{\"1\": 2}", "[", "\0"] {
        sandbox.write(&cache, damage);
        assert_eq!(search("lemons").lines(), ["one"]);
        assert!(sandbox.read(&cache).contains("peels lemons"));
    }
}

#[test]
fn search_ranks_and_forgives() {
    let sandbox = Sandbox::with_index();
    for (name, summary) in [
        ("tree", "Shows owners"),
        ("service-tree", "Shows services"),
        ("lineage", "A tree of objects"),
        ("ctx", "Switches contexts"),
    ] {
        sandbox.publish_command(name, "1.0.0", |manifest| {
            manifest["spec"]["shortDescription"] = json!(summary)
        });
    }
    sandbox.write("index/plugins/broken.yaml", "spec: [");
    let search = |words: &str| {
        sandbox
            .myapp(&format!("plugin search {words} -o name"))
            .ok()
            .says("broken.yaml")
            .lines()
            .join(" ")
    };
    assert_eq!(search("TREE"), "tree service-tree lineage");
    assert_eq!(search("tere"), "tree service-tree");
    assert_eq!(search("cxt"), "ctx");
    assert_eq!(search("shows servces"), "service-tree");
    assert_eq!(search("zebra"), "");
    sandbox
        .myapp("plugin describe ctx")
        .ok()
        .prints("Switches contexts")
        .prints("Installed:  false")
        .prints("linux|darwin/*");
}

#[test]
fn a_manifest_as_people_save_it() {
    let sandbox = Sandbox::with_index();
    let archive = sandbox.publish_command("hi", "1.0.0", |_| {});
    sandbox.sh("rm -r index/versions");
    let clean = format!(
        "apiVersion: krew.googlecontainertools.github.com/v1alpha2\nkind: Plugin\nmetadata:\n  name: hi\nspec:\n  version: v1.0.0\n  \
         shortDescription: Café\n  caveats:\n  platforms:\n  - selector:\n      matchLabels:\n        arch: 386\n    \
         uri: ../downloads/hi-1.0.0\n    sha256: {}\n    bin: run\n",
        e2e::sha256(&archive),
    );
    let add = || {
        sandbox.command(binary("myapp")).args("plugin add hi --platform linux/386".split(' ')).run()
    };
    for text in [
        clean.clone(),
        format!("\u{feff}---\n# A comment\n\n{clean}...\n").replace('\n', "\r\n"),
        clean.replace(": v1", ":\tv1"),
    ] {
        sandbox.write("index/plugins/hi.yaml", text);
        sandbox.myapp("plugin search").ok().quiet().prints("Café\n");
        add().ok();
    }
    let laughs: String =
        (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    for (text, cause) in [
        (clean.replace("  name", "\tname"), "not tabs"),
        (clean.replace("name: hi", "name: other"), "`metadata.name` is `other`"),
        (clean.replace("name: hi", "name: ../hi"), "can't be a package's name"),
        (clean.replace("v1.0.0", "1.0"), "not a version"),
        (clean.replace("arch:", "libc:"), "libc"),
        (clean.replace("bin: run", "bin: run\n    files: []"), "`files`"),
        (clean.replace("bin: run", "bin: run\n    arch: arm64"), "indent them"),
        (clean.replace("selector:", "selector:\n      arch: arm64"), "`arch`"),
        (clean.replace("v1alpha2", "v2"), "apiVersion"),
        (format!("{clean}#{}", "x".repeat(1 << 20)), "limit of 1 MiB"),
        (format!("{clean}deep: {}{}", "[".repeat(70), "]".repeat(70)), "limit of 64 levels"),
        (clean.replace("bin: run", "bin: run\n    bin: other"), "duplicate"),
        (format!("a0: &a0 [x]\n{laughs}{clean}"), "hi.yaml"),
    ] {
        sandbox.write("index/plugins/hi.yaml", text);
        add().exits(1).says("hi.yaml").says(cause);
    }

    sandbox.write("index/plugins/ho.yml", &clean);
    sandbox.myapp("plugin search").ok().says("ho.yml").says("rename it");

    let builder = crate::external().home(plugin_registry::Home::at(sandbox.path("home/myapp")));
    let installer = plugin_install::Installer::new(&builder).unwrap();
    let (deep, aliases) = ("[".repeat(70) + &"]".repeat(70), "*a,".repeat(1500));
    sandbox.write("index/plugins/hi.yaml", format!("{clean}deep: {deep}\na: &a x\nb: [{aliases}]"));
    let raised = plugin_install::Limits::default().with_nesting(80).with_aliases(2000);
    assert_eq!(installer.with_limits(raised).indexes().search("hi").unwrap().releases().len(), 1);
}
