//! Passwords and tokens in URLs, which are sent to their server and never shown or stored.

use std::borrow::Cow;
use std::ops::Range;

/// A query parameter holds a secret if its name has one of these in it.
const SECRET_WORDS: [&str; 10] =
    ["auth", "credential", "jwt", "key", "pass", "pwd", "secret", "session", "sig", "token"];

/// The text, with the secrets taken out of each URL in it.
///
/// The user and password go whole, so what is left can still be fetched with other credentials. The value
/// of a query parameter such as `token` becomes `***`.
///
/// ```
/// use plugin_registry_input::without_secrets;
///
/// let message = "can't fetch https://me:pw@example.com/a?ref=v1&token=t: 404";
/// assert_eq!(without_secrets(message), "can't fetch https://example.com/a?ref=v1&token=***: 404");
/// ```
pub fn without_secrets(text: &str) -> Cow<'_, str> {
    let found = find(text);
    if found.is_empty() {
        return text.into();
    }
    let (mut kept, mut from) = (String::new(), 0);
    for (range, replacement) in found {
        kept.extend([&text[from..range.start], replacement]);
        from = range.end;
    }
    (kept + &text[from..]).into()
}

/// Each secret in a URL, for cleaning the output of another program that may repeat it on its own.
pub fn secrets_in(url: &str) -> impl Iterator<Item = &str> {
    find(url).into_iter().filter_map(|(range, replacement)| {
        let secret = url[range].trim_end_matches('@');
        let password =
            secret.split_once(':').filter(|(_, it)| replacement.is_empty() && !it.is_empty());
        Some(password.map_or(secret, |(_, password)| password)).filter(|it| !it.is_empty())
    })
}

/// Where the secrets are, in order, each with the text that takes its place.
fn find(text: &str) -> Vec<(Range<usize>, &'static str)> {
    let (mut found, mut next) = (Vec::new(), 0);
    while let Some(start) = text[next..].find("://").map(|at| next + at + 3) {
        let is_ssh = text[..start].ends_with("ssh://");
        let rest = &text[start..];
        let rest =
            &rest[..rest.find(|c: char| c.is_whitespace() || c == '`').unwrap_or(rest.len())];
        // Punctuation at the end belongs to the sentence round the URL.
        let rest = rest.trim_end_matches([':', ';', ',', '.', ')', '\'', '"']);
        next = start + rest.len();

        let host = host_offset(rest);
        match rest[..host].find(':') {
            // ssh's user is no secret, and a bare word before a web server's name is often a token.
            None if is_ssh || host == 0 => {}
            Some(colon) if is_ssh => found.push((start + colon..start + host - 1, "")),
            _ => found.push((start..start + host, "")),
        }
        let Some(query) = rest[host..].find('?').map(|at| host + at + 1) else { continue };
        let mut offset = start + query;
        for parameter in rest[query..].split('&') {
            if let Some((name, value)) = parameter.split_once('=')
                && !["", "***"].contains(&value)
                && SECRET_WORDS.iter().any(|word| name.to_ascii_lowercase().contains(word))
            {
                found.push((offset + name.len() + 1..offset + parameter.len(), "***"));
            }
            offset += parameter.len() + 1;
        }
    }
    found
}

/// Where the host starts in what follows a URL's `://`.
fn host_offset(rest: &str) -> usize {
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority.rfind('@').map_or(0, |at| at + 1);
    // A password with an unescaped `/` ends the authority early, and leaves a port that is no number.
    let port = authority[host..].rsplit_once(':').map_or("", |(_, port)| port);
    let is_cut = !port.ends_with(']') && !port.bytes().all(|byte| byte.is_ascii_digit());
    rest[host..].find('@').filter(|_| is_cut).map_or(host, |at| host + at + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_the_rest_stays() {
        for (text, expected, secrets) in [
            ("https://me:pw@h/a", "https://h/a", &["pw"][..]),
            ("https://ghp_1@h/a.git", "https://h/a.git", &["ghp_1"]),
            ("https://ghp_1:@h", "https://h", &["ghp_1:"]),
            ("https://me@corp:p@w@h:8/a@b", "https://h:8/a@b", &["p@w"]),
            ("https://me:p/w#1@h/a", "https://h/a", &["p/w#1"]),
            ("ssh://git:pw@h/a", "ssh://git@h/a", &["pw"]),
            (
                "http://h/a?X-Amz-Signature=s&v=1&API_KEY=k",
                "http://h/a?X-Amz-Signature=***&v=1&API_KEY=***",
                &["s", "k"],
            ),
            (
                "`http://a:b@h`, or 'socks5://c:d@[::1]:9'.",
                "`http://h`, or 'socks5://[::1]:9'.",
                &["b", "d"],
            ),
        ] {
            assert_eq!(without_secrets(text), expected);
            assert_eq!(secrets_in(text).collect::<Vec<_>>(), secrets);
            assert!(matches!(without_secrets(expected), Cow::Borrowed(_)), "{expected}");
        }
        for text in [
            "ssh://git@h/a",
            "git@h:a/b",
            "https://h/@a/b?raw=true",
            "http://[::1]/a@b",
            "file:///a@b",
            "://",
        ] {
            assert_eq!(without_secrets(text), text);
        }
    }
}
