//! Why a request failed, in a user's words, and whether it is worth another try.

use std::fmt::Display;
use std::io;
use std::time::{Duration, SystemTime};

use plugin_core::Error;
use ureq::http::{Response, header};

use crate::code::NETWORK;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Retry {
    Never,
    Soon,
    TimedOut,
    /// The server has said when.
    After(Duration),
}

/// One failed attempt.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) error: Error,
    pub(super) retry: Retry,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, retry: Retry::Never }
    }
}

impl Failure {
    fn new(message: impl Display, retry: Retry) -> Self {
        Self { error: Error::coded(NETWORK, message), retry }
    }

    /// One that another try would not mend.
    pub(crate) fn lasting(message: impl Display) -> Self {
        Self::new(message, Retry::Never)
    }

    /// Whether another try may mend it.
    pub(crate) fn may_pass(&self) -> bool {
        self.retry != Retry::Never
    }

    /// Puts `place` in front of the message, if there is one.
    pub(super) fn at(self, place: Option<String>) -> Self {
        Self { error: place.into_iter().fold(self.error, Error::at), ..self }
    }

    pub(super) fn of_status<B>(response: &Response<B>, host: &str, had_credentials: bool) -> Self {
        let status = response.status().as_u16();
        let give = format!("put `machine {host} login USER password TOKEN` in ~/.netrc");
        let (help, retry) = match (status, retry_after(response)) {
            (403 | 408 | 429 | 500.., Some(wait)) => {
                (format!("it asks to try again in {} s", wait.as_secs()), Retry::After(wait))
            }
            (408 | 429 | 500.., None) => ("try again later".into(), Retry::Soon),
            (401 | 403, _) if had_credentials => (
                "it refused the credentials, so check those in the URL or in ~/.netrc".into(),
                Retry::Never,
            ),
            (401, _) => (format!("it wants credentials, so {give}"), Retry::Never),
            (403, _) => (format!("if it wants credentials, {give}"), Retry::Never),
            (407, _) => return Self::lasting(PROXY_CREDENTIALS),
            _ => ("check the URL, or update the index".into(), Retry::Never),
        };
        Self::new(format_args!("the server answered {status}; {help}"), retry)
    }

    pub(super) fn of_request(error: ureq::Error, stall: Duration) -> Self {
        match error {
            ureq::Error::Timeout(_) => Self::new(
                format_args!(
                    "it timed out: the server kept it waiting for {stall:?}; try again later"
                ),
                Retry::TimedOut,
            ),
            ureq::Error::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::new("the download was cut off; try again", Retry::Soon)
            }
            ureq::Error::Io(error) if error.kind() != io::ErrorKind::InvalidData => {
                Self::new(format_args!("{error}; check the network and any proxy"), Retry::Soon)
            }
            ureq::Error::ConnectProxyFailed(reason) if reason.contains("407") => {
                Self::lasting(PROXY_CREDENTIALS)
            }
            other => Self::lasting(plugin_registry_input::without_secrets(&other.to_string())),
        }
    }
}

const PROXY_CREDENTIALS: &str = "the proxy answered 407; it wants credentials, so put `USER:PASSWORD@` before its name in the variable";

/// The header has a number of seconds, or a date.
fn retry_after<B>(response: &Response<B>) -> Option<Duration> {
    let text = |name| response.headers().get(name)?.to_str().ok().map(str::trim);
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    if let Ok(seconds) = text(header::RETRY_AFTER)?.parse() {
        return Some(Duration::from_secs(seconds));
    }
    // The server's own clock is the one that its date is for.
    let now = date(header::DATE).unwrap_or_else(SystemTime::now);
    Some(date(header::RETRY_AFTER)?.duration_since(now).unwrap_or_default())
}
