//! A container's name for an image.

use sha2::{Digest, Sha256};

const LONGEST: usize = 63;

/// The name that Velero 1.18 gives, wherever that is valid and free; otherwise one that is.
pub(crate) fn container_name(image: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let path = image.split('@').next().unwrap_or(image);
    let path =
        path.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(path, |(path, _)| path);
    let path =
        path.split_once('/').filter(|(_, rest)| rest.contains('/')).map_or(path, |(_, rest)| rest);
    let plain = path.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let plain = plain.trim_matches('-');
    let cut = |length: usize| &plain[..plain.len().min(length)];
    let first = if plain.len() <= LONGEST {
        plain.into()
    } else {
        format!("{}{}", cut(LONGEST - 6), hash(plain))
    };
    let others =
        (0..).map(|attempt| format!("{}-{}", cut(LONGEST - 7), hash(&format!("{image}{attempt}"))));
    [first].into_iter().chain(others).find(|name| !is_taken(name)).unwrap_or_default()
}

fn hash(text: &str) -> String {
    Sha256::digest(text)[..3].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn velero_s_names_are_kept_and_its_faults_are_not() {
        for (image, name) in [
            ("velero/velero-plugin-for-aws:v1.13.0", "velero-velero-plugin-for-aws"),
            ("registry.example.com/team_a/my.plugin:v1", "team-a-my-plugin"),
            ("192.0.2.10/velero-plugin-for-aws:v1.2.0", "192-0-2-10-velero-plugin-for-aws"),
            (
                "123456789012.dkr.ecr.us-east-1.amazonaws.com/velero-plugin-for-gcp:v1.13.0",
                "123456789012-dkr-ecr-us-east-1-amazonaws-com-velero-plugi2319e5",
            ),
            ("host:6690/x:latest", "host-6690-x"),
            ("host:5000/a/b", "a-b"),
            ("a/b:v1@sha256:0123", "a-b"),
        ] {
            assert_eq!(container_name(image, |_| false), name);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_name_is_valid_and_free(image in r"([A-c.]{1,9}[a-c](:50)?/)?[a-c]([a-c._/-]{0,90}[a-c])?(:v1)?(@sha256:00)?") {
            let first = container_name(&image, |_| false);
            let second = container_name(&image, |name| name == first);
            prop_assert_ne!(&first, &second);
            for name in [first, second] {
                prop_assert!((1..=63).contains(&name.len()) && name.trim_matches('-') == name, "{}", name);
                prop_assert!(name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')));
            }
        }
    }
}
