//! A file's imports, kept in gofmt's order.

use super::file::Import;
use super::{File, Syntax};

fn specs(file: &File) -> Vec<Syntax<'_>> {
    let declarations =
        file.root().children().into_iter().filter(|node| node.is("import_declaration"));
    declarations.flat_map(|declaration| declaration.all("import_spec")).collect()
}

fn path_of<'a>(spec: Syntax<'a>) -> &'a str {
    spec.field("path").map_or("", |path| path.text().trim_matches(['"', '`']))
}

/// Only the package itself knows its name, but it is nearly always this.
fn usual_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or_default().replace('-', "")
}

pub(super) fn read(file: &File) -> Vec<Import> {
    let import = |spec: Syntax<'_>| {
        let name =
            spec.field("name").map_or_else(|| usual_name(path_of(spec)), |name| name.text().into());
        Import { name, path: path_of(spec).into() }
    };
    specs(file).into_iter().map(import).collect()
}

impl File {
    pub(crate) fn imported_paths(&self) -> impl Iterator<Item = &str> {
        self.imports.iter().map(|import| &*import.path)
    }

    /// The name under which the file has a package.
    pub(crate) fn imported(&self, path: &str) -> Option<String> {
        let is_it = |import: &&Import| import.path == path && !["_", "."].contains(&&*import.name);
        let new = self.new_imports.borrow();
        self.imports.iter().chain(&*new).find(is_it).map(|import| import.name.clone())
    }

    /// The same, but a package that it lacks is added, as `wanted` if that name is free.
    pub(crate) fn import(&self, path: &str, wanted: &str) -> String {
        self.imported(path).unwrap_or_else(|| {
            let name = Self::fresh_name(self.root(), wanted);
            self.new_imports.borrow_mut().push(Import { name: name.clone(), path: path.into() });
            name
        })
    }
}

fn uses(file: &File, path: &str) -> bool {
    file.root().walk().filter_map(Syntax::qualified).any(|(own, _)| own == path)
}

/// Drops the imports whose last use the edits to `original` took away.
pub(super) fn drop_unused(file: &File, original: &File) {
    for spec in specs(file) {
        if uses(original, path_of(spec)) && !uses(file, path_of(spec)) {
            let (mut lines, text) = (spec.lines(), &file.text);
            // If it was a group of its own, one of the blank lines round it goes too.
            if text[..lines.start].ends_with("\n\n") && text[lines.end..].starts_with(['\n', ')']) {
                lines.start -= 1;
            } else if text[..lines.start].ends_with("(\n") && text[lines.end..].starts_with('\n') {
                lines.end += 1;
            }
            file.replace(lines, "");
        }
    }
}

/// Adds an import to the group that has the most similar one.
pub(super) fn add(file: &File, Import { name, path }: &Import) {
    let name = if usual_name(path) == *name { String::new() } else { format!("{name} ") };
    let spec = format!("{name}\"{path}\"");
    let is_standard = |path: &str| !path.split('/').next().unwrap_or_default().contains('.');
    let likeness = |other: &Syntax<'_>| {
        let other = path_of(*other);
        let shared = other.split('/').zip(path.split('/')).take_while(|(a, b)| a == b).count();
        (shared, is_standard(other) == is_standard(path))
    };
    let mut listed = specs(file);
    listed.retain(|spec| {
        spec.parent()
            .is_some_and(|list| list.is("import_spec_list") && list.lines() != spec.lines())
    });
    let Some(mut at) = (0..listed.len()).max_by_key(|&at| likeness(&listed[at])) else {
        let head = file
            .root()
            .children()
            .into_iter()
            .rfind(|node| node.is("package_clause") || node.is("import_declaration"));
        return file.insert(head.map_or(0, |head| head.lines().end), format!("\nimport {spec}\n"));
    };
    // gofmt sorts each run of adjacent lines by path.
    let are_adjacent = |at: usize| listed[at].lines().end == listed[at + 1].lines().start;
    while at > 0 && are_adjacent(at - 1) {
        at -= 1;
    }
    while path_of(listed[at]) < &**path && at + 1 < listed.len() && are_adjacent(at) {
        at += 1;
    }
    let (neighbour, lines) = (listed[at], listed[at].lines());
    let place = if path_of(neighbour) <= &**path { lines.end } else { lines.start };
    file.insert(place, format!("{}{spec}\n", neighbour.indent()));
}
