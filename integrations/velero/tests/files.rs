//! `plugctl --host velero --file`, which needs no cluster.
#![cfg(unix)]

use e2e::{Ran, Run, Sandbox};
use serde_json::Value;

const GCP: &str = "velero/velero-plugin-for-gcp:v1.12.0";

const VALUES: &str = "\
# Our backups.
image:
  tag: v1.13.0
initContainers:
  # Object storage.
  - name: s3 # keep the name
    image: 'velero/velero-plugin-for-aws:v1.9.0'
    volumeMounts:
      - mountPath: /target
        name: plugins

  - name: wait
    image: 'busybox'

# Not yet.
snapshotsEnabled: false
";

const MANIFESTS: &str = r#"---
# Source: velero/templates/empty.yaml
---
apiVersion: velero.io/v1
kind: BackupStorageLocation
metadata: {name: default}
spec: {provider: aws}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: backups
spec:
  template:
    spec:
      containers:
      - image: velero/velero:v1.16.0
        name: velero
        volumeMounts:
        - mountPath: /plugins
          name: plugins
      initContainers:
      - image: velero/velero-plugin-for-aws:v1.12.0
        imagePullPolicy: IfNotPresent
        name: velero-velero-plugin-for-aws
        volumeMounts:
        - mountPath: /target
          name: plugins
      volumes:
      - emptyDir: {}
        name: plugins
...
"#;

struct Folder(Sandbox);

impl Folder {
    fn with(text: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.link(env!("CARGO_BIN_EXE_plugctl-velero"), "bin/plugctl-velero");
        sandbox.write("v.yaml", text);
        Self(sandbox)
    }

    fn run(&self, line: &str) -> Ran {
        self.0.plugctl(&format!("--host velero --file v.yaml {line}"))
    }

    fn text(&self) -> String {
        self.0.read("v.yaml")
    }
}

fn indented(text: &str, by: usize) -> String {
    text.lines()
        .map(|line| if line.is_empty() { "\n".into() } else { format!("{:by$}{line}\n", "") })
        .collect()
}

/// The values in each place that can hold them, with how far they are indented there.
fn embeddings(values: &str) -> [(String, usize); 5] {
    let flux = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: backups}\nspec:\n  chart: {spec: {chart: velero}}\n  values:\n";
    let argo =
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: backups}\nspec:\n";
    let tail = "  project: default\n";
    [
        (values.into(), 0),
        (format!("velero:\n{}", indented(values, 2)), 2),
        (format!("{flux}{}{tail}", indented(values, 4)), 4),
        (
            format!(
                "{argo}  source:\n    chart: velero\n    helm:\n      values: |\n{}{tail}",
                indented(values, 8)
            ),
            8,
        ),
        (
            format!(
                "{argo}  sources:\n  - ref: x\n  - chart: velero\n    helm:\n      valuesObject:\n{}{tail}",
                indented(values, 8)
            ),
            8,
        ),
    ]
}

#[test]
fn only_the_lines_of_one_container_change() {
    let s3 =
        &VALUES[VALUES.find("  - name: s3").unwrap()..VALUES.find("\n  - name: wait").unwrap()];
    let gcp = format!(
        "  - name: velero-velero-plugin-for-gcp\n    image: '{GCP}'\n    imagePullPolicy: IfNotPresent\n    volumeMounts:\n      - name: plugins\n        mountPath: /target\n"
    );
    for values in [VALUES.into(), VALUES.replace("initContainers:", "initContainers: |")] {
        for (text, indent) in embeddings(&values) {
            for save in [
                |text: &str| text.to_owned(),
                |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")),
            ] {
                let (folder, busybox) =
                    (Folder::with(&save(&text)), indented("    image: 'busybox'", indent));
                folder.run(&format!("add {GCP}")).ok().quiet();
                assert_eq!(
                    folder.text(),
                    save(&text.replace(&busybox, &(busybox.clone() + &indented(&gcp, indent))))
                );
                folder.run("remove velero.io/gcp").ok();
                assert_eq!(folder.text(), save(&text));
                folder.run("add velero/velero-plugin-for-aws:v1.9.1").ok();
                assert_eq!(folder.text(), save(&text.replace("v1.9.0", "v1.9.1")));
                folder.run("remove velero.io/aws").ok();
                assert_eq!(folder.text(), save(&text.replace(&indented(s3, indent), "")));
            }
        }
    }
}

