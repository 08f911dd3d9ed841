//! The multicluster manager in `cmd/main.go`: made after the ordinary one, and started in its place.

use plugin_core::{Error, Result};

use super::{Conversion, MAIN};
use crate::go::{File, Syntax, references};
use crate::library::LIBRARY;

pub(super) const CONSTRUCTOR: &str = "newMultiClusterManager";

pub(super) struct Manager<'a> {
    /// The uses of the ordinary manager's variable.
    pub(super) uses: Vec<Syntax<'a>>,
    /// The variable of the multicluster one.
    pub(super) name: String,
    /// Whether this run adds it.
    pub(super) is_new: bool,
}

/// The variables that take a call's results, if that is a statement of its own.
fn results(call: Syntax<'_>) -> Option<(Syntax<'_>, Vec<Syntax<'_>>)> {
    let statement = call.statement().filter(|own| own.field("right") == call.parent())?;
    let names = statement.field("left")?.children();
    (names.len() == 2 && names.iter().all(|name| name.is("identifier")))
        .then_some((statement, names))
}

impl<'a> Conversion<'a> {
    pub(super) fn wire_manager(&self) -> Result<Manager<'a>> {
        let calls = |is_it: &dyn Fn(Syntax<'_>) -> bool| -> Vec<_> {
            let all = self.main.root().all("call_expression");
            all.filter(|call| call.field("function").is_some_and(is_it)).collect()
        };
        let own = calls(&|function| function.text() == CONSTRUCTOR).pop();
        let by_hand =
            self.main.imported_paths().find(|path| path.starts_with(&format!("{LIBRARY}/")));
        if let (None, Some(path)) = (own, by_hand) {
            return Err(Error::new(format!(
                "{MAIN} imports {path} and does not call {CONSTRUCTOR}, so it is wired by hand; go on by hand, or take that out"
            )));
        }
        let form =
            "the plugin needs one statement like `mgr, err := ctrl.NewManager(config, options)`";
        let call = match calls(&|function| {
            self.code.is(function, &["ctrl.NewManager", "manager.New"])
        })[..]
        {
            [call] => call,
            [] => return Err(Error::new(format!("{MAIN} makes no manager; {form}"))),
            [_, second, ..] => {
                return Err(second.error(format_args!("this is a second manager; {form}")));
            }
        };
        let (statement, names) = results(call).ok_or_else(|| call.error(form))?;
        let uses = references(names[0]);
        if let Some(own) = own {
            let form = format_args!(
                "the plugin needs a statement like `mcMgr, err := {CONSTRUCTOR}(mgr, cache)`"
            );
            let (_, names) = results(own).ok_or_else(|| own.error(form))?;
            return Ok(Manager { uses, name: names[0].text().into(), is_new: false });
        }

        let name = File::fresh_name(self.main.root(), "mcMgr");
        let block = statement.parent().unwrap_or(statement);
        let starts: Vec<_> = uses.iter().filter(|own| own.selected() == Some("Start")).collect();
        if starts.is_empty() || !starts.iter().all(|start| block.contains(**start)) {
            return Err(call.error(
                "this manager is not started in the block that makes it; call `mgr.Start` there",
            ));
        }
        starts.iter().for_each(|start| start.replace(&name));

        let (mgr, err) =
            (names[0].text(), Some(names[1].text()).filter(|err| *err != "_").unwrap_or("err"));
        let checks_error = |next: &Syntax<'_>| {
            next.field("initializer").is_none()
                && next
                    .field("condition")
                    .is_some_and(|test| test.all("identifier").any(|own| own.text() == err))
        };
        let next = block.children().into_iter().skip_while(|own| *own != statement).nth(1);
        let last = next.filter(checks_error).unwrap_or(statement);
        let log = match self
            .main
            .root()
            .all("var_spec")
            .any(|spec| spec.fields("name").iter().any(|own| own.text() == "setupLog"))
        {
            true => "setupLog".into(),
            false => self.code.import(self.main, "ctrl") + ".Log",
        };
        let options = call.field("arguments").and_then(|args| args.children().pop());
        if options.is_some_and(|options| options.value_of("Controller").is_some()) {
            self.note("The manager's Controller options reach each converted controller through multicluster.Options.".into());
        }
        let (cache, os) = (self.member_cache(call), self.code.import(self.main, "os"));
        let lines = format!(
            "// {mgr} serves the cluster that the operator runs in: webhooks, probes and leader election.\n\
             // {name} adds the member clusters, and starts both.\n\
             {name}, {err} := {CONSTRUCTOR}({mgr}, {cache})\n\
             if {err} != nil {{\n\
             \t{log}.Error({err}, \"Failed to set up the multicluster manager\")\n\
             \t{os}.Exit(1)\n\
             }}"
        );
        let indent = |line: &str| {
            if line.is_empty() { "\n".into() } else { format!("{}{line}\n", statement.indent()) }
        };
        self.main.insert(
            last.lines().end,
            format!("\n{}", lines.lines().map(indent).collect::<String>()),
        );
        Ok(Manager { uses, name, is_new: true })
    }

    /// Members are cached as the one cluster was, so a namespaced operator needs no more rights in them.
    fn member_cache(&self, call: Syntax<'_>) -> String {
        let options = call.field("arguments").and_then(|args| args.children().pop());
        if let Some(variable) = options.filter(|options| options.is("identifier")) {
            return format!("{}.Cache", variable.text());
        } else if let Some(value) = options.and_then(|options| options.value_of("Cache")) {
            return value.text().replace(&format!("\n{}", value.indent()), "\n");
        } else if options.is_some_and(|options| !options.is("composite_literal")) {
            self.note(format!("If the manager's cache is limited, give {CONSTRUCTOR} the same options, for the member clusters."));
        }
        self.code.import(self.main, "cache") + ".Options{}"
    }
}
