//! Reading and editing Go, with no knowledge of operators.

mod file;
mod imports;
mod layout;
mod module;
mod rewrite;
mod scope;
mod syntax;

pub(crate) use self::file::File;
pub(crate) use self::module::Module;
pub(crate) use self::scope::{declaration, references};
pub(crate) use self::syntax::Syntax;
