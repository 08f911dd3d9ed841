//! `new`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use plugin_cli_kit::{Api, NewPlugin};
use plugin_core::code;

use crate::args::author::Language;
use crate::failure::{Exit, Failure, Outcome};
use crate::output::author::Started;
use crate::session::Session;
use crate::{console, output};

pub(super) fn run(
    session: &Session<'_>,
    folder: &Path,
    language: Language,
    interface_crate: Option<&str>,
) -> Outcome {
    let (api, program) =
        (Api::read(&super::interface(session, None)?.to_openrpc())?, &session.target.program);
    let whole = std::path::absolute(folder).unwrap_or_default();
    let name = &*whole.file_name().unwrap_or_default().to_string_lossy();
    let command = &program.command();
    let language = match language {
        Language::Rust => plugin_cli_kit::Language::Rust,
        Language::Python => plugin_cli_kit::Language::Python,
        Language::Go => plugin_cli_kit::Language::Go,
    };
    let plugin = NewPlugin {
        api: &api,
        name,
        command,
        interface_crate: interface_crate.or(program.interface_crate.as_deref()),
    };
    let files = plugin.files(language).map_err(|error| {
        if error.code() == Some(code::INVALID) { Failure::usage(error) } else { error.into() }
    })?;
    let files: Vec<_> = files.into_iter().map(|(path, text)| (folder.join(path), text)).collect();

    let existing: Vec<_> = files
        .iter()
        .filter(|(path, _)| path.symlink_metadata().is_ok())
        .map(|(path, _)| vec![path.display().to_string()])
        .collect();
    if !existing.is_empty() {
        return Err(Failure::new(Exit::Failed, "these files exist, so nothing was written")
            .rows(existing)
            .help("choose another name, or move them away"));
    }
    let dry_run = session.options.dry_run;
    for (path, text) in files.iter().filter(|_| !dry_run) {
        create(path, text).map_err(|error| {
            Failure::new(Exit::Failed, format_args!("can't write {}: {error}", path.display()))
                .help("choose another folder")
        })?;
    }
    if !api.is_typed() && language != plugin_cli_kit::Language::Rust {
        console::warning(format_args!(
            "the {} interface has no `schema`, so its values are plain JSON",
            api.kind()
        ));
    }
    let files = files.iter().map(|(path, _)| path.to_string_lossy().into()).collect();
    output::print(
        session.options.output,
        &Started {
            name,
            kind: api.kind(),
            folder: folder.to_string_lossy().into(),
            files,
            dry_run,
        },
    )
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(text.as_bytes())
}
