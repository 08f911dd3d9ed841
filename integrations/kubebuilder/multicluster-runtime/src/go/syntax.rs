use std::fmt::Display;
use std::ops::Range;

use plugin_core::{Error, Result};
use tree_sitter::Node;

use super::File;

/// A node of a file's syntax tree.
#[derive(Clone, Copy)]
pub(crate) struct Syntax<'a> {
    pub(super) node: Node<'a>,
    pub(crate) file: &'a File,
}

impl PartialEq for Syntax<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.node == other.node
    }
}

/// `receiver.name(args)`.
pub(crate) struct MethodCall<'a> {
    pub(crate) whole: Syntax<'a>,
    pub(crate) receiver: Syntax<'a>,
    pub(crate) name: &'a str,
    pub(crate) args: Vec<Syntax<'a>>,
}

impl<'a> Syntax<'a> {
    fn with(self, node: Node<'a>) -> Self {
        Self { node, ..self }
    }

    pub(crate) fn kind(self) -> &'a str {
        self.node.kind()
    }

    pub(crate) fn is(self, kind: &str) -> bool {
        self.kind() == kind
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.node.byte_range()
    }

    pub(crate) fn text(self) -> &'a str {
        &self.file.text[self.range()]
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        self.range().start <= other.range().start && other.range().end <= self.range().end
    }

    pub(crate) fn field(self, name: &str) -> Option<Self> {
        self.node.child_by_field_name(name).map(|node| self.with(node))
    }

    pub(crate) fn fields(self, name: &str) -> Vec<Self> {
        let mut cursor = self.node.walk();
        let nodes = self.node.children_by_field_name(name, &mut cursor);
        nodes.filter(Node::is_named).map(|node| self.with(node)).collect()
    }

    /// Without punctuation or comments.
    pub(crate) fn children(self) -> Vec<Self> {
        let mut cursor = self.node.walk();
        let nodes = self.node.named_children(&mut cursor);
        nodes.filter(|node| node.kind() != "comment").map(|node| self.with(node)).collect()
    }

    pub(crate) fn parent(self) -> Option<Self> {
        self.node.parent().map(|node| self.with(node))
    }

    pub(crate) fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    /// The nodes before it under the same parent, comments included, nearest first.
    pub(crate) fn earlier(self) -> impl Iterator<Item = Self> {
        let previous = |own: &Self| own.node.prev_named_sibling().map(|node| own.with(node));
        std::iter::successors(previous(&self), previous)
    }

    /// Itself and all that is in it, in order. It does not recurse, since a long expression is a deep tree.
    pub(crate) fn walk(self) -> impl Iterator<Item = Self> {
        let (mut cursor, mut is_done) = (self.node.walk(), false);
        std::iter::from_fn(move || {
            let node = (!is_done).then(|| cursor.node())?;
            if !cursor.goto_first_child() {
                while !is_done && !cursor.goto_next_sibling() {
                    is_done = !cursor.goto_parent();
                }
            }
            Some(self.with(node))
        })
    }

    pub(crate) fn all(self, kind: &'a str) -> impl Iterator<Item = Self> {
        self.walk().filter(move |node| node.is(kind))
    }

    /// The import path and the name, if it is `package.Name`.
    pub(crate) fn qualified(self) -> Option<(&'a str, &'a str)> {
        let (package, name) = match self.kind() {
            "qualified_type" => (self.field("package")?, self.field("name")?),
            "selector_expression" => (self.field("operand")?, self.field("field")?),
            _ => return None,
        };
        let import = self.file.imports.iter().find(|import| import.name == package.text())?;
        Some((&import.path, name.text()))
    }

    pub(crate) fn method_call(self) -> Option<MethodCall<'a>> {
        let function =
            self.field("function").filter(|function| function.is("selector_expression"))?;
        let (receiver, name) = (function.field("operand")?, function.field("field")?.text());
        Some(MethodCall { whole: self, receiver, name, args: self.field("arguments")?.children() })
    }

    pub(crate) fn method_calls(self) -> impl Iterator<Item = MethodCall<'a>> {
        self.all("call_expression").filter_map(Self::method_call)
    }

    /// The name after the dot, if it stands before one.
    pub(crate) fn selected(self) -> Option<&'a str> {
        let selector = self.parent().filter(|parent| parent.field("operand") == Some(self))?;
        Some(selector.field("field")?.text())
    }

    /// The call of one of its methods, if it is the receiver.
    pub(crate) fn called(self) -> Option<MethodCall<'a>> {
        self.parent()?.parent()?.method_call().filter(|call| call.receiver == self)
    }

    /// The value for `key`, if it is a composite literal that has one.
    pub(crate) fn value_of(self, key: &str) -> Option<Self> {
        let elements = self.field("body").filter(|_| self.is("composite_literal"))?.children();
        let has_key = |element: &&Self| element.field("key").is_some_and(|own| own.text() == key);
        elements.iter().find(has_key)?.field("value")
    }

    /// The statement of a block that it is part of.
    pub(crate) fn statement(self) -> Option<Self> {
        let mut own = [self].into_iter().chain(self.ancestors());
        own.find(|node| node.parent().is_some_and(|parent| parent.is("statement_list")))
    }

    /// The declaration at the top of the file that it is part of.
    pub(crate) fn top(self) -> Self {
        self.ancestors().take_while(|node| !node.is("source_file")).last().unwrap_or(self)
    }

    /// The whole lines that it is on, with the last line's break.
    pub(crate) fn lines(self) -> Range<usize> {
        let (text, Range { start, end }) = (&self.file.text, self.range());
        let start = text[..start].rfind('\n').map_or(0, |at| at + 1);
        start..text[end..].find('\n').map_or(text.len(), |at| end + at + 1)
    }

    /// The blanks at the start of its first line.
    pub(crate) fn indent(self) -> &'a str {
        let lines = &self.file.text[self.lines()];
        &lines[..lines.len() - lines.trim_start_matches([' ', '\t']).len()]
    }

    pub(crate) fn replace(self, text: impl Into<String>) {
        self.file.replace(self.range(), text);
    }

    pub(crate) fn wrap(self, before: impl Into<String>, after: impl Into<String>) {
        self.file.insert(self.range().start, before);
        self.file.insert(self.range().end, after);
    }

    /// An error that names its file and line.
    pub(crate) fn error(self, message: impl Display) -> Error {
        let line = self.node.start_position().row + 1;
        Error::new(format!("{}:{line}: {message}", self.file.path))
    }
}

impl File {
    pub(crate) fn root(&self) -> Syntax<'_> {
        Syntax { node: self.tree.root_node(), file: self }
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
}
