//! Go: structs and interfaces, on the package `sdk`.

use std::collections::HashMap;

use serde_json::Value;

use super::{Files, NewPlugin, noted};
use crate::model::{Api, Definition, Field, Interface, Method, Shape, Tagging, Type, Variant};
use crate::text::{Code, Names, commas, doc_lines, quoted};

/// The keywords, and what the body of a method needs.
const RESERVED: &str = "break case chan const continue default defer else fallthrough for func go goto if import \
    interface map package range return select struct switch type var \
    any bool byte context ctx err error errors false float32 float64 int8 int16 int32 int64 json nil p result \
    sdk string true uint8 uint16 uint32 uint64";

/// The methods that a proxy, or the SDK, has a use for.
const RESERVED_METHODS: &str = "OnRelease Remote";

macro_rules! sdk {
    ($($file:literal)*) => { [$(($file, include_str!(concat!("../../sdk/go/", $file)))),*] };
}

const SDK: [(&str, &str); 11] = sdk!(
    "go.mod" "bindings.go" "decode.go" "encode.go" "error.go" "module.go" "objects.go" "plugin.go" "process.go" "stream.go" "build/main.go"
);

struct Writer<'a> {
    api: &'a Api,
    code: Code,
}

/// A line in columns, after its comment.
type Row = (Vec<String>, Vec<String>);

/// The file `bindings.go`.
pub fn bindings(api: &Api) -> String {
    let mut writer = Writer { api, code: Code::default() };
    api.interfaces.iter().enumerate().for_each(|(at, interface)| writer.interface(at, interface));
    api.types.iter().for_each(|(name, definition)| writer.definition(name, definition));
    writer.with_imports(&format!(
        "// Code generated from the interface {} {}. DO NOT EDIT.\n\n",
        api.interfaces[0].name,
        api.version()
    ))
}

/// A struct tag.
fn tag<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let text = pairs
        .into_iter()
        .map(|(key, value)| format!("{key}:{}", quoted(value)))
        .collect::<Vec<_>>()
        .join(" ");
    if text.contains('`') { quoted(&text) } else { format!("`{text}`") }
}

fn method_names(interface: &Interface) -> Vec<(String, &Method)> {
    let mut names = Names::without(RESERVED_METHODS);
    interface.methods.iter().map(|method| (names.pascal(&method.name), method)).collect()
}

fn arg_names(method: &Method) -> Vec<(String, &Field)> {
    let mut names = Names::without(RESERVED);
    method.args.iter().map(|arg| (names.camel(&arg.name), arg)).collect()
}

