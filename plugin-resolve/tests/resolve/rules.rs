//! Name to artifact, a case to a row.

use plugin_core::PluginInfo;
use plugin_resolve::{Artifact, ImageRef, Outcome, Resolver};

use crate::resolve;

/// Reads `name[=binary]`, beside the built-ins `velero.io/pod` and `go.kubebuilder.io/v4`.
fn plugins(text: &str) -> Vec<PluginInfo> {
    let external = text.split_whitespace().map(|plugin| match plugin.split_once('=') {
        Some((name, binary)) => {
            PluginInfo::new(name, "K").with_command(format!("/plugins/{binary}"))
        }
        None => PluginInfo::new(plugin, "K"),
    });
    let builtins = [
        PluginInfo::new("velero.io/pod", "K"),
        PluginInfo::new("go.kubebuilder.io", "K").with_version("v4"),
    ];
    builtins.map(|plugin| plugin.with_builtin(true)).into_iter().chain(external).collect()
}

/// Reads `name=image`, or `name=/path`.
fn artifacts(text: &str) -> Vec<Artifact> {
    let read = |(name, place): (&str, &str)| match place.starts_with('/') {
        true => Artifact::new(name).with_path(place),
        false => Artifact::new(name).with_image(place),
    };
    text.split_whitespace().map(|artifact| read(artifact.split_once('=').unwrap())).collect()
}

/// Each row is `query | plugins | artifacts | outcome [rule] [artifacts]`.
#[track_caller]
fn check(rows: &str) {
    for row in rows.lines().filter(|row| !row.trim().is_empty()) {
        let [query, listed, there, expected] =
            row.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        let found = resolve(query, &plugins(listed), &artifacts(there));
        let words = [found.outcome().to_string()]
            .into_iter()
            .chain(found.rule().map(|rule| rule.to_string()));
        let words: Vec<_> =
            words.chain(found.artifacts().iter().map(|artifact| artifact.name().into())).collect();
        assert_eq!(words.join(" "), expected, "{row}\n{}", found.explanation());
    }
}

#[test]
fn builtins() {
    check(
        "
        velero.io/pod | | a=x/velero-plugin-pod | builtin
        velero.io/pod | velero.io/pod=pod | velero.io/pod=x/pod | builtin
        pod | | a=x/velero-plugin-pod | builtin
        pod | | pod=x/y | matched exact-name pod
        go/v4 | | | builtin
        go/v3 | | | none
    ",
    );
}

#[test]
fn exact_forms() {
    check(
        "
        a | | a=x/y ab=x/a | matched exact-name a
        docker.io/x/y:1 | | a=x/y:1 b=x/y:2 | matched exact-image a
        x/y | | a=index.docker.io/x/y:1 b=quay.io/x/y | matched exact-image a
        x/y | | a=x/y:1 b=x/y:2 | ambiguous exact-image a b
        y:latest | | a=docker.io/library/y | matched exact-image a
        host:5000/y | | a=host:5000/y:1 | matched exact-image a
        /p/liba.so | | a=/p/liba.so | matched exact-image a
        tree | x.io/tree=b | tree=/plugins/a b=/plugins/b | ambiguous exact-name b tree
    ",
    );
}

