//! Rust: a library crate on the interface's own, and a crate for each delivery.

use std::collections::{BTreeMap, BTreeSet};

use plugin_core::{Error, Result};

use super::rust_crates::Crates;
use super::{Files, NewPlugin};
use crate::model::{Interface, Method};
use crate::text::{Code, commas, doc_lines};

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final fn \
    for gen if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try \
    type typeof unsafe unsized use virtual where while yield";

/// The types that need no import.
const PRELUDE: [&str; 4] = ["Box", "Option", "String", "Vec"];

/// How the types start whose default value is the empty one.
const WITH_DEFAULT: [&str; 8] =
    ["()", "&str", "&[", "String", "Vec<", "Option<", "Stream<", "BTreeMap<"];

struct Writer<'a> {
    crates: &'a Crates,
    code: Code,
    /// The path of each name that is imported.
    imports: BTreeMap<String, String>,
}

fn identifier(name: &str) -> String {
    if KEYWORDS.split_whitespace().any(|word| word == name) {
        format!("r#{name}")
    } else {
        name.into()
    }
}

fn has_default(ty: &str) -> bool {
    let is_number = ty
        .strip_prefix(['u', 'i', 'f'])
        .is_some_and(|bits| bits == "size" || bits.parse::<u8>().is_ok());
    is_number || ty == "bool" || WITH_DEFAULT.iter().any(|start| ty.starts_with(start))
}

