//! Python: dataclasses and abstract classes, on `plugin_sdk`.

use std::collections::HashSet;

use serde_json::Value;

use super::{Files, NewPlugin, noted};
use crate::model::{Api, Definition, Field, Interface, Method, Shape, Tagging, Type, Variant};
use crate::text::{Code, Names, commas, doc_lines, quoted};

/// The keywords, and the names that the bindings need inside a class.
const RESERVED: &str = "and as assert async await break class continue def del elif else except finally for from \
    global if import in is lambda nonlocal not or pass raise return try while with yield \
    abc bindings builtins dataclasses mro sdk self";

struct Writer<'a> {
    api: &'a Api,
    code: Code,
    /// The names of fields and methods. One called `list` hides the built-in type from its class.
    members: HashSet<String>,
    /// What goes before a name from the bindings.
    prefix: &'a str,
}

/// The module `bindings.py`.
pub fn bindings(api: &Api) -> String {
    let mut writer = Writer::new(api, "");
    let in_variants: HashSet<_> =
        variants(api).filter(|it| writer.own_fields(it).is_some()).map(|it| &it.class).collect();
    let types = api.types.iter().filter(|(name, _)| !in_variants.contains(name));
    let aliases: Vec<_> = types
        .filter_map(|(name, definition)| {
            Some((name, definition, writer.definition(name, definition)?))
        })
        .collect();
    api.interfaces.iter().for_each(|interface| writer.interface(interface));
    for (at, (name, Definition { doc, shape }, value)) in aliases.into_iter().enumerate() {
        writer
            .code
            .line(format_args!("{}\n{name}: TypeAlias = {value}", if at == 0 { "\n" } else { "" }));
        writer
            .docstring("", noted(doc, if let Shape::Alias(ty) = shape { Some(ty) } else { None }));
    }
    let (kind, version) = (&api.interfaces[0].name, api.version());
    writer.with_imports(&format!(
        "The interface {kind} {version}. This file is generated, so do not edit it."
    ))
}

fn variants(api: &Api) -> impl Iterator<Item = &Variant> {
    api.types.values().flat_map(|definition| match &definition.shape {
        Shape::Enum(tagging, variants) if *tagging != Tagging::Untagged => &variants[..],
        _ => &[],
    })
}

/// The name in Python of each of these, and the decorator that says which differ from the names in a message.
fn renaming<'a>(indent: &str, wire: impl Iterator<Item = &'a String>) -> (Vec<String>, String) {
    let mut names = Names::without(RESERVED);
    let pairs: Vec<_> = wire.map(|wire| (names.snake(wire), wire)).collect();
    let changed = commas(
        pairs
            .iter()
            .filter(|(own, wire)| own != *wire)
            .map(|(own, wire)| format!("{own}={}", quoted(wire))),
    );
    let decorator =
        if changed.is_empty() { changed } else { format!("{indent}@sdk.renamed({changed})\n") };
    (pairs.into_iter().map(|(own, _)| own).collect(), decorator)
}

impl<'a> Writer<'a> {
    fn new(api: &'a Api, prefix: &'a str) -> Self {
        let fields = api.types.values().flat_map(|it| {
            if let Shape::Struct { fields, .. } = &it.shape { &fields[..] } else { &[] }
        });
        let methods = api.interfaces.iter().flat_map(|it| &it.methods).map(|it| &it.name);
        let members = fields
            .map(|it| &it.name)
            .chain(methods)
            .map(|name| Names::without("").snake(name))
            .collect();
        Self { api, code: Code::default(), members, prefix }
    }

