//! Which plugins each Velero release has built in, for servers that give no better evidence.

/// A major and a minor.
pub(crate) type Release = (u32, u32);

/// The newest release that the table was checked against.
pub(crate) const NEWEST: Release = (1, 18);

/// The release that took the CSI plugin in.
pub(crate) const WITH_CSI: Release = (1, 14);

/// Read from Velero's source. A row is a name, a kind, and the first and last release that have it.
const TABLE: &str = include_str!("builtins.txt");

/// The release of `v1.16.2`, `1.14.0-rc.1` or `1.9`.
pub(crate) fn release(version: &str) -> Option<Release> {
    let mut numbers = version.trim_start_matches('v').split(['.', '-', '+']).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// The name and kind of each built-in of a release.
pub(crate) fn all(at: Release) -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.lines().filter_map(move |row| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [name, kind, since, until]
            if release(since) <= Some(at) && release(until).is_none_or(|until| at <= until) =>
        {
            Some((name, kind))
        }
        _ => None,
    })
}

pub(crate) fn is_builtin(name: &str, kind: &str, at: Release) -> bool {
    all(at).any(|builtin| builtin == (name, kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_built_in_only_for_its_kind_and_releases() {
        for (name, kind, version, expected) in [
            ("velero.io/aws", "ObjectStore", "v1.1.0", true),
            ("velero.io/aws", "ObjectStore", "v1.2.0", false),
            ("velero.io/csi-volumesnapshot-delete", "DeleteItemAction", "v1.9.0", false),
            ("velero.io/csi-volumesnapshot-delete", "DeleteItemAction", "v1.15.2-OADP", true),
            ("velero.io/csi-volumesnapshot-delete", "DeleteItemAction", "1.16.0", false),
            ("velero.io/csi-pvc-backupper", "BackupItemAction", "v1.14.0", false),
            ("velero.io/pod", "BackupItemAction", "v2.0.0", true),
        ] {
            assert_eq!(
                is_builtin(name, kind, release(version).unwrap()),
                expected,
                "{name} in {version}"
            );
        }
        assert_eq!(release("main"), None);
    }
}
