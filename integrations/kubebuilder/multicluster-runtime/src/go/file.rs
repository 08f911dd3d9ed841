use std::cell::RefCell;
use std::ops::Range;

use plugin_core::{Error, Result};
use tree_sitter::{Parser, Tree};

use super::imports::{self, Import};
use super::{Syntax, layout};

/// A Go file, and the edits to it. Each edit replaces a range of the original, so all else survives.
pub(crate) struct File {
    pub(crate) path: String,
    /// Without a BOM, and with LF line endings.
    pub(super) text: String,
    tree: Tree,
    pub(super) imports: Vec<Import>,
    has_bom: bool,
    has_crlf: bool,
    edits: RefCell<Vec<(Range<usize>, String)>>,
    pub(super) new_imports: RefCell<Vec<Import>>,
}

impl File {
    pub(crate) fn parse(path: &str, saved: &str) -> Result<Self> {
        let bare = saved.strip_prefix('\u{feff}');
        let text = bare.unwrap_or(saved).replace("\r\n", "\n");
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_go::LANGUAGE.into()).map_err(Error::wrap)?;
        // Since Go 1.26 `new` takes a value too, and the grammar has it only for types. Under another name
        // of the same length it is an ordinary call, which takes both.
        let tree = parser.parse(text.replace("new(", "neW("), None);
        let mut file = Self {
            path: path.into(),
            tree: tree.ok_or_else(|| Error::new(format!("{path} can't be parsed")))?,
            text,
            imports: Vec::new(),
            has_bom: bare.is_some(),
            has_crlf: saved.matches("\r\n").count() * 2 > saved.matches('\n').count(),
            edits: RefCell::default(),
            new_imports: RefCell::default(),
        };
        file.imports = imports::read(&file);
        Ok(file)
    }

    pub(crate) fn root(&self) -> Syntax<'_> {
        Syntax { node: self.tree.root_node(), file: self }
    }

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

    pub(crate) fn check_syntax(&self) -> Result<()> {
        let mut nodes = self.root().walk().take_while(|_| self.tree.root_node().has_error());
        match nodes.find(|own| own.node.is_error() || own.node.is_missing()) {
            Some(fault) => {
                Err(fault.error("this is not valid Go; correct it (`gofmt -e` shows how)"))
            }
            None => Ok(()),
        }
    }

    /// `wanted`, with a number after it if `scope` already uses that name.
    pub(crate) fn fresh_name(scope: Syntax<'_>, wanted: &str) -> String {
        let is_name = |node: &Syntax<'_>| {
            matches!(node.kind(), "identifier" | "package_identifier" | "type_identifier")
        };
        let used: Vec<_> = scope
            .walk()
            .filter(is_name)
            .map(Syntax::text)
            .filter(|name| name.starts_with(wanted))
            .collect();
        let mut names =
            [wanted.to_owned()].into_iter().chain((2..).map(|count| format!("{wanted}{count}")));
        names.find(|name| !used.contains(&&**name)).unwrap_or_default()
    }

    pub(crate) fn replace(&self, range: Range<usize>, text: impl Into<String>) {
        self.edits.borrow_mut().push((range, text.into()));
    }

    pub(crate) fn insert(&self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    /// The edited file with its imports in order, or `None` if it has no edits.
    pub(crate) fn finish(&self) -> Result<Option<String>> {
        if self.edits.borrow().is_empty() {
            return Ok(None);
        }
        self.check_syntax()?;
        let mut file = self.edited()?;
        imports::drop_unused(&file, self);
        for import in self.new_imports.take() {
            file = file.edited()?;
            imports::add(&file, &import);
        }
        let file = file.edited()?;
        layout::align_comments(&file, &self.text);
        let file = file.edited()?;
        if file.check_syntax().is_err() {
            return Err(Error::new(format!(
                "{}: it is laid out in a way that can't be edited; run `gofmt -w` on it",
                self.path
            )));
        }
        let text = if self.has_crlf { file.text.replace('\n', "\r\n") } else { file.text };
        Ok(Some(if self.has_bom { format!("\u{feff}{text}") } else { text }))
    }

    /// Insertions at one place keep their order. An edit within a replaced range goes with that range.
    fn edited(&self) -> Result<Self> {
        let mut edits = self.edits.take();
        edits.sort_by_key(|(range, _)| {
            (range.start, !range.is_empty(), std::cmp::Reverse(range.end))
        });
        let (mut text, mut done) = (String::new(), 0);
        for (range, new) in edits {
            if range.start >= done {
                text += &self.text[done..range.start];
                text += &new;
                done = range.end;
            }
        }
        Self::parse(&self.path, &(text + &self.text[done..]))
    }
}
