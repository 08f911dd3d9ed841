//! Asking the user what a module may do, and keeping the answer.

use std::path::Path;

use plugin_core::{Delivery, Error, Result, code};
use plugin_registry_engine::{Consent, HasEngine, Want, cache_in};

use crate::files::{self, At};
use crate::store::{Locked, Receipt};
use crate::{Installer, Package};

/// The word that lets native code take a module's place.
const NATIVE: &str = "native";

impl Installer {
    /// Gets the user's consent to linking `package` in place of `current`, and compiles it if it is a
    /// module. Returns what it is granted. Nothing is asked that was granted to `current` already.
    pub(crate) fn authorize(
        &self,
        package: &Package,
        current: Option<&Package>,
    ) -> Result<Vec<String>> {
        let Receipt { name, delivery, origin, .. } = &package.receipt;
        if *delivery != Delivery::Wasm {
            if current.is_some_and(|current| current.delivery() == Delivery::Wasm) {
                let case = format!(
                    "`{name}` runs in a sandbox now, and its replacement is native code, which would run with all of your rights"
                );
                self.ask(&case, &[NATIVE])?;
            }
            return Ok(Vec::new());
        }
        let earlier =
            current.and_then(|current| Consent::read(self.user_store.home.root(), current.link()?));
        let earlier = earlier
            .filter(|it| it.origin == origin.to_string())
            .map(|it| it.words)
            .unwrap_or_default();
        let wants = self.grantable(&package.receipt)?;
        let new: Vec<_> =
            wants.iter().filter(|(word, _)| !earlier.iter().any(|old| old == word)).collect();
        if !new.is_empty() {
            let lines: String =
                new.iter().map(|(word, want)| format!("\n  {word}: {want}")).collect();
            let more = if earlier.is_empty() { "" } else { "also " };
            self.ask(
                &format!("`{name}` {more}wants to:{lines}"),
                &new.iter().map(|(word, _)| *word).collect::<Vec<_>>(),
            )?;
        }
        if current.is_none_or(|current| current.id != package.id) && !self.dry_run {
            self.compile_ahead(package)?;
        }
        Ok(wants.into_iter().map(|(word, _)| word.into()).collect())
    }

    /// What a module wants, less what the host does not let its users grant.
    fn grantable<'a>(
        &self,
        Receipt { name, wants, .. }: &'a Receipt,
    ) -> Result<Vec<(&'a str, Want<'a>)>> {
        let (host, mut grantable) = (self.settings.host(), Vec::new());
        for word in wants {
            let unknown = || {
                Error::coded(
                    code::INCOMPATIBLE,
                    format!("`{name}` wants `{word}`, which {host} does not know; upgrade it"),
                )
            };
            let want = Want::parse(word).ok_or_else(unknown)?;
            let capped =
                || format!("`{name}` wants `{word}`, which {host} does not let its users grant");
            match self.settings.engine().is_none_or(|engine| engine.is_grantable(word)) {
                true => grantable.push((&**word, want)),
                false if self.allowed.contains(word) => {
                    return Err(Error::coded(
                        code::REFUSED,
                        format!("{}; leave out that --allow to install it without", capped()),
                    ));
                }
                false => self.observer.warn(&format!("{}, so it goes without", capped())),
            }
        }
        Ok(grantable)
    }

    fn ask(&self, case: &str, words: &[&str]) -> Result<()> {
        if self.dry_run
            || words.iter().all(|word| self.allowed.iter().any(|allowed| allowed == word))
        {
            self.observer.warn(case);
        } else if !self.observer.permit(&format!("{case}\nAllow that?")) {
            let flags: Vec<_> = words.iter().map(|word| format!("--allow {word}")).collect();
            return Err(Error::coded(
                code::REFUSED,
                format!("{case}\nto agree, install it with {}", flags.join(" ")),
            ));
        }
        Ok(())
    }

    fn compile_ahead(&self, package: &Package) -> Result<()> {
        let Some(engine) = self.settings.engine() else { return Ok(()) };
        let module = std::fs::read(package.file()).at(&package.file())?;
        self.observer.compiling(package.name());
        let compiled = engine.compile(&module, Some(&cache_in(self.user_store.home.root())));
        self.observer.finished(package.name());
        compiled
            .map(drop)
            .map_err(|error| error.at(format_args!("can't install `{}`", package.name())))
    }

    /// Records what `package` is granted. It is done before `link` is made, so a running host never sees the
    /// module without it.
    pub(crate) fn record_consent(
        &self,
        _locked: &Locked<'_>,
        package: &Package,
        link: &Path,
        words: Vec<String>,
    ) -> Result<()> {
        if package.delivery() != Delivery::Wasm {
            return Ok(());
        }
        let (home, folder) =
            (self.user_store.home.root(), Consent::folder(self.user_store.home.root()));
        link.parent()
            .into_iter()
            .chain([&*folder])
            .try_for_each(|folder| files::make_dirs(folder).at(folder))?;
        let key =
            Consent::key(home, link).ok_or_else(|| Error::new("its folder is gone")).at(link)?;
        let consent = Consent {
            link: key,
            package: package.name().into(),
            origin: package.receipt.origin.to_string(),
            words,
        };
        files::replace(&consent.file(home), &files::to_json(&consent)?, &folder)
    }
}
