//! krew's own index, and the real krew and kubectl. `KREW_DATA` is a folder with `krew-index/` and
//! `krew-expected.tsv`, which are third-party and not in this repository.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{env, fs};

use e2e::{Answer, Item, Run, Sandbox, Server, binary, gzip, sha256, tar};
use plugin_install::{Installer, Platform};
use plugin_registry::Home;
use serde_json::{Value, json};

fn data(name: &str) -> PathBuf {
    PathBuf::from(env::var_os("KREW_DATA").expect("KREW_DATA is set")).join(name)
}

fn installer(sandbox: &Sandbox) -> Installer {
    let installer =
        Installer::new(&crate::external().home(Home::at(sandbox.path("library")))).unwrap();
    installer.with_default_index(data("krew-index").to_str().unwrap())
}

#[test]
#[ignore = "needs KREW_DATA"]
fn every_manifest_loads_and_selection_is_krews() {
    let sandbox = Sandbox::new();
    let installer = installer(&sandbox);
    let hits = installer.indexes().search("").unwrap();
    assert_eq!((hits.releases().len(), format!("{:?}", hits.errors())), (402, "[]".into()));

    let expected = fs::read_to_string(data("krew-expected.tsv")).unwrap();
    for row in expected.lines().skip(1) {
        let [name, version, os, arch, uri, sha256, bin] = row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        let platform: Platform = format!("{os}/{arch}").parse().unwrap();
        match installer.clone().with_platform(platform.clone()).select(name) {
            Ok(release) => {
                let build = release.build_for(&platform).unwrap();
                assert_eq!(
                    [&*format!("v{}", release.version()), build.uri(), build.sha256(), build.bin()],
                    [version, uri, sha256, bin]
                );
            }
            Err(error) => {
                assert!(uri.is_empty() && error.to_string().contains("no build"), "{row}: {error}")
            }
        }
    }
    assert_eq!(expected.lines().count(), 1 + 402 * 4);
}

/// The ways in which a build's rules and `bin` are unusual.
fn oddities(build: &Value) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let mut note = |field: &str, text: &str| {
        let marks = ["**", "*", "?", "[", "/", "./"]
            .into_iter()
            .filter(|mark| text.contains(mark))
            .collect::<Vec<_>>();
        found.insert(format!(
            "{field} {marks:?} {} {} {}",
            text.starts_with(['/', '*']),
            text.ends_with(['/', '*']),
            text == "."
        ));
    };
    for rule in build["files"].as_array().into_iter().flatten() {
        let [from, to] = ["from", "to"].map(|field| rule[field].as_str().unwrap());
        note(
            &format!(
                "from, to {}",
                if to == "." {
                    "."
                } else if to.contains('/') {
                    "a/b"
                } else {
                    "a"
                }
            ),
            from,
        );
        note("to", to);
    }
    note("bin", build["bin"].as_str().unwrap());
    found
}

