//! `index publish`.

use plugin_install::{__Publication, Installer};

use crate::args::install::Publish;
use crate::failure::Outcome;
use crate::output::packages::Published;
use crate::session::Session;
use crate::{console, output};

pub(super) fn run(session: &Session<'_>, installer: &Installer, args: Publish) -> Outcome {
    let Publish { folder: index, file, include: includes, package, summary, base_url, platform } =
        args;
    let what = __Publication { index, file, includes, package, summary, base_url, platform };
    let done = installer.__publish(&what)?;
    let dry_run = session.options.dry_run;
    let row = Published {
        name: &done.name,
        version: format!("v{}", done.version),
        uri: plugin_registry_input::without_secrets(done.build.uri()).into(),
        sha256: done.build.sha256(),
        bin: done.build.bin(),
        manifest: done.manifest.display().to_string(),
        archive: done.archive.display().to_string(),
        is_new: done.is_new,
        dry_run,
    };
    output::print(session.options.output, &row)?;
    if what.base_url.is_some() && !dry_run {
        console::note(format_args!("upload {} to {}", row.archive, row.uri));
    }
    Ok(())
}
