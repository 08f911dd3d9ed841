//! A project's Go files, and as much of their types as the syntax tells.

use plugin_core::Result;
use plugin_kubebuilder::Request;

use crate::go::{File, Syntax, declaration};
use crate::library;

pub(super) struct Code {
    module: String,
    pub(super) files: Vec<File>,
}

/// A type of the project's own: its package's folder, and its name.
pub(super) type Type<'a> = (&'a str, &'a str);

impl Code {
    pub(super) fn read(request: &Request, module: &str) -> Result<Self> {
        // A folder with a go.mod of its own is another module, and Go passes over `_` and `.` names.
        let is_own = |path: &str| {
            path.ends_with(".go")
                && !path.split('/').any(|part| part.starts_with(['_', '.']))
                && path
                    .match_indices('/')
                    .all(|(at, _)| request.file(&format!("{}/go.mod", &path[..at])).is_none())
        };
        let files = request
            .files()
            .filter(|(path, _)| is_own(path))
            .map(|(path, text)| File::parse(path, text));
        Ok(Self { module: module.into(), files: files.collect::<Result<_>>()? })
    }

    /// The name under which `file` has one of the packages that generated code uses.
    pub(super) fn import(&self, file: &File, package: &str) -> String {
        file.import(&library::path(package, &self.module), package)
    }

    pub(super) fn imported(&self, file: &File, package: &str) -> Option<String> {
        file.imported(&library::path(package, &self.module))
    }

    /// Whether `node` is one of these names, each written with its package as in `ctrl.Request`.
    pub(super) fn is(&self, node: Syntax<'_>, names: &[&str]) -> bool {
        node.qualified().is_some_and(|(path, own)| {
            let mut names = names.iter().filter_map(|name| name.split_once('.'));
            names.any(|(package, name)| name == own && library::path(package, &self.module) == path)
        })
    }

    /// The declarations at the top of a package's files.
    pub(super) fn declarations<'a>(&'a self, dir: &'a str) -> impl Iterator<Item = Syntax<'a>> {
        self.files
            .iter()
            .filter(move |file| file.dir() == dir)
            .flat_map(|file| file.root().children())
    }

    /// The package and name of `Name` or `package.Name`.
    fn name_of<'a>(&self, node: Syntax<'a>) -> Option<Type<'a>> {
        match node.qualified() {
            Some((path, name)) => Some((path.strip_prefix(&self.module)?.strip_prefix('/')?, name)),
            None => matches!(node.kind(), "identifier" | "type_identifier")
                .then(|| (node.file.dir(), node.text())),
        }
    }

    /// The type that is written, behind any pointer.
    pub(super) fn written_type<'a>(&self, mut node: Syntax<'a>) -> Option<Type<'a>> {
        while matches!(
            node.kind(),
            "pointer_type" | "parenthesized_expression" | "unary_expression"
        ) {
            node = node.children().pop()?;
        }
        self.name_of(node)
    }

    /// The type of an expression, behind any pointer.
    pub(super) fn type_of<'a>(&'a self, mut node: Syntax<'a>) -> Option<Type<'a>> {
        // Package-level variables can be declared in terms of each other.
        for _ in 0..64 {
            node = match node.kind() {
                "parenthesized_expression" | "unary_expression" => node.children().pop()?,
                "composite_literal" => return self.written_type(node.field("type")?),
                "call_expression" => return self.result_of(node),
                "identifier" => {
                    let in_package = || {
                        let specs = self
                            .declarations(node.file.dir())
                            .filter(|top| top.is("var_declaration"));
                        let mut names = specs
                            .flat_map(|top| top.all("var_spec"))
                            .flat_map(|spec| spec.fields("name"));
                        names.find(|name| name.text() == node.text())
                    };
                    let name = declaration(node).or_else(in_package)?;
                    let list = name.parent()?;
                    if let Some(written) = list.field("type") {
                        return self.written_type(written);
                    }
                    let is_spec = list.is("var_spec");
                    let names = if is_spec { list.fields("name") } else { list.children() };
                    let statement =
                        list.parent().filter(|own| is_spec || own.is("short_var_declaration"))?;
                    let values =
                        if is_spec { list.field("value") } else { statement.field("right") };
                    *values?.children().get(names.iter().position(|own| *own == name)?)?
                }
                _ => return None,
            };
        }
        None
    }

    fn result_of<'a>(&'a self, call: Syntax<'a>) -> Option<Type<'a>> {
        let function = call.field("function")?;
        if function.text() == "new" {
            let argument = call.field("arguments")?.children().pop()?;
            return self.written_type(argument.field("type").unwrap_or(argument));
        } else if function.is("parenthesized_expression") {
            return self.written_type(function);
        }
        let (dir, name) = self.name_of(function)?;
        let is_it = |top: &Syntax<'_>| {
            top.is("function_declaration")
                && top.field("name").is_some_and(|own| own.text() == name)
        };
        let result = self.declarations(dir).find(is_it)?.field("result")?;
        self.written_type(if result.is("parameter_list") {
            result.children().first()?.field("type")?
        } else {
            result
        })
    }
}