    /// The whole file, with the imports that its code needs.
    fn with_imports(self, doc: &str) -> String {
        let (body, mut head) = (self.code.0, Code::default());
        let code: String = body.split("\"\"\"").step_by(2).collect();
        let words: HashSet<_> =
            code.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).collect();
        let uses = |module: &str| {
            words
                .iter()
                .any(|word| word.strip_prefix(module).is_some_and(|rest| rest.starts_with('.')))
        };
        head.line(format_args!("\"\"\"{doc}\"\"\"\n\nfrom __future__ import annotations\n"));
        let modules = ["abc", "builtins", "dataclasses", "enum", "unittest"]
            .into_iter()
            .filter(|it| uses(it));
        let mut standard: Vec<_> = modules.map(|module| format!("import {module}\n")).collect();
        for (module, names) in [
            ("collections.abc", "Iterable"),
            ("typing", "Any TypeAlias Union"),
            ("unittest.mock", "create_autospec"),
        ] {
            let used = commas(names.split(' ').filter(|name| words.contains(name)).map(Into::into));
            standard.extend((!used.is_empty()).then(|| format!("from {module} import {used}\n")));
        }
        if !standard.is_empty() {
            head.line(standard.concat());
        }
        for (module, line) in [
            ("bindings", "import bindings"),
            ("main", "import main"),
            ("sdk", "import plugin_sdk as sdk"),
        ] {
            uses(module).then(|| head.line(line));
        }
        head.0 + &body
    }

    fn builtin(&self, name: &str) -> String {
        format!("{}{name}", if self.members.contains(name) { "builtins." } else { "" })
    }

    fn hint(&self, ty: &Type) -> String {
        self.spell(ty, false)
    }

    /// An alias is evaluated at once, so with `is_alias` the names of other types are in quotes.
    fn spell(&self, ty: &Type, is_alias: bool) -> String {
        let inner = |ty| self.spell(ty, is_alias);
        match ty {
            Type::Any | Type::Uncovered(_) => "Any".into(),
            Type::Null => "None".into(),
            Type::Bool => self.builtin("bool"),
            Type::Integer { .. } => self.builtin("int"),
            Type::Float { .. } => self.builtin("float"),
            Type::Text { .. } => self.builtin("str"),
            Type::Bytes => self.builtin("bytes"),
            Type::List(item, _) => format!("{}[{}]", self.builtin("list"), inner(item)),
            Type::Map(key, item) => {
                format!("{}[{}, {}]", self.builtin("dict"), inner(key), inner(item))
            }
            Type::Optional(item) if is_alias => format!("Union[{}, None]", inner(item)),
            Type::Optional(item) if **item == Type::Null => "None".into(),
            Type::Optional(item) => format!("{} | None", inner(item)),
            Type::Stream(item) => format!("Iterable[{}]", inner(item)),
            Type::Handle(at) => format!("{}{}", self.prefix, self.api.interfaces[*at].name),
            Type::Named(name) if is_alias && self.is_alias(ty) => quoted(name),
            Type::Named(name) => format!("{}{name}", self.prefix),
        }
    }

    fn is_alias(&self, ty: &Type) -> bool {
        match self.api.shape(ty) {
            Some(Shape::Struct { .. }) => false,
            Some(Shape::Enum(tagging, variants)) => !tagging.is_plain(variants),
            _ => true,
        }
    }

    /// Returns whether there was anything to write.
    fn docstring(&mut self, indent: &str, lines: Vec<String>) -> bool {
        let escape = |line: &String| line.replace('\\', "\\\\").replace('"', "\\\"");
        let indented = |line: &String| {
            if line.is_empty() { "\n".into() } else { format!("{indent}{}\n", escape(line)) }
        };
        match &lines[..] {
            [] => {}
            [only] => self.code.line(format_args!("{indent}\"\"\"{}\"\"\"", escape(only))),
            [first, rest @ ..] => {
                let rest: String = rest.iter().map(indented).collect();
                self.code
                    .line(format_args!("{indent}\"\"\"{}\n{rest}{indent}\"\"\"", escape(first)));
            }
        }
        !lines.is_empty()
    }

    /// Writes a type's classes, and returns what its name stands for if that is no class.
    fn definition(&mut self, name: &str, Definition { doc, shape }: &Definition) -> Option<String> {
        let members: Vec<_> = match shape {
            Shape::Alias(ty) => return Some(self.spell(ty, true)),
            Shape::Tuple(items) => {
                return Some(format!(
                    "tuple[{}]",
                    commas(items.iter().map(|it| self.spell(it, true)))
                ));
            }
            Shape::Struct { fields, .. } => {
                self.dataclass("", name, doc, fields, true);
                return None;
            }
            Shape::Enum(tagging, variants) if tagging.is_plain(variants) => {
                self.code.line(format_args!("\n\nclass {name}(enum.Enum):"));
                self.docstring("    ", doc_lines(doc)).then(|| self.code.line(""));
                let mut names = Names::without("");
                for variant in variants {
                    self.code.line(format_args!(
                        "    {} = {}",
                        names.shouting(&variant.name),
                        quoted(&variant.name)
                    ));
                    self.docstring("    ", doc_lines(&variant.doc));
                }
                return None;
            }
            Shape::Enum(Tagging::Untagged, variants) => variants
                .iter()
                .map(|it| self.spell(it.payload.as_ref().unwrap_or(&Type::Null), true))
                .collect(),
            Shape::Enum(tagging, variants) => {
                variants.iter().map(|variant| self.variant(tagging, variant)).collect()
            }
        };
        let needs_union = members.iter().any(|it| it.starts_with('"') || it == "None");
        Some(if needs_union { format!("Union[{}]", commas(members)) } else { members.join(" | ") })
    }

    fn own_fields(&self, variant: &Variant) -> Option<&'a [Field]> {
        let own = variant
            .payload
            .as_ref()
            .filter(|ty| matches!(ty, Type::Named(name) if *name == variant.class));
        if let Shape::Struct { fields, .. } = self.api.shape(own?)? { Some(fields) } else { None }
    }

    fn variant(&mut self, tagging: &Tagging, variant: &Variant) -> String {
        let value = |ty: &Type| Field {
            name: "value".into(),
            doc: String::new(),
            ty: ty.clone(),
            is_required: true,
            default: None,
        };
        let (holds, fields) = match (self.own_fields(variant), &variant.payload) {
            (Some(fields), _) => ("fields", fields.into()),
            (None, Some(ty)) => ("value", vec![value(ty)]),
            (None, None) => ("nothing", Vec::new()),
        };
        let tags = match tagging {
            Tagging::Internal { tag } => format!(", tag={}", quoted(tag)),
            Tagging::Adjacent { tag, content } => {
                format!(", tag={}, content={}", quoted(tag), quoted(content))
            }
            _ => String::new(),
        };
        let decorator =
            format!("@sdk.variant({}, holds=\"{holds}\"{tags})\n", quoted(&variant.name));
        self.dataclass(&decorator, &variant.class, &variant.doc, &fields, holds == "fields");
        variant.class.clone()
    }

    fn dataclass(
        &mut self,
        decorator: &str,
        name: &str,
        doc: &str,
        fields: &[Field],
        by_keyword: bool,
    ) {
        let ((names, renamed), options) = (
            renaming("", fields.iter().map(|it| &it.name)),
            if by_keyword { "(kw_only=True)" } else { "" },
        );
        self.code.line(format_args!(
            "\n\n{decorator}{renamed}@dataclasses.dataclass{options}\nclass {name}:"
        ));
        match (self.docstring("    ", doc_lines(doc)), fields.is_empty()) {
            (true, false) => self.code.line(""),
            (false, true) => self.code.line("    pass"),
            _ => {}
        }
        for (name, field) in names.iter().zip(fields) {
            self.code.line(format_args!("    {name}: {}", self.annotation(field)));
            self.docstring("    ", noted(&field.doc, [&field.ty]));
        }
    }

    /// A field's type and its default. The SDK leaves out a `None` that is the default, so the host's own applies.
    fn annotation(&self, Field { ty, is_required, default, .. }: &Field) -> String {
        let (hint, resolved) = (self.hint(ty), self.api.resolve(ty));
        let is_nullable =
            matches!(resolved, Type::Optional(_) | Type::Any | Type::Uncovered(_) | Type::Null);
        let factory =
            |class| format!("{hint} = dataclasses.field(default_factory={})", self.builtin(class));
        match (
            if let Type::Optional(inner) = resolved { self.api.resolve(inner) } else { resolved },
            default,
        ) {
            _ if *is_required => hint,
            (Type::Bool, Some(Value::Bool(flag))) => {
                format!("{hint} = {}", if *flag { "True" } else { "False" })
            }
            (Type::Integer { .. } | Type::Float { .. }, Some(Value::Number(number))) => {
                format!("{hint} = {number}")
            }
            (Type::Text { .. }, Some(Value::String(text))) => format!("{hint} = {}", quoted(text)),
            (Type::List(..), Some(Value::Array(items))) if items.is_empty() => factory("list"),
            (Type::Map(..), Some(Value::Object(members))) if members.is_empty() => factory("dict"),
            (_, None | Some(Value::Null)) if is_nullable => format!("{hint} = None"),
            _ if is_nullable => hint,
            _ => format!("{hint} | None = None"),
        }
    }

    fn signature(&self, name: &str, method: &Method) -> String {
        let names = renaming("", method.args.iter().map(|it| &it.name)).0;
        let args = names.iter().zip(&method.args).map(|(name, arg)| {
            let is_nullable =
                arg.is_required || matches!(self.api.resolve(&arg.ty), Type::Optional(_));
            format!(", {name}: {}{}", self.hint(&arg.ty), if is_nullable { "" } else { " | None" })
        });
        format!(
            "    def {name}(self{}) -> {}:",
            args.collect::<String>(),
            self.hint(&method.result)
        )
    }

    fn interface(&mut self, Interface { kind, name, version, doc, methods, .. }: &Interface) {
        let (names, renamed) = renaming("", methods.iter().map(|it| &it.name));
        self.code.line(format_args!(
            "\n\n@sdk.interface({}, {})\n{renamed}class {name}(sdk.Object):",
            quoted(kind),
            quoted(version)
        ));
        self.docstring("    ", doc_lines(if doc.is_empty() { name } else { doc }));
        for (name, method) in names.iter().zip(methods) {
            let renamed = renaming("    ", method.args.iter().map(|it| &it.name)).1;
            let required = if method.has_default { "" } else { "    @abc.abstractmethod\n" };
            self.code.line(format_args!("\n{renamed}{required}{}", self.signature(name, method)));
            let error = method
                .error
                .iter()
                .map(|ty| format!("\n\nThe `data` of its error is a {}.", self.hint(ty)));
            let doc = method.doc.clone() + &error.collect::<String>();
            let has_doc = self.docstring(
                "        ",
                noted(&doc, method.args.iter().map(|it| &it.ty).chain([&method.result])),
            );
            if method.has_default {
                self.code.line("        raise sdk.Error(\"the host has a default for this\", code=\"plugin.unknown-method\")");
            } else if !has_doc {
                self.code.line("        ...");
            }
        }
    }

    /// The emptiest value of a type, if it has one.
    fn empty(&self, ty: &Type) -> Option<&'static str> {
        Some(match self.api.resolve(ty) {
            Type::Any | Type::Null | Type::Optional(_) => "None",
            Type::Bool => "False",
            ty @ (Type::Integer { .. } | Type::Float { .. }) if ty.range().contains(&0) => "0",
            Type::Text { is_plain: true } => "\"\"",
            Type::Bytes => "b\"\"",
            Type::List(_, 0) | Type::Stream(_) => "[]",
            Type::Map(..) => "{}",
            _ => return None,
        })
    }

    /// The body of a test that calls this method, if its arguments can be made up.
    fn test(&self, name: &str, method: &Method) -> Option<String> {
        let args = method.args.iter().map(|arg| match self.api.resolve(&arg.ty) {
            ty @ Type::Handle(_) => {
                Some(format!("create_autospec({}, instance=True)", self.hint(ty)))
            }
            ty => self.empty(ty).map(Into::into),
        });
        let call = format!("plugin.{name}({})", commas(args.collect::<Option<Vec<_>>>()?));
        Some(match (self.empty(&method.result), self.api.resolve(&method.result)) {
            (_, Type::Stream(_)) => {
                format!("result = {call}\n        self.assertEqual(list(result), [])")
            }
            (Some(empty), _) => {
                format!("result = {call}\n        self.assertEqual(result, {empty})")
            }
            (None, _) => format!("with self.assertRaises(sdk.Error):\n            {call}"),
        })
    }
}

