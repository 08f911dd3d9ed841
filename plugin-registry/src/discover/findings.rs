//! What discovery gives: plain data about files, and the problems with them.

use std::ffi::OsString;
use std::path::PathBuf;

use plugin_core::{Delivery, Error, Manifest, Name, Problem, code};
use plugin_core_runtime::bridge::ManifestDetails;

use super::file::Stamp;
use crate::settings::Settings;

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) files: Vec<PluginFile>,
    pub(crate) problems: Vec<Problem>,
}

/// A file that holds plugins, with its script if it is a sidecar.
pub(crate) struct PluginFile {
    pub(crate) form: Form,
    /// What is run or opened.
    pub(crate) command: PathBuf,
    /// What was found in the folder.
    pub(crate) files: Vec<PathBuf>,
}

pub(crate) enum Form {
    Library(LibraryFile),
    Module(LibraryFile),
    Executable(ExecutableFile),
    /// A program with no manifest, and the name that a user types for it.
    Command(Name),
}

/// A shared library, or a module.
#[derive(Clone)]
pub(crate) struct LibraryFile {
    pub(crate) path: PathBuf,
    pub(crate) stamp: Stamp,
    pub(crate) manifest: Manifest,
}

#[derive(Clone)]
pub(crate) struct ExecutableFile {
    pub(crate) program: PathBuf,
    /// Whether `program` is the plugin's own file, and not an interpreter.
    pub(crate) is_own_program: bool,
    pub(crate) args: Vec<OsString>,
    pub(crate) manifest: Manifest,
}

/// Why a file gave no manifest.
pub(super) enum Fault {
    /// It can't be read as a program or library at all.
    Unreadable(Problem),
    /// It has a manifest that is of no use here.
    Unusable(Problem),
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        let (Fault::Unreadable(problem) | Fault::Unusable(problem)) = fault;
        problem
    }
}

pub(super) fn manifest_problem(error: &Error) -> Problem {
    match error.code() {
        Some(code::INCOMPATIBLE) => {
            Problem::new(error, "upgrade the host, or use a build of the plugin made for it")
        }
        _ => Problem::new(error, "correct the manifest, or reinstall the plugin"),
    }
}

/// Why this host does not open the library with this manifest, if it does not.
pub(crate) fn library_refusal(manifest: &Manifest, settings: &Settings) -> Option<Problem> {
    if cfg!(all(target_env = "musl", target_feature = "crt-static")) && !settings.any_platform {
        let cause = "this host is linked statically with musl, so it can't load libraries";
        return Some(Problem::new(
            cause,
            "use the plugin as a process, which `export_executable!` builds",
        ));
    }
    let cause = r#"it is built with `panic = "abort"`, so a panic in it would end the host"#;
    let remedy = r#"build it with `panic = "unwind"`, or as an executable plugin"#;
    (manifest.aborts_on_panic() && !settings.allow_abort).then(|| Problem::new(cause, remedy))
}

pub(super) fn manifest_warnings(manifest: &Manifest, settings: &Settings) -> Vec<Problem> {
    let mut warnings = Vec::new();
    if manifest.claims_builtin() {
        let cause = "its manifest claims to be built in, which only the host's own plugins are";
        warnings.push(Problem::warning(cause, "take the claim out of the manifest"));
    }
    if manifest.delivery() == Delivery::Library {
        warnings.extend(library_refusal(manifest, settings));
    }
    warnings
}
