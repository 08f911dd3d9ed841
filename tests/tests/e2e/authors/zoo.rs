//! Random values of every shape that serde users write, through each language.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;

use arbitrary::{Arbitrary, Unstructured};
use e2e::Run;
use plugin_core::{Bytes, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{engine, external};

macro_rules! values {
    ($($item:item)*) => { $(#[derive(Clone, Debug, PartialEq, Arbitrary, Serialize, Deserialize, JsonSchema)] $item)* };
}

values! {
    /// It has """quotes""", a \backslash, a */ and a `tick`.
    ///
    #[doc = "\u{1b}[31m \0 \u{feff} \r\"; import os"]
    #[serde(rename_all = "camelCase")]
    pub struct Everything {
        small_numbers: (u8, i16, u32, i64, u64),
        wide: i128,
        #[arbitrary(with = finite)]
        real: f64,
        letter: char,
        #[arbitrary(with = |source: &mut Unstructured<'_>| Vec::arbitrary(source).map(Bytes::from))]
        bytes: Bytes,
        list: Vec<u8>,
        array: [bool; 2],
        set: BTreeSet<String>,
        by_name: BTreeMap<String, Option<u8>>,
        by_number: BTreeMap<i32, Plain>,
        plain: Plain,
        maybe_plain: Option<Plain>,
        external: Vec<External>,
        internal: Vec<Internal>,
        adjacent: Vec<Adjacent>,
        untagged: Vec<Untagged>,
        tree: Tree,
        nothing: (),
        newtype: Meters,
        #[serde(flatten)]
        names: Names,
        defaults: Defaults,
        uncovered: Uncovered,
        #[arbitrary(with = |source: &mut Unstructured<'_>| Ok(json!([String::arbitrary(source)?, {"a": u64::arbitrary(source)?}, null])))]
        any: Value,
    }

    pub enum Plain {
        /// The first.
        None,
        #[serde(rename = "two words")]
        Two,
    }

    pub enum External { Unit, Newtype(Option<u8>), Tuple(u8, String), Struct { class: Plain }, Empty {} }

    #[serde(tag = "type", rename_all = "kebab-case")]
    pub enum Internal { JustUnit, Newtype(Tree), Struct { value: u8, other: Option<String> } }

    #[serde(tag = "t", content = "c")]
    pub enum Adjacent { Unit, Newtype(String), Tuple(u8, u8), Struct { width: u8 } }

    #[serde(untagged)]
    pub enum Untagged { Nothing, Flag(bool), Whole(i64), Real(#[arbitrary(with = finite)] f64), Text(String), Many(Vec<Untagged>), Struct { x: u8 } }

    pub struct Tree { children: Vec<Tree>, next: Option<Box<Tree>> }

    pub struct Meters(u32);

    /// Names that other languages have taken, or can't spell.
    pub struct Names {
        from: u8,
        r#type: u8,
        str: String,
        #[serde(rename = "self")]
        own: u8,
        #[serde(rename = "1 \"a\", `b`\\\n")]
        odd: u8,
        #[serde(rename = "größe")]
        size: u8,
        #[serde(rename = "FROM")]
        shouted: u8,
    }

    pub struct Defaults {
        #[serde(default = "seven")]
        seven: u8,
        #[serde(default)]
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        items: Vec<bool>,
        #[serde(default = "some")]
        some: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        absent: Option<bool>,
    }

    pub struct Uncovered {
        #[serde(flatten)]
        inner: Adjacent,
        more: u8,
    }
}

fn seven() -> u8 {
    7
}

fn some() -> Option<u8> {
    Some(1)
}

fn finite(source: &mut Unstructured<'_>) -> arbitrary::Result<f64> {
    let number =
        if source.arbitrary()? { f64::arbitrary(source)? } else { i8::arbitrary(source)?.into() };
    Ok(if number.is_finite() { number } else { 0.5 })
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub enum Refusal {
    TooBig { most: u8 },
    Delivery(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Delivery(error)
    }
}

/// Gives back what it gets.
#[plugin_core::interface(kind = "Zoo", version = "1.2.0", schema)]
pub trait Zoo {
    fn echo(&self, all: &Everything) -> Result<Everything>;

    /// Joins the first two, or refuses with the third.
    fn import(&self, from: &str, func: &[u8], r#type: Option<u8>) -> Result<Vec<u8>, Refusal>;

    fn later(&self) -> Result<u8> {
        Ok(9)
    }
}

fn values_come_back_equal(file: PathBuf) {
    let zoo = external().file(file).sandbox(engine()).build().load::<dyn Zoo>("zoo").unwrap();
    let mut random = fastrand::Rng::with_seed(17);
    for _ in 0..500 {
        // An odd byte makes a list longer, so with fewer of those a tree ends.
        let seed: Vec<_> = (0..random.usize(..3000))
            .map(|_| random.u8(..) & !u8::from(random.u8(..3) == 0))
            .collect();
        let value = Everything::arbitrary(&mut Unstructured::new(&seed)).unwrap();
        assert_eq!(
            zoo.echo(&value)
                .unwrap_or_else(|error| panic!("{error:?} for {}", json!(format!("{value:?}")))),
            value
        );
    }
    assert_eq!(zoo.import("é", &[0, 255], None).unwrap(), [0xc3, 0xa9, 0, 255]);
    assert!(matches!(zoo.import("", &[], Some(3)), Err(Refusal::TooBig { most: 3 })));
    assert_eq!(zoo.later().unwrap(), 9);
}

#[test]
#[ignore = "needs python3"]
fn through_python() {
    values_come_back_equal(super::python("zoo"));
}

#[test]
#[ignore = "needs go"]
fn through_go() {
    ["", ".wasm"].map(super::go).into_iter().for_each(values_come_back_equal);
}

#[test]
#[ignore = "needs mypy, ruff and go"]
fn the_bindings_pass_each_languages_checks() {
    for folder in ["zoo", "relay"].map(|name| super::python(name).with_file_name("")) {
        Command::new("mypy").current_dir(&folder).args(["--strict", "main.py"]).run().ok();
        Command::new("ruff")
            .current_dir(&folder)
            .args(["check", "--isolated", "--select=F", "bindings.py"])
            .run()
            .ok();
    }
    let folder = super::go("").with_file_name("..");
    Command::new("go").current_dir(&folder).args(["vet", "."]).run().ok();
    assert_eq!(Command::new("gofmt").current_dir(&folder).args(["-d", "."]).run().stdout, "");
}

#[test]
fn a_shape_that_is_not_covered_is_plain_json_with_a_note() {
    let api = super::api::<dyn Zoo>();
    let (python, go) = (plugin_cli_kit::python_bindings(&api), plugin_cli_kit::go_bindings(&api));
    assert!(python.contains("Uncovered: TypeAlias = Any") && go.contains("type Uncovered = any"));
    for code in [python, go] {
        assert_eq!(code.matches("so it is a plain JSON value").count(), 1, "{code}");
        assert!(
            code.contains("Joins the first two")
                && !code.contains(['\u{1b}', '\0', '\r', '\u{feff}'])
        );
    }
}