impl Writer<'_> {
    /// Turns what `type_name` gives into what a person would write, and imports what that needs.
    fn ty(&mut self, full: &str) -> String {
        let full = full
            .replace(", plugin_core::error::Error>", ">")
            .replace("core::result::Result", "plugin_core::Result");
        let is_path = |c: &char| c.is_alphanumeric() || "_:".contains(*c);
        let (chars, mut short) = (full.chars().collect::<Vec<_>>(), String::new());
        for piece in chars.chunk_by(|a, b| is_path(a) == is_path(b)).map(String::from_iter) {
            let name = piece.rsplit("::").next().unwrap_or_default();
            if name == piece || PRELUDE.contains(&name) && piece.starts_with(['a', 'c']) {
                short += name;
                continue;
            }
            let path = self.crates.public_path(&piece);
            short += if *self.imports.entry(name.into()).or_insert(path.clone()) == path {
                name
            } else {
                &path
            };
        }
        short
    }

    fn trait_name(&mut self, interface: &Interface) -> String {
        self.ty(interface.rust.r#trait.trim_start_matches("dyn "))
    }

    /// Whether its stub succeeds.
    fn succeeds(&mut self, method: &Method) -> bool {
        self.ty(&method.rust.result)
            .strip_prefix("Result<")
            .and_then(|it| it.strip_suffix('>')?.split(", ").next())
            .is_some_and(has_default)
    }

    fn implement(&mut self, interface: &Interface, class: &str) {
        let name = self.trait_name(interface);
        self.code.line(format_args!("\nimpl {name} for {class} {{"));
        for (at, method) in interface.methods.iter().filter(|it| !it.has_default).enumerate() {
            let args: String = method
                .args
                .iter()
                .zip(&method.rust.args)
                .map(|(arg, ty)| format!(", _{}: {}", arg.name, self.ty(ty)))
                .collect();
            let (result, keyword) =
                (self.ty(&method.rust.result), if method.rust.r#async { "async " } else { "" });
            let body = match self.succeeds(method) {
                true if result.starts_with("Result<()") => "Ok(())".into(),
                true => "Ok(Default::default())".into(),
                false => {
                    let conversion = if method.rust.result.ends_with(" plugin_core::error::Error>")
                    {
                        ""
                    } else {
                        ".into()"
                    };
                    format!(
                        "Err(plugin_core::Error::new(\"`{}` is not written yet\"){conversion})",
                        method.name
                    )
                }
            };
            (at > 0).then(|| self.code.line(""));
            doc_lines(&method.doc)
                .iter()
                .for_each(|line| self.code.line(format!("    // {line}").trim_end()));
            self.code.line(format_args!(
                "    {keyword}fn {}(&self{args}) -> {result} {{\n        {body}\n    }}",
                identifier(&method.name)
            ));
        }
        self.code.line("}");
    }

    /// The body of a test that calls this method, if its arguments can be made up. A handle gets a fake.
    fn test(&mut self, plugin: &NewPlugin<'_>, method: &Method) -> Option<String> {
        let mut fakes = BTreeMap::new();
        let args = method.rust.args.iter().map(|full| {
            let handled =
                plugin.api.interfaces.iter().find(|it| {
                    *full == format!("plugin_core::handle::Handle<{}>", it.rust.r#trait)
                });
            let Some(interface) = handled else {
                return has_default(&self.ty(full)).then(|| "Default::default()".into());
            };
            fakes.insert(format!("Fake{}", interface.name), interface);
            Some(format!("plugin_core::Handle::new(std::sync::Arc::new(Fake{}))", interface.name))
        });
        let args: String =
            args.collect::<Option<Vec<String>>>()?.iter().map(|arg| format!(", {arg}")).collect();
        let call = format!(
            "{}::{}(&plugin{args})",
            self.trait_name(&plugin.api.interfaces[0]),
            identifier(&method.name)
        );
        for (fake, interface) in fakes {
            self.code.line(format_args!("\nstruct {fake};"));
            self.implement(interface, &fake);
        }
        let call =
            if method.rust.r#async { format!("plugin_core::block_on({call})") } else { call };
        Some(format!(
            "let result = {call};\n    assert!(result.{}());",
            if self.succeeds(method) { "is_ok" } else { "is_err" }
        ))
    }

    fn finish(self, doc: &str, libraries: &mut BTreeSet<String>) -> String {
        let words: BTreeSet<_> =
            self.code.0.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let mut by_module = BTreeMap::<_, Vec<String>>::new();
        for (name, path) in self.imports.iter().filter(|(name, _)| words.contains(name.as_str())) {
            by_module
                .entry(path.rsplit_once("::").unwrap_or_default().0)
                .or_default()
                .push(name.clone());
        }
        libraries.extend(
            self.imports.values().filter_map(|path| path.split("::").next()).map(Into::into),
        );
        let uses = by_module.into_iter().map(|(module, names)| match &names[..] {
            [only] => format!("use {module}::{only};\n"),
            _ => format!("use {module}::{{{}}};\n", commas(names)),
        });
        format!("//! {doc}\n\n{}{}", uses.collect::<String>(), self.code.0)
    }
}

pub(super) fn files(plugin: &NewPlugin<'_>) -> Result<Files> {
    let NewPlugin { api, name, command, interface_crate } = *plugin;
    let interface = &api.interfaces[0];
    let unknown = || {
        Error::new(format!(
            "the host does not say where the crate with the {} trait is; give its folder, git URL or version with --interface-crate",
            interface.kind
        ))
    };
    let (package, location) =
        interface.rust.package.as_deref().zip(interface_crate).ok_or_else(unknown)?;
    let (crates, class) = (
        Crates::find(package, location)?,
        plugin.class("Box Default Error Handle Option Result Self Stream String Vec"),
    );
    let (own, mut libraries) =
        (format!("{}_plugin", name.replace('-', "_")), BTreeSet::from(["plugin_core".to_owned()]));
    let writer = || Writer { crates: &crates, code: Code::default(), imports: BTreeMap::new() };

    let mut main = writer();
    main.code.line("\n/// Its methods may be called from several threads at once.");
    main.code.line(format_args!("#[derive(Debug, Default, plugin_core::Plugin)]\n#[plugin(name = \"{name}\")]\npub struct {class};"));
    main.implement(interface, &class);
    let (base, path) = (
        main.trait_name(interface),
        crates.public_path(interface.rust.r#trait.trim_start_matches("dyn ")),
    );

    let mut test = writer();
    test.trait_name(interface);
    test.imports.insert(class.clone(), format!("{own}::{class}"));
    let body = interface
        .methods
        .iter()
        .filter(|it| !it.has_default)
        .find_map(|method| test.test(plugin, method));
    let body = body.unwrap_or(format!("let plugin: &dyn {base} = &plugin;\n    assert_eq!(size_of_val(plugin), 0, \"it starts with no state\");"));
    test.code.line(format_args!(
        "\n#[test]\nfn it_answers() {{\n    let plugin = {class};\n    {body}\n}}"
    ));

    let (main, test) = (
        main.finish(&format!("The plugin {name}."), &mut libraries),
        test.finish("A plugin is an ordinary type, so a test calls it directly.", &mut libraries),
    );
    let dependencies: Vec<_> =
        libraries.iter().filter_map(|library| crates.dependency(library)).collect();
    let inherited: String = dependencies
        .iter()
        .filter_map(|line| line.split_once(' '))
        .map(|(name, _)| format!("{name}.workspace = true\n"))
        .collect();
    let head = |package: &str| {
        format!("[package]\nname = \"{package}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n")
    };
    let delivery = |suffix: &str, target: String| {
        format!(
            "{}\n{target}\n\n[dependencies]\n{name}-plugin.path = \"..\"\n{inherited}",
            head(&format!("{name}-{suffix}"))
        )
    };
    let workspace = format!(
        "{}description = \"A {} plugin\"\n\n[dependencies]\n{inherited}\n[workspace]\nmembers = [\"executable\", \"library\"]\n\n[workspace.dependencies]\n{}\n",
        head(&format!("{name}-plugin")),
        interface.name,
        dependencies.join("\n")
    );
    let export = |line: &str, doc: &str| {
        format!("//! The plugin as {doc}.\n\nplugin_core::{line}!({own}::{class} as {path});\n")
    };
    let commands = format!(
        "cargo test\ncargo build --release --workspace\n{command} test target/release/{name}-executable\n{command} add target/release/{name}-executable"
    );
    let rest = format!(
        "That is the plugin as a process. The same build makes it as a shared library, from `library/`. For a module, which runs in\na sandbox on every platform, use `cargo build --release -p {name}-library --target wasm32-wasip1`."
    );
    Ok(vec![
        ("src/lib.rs".into(), main),
        ("tests/plugin.rs".into(), test),
        ("Cargo.toml".into(), workspace),
        (
            "library/Cargo.toml".into(),
            delivery("library", "[lib]\ncrate-type = [\"cdylib\"]".into()),
        ),
        (
            "library/src/lib.rs".into(),
            export("export_library", "a shared library, or as a WebAssembly module"),
        ),
        (
            "executable/Cargo.toml".into(),
            delivery("executable", String::new()).replace("\n\n\n", "\n"),
        ),
        ("executable/src/main.rs".into(), export("export_executable", "a process")),
        (".gitignore".into(), "/target\n".into()),
        plugin.readme("src/lib.rs", &commands, &rest),
    ])
}
