//! Reading the path and the query of a request to the API server.

use http::{Method, Uri};

/// What a request is about, as in `/apis/apps/v1/namespaces/default/deployments/web/scale`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    /// Empty for the core group.
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) namespace: Option<String>,
    pub(crate) plural: String,
    pub(crate) name: Option<String>,
    pub(crate) subresource: Option<String>,
}

impl Target {
    /// Nothing for a path that is not about objects, or that the API server might read in another way.
    pub(crate) fn parse(path: &str) -> Option<Self> {
        let parts: Vec<_> = path.strip_prefix('/')?.split('/').collect();
        let (group, version, rest) = match parts[..] {
            ["api", version, ref rest @ ..] => ("", version, rest),
            ["apis", group, version, ref rest @ ..] => (group, version, rest),
            _ => return None,
        };
        let (namespace, rest) = match *rest {
            ["namespaces", _, "status" | "finalize"] => (None, rest),
            ["namespaces", namespace, ref rest @ ..] if !rest.is_empty() => (Some(namespace), rest),
            _ => (None, rest),
        };
        // `watch` and `proxy` are old ways to put a verb in front of a path.
        let plural =
            rest.first().filter(|it| rest.len() <= 3 && !matches!(**it, "watch" | "proxy"))?;
        parts.iter().all(|part| is_segment(part)).then(|| Self {
            group: group.into(),
            version: version.into(),
            namespace: namespace.map(Into::into),
            plural: (*plural).into(),
            name: rest.get(1).map(|name| (*name).into()),
            subresource: rest.get(2).map(|name| (*name).into()),
        })
    }

    /// The word that RBAC has for a request.
    pub(crate) fn verb(&self, method: &Method, query: &Query) -> &'static str {
        match (method.as_str(), &self.name) {
            ("GET", Some(_)) => "get",
            ("GET", None) if query.is_watch() => "watch",
            ("GET", None) => "list",
            ("POST", _) => "create",
            ("PUT", _) => "update",
            ("PATCH", _) => "patch",
            ("DELETE", Some(_)) => "delete",
            ("DELETE", None) => "deletecollection",
            _ => "other",
        }
    }
}

/// A request in RBAC's words, as in `patch nodes/status`.
pub(crate) fn describe(method: &Method, path: &str, query: &Query) -> String {
    let Some(target) = Target::parse(path) else { return format!("reach {path}") };
    let verb = target.verb(method, query);
    match target.subresource {
        Some(subresource) => format!("{verb} {}/{subresource}", target.plural),
        None => format!("{verb} {}", target.plural),
    }
}

/// Whether a name stays one segment of a request's path.
pub(crate) fn is_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%', '?', '#'])
}

/// Whether a path only asks which kinds and versions the API server has.
pub(crate) fn is_discovery(path: &str) -> bool {
    let parts: Vec<_> = path.trim_end_matches('/').split('/').skip(1).collect();
    parts.iter().all(|part| is_segment(part))
        && matches!(parts[..], ["version" | "api" | "apis"] | ["api" | "apis", _] | ["apis", _, _])
}

/// The parameters of a request.
#[derive(Debug)]
pub(crate) struct Query(Vec<(String, String)>);

impl Query {
    pub(crate) fn of(uri: &Uri) -> Self {
        Self(
            form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect(),
        )
    }

    /// The API server takes the first value, too.
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| &**value)
    }

    pub(crate) fn is_watch(&self) -> bool {
        self.get("watch").is_some_and(|value| !matches!(&*value.to_lowercase(), "0" | "false"))
    }

    /// Adds a requirement to the label selector or the field selector.
    pub(crate) fn require(&mut self, selector: &str, requirement: String) {
        let all = match self.get(selector).filter(|given| !given.trim().is_empty()) {
            Some(given) => format!("{requirement},{given}"),
            None => requirement,
        };
        self.0.retain(|(name, _)| name != selector);
        self.0.push((selector.into(), all));
    }

    pub(crate) fn encode(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths() {
        let read = |path| {
            let Target { group, namespace, plural, name, subresource, .. } = Target::parse(path)?;
            let parts = [Some(group), namespace, Some(plural), name, subresource];
            Some(parts.map(Option::unwrap_or_default).join("|"))
        };
        for (path, expected) in [
            ("/api/v1/nodes", "||nodes||"),
            ("/api/v1/namespaces/a", "||namespaces|a|"),
            ("/api/v1/namespaces/a/status", "||namespaces|a|status"),
            ("/api/v1/namespaces/a/pods", "|a|pods||"),
            ("/apis/apps/v1/namespaces/a/deployments/b/scale", "apps|a|deployments|b|scale"),
        ] {
            assert_eq!(read(path).unwrap(), expected);
        }
        for path in [
            "/metrics",
            "/api/v1",
            "/api/v1/watch/nodes",
            "/api/v1/nodes/a/proxy/logs",
            "/api/v1/nodes/",
            "/api/v1/nodes/../secrets",
            "/api/v1/nodes/a%2Fproxy",
            "/api/v1//nodes",
        ] {
            assert_eq!(read(path), None, "{path}");
            assert_eq!(is_discovery(path), path == "/api/v1", "{path}");
        }
    }

    #[test]
    fn a_requirement_is_added_to_the_one_selector_that_counts() {
        let mut query =
            Query::of(&"/x?labelSelector=a%3Db&watch=1&labelSelector=".parse().unwrap());
        query.require("labelSelector", "t=u".into());
        assert_eq!(query.encode(), "watch=1&labelSelector=t%3Du%2Ca%3Db");
    }
}
