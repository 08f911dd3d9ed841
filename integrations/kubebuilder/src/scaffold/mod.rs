mod external;
mod folder;
mod request;
mod selection;
mod usage;

use plugin_core::Result;

pub use self::external::serve;
pub use self::folder::scaffold_dir;
pub use self::request::{Request, Response, Subcommand};
pub use self::usage::{Flag, Usage};

/// A step in scaffolding a Kubebuilder project: from files and flags to changed files. It needs no I/O.
#[plugin_core::interface(kind = "Scaffolder", version = "1.0.0")]
pub trait Scaffolder {
    /// Its help and its flags for a subcommand. Kubebuilder refuses a flag that no plugin lists.
    ///
    /// # Errors
    /// Kubebuilder then shows a stock text, and accepts any flag.
    fn usage(&self, subcommand: Subcommand) -> Result<Usage>;

    /// The files that it reads or writes, as globs such as `go.mod` and `cmd/**/*.go`. One that starts with
    /// `!` leaves out what it matches. `.git` is always left out.
    ///
    /// # Errors
    /// Nothing is then scaffolded.
    fn files(&self) -> Result<Vec<String>>;

    /// Does a subcommand's work. Kubebuilder sends all four, so answer the others with an empty response.
    ///
    /// # Errors
    /// None of its files is then written.
    fn scaffold(&self, request: &Request) -> Result<Response>;
}
