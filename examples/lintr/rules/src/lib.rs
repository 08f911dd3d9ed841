//! Two rules for `lintr`. This crate has no delivery line, so that any final crate can add one.

use lintr_interface::{Files, Finding, Rule};
use plugin_core::{Configure, Context, Handle, Result, Stream};

/// Finds notes about unfinished work. They start with `TODO`, or with the word in `$TODO_WORD`.
#[derive(Debug, Default, plugin_core::Plugin)]
#[plugin(name = "example.io/todo", description = "Finds TODO notes", stateless)]
#[plugin(wants = ["env:TODO_WORD"])]
pub struct Todo;

impl Rule for Todo {
    async fn check(&self, path: &str, files: Handle<dyn Files>) -> Result<Stream<Finding>> {
        let word = std::env::var("TODO_WORD").unwrap_or("TODO".into());
        Ok(each_line(files.read(path)?, move |line| Some(line[line.find(&word)?..].into())))
    }
}

/// Finds lines that are too long.
#[derive(Clone, Copy, Debug, serde::Deserialize, plugin_core::Plugin)]
#[plugin(name = "example.io/long-lines", description = "Finds long lines", configure)]
#[plugin(config_schema = include_str!("long-lines.schema.json"))]
#[serde(default, deny_unknown_fields)]
pub struct LongLines {
    /// The most characters in a line.
    max: usize,
}

impl Default for LongLines {
    fn default() -> Self {
        Self { max: 100 }
    }
}

impl Configure for LongLines {
    type Config = Self;

    fn configure(config: Self, _: &Context) -> Result<Self> {
        Ok(config)
    }
}

impl Rule for LongLines {
    async fn check(&self, path: &str, files: Handle<dyn Files>) -> Result<Stream<Finding>> {
        let max = self.max;
        Ok(each_line(files.read(path)?, move |line| {
            let length = line.chars().count();
            (length > max).then(|| format!("{length} characters, and the most is {max}"))
        }))
    }
}

/// What `judge` says of each line. A line is judged only when the host is ready for more.
fn each_line(
    text: String,
    judge: impl Fn(&str) -> Option<String> + Send + 'static,
) -> Stream<Finding> {
    let lines: Vec<_> = text.lines().map(String::from).collect();
    Stream::iter(
        (1..)
            .zip(lines)
            .filter_map(move |(line, text)| Some(Finding { line, message: judge(&text)? })),
    )
}
