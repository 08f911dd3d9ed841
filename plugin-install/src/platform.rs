use std::env::consts::{ARCH, OS};
use std::fmt;
use std::str::FromStr;

use plugin_core::{Error, Result, code};

/// A system and an architecture, named as Go and krew name them: `linux/amd64`, `darwin/arm64`.
///
/// ```
/// use plugin_install::Platform;
///
/// assert_eq!("macos/aarch64".parse::<Platform>()?.to_string(), "darwin/arm64");
/// # Ok::<(), plugin_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Platform {
    pub(crate) os: String,
    pub(crate) arch: String,
}

impl Platform {
    /// The platform that this program runs on.
    pub fn current() -> Self {
        let little = ARCH == "powerpc64" && cfg!(target_endian = "little");
        Self::new(OS, if little { "ppc64le" } else { ARCH })
    }

    /// The system, as Go names it.
    pub fn os(&self) -> &str {
        &self.os
    }

    /// The architecture, as Go names it.
    pub fn arch(&self) -> &str {
        &self.arch
    }

    /// Rust's names are taken too.
    fn new(os: &str, arch: &str) -> Self {
        let arch = match arch {
            "x86_64" => "amd64",
            "x86" => "386",
            "aarch64" => "arm64",
            "powerpc64" => "ppc64",
            "loongarch64" => "loong64",
            other => other,
        };
        Self { os: if os == "macos" { "darwin" } else { os }.into(), arch: arch.into() }
    }
}

impl FromStr for Platform {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        };
        let is_system = |word| ["linux", "darwin", "macos", "windows"].contains(&word);
        match text.split_once('/') {
            Some((os, arch)) if is_word(os) && is_word(arch) && !is_system(arch) => {
                Ok(Self::new(os, arch))
            }
            _ => {
                Err(Error::coded(code::INVALID, "write a platform as OS/ARCH, such as linux/amd64"))
            }
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.arch)
    }
}
