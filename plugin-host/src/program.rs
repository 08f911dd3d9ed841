//! Asking a host's own program what it has built in.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use plugin_core::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(30);

/// The first program on `PATH` with this name, or with the system's ending added to it. Relative entries of
/// `PATH` are passed over, and so is a folder of the shims that `env` writes.
pub fn locate(name: impl AsRef<std::ffi::OsStr>) -> Option<std::path::PathBuf> {
    plugin_registry_input::locate(name)
}

/// The first MiB that the command prints on stdout. This sets all three of its standard streams.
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
                    let message = format!("no answer within {TIMEOUT:?}");
                    return Err(io::Error::new(io::ErrorKind::TimedOut, message).into());
                }
            }
        };
        if status.success() {
            text(stdout)
        } else {
            Err(Error::new(format!("{status}: {}", text(stderr)?.trim())))
        }
    };
    run(command).map_err(|error| error.at(format_args!("`{}` failed", shown.trim_end())))
}

fn text(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(1 << 20).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
