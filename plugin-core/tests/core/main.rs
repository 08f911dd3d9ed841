//! The data types of `plugin-core`. The deliveries are tested in the workspace's `tests/`.

use std::error::Error as _;
use std::io;

use plugin_core::{
    Bytes, Context, Delivery, Error, Instance, Kind, Manifest, Metadata, Name, PluginInfo,
    Printable, Problem, Spec, code,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

#[test]
fn public_types_cross_threads() {
    fn check<T: Clone + Send + Sync + 'static>() {}
    check::<(Error, Name, Kind, Spec, Manifest, PluginInfo, Problem, Bytes, Context)>();
    check::<Instance<dyn Send + Sync>>();
    check::<(plugin_core::Handle<dyn Send + Sync>, plugin_core::Sender<u8>)>();
    check::<(plugin_core::Cancel, plugin_core::InterfaceSchema)>();
    fn check_unique<T: Send + Sync + Unpin + 'static>() {}
    check_unique::<(plugin_core::Stream<u8>, plugin_core::IntoIter<u8>)>();
    assert_eq!(size_of::<plugin_core::Result<()>>(), size_of::<usize>());
}

#[test]
fn names() {
    for good in
        ["a", "memory", "example.io/memory", "go.kubebuilder.io", "a.io/20-SCC_x", "a.io/v1x", "v1"]
    {
        assert_eq!(good.parse::<Name>().unwrap().as_str(), good);
    }
    for bad in [
        "",
        " ",
        "-a",
        ".",
        "a b",
        "a/b",
        "a.io/",
        "/a",
        "a.io/b/c",
        "a.io/v1",
        "a.io/2-beta",
        "a@1",
        "a,b",
        "a\n",
    ] {
        assert_eq!(bad.parse::<Name>().unwrap_err().code(), Some(code::INVALID), "{bad:?}");
    }
    assert!("a".repeat(1024).parse::<Name>().is_ok());
    assert_eq!(Name::foreign("a".repeat(1025)).unwrap_err().code(), Some(code::LIMIT));
    assert!(Name::foreign("a\u{202e}b").is_err() && "a.io/b".parse::<Kind>().is_err());
}

#[test]
fn an_error_keeps_message_sources_and_code_through_serde() {
    let error = Error::from(io::Error::new(io::ErrorKind::PermissionDenied, "denied"))
        .context("reading")
        .context("loading");
    let wire = serde_json::to_value(&error).unwrap();
    assert_eq!(
        wire,
        json!({"message": "loading", "code": "io.permission-denied", "causes": ["reading", "denied"]})
    );
    let back: Error = serde_json::from_value(wire).unwrap();
    assert_eq!(format!("{back:?}"), "loading: reading: denied [io.permission-denied]");
    assert_eq!(Error::wrap(back).code(), Some("io.permission-denied"));
}

#[test]
fn a_huge_chain_of_causes_is_folded() {
    let error: Error =
        serde_json::from_value(json!({"message": "m", "causes": vec!["c"; 100_000]})).unwrap();
    assert_eq!(std::iter::successors(error.source(), |&cause| cause.source()).count(), 64);
    assert_eq!(format!("{error:#}").matches('c').count(), 100_000);
}

#[test]
fn info_leaves_out_what_is_empty() {
    let info: PluginInfo = serde_json::from_value(
        json!({"name": "a", "kind": "K", "command": null, "version": "", "newer": 1}),
    )
    .unwrap();
    assert_eq!((info.command(), info.version(), info.is_builtin()), (None, None, false));
    assert_eq!(serde_json::to_value(info).unwrap(), json!({"name": "a", "kind": "K"}));
}

#[test]
fn an_executable_may_carry_a_linked_librarys_manifest() {
    let plugins = r#""plugins": [{"name": "a", "kind": "K", "interface": "1.0.0"}]"#;
    let (library, executable) = (
        format!(r#"{{"manifest": 1, "abi": 1, {plugins}}}"#),
        format!(r#"{{"manifest": 1, "protocol": 1, {plugins}}}"#),
    );
    assert_eq!(
        Manifest::parse(format!("\0{library}{executable}\0\0").as_bytes()).unwrap().delivery(),
        Delivery::Executable
    );
    assert!(
        Manifest::parse(format!("{library}{library}").as_bytes())
            .unwrap_err()
            .to_string()
            .contains("several")
    );
}

const MANIFEST: &str = r#"{"manifest":1,"abi":1,"requires":[],"plugins":[{"name":"a.io/b","kind":"K","version":"1.0.0",
    "interface":"1.0.0","methods":["m",{"name":"n","args":["x"]}],"needs":["c"],"stateless":true}]}"#;

const FRAME: &str = r#"{"jsonrpc":"2.0","id":4,"error":{"code":-32000,"message":"m","data":{"code":"c","causes":["d"]}}}"#;

/// `text` with a few bytes replaced.
fn damaged(text: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), prop::sample::select(&b"{}[]\":,0a\\"[..])];
    prop::collection::vec((0..text.len(), byte), 0..4).prop_map(move |edits| {
        let mut bytes = text.as_bytes().to_vec();
        edits.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        bytes
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_manifest_is_refused_or_has_sound_names(bytes in damaged(MANIFEST)) {
        match Manifest::parse(&bytes) {
            Ok(manifest) => prop_assert!(manifest.plugins()[0].name().as_str().parse::<Name>().is_ok()),
            Err(error) => prop_assert!(error.is_delivery()),
        }
    }

    #[test]
    fn an_error_frame_that_reads_is_written_back_on_one_line(bytes in damaged(FRAME)) {
        use plugin_core_wire::Failure;
        use plugin_core_wire::message::{ErrorObject, Message, Writer};

        if let Ok(Message { error: Some(error), .. }) = Message::parse(&bytes) {
            let (error, mut line) = (Failure::from(error), Vec::new());
            Writer::new(&mut line).value("error", &ErrorObject::from(&error)).finish();
            prop_assert_eq!(line.iter().position(|&byte| byte == b'\n'), Some(line.len() - 1));
            let again = Failure::from(Message::parse(&line).unwrap().error.unwrap());
            prop_assert_eq!(format!("{again:?}"), format!("{error:?}"));
        }
    }

    #[test]
    fn bytes_round_trip(bytes: Vec<u8>) {
        let json = serde_json::to_string(&Bytes::from(bytes.clone())).unwrap();
        prop_assert_eq!(&*serde_json::from_str::<Bytes>(&json).unwrap(), &bytes);
    }

    #[test]
    fn printable_text_has_no_control_character(text in "(?s).*") {
        prop_assert!(!Printable(text).to_string().contains(char::is_control));
    }
}
