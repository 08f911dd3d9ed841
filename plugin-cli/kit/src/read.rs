//! From an OpenRPC document to an [`Api`]. It knows the schemas that schemars writes for serde's shapes.

use std::collections::{BTreeMap, HashMap};

use heck::ToUpperCamelCase;
use percent_encoding::percent_decode_str;
use plugin_core::{Error, Result, Version, code};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::{Api, Definition, Field, Interface, Method, Shape, Tagging, Type, Variant};
use crate::text::Names;

/// What generated code uses itself, or a language has taken.
const RESERVED: &str = "Any False Iterable None True TypeAlias Union";

/// The document without its Rust types, whose spelling depends on the compiler.
pub fn without_rust(mut document: Value) -> Value {
    fn strip(interface: &mut Value) {
        let Some(interface) = interface.as_object_mut() else { return };
        interface.remove("x-rust");
        interface
            .get_mut("methods")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .for_each(strip);
        interface
            .get_mut("x-interfaces")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(Map::values_mut)
            .for_each(strip);
    }

    strip(&mut document);
    document
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> + Clone {
    value.as_object().map(Map::iter).into_iter().flatten()
}

struct Reader {
    names: Names,
    /// The name in code of each schema of the document's.
    renamed: HashMap<String, String>,
    kinds: Vec<String>,
    types: BTreeMap<String, Definition>,
}

impl Api {
    /// Reads what `plugin schema` prints.
    ///
    /// # Errors
    /// If it is no such document.
    pub fn read(document: &Value) -> Result<Self> {
        let (kind, schemas) = (&document["info"]["title"], &document["components"]["schemas"]);
        if !kind.is_string()
            || !document["methods"].is_array()
            || Version::parse(&text(&document["info"]["version"])).is_err()
        {
            return Err(Error::coded(
                code::INVALID,
                "it is not an interface's description: that has `methods`, and an `info` with a title and a version",
            ));
        }
        let others = members(&document["x-interfaces"])
            .map(|(_, other)| other)
            .filter(|other| other["info"]["title"] != *kind);
        let all: Vec<_> = [document].into_iter().chain(others).collect();
        let (mut names, kinds) = (
            Names::without(RESERVED),
            all.iter().map(|it| text(&it["info"]["title"])).collect::<Vec<_>>(),
        );
        let classes: Vec<_> = kinds.iter().map(|kind| names.pascal(kind)).collect();
        classes.iter().for_each(|class| _ = names.pascal(&format!("{class}Defaults")));
        let renamed =
            members(schemas).map(|(name, _)| (name.clone(), names.pascal(name))).collect();
        let mut reader = Reader { names, renamed, kinds, types: BTreeMap::new() };
        for (name, schema) in members(schemas) {
            let name = reader.renamed[name].clone();
            let shape = reader
                .shape(schema, &name)
                .unwrap_or_else(|| Shape::Alias(reader.ty(schema, &format!("{name}Item"))));
            reader.types.insert(name, Definition { doc: text(&schema["description"]), shape });
        }
        let interfaces = all
            .iter()
            .zip(classes)
            .map(|(interface, name)| reader.interface(interface, name))
            .collect();
        let services = list(&document["x-services"])
            .iter()
            .filter_map(|kind| reader.kinds.iter().position(|it| kind == it));
        let mut api = Self { interfaces, services: services.collect(), types: reader.types };
        api.break_circles();
        Ok(api)
    }

    /// A type that holds itself with no value in between, such as an alias of itself, could be followed for ever.
    fn break_circles(&mut self) {
        fn reaches<'a>(api: &'a Api, ty: &'a Type, goal: &str, seen: &mut Vec<&'a str>) -> bool {
            match ty {
                Type::Optional(inner) => reaches(api, inner, goal, seen),
                Type::Named(name) if seen.contains(&&**name) => name == goal,
                Type::Named(name) => {
                    seen.push(name);
                    match api.shape(ty) {
                        Some(Shape::Alias(inner)) => reaches(api, inner, goal, seen),
                        Some(Shape::Enum(Tagging::Untagged, variants)) => variants
                            .iter()
                            .flat_map(|it| &it.payload)
                            .any(|it| reaches(api, it, goal, seen)),
                        _ => false,
                    }
                }
                _ => false,
            }
        }

        for name in self.types.keys().cloned().collect::<Vec<_>>() {
            if reaches(self, &Type::Named(name.clone()), &name, &mut Vec::new()) {
                self.types.entry(name).and_modify(|definition| {
                    definition.shape = Shape::Alias(Type::Uncovered(Value::Null))
                });
            }
        }
    }
}

