//! `<file stem>.plugin.toml`: the manifest of a script.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use plugin_core::{Manifest, Problem, code};
use plugin_core_runtime::bridge::ManifestDetails;
use plugin_core_wire::setup::PROTOCOL;
use plugin_registry_input::layout::fold_case;
use plugin_registry_input::{at_line, read_text, too_deep};
use serde_json::{Map, Value, json};

use super::file::{is_executable, is_module, sidecar_of};
use super::findings::{ExecutableFile, Form, PluginFile, manifest_problem, manifest_warnings};
use crate::limits::Limits;
use crate::settings::Settings;

/// Python 3 has no program called `python3` on Windows.
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

/// Where the parser itself stops.
const TOML_NESTING: usize = 80;

/// The keys that describe the process, and those that describe one plugin.
const FILE_KEYS: &str = "manifest protocol requires command plugins serial";
const PLUGIN_KEYS: &str = "name kind interface interface-version interface_version version description methods \
                           stateless deprecated needs before after wants config";
const METHOD_KEYS: &str = "name args optional";

/// The files of each folder that has been looked at, by the sidecar that each would have. A folder is read once,
/// however many sidecars it has.
#[derive(Default)]
pub(super) struct Scripts(HashMap<PathBuf, HashMap<PathBuf, Vec<PathBuf>>>);

impl Scripts {
    fn named_like(&mut self, sidecar: &Path, dir: &Path) -> Vec<PathBuf> {
        let by_sidecar = self.0.entry(dir.into()).or_insert_with(|| {
            let mut by_sidecar = HashMap::<_, Vec<_>>::new();
            for file in fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
            {
                sidecar_of(&file).into_iter().for_each(|it| {
                    by_sidecar.entry(fold_case(&it)).or_default().push(file.clone())
                });
            }
            by_sidecar
        });
        let mut named: Vec<_> = by_sidecar
            .get(&fold_case(sidecar))
            .into_iter()
            .flatten()
            .filter(|it| it.is_file() && !is_module(it))
            .cloned()
            .collect();
        named.sort();
        named
    }
}

fn malformed(cause: impl std::fmt::Display) -> Problem {
    Problem::new(
        cause,
        r#"write it as `name = "memory"`, `kind = "ObjectStore"`, `interface = "1.0.0"`"#,
    )
}

/// What a sidecar describes, and the warnings about it.
pub(super) fn read(
    path: &Path,
    settings: &Settings,
    scripts: &mut Scripts,
) -> Result<(PluginFile, Vec<Problem>), Problem> {
    let mut table = read_table(path, settings.limits())?;
    let ignored = ignored_keys(&table);
    let command = table.remove("command").map(words).transpose()?;

    // The plugin's fields stand at the top, unless the script holds several.
    let plugins = table.remove("plugins").unwrap_or_else(|| json!([table]));
    table.entry("manifest").or_insert(1.into());
    table.entry("protocol").or_insert(PROTOCOL.into());
    table.insert("plugins".into(), plugins);
    let manifest = Manifest::from_value(&table.into(), settings.limits().nesting).map_err(
        |error| match error.code() {
            Some(code::INVALID) => malformed(error),
            _ => manifest_problem(&error),
        },
    )?;
    let mut warnings = manifest_warnings(&manifest, settings);
    warnings.extend(ignored.into_iter().filter(|_| !manifest.claims_builtin()));

    // An installed script is a link to its sidecar, and stays beside the link's target.
    let mut start = |sidecar: &Path| Start::beside(sidecar, command.as_deref(), scripts);
    let target = path.canonicalize().ok().filter(|_| path.is_symlink());
    let Start { program, args, script } = match (start(path), target) {
        (Ok(here), _) if here.script.is_some() => here,
        (_, Some(target)) => start(&target)?,
        (here, None) => here?,
    };
    let own = script.iter().filter(|script| sidecar_of(script).as_deref() == Some(path));
    let files = [path.to_owned()].into_iter().chain(own.cloned()).collect();
    let is_own_program = script.as_ref() == Some(&program);
    let form = Form::Executable(ExecutableFile { program, is_own_program, args, manifest });
    Ok((PluginFile { form, command: script.unwrap_or_else(|| path.to_owned()), files }, warnings))
}

