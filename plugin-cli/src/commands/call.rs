//! `call`.

use std::collections::BTreeMap;
use std::io;

use plugin_core::{Error, Metadata, Transport, code};
use plugin_registry::Entry;
use plugin_registry_input::Text;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::args::Format;
use crate::failure::{Exit, Failure, Outcome};
use crate::interrupt::cancel_on_ctrl_c;
use crate::output;
use crate::session::Session;

pub(super) fn run(
    session: &Session<'_>,
    name: &str,
    method: &str,
    args: Option<&str>,
    config: Option<&str>,
) -> Outcome {
    let args = match args.unwrap_or("{}") {
        "-" => {
            let text = Text::read(io::stdin(), u64::MAX);
            text.map_err(|error| Failure::usage(format_args!("stdin: {error}")))?.contents
        }
        args => args.to_owned(),
    };
    let by_name: BTreeMap<String, &RawValue> = serde_json::from_str(&args).map_err(|error| {
        Failure::usage(format_args!("the arguments are not a JSON object: {error}"))
            .help(r#"give them by name, as in '{"key": "a", "body": "aGk="}'; bytes are base64"#)
    })?;
    let config: &RawValue = serde_json::from_str(config.unwrap_or("null"))
        .map_err(|error| Failure::usage(format_args!("`--config` is not JSON: {error}")))?;

    let registry = session.backend.registry().ok_or_else(|| session.target.has_none("call"))?;
    let signature = |entry: &Entry| {
        entry.spec().methods().map(|all| all.iter().find(|m| m.name() == method).cloned())
    };
    // One name may serve several kinds, and then the method tells which is meant.
    let entry = registry.find_where(name, |entry| session.wants(entry)).or_else(|error| {
        let has_method =
            |entry: &Entry| session.wants(entry) && !matches!(signature(entry), Some(None));
        let is_kind_clash = |entry: &&Entry| {
            registry.find_where(name, |other| other.kind() == entry.kind()).is_ok()
        };
        registry.find_where(name, has_method).ok().filter(is_kind_clash).ok_or(error)
    });
    let entry = entry.map_err(|error| match error.code() {
        Some(code::INVALID | code::LIMIT) => Failure::usage(error),
        _ => error.into(),
    })?;
    // A plugin passes over arguments that it does not know, which would hide a typing slip.
    if let Some(Some(signature)) = signature(entry)
        && let Some(unknown) = by_name.keys().find(|key| signature.args().all(|arg| arg != *key))
        && signature.args().next().is_some()
    {
        return Err(Failure::usage(format_args!("`{signature}` has no argument `{unknown}`")));
    }

    let usage = signature(entry).flatten().map(|method| {
        let args: Vec<_> = method.args().map(|arg| format!("\"{arg}\": …")).collect();
        format!("`{method}` takes '{{{}}}'", args.join(", "))
    });
    let failed = |error: Error| {
        let code = error.code().map(|code| format!(" [{code}]")).unwrap_or_default();
        let failure = Failure::new(Exit::Failed, format_args!("{error:#}{code}"));
        let help = match error.code() {
            Some(code::ENCODING) => usage.as_deref(),
            Some(code::CONFIG) => Some("give the plugin its configuration as JSON, with --config"),
            _ => None,
        };
        help.into_iter().fold(failure, Failure::help)
    };
    let located = |error: Error| match error.is_delivery() {
        true => failed(error.at(format_args!("calling `{method}` of `{}`", entry.name()))),
        false => failed(error),
    };
    let format = if session.options.output == Format::Yaml { Format::Yaml } else { Format::Json };
    if session.options.dry_run {
        crate::console::warning("`call` has no dry run, so the method is called");
    }
    let call = || {
        let instance = entry.connect(config).map_err(failed)?;
        print_result(&*instance, method, &args, format, located)
    };
    cancel_on_ctrl_c(call)
        .unwrap_or_else(|| Err(Failure::new(Exit::Interrupted, "the call was cancelled")))
}

/// Makes the call, and prints its value, or each item of its stream as that comes. An item that is an error does
/// not end the stream, but fails the command.
fn print_result(
    instance: &dyn Transport,
    method: &str,
    args: &str,
    format: Format,
    failed: impl Fn(Error) -> Failure,
) -> Outcome {
    let (mut errors, mut printed) = (0, Ok(true));
    let result = instance.call_each(method, args.as_bytes(), &mut |item| {
        match item.and_then(parse) {
            Ok(value) => printed = output::item(format, &value),
            Err(error) if error.is_delivery() => return Err(error),
            Err(error) => {
                failed(error).report();
                errors += 1;
            }
        }
        if matches!(printed, Ok(true)) { Ok(()) } else { Err(Error::new("stdout is closed")) }
    });
    let is_read = printed?;
    match result {
        Ok(Some(json)) => output::data(format, &parse(&json).map_err(failed)?),
        Err(error) if is_read => Err(failed(error)),
        _ if errors == 0 => Ok(()),
        _ => Err(Failure::new(Exit::Failed, format_args!("{errors} of the stream's items failed"))),
    }
}

/// The registry has checked the value's depth against the host's own limit.
fn parse(json: &[u8]) -> plugin_core::Result<Value> {
    let mut json = serde_json::Deserializer::from_slice(json);
    json.disable_recursion_limit();
    Value::deserialize(&mut json)
        .and_then(|value| json.end().map(|()| value))
        .map_err(|error| Error::coded(code::ENCODING, format!("the result is not JSON: {error}")))
}