impl Reader {
    fn interface(&mut self, interface: &Value, name: String) -> Interface {
        let info = &interface["info"];
        Interface {
            kind: text(&info["title"]),
            name,
            version: text(&info["version"]),
            doc: text(&info["description"]),
            is_typed: interface["x-typed"] != false,
            methods: list(&interface["methods"]).iter().map(|method| self.method(method)).collect(),
            rust: Deserialize::deserialize(&interface["x-rust"]).unwrap_or_default(),
        }
    }

    fn method(&mut self, method: &Value) -> Method {
        let name = text(&method["name"]);
        let args = list(&method["params"]).iter().map(|param| {
            self.field(&name, &text(&param["name"]), &param["schema"], param["required"] == true)
        });
        Method {
            args: args.collect(),
            doc: text(&method["description"]),
            result: self.ty(&method["result"]["schema"], &format!("{name} result")),
            error: method
                .get("x-error")
                .map(|error| self.ty(&error["schema"], &format!("{name} error"))),
            has_default: method["x-default"] == true,
            rust: Deserialize::deserialize(&method["x-rust"]).unwrap_or_default(),
            name,
        }
    }

    fn field(&mut self, owner: &str, name: &str, schema: &Value, is_required: bool) -> Field {
        let (ty, default) =
            (self.ty(schema, &format!("{owner} {name}")), schema.get("default").cloned());
        Field { name: name.into(), doc: text(&schema["description"]), ty, is_required, default }
    }

    /// A struct, a tuple or an enum that is written out in place gets a name from `hint`.
    fn ty(&mut self, schema: &Value, hint: &str) -> Type {
        if let Some(inner) = without_null(schema) {
            return Type::Optional(Box::new(self.ty(&inner, hint)));
        } else if let Some(simple) = self.simple(schema, hint) {
            return simple;
        }
        let name = self.names.pascal(hint);
        self.define(schema, name)
    }

    fn define(&mut self, schema: &Value, name: String) -> Type {
        let Some(shape) = self.shape(schema, &name) else { return Type::Uncovered(schema.clone()) };
        self.types.insert(name.clone(), Definition { doc: text(&schema["description"]), shape });
        Type::Named(name)
    }

