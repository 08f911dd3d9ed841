//! The store under SIGKILL, failed writes and many processes at once.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::thread;
use std::time::Instant;

use e2e::{Item, Run, Sandbox, binary, gzip, tar};

const PARTS: usize = 30;

/// A command that prints its version once for each of its files, so that a torn one shows.
fn publish(sandbox: &Sandbox, name: &str, version: &str) {
    let script = br#"#!/bin/sh
cat "$(dirname "$(readlink -f "$0")")"/part*"#;
    let (names, line): (Vec<_>, _) =
        ((0..PARTS).map(|part| format!("part{part}")).collect(), format!("{version}\n"));
    let parts = names.iter().map(|name| Item::File(name, line.as_bytes()));
    let items: Vec<_> = [Item::File("run", script), Item::File("ballast", &[1; 200_000])]
        .into_iter()
        .chain(parts)
        .collect();
    sandbox.publish(name, version, &gzip(&tar(&items)), |_| {});
}

/// The version that runs, after checking that it is whole and that nothing is wrong.
fn installed(sandbox: &Sandbox) -> Option<String> {
    sandbox.plugctl("--host myapp get").ok().quiet();
    let ran = sandbox.plugctl("--host myapp x");
    let version = (ran.code != Some(2))
        .then(|| ran.lines().first().copied().unwrap_or_default().to_owned())?;
    assert_eq!(ran.ok().lines(), [&*version; PARTS]);
    Some(version)
}

#[test]
fn sigkill_at_200_moments_leaves_the_old_version_or_the_new() {
    let sandbox = Sandbox::with_index();
    publish(&sandbox, "x", "1.0.0");
    publish(&sandbox, "x", "2.0.0");
    let steps = [
        ("add x@1", None, Some("1.0.0")),
        ("upgrade", Some("1.0.0"), Some("2.0.0")),
        ("remove x", Some("2.0.0"), None),
        ("sync", None, Some("1.0.0")),
        ("sync", Some("1.0.0"), Some("2.0.0")),
        ("sync", Some("2.0.0"), None),
    ];
    let (mut random, mut durations, mut outcomes) =
        (0x9e37_79b9_u64, BTreeMap::new(), BTreeMap::new());
    for (step, (line, old, new)) in steps.into_iter().enumerate().cycle() {
        if line == "sync" {
            sandbox.write(
                "plugins.toml",
                new.map_or(String::new(), |version| format!("[plugins]\nx = '{version}'")),
            );
        }
        let (mut command, started) = (sandbox.command(binary("myapp")), Instant::now());
        command.arg("plugin").args(line.split(' '));
        // The first round is timed, to spread the later kills over each command's length.
        let Some(duration) = durations.get(&step) else {
            command.run().ok();
            durations.insert(step, started.elapsed());
            continue;
        };
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        thread::sleep(duration.mul_f64((random >> 40) as f64 / f64::from(1 << 24)));
        let was_killed = child.kill().and_then(|()| child.wait()).unwrap().code().is_none();

        let found = installed(&sandbox);
        assert!([old, new].contains(&found.as_deref()), "{line} left {found:?}");
        *outcomes.entry(found.as_deref() == new).or_insert(0) += usize::from(was_killed);
        // After a `remove` that got as far as unlinking, there is nothing to remove.
        command.stdout(Stdio::piped()).run().exits(if line == "remove x" && found.is_none() {
            4
        } else {
            0
        });
        assert_eq!(installed(&sandbox).as_deref(), new);
        if outcomes.values().sum::<usize>() >= 200 && step == steps.len() - 1 {
            break;
        }
    }
    println!("kills that left the new version (true) or the old (false): {outcomes:?}");
    sandbox.myapp("plugin add x").ok();
    assert_eq!(
        sandbox
            .sh("cd home/myapp/plugin-store; ls -d packages/*/* tmp/* 2>/dev/null || true")
            .lines()
            .len(),
        1
    );
}

#[test]
fn a_link_that_a_crash_left_unnamed_is_not_an_installed_plugin() {
    let sandbox = Sandbox::with_index();
    publish(&sandbox, "x", "1.0.0");
    sandbox.myapp("plugin add x").ok();
    sandbox.sh("cd home/myapp/bin; mv myapp-x .plugin-link");
    assert_eq!(installed(&sandbox), None);
    sandbox.myapp("plugin add x").ok().prints("installed x 1.0.0");
    assert_eq!(installed(&sandbox).as_deref(), Some("1.0.0"));
}

#[test]
fn a_failed_write_leaves_the_old_version() {
    let sandbox = Sandbox::with_index();
    publish(&sandbox, "x", "1.0.0");
    sandbox.myapp("plugin add x").ok();
    publish(&sandbox, "x", "2.0.0");
    let before = sandbox.tree("home");
    // One limit stops the download, and the other the unpacking.
    for blocks in [0, 100] {
        let limited = format!(
            "trap '' XFSZ; ulimit -f {blocks}; exec {} plugin upgrade",
            binary("myapp").display()
        );
        sandbox.command("sh").args(["-c", &limited]).run().exits(1).says("File too large");
        assert_eq!(sandbox.tree("home"), before);
    }
    sandbox.myapp("plugin upgrade").ok();
    assert_eq!(installed(&sandbox).as_deref(), Some("2.0.0"));
}

#[test]
fn sixteen_processes_at_once_all_succeed() {
    let sandbox = Sandbox::with_index();
    (0..16).for_each(|number| publish(&sandbox, &format!("p{number}"), "1.0.0"));
    publish(&sandbox, "x", "1.0.0");
    publish(&sandbox, "x", "2.0.0");
    let at_once = |line: &(dyn Fn(usize) -> String + Sync)| {
        thread::scope(|scope| {
            (0..16).for_each(|number| {
                let sandbox = &sandbox;
                scope.spawn(move || sandbox.myapp(&format!("plugin {}", line(number))).ok());
            })
        });
    };
    at_once(&|number| format!("add p{number}"));
    at_once(&|_| "add x".into());
    at_once(&|number| {
        if number % 2 == 0 {
            format!("add x@{}", 1 + number / 2 % 2)
        } else {
            format!("remove p{number}")
        }
    });
    assert!(installed(&sandbox).is_some());
    assert_eq!(sandbox.plugctl("--host myapp get -o name").ok().lines().len(), 9);
    sandbox.write("plugins.toml", "[plugins]\np1 = '1'\np3 = '1'");
    at_once(&|_| "sync".into());
    sandbox.myapp("p3").ok();
}
