//! Converting `SetupWithManager`.

use plugin_core::Result;

use super::Conversion;
use super::reconciler::{Reconciler, parameters};
use crate::go::{Syntax, references};

/// What both kinds of manager have. The multicluster one's indexer covers every cluster.
const SHARED: &[&str] = &[
    "AddHealthzCheck",
    "AddMetricsServerExtraHandler",
    "AddReadyzCheck",
    "Elected",
    "GetControllerOptions",
    "GetFieldIndexer",
    "GetLogger",
    "GetWebhookServer",
];

/// The options of a controller that have the request's type in theirs.
const TYPED_OPTIONS: &[&str] = &["LogConstructor", "NewQueue", "RateLimiter", "Reconciler"];

impl Conversion<'_> {
    pub(super) fn convert(&self, reconciler: &Reconciler<'_>) -> Result<()> {
        self.convert_reconcile(reconciler)?;
        self.convert_setup(reconciler)
    }

    pub(super) fn convert_setup(&self, reconciler: &Reconciler<'_>) -> Result<()> {
        let (method, file) = (reconciler.setup, reconciler.setup.file);
        let is_manager =
            |own: &Syntax<'_>| self.code.is(*own, &["ctrl.Manager", "manager.Manager"]);
        let manager = parameters(method)
            .into_iter()
            .find_map(|own| Some((own.field("name")?, own.field("type").filter(is_manager)?)));
        let is_builder = |own: &Syntax<'_>| {
            self.code.is(*own, &["ctrl.NewControllerManagedBy", "builder.ControllerManagedBy"])
        };
        let builders: Vec<_> = method.all("selector_expression").filter(is_builder).collect();
        let (Some((mgr, written)), &[builder]) = (manager, &builders[..]) else {
            let why =
                "its SetupWithManager does not build exactly one controller from a ctrl.Manager";
            return Err(reconciler.refuse(
                method,
                why,
                "use `ctrl.NewControllerManagedBy(mgr)` there",
            ));
        };
        written.replace(self.code.import(file, "mcmanager") + ".Manager");
        let mcbuilder = self.code.import(file, "mcbuilder");
        builder.replace(format!("{mcbuilder}.ControllerManagedBy"));

        for own in references(mgr) {
            let is_builders =
                own.parent().and_then(Syntax::parent).and_then(|call| call.field("function"))
                    == Some(builder);
            if !is_builders
                && !own.selected().is_some_and(|name| SHARED.contains(&name))
                && !self.route(own, mgr.text())
            {
                own.wrap("", ".GetLocalManager()");
                self.note_local(reconciler, own);
            }
        }
        let options = ["builder.WithPredicates", "builder.OnlyMetadata", "builder.MatchEveryOwner"];
        for option in method.all("selector_expression").filter(|own| self.code.is(*own, &options)) {
            option.field("operand").into_iter().for_each(|package| package.replace(&mcbuilder));
        }
        self.convert_builder_calls(reconciler)?;
        self.carry_options(method, builder, mgr.text());
        Ok(())
    }

    /// Has the controller's options filled in from the manager's. `builder` is the function that starts its builder.
    fn carry_options(&self, method: Syntax<'_>, builder: Syntax<'_>, mgr: &str) {
        let (file, statement) = (
            method.file,
            builder
                .ancestors()
                .find(|it| it.parent().is_some_and(|it| it.is("statement_list") || it.is("block"))),
        );
        let is_chained = |call: Syntax<'_>| statement.is_some_and(|it| it.contains(call));
        // A variable may not be declared yet where the builder starts.
        let is_at_hand = |call: Syntax<'_>, object: Syntax<'_>| {
            is_chained(call)
                || object.is("unary_expression") && object.all("composite_literal").next().is_some()
        };
        let object = method.method_calls().filter(|call| call.name == "For").find_map(|call| {
            call.args.first().filter(|it| is_at_hand(call.whole, **it)).map(|it| it.text())
        });
        let start = format!(
            "{}.Options({mgr}, {}, ",
            self.code.import(file, "multicluster"),
            object.filter(|it| !it.contains('\n')).unwrap_or("nil")
        );
        let own: Vec<_> = method
            .method_calls()
            .filter(|call| call.name == "WithOptions" && call.args.len() == 1)
            .collect();
        own.iter().for_each(|call| call.args[0].wrap(&start, ")"));
        if let Some(call) =
            builder.parent().filter(|_| !own.iter().any(|call| is_chained(call.whole)))
        {
            let is_broken =
                file.text()[call.range().end..].trim_start_matches('.').starts_with(['\r', '\n'])
                    && file.text()[call.range().end..].starts_with('.');
            let gap = if is_broken { format!("\n{}\t", call.indent()) } else { String::new() };
            file.insert(
                call.range().end,
                format!(
                    ".{gap}WithOptions({start}{}.Options{{}}))",
                    self.code.import(file, "mccontroller")
                ),
            );
        }
    }

    fn convert_builder_calls(&self, reconciler: &Reconciler<'_>) -> Result<()> {
        let (method, file) = (reconciler.setup, reconciler.setup.file);
        let mut is_completed = false;
        for call in method.method_calls() {
            let at = call.whole.field("arguments").unwrap_or(call.whole);
            let refuse = |why: &str, remedy: &str| Err(reconciler.refuse(at, why, remedy));
            match (call.name, &call.args[..]) {
                ("Watches" | "WatchesMetadata", [_, handler, ..]) => {
                    handler.wrap(self.code.import(file, "multicluster") + ".Handler(", ")");
                }
                ("WatchesRawSource" | "WithLogConstructor" | "Build", _) => {
                    let why = format!(
                        "what goes with `{}` has the type of a one-cluster request",
                        call.name
                    );
                    return refuse(&why, "take that call out and put it back afterwards");
                }
                ("WithOptions", [options]) => {
                    let written = options
                        .field("type")
                        .filter(|own| self.code.is(*own, &["controller.Options"]));
                    let typed = TYPED_OPTIONS.iter().find(|key| options.value_of(key).is_some());
                    match (written, typed) {
                        (Some(written), None) => {
                            written.replace(self.code.import(file, "mccontroller") + ".Options")
                        }
                        (_, Some(key)) => {
                            let why = format!("its {key} has the type of a one-cluster request");
                            return refuse(&why, "take that option out and put it back afterwards");
                        }
                        _ => {
                            return refuse(
                                "its controller's options are made elsewhere",
                                "write `controller.Options{…}` in place",
                            );
                        }
                    }
                }
                ("Complete", [target]) if self.code.type_of(*target) == Some(reconciler.own) => {
                    is_completed = true
                }
                ("Complete", [_]) => {
                    return refuse(
                        "it is wrapped in another reconciler",
                        "pass it to `Complete` itself",
                    );
                }
                _ => {}
            }
        }
        match is_completed {
            true => Ok(()),
            false => Err(reconciler.refuse(
                method,
                "its builder is finished elsewhere",
                "call `Complete` in SetupWithManager",
            )),
        }
    }

    /// Turns `mgr.GetClient()` and `mgr.GetAPIReader()` into those that follow the context, on the
    /// multicluster manager `target`. It says whether `mgr` was part of such a call.
    pub(super) fn route(&self, mgr: Syntax<'_>, target: &str) -> bool {
        let Some(call) =
            mgr.called().filter(|call| matches!(call.name, "GetClient" | "GetAPIReader"))
        else {
            return false;
        };
        let package = self.code.import(mgr.file, "multicluster");
        call.whole.replace(format!("{package}.New{}({target})", &call.name["Get".len()..]));
        true
    }

    /// Tells the user of what a reconciler still has from the operator's own cluster.
    pub(super) fn note_local(&self, reconciler: &Reconciler<'_>, mgr: Syntax<'_>) {
        if mgr.selected().is_none_or(|name| name != "GetScheme" && !SHARED.contains(&name)) {
            let what =
                mgr.selected().map_or(mgr.text().into(), |name| format!("{}.{name}", mgr.text()));
            let name = reconciler.own.1;
            self.note(format!(
                "{}: {name} still has `{what}` from the operator's own cluster, not from a member.",
                mgr.file.path
            ));
        }
    }
}