impl Writer<'_> {
    fn with_imports(self, head: &str) -> String {
        let body = self.code.0;
        let code = body
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .flat_map(|line| line.split('"').step_by(2));
        let code: Vec<_> = code
            .flat_map(|part| part.split(|c: char| !c.is_alphanumeric() && c != '.'))
            .filter_map(|word| word.split_once('.'))
            .collect();
        let group = |paths: &[&str]| {
            let used = paths.iter().filter(|path| {
                code.iter().any(|(package, _)| path.rsplit('/').next() == Some(package))
            });
            used.map(|path| format!("\t\"{path}\"\n")).collect::<String>()
        };
        let groups = [
            group(&["context", "encoding/json", "errors", "testing"]),
            group(&["plugin-registry/sdk"]),
        ];
        let imports = groups.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n");
        format!("{head}package main\n\nimport (\n{imports})\n{body}")
    }

    fn ty(&self, ty: &Type) -> String {
        match ty {
            Type::Any | Type::Uncovered(_) => "any".into(),
            Type::Null => "sdk.Null".into(),
            Type::Bool => "bool".into(),
            Type::Integer { bits: 65.., .. } => "json.Number".into(),
            Type::Integer { is_signed, bits, .. } => {
                format!(
                    "{}int{}",
                    if *is_signed { "" } else { "u" },
                    if [8, 16, 32].contains(bits) { *bits } else { 64 }
                )
            }
            Type::Float { bits } => format!("float{bits}"),
            Type::Text { .. } => "string".into(),
            Type::Bytes => "[]byte".into(),
            // Go takes `[]uint8` for bytes, which are sent in base64.
            Type::List(item, _) if self.ty(self.api.resolve(item)) == "uint8" => {
                "sdk.Numbers".into()
            }
            Type::List(item, _) => format!("[]{}", self.ty(item)),
            Type::Map(key, item) => format!("map[{}]{}", self.ty(key), self.ty(item)),
            Type::Optional(item) => format!("*{}", self.ty(item)),
            Type::Stream(item) => format!("sdk.Stream[{}]", self.ty(item)),
            Type::Handle(at) => self.api.interfaces[*at].name.clone(),
            Type::Named(name) => name.clone(),
        }
    }

    fn comment(&mut self, indent: &str, lines: &[String]) {
        lines.iter().for_each(|line| self.code.line(format!("{indent}// {line}").trim_end()));
    }

    /// Lines up the columns as gofmt does, which is within each run of lines that has no comment in it.
    fn rows(&mut self, rows: &[Row]) {
        for run in rows.chunk_by(|_, (comment, _)| comment.is_empty()) {
            let mut widths = HashMap::new();
            for (at, cell) in
                run.iter().flat_map(|(_, cells)| cells[..cells.len() - 1].iter().enumerate())
            {
                widths
                    .entry(at)
                    .and_modify(|width| *width = cell.len().max(*width))
                    .or_insert(cell.len());
            }
            for (comment, cells) in run {
                self.comment("\t", comment);
                let padded = cells
                    .iter()
                    .enumerate()
                    .map(|(at, cell)| format!("{cell:0$} ", widths.get(&at).copied().unwrap_or(0)));
                self.code.line(format_args!("\t{}", padded.collect::<String>().trim_end()));
            }
        }
    }

    fn definition(&mut self, name: &str, Definition { doc, shape }: &Definition) {
        self.code.line("");
        let rows: Vec<Row> = match shape {
            Shape::Alias(ty) => {
                self.comment("", &noted(doc, [ty]));
                // An alias can't refer to itself, and a type of its own would lose the methods of a stream.
                let is_alias = !matches!(ty, Type::List(..) | Type::Map(..));
                return self.code.line(format_args!(
                    "type {name} {}{}",
                    if is_alias { "= " } else { "" },
                    self.ty(ty)
                ));
            }
            Shape::Enum(tagging, variants) if tagging.is_plain(variants) => {
                self.comment("", &doc_lines(doc));
                self.code.line(format_args!("type {name} string\n\nconst ("));
                let row = |it: &Variant| {
                    (
                        doc_lines(&it.doc),
                        vec![it.class.clone(), format!("{name} = {}", quoted(&it.name))],
                    )
                };
                self.rows(&variants.iter().map(row).collect::<Vec<_>>());
                return self.code.line(")");
            }
            Shape::Struct { fields, .. } => {
                let mut names = Names::without("");
                fields.iter().map(|field| self.field(names.pascal(&field.name), field)).collect()
            }
            Shape::Tuple(items) => {
                let items = items
                    .iter()
                    .enumerate()
                    .map(|(at, item)| (noted("", [item]), vec![format!("V{at}"), self.ty(item)]));
                [(Vec::new(), vec!["_".into(), "sdk.Tuple".into()])]
                    .into_iter()
                    .chain(items)
                    .collect()
            }
            Shape::Enum(tagging, variants) => self.variants(tagging, variants),
        };
        let rule =
            if matches!(shape, Shape::Enum(..)) { "Exactly one of its fields is set." } else { "" };
        self.comment("", &doc_lines(&format!("{doc}\n\n{rule}")));
        self.code.line(format_args!("type {name} struct {{"));
        self.rows(&rows);
        self.code.line("}");
    }

    /// A field that may be absent is left out when it has its zero value. So it is a pointer, unless that zero is
    /// the default or can be sent.
    fn field(
        &self,
        name: String,
        Field { name: wire, doc, ty, is_required, default }: &Field,
    ) -> Row {
        let resolved = self.api.resolve(ty);
        let is_nullable = matches!(resolved, Type::Optional(_) | Type::Any | Type::Uncovered(_));
        let has_zero_default = match (resolved, default) {
            (Type::Bool, Some(flag)) => *flag == false,
            (Type::Integer { bits: ..=64, .. }, Some(number)) => *number == 0,
            (Type::Text { .. }, Some(text)) => *text == "",
            (Type::List(..), Some(Value::Array(items))) => items.is_empty(),
            (Type::Map(..), Some(Value::Object(members))) => members.is_empty(),
            _ => false,
        };
        let is_optional = !is_required && !is_nullable;
        let pointer = if is_optional && !has_zero_default { "*" } else { "" };
        let tag =
            tag([("wire", &**wire)].into_iter().chain(is_optional.then_some(("optional", "true"))));
        (noted(doc, [ty]), vec![name, format!("{pointer}{}", self.ty(ty)), tag])
    }

    fn variants(&self, tagging: &Tagging, variants: &[Variant]) -> Vec<Row> {
        let tagging = match tagging {
            Tagging::External => tag([("external", "true")]),
            Tagging::Internal { tag: name } => tag([("tag", &**name)]),
            Tagging::Adjacent { tag: name, content } => {
                tag([("tag", &**name), ("content", content)])
            }
            Tagging::Untagged => tag([("untagged", "true")]),
        };
        let mut names = Names::without("");
        let rows = variants.iter().map(|Variant { name, doc, payload, .. }| {
            let ty = payload.as_ref().map_or("bool".into(), |ty| format!("*{}", self.ty(ty)));
            (noted(doc, payload), vec![names.pascal(name), ty, tag([("wire", &**name)])])
        });
        [(Vec::new(), vec!["_".into(), "sdk.Enum".into(), tagging])]
            .into_iter()
            .chain(rows)
            .collect()
    }

    /// The type of a method's result, if it has one.
    fn result(&self, method: &Method) -> Option<String> {
        (*self.api.resolve(&method.result) != Type::Null).then(|| self.ty(&method.result))
    }

    fn signature(&self, name: &str, method: &Method) -> String {
        let args: String = arg_names(method)
            .iter()
            .map(|(name, arg)| format!(", {name} {}", self.ty(&arg.ty)))
            .collect();
        format!(
            "{name}(ctx context.Context{args}) {}",
            self.result(method).map_or("error".into(), |ty| format!("({ty}, error)"))
        )
    }

    /// The body of a method that only fails.
    fn failing(&self, method: &Method, error: &str) -> String {
        self.result(method).map_or(format!("\treturn {error}"), |ty| {
            format!("\tvar result {ty}\n\treturn result, {error}")
        })
    }

    fn interface(&mut self, at: usize, interface: &Interface) {
        let (Interface { kind, name, version, doc, .. }, methods) =
            (interface, method_names(interface));
        self.code.line("");
        self.comment("", &doc_lines(doc));
        self.code.line(format_args!("type {name} interface {{"));
        for (own, method) in &methods {
            let error: String = method
                .error
                .iter()
                .map(|ty| format!("\n\nThe Data of its error is a {}.", self.ty(ty)))
                .collect();
            self.comment(
                "\t",
                &noted(
                    &(method.doc.clone() + &error),
                    method.args.iter().map(|it| &it.ty).chain([&method.result]),
                ),
            );
            self.code.line(format_args!("\t{}", self.signature(own, method)));
        }
        self.code.line("}");
        if at == 0 || methods.iter().any(|(_, method)| method.has_default) {
            self.code.line(format_args!("\n// {name}Defaults leaves to the host each method that has a default body, now or later. Embed it."));
            self.code.line(format_args!("type {name}Defaults struct{{}}"));
        }
        for (own, method) in methods.iter().filter(|(_, method)| method.has_default) {
            let body = self.failing(method, "sdk.ErrUnknownMethod");
            self.code.line(format_args!(
                "\nfunc ({name}Defaults) {} {{\n{body}\n}}",
                self.signature(own, method)
            ));
        }
        self.code.line(format_args!("\ntype remote{name} struct{{ *sdk.Remote }}"));
        for (own, method) in &methods {
            let args = commas(
                arg_names(method)
                    .iter()
                    .map(|(name, arg)| format!("{}: &{name}", quoted(&arg.name))),
            );
            let call = self.result(method).map_or("Do".into(), |ty| format!("Call[{ty}]"));
            self.code
                .line(format_args!("\nfunc (p remote{name}) {} {{", self.signature(own, method)));
            self.code.line(format_args!(
                "\treturn sdk.{call}(ctx, p.Remote, {}, sdk.Args{{{args}}})\n}}",
                quoted(&method.name)
            ));
        }
        let proxy = format!("func(remote *sdk.Remote) {name} {{ return remote{name}{{remote}} }}");
        self.code.line(format_args!(
            "\nvar _ = sdk.Declare({}, {}, {proxy}, []sdk.Method{{",
            quoted(kind),
            quoted(version)
        ));
        for (own, method) in &methods {
            let args = commas(method.args.iter().map(|arg| quoted(&arg.name)));
            self.code.line(format_args!(
                "\t{{Name: {}, Func: {name}.{own}, Args: []string{{{args}}}}},",
                quoted(&method.name)
            ));
        }
        self.code.line("})");
    }

    /// The emptiest value of a type, if it has one.
    fn empty(&self, ty: &Type) -> Option<String> {
        Some(match self.api.resolve(ty) {
            Type::Any | Type::Optional(_) | Type::Bytes | Type::List(_, 0) | Type::Map(..) => {
                "nil".into()
            }
            Type::Bool => "false".into(),
            ty @ (Type::Integer { bits: ..=64, .. } | Type::Float { .. })
                if ty.range().contains(&0) =>
            {
                "0".into()
            }
            Type::Text { is_plain: true } => "\"\"".into(),
            Type::Stream(item) => format!("sdk.StreamOf[{}]()", self.ty(item)),
            _ => return None,
        })
    }

    /// What a stub returns, unless it has to fail.
    fn stub(&self, method: &Method) -> Option<String> {
        self.result(method)
            .map_or(Some("nil".into()), |_| Some(self.empty(&method.result)? + ", nil"))
    }
}

