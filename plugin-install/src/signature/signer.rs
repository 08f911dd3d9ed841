use serde::{Deserialize, Serialize};

use super::PublicKey;

/// Who signed a package, and why that key was accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signer {
    pub(super) key: PublicKey,
    pub(super) basis: Basis,
}

/// From the weakest reason to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Basis {
    FirstSeen,
    /// It is one of its index's keys.
    Index,
    /// The user has named it for this package.
    Named,
}

impl Signer {
    /// The key that verified the signature.
    pub fn key(&self) -> &PublicKey {
        &self.key
    }

    /// Whether the user or the host required this key. If not, it was only the first one seen, and proves only that
    /// later versions come from the same signer.
    pub fn is_required(&self) -> bool {
        self.basis > Basis::FirstSeen
    }
}
