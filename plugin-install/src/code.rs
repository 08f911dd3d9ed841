//! The error codes of installing, beside [those of any registry](plugin_core::code).

/// A download does not have the checksum that was asked for.
pub const CHECKSUM: &str = "install.checksum";
/// A download failed.
pub const NETWORK: &str = "install.network";
/// A build lacks the signature that it must have, or has a wrong one.
pub const SIGNATURE: &str = "install.signature";
/// The `plugins.toml` names another host.
pub const OTHER_HOST: &str = "install.other-host";