pub(super) fn files(plugin: &NewPlugin<'_>) -> Files {
    let NewPlugin { api, name, command, .. } = *plugin;
    let (Interface { kind, name: base, version, methods, .. }, class) =
        (&api.interfaces[0], plugin.class("Any False Iterable None True"));
    let names = renaming("", methods.iter().map(|it| &it.name)).0;
    let required = names.iter().zip(methods).filter(|(_, method)| !method.has_default);

    let mut main = Writer::new(api, "bindings.");
    main.code.line(format_args!("\n\nclass {class}(bindings.{base}):\n    \"\"\"Its methods may be called from several threads at once.\"\"\""));
    for (name, method) in required.clone() {
        main.code.line(format_args!("\n{}", main.signature(name, method)));
        main.docstring("        ", doc_lines(&method.doc));
        let unwritten = format!("raise sdk.Error(\"`{name}` is not written yet\")");
        main.code.line(format_args!(
            "        {}",
            main.empty(&method.result).map_or(unwritten, |empty| format!("return {empty}"))
        ));
    }
    main.code.line(format_args!(
        "\n\nif __name__ == \"__main__\":\n    sdk.serve({{\"{name}\": {class}}})"
    ));

    let mut test = Writer::new(api, "bindings.");
    let body = required.clone().find_map(|(name, method)| test.test(name, method));
    let body = body.unwrap_or(format!("self.assertIsInstance(plugin, bindings.{base})"));
    test.code.line(format_args!("\n\nclass {class}Test(unittest.TestCase):\n    def test_it_answers(self):\n        plugin = main.{class}()\n        {body}"));

    let sidecar = format!(
        "name = \"{name}\"\nversion = \"0.1.0\"\nkind = {}\ninterface = {}\ncommand = [\"python3\", \"-B\", \"main.py\"]\n",
        quoted(kind),
        quoted(version)
    );
    let growing = format!(
        "When the interface grows, run `{command} schema {kind} --lang python > bindings.py`, and put its new version\nin `{name}.plugin.toml`. `plugin_sdk.py` needs Python 3.10, and nothing else."
    );
    vec![
        ("main.py".into(), main.with_imports(&format!("The plugin {name}."))),
        ("test_main.py".into(), test.with_imports("Run with `python3 -m unittest`.")),
        (format!("{name}.plugin.toml").into(), sidecar),
        ("bindings.py".into(), bindings(api)),
        ("plugin_sdk.py".into(), include_str!("../../sdk/python/plugin_sdk.py").into()),
        plugin.readme(
            "main.py",
            &format!("python3 -m unittest\n{command} test .\n{command} add ."),
            &growing,
        ),
    ]
}
