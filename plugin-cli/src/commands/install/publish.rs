//! `index publish` and `push`.

use std::env;
use std::path::Path;

use plugin_core::{Error, Printable, Version, code};
use plugin_install::{Installer, Publication, SecretKey};
use plugin_registry_input::without_secrets;

use crate::args::install::{Contents, Publish};
use crate::failure::{Failure, Outcome};
use crate::output::packages::Published;
use crate::session::Session;
use crate::{console, output};

const PASSWORD: &str = "PLUGCTL_KEY_PASSWORD";

pub(super) fn run(session: &Session<'_>, installer: &Installer, args: Publish) -> Outcome {
    let what = args.base_url.iter().fold(publication(args.contents)?, Publication::with_base_url);
    let done = installer.publish(&args.folder, &what)?;
    show(session, &done)?;
    if let Some(archive) =
        done.archive().filter(|_| args.base_url.is_some() && !session.options.dry_run)
    {
        match without_secrets(done.build().uri()) {
            uri if uri.starts_with("oci://") => {
                console::note(format_args!("`push` the same files to {uri}"))
            }
            uri => console::note(format_args!("upload {} to {uri}", archive.display())),
        }
    }
    Ok(())
}

pub(super) fn push(
    session: &Session<'_>,
    installer: &Installer,
    repository: &str,
    contents: Contents,
) -> Outcome {
    if !repository.starts_with("oci://") {
        return Err(Failure::usage(
            "name the repository first, as oci://HOST/REPO, and then the plugin",
        ));
    }
    show(session, &installer.push(repository, &publication(contents)?)?)
}

fn publication(
    Contents { file, include, package, summary, sign, platform }: Contents,
) -> Outcome<Publication> {
    let key = sign.map(|path| SecretKey::read(&path, || password(&path))).transpose()?;
    let what = include.into_iter().fold(Publication::new(file), Publication::with_include);
    let (name, version) = name_and_version(package.as_deref().unwrap_or_default())?;
    let what = name.into_iter().fold(what, Publication::with_name);
    let what = version.into_iter().fold(what, Publication::with_version);
    let what = summary.into_iter().fold(what, Publication::with_summary);
    let what = platform.into_iter().fold(what, Publication::with_platform);
    Ok(key.into_iter().fold(what, Publication::with_secret_key))
}

/// Reads `NAME`, `NAME@VERSION` or `@VERSION`.
fn name_and_version(text: &str) -> plugin_core::Result<(Option<&str>, Option<Version>)> {
    let (name, version) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
    let parse = |text: &str| {
        text.strip_prefix('v').unwrap_or(text).parse().map_err(|error| {
            let message = format!("`--package` is `{text}`, not a version like v1.0.0: {error}");
            Error::coded(code::INVALID, message)
        })
    };
    Ok((Some(name).filter(|name| !name.is_empty()), version.map(parse).transpose()?))
}

/// There is no flag for it, since other users can read a command's arguments.
fn password(key: &Path) -> plugin_core::Result<String> {
    match env::var(PASSWORD) {
        Ok(password) => Ok(password),
        Err(env::VarError::NotUnicode(_)) => Err(Error::new(format!("{PASSWORD} is not UTF-8"))),
        Err(_) if console::can_ask() => {
            Ok(rpassword::prompt_password(format!("Password for {}: ", Printable(key.display())))?)
        }
        Err(_) => Err(Error::new(format!(
            "it has a password, and there is no terminal to ask on; put it in {PASSWORD}"
        ))),
    }
}

fn show(session: &Session<'_>, done: &plugin_install::Published) -> Outcome {
    let row = Published {
        name: done.name(),
        version: format!("v{}", done.version()),
        uri: without_secrets(done.build().uri()).into(),
        sha256: done.build().sha256(),
        bin: done.build().bin(),
        manifest: done.manifest().into(),
        archive: done.archive().map(|archive| archive.display().to_string()),
        action: if done.is_new() { "published" } else { "unchanged" },
        dry_run: session.options.dry_run,
    };
    output::print(session.options.output, &row)
}
