use plugin_core_runtime::bridge::ManifestDetails;
use plugin_core_wire::abi::ABI;
use plugin_core_wire::module::MODULE_ABI;
use plugin_core_wire::setup::{PROTOCOL, with_key};
use plugin_core_wire::{NESTING, too_deep};
use serde::Deserialize;
use serde_json::Value;

use crate::{Delivery, Encoding, Error, Result, Spec, code};

/// The list of plugins in a library, an executable or a module, as `docs/reference/manifest.md` defines it.
///
/// ```
/// use plugin_core::{Delivery, Manifest};
///
/// let manifest = Manifest::parse(br#"{"manifest": 1, "abi": 1, "plugins": [
///     {"name": "example.io/memory", "kind": "ObjectStore", "interface": "1.0.0"}
/// ]}"#)?;
/// assert_eq!(manifest.delivery(), Delivery::Library);
/// assert_eq!(manifest.plugins()[0].name().as_str(), "example.io/memory");
/// # Ok::<(), plugin_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    delivery: Delivery,
    encoding: Encoding,
    aborts: bool,
    binds: bool,
    serial: Option<bool>,
    features: Vec<String>,
    claims_builtin: bool,
    plugins: Vec<Spec>,
}

const FORMAT: u64 = 1;
/// Where the parser itself stops.
const JSON_NESTING: usize = 127;
const BOM: &[u8] = b"\xef\xbb\xbf";

fn invalid(message: impl std::fmt::Display) -> Error {
    Error::coded(code::INVALID, format!("the manifest is malformed: {message}"))
}

impl Manifest {
    /// Reads the contents of a manifest section.
    ///
    /// # Errors
    /// If it is malformed, or asks for a format, ABI, protocol or feature that this release lacks.
    pub fn parse(section: &[u8]) -> Result<Self> {
        Self::parse_with_nesting(section, NESTING)
    }

    /// [`Delivery::Library`], [`Delivery::Executable`] or [`Delivery::Wasm`].
    pub fn delivery(&self) -> Delivery {
        self.delivery
    }

    /// The fastest encoding that the file accepts.
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// The plugins in the file.
    pub fn plugins(&self) -> &[Spec] {
        &self.plugins
    }
}

impl ManifestDetails for Manifest {
    type Error = Error;

    fn parse_with_nesting(section: &[u8], nesting: usize) -> Result<Self> {
        let malformed = |error: serde_json::Error| match error.to_string().contains("recursion") {
            true => too_deep(nesting.min(JSON_NESTING)).into(),
            false => invalid(error),
        };
        // C ends a string with NUL, and linkers pad with it.
        let mut documents = Vec::new();
        for part in section.split(|&byte| byte == 0) {
            let part = part.strip_prefix(BOM).unwrap_or(part);
            for document in serde_json::Deserializer::from_slice(part).into_iter::<Value>() {
                documents.push(document.map_err(malformed)?);
            }
        }
        // A binary that links a plugin library's crate carries that manifest beside its own.
        if documents.iter().any(|document| document.get("protocol").is_some()) {
            documents.retain(|document| document.get("protocol").is_some());
        }
        match documents.as_slice() {
            [document] => Self::from_value(document, nesting),
            [] => Err(invalid("it is empty")),
            _ => Err(invalid("there are several; list every plugin in one export line")),
        }
    }

    fn from_value(document: &Value, nesting: usize) -> Result<Self> {
        if depth(document) > nesting {
            return Err(too_deep(nesting).into());
        }
        // The versions come first: a later format may give the other fields another shape.
        check_version(document, "manifest", "manifest format", FORMAT)?;
        let delivery = if document.get("protocol").is_some() {
            check_version(document, "protocol", "protocol", PROTOCOL.into())?;
            Delivery::Executable
        } else if document.get("module").is_some() && document.get("abi").is_none() {
            check_version(document, "module", "module ABI", MODULE_ABI.into())?;
            Delivery::Wasm
        } else {
            check_version(document, "abi", "ABI", ABI.into())?;
            Delivery::Library
        };
        if let Some(feature) = list(document, "requires")?.first() {
            let message = format!("it requires {feature}, which this host lacks");
            return Err(Error::coded(code::INCOMPATIBLE, message));
        }
        let entries = list(document, "plugins")?;
        if entries.is_empty() {
            return Err(invalid("`plugins` lists no plugin"));
        }
        let plugins = entries.iter().map(read_plugin).collect::<Result<_>>()?;
        let packs = delivery != Delivery::Executable
            && list(document, "encodings")?.iter().any(|encoding| encoding == "msgpack");
        Ok(Self {
            delivery,
            encoding: if packs { Encoding::MessagePack } else { Encoding::Json },
            aborts: document.get("panic").is_some_and(|strategy| strategy == "abort"),
            binds: document.get("binds").is_some_and(|binds| binds == true),
            // Release 0.1 knew neither of these two fields, so one of another shape is passed over.
            serial: document.get("serial").and_then(Value::as_bool),
            features: document
                .get("features")
                .and_then(|it| Vec::deserialize(it).ok())
                .unwrap_or_default(),
            claims_builtin: entries.iter().chain([document]).any(claims_builtin),
            plugins,
        })
    }

    fn aborts_on_panic(&self) -> bool {
        self.aborts
    }

    fn claims_builtin(&self) -> bool {
        self.claims_builtin
    }

    fn binds_itself(&self) -> bool {
        self.binds
    }

    fn is_serial(&self) -> Option<bool> {
        self.serial
    }

    fn has_feature(&self, name: &str) -> bool {
        self.features.iter().any(|feature| feature == name)
    }
}

/// Keeping track of keys takes time, so only an entry that is at fault is read that way.
fn read_plugin(entry: &Value) -> Result<Spec> {
    Spec::deserialize(entry).or_else(|_| serde_path_to_error::deserialize(entry)).map_err(|error| {
        match entry["name"].as_str() {
            Some(name) => invalid(format_args!("{}, in the plugin `{name}`", with_key(&error))),
            None => invalid(with_key(&error)),
        }
    })
}

fn check_version(document: &Value, field: &str, what: &str, ours: u64) -> Result<()> {
    match document.get(field).and_then(Value::as_u64) {
        None => Err(invalid(format_args!("it needs `\"{field}\": {ours}`"))),
        Some(theirs) if theirs == ours => Ok(()),
        Some(theirs) => Err(Error::coded(
            code::INCOMPATIBLE,
            format!("it uses {what} version {theirs}, and this host knows version {ours}"),
        )),
    }
}

fn list<'a>(document: &'a Value, field: &str) -> Result<&'a [Value]> {
    match document.get(field) {
        None | Some(Value::Null) => Ok(&[]),
        Some(Value::Array(items)) => Ok(items),
        Some(_) => Err(invalid(format_args!("`{field}` must be a list"))),
    }
}

fn claims_builtin(object: &Value) -> bool {
    let is_claim = |key: &str| key.replace(['_', '-'], "").eq_ignore_ascii_case("builtin");
    object.as_object().into_iter().flatten().any(|(key, value)| value == true && is_claim(key))
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