    fn simple(&mut self, schema: &Value, hint: &str) -> Option<Type> {
        let has = |keys: &str| keys.split(' ').any(|key| schema.get(key).is_some());
        let format = schema["format"].as_str().unwrap_or_default();
        let mut inner = |schema: &Value| Box::new(self.ty(schema, &format!("{hint} item")));
        Some(match schema["type"].as_str() {
            _ if schema["x-stream"] == true => Type::Stream(inner(&schema["items"])),
            _ if has("x-handle") => {
                Type::Handle(self.kinds.iter().position(|kind| schema["x-handle"] == **kind)?)
            }
            _ if has("enum const oneOf anyOf properties") => return None,
            _ if has("$ref") => {
                let name = percent_decode_str(schema["$ref"].as_str()?.rsplit('/').next()?)
                    .decode_utf8_lossy();
                Type::Named(self.renamed.get(&name.replace("~1", "/").replace("~0", "~"))?.clone())
            }
            _ if has("allOf") => {
                return <&[_; 1]>::try_from(list(&schema["allOf"]))
                    .ok()
                    .map(|[only]| self.ty(only, hint));
            }
            Some("null") => Type::Null,
            Some("boolean") => Type::Bool,
            Some("integer") => Type::Integer {
                is_signed: !format.starts_with('u'),
                bits: format.trim_start_matches(char::is_alphabetic).parse().unwrap_or(0),
                least: schema["minimum"].as_i64(),
            },
            Some("number") => Type::Float { bits: if format == "float" { 32 } else { 64 } },
            Some("string") if schema["contentEncoding"] == "base64" => Type::Bytes,
            Some("string") => Type::Text { is_plain: !has("format pattern minLength maxLength") },
            Some("array") if !schema["items"].is_array() => Type::List(
                inner(&schema["items"]),
                schema["minItems"].as_u64().unwrap_or(0) as usize,
            ),
            Some("object") => match members(&schema["patternProperties"]).collect::<Vec<_>>()[..] {
                [] if has("additionalProperties") && schema["additionalProperties"] != false => {
                    Type::Map(
                        Box::new(Type::Text { is_plain: !has("propertyNames") }),
                        inner(&schema["additionalProperties"]),
                    )
                }
                [(pattern, item)] => {
                    let is_number = pattern.trim_start_matches(['^', '-', '?']) == r"\d+$";
                    let number =
                        Type::Integer { is_signed: pattern.contains('-'), bits: 64, least: None };
                    Type::Map(
                        Box::new(if is_number { number } else { Type::Text { is_plain: false } }),
                        inner(item),
                    )
                }
                _ => return None,
            },
            None if !has("type not") && *schema != false => Type::Any,
            _ => return None,
        })
    }

    /// `None` for what is no struct, tuple or enum, and for a shape that is not covered.
    fn shape(&mut self, schema: &Value, name: &str) -> Option<Shape> {
        let has = |keys: &str| keys.split(' ').any(|key| schema.get(key).is_some());
        if has("x-handle x-stream") || without_null(schema).is_some() {
            return None;
        } else if has("oneOf anyOf enum const") {
            return (!has("properties allOf")).then(|| self.enumeration(schema, name))?;
        } else if schema["type"] == "array" && schema["items"].is_array() {
            let items = list(&schema["items"]).iter().enumerate();
            return Some(Shape::Tuple(
                items.map(|(at, item)| self.ty(item, &format!("{name} {at}"))).collect(),
            ));
        } else if schema["type"] != "object"
            || has("allOf patternProperties")
            || schema.get("additionalProperties").is_some_and(|it| *it != false)
        {
            return None;
        }
        // The names of the required fields are in the order of the source, and the properties are not.
        let (required, mut properties) =
            (list(&schema["required"]), members(&schema["properties"]).collect::<Vec<_>>());
        let place = |field: &String| required.iter().position(|it| it == field);
        properties.sort_by_cached_key(|(field, _)| place(field).unwrap_or(usize::MAX));
        let fields = properties
            .into_iter()
            .map(|(field, schema)| self.field(name, field, schema, place(field).is_some()));
        Some(Shape::Struct {
            fields: fields.collect(),
            is_closed: schema["additionalProperties"] == false,
        })
    }

    fn enumeration(&mut self, schema: &Value, name: &str) -> Option<Shape> {
        let cases =
            schema.get("oneOf").or(schema.get("anyOf")).map_or(std::slice::from_ref(schema), list);
        let (tagging, cases) = match schema.get("anyOf") {
            None => tagged(cases).or_else(|| {
                Some((
                    Tagging::External,
                    cases.iter().map(external).collect::<Option<Vec<_>>>()?.concat(),
                ))
            })?,
            Some(_) => (Tagging::Untagged, cases.iter().map(untagged).collect()),
        };
        let variants = cases.into_iter().map(|Case { name: variant, doc, payload }| {
            let class = self.names.pascal(&format!("{name} {variant}"));
            let payload = payload.map(|payload| {
                match payload["type"] == "object" && payload.get("properties").is_some() {
                    true => self.define(&payload, class.clone()),
                    false => self.ty(&payload, &format!("{class} value")),
                }
            });
            Variant { name: variant, class, doc, payload }
        });
        Some(Shape::Enum(tagging, variants.collect::<Vec<_>>()))
            .filter(|shape| !matches!(shape, Shape::Enum(_, none) if none.is_empty()))
    }
}

