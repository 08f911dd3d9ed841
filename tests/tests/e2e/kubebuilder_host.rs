//! `plugctl --host kubebuilder`, with no Kubebuilder. The multicluster-runtime crate has the tests with one.

use e2e::{Ran, Run, Sandbox, binary};

const ROOT: &str = ".config/kubebuilder/plugins";

struct Home(Sandbox);

impl Home {
    /// With these releases in its index, oldest first.
    fn new(releases: &[(&str, &str)]) -> Self {
        let home = Self(Sandbox::new());
        home.0.place("index/plugins/_");
        home.run("index add main index").ok();
        releases
            .iter()
            .for_each(|(name, version)| drop(home.0.publish_command(name, version, |_| {})));
        home
    }

    fn run(&self, line: &str) -> Ran {
        self.run_in("", line)
    }

    fn run_in(&self, dir: &str, line: &str) -> Ran {
        let mut plugctl = self.0.command(binary("plugctl"));
        plugctl
            .current_dir(self.0.path(dir))
            .args(["--host", "kubebuilder"])
            .args(line.split_whitespace())
            .run()
    }

    /// What each file in Kubebuilder's folder prints.
    fn installed(&self) -> String {
        self.0.sh(&format!("for file in $(find {ROOT} ! -type d | sort); do echo ${{file#{ROOT}/}} $($file); done")).stdout
    }

    fn project(&self, dir: &str, layout: &str) {
        self.0.write(
            format!("{dir}/PROJECT"),
            format!("# Generated.\nlayout: [go.kubebuilder.io/v4, {layout}]\nversion: \"3\"\n"),
        );
    }
}

#[test]
fn versions_sit_side_by_side_and_each_upgrades_within_its_own() {
    let home = Home::new(&[("lint", "1.0.0-alpha.1"), ("lint", "2.0.0")]);
    home.run("add lint").ok().quiet();
    home.run("add lint/v1-alpha").ok();
    home.0.publish_command("lint", "1.0.0-alpha.2", |_| {});
    home.0.publish_command("lint", "3.0.0", |_| {});
    home.run("upgrade").ok();
    assert_eq!(
        home.installed(),
        "lint/v1-alpha/lint lint 1.0.0-alpha.2\nlint/v2/lint lint 2.0.0\n"
    );
    home.run("add lint").ok().says("`add lint/v3` installs it");
    home.run("rollback lint").exits(5).says("`lint/v1-alpha` or `lint/v2`");
    home.run("rollback lint/v1-alpha").ok();
    home.run("describe lint/v1-alpha").ok().prints("lint 1.0.0-alpha.1");

    home.run("remove lint").exits(5);
    home.run("remove lint/v2 --dry-run").ok();
    home.run("remove lint/v2").ok();
    assert_eq!(home.installed(), "lint/v1-alpha/lint lint 1.0.0-alpha.1\n");
    home.run("remove lint").ok();
    assert_eq!(
        home.0.sh(&format!("ls -A {ROOT}; ls home/kubebuilder/plugin-store/packages")).stdout,
        ""
    );
}

#[test]
fn in_tree_plugins_are_built_in_and_nothing_may_break_them() {
    let names = ["go", "go.kubebuilder.io", "go-extra", "Lint", "a_b", "lint", "linter"];
    let home =
        Home::new(&[&names.map(|name| (name, "4.0.0"))[..], &[("early", "1.0.0-rc.1")]].concat());
    let rows = home.run("get go/v4 -o json").ok().json();
    assert_eq!(
        (&rows[0]["name"], &rows[0]["builtIn"]),
        (&"go.kubebuilder.io".into(), &true.into())
    );
    for line in [
        "remove go/v4",
        "remove helm",
        "remove go.kubebuilder.io/v4",
        "add go",
        "add go.kubebuilder.io",
        "upgrade helm",
    ] {
        home.run(line).exits(3);
    }
    home.run("add go-extra").exits(1).says("makes `go/v4` ambiguous");
    for name in ["Lint", "a_b", "early"] {
        home.run(&format!("add {name}")).exits(1).says("Kubebuilder can't take");
    }
    home.run("add linter").ok();
    home.run("add lint").exits(1).says("`linter/v4` makes `lint/v4` ambiguous");
    assert_eq!(home.installed(), "linter/v4/linter linter 4.0.0\n");
    home.run("add lint --force").ok();
    home.run("doctor").ok().prints("warning").prints("ambiguous");
}

