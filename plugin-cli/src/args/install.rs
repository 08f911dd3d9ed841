//! The commands and flags of the `install` feature.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use plugin_install::{Platform, PublicKey};

/// The key itself, or its file.
fn public_key(text: &str) -> Result<PublicKey, String> {
    let is_path = text.ends_with(".pub") || std::path::Path::new(text).exists();
    let key = if is_path { PublicKey::read(text.as_ref()) } else { text.parse() };
    key.map_err(|error| format!("{error:#}"))
}

/// The flag of each command that may install a module.
#[derive(Debug, Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Allow {
    /// Grant a module what it wants, such as `read:project`; or with `native`, let native code replace a module
    #[arg(long, value_name = "WORD")]
    pub(crate) allow: Vec<String>,
}

#[derive(Debug, Args)]
pub(crate) struct AddOptions {
    #[command(flatten)]
    pub(crate) allow: Allow,
    /// More to install
    #[arg(value_name = "SOURCE", conflicts_with_all = ["sha256", "archive"])]
    pub(crate) more: Vec<String>,
    /// With a manifest: a copy of its archive, in place of the download
    #[arg(long, value_name = "FILE", conflicts_with_all = ["sha256", "project"])]
    pub(crate) archive: Option<PathBuf>,
    /// The checksum of the file or URL
    #[arg(long, value_name = "HEX")]
    pub(crate) sha256: Option<String>,
    /// Require this signer: a minisign public key, or its file
    #[arg(long, value_name = "PUBLIC_KEY", value_parser = public_key)]
    pub(crate) key: Option<PublicKey>,
    /// Pick the build for this platform
    #[arg(long, value_name = "OS/ARCH")]
    pub(crate) platform: Option<Platform>,
    /// Declare it in plugins.toml, and install it for this project alone
    #[arg(long)]
    pub(crate) project: bool,
}

#[derive(Debug, Subcommand)]
pub(crate) enum InstallAction {
    /// Move plugins to their newest versions
    Upgrade {
        #[command(flatten)]
        allow: Allow,
        /// Only this one
        name: Option<String>,
        /// Require this signer: a minisign public key, or its file
        #[arg(long, value_name = "PUBLIC_KEY", value_parser = public_key, requires = "name")]
        key: Option<PublicKey>,
        /// Upgrade this project's lock, within what plugins.toml allows
        #[arg(long)]
        project: bool,
    },
    /// Go back to a plugin's previous version
    Rollback {
        #[command(flatten)]
        allow: Allow,
        /// The plugin's name
        name: String,
    },
    /// Find plugins in the indexes
    Search {
        /// Words of a name or description
        words: Vec<String>,
    },
    /// Manage the indexes that plugins come from
    #[command(subcommand)]
    Index(IndexAction),
    /// Install what plugins.toml and plugins.lock declare, for this project
    Sync {
        #[command(flatten)]
        allow: Allow,
        /// Fail if the lock would change
        #[arg(long)]
        locked: bool,
        /// Use no network
        #[arg(long)]
        offline: bool,
        /// Pick the builds for this platform
        #[arg(long, value_name = "OS/ARCH")]
        platform: Option<Platform>,
        /// Install the lock from a folder that `vendor` has filled, or from its URL
        #[arg(long, value_name = "DIR_OR_URL")]
        mirror: Option<String>,
    },
    /// Copy every build in the project's lock into a folder, for `sync --mirror`
    Vendor {
        /// The folder; it is made if need be
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Only the builds for this platform; repeatable
        #[arg(long, value_name = "OS/ARCH")]
        platform: Vec<Platform>,
    },
    /// Pack a built plugin, and push it to an OCI registry under its version's tag
    Push {
        /// The repository
        #[arg(value_name = "oci://HOST/REPO")]
        repository: String,
        #[command(flatten)]
        contents: Contents,
    },
    /// Keep `upgrade` from moving a plugin
    Pin {
        /// The plugin's name
        name: String,
    },
    /// Let `upgrade` move a plugin again
    Unpin {
        /// The plugin's name
        name: String,
    },
    /// Take over krew's indexes and plugins, with no download
    Import,
    /// Delete the plugins of projects that are gone
    Gc,
    /// Print shell lines that make each command run in the version that the current project has locked
    Env {
        /// The shell; by default that of $SHELL
        #[arg(long)]
        shell: Option<Shell>,
        /// What a shim runs: the command of this file name
        #[arg(long, value_name = "FILE", hide = true)]
        run: Option<String>,
        #[arg(last = true, hide = true, requires = "run")]
        words: Vec<std::ffi::OsString>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Shell {
    Sh,
    Bash,
    Zsh,
    Fish,
    #[value(alias = "pwsh")]
    Powershell,
}

#[derive(Debug, Subcommand)]
pub(crate) enum IndexAction {
    /// Trust an index in krew's format
    Add {
        /// Its name, which has no dot
        name: String,
        /// A git URL or a folder
        source: String,
        /// Require that one of these minisign public keys has signed each build; repeatable
        #[arg(long, value_name = "PUBLIC_KEY", value_parser = public_key)]
        key: Vec<PublicKey>,
    },
    /// List the indexes
    List,
    /// Forget an index
    Remove {
        /// Its name
        name: String,
    },
    /// Fetch git indexes again
    Update {
        /// Only this one
        name: Option<String>,
    },
    /// Pack a built plugin, and list it in an index's folder
    Publish(Publish),
}

#[derive(Debug, Args)]
pub(crate) struct Publish {
    /// The index's folder; it is made if need be
    pub(crate) folder: PathBuf,
    #[command(flatten)]
    pub(crate) contents: Contents,
    /// Where the archive will be uploaded; otherwise it is fetched with the index
    #[arg(long, value_name = "URL")]
    pub(crate) base_url: Option<String>,
}

/// What `index publish` and `push` pack.
#[derive(Debug, Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Contents {
    /// A library, an executable, a script or a command, or a folder that holds one
    pub(crate) file: PathBuf,
    /// Pack this file or folder too, such as a licence; repeatable
    #[arg(long, value_name = "FILE")]
    pub(crate) include: Vec<PathBuf>,
    /// The package's name and version, in place of the plugin's own
    #[arg(long, value_name = "NAME[@VERSION]")]
    pub(crate) package: Option<String>,
    /// The line that `search` shows, in place of the plugin's description
    #[arg(long, value_name = "TEXT")]
    pub(crate) summary: Option<String>,
    /// Sign it with this minisign secret key, whose password is asked for or is in PLUGCTL_KEY_PASSWORD
    #[arg(long, value_name = "KEYFILE")]
    pub(crate) sign: Option<PathBuf>,
    /// The platform that it was built for, if not this one
    #[arg(long, value_name = "OS/ARCH")]
    pub(crate) platform: Option<Platform>,
}
