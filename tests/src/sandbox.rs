use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{Ran, Run, binary, root};
use sha2::{Digest, Sha256};

/// A scratch folder that is also the home and current folder of what runs in it. Its `bin` leads `PATH`.
#[derive(Debug)]
pub struct Sandbox {
    _dir: TempDir,
    root: PathBuf,
}

impl Default for Sandbox {
    fn default() -> Self {
        let dir = TempDir::new().unwrap();
        Self { root: dir.path().canonicalize().unwrap(), _dir: dir }
    }
}

impl Sandbox {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// The full path of `name`.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(name).components().collect()
    }

    /// The full path of `name`, with its folder made.
    pub fn place(&self, name: impl AsRef<Path>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// Writes a file.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.place(name);
        fs::write(&path, contents).unwrap();
        path
    }

    /// Reads a file.
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes an executable shell script.
    pub fn script(&self, name: impl AsRef<Path>, body: &str) -> PathBuf {
        self.chmod(self.write(name, format!("#!/bin/sh\n{body}\n")), 0o755)
    }

    /// Copies a file in.
    pub fn copy(&self, from: impl AsRef<Path>, name: &str) -> PathBuf {
        let path = self.place(name);
        fs::copy(from, &path).unwrap();
        path
    }

    /// Makes a symbolic link.
    pub fn link(&self, target: impl AsRef<Path>, name: &str) -> PathBuf {
        let path = self.place(name);
        std::os::unix::fs::symlink(target, &path).unwrap();
        path
    }

    /// Sets a mode.
    pub fn chmod(&self, name: impl AsRef<Path>, mode: u32) -> PathBuf {
        let path = self.path(name);
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        path
    }

    /// Compiles `tests/fixtures/c/library.c` with this manifest and these arguments.
    pub fn c_library(
        &self,
        name: &str,
        manifest: Option<serde_json::Value>,
        args: &[&str],
    ) -> PathBuf {
        let path = self.place(name);
        let manifest = manifest.map(|manifest| {
            format!("-DMANIFEST={}", serde_json::Value::from(manifest.to_string()))
        });
        let mut cc = Command::new("cc");
        cc.current_dir(root())
            .args(["-shared", "-fPIC", "-Idocs", "tests/fixtures/c/library.c", "-o"])
            .arg(&path);
        cc.args(manifest).args(args).run().ok();
        path
    }

    /// A command that sees nothing of the user's own plugins.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        // Tests that run in a shell's background ignore SIGINT, and so would the command. A handler is not inherited.
        static HANDLER: std::sync::Once = std::sync::Once::new();
        HANDLER.call_once(|| ctrlc::set_handler(|| std::process::exit(130)).unwrap());
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.root).env("HOME", &self.root);
        command
            .env("PLUGCTL_HOME", self.path("home"))
            .env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display()));
        command
    }

    /// Runs `plugctl` with the words of `line`.
    pub fn plugctl(&self, line: &str) -> Ran {
        self.command(binary("plugctl")).args(line.split_whitespace()).run()
    }

    /// Runs one of the workspace's programs on a terminal, and types `answer`.
    pub fn on_terminal(&self, answer: &str, program: &str, line: &str) -> Ran {
        let typed =
            format!("echo {answer} | script -qec '{} {line}' /dev/null", binary(program).display());
        self.command("sh").env("TERM", "xterm").args(["-c", &typed]).run()
    }

    /// Runs a line of shell, which must succeed.
    #[track_caller]
    pub fn sh(&self, line: &str) -> Ran {
        self.command("sh").args(["-ec", line]).run().ok()
    }

    /// Every file and link under `dir`, with its mode and its checksum or target.
    pub fn tree(&self, dir: impl AsRef<Path>) -> Vec<String> {
        let (root, mut lines) = (self.path(dir), Vec::new());
        let mut open = vec![root.clone()];
        while let Some(dir) = open.pop() {
            for path in fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path()) {
                let (about, name) =
                    (path.symlink_metadata().unwrap(), path.strip_prefix(&root).unwrap().display());
                match fs::read_link(&path) {
                    Ok(target) => lines.push(format!("{name} -> {}", target.display())),
                    Err(_) if about.is_dir() => open.push(path),
                    Err(_) => lines.push(format!(
                        "{name} {:o} {}",
                        about.permissions().mode(),
                        sha256(&fs::read(&path).unwrap())
                    )),
                }
            }
        }
        lines.sort();
        lines
    }

    /// Runs the example linter with the words of `line`.
    pub fn lintr(&self, line: &str) -> Ran {
        self.command(binary("lintr")).args(line.split_whitespace()).run()
    }

    /// Runs the example host with the words of `line`.
    pub fn myapp(&self, line: &str) -> Ran {
        self.command(binary("myapp")).args(line.split_whitespace()).run()
    }
}

/// Their checksum.
pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