/// What is left of an `Option`'s schema without its `null`.
fn without_null(schema: &Value) -> Option<Value> {
    if let [inner, null] = list(&schema["anyOf"])
        && null["type"] == "null"
    {
        return Some(inner.clone());
    }
    let kinds: Vec<_> =
        list(&schema["type"]).iter().filter(|kind| *kind != "null").cloned().collect();
    if kinds.is_empty() || kinds.len() == list(&schema["type"]).len() {
        return None;
    }
    let mut inner = schema.clone();
    inner["type"] = if kinds.len() == 1 { kinds[0].clone() } else { kinds.into() };
    inner
        .get_mut("enum")
        .and_then(Value::as_array_mut)
        .into_iter()
        .for_each(|values| values.retain(|it| !it.is_null()));
    Some(inner)
}

/// A variant whose payload has not been read yet.
#[derive(Clone)]
struct Case {
    name: String,
    doc: String,
    payload: Option<Value>,
}

fn external(case: &Value) -> Option<Vec<Case>> {
    let (doc, names) = (
        text(&case["description"]),
        case.get("const").map_or(list(&case["enum"]), std::slice::from_ref),
    );
    match members(&case["properties"]).collect::<Vec<_>>()[..] {
        [(name, payload)] => {
            Some(vec![Case { name: name.clone(), doc, payload: Some(payload.clone()) }])
        }
        [] if !names.is_empty() => {
            let doc = if case.get("const").is_some() { doc } else { String::new() };
            names
                .iter()
                .map(|name| {
                    Some(Case { name: name.as_str()?.into(), doc: doc.clone(), payload: None })
                })
                .collect()
        }
        _ => None,
    }
}

/// The variants of an enum with an internal or an adjacent tag.
fn tagged(cases: &[Value]) -> Option<(Tagging, Vec<Case>)> {
    let is_tag =
        |name: &&String| cases.iter().all(|case| case["properties"][*name]["const"].is_string());
    let tag = members(&cases.first()?["properties"]).map(|(name, _)| name).find(is_tag)?.clone();
    let rest = cases
        .iter()
        .flat_map(|case| members(&case["properties"]).map(move |(name, _)| (name, case)))
        .filter(|(name, _)| **name != tag);
    let content = rest.clone().next().map(|(name, _)| name).filter(|content| {
        rest.clone().all(|(name, case)| {
            name == *content && list(&case["required"]).iter().any(|it| it == name)
        }) && cases.iter().all(|case| {
            case.get("allOf").is_none()
                && case.get("additionalProperties").is_none_or(|it| *it == false)
        })
    });
    let read = |case: &Value| {
        let mut rest = case.clone();
        rest["properties"]
            .as_object_mut()
            .into_iter()
            .for_each(|properties| _ = properties.remove(&tag));
        let payload = match (content, list(&case["allOf"]), members(&rest["properties"]).count()) {
            (Some(content), ..) => case["properties"].get(content).cloned(),
            (None, [inner], 0) => Some(inner.clone()),
            (None, [], 0) if !case["additionalProperties"].is_object() => None,
            _ => Some(rest),
        };
        Case {
            name: text(&case["properties"][&tag]["const"]),
            doc: text(&case["description"]),
            payload,
        }
    };
    let cases = cases.iter().map(read).collect();
    Some((
        content.cloned().map_or(Tagging::Internal { tag: tag.clone() }, |content| {
            Tagging::Adjacent { tag, content }
        }),
        cases,
    ))
}

/// An untagged variant's name is not in its schema, so it is named for what it holds.
fn untagged(case: &Value) -> Case {
    let target = case
        .get("$ref")
        .or(case["allOf"][0].get("$ref"))
        .and_then(Value::as_str)
        .and_then(|it| it.rsplit('/').next());
    let name = case["title"]
        .as_str()
        .or(target)
        .or(case["type"].as_str())
        .unwrap_or("other")
        .to_upper_camel_case();
    Case {
        name,
        doc: text(&case["description"]),
        payload: Some(case.clone()).filter(|_| case["type"] != "null"),
    }
}
