//! Which proxy a URL goes through, by curl's rules.

use std::net::IpAddr;
use std::{env, fmt};

use ipnet::IpNet;
use plugin_core::{Error, Result};
use ureq::Proxy;
use ureq::http::Uri;

/// A proxy, and the variable that names it.
pub(super) struct Route {
    pub(super) proxy: Proxy,
    variable: &'static str,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { proxy, variable } = self;
        write!(
            f,
            "through the {} proxy {}:{} in ${variable}",
            proxy.protocol(),
            proxy.host(),
            proxy.port()
        )
    }
}

/// The first of these variables that is set and not empty.
fn first_set(names: &[&'static str]) -> Option<(&'static str, String)> {
    let value = |name| Some(env::var_os(name)?.to_string_lossy().trim().to_owned());
    names.iter().find_map(|&name| Some((name, value(name).filter(|value| !value.is_empty())?)))
}

/// The proxy for `uri`, or `None` to connect directly.
pub(super) fn choose(uri: &Uri) -> Result<Option<Route>> {
    // curl leaves out `HTTP_PROXY`, which a request's `Proxy` header sets in a CGI program.
    let names = match uri.scheme_str() {
        Some("https") => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"][..],
        _ => &["http_proxy", "all_proxy", "ALL_PROXY"],
    };
    let Some((variable, value)) = first_set(names) else { return Ok(None) };
    let host = uri.host().unwrap_or_default();
    if first_set(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, list)| is_exempt(host, &list)) {
        return Ok(None);
    }
    // The value is not shown, since it may hold a password that no URL parser would find.
    let proxy = Proxy::new(&value).ok().filter(has_good_port).ok_or_else(|| {
        let schemes = "http, https, socks4, socks4a, socks5 or socks5h";
        let message = format!(
            "${variable} is no proxy's URL; write it as SCHEME://HOST:PORT, with {schemes}"
        );
        Error::coded(crate::code::NETWORK, message)
    })?;
    Ok(Some(Route { proxy, variable }))
}

/// ureq takes a port that is no number for the default one.
fn has_good_port(proxy: &Proxy) -> bool {
    let uri = proxy.uri();
    uri.port().is_some() || uri.authority().is_some_and(|it| it.as_str().ends_with(proxy.host()))
}

/// Whether `list`, the value of `NO_PROXY`, has `host`.
fn is_exempt(host: &str, list: &str) -> bool {
    let plain = |name: &str| name.trim_matches(['[', ']', '.']).to_ascii_lowercase();
    let host = plain(host);
    let address = host.parse::<IpAddr>().ok();
    list.split([',', ' ', '\t']).filter(|entry| !entry.is_empty()).any(|entry| {
        // Beyond curl, a `*` at either end stands for any text, as in `*.corp` and `10.*`.
        let wild = entry.to_ascii_lowercase();
        if let Some(end) = wild.strip_prefix('*') {
            return host.ends_with(end);
        } else if let Some(start) = wild.strip_suffix('*') {
            return host.starts_with(start);
        }
        let entry = plain(entry);
        match address {
            Some(address) => {
                entry.parse() == Ok(address)
                    || entry.parse::<IpNet>().is_ok_and(|range| range.contains(&address))
            }
            None => {
                host.strip_suffix(&entry).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_each_spelling() {
        for (list, exempt, proxied) in [
            ("*", "a.b", None),
            ("corp", "corp", Some("notcorp")),
            ("x, .Corp.", "dl.CORP.", Some("corp.com")),
            ("x corp,", "a.b.corp", Some("y")),
            (",,", "", Some("corp")),
            ("*.corp", "a.corp", Some("acorp")),
            ("10.*", "10.1.2.3", Some("110.1.2.3")),
            ("10.1.0.9/16", "10.1.2.3", Some("10.2.0.1")),
            ("0.1,1.2.3.4", "1.2.3.4", Some("127.0.0.1")),
            ("0:0::1", "[::1]", Some("[::2]")),
            ("[::1],fd00::/8", "[fd12::1]", Some("[fe00::1]")),
        ] {
            assert!(exempt.is_empty() || is_exempt(exempt, list), "{exempt} in {list}");
            assert!(proxied.is_none_or(|host| !is_exempt(host, list)), "{proxied:?} in {list}");
        }
    }
}
