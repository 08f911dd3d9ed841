//! Which proxy a cluster is reached through, by Go's rules.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use plugin_core::{Error, Result};

/// The kubeconfig's `proxy-url` if it has one, and otherwise what the environment says for `url`.
pub(crate) fn choose(configured: Option<&str>, url: &Uri) -> Result<Option<Uri>> {
    let variable = |name: &str| {
        let value = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        value(name).or_else(|| value(&name.to_ascii_lowercase()))
    };
    let name = if url.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let (proxy, place) = match (configured, variable(name)) {
        (Some(proxy), _) => (proxy.into(), "the kubeconfig's `proxy-url`"),
        (None, Some(proxy)) if !is_exempt(url, &variable("NO_PROXY").unwrap_or_default()) => {
            (proxy, name)
        }
        (None, _) => return Ok(None),
    };
    let proxy = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    let is_known =
        |url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    // The value is not shown, since it may hold a password.
    let fault = || {
        Error::new(format!(
            "{place} is no proxy's URL; write it as SCHEME://HOST:PORT, with http, https or socks5"
        ))
    };
    proxy.parse().ok().filter(is_known).map(Some).ok_or_else(fault)
}

/// Whether `url` is on this machine, or in `list`, the value of `NO_PROXY`. An entry that makes no sense
/// matches nothing.
fn is_exempt(url: &Uri, list: &str) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase();
    let port = url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 });
    let address = host.parse::<IpAddr>().ok();
    if host == "localhost" || address.is_some_and(|address| address.is_loopback()) {
        return true;
    }
    list.to_ascii_lowercase().split(',').map(str::trim).any(|entry| {
        if let Ok(range) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| range.contains(&address));
        }
        // An entry with another port keeps it, and so equals no host.
        let name =
            entry.strip_suffix(&format!(":{port}")).filter(|_| entry.parse::<IpAddr>().is_err());
        let name = name.unwrap_or(entry).trim_matches(['[', ']']);
        let suffix = name.strip_prefix('*').unwrap_or(name);
        match address {
            _ if entry == "*" => true,
            Some(address) => name.parse() == Ok(address),
            None if suffix.starts_with('.') => host.ends_with(suffix),
            None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (list, url, expected) in [
            ("", "https://127.0.0.2:6443", true),
            ("", "https://localhost", true),
            ("", "https://[::1]", true),
            (",10.*, ,", "https://10.0.0.1", false),
            ("x,*", "https://a.corp", true),
            ("x, Corp,", "https://a.corp", true),
            ("corp", "https://corp", true),
            ("corp", "https://notcorp", false),
            (".corp", "https://corp", false),
            ("*.corp", "https://a.b.corp", true),
            ("corp:6443", "https://corp:6443", true),
            ("corp:6443", "https://corp", false),
            ("10.0.0.0/8", "https://10.1.2.3:6443", true),
            ("10.1.2.3:443", "https://10.1.2.3", true),
            ("fd00::443", "https://[fd00::443]", true),
            ("[fd00::1]:6443", "https://[fd00:0::1]:6443", true),
            ("2.3", "https://10.1.2.3", false),
        ] {
            assert_eq!(is_exempt(&url.parse().unwrap(), list), expected, "{url} in {list}");
        }
    }
}