#[test]
fn get_lists_the_containers_and_the_builtins_of_the_version() {
    let folder = Folder::with(VALUES);
    let rows = folder.run("get -o json").ok().quiet().json();
    let row = |name: &str| rows.as_array().unwrap().iter().find(|row| row["name"] == name).cloned();
    assert_eq!(row("s3").unwrap()["command"], "velero/velero-plugin-for-aws:v1.9.0");
    assert_eq!(row("velero.io/pod").unwrap()["builtIn"], true);
    assert_eq!([row("wait"), row("velero.io/csi-pvc-backupper")], [None, None]);
    folder.run("describe s3").ok().prints("init container s3");
    folder.run("remove velero.io/pod").exits(3);
    folder.run("remove velero.io/tardigrade").exits(4).says("--inspect-images");
    assert_eq!(folder.text(), VALUES);
    Folder::with("initContainers: []").run("get").ok().says("best guess");
}

#[test]
fn a_manifest_is_edited_in_its_own_style_and_a_location_blocks() {
    let folder = Folder::with(MANIFESTS);
    let ran = folder.run(&format!("add {GCP} --dry-run")).ok().prints("--- v.yaml\n+++ v.yaml\n@@");
    assert_eq!(
        (ran.lines().iter().filter(|line| line.starts_with("+ ")).count(), &*folder.text()),
        (6, MANIFESTS)
    );
    folder.run(&format!("add {GCP}")).ok();
    let aws = &MANIFESTS[MANIFESTS.find("      - image: velero/velero-plugin").unwrap()
        ..MANIFESTS.find("      volumes:").unwrap()];
    assert_eq!(
        folder.text(),
        MANIFESTS.replace(aws, &(aws.to_owned() + &aws.replace("aws", "gcp")))
    );
    folder
        .run("remove velero.io/aws")
        .exits(1)
        .says("the BackupStorageLocation default uses `velero.io/aws`");
    folder.run("remove velero.io/aws --force").ok();
    assert_eq!(folder.text(), MANIFESTS.replace(aws, &aws.replace("aws", "gcp")));

    let located = format!(
        "{VALUES}configuration:\n  backupStorageLocation:\n  - {{name: main, provider: aws}}\n"
    );
    Folder::with(&located).run("remove s3").exits(1).says("BackupStorageLocation main");
    Folder::with(&located.replace("backupStorage", "volumeSnapshot")).run("remove s3").ok();
}

#[test]
fn a_list_is_made_where_there_is_none() {
    let item = format!(
        "- name: velero-velero-plugin-for-gcp\n  image: {GCP}\n  imagePullPolicy: IfNotPresent\n  volumeMounts:\n    - name: plugins\n      mountPath: /target\n"
    );
    let list = indented(&item, 2);
    for (before, after) in [
        ("", format!("initContainers:\n{list}")),
        ("# none\n", format!("# none\ninitContainers:\n{list}")),
        (
            "initContainers: [] # none\nupgradeCRDs: true\n",
            format!("initContainers: # none\n{list}upgradeCRDs: true\n"),
        ),
        ("initContainers:\n  # - name: x\n", format!("initContainers:\n{list}  # - name: x\n")),
        (
            "initContainers: |\nupgradeCRDs: true\n",
            format!("initContainers:\n{list}upgradeCRDs: true\n"),
        ),
        ("upgradeCRDs: true", format!("upgradeCRDs: true\ninitContainers:\n{}", list.trim_end())),
    ] {
        let folder = Folder::with(before);
        folder.run(&format!("add {GCP}")).ok();
        assert_eq!(folder.text(), after);
        folder.run("remove gcp").ok();
        assert!(!folder.text().contains("gcp"));
        folder.run(&format!("add {GCP}")).ok();
    }
    Folder::with(&VALUES.replace('\n', "\r"))
        .run(&format!("add {GCP}"))
        .exits(1)
        .says("carriage return");
    let bare = Folder::with(&MANIFESTS[..MANIFESTS.find("        volumeMounts").unwrap()]);
    bare.run(&format!("add {GCP}"))
        .ok()
        .prints("add the volume plugins")
        .prints("mount the volume");
    bare.run(&format!("add {GCP}")).ok().prints("is already there");
}

