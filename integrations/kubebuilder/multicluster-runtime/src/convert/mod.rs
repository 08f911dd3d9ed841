//! The conversion of a project. It makes every edit or none.
//!
//! `mgr` stays the manager of the operator's own cluster, so what `go/v4` inserts later still compiles.
//! A reconciler keeps its body and its client: the client is swapped for one that follows the request's
//! context to a member cluster.

mod callers;
mod code;
mod manager;
mod reconciler;
mod region;
mod setup;

use std::cell::RefCell;

use plugin_core::{Error, Result};
use plugin_kubebuilder::{Request, Response};

use self::code::Code;
use crate::go::{File, Module};
use crate::key::KEY;
use crate::library::{GO_VERSION, LIBRARY, LIBRARY_VERSION, OWN_PACKAGE, RUNTIME, RUNTIME_VERSION};
use crate::provider::Provider;

const MAIN: &str = "cmd/main.go";

/// Which reconcilers are converted.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    All,
    /// The one that `create api` has just made. The user may keep others for the operator's own cluster.
    New {
        kind: &'a str,
        group: &'a str,
        controller: Option<&'a str>,
    },
    None,
}

pub(crate) struct Conversion<'a> {
    request: &'a Request,
    code: &'a Code,
    main: &'a File,
    notes: RefCell<Vec<String>>,
}

fn not_go_v4(why: &str) -> Error {
    Error::new(format!(
        "this is not a go/v4 project: {why}. {KEY} edits what go/v4 writes, so put that first: --plugins go/v4,{KEY}"
    ))
}

impl Conversion<'_> {
    pub(crate) fn run(
        request: &Request,
        scope: Scope<'_>,
        wanted: Option<&'static Provider>,
        force: bool,
    ) -> Result<Response> {
        let convert = || {
            let mut module =
                Module::parse(request.file("go.mod").ok_or_else(|| not_go_v4("it has no go.mod"))?);
            let name = module.name().filter(|_| module.version_of(RUNTIME).is_some());
            let name =
                name.ok_or_else(|| not_go_v4("its go.mod does not require controller-runtime"))?;
            let code = Code::read(request, name)?;
            let main = code.files.iter().find(|file| file.path == MAIN);
            let main = main.ok_or_else(|| not_go_v4("it has no cmd/main.go"))?;
            main.check_syntax()?;
            let conversion = Conversion { request, code: &code, main, notes: RefCell::default() };

            let manager = conversion.wire_manager()?;
            if let Some((old, new)) = conversion.set_provider(&manager, wanted, force)? {
                conversion.require(&mut module, old, new);
            }
            let reconcilers = conversion.reconcilers(scope)?;
            reconcilers.iter().try_for_each(|reconciler| conversion.convert(reconciler))?;
            conversion.convert_callers(&reconcilers, &manager)?;
            conversion.finish(&module)
        };
        convert().map_err(|error| Error::new(format!("{error:#}\n{KEY} has written nothing")))
    }

    fn note(&self, note: String) {
        self.notes.borrow_mut().push(note);
    }

    fn require(&self, module: &mut Module, old: Option<&Provider>, new: &Provider) {
        module.raise_go(GO_VERSION);
        module.require(LIBRARY, LIBRARY_VERSION);
        let version = module.version_of(LIBRARY).unwrap_or(LIBRARY_VERSION).to_owned();
        let is_used = |path: &str| {
            let others = self.code.files.iter().filter(|file| file.path != MAIN);
            others.flat_map(File::imported_paths).any(|own| own == path)
        };
        if let Some(old) = old.filter(|old| old.is_module && !is_used(&old.path())) {
            module.unrequire(&old.path());
        }
        if new.is_module {
            module.require(&new.path(), &version);
        }
        self.note(format!("A member cluster is {}.", new.joining));
        new.caveats.iter().for_each(|caveat| self.note((*caveat).into()));
        if new.is_namespace() && version == LIBRARY_VERSION && module.hold(RUNTIME, RUNTIME_VERSION)
        {
            self.note(format!("go.mod holds controller-runtime at {RUNTIME_VERSION}: this provider does not compile with a later one."));
        }
        if new.is_namespace() && self.request.project().namespaced {
            self.note("Listing namespaces takes the ClusterRole manager-role, which a namespaced project does not bind: add a ClusterRoleBinding.".into());
        }
    }

    fn finish(&self, module: &Module) -> Result<Response> {
        let mut response = Response::new().with_file("go.mod", module.text());
        for file in &self.code.files {
            response.files.extend(file.finish()?.map(|text| (file.path.clone(), text)));
        }
        let own: Vec<_> = self
            .request
            .files()
            .filter(|(path, _)| path.rsplit_once('/').is_some_and(|(dir, _)| dir == OWN_PACKAGE))
            .collect();
        let has = |function: &str| {
            own.iter().any(|(_, text)| text.contains(&format!("func {function}(")))
        };
        if !own.is_empty() && !has("Enter") {
            return Err(Error::new(format!(
                "{OWN_PACKAGE} holds a package of yours, and the plugin needs that name; rename it"
            )));
        }
        // The licence, as go/v4 wrote it.
        let text = self.main.text();
        let package = self.main.root().all("package_clause").next();
        let header = package.map_or("", |package| &text[..package.range().start]);
        let header = header.rfind("\n\n").map_or("", |end| &header[..end + 2]);
        let header = if header.contains("//go:build") { "" } else { header };
        for (function, name, source) in [
            ("Enter", "multicluster.go", include_str!("../../templates/multicluster.go.in")),
            ("ForProvider", "options.go", include_str!("../../templates/options.go.in")),
        ] {
            let path = format!("{OWN_PACKAGE}/{name}");
            if !has(function) && self.request.file(&path).is_some() {
                return Err(Error::new(format!(
                    "{path} is a file of yours, and the plugin needs that name; rename it"
                )));
            }
            response.files.extend((!has(function)).then(|| (path, format!("{header}{source}"))));
        }
        response.files.retain(|path, text| self.request.file(path) != Some(text));
        response.notes = self.notes.take();
        Ok(response)
    }
}
