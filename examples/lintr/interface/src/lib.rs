//! What `lintr` and its rules share.

use plugin_core::{Handle, Result, Stream};
use serde::{Deserialize, Serialize};

/// Something that a rule objects to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Finding {
    /// The number of its line, from 1.
    pub line: u64,
    /// What is wrong.
    pub message: String,
}

/// The files that are being checked.
#[plugin_core::interface(kind = "Files", version = "1.0.0", schema)]
pub trait Files {
    /// The text of one file.
    fn read(&self, path: &str) -> Result<String>;
}

/// One check on a file's text.
#[plugin_core::interface(kind = "Rule", version = "1.0.0", schema)]
pub trait Rule {
    /// Reads `path` through `files`, and gives each finding as it is found.
    async fn check(&self, path: &str, files: Handle<dyn Files>) -> Result<Stream<Finding>>;
}
