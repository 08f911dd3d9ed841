//! What the plugin makes of a user's code. `projects` checks that such results compile.

use std::collections::BTreeMap;

use multicluster_runtime::{LIBRARY_VERSION, MulticlusterRuntime};
use plugin_kubebuilder::{Project, Request, Response, Scaffolder, Subcommand};

use crate::{CONTROLLER, KEY, MAIN, SAMPLE};

#[derive(Clone, Debug, PartialEq)]
struct Files(BTreeMap<String, String>);

impl Files {
    fn sample() -> Self {
        Self(SAMPLE.map(|(path, text)| (path.into(), text.into())).into())
    }

    #[track_caller]
    fn with(mut self, path: &str, old: &str, new: &str) -> Self {
        let text = self.0.entry(path.into()).or_default();
        assert!(text.contains(old), "no `{old}` in {text}");
        *text = text.replacen(old, new, 1);
        self
    }

    fn ask(&self, subcommand: Subcommand, args: &str) -> plugin_core::Result<Response> {
        let project = Project::parse(&self.0["PROJECT"]).unwrap();
        let request = Request::new(subcommand, args.split_whitespace()).with_project(project);
        MulticlusterRuntime.scaffold(
            &self.0.iter().fold(request, |request, (path, text)| request.with_file(path, text)),
        )
    }

    #[track_caller]
    fn run(mut self, subcommand: Subcommand, args: &str) -> Self {
        self.0.extend(self.ask(subcommand, args).unwrap().files);
        self
    }

    /// Also checks that a second run changes nothing.
    #[track_caller]
    fn edit(self, args: &str) -> Self {
        let edited = self.run(Subcommand::Edit, args);
        assert_eq!(edited.ask(Subcommand::Edit, args).unwrap().files, BTreeMap::new());
        edited
    }

    #[track_caller]
    fn has(self, path: &str, parts: &[&str]) -> Self {
        let text = &self.0[path];
        parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
        self
    }

    #[track_caller]
    fn refuses(&self, args: &str, cause: &str) {
        let error = self.ask(Subcommand::Edit, args).unwrap_err().to_string();
        assert!(error.contains(cause), "no `{cause}` in: {error}");
    }
}

#[test]
fn a_users_code_and_comments_survive() {
    let edited = Files::sample().edit("");
    let edited = edited.has(MAIN, &[
        "// Not mgr.Start(ctx), in a comment or in \"mgr.Start(ctx)\".\n\tif err := mcMgr.Start(",
        "Client: multicluster.NewClient(mcMgr), // the cached one\n\t\tScheme: mgr.GetScheme(),               // all types",
        "\t// +kubebuilder:scaffold:imports\n)",
        "\t// +kubebuilder:scaffold:builder\n",
    ]);
    let edited = edited.has(CONTROLLER, &[
        "// Reconcile takes a ctrl.Request, says this comment.",
        "mcReq mcreconcile.Request) (ctrl.Result, error) { // sic\n\tctx = multicluster.Enter(ctx, mcReq)\n\treq := mcReq.Request\n\n",
        "log(ctx context.Context, req ctrl.Request)",
        "var _ mcreconcile.Reconciler =",
        "mgr.GetLocalManager().GetScheme()",
        "multicluster.Handler(handler.EnqueueRequestsFromMapFunc(r.nearby))",
    ]);
    assert!(!edited.0[CONTROLLER].contains("controller-runtime/pkg/builder"));
    edited.has(
        "internal/multicluster/multicluster.go",
        &["// Copyright 2026 the authors.\n\n// Package"],
    );
}

#[test]
fn a_file_keeps_its_bom_and_line_endings() {
    let saved = |files: Files| {
        let save = |(path, text): (String, String)| match SAMPLE.iter().any(|(own, _)| *own == path)
        {
            true => (path, format!("\u{feff}{}", text.replace('\n', "\r\n"))),
            false => (path, text),
        };
        Files(files.0.into_iter().map(save).collect())
    };
    assert_eq!(saved(Files::sample()).edit(""), saved(Files::sample().edit("")));
}

#[test]
fn names_are_the_users_own() {
    let mut files = Files::sample().with(MAIN, "flag.Parse()", "mcMgr, cache := 1, 2");
    for text in files.0.values_mut() {
        *text = text.replace("mgr", "boss").replace("ctrl.", "cr.").replace("ctrl \"", "cr \"");
    }
    let parts = [
        "mcMgr2, err := newMultiClusterManager(boss, cache2.Options{})",
        "mcMgr2.Start(",
        "cr.Log.Error",
    ];
    files
        .edit("")
        .has(MAIN, &parts)
        .edit("--provider file")
        .has(MAIN, &["(mgr cr.Manager, memberCache cache2.Options)"]);
}

