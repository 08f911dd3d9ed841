//! Certificates and keys, which a kubeconfig holds as base64 or names as files.

use base64::prelude::{BASE64_STANDARD, Engine};
use plugin_core::{Error, Result};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// The PEM text of a field pair such as `client-key-data` and `client-key`.
pub(crate) fn load(data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>> {
    match (data, file) {
        // Go's decoder passes over line breaks.
        (Some(data), _) => BASE64_STANDARD
            .decode(data.replace(['\r', '\n'], ""))
            .map(Some)
            .map_err(|_| Error::new("it is not base64")),
        (None, Some(file)) => {
            std::fs::read(file).map(Some).map_err(|error| Error::new(format!("{file}: {error}")))
        }
        (None, None) => Ok(None),
    }
}

pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<Vec<u8>>> {
    let all: Vec<_> =
        CertificateDer::pem_slice_iter(pem).flatten().map(|der| der.to_vec()).collect();
    if all.is_empty() { Err(Error::new("a certificate is not in PEM format")) } else { Ok(all) }
}
