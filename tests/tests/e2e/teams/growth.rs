//! Work and open files grow no faster than the job.

use e2e::{Run, Sandbox, binary};
use serde_json::json;

fn project_of(count: usize) -> Sandbox {
    let (sandbox, mut declared) = (Sandbox::with_index(), String::from("[plugins]\n"));
    for at in 0..count {
        let annotations = json!({"plugin-registry/delivery": "command", "plugin-registry/plugins": format!("example.io/p{at}")});
        sandbox.publish_command(&format!("p{at}"), "1.0.0", |it| {
            it["metadata"]["annotations"] = annotations
        });
        declared += &format!("'example.io/p{at}' = '1'\n");
    }
    sandbox.write("plugins.toml", declared);
    sandbox
}

#[test]
fn a_sync_needs_few_open_files_and_the_next_one_no_index() {
    let sandbox = project_of(100);
    sandbox.sh(&format!("ulimit -n 64; {} plugin sync", binary("myapp").display()));
    sandbox.sh("rm -r index");
    assert_eq!(sandbox.myapp("plugin sync --locked").ok().quiet().lines().len(), 100);
}

#[test]
#[ignore = "needs strace"]
fn each_manifest_and_receipt_is_read_a_few_times() {
    let sandbox = project_of(60);
    // The count includes each look for a receipt that is not there yet, and the write.
    for (file, most) in [(".yaml", 4 * 60), ("receipt.json", 8 * 60)] {
        sandbox
            .command("strace")
            .args(["-f", "-o", "trace", "-e", "trace=openat"])
            .arg(binary("myapp"))
            .args(["plugin", "sync"])
            .run()
            .ok();
        let opens = sandbox.read("trace").matches(file).count();
        assert!((60..=most).contains(&opens), "{opens} of {file}");
    }
}
