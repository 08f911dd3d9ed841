//! What gofmt would do after an edit.

use std::collections::HashSet;

use super::{File, Syntax};

/// Lines up the comments at the ends of adjacent lines, where an edit has come near them.
pub(super) fn align_comments(file: &File, original: &str) {
    let code =
        |comment: &Syntax<'_>| file.text[comment.lines().start..comment.range().start].trim_end();
    let is_trailing =
        |comment: &Syntax<'_>| comment.text().starts_with("//") && !code(comment).is_empty();
    let comments: Vec<_> = file.root().all("comment").filter(is_trailing).collect();
    let old: Vec<_> = original.lines().collect();
    let old_runs: HashSet<_> = old.windows(3).collect();
    let lines: Vec<_> = file.text.lines().collect();
    // A comment is in its old place if its line and both neighbours are as they were.
    let is_moved = |comment: &Syntax<'_>| {
        let row = comment.node.start_position().row;
        lines.get(row.saturating_sub(1)..row + 2).is_some_and(|run| !old_runs.contains(run))
    };
    for run in
        comments.chunk_by(|a, b| a.lines().end == b.lines().start && a.indent() == b.indent())
    {
        let width = |comment: &Syntax<'_>| code(comment).chars().count();
        let widest = run.iter().map(width).max().unwrap_or_default();
        for comment in run.iter().filter(|_| run.iter().any(is_moved)) {
            let gap = comment.lines().start + code(comment).len()..comment.range().start;
            file.replace(gap, " ".repeat(widest + 1 - width(comment)));
        }
    }
}
