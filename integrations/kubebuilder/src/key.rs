//! A plugin's key, by Kubebuilder's grammar. It is stricter than the resolver's on names, and matches them
//! by raw prefix.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    pub(crate) name: String,
    /// As Kubebuilder prints it: `v1` or `v1-alpha`.
    pub(crate) version: Option<String>,
}

pub(crate) const NAME_RULE: &str = "a name has lower-case letters, digits, `-` and `.`, with a letter or digit at each end of a label";
pub(crate) const VERSION_RULE: &str = "a version is `vN`, `vN-alpha` or `vN-beta`";

/// Whether it is a DNS-1123 subdomain.
pub(crate) fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_label = |label: &str| {
        label.starts_with(is_plain)
            && label.ends_with(is_plain)
            && label.chars().all(|c| is_plain(c) || c == '-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

/// The printed form of a version, which may be written `1`, `v01` or `v1-`.
pub(crate) fn version(text: &str) -> Option<String> {
    let rest = text.strip_prefix('v').unwrap_or(text);
    let (number, stage) = rest.split_once('-').unwrap_or((rest, ""));
    let number: i64 = number.parse().ok()?;
    match stage {
        "" => Some(format!("v{number}")),
        "alpha" | "beta" => Some(format!("v{number}-{stage}")),
        _ => None,
    }
}

impl Key {
    /// The error is the rule that `text` breaks.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let (name, written) = text.split_once('/').unwrap_or((text, ""));
        let version = (!written.is_empty()).then(|| version(written).ok_or(VERSION_RULE));
        is_name(name).then_some(()).ok_or(NAME_RULE)?;
        Ok(Self { name: name.into(), version: version.transpose()? })
    }

    /// Whether Kubebuilder takes `plugin` for this key. It needs exactly one such.
    pub(crate) fn selects(&self, plugin: &Self) -> bool {
        plugin.name.starts_with(&self.name)
            && (self.version.is_none() || self.version == plugin.version)
    }

    /// The form that people type: `go/v4` for `go.kubebuilder.io/v4`.
    pub(crate) fn short(&self) -> Self {
        Self { name: self.name.split('.').next().unwrap_or_default().into(), ..self.clone() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.version.iter().try_for_each(|version| write!(f, "/{version}"))
    }
}

#[cfg(test)]
mod tests {
    use super::Key;

    #[test]
    fn keys_read_as_kubebuilder_reads_them() {
        let read = |text| Key::parse(text).ok().map(|key| key.to_string());
        for text in ["foo/1", "foo/v01", "foo/v1-", "foo/v+1"] {
            assert_eq!(read(text).as_deref(), Some("foo/v1"), "{text}");
        }
        assert_eq!(read("a.b-c/").as_deref(), Some("a.b-c"));
        for text in ["", "Foo/v1", "a_b", "a..b", "-a", "a/v1alpha1", "a/v1.0", "a/v-1", "a/v1-rc"]
        {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
