//! A web address, with its user and password kept apart from what is requested.

use iri_string::types::{UriAbsoluteStr, UriReferenceStr};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use plugin_core::Result;
use ureq::http::Uri;

use crate::files::invalid;

/// What people and servers leave in a URL, although it can't be sent.
const UNSENDABLE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// Those, and what servers take but the grammar of URLs has no place for in a path.
const UNGRAMMATICAL: &AsciiSet =
    &UNSENDABLE.add(b'[').add(b']').add(b'{').add(b'}').add(b'|').add(b'^').add(b'\\');

#[derive(Clone)]
pub(crate) struct Url {
    /// It has no user or password.
    pub(super) uri: Uri,
    pub(super) user: Option<Vec<u8>>,
    pub(super) password: Option<Vec<u8>>,
}

impl Url {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        if !["http", "https"].contains(&&*scheme) {
            return Err(invalid("a URL starts with https://, http:// or file://"));
        }
        let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
        let (login, rest) = match authority.rfind('@') {
            Some(at) => (Some(&rest[..at]), &rest[at + 1..]),
            None => (None, rest),
        };
        let uri = format!("{scheme}://{}", percent_encode(rest.as_bytes(), UNSENDABLE)).parse();
        let has_good_port = |uri: &Uri| {
            let host = uri.host().unwrap_or_default();
            let port = uri.authority().and_then(|it| it.as_str().strip_prefix(host));
            !host.is_empty() && (uri.port().is_some() || matches!(port, Some("" | ":")))
        };
        let uri = uri.ok().filter(has_good_port).ok_or_else(|| {
            invalid("the URL is malformed; if it has a password, write `/`, `?` and `#` there as %2F, %3F and %23")
        })?;
        let mut parts = login.into_iter().flat_map(|login| login.splitn(2, ':'));
        let mut next = || parts.next().map(|part| percent_decode_str(part).collect());
        Ok(Self { uri, user: next(), password: next() })
    }

    /// Where a `Location` header leads from here.
    pub(crate) fn join(&self, location: &[u8]) -> Result<Self> {
        let location = percent_encode(location.trim_ascii(), UNSENDABLE).to_string();
        // The query may be signed, so it is passed on exactly as it came.
        let (path, query) = location.split_at(location.find(['?', '#']).unwrap_or(location.len()));
        let resolved = if path.contains("://") {
            Some(path.into())
        } else if path.starts_with("//") {
            Some(format!("{}:{path}", self.scheme()))
        } else {
            let escaped = |path: &str| percent_encode(path.as_bytes(), UNGRAMMATICAL).to_string();
            let (base, path) = (origin(&self.uri) + &escaped(self.uri.path()), escaped(path));
            let both = UriAbsoluteStr::new(&base).ok().zip(UriReferenceStr::new(&path).ok());
            both.map(|(base, path)| path.resolve_against(base).to_string())
        };
        resolved.and_then(|url| Self::parse(&(url + query)).ok()).ok_or_else(|| {
            let path = plugin_registry_input::without_secrets(path);
            invalid(format_args!(
                "it redirects to `{path}`, which is no web address; tell its publisher"
            ))
        })
    }

    pub(super) fn host(&self) -> &str {
        self.uri.host().unwrap_or_default()
    }

    pub(super) fn scheme(&self) -> &str {
        self.uri.scheme_str().unwrap_or_default()
    }

    pub(crate) fn is_loopback(&self) -> bool {
        let address = self.host().trim_matches(['[', ']']).parse::<std::net::IpAddr>();
        address.map_or(self.host().eq_ignore_ascii_case("localhost"), |it| it.is_loopback())
    }

    /// The same, with one more parameter in its query.
    pub(crate) fn with_parameter(&self, name: &str, value: &str) -> Result<Self> {
        let (joint, value) = (
            if self.uri.query().is_some() { '&' } else { '?' },
            percent_encode(value.as_bytes(), percent_encoding::NON_ALPHANUMERIC),
        );
        Self::parse(&format!("{}{joint}{name}={value}", self.uri))
    }

    /// Whether both have one scheme, host and port.
    pub(crate) fn same_server(&self, other: &Self) -> bool {
        let port = |url: &Self| {
            url.uri.port_u16().unwrap_or(if url.scheme() == "https" { 443 } else { 80 })
        };
        self.scheme() == other.scheme()
            && self.host().eq_ignore_ascii_case(other.host())
            && port(self) == port(other)
    }

    pub(super) fn without_query(&self) -> String {
        origin(&self.uri) + self.uri.path()
    }
}

/// The scheme, host and port.
pub(super) fn origin(uri: &Uri) -> String {
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    format!("{}://{authority}", uri.scheme_str().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_resolved_as_a_browser_would() {
        let base = Url::parse("HTTP://me:p%40w@h:81/a/b c?q").unwrap();
        assert_eq!(
            (base.uri.to_string(), base.password.clone()),
            ("http://h:81/a/b%20c?q".into(), Some(b"p@w".into()))
        );
        for (location, expected) in [
            ("https://o/x?s=a|b[]", "https://o/x?s=a|b[]"),
            ("//o/x", "http://o/x"),
            ("/x?to=http://o", "http://h:81/x?to=http://o"),
            ("../é y#top", "http://h:81/%C3%A9%20y"),
            ("c[1]", "http://h:81/a/c%5B1%5D"),
            ("?r", "http://h:81/a/b%20c?r"),
        ] {
            let joined = base.join(location.as_bytes()).unwrap();
            assert_eq!((joined.uri.to_string(), joined.password), (expected.into(), None));
        }
        for location in ["file:///etc/passwd", "mailto:a@b", "http://", "http://h:port/"] {
            assert!(base.join(location.as_bytes()).is_err(), "{location}");
        }
    }
}
