//! What is unpacked, and what is refused.

use std::io::{Cursor, Write};

use e2e::Item::{File, HardLink, Header, Symlink};
use e2e::{Item, Run, Sandbox, binary, gzip, sha256, tar};
use plugin_install::{Installer, Limits, PackageSource};
use plugin_registry::Home;
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

use crate::{assert_fails, external};

const SCRIPT: &[u8] = b"#!/bin/sh\necho works\n";
const RUN: Item<'_> = File("run", SCRIPT);

/// A zip with no modes. A name with ` -> ` is a link.
pub fn zip(names: &[&str]) -> Vec<u8> {
    let (mut zip, options) =
        (zip::ZipWriter::new(Cursor::new(Vec::new())), SimpleFileOptions::default());
    for name in names {
        match name.split_once(" -> ") {
            Some((name, target)) => zip.add_symlink(name, target, options).unwrap(),
            None => zip.start_file(name, options).map(|()| zip.write_all(SCRIPT).unwrap()).unwrap(),
        }
    }
    zip.finish().unwrap().into_inner()
}

#[track_caller]
fn assert_installs(download: &[u8], bin: &str, files: Value) -> Sandbox {
    let sandbox = Sandbox::with_index();
    sandbox.publish("x", "1.0.0", download, |manifest| {
        manifest["spec"]["platforms"][0]["bin"] = json!(bin);
        manifest["spec"]["platforms"][0]["files"] = files;
    });
    sandbox.myapp("plugin add x").ok();
    sandbox.myapp("x").ok().prints("works");
    sandbox
}

#[test]
fn formats_are_told_apart_by_content() {
    let plain = tar(&[Header("./", b'5', 0), File("./run", SCRIPT), File("a..b", b"")]);
    let two_members = [gzip(&plain[..700]), gzip(&plain[700..])].concat();
    for download in [gzip(&plain), two_members, plain, zip(&["run"]), SCRIPT.to_vec(), gzip(SCRIPT)]
    {
        assert_installs(&download, "run", Value::Null);
    }
    assert_installs(&[gzip(SCRIPT), vec![0; 10_000]].concat(), "run", Value::Null);
    assert_installs(&tar(&[File("BZh9", b""), RUN]), "run", Value::Null);
    assert_installs(&zip(&[r"dir\run", "__MACOSX/._run", "é"]), "./dir/run", Value::Null);
}

#[test]
fn links_that_stay_inside_are_kept() {
    assert_installs(
        &tar(&[
            Symlink("bin/run", "../lib/real"),
            File("lib/real", SCRIPT),
            Symlink("spare", "absent"),
        ]),
        "bin/run",
        Value::Null,
    );
    assert_installs(
        &tar(&[File("real", SCRIPT), HardLink("run", "./real"), HardLink("real", "real")]),
        "run",
        Value::Null,
    );
    assert_installs(&zip(&["real", "run -> real"]), "run", Value::Null);
}

#[test]
fn files_rules_move_as_krews_do() {
    let archive = tar(&[
        File("x-1.0/tool", SCRIPT),
        File("x-1.0/.hidden", b""),
        File("x-1.0/docs/a", b""),
        File("LICENSE", b""),
        File("dropped", b""),
    ]);
    let rules = json!([{"from": "/LICENSE", "to": "legal/COPYING"}, {"from": "./x-*/tool", "to": "bin"}, {"from": "x-[^a].0/**", "to": "."}]);
    let sandbox = assert_installs(&archive, "bin/tool", rules);
    assert_eq!(
        sandbox
            .sh("cd home/myapp/plugin-store/packages/x/*/files; find . -type f | LC_ALL=C sort")
            .lines(),
        ["./.hidden", "./bin/tool", "./docs/a", "./legal/COPYING"]
    );
}

#[test]
#[ignore = "needs GNU tar, zip, git and python3"]
fn archives_as_the_common_tools_make_them() {
    let maker = Sandbox::new();
    maker.script("src/run", "echo works");
    maker.write(format!("src/{}/résumé ü.txt", "long-name-".repeat(12)), "text");
    maker.sh("cd src; ln run hard; ln -s run soft; truncate -s 5M sparse; git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm t");
    for command in [
        "tar czf ../out --exclude=.git .",
        "tar cSf ../out --format=gnu *",
        "tar czf ../out --format=pax *",
        "tar cf ../out --format=v7 run soft",
        "git archive --format=tar.gz -o ../out HEAD",
        "git archive --format=zip -o ../out HEAD",
        "zip -qry ../out.zip *; mv ../out.zip ../out",
        // To a pipe, sizes come after the data. Not every build of zip can write a link that way.
        "bash -o pipefail -c 'zip -qr - * | cat > ../out'",
        "zip -qr0 -fz ../out.zip *; mv ../out.zip ../out",
        "python3 -m zipfile -c ../out *",
        "python3 -m tarfile -c ../out *",
    ] {
        maker.sh(&format!("rm -f out; cd src; {command}"));
        println!("{command}");
        let sandbox =
            assert_installs(&std::fs::read(maker.path("out")).unwrap(), "run", Value::Null);
        assert!(
            command.contains("v7")
                || sandbox.tree("home").iter().any(|line| line.contains("résumé ü.txt"))
        );
    }
}

