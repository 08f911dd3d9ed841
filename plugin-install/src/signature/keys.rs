use std::fmt;
use std::path::Path;
use std::str::FromStr;

use plugin_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::SIGNATURE_BYTES;
use crate::files::{At, invalid, read_text};

/// A minisign public key. It is parsed from the key itself, or from the text of a `minisign.pub`.
///
/// ```
/// use plugin_install::PublicKey;
///
/// let key: PublicKey = "RWQf6LRCGA9i53mlYecO4IzT51TGPpvWucNSCh1CBM0QTaLn73Y7GFO3".parse()?;
/// assert_eq!(key.id(), "E7620F1842B4E81F");
/// # Ok::<(), plugin_core::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize, PartialEq, Eq)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(pub(super) minisign::PublicKey);

/// A minisign secret key, unlocked.
#[derive(Clone)]
pub struct SecretKey {
    pub(super) secret: minisign::SecretKey,
    public: PublicKey,
}

/// The line of a key's file that is not its comment.
fn key_line(text: &str) -> &str {
    text.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or_default()
}

fn read(path: &Path) -> Result<String> {
    read_text(path, SIGNATURE_BYTES)?
        .ok_or_else(|| invalid("there is no such file; `minisign -G` makes a pair of keys"))
}

/// minisign prints a key's number as a little-endian integer.
pub(super) fn id_of(number: &[u8]) -> String {
    number.iter().rev().map(|byte| format!("{byte:02X}")).collect()
}

impl PublicKey {
    /// Reads a `minisign.pub`.
    ///
    /// # Errors
    /// If it can't be read, or holds no public key.
    pub fn read(path: &Path) -> Result<Self> {
        read(path).and_then(|text| text.parse()).at(path)
    }

    /// The short name that minisign shows for it.
    pub fn id(&self) -> String {
        id_of(self.0.keynum())
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The text is not shown, since it may be a secret key.
        minisign::PublicKey::from_base64(key_line(text)).map(Self).map_err(|_| {
            invalid("it is not a minisign public key, which is the line of minisign.pub that starts with `RW`")
        })
    }
}

impl TryFrom<String> for PublicKey {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.0.to_base64()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_base64())
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({self})")
    }
}

impl SecretKey {
    /// Reads a `minisign.key`. `password` is called only if the key has one.
    ///
    /// # Errors
    /// If it can't be read or holds no secret key, or if the password is wrong.
    pub fn read(path: &Path, password: impl FnOnce() -> Result<String>) -> Result<Self> {
        let unlock = || {
            let text = read(path)?;
            if text.parse::<PublicKey>().is_ok() {
                return Err(invalid(
                    "it is a public key; give the secret one, which minisign calls minisign.key",
                ));
            }
            let malformed = |_| invalid("it is not a minisign secret key; `minisign -G` makes one");
            let bytes = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, key_line(&text))
                .unwrap_or_default();
            let mut secret = minisign::SecretKey::from_bytes(&bytes).map_err(malformed)?;
            if secret.is_encrypted() {
                let boxed = format!("untrusted comment:\n{}", key_line(&text)).into();
                secret = minisign::SecretKey::from_box(boxed, Some(password()?))
                    .map_err(|error| invalid(error.to_string().to_lowercase()))?;
            }
            Ok(Self {
                public: PublicKey(
                    minisign::PublicKey::from_secret_key(&secret).map_err(malformed)?,
                ),
                secret,
            })
        };
        unlock().at(path)
    }

    /// The key that verifies its signatures.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey").field("public", &self.public).finish_non_exhaustive()
    }
}
