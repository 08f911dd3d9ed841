//! Indexes in krew's format, and what they list.

pub(crate) mod git;
mod history;
mod index;
mod indexes;
mod registry;
mod release;
mod render;
mod search;
mod search_cache;
mod signatures;
pub(crate) mod yaml;

pub use self::index::Index;
pub use self::indexes::Indexes;
pub(crate) use self::release::{
    Annotations, Rule, check_package_name, parse_version, precedence, precedence_for,
};
pub use self::release::{Build, Release};
pub(crate) use self::render::{with_annotation, with_platform};
pub use self::search::Hits;