/// A warning for each key that has no effect where it stands.
fn ignored_keys(top: &Map<String, Value>) -> Vec<Problem> {
    fn tables<'a>(table: &'a Map<String, Value>, key: &str) -> Vec<&'a Map<String, Value>> {
        table
            .get(key)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_object)
            .collect()
    }

    let mut warnings = Vec::new();
    let mut check = |table: &Map<String, Value>, known: &str, (others, place): (&str, &str)| {
        let is_among = |keys: &str, key: &str| keys.split_whitespace().any(|known| known == key);
        for key in table.keys().filter(|key| !is_among(known, key)) {
            let remedy = match plugin_resolve::suggest(key, known.split_whitespace()).first() {
                _ if is_among(others, key) => format!("move it {place}"),
                Some(known) => format!("did you mean `{known}`?"),
                None => "take it out".into(),
            };
            warnings.push(Problem::warning(
                format!("the key `{key}` means nothing here, and is ignored"),
                remedy,
            ));
        }
    };
    let mut plugins = tables(top, "plugins");
    if top.contains_key("plugins") {
        check(top, FILE_KEYS, (PLUGIN_KEYS, "under `[[plugins]]`"));
        plugins.iter().for_each(|plugin| {
            check(plugin, PLUGIN_KEYS, (FILE_KEYS, "above the first `[[plugins]]`"))
        });
    } else {
        check(top, &format!("{FILE_KEYS} {PLUGIN_KEYS}"), ("", ""));
        plugins.push(top);
    }
    for method in plugins.into_iter().flat_map(|plugin| tables(plugin, "methods")) {
        check(method, METHOD_KEYS, (PLUGIN_KEYS, "above the methods"));
    }
    if top.get("serial").is_some_and(|serial| !serial.is_boolean()) {
        warnings.push(Problem::warning(
            "`serial` is not true or false, and is ignored",
            "write it with no quotes",
        ));
    }
    warnings
}

fn read_table(path: &Path, limits: &Limits) -> Result<Map<String, Value>, Problem> {
    let text = read_text(path, limits.manifest as u64).map_err(|error| match error.code() {
        Some(code::LIMIT) => manifest_problem(&error),
        Some(code::INVALID) => Problem::new(error, "correct the sidecar"),
        _ => Problem::new(format!("it can't be read: {error}"), "check its permissions"),
    })?;
    let text = text.unwrap_or_default();
    plugin_registry_input::check_toml_size(&text, limits.manifest as u64)
        .map_err(|error| manifest_problem(&error))?;
    toml::from_str(&text).map_err(|error| {
        let at_line = |message: &str| at_line(&text, error.span(), message);
        match error.message().contains("recurs") {
            true => {
                let deep = at_line(&too_deep(limits.nesting.min(TOML_NESTING)).to_string());
                manifest_problem(&deep.with_code(code::LIMIT))
            }
            false => malformed(at_line(error.message())),
        }
    })
}

fn words(command: Value) -> Result<Vec<String>, Problem> {
    let words = match command {
        Value::String(line) if !line.contains(['"', '\'']) => {
            line.split_whitespace().map(Into::into).collect()
        }
        other => serde_json::from_value::<Vec<String>>(other).unwrap_or_default(),
    };
    let remedy = r#"write a list, as in `command = ["python3", "memory.py"]`"#;
    if words.is_empty() {
        Err(Problem::new("`command` is not a list of words", remedy))
    } else {
        Ok(words)
    }
}

struct Start {
    program: PathBuf,
    args: Vec<OsString>,
    script: Option<PathBuf>,
}

impl Start {
    fn beside(
        sidecar: &Path,
        command: Option<&[String]>,
        scripts: &mut Scripts,
    ) -> Result<Self, Problem> {
        let dir = sidecar.parent().unwrap_or(sidecar);
        let Some([program, args @ ..]) = command else {
            let named = scripts.named_like(sidecar, dir);
            // Windows runs no script by its first line.
            if let [script] = &named[..]
                && cfg!(windows)
                && script.extension().is_some_and(|end| end.eq_ignore_ascii_case("py"))
            {
                return Ok(Self {
                    program: PYTHON.into(),
                    args: vec![script.into()],
                    script: Some(script.clone()),
                });
            }
            let script = only_script(&named)?;
            return Ok(Self { program: script.clone(), args: Vec::new(), script: Some(script) });
        };
        // The process runs in the host's folder, so files beside the sidecar need their full path.
        let beside = |word: &str| {
            Some(dir.join(word).components().collect::<PathBuf>()).filter(|file| file.is_file())
        };
        let own = beside(program).filter(|_| Path::new(program).is_relative());
        let files: Vec<_> =
            args.iter().map(|arg| beside(arg).filter(|_| arg.contains(['.', '/']))).collect();
        let in_folder = files.iter().flatten().find(|file| file.starts_with(dir));
        Ok(Self {
            script: own.clone().or(in_folder.cloned()),
            program: own.unwrap_or_else(|| match &**program {
                "python3" => PYTHON.into(),
                _ if program.contains('/') => dir.join(program),
                _ => program.into(),
            }),
            args: files
                .into_iter()
                .zip(args)
                .map(|(file, arg)| file.map_or(arg.into(), Into::into))
                .collect(),
        })
    }
}

fn only_script(named: &[PathBuf]) -> Result<PathBuf, Problem> {
    let runs = |file: &&PathBuf| fs::metadata(file).is_ok_and(|about| is_executable(file, &about));
    let name = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    match (&named.iter().filter(runs).collect::<Vec<_>>()[..], named.first()) {
        ([script], _) => Ok((*script).clone()),
        ([], None) => Err(Problem::new(
            "no script of that name is beside it",
            "add the script, or give `command`",
        )),
        ([], Some(script)) => Err(Problem::new(
            format!("{} is not executable", name(script)),
            "run `chmod +x` on it, or give `command`",
        )),
        ([a, b, ..], _) => Err(Problem::new(
            format!("both {} and {} fit it", name(a), name(b)),
            "say which with `command`",
        )),
    }
}
