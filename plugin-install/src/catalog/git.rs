//! Fetching an index with the system's git, which knows the user's credentials and proxies.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use plugin_core::{Error, Result};

use crate::files::{self, At};

/// git has a time-out for HTTP alone, and none for connecting.
const STALLS: u32 = 8;

/// Clones `source` to `into`. `log` is a scratch file.
pub(super) fn clone(source: &str, into: &Path, log: &Path, stall: Duration) -> Result<()> {
    let mut said = run(source, into, log, stall, &["--depth", "1"])?;
    // A plain web server can't send a shallow clone.
    if said.as_ref().is_some_and(|said| said.contains("shallow")) {
        files::remove(into).at(into)?;
        said = run(source, into, log, stall, &[])?;
    }
    match said {
        None => files::remove(&into.join(".git")).at(into),
        Some(said) => Err(Error::new(format!("git could not fetch {source}: {said}"))),
    }
}

/// What git said, if it failed.
fn run(
    source: &str,
    into: &Path,
    log: &Path,
    stall: Duration,
    options: &[&str],
) -> Result<Option<String>> {
    let mut git = Command::new("git");
    git.args([
        "-c",
        "protocol.ext.allow=never",
        "-c",
        "core.sharedRepository=false",
        "-c",
        "http.lowSpeedLimit=1",
    ]);
    git.args(["-c", &format!("http.lowSpeedTime={}", stall.as_secs().max(1)), "clone", "--quiet"])
        .args(options);
    git.arg("--")
        .arg(source)
        .arg(into)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(log).at(log)?);
    // Inside a git hook these name the user's own repository.
    git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    if !io::stdin().is_terminal() {
        git.env("GIT_TERMINAL_PROMPT", "0");
    }
    let mut git = git.spawn().map_err(|error| {
        Error::new(format!("can't run git ({error}); install it, or use a folder as the index"))
    })?;
    let (started, patience) = (Instant::now(), stall.saturating_mul(STALLS));
    loop {
        match git.try_wait()? {
            Some(status) if status.success() => return Ok(None),
            Some(_) => {
                return Ok(Some(String::from_utf8_lossy(&fs::read(log).at(log)?).trim().into()));
            }
            None if started.elapsed() < patience => std::thread::sleep(Duration::from_millis(5)),
            None => {
                git.kill().and_then(|()| git.wait())?;
                return Ok(Some(format!("it did not finish within {patience:?}")));
            }
        }
    }
}
