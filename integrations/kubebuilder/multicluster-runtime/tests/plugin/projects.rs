//! Whole projects, made and converted by the real Kubebuilder.

use std::io::Write;

use e2e::Run;
use plugin_kubebuilder::{Request, Scaffolder, Subcommand, scaffold_dir};

use crate::workshop::{FRIGATE, INIT, Workshop};
use crate::{CONTROLLER, KEY, MAIN, PROGRAM, USERS_CONTROLLER};

const COMMIT: &str =
    "git init -q; git add -A; git -c user.name=a -c user.email=a@example.com commit -qm all";

#[test]
#[ignore = "needs Go and Kubebuilder"]
fn a_new_user_starts_a_project_and_another_clones_it() {
    let first = Workshop::empty();
    first.sh("plugctl --host kubebuilder search multicluster").prints("multicluster-runtime");
    first.sh("plugctl --host kubebuilder add multicluster-runtime");
    first.sh(&format!("kubebuilder init --plugins go/v4,{KEY} {INIT} --provider kubeconfig"));
    first
        .sh("plugctl --host kubebuilder get")
        .quiet()
        .prints("go.kubebuilder.io")
        .prints("multicluster-runtime");
    first.command("plugctl --host kubebuilder remove go/v4").run().exits(3);
    first.sh(&format!("plugctl --host kubebuilder doctor; {COMMIT}"));

    let second = Workshop::empty();
    second.sh(&format!("git clone -q '{}' .", first.0.path("myop").display()));
    second
        .command("plugctl --host kubebuilder doctor")
        .run()
        .exits(1)
        .prints("which is not installed");
    let line = format!(
        "eval \"$(plugctl --host kubebuilder --own env)\"; kubebuilder create api {FRIGATE} --resource --controller"
    );
    second.command(&line).run().exits(1).says("run `plugctl --host kubebuilder sync`");
    second.0.write("create", line);
    second.sh("echo y | script -qec 'sh -e ../create' /dev/null").prints("Install them?");
    // go/v4 writes the controller afresh, and its lines in main.go a second time.
    second.create_api(&format!("{FRIGATE} --force"));
    assert!(second.read(CONTROLLER).contains("mcbuilder.ControllerManagedBy"));
    assert_eq!(second.read(MAIN).matches("FrigateReconciler").count(), 1);
    second.check();
    second.sh("make manifests; KUBEBUILDER_ASSETS=$(dirname \"$(command -v etcd)\") go test -vet=off -ldflags='-s -w' ./internal/controller");
}

#[test]
#[ignore = "needs Go and Kubebuilder"]
fn edit_converts_projects_and_changes_nothing_the_second_time() {
    for flags in ["", "--multigroup", "--namespaced"] {
        let workshop = Workshop::new();
        workshop.sh(&format!("kubebuilder init {INIT} {flags}"));
        workshop.create_api(FRIGATE);
        let own = "\t// The user's own.\n\tif c := mgr.GetClient(); c != nil {\n\t\tsetupLog.Info(\"mgr.Start(\")\n\t}\n";
        workshop.change(
            MAIN,
            "\t// +kubebuilder:scaffold:builder",
            &format!("{own}\t// +kubebuilder:scaffold:builder"),
        );
        match flags {
            "" => drop(workshop.0.write(format!("myop/{CONTROLLER}"), USERS_CONTROLLER)),
            _ => drop(workshop.sh(&format!(
                "kubebuilder create api --plugins deploy-image/v1-alpha --group {} --version v1 --kind Cook --image busybox --make=false --manifests=false",
                if flags == "--multigroup" { "crew" } else { "ship" }
            ))),
        }
        workshop.0.write("myop/logo.png", b"\x89PNG\r\n\xff\x00\xfe");
        workshop.sh(COMMIT);
        let untouched = || {
            (workshop.0.tree("myop/.git"), std::fs::read(workshop.0.path("myop/logo.png")).unwrap())
        };
        let before = untouched();

        let edit = format!("kubebuilder edit --plugins {KEY}");
        workshop.sh(&edit).says(&format!("\n- {KEY}\n")).says("go mod tidy");
        assert!(workshop.read(MAIN).contains(own) && untouched() == before);
        workshop.sh("go mod tidy; make manifests");
        let tree = workshop.0.tree("myop");
        workshop.sh(&edit).says("nothing was changed");
        assert_eq!(workshop.0.tree("myop"), tree);
        assert_eq!(
            workshop.read("config/rbac/role.yaml").contains("ClusterRole"),
            flags != "--namespaced"
        );

        workshop
            .command("plugctl --host kubebuilder doctor")
            .run()
            .exits(1)
            .prints(&format!("`- {KEY}`"));
        workshop.create_api("--group ship --version v1 --kind Sloop");
        workshop.check();
        workshop.change(
            "PROJECT",
            "- go.kubebuilder.io/v4\n",
            &format!("- go.kubebuilder.io/v4\n- {KEY}\n"),
        );
        let doctor = workshop.sh("plugctl --host kubebuilder doctor").prints("sloop_controller.go");
        assert_eq!(doctor.stdout.matches("reconciles only the operator's own cluster").count(), 1);
        workshop.create_api("--group ship --version v1 --kind Ketch");
        workshop.check();
        let converted = workshop.sh("grep -rl mcbuilder internal/controller").stdout;
        assert!(converted.contains("ketch") && !converted.contains("sloop"), "{converted}");
    }
}

