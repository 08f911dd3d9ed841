//! Reads a saved file, and gives its text back once it is edited.

use std::cell::RefCell;

use plugin_core::{Error, Result};
use tree_sitter::Parser;

use super::{File, imports, layout};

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
