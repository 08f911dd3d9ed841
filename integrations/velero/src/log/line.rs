//! One `registering plugin` line.

use std::collections::HashMap;

pub(super) const MESSAGE: &str = "registering plugin";

#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
pub(crate) struct Registration {
    pub(crate) name: String,
    pub(crate) kind: String,
    pub(crate) command: String,
}

/// Reads logrus's text, its JSON, or its text for a terminal.
pub(super) fn parse(line: &str) -> Option<Registration> {
    let line = without_colours(line.contains(MESSAGE).then_some(line)?);
    if line.trim_start().starts_with('{') {
        let fields: serde_json::Value = serde_json::from_str(&line).ok()?;
        return (fields["msg"] == MESSAGE).then(|| serde_json::from_value(fields).ok())?;
    }
    let for_terminal = line
        .split_once("] ")
        .filter(|(level, _)| level.starts_with("INFO["))
        .and_then(|(_, rest)| rest.strip_prefix(MESSAGE));
    let mut fields = fields(for_terminal.unwrap_or(&line))?;
    if for_terminal.is_none() && fields.get("msg")? != MESSAGE {
        return None;
    }
    Some(Registration {
        name: fields.remove("name")?,
        kind: fields.remove("kind")?,
        command: fields.remove("command")?,
    })
}

fn without_colours(line: &str) -> String {
    let mut pieces = line.split("\u{1b}[");
    let first = pieces.next().unwrap_or_default();
    [first]
        .into_iter()
        .chain(pieces.map(|piece| piece.split_once('m').map_or("", |(_, rest)| rest)))
        .collect()
}

/// `key=value key="quoted value"`.
fn fields(mut rest: &str) -> Option<HashMap<&str, String>> {
    let mut fields = HashMap::new();
    while let Some((key, after)) = rest.trim_start().split_once('=') {
        let value;
        (value, rest) = if after.starts_with('"') {
            // Go's quoting is JSON's for all that a name or a path is likely to hold.
            let mut quoted = serde_json::Deserializer::from_str(after).into_iter::<String>();
            (quoted.next()?.ok()?, &after[quoted.byte_offset()..])
        } else {
            let (value, rest) = after.split_once(char::is_whitespace).unwrap_or((after, ""));
            (value.to_owned(), rest)
        };
        fields.insert(key, value);
    }
    Some(fields)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn every_shape_of_the_line() {
        let expected = Registration {
            name: "velero.io/aws".into(),
            kind: "ObjectStore".into(),
            command: "/plugins/aws".into(),
        };
        for line in [
            r#"time="2026-01-02T03:04:05Z" level=info msg="registering plugin" command=/plugins/aws kind=ObjectStore logSource="a.go:102" name=velero.io/aws"#,
            r#"{"command":"/plugins/aws","kind":"ObjectStore","level":"info","msg":"registering plugin","name":"velero.io/aws"}"#,
            "INFO[0000] registering plugin      command=/plugins/aws kind=ObjectStore name=velero.io/aws\r",
            "\u{1b}[36mINFO\u{1b}[0m[0000] registering plugin  \u{1b}[36mcommand\u{1b}[0m=/plugins/aws kind=ObjectStore name=velero.io/aws",
        ] {
            assert_eq!(parse(line).as_ref(), Some(&expected), "{line}");
        }
        assert_eq!(
            parse(r#"level=error msg="not registering plugin" command=/x kind=K name=a.io/b"#),
            None
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn quoted_values_round_trip_and_no_cut_panics(name in r#"[a-cé ="\\]{0,9}"#, command in "[ -~]{0,12}", cut in 0..90_usize) {
            let line = format!(r#"msg="{MESSAGE}" command={} kind=K name={}"#, serde_json::json!(command), serde_json::json!(name));
            let whole = Registration { name, kind: "K".into(), command };
            prop_assert_eq!(parse(&line), Some(whole.clone()));
            prop_assert!(parse(&line.chars().take(cut).collect::<String>()).is_none_or(|part| part.command == whole.command));
        }
    }
}
