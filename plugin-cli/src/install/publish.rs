//! `index publish`.

use std::path::PathBuf;

use clap::Args;
use plugin_install::{__Publication, Installer, Platform};
use serde::Serialize;

use crate::commands::Session;
use crate::failure::Outcome;
use crate::{console, output};

#[derive(Debug, Args)]
pub(crate) struct Publish {
    /// The index's folder; it is made if need be
    folder: PathBuf,
    /// A library, an executable, a script or a command, or a folder that holds one
    file: PathBuf,
    /// Pack this file or folder too, such as a licence; repeatable
    #[arg(long, value_name = "FILE")]
    include: Vec<PathBuf>,
    /// The package's name and version, in place of the plugin's own
    #[arg(long, value_name = "NAME[@VERSION]")]
    package: Option<String>,
    /// The line that `search` shows, in place of the plugin's description
    #[arg(long, value_name = "TEXT")]
    summary: Option<String>,
    /// Where the archive will be uploaded; otherwise it is fetched with the index
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The platform that it was built for, if not this one
    #[arg(long, value_name = "OS/ARCH")]
    platform: Option<Platform>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    version: String,
    uri: String,
    sha256: &'a str,
    bin: &'a str,
    manifest: String,
    archive: String,
}

pub(super) fn run(session: &Session<'_>, installer: &Installer, args: Publish) -> Outcome {
    let Publish { folder: index, file, include: includes, package, summary, base_url, platform } =
        args;
    let what = __Publication { index, file, includes, package, summary, base_url, platform };
    let done = installer.__publish(&what)?;
    let row = Row {
        name: &done.name,
        version: format!("v{}", done.version),
        uri: plugin_registry_input::without_secrets(done.build.uri()).into(),
        sha256: done.build.sha256(),
        bin: done.build.bin(),
        manifest: done.manifest.display().to_string(),
        archive: done.archive.display().to_string(),
    };
    let (label, dry_run) = (format!("{} {}", done.name, done.version), session.options.dry_run);
    output::result(session.options.output, &row, [row.name], || {
        output::lines([match (done.is_new, dry_run) {
            (false, _) => format!("{label} is already in {}", row.manifest),
            (true, false) => format!("published {label} in {}", row.manifest),
            (true, true) => format!("would publish {label} in {}", row.manifest),
        }])
    })?;
    if what.base_url.is_some() && !dry_run {
        console::note(format_args!("upload {} to {}", row.archive, row.uri));
    }
    Ok(())
}