/// The names and contents under a folder, exactly.
fn contents(sandbox: &Sandbox, dir: &str) -> String {
    let list =
        r#"find . ! -type d -printf '%p %l\n' -exec sh -c 'cksum < "$1"' sh {} \; | paste - -"#;
    sandbox.sh(&format!("cd {dir}; {list} | LC_ALL=C sort | od -c")).stdout
}

#[test]
#[ignore = "needs GNU tar, bsdtar, zip, xz, zstd and bzip2"]
fn every_byte_of_a_name_and_a_file_is_kept() {
    let maker = Sandbox::new();
    maker.script("src/run", "echo works; exit");
    // Two names in Latin-1, a link to one of them, and files with holes at the start, middle and end.
    maker.sh(r"cd src; echo 1 > $(printf 'caf\351'); echo 2 > $(printf 'caf\350'); ln -s $(printf 'caf\351') link
        truncate -s 1M run; echo end >> run; truncate -s 3M hole
        for at in $(seq 1 100); do truncate -s +64K parts; echo $at >> parts; done; truncate -s +1M parts");
    for command in [
        "bsdtar czf - .",
        "bsdtar cJf - .",
        "bsdtar cjf - .",
        "bsdtar --zstd -cf - .",
        "tar cS --format=gnu . | xz -9",
        "tar cS --format=pax --sparse-version=0.0 . | zstd -19",
        "tar cS --format=pax --sparse-version=0.1 . | pzstd",
        "tar cS --format=pax --sparse-version=1.0 . | bzip2",
        "tar cS . | split -b 100K --filter=xz",
        "tar cS . | split -b 100K --filter=zstd",
        "tar cS . | split -b 100K --filter=bzip2",
        "zip -qry ../out.zip .; cat ../out.zip",
    ] {
        println!("{command}");
        maker.sh(&format!("cd src; ({command}) > ../out"));
        let whole = std::fs::read(maker.path("out")).unwrap();
        let sandbox = assert_installs(&whole, "run", Value::Null);
        assert_eq!(
            contents(&sandbox, "home/myapp/plugin-store/packages/x/*/files"),
            contents(&maker, "src")
        );

        let end = whole.iter().rposition(|&byte| byte != 0).unwrap();
        sandbox.publish("y", "1.0.0", &whole[..end / 2], |_| {});
        sandbox.assert_refused("add y", 1, "damaged or cut off");
    }
}

#[test]
#[ignore = "needs xz, zstd and bzip2"]
fn a_compressed_program_is_named_without_its_ending() {
    let sandbox = Sandbox::new();
    for (name, program, ending) in [("a", "xz", "xz"), ("b", "zstd", "zst"), ("c", "bzip2", "bz2")]
    {
        sandbox.script("program", "echo works");
        sandbox.sh(&format!("{program} < program > myapp-{name}.{ending}"));
        sandbox.myapp(&format!("plugin add myapp-{name}.{ending}")).ok();
        sandbox.myapp(name).ok().prints("works");
    }
    let mut flipped = std::fs::read(sandbox.path("myapp-b.zst")).unwrap();
    *flipped.last_mut().unwrap() ^= 1;
    sandbox.write("myapp-d.zst", flipped);
    sandbox.assert_refused("add myapp-d.zst", 1, "zstd checksum is wrong");
}

#[test]
fn bad_archives_are_refused_and_change_nothing() {
    let sandbox = Sandbox::with_index();
    let outside = sandbox.write("outside", "untouched");
    let (outside, whole) =
        (outside.to_str().unwrap(), gzip(&tar(&[RUN, File("more", &[7; 9000])])));
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    for (download, cause) in [
        (tar(&[RUN, File("../escape", b"")]), "leads outside"),
        (tar(&[RUN, File("a/../../escape", b"")]), "leads outside"),
        (tar(&[RUN, File(outside, b"")]), "absolute path"),
        (zip(&["run", r"..\escape"]), "leads outside"),
        (zip(&["run", "C:/escape"]), "absolute path"),
        (tar(&[Symlink("run", outside)]), "leads outside"),
        (zip(&["run", "up -> .."]), "leads outside"),
        (tar(&[RUN, Symlink("a", "."), Symlink("b", "a/../absent")]), "leads outside"),
        (tar(&[RUN, Symlink("a", "b"), Symlink("b", "a")]), "loops"),
        (tar(&[RUN, Symlink("a", ".."), File("a/escape", b"")]), "both a folder and"),
        (tar(&[RUN, Symlink("a", ".."), Symlink("a/escape", "x")]), "below a link"),
        (tar(&[RUN, HardLink("a", "../../lock")]), "leads outside"),
        (tar(&[RUN, Header("fifo", b'6', 0)]), "device or a pipe"),
        (tar(&[RUN, Header("huge", b'0', 5 << 30)]), "limit of 4 GiB"),
        (
            gzip(
                &[&tar(&[Header("././@LongLink", b'L', 1 << 30)])[..512], &[b'a'; 2 << 20]]
                    .concat(),
            ),
            "over 1 MiB",
        ),
        (tar(&[RUN, Header("short", b'0', 9000)]), "cut off"),
        (whole[..whole.len() / 2].to_vec(), "cut off"),
        (flipped, "damaged"),
        (zip(&["run"])[..60].to_vec(), "damaged"),
        (b"\xfd7zXZ\0rest".to_vec(), "xz"),
        (b"7z\xbc\xaf\x27\x1crest".to_vec(), "packed with 7z"),
        (gzip(&whole), "two formats"),
        ([&whole[..], b"\0\0junk after the stream"].concat(), "damaged"),
        (Vec::new(), "empty"),
        (
            tar(&[File("other", SCRIPT)]),
            "`run`, is missing; it should be one of the package's files: other",
        ),
        (tar(&[File("run/inside", SCRIPT)]), "`run`, is a folder"),
    ] {
        sandbox.publish("x", "1.0.0", &download, |_| {});
        sandbox.assert_refused("add x", 1, cause);
    }
    assert_eq!(sandbox.read("outside"), "untouched");
}

#[test]
fn bad_rules_are_refused_and_change_nothing() {
    let sandbox = Sandbox::with_index();
    let archive = tar(&[RUN, Symlink("a/b/up", "../..")]);
    let keep = json!({"from": "run", "to": "."});
    for (field, value, cause) in [
        ("bin", json!("../receipt.json"), "leads outside"),
        ("files", json!([{"from": "../download", "to": "run"}]), "leads outside"),
        ("files", json!([{"from": "run", "to": "../run"}]), "leads outside"),
        ("files", json!([keep, {"from": "a/b/up", "to": "."}]), "leads outside"),
        (
            "files",
            json!([{"from": "a/b/up", "to": "."}, {"from": "run", "to": "up/run"}]),
            "below a link",
        ),
        ("files", json!([keep, keep]), "nothing matches"),
        ("sha256", json!("0".repeat(64)), "checksum"),
    ] {
        sandbox.publish("x", "1.0.0", &archive, |manifest| {
            manifest["spec"]["platforms"][0][field] = value
        });
        sandbox.assert_refused("add x", 1, cause);
    }
    sandbox.write("page.html", "<html>");
    sandbox.assert_refused("add page.html", 1, "not an archive");
    sandbox.assert_refused(&format!("add page.html --sha256 {}", sha256(b"other")), 1, "checksum");
    sandbox.write("two.zip", zip(&["myapp-a", "myapp-b"]));
    sandbox.assert_refused("add two.zip", 1, "several");
}

#[test]
fn the_host_sets_the_limits() {
    let sandbox = Sandbox::new();
    let installer = Installer::new(&external().home(Home::at(sandbox.path("home")))).unwrap();
    let add = |limits: Limits, download: Vec<u8>| {
        installer
            .clone()
            .with_limits(limits)
            .add(&PackageSource::file(sandbox.write("x.tgz", download)))
    };
    let bomb = || gzip(&tar(&[RUN, File("zeros", &[0; 3 << 20])]));
    assert_fails(
        add(Limits::default().with_archive_bytes(2 << 20), bomb()),
        "plugin.limit",
        &["2 MiB"],
    );
    assert_fails(
        add(Limits::default().with_archive_bytes(2 << 20), gzip(&[1; 3 << 20])),
        "plugin.limit",
        &["2 MiB"],
    );
    assert_fails(
        add(Limits::default().with_archive_entries(1), zip(&["a", "b"])),
        "plugin.limit",
        &["1 entries"],
    );
    assert_eq!(add(Limits::default(), bomb()).unwrap().package().name(), "run");
}

#[test]
#[ignore = "needs GNU time, and 3 GiB of disk"]
fn a_gibibyte_takes_under_64_mib() {
    let sandbox = Sandbox::new();
    sandbox.script("src/myapp-big", "echo works");
    sandbox.sh("cd src; truncate -s 1G data; tar cf ../big.tar *");
    let mut timed = sandbox.command("/usr/bin/time");
    let ran =
        timed.args(["-f", "%M"]).arg(binary("myapp")).args(["plugin", "add", "big.tar"]).run().ok();
    let peak_kib: u64 = ran.stderr.lines().last().unwrap().parse().unwrap();
    println!("peak memory: {peak_kib} KiB");
    assert!(peak_kib < 64 << 10);
    sandbox.myapp("big").ok().prints("works");
}
