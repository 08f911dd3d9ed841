//! Archives, and an index in a sandbox that lists them.

use std::io::Write;

use serde_json::{Value, json};
use tar::EntryType;

use crate::Sandbox;
use crate::sha256;

/// One entry of a tar.
#[derive(Clone, Copy, Debug)]
pub enum Item<'a> {
    /// A name and contents. It is executable.
    File(&'a str, &'a [u8]),
    /// A name and a target.
    Symlink(&'a str, &'a str),
    /// A name and an earlier entry.
    HardLink(&'a str, &'a str),
    /// A name, a type and a size, with no contents.
    Header(&'a str, u8, u64),
}

/// A tar with these very names, however wrong.
pub fn tar(items: &[Item<'_>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for item in items {
        let (name, kind, target, body, size) = match *item {
            Item::File(name, body) => (name, b'0', "", body, body.len() as u64),
            Item::Symlink(name, target) => (name, b'2', target, &b""[..], 0),
            Item::HardLink(name, target) => (name, b'1', target, &b""[..], 0),
            Item::Header(name, kind, size) => (name, kind, "", &b""[..], size),
        };
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(EntryType::new(kind));
        header.set_mode(0o755);
        header.set_size(size);
        header.set_cksum();
        bytes.extend(header.as_bytes().iter().chain(body));
        bytes.resize(bytes.len().next_multiple_of(512), 0);
    }
    [bytes, vec![0; 1024]].concat()
}

/// The bytes, compressed.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

impl Sandbox {
    /// A sandbox whose `myapp` has the empty folder index `main`, in `index`.
    pub fn with_index() -> Self {
        let sandbox = Self::new();
        sandbox.place("index/plugins/_");
        sandbox.myapp("plugin index add main index").ok();
        sandbox
    }

    /// Lists `download` in `index` as the newest version of `name`, whose `bin` is `run`. `edit` may change
    /// the manifest.
    pub fn publish(
        &self,
        name: &str,
        version: &str,
        download: &[u8],
        edit: impl FnOnce(&mut Value),
    ) {
        let uri = format!(
            "file://{}",
            self.write(format!("downloads/{name}-{version}"), download).display()
        );
        let selector = json!({"matchExpressions": [{"key": "os", "operator": "In", "values": ["linux", "darwin"]}]});
        let mut manifest = json!({
            "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
            "kind": "Plugin",
            "metadata": {"name": name},
            "spec": {
                "version": format!("v{version}"),
                "shortDescription": "A test plugin",
                "platforms": [{"selector": selector, "uri": uri, "sha256": sha256(download), "bin": "run"}],
            },
        });
        edit(&mut manifest);
        self.write(format!("index/plugins/{name}.yaml"), manifest.to_string());
        self.write(format!("index/versions/{name}/v{version}.yaml"), manifest.to_string());
    }

    /// Publishes a command that prints its name and version, and returns its archive.
    pub fn publish_command(
        &self,
        name: &str,
        version: &str,
        edit: impl FnOnce(&mut Value),
    ) -> Vec<u8> {
        let archive = gzip(&tar(&[Item::File(
            "run",
            format!("#!/bin/sh\necho {name} {version}\n").as_bytes(),
        )]));
        self.publish(name, version, &archive, edit);
        archive
    }

    /// Commits `index`, which becomes a repository the first time. `flags` are `git commit`'s.
    pub fn commit_index(&self, flags: &str) {
        let commit = "git -c user.name=t -c user.email=t@example.com commit -qm t";
        self.sh(&format!("cd index; git init -q; git add .; {commit} {flags}"));
    }

    /// Checks that a line of `myapp plugin` fails with this cause, and leaves the home as it was.
    #[track_caller]
    pub fn assert_refused(&self, line: &str, code: i32, cause: &str) {
        let before = self.tree("home");
        self.myapp(&format!("plugin {line}")).exits(code).says(cause);
        assert_eq!(self.tree("home"), before, "{line}");
    }
}
