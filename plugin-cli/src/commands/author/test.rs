//! `test`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use plugin_cli_kit::{Api, Check, Tester, Verdict};
use plugin_core::{Delivery, Result};
use plugin_registry::Builder;

use crate::failure::{Exit, Failure, Outcome};
use crate::output::author::Tested;
use crate::session::Session;
use crate::{console, output};

/// Set in the second run of the command line, which loads the libraries.
const IN_CHILD: &str = "PLUGCTL_TEST_CHILD";

pub(super) fn run(session: &Session<'_>, path: &Path, config: Option<&str>) -> Outcome {
    let config = serde_json::from_str(config.unwrap_or("null"))
        .map_err(|error| Failure::usage(format_args!("`--config` is not JSON: {error}")))?;
    let builder = super::builder(session, "test")?;
    let files = plugin_files(&builder, path)?;
    if session.options.dry_run {
        console::note(format_args!("would run the code of {}", path.display()));
        let is_for_people = session.options.output == crate::args::Format::Table;
        return if is_for_people {
            Ok(())
        } else {
            output::print(session.options.output, &Tested(&[]))
        };
    }
    if env::var_os(IN_CHILD).is_none() {
        console::note(format_args!(
            "this runs the code of {}, and calls each method with made-up arguments",
            path.display()
        ));
        // A host may have passed words of its own to `Plugins::main`, and its command line then does something else.
        let is_own_line = env::args_os().any(|word| word == "test")
            && env::args_os().any(|word| word == path.as_os_str());
        if is_own_line && files.iter().any(|(_, delivery)| *delivery == Delivery::Library) {
            return in_child(path);
        }
    }
    let apis = builder
        .host_settings()
        .interfaces()
        .iter()
        .map(|it| Api::read(&it.to_openrpc()))
        .collect::<Result<_>>()?;
    let tester = Tester::new(builder, apis, config);
    let checks: Vec<Check> = files.iter().flat_map(|(file, _)| tester.test(file)).collect();
    output::print(session.options.output, &Tested(&checks))?;
    match checks.iter().filter(|check| check.verdict == Verdict::Failed).count() {
        0 => Ok(()),
        failed => Err(Failure::new(
            Exit::Failed,
            format_args!("{failed} of {} checks failed", checks.len()),
        )),
    }
}

/// The file, or those in the folder that hold plugins.
fn plugin_files(builder: &Builder, path: &Path) -> Outcome<Vec<(PathBuf, Delivery)>> {
    let is_folder = path.is_dir();
    let mut candidates = match fs::read_dir(path) {
        Ok(entries) => {
            entries.flatten().map(|entry| entry.path()).filter(|file| file.is_file()).collect()
        }
        Err(_) => vec![path.to_owned()],
    };
    candidates.sort();
    let mut files = Vec::new();
    for file in candidates {
        let entries = match builder.inspect(&file) {
            Err(problem) if !is_folder || file.to_string_lossy().ends_with(".plugin.toml") => {
                return Err(Failure::new(
                    Exit::Failed,
                    format_args!("{}: {}", file.display(), problem.cause()),
                )
                .help(problem.remedy()));
            }
            entries => entries.unwrap_or_default(),
        };
        files.extend(
            entries
                .first()
                .and_then(|entry| Some((entry.files().first()?.clone(), entry.delivery()))),
        );
    }
    files.sort_by(|a, b| a.0.cmp(&b.0));
    files.dedup();
    let none = || {
        Failure::new(
            Exit::NoMatch,
            format_args!("{} holds no plugin with a manifest", path.display()),
        )
        .help("if it is source, build it first")
    };
    Some(files).filter(|files| !files.is_empty()).ok_or_else(none)
}

/// A library that crashes takes its whole process along, so the same command line is run again.
fn in_child(path: &Path) -> Outcome {
    let status = env::current_exe().and_then(|program| {
        Command::new(program).args(env::args_os().skip(1)).env(IN_CHILD, "1").status()
    });
    match status.map_err(plugin_core::Error::from)? {
        status if status.success() => Ok(()),
        status if status.code() == Some(1) => Err(Failure::reported(Exit::Failed)),
        status => Err(Failure::new(
            Exit::Failed,
            format_args!("{} ended its host ({status})", path.display()),
        )
        .help("rule: a library never crashes or exits")),
    }
}
