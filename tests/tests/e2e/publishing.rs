//! Follows `docs/publishing.md`.

use e2e::{Sandbox, binary, example, root};

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs git and sha256sum"]
fn the_guide_leads_from_a_built_plugin_to_an_installed_one() {
    let sandbox = Sandbox::new();
    sandbox.copy(example("probe_executable"), "target/release/myapp-probe");
    sandbox.write("LICENSE", "");
    sandbox.write(".gitconfig", "[user]\nname = t\nemail = t@example.com");
    sandbox.link(binary("myapp"), "bin/myapp");

    let guide = std::fs::read_to_string(root().join("docs/publishing.md")).unwrap();
    let steps: String =
        guide.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    sandbox.sh(&steps).prints("installed probe 1.0.0").prints("example.io/stateless");
    sandbox.myapp("plugin call probe count").ok().prints("1");
}
