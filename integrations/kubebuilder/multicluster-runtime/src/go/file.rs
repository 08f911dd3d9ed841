use std::cell::RefCell;
use std::ops::Range;

use tree_sitter::Tree;

#[derive(Clone)]
pub(super) struct Import {
    pub(super) name: String,
    pub(super) path: String,
}

/// A Go file, and the edits to it. Each edit replaces a range of the original, so all else survives.
pub(crate) struct File {
    pub(crate) path: String,
    /// Without a BOM, and with LF line endings.
    pub(super) text: String,
    pub(super) tree: Tree,
    pub(super) imports: Vec<Import>,
    pub(super) has_bom: bool,
    pub(super) has_crlf: bool,
    pub(super) edits: RefCell<Vec<(Range<usize>, String)>>,
    pub(super) new_imports: RefCell<Vec<Import>>,
}

impl File {
    /// The folder of its package.
    pub(crate) fn dir(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(dir, _)| dir)
    }

    pub(crate) fn is_test(&self) -> bool {
        self.path.ends_with("_test.go")
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn replace(&self, range: Range<usize>, text: impl Into<String>) {
        self.edits.borrow_mut().push((range, text.into()));
    }

    pub(crate) fn insert(&self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }
}
