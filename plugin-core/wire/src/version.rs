use semver::Version;

/// Reads a version as people write it: `1.2.0`, `v1.2.0`, `1.2` or `1`.
pub fn lenient_version(text: &str) -> Option<Version> {
    let bare = text.strip_prefix('v').unwrap_or(text);
    let padded = |zeros| Version::parse(&format!("{bare}{zeros}")).ok();
    Version::parse(bare).ok().or_else(|| [".0", ".0.0"].into_iter().find_map(padded))
}
