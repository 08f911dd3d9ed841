use http::{HeaderMap, HeaderName, HeaderValue};
use plugin_core::{Error, Result};

/// Who a tenant's requests claim to be, for [`Manager::impersonate`](crate::Manager::impersonate).
///
/// RBAC can limit impersonation to named users, but not to a prefix. One user with the tenant in an
/// extra field therefore needs far fewer rights than a user for each tenant.
///
/// ```
/// use plugin_tenancy::{Identity, Manager};
///
/// let manager = Manager::new("my-operator")
///     .impersonate(|tenant| Identity::user("my-operator:tenant").with_extra("tenant", tenant));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    headers: Vec<(String, String)>,
}

impl Identity {
    /// The user of this name.
    pub fn user(name: impl Into<String>) -> Self {
        Self { headers: vec![("impersonate-user".into(), name.into())] }
    }

    /// Adds a group.
    #[must_use]
    pub fn with_group(mut self, group: impl Into<String>) -> Self {
        self.headers.push(("impersonate-group".into(), group.into()));
        self
    }

    /// Adds a value that admission policies find in `request.userInfo.extra[key]`.
    #[must_use]
    pub fn with_extra(mut self, key: &str, value: impl Into<String>) -> Self {
        // The API server lowers the header's case, and then undoes its escapes.
        let key = percent_encoding::utf8_percent_encode(key, percent_encoding::NON_ALPHANUMERIC);
        self.headers.push((format!("impersonate-extra-{key}"), value.into()));
        self
    }

    pub(crate) fn headers(&self) -> Result<HeaderMap> {
        let header = |(name, value): &(String, String)| {
            // With an empty user, the API server would take the request as the manager's own.
            let value = HeaderValue::from_str(value).ok().filter(|_| !value.trim().is_empty());
            HeaderName::try_from(name).ok().zip(value).ok_or_else(|| {
                Error::new(format!(
                    "can't impersonate {self:?}: `{name}` is empty or has a control character"
                ))
            })
        };
        self.headers.iter().map(header).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers() {
        let identity =
            Identity::user("u").with_group("a").with_group("b").with_extra("x.io/t", "1");
        let headers = identity.headers().unwrap();
        assert_eq!(headers.get_all("impersonate-group").iter().count(), 2);
        assert_eq!(headers["impersonate-extra-x%2Eio%2Ft"], "1");
        for user in ["", " ", "a\r\nb: c"] {
            assert!(Identity::user(user).headers().is_err(), "{user:?}");
        }
    }
}