#[test]
#[ignore = "needs Go and Kubebuilder"]
fn a_rust_host_writes_what_kubebuilder_does_for_each_provider() {
    let workshop = Workshop::new();
    workshop.sh(&format!("kubebuilder init {INIT}"));
    workshop.create_api(FRIGATE);
    workshop.sh("cp -R . ../copy");
    let registry = plugin_registry::Registry::builder("myapp").build();
    for provider in ["kubeconfig", "file", "cluster-api", "namespace"] {
        workshop.sh(&format!("kubebuilder edit --plugins {KEY} --provider {provider}"));
        for step in registry.chain::<dyn Scaffolder>(KEY).unwrap() {
            scaffold_dir(
                &*step,
                workshop.0.path("copy"),
                Request::new(Subcommand::Edit, ["--provider", provider]),
            )
            .unwrap();
        }
        assert!(workshop.read(MAIN).contains(&format!("providers/{provider}")));
        assert_eq!(workshop.sh("diff -r . ../copy; gofmt -l .").stdout, "");
    }
}

#[test]
#[ignore = "needs Go and Kubebuilder"]
fn without_go_v4_it_says_why_and_writes_nothing() {
    let workshop = Workshop::new();
    let ran = workshop.command(&format!("kubebuilder init --plugins {KEY} 2>&1")).run().exits(1);
    ran.prints("not a go/v4 project");
    assert_eq!(workshop.0.tree("myop"), [""; 0]);
    workshop
        .sh(&format!("kubebuilder init --plugins go/v4,{KEY} --help"))
        .prints("--provider")
        .prints("cluster-api");
}

#[test]
#[ignore = "needs Go, Kubebuilder and GNU time"]
fn two_hundred_mib_in_bin_cost_the_plugin_little_memory() {
    let workshop = Workshop::empty();
    let report = workshop.0.path("peak");
    let measured = format!("exec /usr/bin/time -a -f %M -o '{}' '{PROGRAM}'", report.display());
    workshop.0.script(format!(".config/kubebuilder/plugins/{KEY}/multicluster-runtime"), &measured);
    workshop.sh(&format!("kubebuilder init {INIT}"));
    let mut tool = std::fs::File::create(workshop.0.place("myop/bin/tool")).unwrap();
    let mebibyte: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    (0..200).for_each(|_| tool.write_all(&mebibyte).unwrap());
    let before = workshop.0.tree("myop/bin");

    workshop.sh(&format!("kubebuilder edit --plugins {KEY}"));
    assert!(workshop.read(MAIN).contains("mcMgr") && workshop.0.tree("myop/bin") == before);
    let peak =
        workshop.0.read(report).lines().map(|kib| kib.parse::<u64>().unwrap()).max().unwrap();
    println!("peak: {peak} KiB");
    assert!(peak < 64 << 10, "{peak} KiB");
}

/// `doctor` fails exactly where Kubebuilder loses a sound plugin.
#[test]
#[ignore = "needs Kubebuilder"]
fn doctor_agrees_with_kubebuilder() {
    for (file, mode) in [
        ("lint/v1/lint.sh", 0o755),
        ("lint/v1/lint.md", 0o644),
        ("lint/v1/README", 0o644),
        ("lint/v1/.DS_Store", 0o644),
        ("lint/.DS_Store", 0o644),
        ("lint/v1/docs/.keep", 0o644),
        ("lint/v1.0/lint", 0o755),
        ("lint/v1.0/other", 0o755),
        ("lint/1/lint", 0o755),
        ("Lint/v1/Lint", 0o755),
        ("a.b/v1/a.b.sh", 0o644),
        ("go.kubebuilder.io/v4/go.kubebuilder.io", 0o755),
        ("sound/v1/sound.py", 0o755),
        ("sound/v01/sound", 0o755),
    ] {
        let workshop = Workshop::empty();
        let place = |file: &str| {
            workshop.0.script(format!(".config/kubebuilder/plugins/{file}"), "echo {}")
        };
        place("sound/v1/sound");
        workshop.0.chmod(place(file), mode);
        let works = workshop.command("kubebuilder init --plugins sound/v1").run().code == Some(0);
        let doctor = workshop
            .command("rm -f PROJECT; plugctl --host kubebuilder doctor")
            .run()
            .exits(if works { 0 } else { 1 });
        assert!(works || doctor.stdout.contains(file), "{doctor:?}");
    }
}

#[test]
#[ignore = "needs bash"]
fn two_members_who_package_one_binary_can_share_a_lock() {
    let [first, second] = [(); 2].map(|()| {
        let sandbox = e2e::Sandbox::new();
        sandbox.link(e2e::binary("plugctl"), "bin/plugctl");
        sandbox.script("program", "echo {}");
        sandbox.write("myop/PROJECT", format!("layout:\n- {KEY}\n"));
        sandbox
            .sh(&format!(
                "'{}/integrations/kubebuilder/package' --install index program",
                e2e::root().display()
            ))
            .prints("installed multicluster-runtime");
        sandbox
    });
    first.sh("cd myop; plugctl --host kubebuilder sync");
    second.write("myop/plugins.lock", first.read("myop/plugins.lock"));
    second.sh("cd myop; plugctl --host kubebuilder sync --locked");
}