#[test]
fn sync_takes_the_layout_never_prunes_and_reports_a_clash() {
    let home = Home::new(&[("lint", "1.0.0"), ("other", "1.0.0")]);
    home.run("add other").ok();
    home.project("old", "lint/v1");
    home.0.place("old/internal/_");
    home.run_in("old", "doctor").exits(1).prints("`lint/v1`, which is not installed");
    home.run_in("old/internal", "sync").ok().prints("installed lint 1.0.0");
    home.run_in("old", "doctor").ok().prints("no problems");
    assert_eq!(home.0.sh("ls old").stdout, "PROJECT\ninternal\nplugins.lock\n");

    // With no lock, what is there will do.
    home.0.publish_command("lint", "1.1.0", |_| {});
    home.project("new", "lint/v1");
    home.run_in("new", "sync").ok().prints("lint 1.0.0 is already installed");
    home.run_in("new", "upgrade --project lint").ok().prints("in place of 1.0.0");
    for line in ["sync", "sync --dry-run", "sync --locked"] {
        home.run_in("old", line)
            .exits(1)
            .says("version clash on `lint/v1`")
            .says("wants 1.0.0")
            .says("has 1.1.0");
    }
    home.run_in("old", "sync --force").ok();

    home.run_in("old", "remove --project lint").exits(1).says("the project's configuration");
    home.run_in("old", "remove lint --dry-run").ok().says("has `lint/v1` in its layout");
    home.project("old", "helm.kubebuilder.io/v2-alpha");
    home.run_in("old", "sync").ok();
    assert_eq!(home.installed(), "lint/v1/lint lint 1.0.0\nother/v1/other other 1.0.0\n");
}

#[test]
fn plugins_toml_adds_to_the_layout_and_narrows_it() {
    let home =
        Home::new(&[("lint", "1.0.0"), ("lint", "1.1.0"), ("docs", "1.0.0"), ("more", "2.0.0")]);
    home.0.write("app/PROJECT", "\u{feff}layout:\r\n\r\n- lint/v1 # ours\r\n- docs/1\r\n");
    home.0.write("app/plugins.toml", "[plugins]\nlint = \"=1.0.0\"\nmore = \"2\"\n");
    home.run_in("app", "sync").ok();
    assert_eq!(
        home.installed(),
        "docs/v1/docs docs 1.0.0\nlint/v1/lint lint 1.0.0\nmore/v2/more more 2.0.0\n"
    );

    for (text, cause) in [
        ("layout: [Lint/v1]", "`Lint/v1` in `layout` is no key"),
        ("layout: {a: b}", "not a list"),
        ("[", "PROJECT"),
    ] {
        home.0.write("app/PROJECT", text);
        home.run_in("app", "sync").exits(1).says(cause);
        home.run_in("app", "get").ok().prints("lint").says(cause);
    }
}

#[test]
fn files_put_there_by_hand_are_listed_kept_and_removed_alone() {
    let home = Home::new(&[("own", "1.0.0")]);
    home.0.script(format!("{ROOT}/own/v1/own.sh"), "echo by hand");
    home.project("app", "own/v1");
    home.run_in("app", "sync").ok().says("not from an index");
    home.run("add own --force").exits(1).says("two stop Kubebuilder");
    home.0.script("local.sh", "echo local");
    home.run("add ./local.sh").ok();
    assert_eq!(home.installed(), "local/v1/local local\nown/v1/own.sh by hand\n");

    home.0.script(format!("{ROOT}/own/v1/helper"), "echo helper");
    let (dot, plain) = (format!("{ROOT}/local/v1/.DS_Store"), format!("{ROOT}/bad/v1/bad"));
    let broken = [dot, plain].map(|file| home.0.write(file, "").display().to_string());
    home.run("doctor")
        .exits(1)
        .prints(&broken[0])
        .prints(&broken[1])
        .prints("drops all its external plugins");
    home.run("get").ok().prints("own").prints("local").says(".DS_Store");
    home.run("remove local/v1/.DS_Store").ok();
    home.run(&format!("remove --image {}", broken[1])).ok();
    home.run("remove own").ok();
    assert_eq!(home.installed(), "local/v1/local local\nown/v1/helper helper\n");
}

#[test]
fn a_package_outlives_changes_in_another_folder() {
    let home = Home::new(&[("lint", "1.0.0"), ("docs", "1.0.0")]);
    home.0.sh(&format!(
        "EXTERNAL_PLUGINS_PATH=named '{}' --host kubebuilder add lint",
        binary("plugctl").display()
    ));
    home.run("add docs --dir given").ok();
    home.run("add docs").ok();
    home.run("remove docs").ok();
    assert_eq!(
        home.0.sh("named/lint/v1/lint; given/docs/v1/docs").stdout,
        "lint 1.0.0\ndocs 1.0.0\n"
    );
    home.run("remove docs --dir given").ok();
    home.run("get docs --dir given").exits(4);
}
