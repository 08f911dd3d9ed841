//! What a command reports.

use plugin_core::{Error, Result, Version};

use crate::Package;

/// What was done to a package, or in a dry run what would be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// It was not there before.
    Installed,
    /// It took the place of another version.
    Replaced,
    /// It was there already.
    Unchanged,
    /// It is no longer linked.
    Removed,
}

/// One package's part in a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageChange {
    pub(crate) action: Action,
    pub(crate) package: Package,
    pub(crate) previous: Option<Version>,
}

impl PackageChange {
    /// What was done.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The package. In a dry run it is as its index describes it.
    pub fn package(&self) -> &Package {
        &self.package
    }

    /// The version that it replaced.
    pub fn previous(&self) -> Option<&Version> {
        self.previous.as_ref()
    }

    /// The plugin's file within the package.
    pub fn bin(&self) -> &str {
        &self.package.receipt.file
    }

    /// `package` in place of whatever `current` is.
    pub(crate) fn new(package: Package, current: Option<&Package>) -> Self {
        let action = match current {
            None => Action::Installed,
            Some(current) if current.id == package.id => Action::Unchanged,
            Some(_) => Action::Replaced,
        };
        Self {
            action,
            previous: current
                .and_then(Package::version)
                .filter(|_| action == Action::Replaced)
                .cloned(),
            package,
        }
    }
}

/// The changes of a command that works on many packages, beside the errors of those that failed.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Report {
    pub(crate) changes: Vec<PackageChange>,
    pub(crate) errors: Vec<Error>,
}

impl Report {
    /// What succeeded.
    pub fn changes(&self) -> &[PackageChange] {
        &self.changes
    }

    /// What failed.
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }

    /// The outcome of a command that was about one package.
    pub(crate) fn into_only(mut self) -> Result<PackageChange> {
        self.changes.pop().ok_or_else(|| {
            self.errors.pop().unwrap_or_else(|| Error::new("there was nothing to do"))
        })
    }

    pub(crate) fn push(&mut self, result: Result<PackageChange>) {
        match result {
            Ok(change) => self.changes.push(change),
            Err(error) => self.errors.push(error),
        }
    }
}
