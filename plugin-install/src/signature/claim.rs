//! One signature, and what its signed comment says that the build is.

use std::fmt;
use std::fs::File;
use std::path::Path;

use minisign::SignatureBox;
use plugin_core::{Error, Result, Version};

use super::keys::id_of;
use super::{PublicKey, SecretKey};
use crate::files::At;

/// What a build is, or is offered as. A part that is not known is not compared.
pub(crate) struct Claim<'a> {
    pub(crate) name: &'a str,
    pub(crate) version: Option<&'a Version>,
    /// `OS/ARCH`. In a signature, either part may be `*`, `a|b`, or `!a` for all but that.
    pub(crate) platform: String,
}

impl fmt::Display for Claim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "name={}", self.name)?;
        self.version.iter().try_for_each(|version| write!(f, " version={version}"))?;
        write!(f, " platform={}", self.platform)
    }
}

pub(super) fn refusal(message: impl fmt::Display) -> Error {
    Error::coded(crate::code::SIGNATURE, message)
}

fn takes(pattern: &str, platform: &str) -> bool {
    let fits = |(pattern, value): (&str, &str)| match pattern.strip_prefix('!') {
        Some(refused) => refused.split('!').all(|it| it != value),
        None => pattern == "*" || pattern.split('|').any(|it| it == value),
    };
    pattern == platform
        || pattern.matches('/').count() == 1
            && pattern.split('/').zip(platform.split('/')).all(fits)
}

pub(crate) struct Signature(SignatureBox);

impl SecretKey {
    /// The text of a `.minisig` file.
    pub(crate) fn sign(&self, file: &Path, claim: &Claim<'_>) -> Result<String> {
        let (contents, key) = (File::open(file).at(file)?, self.public_key());
        let signed = minisign::sign(
            Some(&key.0),
            &self.secret,
            contents,
            Some(&claim.to_string()),
            Some(&format!("signature from {key}")),
        );
        Ok(signed.map_err(Error::wrap)?.into_string())
    }
}

impl Signature {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        SignatureBox::from_string(text.trim_start()).map(Self).map_err(|error| {
            refusal(format_args!("its signature is malformed ({error}); tell its publisher"))
        })
    }

    pub(crate) fn is_by(&self, key: &PublicKey) -> bool {
        self.0.keynum() == key.0.keynum()
    }

    /// The key that ends its untrusted comment. minisign's own format names a key only by its number.
    pub(crate) fn own_key(&self) -> Option<PublicKey> {
        self.0
            .untrusted_comment()
            .ok()?
            .split_whitespace()
            .last()?
            .parse()
            .ok()
            .filter(|key| self.is_by(key))
    }

    /// The signer, for a message.
    pub(crate) fn signer(&self) -> String {
        self.own_key().map_or_else(
            || format!("the key with the ID {}", id_of(self.0.keynum())),
            |key| key.to_string(),
        )
    }

    pub(crate) fn verify(&self, key: &PublicKey, file: &Path) -> Result<()> {
        minisign::verify(&key.0, &self.0, File::open(file).at(file)?, true, false, false).map_err(|error| {
            refusal(format_args!("its signature does not fit it ({}); the file or the signature has changed: tell its publisher", error.to_string().to_lowercase()))
        })
    }

    /// Holds the signed comment to what the build is `offered` as. Unless a claim `is_needed`, the comment may make
    /// none, like minisign's default one.
    pub(crate) fn check(&self, offered: &Claim<'_>, is_needed: bool) -> Result<()> {
        let comment = self.0.trusted_comment().unwrap_or_default();
        let field = |name: &str| {
            comment.split_whitespace().find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
        };
        let (Some(name), Some(version), Some(platform)) =
            (field("name"), field("version"), field("platform"))
        else {
            let message = format!(
                "its signature does not say what was signed; its publisher must sign with `minisign -S -t '{offered}'`"
            );
            return if is_needed { Err(refusal(message)) } else { Ok(()) };
        };
        let is_version = |offered: &Version| {
            crate::catalog::parse_version("", version).is_ok_and(|signed| signed == *offered)
        };
        let other = match () {
            () if !offered.name.is_empty() && name != offered.name => "name",
            () if !offered.version.is_none_or(is_version) => "version",
            () if !takes(platform, &offered.platform) => "platform",
            () => return Ok(()),
        };
        Err(refusal(format_args!(
            "its signature is for another {other}: it signs `{name}` {version} for {platform}; tell its publisher"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::takes;

    #[test]
    fn a_signed_platform_takes_only_its_own() {
        for (pattern, taken, refused) in [
            ("linux/amd64", "linux/amd64", "linux/arm64"),
            ("!windows/*", "darwin/arm64", "windows/amd64"),
            ("linux|darwin/*", "darwin/arm64", "freebsd/amd64"),
            ("*/arm64", "linux/arm64", "linux/arm"),
        ] {
            assert!(takes(pattern, taken) && !takes(pattern, refused), "{pattern}");
        }
        assert!(!takes("linux", "linux/amd64") && !takes("", "linux/amd64"));
    }
}
