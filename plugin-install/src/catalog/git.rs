//! Fetching an index with the system's git.
//!
//! git brings the user's credentials and proxies. Whatever else in their environment or configuration would
//! change the files, or the messages that are read here, is overridden.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use plugin_core::{Error, Result};
use plugin_registry_input::{secrets_in, without_secrets};

use crate::files::{self, At};
use crate::process_tree;

/// How long git may run, in multiples of the time that a server may be silent. It has a time-out of its own
/// for HTTP alone, and none for connecting.
const LONGEST_RUN: u32 = 8;

const SETTINGS: [&str; 10] = [
    "protocol.ext.allow=never",
    "http.lowSpeedLimit=1",
    "clone.rejectShallow=false",
    "core.sharedRepository=false",
    // The files must have the bytes that were committed, or their checksums fail.
    "core.autocrlf=false",
    "core.eol=lf",
    "core.attributesFile=/dev/null",
    "core.sparseCheckout=false",
    // Neither the user's hooks nor a daemon has any business in this clone.
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
];

/// The variables that are about one repository. In a hook or an alias, they are set for the user's own.
/// Those for the configuration are not among them, since CI systems pass credentials that way.
const REPOSITORY_VARIABLES: [&str; 19] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DEFAULT_HASH",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_TEMPLATE_DIR",
    "GIT_WORK_TREE",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum History {
    /// Only the newest files.
    Drop,
    /// A bare repository.
    Keep,
}

/// Clones `source` to `into`, whose folder also takes a scratch file.
pub(super) fn clone(source: &str, into: &Path, stall: Duration, history: History) -> Result<()> {
    let log = &into.with_file_name("log");
    let clone = |options: &[&str]| {
        let mut git = command(stall);
        git.args(["clone", "--quiet", "--template="]).args(options).arg("--").arg(source).arg(into);
        run(git, log, stall.saturating_mul(LONGEST_RUN))
    };
    let mut complaint =
        clone(if history == History::Keep { &["--bare"] } else { &["--depth", "1"] })?;
    // A plain web server can't send a shallow clone.
    if history == History::Drop && complaint.as_ref().is_some_and(|text| text.contains("shallow")) {
        files::remove(into).at(into)?;
        complaint = clone(&[])?;
    }
    let Some(complaint) = complaint else { return files::remove(&into.join(".git")).at(into) };
    // A server may repeat a secret outside any URL.
    let complaint = secrets_in(source)
        .fold(without_secrets(&complaint).into_owned(), |text, secret| text.replace(secret, "***"));
    Err(Error::new(format!("git could not fetch {}: {complaint}", without_secrets(source))))
}

/// What git prints for a repository on this machine, if it succeeds.
pub(crate) fn output(repository: &Path, args: &[&std::ffi::OsStr]) -> Option<String> {
    let mut git = command(Duration::ZERO);
    let output =
        git.arg("--git-dir").arg(repository).args(args).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into())
}

fn command(stall: Duration) -> Command {
    let mut git = Command::new("git");
    let stall = format!("http.lowSpeedTime={}", stall.as_secs().max(1));
    let links = cfg!(unix).then_some("core.symlinks=true");
    git.args(
        SETTINGS.into_iter().chain([&*stall]).chain(links).flat_map(|setting| ["-c", setting]),
    );
    for name in REPOSITORY_VARIABLES {
        git.env_remove(name);
    }
    git.env("GIT_ATTR_NOSYSTEM", "1").env("LC_ALL", "C").env("LANGUAGE", "en");
    if !io::stdin().is_terminal() {
        git.env("GIT_TERMINAL_PROMPT", "0");
    }
    git
}

/// What git said, if it failed.
fn run(mut git: Command, log: &Path, timeout: Duration) -> Result<Option<String>> {
    git.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(log).at(log)?);
    let mut git = git.spawn().map_err(|error| {
        Error::new(format!("can't run git ({error}); install it, or use a folder as the index"))
    })?;
    let started = Instant::now();
    loop {
        match git.try_wait()? {
            Some(status) if status.success() => return Ok(None),
            Some(_) => {
                return Ok(Some(String::from_utf8_lossy(&fs::read(log).at(log)?).trim().into()));
            }
            None if started.elapsed() < timeout => std::thread::sleep(Duration::from_millis(5)),
            None => {
                process_tree::kill(&mut git)?;
                return Ok(Some(format!("it did not finish within {timeout:?}")));
            }
        }
    }
}
