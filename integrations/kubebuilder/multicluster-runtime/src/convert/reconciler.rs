//! Finding the reconcilers, and converting `Reconcile`.

use plugin_core::{Error, Result};

use super::code::Type;
use super::{Conversion, Scope};
use crate::go::{File, Syntax, references};
use crate::key::KEY;

const SKIP: &str = "multicluster-runtime:skip";

/// A type with `Reconcile` and `SetupWithManager`, for one cluster.
pub(super) struct Reconciler<'a> {
    pub(super) own: Type<'a>,
    pub(super) spec: Syntax<'a>,
    reconcile: Syntax<'a>,
    pub(super) setup: Syntax<'a>,
}

impl Reconciler<'_> {
    /// Why it can't be converted, and the two ways out.
    pub(super) fn refuse(&self, at: Syntax<'_>, why: &str, remedy: &str) -> Error {
        let name = self.own.1;
        at.error(format_args!(
            "{name} can't be converted: {why}. Either {remedy}, or put `// {SKIP}` above its type to keep it on the operator's own cluster"
        ))
    }
}

pub(super) fn parameters(method: Syntax<'_>) -> Vec<Syntax<'_>> {
    method.field("parameters").map(Syntax::children).unwrap_or_default()
}

impl<'a> Conversion<'a> {
    fn method(&self, own: Type<'a>, name: &str) -> Option<Syntax<'a>> {
        self.code.declarations(own.0).find(|top| {
            top.field("name").is_some_and(|method| method.text() == name)
                && self.receiver(*top) == Some(own)
        })
    }

    fn receiver(&self, method: Syntax<'a>) -> Option<Type<'a>> {
        self.code.written_type(method.field("receiver")?.children().first()?.field("type")?)
    }

    /// Every type that is set up as a controller, converted or not.
    pub(super) fn controllers(&self) -> Vec<Reconciler<'a>> {
        let tops = self
            .code
            .files
            .iter()
            .filter(|file| !file.is_test())
            .flat_map(|file| file.root().children());
        let setups = tops
            .filter(|top| top.field("name").is_some_and(|name| name.text() == "SetupWithManager"));
        let read = |setup: Syntax<'a>| {
            let own = self.receiver(setup)?;
            Some(Reconciler {
                own,
                spec: self.type_spec(own)?,
                reconcile: self.method(own, "Reconcile")?,
                setup,
            })
        };
        setups.filter_map(read).collect()
    }

    pub(super) fn type_spec(&self, (dir, name): Type<'a>) -> Option<Syntax<'a>> {
        let specs = self
            .code
            .declarations(dir)
            .filter(|top| top.is("type_declaration"))
            .flat_map(Syntax::children);
        specs.into_iter().find(|spec| spec.field("name").is_some_and(|own| own.text() == name))
    }

    pub(super) fn reconcilers(&self, scope: Scope<'_>) -> Result<Vec<Reconciler<'a>>> {
        let mut found = self.controllers();
        match scope {
            Scope::None => found.clear(),
            // A controller that does not parse would be passed over in silence.
            Scope::All => {
                let suspects =
                    self.code.files.iter().filter(|file| file.text().contains("SetupWithManager"));
                suspects.into_iter().try_for_each(File::check_syntax)?;
            }
            Scope::New { kind, group, controller } => {
                let name = controller.unwrap_or(kind).replace('-', "") + "Reconciler";
                found.retain(|reconciler| reconciler.own.1.eq_ignore_ascii_case(&name));
                let is_in_group = |reconciler: &Reconciler<'_>| {
                    reconciler.own.0.rsplit('/').next() == Some(group)
                };
                if found.len() > 1 && found.iter().any(is_in_group) {
                    found.retain(is_in_group);
                }
                let has_kind =
                    self.code.files.iter().any(|file| self.type_spec((file.dir(), kind)).is_some());
                // With neither, the user may have said no at both of go/v4's prompts, but then has nothing anyway.
                if found.is_empty() && !has_kind {
                    return Err(Error::new(format!(
                        "there is no {kind} and no {name} to convert; go/v4 writes them, so put that first: --plugins go/v4,{KEY}"
                    )));
                }
            }
        }
        found.retain(|reconciler| {
            let request = parameters(reconciler.reconcile).get(1).and_then(|own| own.field("type"));
            let docs = [reconciler.spec, reconciler.spec.top()]
                .map(|own| own.earlier().take_while(|node| node.is("comment")));
            let is_skipped =
                docs.into_iter().flatten().any(|comment| comment.text().contains(SKIP));
            !is_skipped
                && request.is_some_and(|request| {
                    self.code.is(request, &["ctrl.Request", "reconcile.Request"])
                })
        });
        Ok(found)
    }

    /// Changes the request's type, and starts the body by entering the request's cluster.
    pub(super) fn convert_reconcile(&self, reconciler: &Reconciler<'_>) -> Result<()> {
        let (method, file) = (reconciler.reconcile, reconciler.reconcile.file);
        let (&[context, request], Some(body)) = (&parameters(method)[..], method.field("body"))
        else {
            return Err(reconciler.refuse(
                method,
                "its Reconcile is not the usual one",
                "give it a context and a request",
            ));
        };
        let [own_context, own_request] =
            [context, request].map(|own| own.field("name").filter(|name| name.text() != "_"));
        let ctx =
            own_context.map_or_else(|| File::fresh_name(method, "ctx"), |name| name.text().into());
        if let (None, Some(written)) = (own_context, context.field("type")) {
            context.replace(format!("{ctx} {}", written.text()));
        }
        // Its fields are promoted, but where it is passed on whole it must keep its type.
        let whole =
            own_request.filter(|name| references(*name).iter().any(|own| own.selected().is_none()));
        let req = match (own_request, whole) {
            (Some(name), None) => name.text().into(),
            (None, _) => File::fresh_name(method, "req"),
            (_, Some(_)) => File::fresh_name(method, "mcReq"),
        };
        request.replace(format!("{req} {}.Request", self.code.import(file, "mcreconcile")));

        let mut start =
            format!("\t{ctx} = {}.Enter({ctx}, {req})\n", self.code.import(file, "multicluster"));
        start.extend(whole.map(|name| format!("\t{} := {req}.Request\n", name.text())));
        let (open, text) = (body.range().start + 1, file.text());
        match body.children().pop().filter(|statements| statements.lines().start < open) {
            Some(statements) if !body.text().contains('\n') => {
                file.replace(open..statements.range().start, format!("\n{start}\n\t"));
                file.replace(statements.range().end..body.range().end - 1, "\n");
            }
            Some(statements) => {
                file.replace(open..statements.range().start, format!("\n{start}\n\t"))
            }
            None => {
                let at = text[open..].find('\n').map_or(open, |end| open + end + 1);
                file.insert(at, if text[at..].starts_with('\n') { start } else { start + "\n" });
            }
        }
        Ok(())
    }
}
