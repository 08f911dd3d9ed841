//! Another writer changes the Deployment between a plan and its patch.

use plugin_host::code::CONFLICT;
use plugin_host::{Artifact, Change, Host, Request};
use plugin_registry::Registry;
use serde_json::json;

use crate::get::PLUGINS;
use crate::stand_ins::kube_dir;
use crate::world::{AWS, CSI, INIT, World};

/// Only a conflict makes `plugctl` plan again, so no other error will do.
#[test]
#[ignore = "needs an API server"]
fn a_stale_plan_is_a_conflict_even_if_its_position_is_gone() {
    let registry = Registry::builder("plugctl").file(env!("CARGO_BIN_EXE_plugctl-velero")).build();
    let host = registry.load::<dyn Host>("velero").unwrap();
    let changes = [
        Change::remove(Artifact::new(CSI.0).with_image(CSI.1), [""; 0]),
        Change::add("velero/velero-plugin-for-csi:v0.7.1"),
        Change::add("velero/velero-plugin-for-gcp:v1.12.0"),
    ];
    let their_edits = [
        json!({"op": "add", "path": format!("{INIT}/0"), "value": {"name": "theirs", "image": "z"}}),
        json!({"op": "remove", "path": format!("{INIT}/0")}),
        json!({"op": "remove", "path": INIT}),
    ];
    for their_edit in &their_edits {
        let world = World::new(&[AWS, CSI]);
        world.answer("v1.16.0", PLUGINS);
        let request = Request::default()
            .with_flag("namespace", &world.namespace)
            .with_flag("kubeconfig", kube_dir().join("kubeconfig").to_str().unwrap());
        let plans = changes.each_ref().map(|change| host.plan(&request, change).unwrap());
        world.patch(json!([their_edit]));
        let theirs = world.deployment();
        for plan in &plans {
            let error = host.apply(&request, plan).unwrap_err();
            assert_eq!(error.code(), Some(CONFLICT), "{:?}, {their_edit}: {error}", plan.steps);
            assert_eq!(world.deployment(), theirs);
        }
    }
}
