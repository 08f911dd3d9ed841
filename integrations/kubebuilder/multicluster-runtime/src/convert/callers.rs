//! Converting the code that uses a reconciler: `cmd/main.go`, which sets it up, and tests, which call it.

use plugin_core::Result;

use super::manager::Manager;
use super::reconciler::{Reconciler, parameters};
use super::{Conversion, MAIN};
use crate::go::{Syntax, references};

impl<'a> Conversion<'a> {
    pub(super) fn convert_callers(
        &self,
        reconcilers: &[Reconciler<'a>],
        manager: &Manager<'a>,
    ) -> Result<()> {
        if reconcilers.is_empty() {
            return Ok(());
        }
        let (all, calls) = (
            self.controllers(),
            self.code.files.iter().flat_map(|file| file.root().method_calls()),
        );
        let calls: Vec<_> = calls
            .filter(|call| matches!(call.name, "SetupWithManager" | "Reconcile"))
            .map(|call| (self.code.type_of(call.receiver), call))
            .collect();
        for reconciler in reconcilers {
            // In a test beside it, a reconciler of unknown type can be no other if none stays as it was.
            let dir = reconciler.own.0;
            let is_first = reconcilers
                .iter()
                .find(|own| own.own.0 == dir)
                .is_some_and(|first| first.own == reconciler.own);
            let takes_unknown = is_first
                && all
                    .iter()
                    .filter(|own| own.own.0 == dir)
                    .all(|own| reconcilers.iter().any(|other| other.own == own.own));
            let position = parameters(reconciler.setup)
                .iter()
                .position(|own| own.text().ends_with(".Manager"))
                .unwrap_or(0);
            let (mut setups, mut unknown) = (Vec::new(), None);
            for (own, call) in &calls {
                let file = call.whole.file;
                let is_it = own
                    .map_or(takes_unknown && file.is_test() && file.dir() == dir, |own| {
                        own == reconciler.own
                    });
                match (
                    call.name,
                    call.args.get(if call.name == "Reconcile" { 1 } else { position }),
                ) {
                    ("SetupWithManager", Some(mgr)) if is_it && !file.is_test() => {
                        setups.push((call.receiver, *mgr))
                    }
                    (_, Some(argument)) if is_it && file.is_test() => {
                        self.convert_test_call(call.name, *argument)
                    }
                    ("Reconcile", _) if is_it => {
                        let why = "this calls its Reconcile, with a request that names no cluster";
                        return Err(reconciler.refuse(
                            call.whole,
                            why,
                            "call a method of its own here",
                        ));
                    }
                    ("SetupWithManager", _)
                        if own.is_none() && !file.is_test() && !is_providers(call.whole) =>
                    {
                        unknown = Some(call.whole)
                    }
                    _ => {}
                }
            }
            if let Some(unknown) = unknown.filter(|_| setups.is_empty()) {
                let remedy = format!(
                    "call SetupWithManager in {MAIN} on the reconciler itself, as go/v4 does"
                );
                return Err(reconciler.refuse(
                    unknown,
                    "it may be set up here, where its type can't be seen",
                    &remedy,
                ));
            }
            self.convert_setups(reconciler, &setups, manager)?;
            self.convert_assertions(reconciler);
        }
        Ok(())
    }

    fn convert_test_call(&self, method: &str, argument: Syntax<'_>) {
        let (file, head) = (argument.file, argument.field("type").or(argument.field("function")));
        if head
            .is_some_and(|head| self.code.is(head, &["mcreconcile.Request", "multicluster.Local"]))
        {
            return;
        }
        match method {
            "Reconcile" => {
                argument.wrap(self.code.import(file, "mcreconcile") + ".Request{Request: ", "}")
            }
            _ => argument.wrap(self.code.import(file, "multicluster") + ".Local(", ")"),
        }
    }

    /// Each of `setups` is the receiver of a `SetupWithManager`, and the manager that it is given.
    fn convert_setups(
        &self,
        reconciler: &Reconciler<'a>,
        setups: &[(Syntax<'a>, Syntax<'a>)],
        manager: &Manager<'a>,
    ) -> Result<()> {
        let is_converted = |mgr: &Syntax<'_>| mgr.file.path == MAIN && mgr.text() == manager.name;
        let has_twin = setups.iter().any(|(_, mgr)| is_converted(mgr));
        for &(receiver, mgr) in setups.iter().filter(|(_, mgr)| !is_converted(mgr)) {
            if !manager.uses.contains(&mgr) {
                let remedy = format!(
                    "call its SetupWithManager in {MAIN}, in the function that makes the manager"
                );
                return Err(reconciler.refuse(
                    mgr,
                    "it is set up out of the multicluster manager's reach",
                    &remedy,
                ));
            }
            // After `create api --force`, go/v4 no longer knows its own lines, and has added them again.
            if let Some(again) = receiver
                .statement()
                .filter(|own| has_twin && own.is("if_statement") && !receiver.is("identifier"))
            {
                self.main.replace(again.lines(), "");
                continue;
            }
            mgr.replace(&manager.name);
            let origins = origins(receiver);
            let inputs = manager
                .uses
                .iter()
                .filter(|own| origins.iter().any(|origin| origin.contains(**own)));
            let mut has_client =
                reconciler.setup.method_calls().any(|call| call.name == "GetClient");
            for &input in inputs {
                match self.route(input, &manager.name) {
                    true => has_client = true,
                    false => self.note_local(reconciler, input),
                }
            }
            let needs_client = reconciler
                .spec
                .walk()
                .any(|own| self.code.is(own, &["client.Client", "client.Reader"]));
            if needs_client && !has_client {
                let why = "its client is made elsewhere, and would go on using the operator's own cluster";
                return Err(reconciler.refuse(
                    receiver,
                    why,
                    "write `mgr.GetClient()` where the reconciler is made",
                ));
            }
        }
        Ok(())
    }

    /// `var _ reconcile.Reconciler = &Own{}`.
    fn convert_assertions(&self, reconciler: &Reconciler<'a>) {
        for spec in self.code.files.iter().flat_map(|file| file.root().all("var_spec")) {
            let written =
                spec.field("type").filter(|own| self.code.is(*own, &["reconcile.Reconciler"]));
            let value = spec.field("value").and_then(|values| values.children().pop());
            if let Some((written, value)) = written.zip(value)
                && self.code.type_of(value) == Some(reconciler.own)
            {
                written.replace(self.code.import(spec.file, "mcreconcile") + ".Reconciler");
            }
        }
    }
}

/// Whether it is the provider's own call, in the plugin's part of `cmd/main.go`.
fn is_providers(call: Syntax<'_>) -> bool {
    call.top().field("name").is_some_and(|name| name.text() == super::manager::CONSTRUCTOR)
}

/// The code that makes a value: the expression itself, or what gives a variable or its fields their values.
fn origins(value: Syntax<'_>) -> Vec<Syntax<'_>> {
    if !value.is("identifier") {
        return vec![value];
    }
    let names = references(value).into_iter().chain(crate::go::declaration(value));
    let assigned = names.filter_map(|name| {
        let owner = name.ancestors().find(|own| {
            own.is("var_spec") || own.is("short_var_declaration") || own.is("assignment_statement")
        })?;
        owner.field("right").or(owner.field("value")).filter(|values| !values.contains(name))
    });
    assigned.collect()
}
