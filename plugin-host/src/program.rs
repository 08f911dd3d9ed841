//! Asking a host's own program what it has built in.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use plugin_core::{Error, Kind, PluginInfo, Problem, Result};

use crate::{Listed, Listing};

const TIMEOUT: Duration = Duration::from_secs(30);

/// The first regular file on `PATH` with this name, or with the system's ending added to it. Relative entries of
/// `PATH` are passed over.
pub fn locate(name: impl AsRef<std::ffi::OsStr>) -> Option<std::path::PathBuf> {
    plugin_registry_input::locate(name)
}

/// The first MiB that the command prints on stdout.
///
/// # Errors
/// If it fails, or takes more than 30 s.
pub fn ask(command: &mut Command) -> Result<String> {
    let shown = format!(
        "{} {}",
        command.get_program().display(),
        command.get_args().collect::<Vec<_>>().join(" ".as_ref()).display()
    );
    let run = |command: &mut Command| -> Result<String> {
        // Files never fill up, so nothing has to read them while the command runs.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut child = command
            .stdin(Stdio::null())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?)
            .spawn()?;
        let started = Instant::now();
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if started.elapsed() < TIMEOUT => thread::sleep(Duration::from_millis(2)),
                None => {
                    child.kill().and_then(|()| child.wait())?;
                    return Err(Error::new(format!("no answer within {TIMEOUT:?}")));
                }
            }
        };
        if status.success() {
            text(stdout)
        } else {
            Err(Error::new(format!("{status}: {}", text(stderr)?.trim())))
        }
    };
    run(command).map_err(|error| Error::new(format!("`{}` failed: {error}", shown.trim_end())))
}

fn text(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(1 << 20).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// The built-in commands that `list` gets from the program called `name`. The files on `PATH` are worth
/// listing even when it can't be asked.
pub fn builtins(
    name: &str,
    program: Option<&Path>,
    list: impl Fn(&Path) -> Result<Vec<(String, String)>>,
) -> Listing {
    let listed =
        program.ok_or_else(|| Error::new(format!("{name} is not on PATH"))).and_then(|program| {
            let builtin = |(command, about): (String, String)| {
                let info = PluginInfo::new(command, Kind::COMMAND.as_str())
                    .with_command(program.to_string_lossy());
                Listed::from(info.with_builtin(true)).with_detail("Description", about)
            };
            Ok(list(program)?.into_iter().map(builtin).collect())
        });
    listed.unwrap_or_else(|error| {
        let mut listing = Listing::default();
        let cause = format!("the built-in commands are not listed: {error}");
        listing.problems.push(Problem::warning(cause, format_args!("check that `{name}` runs")));
        listing
    })
}

/// A plan's precondition: it changes when one of the files does.
pub fn fingerprint(files: &[impl AsRef<Path>]) -> String {
    let stamp = |file: &Path| file.symlink_metadata().ok().map(|it| (it.len(), it.modified().ok()));
    format!("{:?}", files.iter().map(|file| stamp(file.as_ref())).collect::<Vec<_>>())
}
