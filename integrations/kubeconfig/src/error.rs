//! kube's errors, in a user's words and without their secrets.

use std::error::Error as _;

use kube::client::AuthError;
use plugin_core::Error;

/// What rustls calls each fault that Go's TLS has no trouble with, and what the user can do.
const TLS_CAUSES: [(&str, &str); 6] = [
    (
        "UnsupportedCertVersion",
        "the server's certificate is X.509 version 1, which this program's TLS does not take; issue one of version 3",
    ),
    (
        "CaUsedAsEndEntity",
        "the server's certificate is marked as a certificate authority's, which this program's TLS does not take; issue it one with CA:FALSE",
    ),
    (
        "UnsupportedSignatureAlgorithm",
        "a certificate is signed in a way that this program's TLS does not take; use SHA-256 or better, with RSA of 2048 bits or more, P-256, P-384 or Ed25519",
    ),
    (
        "HandshakeFailure",
        "the server and this program's TLS have no algorithm in common; the server needs a key of RSA, P-256, P-384 or Ed25519",
    ),
    (
        "MissingPrivateKey",
        "the client key is not an unencrypted key in PEM format; decrypt it with `openssl pkey`",
    ),
    (
        "failed to parse private key",
        "the client key is of a kind that this program's TLS does not take; use RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519",
    ),
];

/// Words an error of kube's for a user. It names what our TLS can't take, and leaves out what a credential
/// helper has printed on stdout, which may be a token.
pub fn explain(error: kube::Error) -> Error {
    // A helper that is run again for a later request fails inside a service's error.
    let mut chain = std::iter::successors(error.source(), |&error| error.source());
    match chain.find_map(|error| error.downcast_ref::<AuthError>()) {
        Some(AuthError::AuthExecRun { cmd, out }) => {
            let said = String::from_utf8_lossy(&out.stderr);
            return Error::new(format!(
                "the credential helper `{cmd}` failed ({}): {}; log in with kubectl first",
                out.status,
                said.trim()
            ));
        }
        Some(AuthError::AuthExecParse(_)) => {
            return Error::new(
                "the credential helper did not print an ExecCredential; check it with kubectl",
            );
        }
        _ => {}
    }
    let (details, error) = (format!("{error:?}"), Error::wrap(error));
    match TLS_CAUSES.iter().find(|(name, _)| details.contains(name)) {
        Some((_, cause)) => Error::new(cause),
        None => error,
    }
}
