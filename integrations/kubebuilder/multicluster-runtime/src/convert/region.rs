//! The provider's code, which lies between two comments at the end of `cmd/main.go`.

use std::ops::Range;

use plugin_core::{Error, Result};
use plugin_kubebuilder::{Subcommand, marker};

use super::manager::{CONSTRUCTOR, Manager};
use super::{Conversion, MAIN};
use crate::key::KEY;
use crate::provider::{DEFAULT, PROVIDERS, Provider};

const END: &str = "// End of the provider's code.";

/// The provider that was there, and the one that now is.
type Switch = (Option<&'static Provider>, &'static Provider);

/// The code with its layout and its RBAC scope left out, since neither is an edit. Nor is the lack of
/// `ForProvider`, which release 0.1 did not write.
fn essence(code: &str) -> String {
    let words: String =
        code.replace("multicluster.ForProvider(mcMgr)", "mcMgr").split_whitespace().collect();
    words.split(',').filter(|part| !part.starts_with("namespace=")).collect()
}

impl Conversion<'_> {
    /// `None` if the provider stays.
    pub(super) fn set_provider(
        &self,
        manager: &Manager<'_>,
        wanted: Option<&'static Provider>,
        force: bool,
    ) -> Result<Option<Switch>> {
        if manager.is_new {
            let (new, text) = (wanted.unwrap_or(DEFAULT), self.main.text());
            self.check_flags(new, 0..0)?;
            self.main
                .replace(text.trim_end().len()..text.len(), format!("\n\n{}\n", self.render(new)?));
            return Ok(Some((None, new)));
        }
        let old =
            PROVIDERS.iter().find(|own| self.main.imported_paths().any(|path| path == own.path()));
        let (region, new) = (self.region(), wanted.filter(|wanted| Some(*wanted) != old));
        let is_unedited = |region: &Range<usize>| {
            let name_of =
                |package: &str| self.code.imported(self.main, package).unwrap_or_default();
            old.is_some_and(|old| {
                essence(&fill(old, "", name_of)) == essence(&self.main.text()[region.clone()])
            })
        };
        let Some(new) = new else {
            // `edit --namespaced` moves the rules between a ClusterRole and a Role.
            if let Some((region, old)) = region.filter(is_unedited).zip(old)
                && self.request.subcommand() == Subcommand::Edit
            {
                let code = self.render(old)?;
                let scoped = |code: &str| code.matches(",namespace=").count();
                if scoped(&code) != scoped(&self.main.text()[region.clone()]) {
                    self.main.replace(region, code);
                }
            }
            return Ok(None);
        };
        let Some(region) = region else {
            return Err(Error::new(format!(
                "{MAIN} has lost the comments round the provider's code; put `{}` before it and `{END}` after it, or edit {CONSTRUCTOR} by hand",
                marker(KEY)
            )));
        };
        if !force && !is_unedited(&region) {
            let line = self.main.text()[..region.start].lines().count() + 1;
            return Err(Error::new(format!(
                "{MAIN}:{line}: the provider's code has edits of yours, which a new provider would lose; save them, and give --force"
            )));
        }
        self.check_flags(new, region.clone())?;
        self.main.replace(region, self.render(new)?);
        Ok(Some((old, new)))
    }

    fn region(&self) -> Option<Range<usize>> {
        let comments =
            || self.main.root().all("comment").filter(|comment| comment.top() == *comment);
        let start =
            comments().find(|comment| comment.text().trim_end() == marker(KEY))?.range().start;
        let end = comments()
            .find(|comment| comment.range().start > start && comment.text().trim_end() == END)?;
        Some(start..end.range().end)
    }

    /// A flag that is defined twice compiles, and panics when the operator starts.
    fn check_flags(&self, provider: &Provider, region: Range<usize>) -> Result<()> {
        let calls = self
            .main
            .root()
            .method_calls()
            .filter(|call| !region.contains(&call.whole.range().start));
        let mut args =
            calls.filter(|call| call.receiver.text().ends_with("flag")).flat_map(|call| call.args);
        match args.find(|arg| provider.flags().any(|flag| arg.text().trim_matches('"') == flag)) {
            Some(arg) => Err(arg.error(format_args!(
                "the provider defines the flag {} too; rename yours",
                arg.text()
            ))),
            None => Ok(()),
        }
    }

    fn render(&self, provider: &Provider) -> Result<String> {
        let project = self.request.project();
        let name = &project.project_name;
        let is_plain =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let scope = match project.namespaced {
            // The namespace that go/v4 gives a controller's rules, so that all end up in one Role.
            true if is_plain => format!("namespace={name}-system,"),
            true => {
                return Err(Error::new(format!(
                    "PROJECT: `{name}` can't start a namespace's name; correct `projectName`"
                )));
            }
            false => String::new(),
        };
        Ok(fill(provider, &scope, |package| self.code.import(self.main, package)))
    }
}

fn fill(provider: &Provider, scope: &str, name_of: impl Fn(&str) -> String) -> String {
    let mut parts = provider.template.split("${");
    let mut code = parts.next().unwrap_or_default().to_owned();
    for (key, rest) in parts.filter_map(|part| part.split_once('}')) {
        code += &if key == "scope" { scope.into() } else { name_of(key) };
        code += rest;
    }
    let (start, name) = (marker(KEY), provider.name);
    format!(
        "{start}\n// The {name} provider. `kubebuilder edit --provider` replaces this code, unless you have edited it.\n\n{code}\n{END}"
    )
}