#[test]
fn brackets_stay_brackets() {
    let deployment: Value =
        serde_saphyr::from_str(MANIFESTS.rsplit("---\n").next().unwrap()).unwrap();
    let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": [deployment]});
    let flow = "initContainers: [{name: a, image: a}] # one\n";
    for text in [format!("{list:#}\n"), list.to_string(), flow.into()] {
        let folder = Folder::with(&text);
        folder.run(&format!("add {GCP}")).ok();
        assert!(
            text == flow || serde_json::from_str::<Value>(&folder.text()).is_ok(),
            "{}",
            folder.text()
        );
        folder.run("remove velero.io/gcp").ok();
        assert_eq!(folder.text(), text);
    }
}

#[test]
fn an_edit_that_would_change_more_is_refused() {
    let mounts = "[{name: plugins, mountPath: /target}]";
    for (text, line, cause) in [
        (
            format!(
                "initContainers:\n- {{name: a, image: a, volumeMounts: &m {mounts}}}\n- {{name: b, image: b, volumeMounts: *m}}\n"
            ),
            "remove a",
            "an anchor there is used elsewhere",
        ),
        (
            "initContainers: &all\n- {name: a, image: a}\nother: *all\n".into(),
            "add b:v1",
            "an anchor there is used elsewhere",
        ),
        (
            "all: &all\n- {name: a, image: a}\ninitContainers: *all\n".into(),
            "remove a",
            "comes from an anchor",
        ),
        (
            "base: &base\n  initContainers: [{name: a, image: a}]\n<<: *base\n".into(),
            "add b:v1",
            "comes from an anchor",
        ),
        ("initContainers: \"- {name: a, image: a}\"\n".into(), "remove a", "quoted or folded"),
        ("initContainers:\n\t- name: a\n".into(), "get", "tabs"),
        ("initContainers: {name: a}\n".into(), "get", "not a list of containers"),
        ("services: {web: {}}\n".into(), "add b:v1", "it has no Deployment"),
        (MANIFESTS.repeat(2), "get", "choose one with --deployment"),
    ] {
        let folder = Folder::with(&text);
        folder.run(line).exits(1).says("v.yaml: ").says(cause);
        assert_eq!(folder.text(), text);
    }
    Folder::with("").0.plugctl("--host velero --file= get").exits(1).says("--file is empty");
}

#[test]
fn a_link_is_written_through_and_the_mode_stays() {
    let folder = Folder::with(VALUES);
    folder.0.sh("mv v.yaml real.yaml; chmod 640 real.yaml; ln -s real.yaml v.yaml");
    folder.run("remove s3").ok();
    folder
        .0
        .sh("test -L v.yaml; ! grep -q aws real.yaml; stat -c %a real.yaml; ls -A")
        .prints("640\nbin\nreal.yaml\nv.yaml\n");
}

#[test]
#[ignore = "needs Helm"]
fn helm_renders_the_values_after_an_edit() {
    for values in [VALUES.into(), VALUES.replace("initContainers:", "initContainers: |")] {
        let folder = Folder::with(&values);
        folder.0.write("chart/Chart.yaml", "apiVersion: v2\nname: velero\nversion: 1.0.0\n");
        let containers = "      initContainers:\n{{- if kindIs \"string\" .Values.initContainers }}{{ tpl .Values.initContainers . | nindent 6 }}\n{{- else }}{{ toYaml .Values.initContainers | nindent 6 }}{{ end }}\n";
        folder.0.write(
            "chart/templates/deployment.yaml",
            MANIFESTS[MANIFESTS.find("apiVersion: apps").unwrap()
                ..MANIFESTS.find("      initContainers").unwrap()]
                .to_owned()
                + containers,
        );
        folder.run(&format!("add {GCP}")).ok();
        folder.run("remove velero.io/aws").ok();
        let mut helm = folder.0.command("helm");
        let rendered = helm
            .env("PATH", std::env::var("PATH").unwrap())
            .args(["template", "chart", "-f", "v.yaml"])
            .run()
            .ok();
        assert_eq!(
            Folder::with(&rendered.stdout).run("get --kind InitContainer -o name").ok().lines(),
            ["velero-velero-plugin-for-gcp"]
        );
    }
}