/// Files for which every rule matches, and that leave `bin` in place.
fn fitting_names(build: &Value) -> Vec<String> {
    let bin = build["bin"].as_str().unwrap().trim_start_matches("./");
    let mut names = vec!["stray/unmatched".to_owned()];
    for (at, rule) in build["files"].as_array().unwrap().iter().enumerate() {
        let [from, to] = ["from", "to"]
            .map(|field| rule[field].as_str().unwrap().trim_start_matches("./").trim_matches('/'));
        let (dir, last) = from.rsplit_once('/').unwrap_or(("", from));
        let dir = dir.replace("**", "*").replace('*', "v1");
        let inner = bin.strip_prefix(&format!("{to}/")).unwrap_or(bin);
        let (head, rest) = inner.split_once('/').map_or((inner, ""), |(head, rest)| (head, rest));
        let leaves = match last.split_once('*') {
            None if to != "." && inner != bin => vec![format!("{last}/{inner}")],
            None if last == head && !rest.is_empty() => vec![inner.to_owned()],
            None => vec![last.to_owned()],
            Some((start, end)) => {
                let end = end.trim_start_matches('*');
                let fits = head.starts_with(start) && head.ends_with(end);
                let other = format!("{start}more{at}{}", end.replace('*', ""));
                [other, format!("{start}.dot{at}{}/deep", end.replace('*', ""))]
                    .into_iter()
                    .chain(fits.then(|| inner.to_owned()))
                    .collect()
            }
        };
        names.extend(
            leaves.iter().map(|leaf| format!("{dir}/{leaf}").trim_start_matches('/').to_owned()),
        );
    }
    let all = names.clone();
    names.retain(|name| all.iter().all(|other| !other.starts_with(&format!("{name}/"))));
    names.into_iter().collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
#[ignore = "needs KREW_DATA, krew, kubectl and git"]
fn the_oddest_rules_give_krews_tree_and_kubectl_runs_it() {
    let (sandbox, server) = (Sandbox::new(), Server::start());
    let mut candidates = Vec::new();
    for release in installer(&sandbox).indexes().search("").unwrap().releases() {
        let Ok(build) = release.build_for(&"linux/amd64".parse().unwrap()) else { continue };
        let text =
            fs::read_to_string(data("krew-index/plugins").join(format!("{}.yaml", release.name())))
                .unwrap();
        let mut manifest: Value = serde_saphyr::from_str(&text).unwrap();
        manifest["spec"]["platforms"]
            .as_array_mut()
            .unwrap()
            .retain(|other| other["uri"] == build.uri() && other["bin"] == build.bin());
        manifest["spec"]["platforms"].as_array_mut().unwrap().truncate(1);
        candidates.extend(manifest["spec"]["platforms"][0]["files"].is_array().then_some(manifest));
    }

    // Each pick is the one that adds the most oddities not yet seen, and then the one with the most.
    let (mut seen, mut picked) = (BTreeSet::new(), Vec::new());
    for _ in 0..20 {
        let odd = |manifest: &Value| oddities(&manifest["spec"]["platforms"][0]);
        candidates
            .sort_by_key(|manifest| (odd(manifest).difference(&seen).count(), odd(manifest).len()));
        let mut manifest = candidates.pop().unwrap();
        seen.extend(odd(&manifest));
        let name = manifest["metadata"]["name"].as_str().unwrap().to_owned();
        let build = &mut manifest["spec"]["platforms"][0];
        let files: Vec<_> = fitting_names(build)
            .into_iter()
            .map(|file| (format!("#!/bin/sh\necho {name} {file}\n"), file))
            .collect();
        let archive = gzip(&tar(&files
            .iter()
            .map(|(body, file)| Item::File(file, body.as_bytes()))
            .collect::<Vec<_>>()));
        build["sha256"] = json!(sha256(&archive));
        build["uri"] = json!(server.serve(&format!("/{name}"), [Answer::Body(archive)]));
        build["selector"] = json!({"matchLabels": {"os": "linux"}});
        sandbox.write(format!("index/plugins/{name}.yaml"), manifest.to_string());
        picked.push(name);
    }
    println!("{} oddities in {picked:?}", seen.len());
    sandbox.commit_index("");

    let path =
        format!("{}:{}", sandbox.path("home/kubectl/bin").display(), env::var("PATH").unwrap());
    let index = format!("file://{}", sandbox.path("index").display());
    let run = |program: PathBuf, line: &str| {
        let mut command = sandbox.command(program);
        command
            .envs([
                ("PATH", &*path),
                ("KREW_DEFAULT_INDEX_URI", &index),
                ("KREW_NO_UPGRADE_CHECK", "1"),
            ])
            .args(line.split(' '))
            .run()
            .ok()
    };
    run("krew".into(), "update");
    for name in picked {
        run("krew".into(), &format!("install --no-update-index {name}"));
        run(binary("plugctl"), &format!("--host kubectl add {name}"));
        let only =
            |dir: String| fs::read_dir(sandbox.path(dir)).unwrap().next().unwrap().unwrap().path();
        let ours = only(format!("home/kubectl/plugin-store/packages/{name}")).join("files");
        assert_eq!(sandbox.tree(ours), sandbox.tree(only(format!(".krew/store/{name}"))), "{name}");
        let theirs =
            run(sandbox.path(format!(".krew/bin/kubectl-{}", name.replace('-', "_"))), "arg")
                .prints(&name);
        assert_eq!(run("kubectl".into(), &name).stdout, theirs.stdout);
    }
}
