//! Kubebuilder's external-plugin protocol: one JSON request on stdin, and one response on stdout.
//!
//! A request holds every file under the project, binaries included, and can reach gigabytes. So it is
//! streamed, and only the files that the scaffolder asks for are kept.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufReader, IsTerminal, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::ExitCode;

use plugin_core::{Error, Printable, Result};
use serde::de::{self, DeserializeSeed, IgnoredAny, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::selection::{MOST_BYTES, Selection, too_large};
use crate::{Project, Request, Scaffolder, Subcommand};

/// Answers Kubebuilder's request on stdin. Call it from `main`, and print nothing else on stdout.
///
/// An error or a panic becomes a message that Kubebuilder shows, and no file is then written.
pub fn serve(scaffolder: &dyn Scaffolder) -> ExitCode {
    if io::stdin().is_terminal() || std::env::args_os().len() > 1 {
        eprintln!(
            "This is a Kubebuilder plugin. Install it with `plugctl --host kubebuilder add`, and name it in `kubebuilder --plugins`."
        );
        return ExitCode::from(2);
    }
    let mut command = String::new();
    let answer = catch_unwind(AssertUnwindSafe(|| {
        let selection = Selection::of(scaffolder)?;
        let mut message = read(&mut io::stdin().lock(), &selection)?;
        command = std::mem::take(&mut message.command);
        answer(scaffolder, &selection, &command, message)
    }));
    let answer = answer.unwrap_or_else(|_| Err(Error::new("the plugin panicked; tell its author")));
    let mut response = answer.unwrap_or_else(|error| {
        // Kubebuilder shows the message only if the exit code is 0.
        let message = format!("{:#}", Printable(format_args!("{error:#}")));
        json!({"error": true, "errorMsgs": [message]})
    });
    response["apiVersion"] = "v1alpha1".into();
    response["command"] = command.into();
    match writeln!(io::stdout(), "{response}") {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn answer(
    scaffolder: &dyn Scaffolder,
    selection: &Selection,
    command: &str,
    message: Message,
) -> Result<Value> {
    let unknown = |what: &str| {
        Error::new(format!("`{what}` is not a request that this plugin knows; upgrade it"))
    };
    if ["flags", "metadata"].contains(&command) {
        let usage = scaffolder.usage(match message.args.first().map_or("", String::as_str) {
            "--init" => Subcommand::Init,
            "--api" => Subcommand::CreateApi,
            "--webhook" => Subcommand::CreateWebhook,
            "--edit" => Subcommand::Edit,
            other => return Err(unknown(&format!("{command} {other}"))),
        })?;
        let flags = usage.flags.iter().map(|flag| {
            let kind = if flag.value_name.is_some() { "string" } else { "bool" };
            json!({"Name": flag.long, "Type": kind, "Default": flag.default.as_deref().unwrap_or_default(), "Usage": flag.help})
        });
        let metadata = json!({"Description": usage.description, "Examples": usage.examples});
        return Ok(json!({"flags": flags.collect::<Vec<_>>(), "metadata": metadata}));
    }
    let subcommand = Subcommand::deserialize(command.into_deserializer());
    let subcommand = subcommand.map_err(|_: de::value::Error| unknown(command))?;
    let mut request = Request::new(subcommand, message.args).with_project(message.config);
    request.files = message.universe;
    let response = selection.run(scaffolder, &request, Path::new("."))?;
    for note in &response.notes {
        let _ = writeln!(io::stderr(), "{:#}", Printable(note));
    }
    Ok(json!({"universe": response.files}))
}

#[derive(Default)]
struct Message {
    command: String,
    args: Vec<String>,
    config: Project,
    universe: BTreeMap<String, String>,
}

/// Counts what is read while nothing is being skipped, since that is what takes memory.
#[derive(Default)]
struct Meter {
    is_skipping: Cell<bool>,
    kept: Cell<u64>,
}

struct Metered<'a>(&'a mut dyn Read, &'a Meter);

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, meter) = (self.0.read(buffer)?, self.1);
        if !meter.is_skipping.get() {
            meter.kept.set(meter.kept.get() + count as u64);
        }
        if meter.kept.get() > MOST_BYTES {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            Ok(count)
        }
    }
}

fn read(input: &mut dyn Read, selection: &Selection) -> Result<Message> {
    let meter = Meter::default();
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(Metered(input, &meter)));
    let message = json.deserialize_map(Top(Universe(selection, &meter)));
    message.and_then(|message| json.end().map(|()| message)).map_err(|error| {
        match error.io_error_kind() {
            Some(io::ErrorKind::FileTooLarge) => too_large(),
            _ => Error::new(format!("stdin does not hold a request from Kubebuilder: {error}")),
        }
    })
}

struct Top<'a>(Universe<'a>);

impl<'de> Visitor<'de> for Top<'_> {
    type Value = Message;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Message, A::Error> {
        let mut message = Message::default();
        while let Some(key) = map.next_key::<String>()? {
            // Go sends `null` for an empty list or map.
            match &*key {
                "command" => message.command = map.next_value()?,
                "args" => message.args = map.next_value::<Option<_>>()?.unwrap_or_default(),
                "config" => message.config = map.next_value::<Option<_>>()?.unwrap_or_default(),
                "universe" => message.universe = map.next_value_seed(self.0)?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(message)
    }
}

#[derive(Clone, Copy)]
struct Universe<'a>(&'a Selection, &'a Meter);

impl<'de> DeserializeSeed<'de> for Universe<'_> {
    type Value = BTreeMap<String, String>;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Universe<'_> {
    type Value = BTreeMap<String, String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the text of each file by its path")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(BTreeMap::new())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (Self(selection, meter), mut files) = (self, BTreeMap::new());
        while let Some(path) = map.next_key::<String>()? {
            if selection.takes(&path) {
                files.insert(path, map.next_value()?);
            } else {
                meter.is_skipping.set(true);
                map.next_value::<IgnoredAny>()?;
                meter.is_skipping.set(false);
            }
        }
        Ok(files)
    }
}
