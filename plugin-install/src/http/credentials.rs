//! Which user and password go to which server.
//!
//! Those in a URL go to that URL's server alone. Any server gets its own `machine` entry of `.netrc`, while
//! the `default` entry goes only to the server that the user or the index named.

use std::env;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::url::Url;
use crate::Observer;
use crate::files::read_text;

pub(super) struct Credentials {
    first: Url,
    netrc: Vec<Entry>,
}

#[derive(Debug, Default, PartialEq)]
struct Entry {
    /// `None` is the `default` entry.
    machine: Option<String>,
    login: String,
    password: String,
}

impl Credentials {
    /// For a request that starts at `first`.
    pub(super) fn new(first: &Url, observer: &dyn Observer) -> Self {
        // Most downloads need no credentials, so a file that can't be read stops none.
        let text = netrc_file().and_then(|file| {
            let warn =
                |error: &_| observer.warn(&format!("{} is not used: {error}", file.display()));
            read_text(&file, 1 << 20).inspect_err(warn).ok()?
        });
        Self { first: first.clone(), netrc: parse(&text.unwrap_or_default()) }
    }

    /// The `Authorization` header for one hop.
    pub(super) fn header_for(&self, url: &Url) -> Option<String> {
        let is_first = url.same_server(&self.first);
        let written = if url.user.is_none() && is_first { &self.first } else { url };
        let user = written.user.as_deref();
        if let Some((user, password)) = user.zip(written.password.as_deref()) {
            return Some(basic(user, password));
        }
        // A redirect must not make a password travel in the clear.
        let is_downgrade = self.first.scheme() == "https" && url.scheme() == "http";
        let host = url.host().trim_matches(['[', ']']);
        let fits = |entry: &&Entry| {
            !is_downgrade
                && entry.machine.as_ref().map_or(is_first, |name| name.eq_ignore_ascii_case(host))
                && user.is_none_or(|user| user == entry.login.as_bytes())
        };
        match self.netrc.iter().filter(fits).min_by_key(|entry| entry.machine.is_none()) {
            Some(entry) => Some(basic(entry.login.as_bytes(), entry.password.as_bytes())),
            None => user.map(|user| basic(user, b"")),
        }
    }
}

pub(crate) fn basic(user: &[u8], password: &[u8]) -> String {
    format!("Basic {}", BASE64_STANDARD.encode([user, b":", password].concat()))
}

fn netrc_file() -> Option<PathBuf> {
    let named = env::var_os("NETRC").filter(|file| !file.is_empty()).map(PathBuf::from);
    let names = if cfg!(windows) { &[".netrc", "_netrc"][..] } else { &[".netrc"] };
    named.or_else(|| {
        names.iter().filter_map(|name| Some(env::home_dir()?.join(name))).find(|file| file.exists())
    })
}

/// Reads `.netrc` as curl does. The crates for it take Python's rules, under which a backslash in a password
/// is lost, and quote the file's words in their errors.
fn parse(text: &str) -> Vec<Entry> {
    let (mut entries, mut keyword, mut in_macro) = (Vec::<Entry>::new(), None, false);
    for mut line in text.lines() {
        // A macro runs to the next empty line.
        in_macro &= !line.trim().is_empty();
        while let Some(word) = next_word(&mut line).filter(|_| !in_macro) {
            match (keyword.take().as_deref(), entries.last_mut()) {
                (Some("machine"), _) => {
                    entries.push(Entry { machine: Some(word), ..Entry::default() })
                }
                (Some("login"), Some(entry)) => entry.login = word,
                (Some("password"), Some(entry)) => entry.password = word,
                (Some(_), _) => {}
                (None, _) => match word.to_ascii_lowercase() {
                    word if word.starts_with('#') => break,
                    word if word == "default" => entries.push(Entry::default()),
                    word if word == "macdef" => in_macro = true,
                    word if ["machine", "login", "password", "account"].contains(&&*word) => {
                        keyword = Some(word);
                    }
                    _ => {}
                },
            }
        }
    }
    entries.retain(|entry| !entry.login.is_empty() || !entry.password.is_empty());
    entries
}

/// Takes a word off the line. Only within double quotes does a backslash escape.
fn next_word(line: &mut &str) -> Option<String> {
    let text = Some(line.trim_ascii_start()).filter(|text| !text.is_empty())?;
    let Some(quoted) = text.strip_prefix('"') else {
        let word;
        (word, *line) = text.split_once([' ', '\t', '\r']).unwrap_or((text, ""));
        return Some(word.into());
    };
    let (mut word, mut chars) = (String::new(), quoted.chars());
    while let Some(c) = chars.next().filter(|&c| c != '"') {
        word.push(match (c == '\\').then(|| chars.next()).flatten() {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            escaped => escaped.unwrap_or(c),
        });
    }
    *line = chars.as_str();
    Some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_server_gets_its_own_credentials_and_no_others() {
        let netrc = "# machine a login commented\r\nmacdef init\nmachine a login macro\n\n\
                     default login anyone password d\nmachine A\n\tlogin one\n\tpassword #p\\w\n\
                     machine a login two account x password \"a \\\"b\\\"\"\nmachine ::1 password six";
        for (first, hop, expected) in [
            ("https://a/", "https://a/", Some(r"one:#p\w")),
            ("https://two@a/", "https://a/", Some(r#"two:a "b""#)),
            ("https://token@a/", "https://a/", Some("token:")),
            ("https://[::1]/", "https://[::1]/", Some(":six")),
            ("https://me:pw@b/", "https://B:443/x", Some("me:pw")),
            ("https://me:pw@b/", "https://b:444/", None),
            ("https://me:pw@b/", "http://b/", None),
            ("https://me:pw@b/", "https://a/", Some(r"one:#p\w")),
            ("https://b/", "https://b/", Some("anyone:d")),
            ("https://b/", "https://c/", None),
            ("https://a/", "http://a/", None),
        ] {
            let credentials =
                Credentials { first: Url::parse(first).unwrap(), netrc: parse(netrc) };
            let expected = expected.map(|login| format!("Basic {}", BASE64_STANDARD.encode(login)));
            assert_eq!(
                credentials.header_for(&Url::parse(hop).unwrap()),
                expected,
                "{first} {hop}"
            );
        }
    }
}
