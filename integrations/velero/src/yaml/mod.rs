//! Edits YAML in place, so that every byte outside the edit stays.
//!
//! The parser says where things are, and text is put in or taken out there. The result is then parsed again, and is
//! refused unless it differs from the original in that one value alone.

mod edit;
mod emit;
mod tree;

use std::ops::Range;

use plugin_core::{Error, Result};
use serde_json::Value;

pub(crate) use self::edit::{Operation, Step, edit};

/// The text of each document of a file, as a range of whole lines.
pub(crate) fn documents(text: &str) -> Result<Vec<Range<usize>>> {
    let mut starts = tree::document_starts(text)?;
    starts.first_mut().into_iter().for_each(|first| *first = 0);
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    Ok(starts.iter().copied().zip(ends).map(|(start, end)| start..end).collect())
}

/// The value of one document, with its aliases and merges followed.
pub(crate) fn value(text: &str) -> Result<Value> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: tree::MOST_DEPTH, max_aliases: 10_000, enforce_alias_anchor_ratio: false },
        with_snippet: false,
        // `name: y` is a name.
        strict_booleans: true,
    };
    match tree::parse(text)? {
        None => Ok(Value::Null),
        Some(_) => serde_saphyr::from_str_with_options(text, options)
            .map_err(|error| Error::new(error.to_string())),
    }
}
