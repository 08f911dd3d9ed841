//! One interface, as the `info` and `methods` of an OpenRPC document.

use std::any::type_name;

use serde_json::{Value, json};

use crate::interface::Interface;
use crate::outline::{MethodOutline, Outline, Shape, Types};

pub(super) fn describe<T: Interface + ?Sized>(types: &mut Types) -> Value {
    let Outline { package, doc, is_typed, methods } = T::__outline(types);
    let methods = T::METHODS.iter().zip(methods).map(|(method, MethodOutline { doc, is_async, args, result })| {
        let param = |(name, shape): (&str, &Shape)| json!({"name": name, "required": method.requires(name), "schema": shape.schema});
        let mut described = json!({
            "name": method.name(),
            "description": unindent(doc),
            "paramStructure": "by-name",
            "params": method.args().zip(&args).map(param).collect::<Value>(),
            "result": {"name": "result", "schema": result.schema},
            "x-default": method.has_default(),
            "x-rust": {"async": is_async, "args": args.iter().map(|arg| arg.rust).collect::<Value>(), "result": result.rust},
        });
        if let Some(schema) = result.error {
            described["errors"] = json!([{"code": -32000, "message": "The method's own error, which `x-error` describes"}]);
            described["x-error"] = json!({"schema": schema});
        }
        described
    });
    json!({
        "info": {"title": T::KIND, "version": T::VERSION, "description": unindent(doc)},
        "methods": methods.collect::<Value>(),
        "x-typed": is_typed,
        "x-rust": {"package": package, "trait": type_name::<T>(), "local": T::LOCAL},
    })
}

/// A doc comment without the space after each `///`.
fn unindent(doc: &str) -> String {
    doc.lines()
        .map(|line| line.strip_prefix(' ').unwrap_or(line))
        .collect::<Vec<_>>()
        .join("\n")
        .trim()
        .into()
}