#[test]
fn commands() {
    check("
        x.io/a | x.io/a=libz.so | one=/plugins/libz.so a=/plugins/liba.so | matched command one
        velero.io/scw | velero.io/scw=velero-plugin-scaleway | a=x/velero-plugin-scaleway | matched command a
        velero.io/aws | velero.io/aws=velero-plugin-for-aws | a=oadp/oadp-velero-plugin-for-aws-rhel9 | matched command a
        velero.io/aws | velero.io/aws=velero-plugin-for-aws | a=x/velero-plugin-for-aws b=y/velero-plugin-for-aws | ambiguous command a b
        acme.io/disk | acme.io/disk=velero-blockstore | a=acme/velero-plugin b=other/velero-plugin | matched command a
        velero.io/aws | velero.io/aws=velero-plugin-for-legacy-aws | a=x/velero-plugin-for-aws | uncertain sanitized-name a
        velero.io/aws | velero.io/aws=velero-plugin-aws velero.io/ebs=velero-plugin-aws-ebs | a=x/velero-plugin-aws-ebs | uncertain command a
        velero.io/aws | velero.io/aws=velero-plugin-for-aws | a=amazon/aws-cli | uncertain command a
        z.io/x | z.io/x=velero-plugin-example example.io/y=velero-plugin-example | a=velero/velero-plugin-example | uncertain command a
        h.io/x | h.io/x=velero-plugin-h h.io/h=velero-plugin | a=y/velero-plugin-for-h | uncertain command a
    ");
}

#[test]
fn words() {
    check("
        velero.io/aws | velero.io/aws | a=velero/velero-plugin-for-aws | matched sanitized-name a
        aws | velero.io/aws | a=velero/velero-plugin-for-aws | matched sanitized-name a
        velero.io/aws | | a=velero/velero-plugin-for-aws | matched sanitized-name a
        velero.io/alibabacloud | | a=acs/velero-plugin-alibaba-cloud | matched sanitized-name a
        velero.io/aws | velero.io/aws | a=x/velero-plugin-for-aws b=x/velero-plugin-for-legacy-aws | ambiguous sanitized-name a b
        velero.io/csi-pvc | velero.io/csi-pvc | a=velero/velero-plugin-for-csi | uncertain sanitized-name a
        acme.io/aws | acme.io/aws | a=velero/velero-plugin-for-aws | uncertain sanitized-name a
        velero.io/aws | velero.io/aws | a=aws/velero-plugin-for-gcp | uncertain sanitized-name a
        velero.io/aws | velero.io/aws velero.io/gcp | velero-plugin-for-aws=x/velero-plugin-for-gcp | uncertain sanitized-name velero-plugin-for-aws
        digitalocean.com/velero | digitalocean.com/velero | a=velero/velero-plugin-for-aws | uncertain elimination a
        aws | a.io/aws b.io/aws | a=a/aws | uncertain sanitized-name a
    ");
}

#[test]
fn substrings_and_registry_hosts() {
    check("
        velero.io/azure | | a=example.azurecr.io/velero-plugin-for-gcp | uncertain substring a
        velero.io/aws | | aws-example-com-velero-plugin=aws.example.com/velero-plugin | uncertain substring aws-example-com-velero-plugin
        velero.io/aws | | a=x/velero-plugin:aws | uncertain substring a
        for-g | | a=x/for-gcp b=x/for-git | ambiguous substring a b
        tree | | service-tree=/plugins/service-tree | none
    ");
}

#[test]
fn companions_and_suggestions() {
    let listed = plugins(
        "velero.io/csi-a=velero-plugin-csi velero.io/csi-b=velero-plugin-csi velero.io/aws=velero-plugin-aws velero.io/odd=odd",
    );
    let there = artifacts("one=x/velero-plugin-csi two=x/velero-plugin-aws three=y/z");
    assert_eq!(resolve("csi-a", &listed, &there).companions(), ["velero.io/csi-b"]);
    assert_eq!(
        resolve("one", &listed, &there).companions(),
        ["velero.io/csi-a", "velero.io/csi-b"]
    );
    assert_eq!(resolve("velero.io/asw", &listed, &there).suggestions(), ["velero.io/aws"]);
    assert_eq!(resolve("velero.io/odd", &listed, &there).outcome(), Outcome::Uncertain);
    let there = artifacts("one=x/velero-plugin-csi two=x/velero-plugin-aws three=y/z four=y/w");
    assert_eq!(resolve("velero.io/odd", &listed, &there).suggestions(), ["four", "three"]);
}

#[test]
fn the_exact_forms_skip_builtins_and_every_other_rule() {
    let (listed, there) = (plugins(""), artifacts("velero.io/pod=x/y b=x/y:2"));
    let resolver = Resolver::new(&listed, &there);
    assert_eq!(resolver.resolve_name("velero.io/pod").unwrap().outcome(), Outcome::Matched);
    assert_eq!(resolver.resolve_name("pod").unwrap().outcome(), Outcome::None);
    assert_eq!(resolver.resolve_image("x/y").unwrap().artifacts(), &there[..1]);
}

#[test]
fn image_references() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let image: ImageRef = format!("Host:5000/a/b:v1@{digest}").parse().unwrap();
    assert_eq!(
        (image.host(), image.repository(), image.tag(), image.digest()),
        ("host:5000", "a/b", Some("v1"), Some(&*digest))
    );
    assert_eq!("x".parse::<ImageRef>().unwrap(), "docker.io/library/x:latest".parse().unwrap());
    for bad in ["", "/a", "a/", "a/B", "a:", "a:b:c", "a@sha256:xyz", "a b", "https://a.io/b"] {
        assert!(bad.parse::<ImageRef>().is_err(), "{bad}");
    }
}

#[test]
fn image_references_follow_the_kubelets_grammar() {
    let hex = |digits: usize| "a".repeat(digits);
    for (text, is_valid) in [
        (format!("a/b@sha256:{}", hex(64)), true),
        (format!("a/b:v1@sha512:{}", hex(128)), true),
        (format!("a/b@sha256:{}", hex(63)), false),
        (format!("a/b@sha256:{}", hex(64).to_uppercase()), false),
        (format!("a/b@md5:{}", hex(32)), false),
        (hex(64), false),
        (format!("x.io/{}", hex(255)), true),
        (format!("x.io/{}", hex(256)), false),
        (hex(248), false),
        ("a/b__c---d.e".into(), true),
        ("a/b..c".into(), false),
        ("a/b___c".into(), false),
        ("a/b.-c".into(), false),
        ("Registry/b".into(), true),
        ("[::1]:5000/b".into(), true),
        ("x.io:port/a/b:v1".into(), false),
        ("x.io:/b".into(), false),
        ("-x.io/b".into(), false),
        ("x..io/b".into(), false),
    ] {
        assert_eq!(text.parse::<ImageRef>().is_ok(), is_valid, "{text}");
    }
}
