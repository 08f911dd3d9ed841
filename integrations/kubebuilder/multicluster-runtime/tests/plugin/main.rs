//! The plugin on text, over Kubebuilder's protocol, and under the real Kubebuilder.
#![cfg(unix)]

mod conversion;
mod operator;
mod projects;
mod protocol;
mod workshop;

plugin_registry::builtin!(
    multicluster_runtime::MulticlusterRuntime as plugin_kubebuilder::Scaffolder
);

const PROGRAM: &str = env!("CARGO_BIN_EXE_multicluster-runtime");
const KEY: &str = "multicluster-runtime/v1-alpha";

const MAIN: &str = "cmd/main.go";
const CONTROLLER: &str = "internal/controller/frigate_controller.go";
const USERS_CONTROLLER: &str = include_str!("data/controller.go.in");

/// A small project in the shape of go/v4's, with a user's own code.
const SAMPLE: [(&str, &str); 4] = [
    ("PROJECT", "layout:\n- go.kubebuilder.io/v4\nprojectName: myop\nversion: \"3\"\n"),
    (
        "go.mod",
        "module github.com/example/myop\n\ngo 1.26.0\n\nrequire sigs.k8s.io/controller-runtime v0.25.0\n",
    ),
    (MAIN, include_str!("data/main.go.in")),
    (CONTROLLER, USERS_CONTROLLER),
];
