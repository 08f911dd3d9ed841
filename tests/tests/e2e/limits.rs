//! Each default limit, from far past it, in a process whose memory and time are capped.
#![cfg(target_os = "linux")]

use std::fs::File;

use e2e::{Item, Ran, Run, Sandbox, binary, gzip, tar};
use serde_json::json;

use crate::manifest;

const SIDECAR: &str = "name = 'p'\nkind = 'Probe'\ninterface = '1.0.0'\n";

/// Runs `myapp plugin` with this much memory to write to, 20 s of CPU and a minute in all.
fn capped(sandbox: &Sandbox, mebibytes: u32, line: &str) -> Ran {
    let caps = format!("ulimit -d {}; ulimit -t 20; exec timeout 60 \"$@\"", mebibytes << 10);
    let mut command = sandbox.command("sh");
    command
        .args(["-ec", &caps, "sh"])
        .arg(binary("myapp"))
        .arg("plugin")
        .args(line.split(' '))
        .run()
}

/// A file of 8 GiB that takes no room.
fn huge(sandbox: &Sandbox, name: &str) {
    File::create(sandbox.place(name)).unwrap().set_len(8 << 30).unwrap();
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

#[test]
fn the_cap_on_memory_bites() {
    let sandbox = Sandbox::new();
    sandbox.write("plugins/p.plugin.toml", SIDECAR);
    sandbox.script("plugins/p", "printf '{'; head -c 100000000 /dev/zero");
    capped(&sandbox, 64, "--dir plugins call p m").says("memory allocation");
}

#[test]
fn manifests() {
    let sandbox = Sandbox::new();
    huge(&sandbox, "huge/p.plugin.toml");
    let source = sandbox
        .write("big.c", "__attribute__((used, section(\".plugins\"))) char big[2 << 20] = {1};");
    sandbox.sh(&format!("mkdir big; cc -shared -o big/libp.so '{}'", source.display()));
    for (dir, levels) in [("deep", 64), ("deeper", 400_000)] {
        sandbox.write(format!("{dir}/p.plugin.toml"), format!("{SIDECAR}x = {}", nested(levels)));
    }
    let mut deep = manifest("p").to_string();
    deep.insert_str(1, &format!("\"x\":{},", nested(50_000)));
    let source =
        format!("__attribute__((used, section(\".plugins\"))) char it[] = {};", json!(deep));
    sandbox.sh(&format!(
        "mkdir json; cc -shared -o json/libp.so '{}'",
        sandbox.write("deep.c", source).display()
    ));
    sandbox.c_library("named/libp.so", Some(manifest(&"n".repeat(1025))), &[]);
    for (dir, words) in [
        ("huge", "limit of 1 MiB"),
        ("big", "limit of 1 MiB"),
        ("deep", "limit of 64 levels"),
        ("deeper", "limit of 64 levels"),
        ("json", "limit of 64 levels"),
        ("named", "limit of 1024 bytes"),
    ] {
        capped(&sandbox, 64, &format!("--dir {dir} get"))
            .ok()
            .says(words)
            .prints("example.io/memory");
    }
}

#[test]
fn index_entries() {
    let sandbox = Sandbox::with_index();
    sandbox.publish_command("sound", "1.0.0", |_| {});
    huge(&sandbox, "index/plugins/huge.yaml");
    sandbox.write("index/plugins/deep.yaml", format!("x: {}", nested(64)));
    sandbox.write("index/plugins/deeper.yaml", format!("x: {}", nested(400_000)));
    let laughs =
        (0..30).map(|at| format!("a{}: &a{0} [{}]\n", at + 1, format!("*a{at},").repeat(9)));
    sandbox
        .write("index/plugins/laughs.yaml", format!("a0: &a0 ha\n{}", laughs.collect::<String>()));
    sandbox.write("index/plugins/aliases.yaml", format!("a: &a ha\nb: [{}]", "*a,".repeat(1001)));
    let ran = capped(&sandbox, 128, "search").ok().prints("sound");
    for (file, words) in [
        ("huge.yaml", "limit of 1 MiB"),
        ("deep.yaml", "limit of 64 levels"),
        ("deeper.yaml", "limit of 64 levels"),
        ("laughs.yaml", "aliases"),
        ("aliases.yaml", "limit of 1000 aliases"),
    ] {
        assert!(
            ran.stderr.lines().any(|line| line.contains(file) && line.contains(words)),
            "{file}: {ran:?}"
        );
    }
}

#[test]
fn project_files() {
    let sandbox = Sandbox::with_index();
    huge(&sandbox, "plugins.toml");
    capped(&sandbox, 64, "sync").exits(1).says("plugins.toml").says("limit of 1 MiB");
    for levels in [65, 400_000] {
        sandbox.write("plugins.toml", format!("[plugins]\nx = {}", nested(levels)));
        capped(&sandbox, 128, "sync").exits(1).says("plugins.toml");
    }
    sandbox.write("plugins.toml", "[plugins]");
    huge(&sandbox, "plugins.lock");
    capped(&sandbox, 128, "sync").exits(1).says("plugins.lock").says("limit of 16 MiB");
}

#[test]
fn a_message_without_end() {
    let sandbox = Sandbox::new();
    sandbox.write("plugins/p.plugin.toml", SIDECAR);
    sandbox.script("plugins/p", "printf '{'; exec cat /dev/zero");
    capped(&sandbox, 320, "--dir plugins call p m").exits(1).says("limit of 256 MiB");
}

#[test]
fn a_plugin_that_never_starts() {
    let sandbox = Sandbox::new();
    sandbox.write("plugins/p.plugin.toml", SIDECAR);
    sandbox.script("plugins/p", "exec sleep 600");
    capped(&sandbox, 64, "--dir plugins call p m").exits(1).says("start time-out of 10s");
}

#[test]
fn archives() {
    let sandbox = Sandbox::with_index();
    let run = Item::File("run", b"#!/bin/sh");
    let many =
        [run].into_iter().chain(vec![Item::Header("dir", b'5', 0); 100_000]).collect::<Vec<_>>();
    for (items, words) in [
        (&[run, Item::Header("huge", b'0', 4 << 30)][..], "limit of 4 GiB"),
        (&many, "limit of 100000 entries"),
        (&[run, Item::File("../../../../../escaped", b"")], "outside"),
    ] {
        sandbox.publish("x", "1.0.0", &gzip(&tar(items)), |_| {});
        let before = sandbox.tree("");
        capped(&sandbox, 64, "add x").exits(1).says(words);
        assert_eq!(sandbox.tree(""), before);
    }
}

#[test]
fn queries() {
    let sandbox = Sandbox::with_index();
    for command in ["get", "describe", "remove", "resolve", "add", "search"] {
        for (query, words) in
            [("x".repeat(100_000), "limit of 1024 bytes"), ("a\x1b[2J".into(), "control character")]
        {
            let ran = capped(&sandbox, 64, &format!("{command} {query}")).says(words);
            assert!(
                matches!(ran.code, Some(1 | 2))
                    && ran.stderr.len() < 2000
                    && !ran.stderr.contains('\x1b'),
                "{ran:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs GNU tar, xz, zstd and bzip2"]
fn compressed_archives() {
    let sandbox = Sandbox::new();
    huge(&sandbox, "holes");
    for (make, limit) in [
        ("echo | xz --lzma2=dict=1G,mf=hc3", "limit of 64 MiB"),
        ("echo | zstd --long=30", "limit of 64 MiB"),
        ("tar cS --format=pax holes | bzip2", "limit of 4 GiB"),
        ("tar c holes | head -c 1M | zstd", "limit of 4 GiB"),
        ("tar c holes | head -c 1M | xz -9", "limit of 4 GiB"),
    ] {
        sandbox.sh(&format!("{make} > myapp-x"));
        capped(&sandbox, 128, "add ./myapp-x").exits(1).says(limit);
    }
}

#[test]
fn dense_toml_is_refused_in_little_memory() {
    let sandbox = Sandbox::new();
    let tables =
        |lines| (0..lines).map(|n| format!("x{n}{}=1\n", ".a".repeat(49))).collect::<String>();
    for (text, cause) in [
        (tables(1300), "`x0`"),
        (tables(9000), "keys and values"),
        (format!("a=[{}]", "1,".repeat(500_000)), "keys and values"),
    ] {
        sandbox.write("plugins.toml", &text);
        capped(&sandbox, 128, "sync").exits(1).says("plugins.toml").says(cause);
    }
    sandbox.sh("mv plugins.toml myapp-x.plugin.toml");
    sandbox.script("myapp-x", "true");
    capped(&sandbox, 128, "add ./myapp-x").exits(1).says("keys and values");
}

#[test]
fn a_large_lock_is_refused_in_little_memory() {
    let sandbox = Sandbox::new();
    sandbox.write("plugins.toml", "[plugins]");
    let nearly_whole = format!(
        "\n[[plugin]]\nname='a'\npackage='a'\nversion='1.0.0'\nindex='a'\nplatform=[]\nx=[{}]",
        "1,".repeat(60_000)
    );
    for (lock, cause) in [
        (format!("a={}", "[".repeat(15 << 20)), "limit of 1 MiB"),
        (format!("version=1\n[[plugin]]\na={}", "[".repeat(60_000)), "line 3"),
        (format!("version=1\n[[plugin]]\na=[{}]", "1,".repeat(400_000)), "65536 keys and values"),
        (format!("version=1{}", nearly_whole.repeat(2)), "locked twice"),
    ] {
        sandbox.write("plugins.lock", lock);
        capped(&sandbox, 128, "sync").exits(1).says("plugins.lock").says(cause);
    }
    sandbox.write(
        "home/myapp/plugin-store/indexes.json",
        format!("{{\"format\":1,\"x\":[{}", "1,".repeat(8 << 20)),
    );
    capped(&sandbox, 128, "index list").exits(1).says("indexes.json");
}