#[test]
fn blank_parameters_and_a_one_line_body_get_what_they_need() {
    let text = &Files::sample().0[CONTROLLER];
    let old = &text[text.find("Reconcile(ctx").unwrap()
        ..text.find("\nfunc (r *FrigateReconciler) log").unwrap()];
    for parameters in ["context.Context, ctrl.Request", "_ context.Context, _ ctrl.Request"] {
        let new = format!(
            "Reconcile({parameters}) (ctrl.Result, error) {{ return ctrl.Result{{}}, nil }}\n"
        );
        Files::sample().with(CONTROLLER, old, &new).edit("").has(CONTROLLER, &[
            "(ctx context.Context, req mcreconcile.Request) (ctrl.Result, error) {\n\tctx = multicluster.Enter(ctx, req)\n\n\treturn ctrl.Result{}, nil\n}\n",
        ]);
    }
}

#[test]
fn a_reconciler_may_be_made_by_a_variable_or_a_function() {
    let text = &Files::sample().0[MAIN];
    let old = &text[text.find("if err := (&").unwrap()..text.find(".SetupWithManager").unwrap()];
    let constructor =
        "func New(c client.Client) *FrigateReconciler { return nil }\n\n// SetupWithManager";
    for (made, converted) in [
        (
            "r := &controller.FrigateReconciler{Client: mgr.GetClient()}\n\tif err := r",
            "{Client: multicluster.NewClient(mcMgr)}",
        ),
        (
            "var r controller.FrigateReconciler\n\tr.Client = mgr.GetClient()\n\tif err := r",
            "r.Client = multicluster.NewClient(mcMgr)",
        ),
        ("if err := controller.New(mgr.GetClient())", "New(multicluster.NewClient(mcMgr))"),
    ] {
        let files = Files::sample().with(MAIN, old, made).with(
            CONTROLLER,
            "// SetupWithManager",
            constructor,
        );
        files.edit("").has(MAIN, &[converted, ".SetupWithManager(mcMgr)"]);
    }
}

#[test]
fn tests_follow_their_reconciler() {
    let test = "package controller\n\nimport \"testing\"\n\nfunc TestIt(t *testing.T) {\n\tr := &FrigateReconciler{}\n\t\
                r.Reconcile(ctx, request)\n\tsuite.own.Reconcile(ctx, other)\n\t(&Part{}).Reconcile(ctx, part)\n\tr.SetupWithManager(m)\n}\n";
    let path = "internal/controller/a_test.go";
    Files::sample().with(path, "", test).edit("").has(
        path,
        &[
            "r.Reconcile(ctx, mcreconcile.Request{Request: request})",
            "own.Reconcile(ctx, mcreconcile.Request{Request: other})",
            "Reconcile(ctx, part)",
            "r.SetupWithManager(multicluster.Local(m))",
        ],
    );
}

#[test]
fn a_change_of_provider_leaves_no_trace_of_the_last() {
    let providers = ["kubeconfig", "cluster-api", "file", "namespace"];
    for (old, new) in providers.iter().flat_map(|old| providers.map(|new| (old, new))) {
        let direct = Files::sample().edit(&format!("--provider {new}"));
        let changed =
            Files::sample().edit(&format!("--provider={old}")).edit(&format!("--provider {new}"));
        assert_eq!(changed.0[MAIN], direct.0[MAIN], "{old} to {new}");
        assert_eq!(
            changed.0["go.mod"].contains("providers/"),
            ["cluster-api", "file"].contains(&new)
        );
        assert_eq!(changed.clone().edit(""), changed, "with no flag, the provider stays");
    }
}

#[test]
fn edits_to_the_providers_code_are_lost_only_by_force() {
    let edited = Files::sample()
        .edit("")
        .with(MAIN, "\"default\"", "\"fleet\"")
        .edit("--provider kubeconfig");
    edited.refuses("--provider file", "has edits of yours");
    edited.refuses("--provider file --force=false", "has edits of yours");
    edited.edit("--force --provider file").has(MAIN, &["fileprovider.New"]);
}

#[test]
fn rules_follow_the_projects_scope() {
    let namespaced =
        Files::sample().edit("").with("PROJECT", "version", "namespaced: true\nversion").edit("");
    namespaced.has(MAIN, &["groups=\"\",namespace=myop-system,resources=secrets"]);
    Files::sample()
        .with("PROJECT", "myop", "\"a\\nfunc b\"\nnamespaced: true")
        .refuses("", "correct `projectName`");
}

