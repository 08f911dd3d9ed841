//! Signatures in minisign's format: making them, checking them, and deciding whose a package must have.

mod claim;
mod keys;
mod signer;
mod trust;

pub(crate) use self::claim::{Claim, Signature};
pub use self::keys::{PublicKey, SecretKey};
pub use self::signer::Signer;
pub(crate) use self::trust::{Expectation, Trust};

/// The largest signature or key file.
pub(crate) const SIGNATURE_BYTES: u64 = 64 << 10;
