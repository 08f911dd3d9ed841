//! What a project declares, its lock, and making the two true.

mod consent;
mod declaration;
mod document;
mod edits;
mod goal;
mod lock;
mod policy;
mod registry;
mod shared;
mod sync;
mod synced;
mod toml_text;
mod vendor;

use std::path::{Path, PathBuf};

use plugin_core::Result;

pub use self::declaration::Declaration;
use self::document::Document;
pub use self::policy::LockPolicy;
pub use self::vendor::{Vendored, VendoredBuild};
use crate::Installer;

/// A folder whose plugins are declared: in its `plugins.toml`, or in the host's own configuration.
#[derive(Clone, Debug)]
pub struct Project {
    root: PathBuf,
    lock_file: PathBuf,
    declarations: Vec<Declaration>,
    /// The names among those that are not the file's.
    implied: Vec<String>,
    document: Option<Document>,
}

impl Project {
    /// A project whose declarations come from the host's own configuration. Its lock is `plugins.lock` in
    /// `root`. Give the same folder to `Builder::project_root`, so that the registry finds its plugins.
    pub fn new(
        root: impl Into<PathBuf>,
        declarations: impl IntoIterator<Item = Declaration>,
    ) -> Self {
        let root = root.into();
        Self {
            lock_file: root.join("plugins.lock"),
            root,
            declarations: declarations.into_iter().collect(),
            implied: Vec::new(),
            document: None,
        }
    }

    /// The host that the `plugins.toml` in `dir` or above it names, if it names one. A file that can't be read
    /// names none.
    pub fn host_around(dir: &Path) -> Option<String> {
        document::host_around(dir)
    }

    /// Its folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// What it declares.
    pub fn declarations(&self) -> &[Declaration] {
        &self.declarations
    }

    /// Adds a declaration that another of the project's files makes, unless that name is declared already.
    /// It is locked like any other, and never written to `plugins.toml`.
    pub fn imply(&mut self, declaration: Declaration) {
        if !self.declares(declaration.name()) {
            self.implied.push(declaration.name().into());
            self.declarations.push(declaration);
        }
    }

    /// Whether it has neither a `plugins.toml` nor a declaration, and so needs no lock.
    fn is_bare(&self) -> bool {
        self.declarations.is_empty() && self.document.as_ref().is_some_and(|file| !file.exists())
    }

    fn names(&self) -> std::collections::HashSet<&str> {
        self.declarations.iter().map(Declaration::name).collect()
    }

    fn declares(&self, name: &str) -> bool {
        self.declarations.iter().any(|declared| declared.name() == name)
    }
}

/// # Projects
impl Installer {
    /// The project round the current folder, found by walking up to its `plugins.toml`.
    ///
    /// # Errors
    /// If that file is malformed, or is another host's.
    pub fn project(&self) -> Result<Option<Project>> {
        let root = self.settings.project_root();
        let root = root.filter(|root| root.join(self.settings.project_file()).exists());
        root.map(|root| self.project_in(&root)).transpose()
    }

    /// The project in `root`. If it has no `plugins.toml` yet, the first declaration makes one.
    ///
    /// # Errors
    /// As [`project`](Self::project).
    pub fn project_in(&self, root: &Path) -> Result<Project> {
        let file = root.join(self.settings.project_file());
        let (document, declarations) = Document::read(&file, &self.settings, self.limits.document)?;
        Ok(Project {
            root: root.into(),
            lock_file: root.join(self.settings.lock_file()),
            declarations,
            implied: Vec::new(),
            document: Some(document),
        })
    }
}