pub(super) fn files(plugin: &NewPlugin<'_>) -> Files {
    let NewPlugin { api, name, command, .. } = *plugin;
    let (Interface { kind, name: base, .. }, class) =
        (&api.interfaces[0], format!("my{}", plugin.class("")));
    let required: Vec<_> = method_names(&api.interfaces[0])
        .into_iter()
        .filter(|(_, method)| !method.has_default)
        .collect();

    let mut main = Writer { api, code: Code::default() };
    main.code.line(format_args!("\n// Its methods may be called from several goroutines at once.\ntype {class} struct{{ {base}Defaults }}"));
    for (own, method) in &required {
        main.code.line("");
        main.comment("", &doc_lines(&method.doc));
        let unwritten = main.failing(method, &format!("errors.New(\"{own} is not written yet\")"));
        let body = main.stub(method).map_or(unwritten, |values| format!("\treturn {values}"));
        main.code
            .line(format_args!("func (p *{class}) {} {{\n{body}\n}}", main.signature(own, method)));
    }
    main.code.line(format_args!(
        "\nfunc init() {{\n\tinfo := sdk.Info{{Name: \"{name}\", Version: \"0.1.0\"}}"
    ));
    main.code.line(format_args!("\tsdk.Register(info, func(*sdk.Setup) ({base}, error) {{ return &{class}{{}}, nil }})\n}}\n\nfunc main() {{ sdk.Serve() }}"));

    let mut test = Writer { api, code: Code::default() };
    let body = required.first().map_or(format!("if _, ok := any(&{class}{{}}).({base}); !ok {{\n\t\tt.Fatal(\"it is no {base}\")"), |(own, method)| {
        let args: String = method.args.iter().map(|arg| format!(", {}", test.empty(&arg.ty).unwrap_or(format!("*new({})", test.ty(&arg.ty))))).collect();
        let (results, fails) = (test.result(method).map_or("err", |_| "_, err"), test.stub(method).map_or("==", |_| "!="));
        format!("plugin := &{class}{{}}\n\tif {results} := plugin.{own}(t.Context(){args}); err {fails} nil {{\n\t\tt.Fatalf(\"the error is %v\", err)")
    });
    test.code.line(format_args!("\nfunc TestItAnswers(t *testing.T) {{\n\t{body}\n\t}}\n}}"));

    let commands = format!(
        "go test\ngo run plugin-registry/sdk/build\n{command} test dist/{name}\n{command} add dist/{name}"
    );
    let rest = format!(
        "The build also makes `dist/{name}.wasm`, which runs in a sandbox on every platform.\nWhen the interface grows, run `{command} schema {kind} --lang go > bindings.go`."
    );
    let module = format!(
        "module example.com/{name}\n\ngo 1.24\n\nrequire plugin-registry/sdk v0.0.0\n\nreplace plugin-registry/sdk => ./sdk\n"
    );
    let own = [
        ("main.go".into(), main.with_imports(&format!("// The plugin {name}.\n"))),
        ("main_test.go".into(), test.with_imports("")),
        ("bindings.go".into(), bindings(api)),
        ("go.mod".into(), module),
        (".gitignore".into(), "/dist\n".into()),
        plugin.readme("main.go", &commands, &rest),
    ];
    own.into_iter()
        .chain(SDK.map(|(file, text)| (format!("sdk/{file}").into(), text.into())))
        .collect()
}