#[test]
fn what_cannot_be_converted_is_refused_with_its_place() {
    for (path, old, new, cause) in [
        ("go.mod", "controller-runtime", "other", "not a go/v4 project"),
        (MAIN, "flag.Parse()", "flag.Parse(", "this is not valid Go"),
        (CONTROLLER, "r.runs++", "r.runs++ +", "frigate_controller.go:"),
        (MAIN, "ctrl.NewManager", "own.NewManager", "makes no manager"),
        (MAIN, "err := mgr.Start", "err := start", "is not started"),
        (MAIN, "\"os\"", "\"sigs.k8s.io/multicluster-runtime/pkg/manager\"", "wired by hand"),
        (
            MAIN,
            "flag.Parse()",
            "flag.String(\"kubeconfig-secret-key\", \"\", \"\")",
            "cmd/main.go:16: the provider defines",
        ),
        (MAIN, "mgr.GetClient()", "own", "its client is made elsewhere"),
        (
            MAIN,
            "(&controller.FrigateReconciler{",
            "wrap(&controller.FrigateReconciler{",
            "its type can't be seen",
        ),
        (
            MAIN,
            "SetupWithManager(mgr)",
            "SetupWithManager(other)",
            "out of the multicluster manager's reach",
        ),
        (CONTROLLER, "Named(\"frigate\")", "WatchesRawSource(source)", "`WatchesRawSource`"),
        (CONTROLLER, "MaxConcurrentReconciles", "RateLimiter", "its RateLimiter"),
        (CONTROLLER, "Complete(r)", "Complete(traced(r))", "wrapped in another"),
        (CONTROLLER, "return all", "r.Reconcile(ctx, all[0])", "names no cluster"),
        ("internal/multicluster/own.go", "", "package multicluster\n", "a package of yours"),
    ] {
        Files::sample().with(path, old, new).refuses("", cause);
    }
    Files::sample()
        .refuses("--provider kind", "choose one of kubeconfig, namespace, cluster-api, file");
    let mut bare = Files::sample();
    bare.0.remove(MAIN);
    bare.refuses("", "put that first");
    assert!(
        Files::sample()
            .ask(Subcommand::CreateApi, "--kind Sloop")
            .unwrap_err()
            .to_string()
            .contains("there is no Sloop")
    );
}

#[test]
fn a_marked_reconciler_and_an_older_one_stay_local() {
    let marked = Files::sample().with(
        CONTROLLER,
        "type Frigate",
        "// multicluster-runtime:skip\ntype Frigate",
    );
    assert_eq!(marked.clone().edit("").0[CONTROLLER], marked.0[CONTROLLER]);
    let other = Files::sample().with("api/v1/sloop.go", "", "package v1\n\ntype Sloop struct{}\n");
    assert_eq!(
        other.clone().run(Subcommand::CreateApi, "--kind Sloop").0[CONTROLLER],
        other.0[CONTROLLER]
    );
}

#[test]
fn a_very_deep_expression_is_no_trouble() {
    let sum = format!("r.runs = {}1", "r.runs + ".repeat(20_000));
    Files::sample().with(CONTROLLER, "r.runs++", &sum).edit("").has(CONTROLLER, &[&sum]);
}

#[test]
fn the_docs_name_the_pinned_version_and_every_flag() {
    let docs = std::fs::read_to_string(e2e::root().join("docs/guides/kubebuilder.md")).unwrap();
    let named: Vec<_> = docs.split("multicluster-runtime v").skip(1).collect();
    assert!(
        !named.is_empty() && named.iter().all(|rest| rest.starts_with(&LIBRARY_VERSION[1..])),
        "{named:?}"
    );
    assert!(
        docs.contains(KEY)
            && KEY
                .parse::<plugin_registry::Key>()
                .unwrap()
                .allows(&env!("CARGO_PKG_VERSION").parse().unwrap())
    );
    for provider in ["kubeconfig", "namespace", "cluster-api", "file"] {
        let files = Files::sample().edit(&format!("--provider {provider}"));
        let files = files.has("go.mod", &[&format!("multicluster-runtime {LIBRARY_VERSION}\n")]);
        for flag in
            files.0[MAIN].split("flag.String(\"").skip(1).filter_map(|rest| rest.split('"').next())
        {
            assert!(docs.contains(&format!("`--{flag}`")), "{flag}");
        }
    }
}
