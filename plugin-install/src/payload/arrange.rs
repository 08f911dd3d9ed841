//! krew's `files` rules, which move what a package keeps out of its unpacked archive.

use std::fs;
use std::path::{Path, PathBuf};

use plugin_core::Result;

use super::tree::{below, check_links, make_parents, resolve};
use crate::catalog::Rule;
use crate::files::{self, At, invalid, name_of};

/// Applies `rules` in order, from the folder `from` to the new folder `to`. No rules keep everything.
pub(crate) fn arrange(from: &Path, to: &Path, rules: Option<&[Rule]>) -> Result<()> {
    let Some(rules) = rules else { return fs::rename(from, to).at(to) };
    files::make_dirs(to).at(to)?;
    for rule in rules {
        let moved = moves(from, rule).and_then(|moves| {
            moves.iter().try_for_each(|(source, target)| {
                make_parents(to, target)?;
                let target = to.join(target);
                files::remove(&target)
                    .and_then(|()| fs::rename(from.join(source), &target))
                    .at(source)
            })
        });
        moved.map_err(|error| {
            error.at(format_args!("the `files` rule from `{}` to `{}`", rule.from, rule.to))
        })?;
    }
    // A link that was inside may lead outside from its new place.
    check_links(to)
}

fn moves(root: &Path, rule: &Rule) -> Result<Vec<(PathBuf, PathBuf)>> {
    let (from, to) = (below(&rule.from)?, below(&rule.to)?);
    let whole = from.as_os_str().is_empty();
    let into_folder = |source: PathBuf| {
        let target = to.join(source.file_name().unwrap_or_default());
        (source, target)
    };
    let is_inside = |path: &Path| resolve(root, path.parent().unwrap_or(path)).is_some();
    // For a name that exists, `to` is the new name. For a pattern it is a folder, even with one match.
    if !whole && is_inside(&from) && root.join(&from).symlink_metadata().is_ok() {
        return Ok(vec![if to.as_os_str().is_empty() { into_folder(from) } else { (from, to) }]);
    }
    let mut found = vec![PathBuf::new()];
    let segments = rule.from.split('/').filter(|segment| !matches!(*segment, "" | "."));
    for segment in segments.chain(whole.then_some("*")) {
        let pattern = pattern(segment)?;
        let mut next = Vec::new();
        for dir in found.iter().filter(|dir| resolve(root, dir).is_some()) {
            let children = files::children(&root.join(dir))?
                .into_iter()
                .filter(|child| pattern.matches(&name_of(child)));
            next.extend(children.map(|child| dir.join(child.file_name().unwrap_or_default())));
        }
        found = next;
    }
    if found.is_empty() {
        let left: Vec<_> =
            files::children(root)?.iter().take(10).map(|child| name_of(child)).collect();
        return Err(invalid(format_args!(
            "nothing matches; what is left at the top of the archive is: {}",
            left.join(", ")
        )));
    }
    Ok(found.into_iter().map(into_folder).collect())
}

/// One segment of a Go glob: `**` is `*`, `[^a]` negates, and `\` escapes.
fn pattern(segment: &str) -> Result<glob::Pattern> {
    let (mut text, mut chars) = (String::new(), segment.chars().peekable());
    while let Some(c) = chars.next() {
        match c {
            '*' if chars.peek() == Some(&'*') => {}
            '[' if chars.next_if_eq(&'^').is_some() => text.push_str("[!"),
            '\\' => text.extend(chars.next().map(|next| glob::Pattern::escape(&next.to_string()))),
            _ => text.push(c),
        }
    }
    glob::Pattern::new(&text).map_err(invalid)
}
