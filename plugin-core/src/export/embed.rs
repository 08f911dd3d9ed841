//! Writes a manifest at compile time: one pass to measure it, and one to fill it in.

use std::borrow::Cow;

use super::record::Export;
use crate::method::Method;

/// The manifest of a delivery line.
#[derive(Debug)]
pub struct Embedded {
    head: &'static str,
    exports: &'static [Export],
}

impl Embedded {
    /// For `export_library!`.
    pub const fn library(exports: &'static [Export], aborts: bool) -> Self {
        let head = if cfg!(target_family = "wasm") {
            r#""module":1,"encodings":["json","msgpack"],"features":["cancel","handles"]"#
        } else if aborts {
            r#""abi":1,"encodings":["json","msgpack"],"features":["cancel","handles"],"panic":"abort""#
        } else {
            r#""abi":1,"encodings":["json","msgpack"],"features":["cancel","handles"],"panic":"unwind""#
        };
        Self { head, exports }
    }

    /// For `export_executable!`.
    pub const fn executable(exports: &'static [Export]) -> Self {
        Self {
            head: r#""protocol":1,"binds":true,"features":["cancel","handles","attachments"]"#,
            exports,
        }
    }

    /// The length of the JSON.
    pub const fn size(&self) -> usize {
        self.write::<0>().len
    }

    /// The JSON, where `N` is [`size`](Self::size).
    pub const fn json<const N: usize>(&self) -> [u8; N] {
        self.write::<N>().bytes
    }

    const fn write<const N: usize>(&self) -> Json<N> {
        let mut json = Json { bytes: [0; N], len: 0 };
        json.raw(r#"{"manifest":1,"#);
        json.raw(self.head);
        json.raw(r#","plugins":["#);
        let mut at = 0;
        while at < self.exports.len() {
            json.comma(at);
            json.export(&self.exports[at]);
            at += 1;
        }
        json.raw("]}");
        json
    }
}

struct Json<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

#[allow(clippy::ptr_arg, reason = "`Cow` can't be dereferenced in a constant")]
const fn borrowed<'a, T: ToOwned + ?Sized>(value: &'a Cow<'static, T>) -> &'a T {
    match value {
        Cow::Borrowed(value) => value,
        Cow::Owned(_) => panic!("a constant owns nothing"),
    }
}

impl<const N: usize> Json<N> {
    const fn export(&mut self, export: &Export) {
        assert!(!export.local, "a `local` interface is for `builtin!` only; it can't be exported");
        let plugin = export.plugin;
        self.field(r#"{"name":"#, plugin.name);
        self.field(r#","kind":"#, export.kind);
        self.field(r#","version":"#, plugin.version);
        self.field(r#","interface":"#, export.interface);
        self.field(r#","description":"#, plugin.description);
        self.field(r#","deprecated":"#, plugin.deprecated);
        self.field(r#","config":"#, plugin.config);
        self.list(r#","needs":"#, plugin.needs);
        self.list(r#","before":"#, plugin.before);
        self.list(r#","after":"#, plugin.after);
        self.list(r#","wants":"#, plugin.wants);
        if plugin.stateless {
            self.raw(r#","stateless":true"#);
        }
        self.raw(r#","methods":["#);
        let mut at = 0;
        while at < export.methods.len() {
            self.comma(at);
            self.method(&export.methods[at]);
            at += 1;
        }
        self.raw("]}");
    }

    const fn method(&mut self, method: &Method) {
        let args = borrowed(&method.args);
        self.field(r#"{"name":"#, borrowed(&method.name));
        self.list(r#","args":"#, args);
        if let (Some(optional), [_, ..]) = (&method.optional, args) {
            self.raw(r#","optional":["#);
            let (mut at, mut written) = (0, 0);
            while at < args.len() {
                if borrowed(optional)[at] {
                    self.comma(written);
                    self.string(borrowed(&args[at]));
                    written += 1;
                }
                at += 1;
            }
            self.raw("]");
        }
        self.raw("}");
    }

    const fn field(&mut self, key: &str, value: &str) {
        if !value.is_empty() {
            self.raw(key);
            self.string(value);
        }
    }

    const fn list(&mut self, key: &str, items: &[Cow<'static, str>]) {
        if items.is_empty() {
            return;
        }
        self.raw(key);
        self.raw("[");
        let mut at = 0;
        while at < items.len() {
            self.comma(at);
            self.string(borrowed(&items[at]));
            at += 1;
        }
        self.raw("]");
    }

    const fn comma(&mut self, at: usize) {
        if at > 0 {
            self.raw(",");
        }
    }

    const fn string(&mut self, text: &str) {
        self.raw("\"");
        let mut rest = text.as_bytes();
        while let [byte, tail @ ..] = rest {
            match *byte {
                b'"' => self.raw("\\\""),
                b'\\' => self.raw("\\\\"),
                control @ ..0x20 => {
                    self.raw("\\u00");
                    self.push(b'0' + control / 16);
                    self.push(b"0123456789abcdef"[control as usize % 16]);
                }
                plain => self.push(plain),
            }
            rest = tail;
        }
        self.raw("\"");
    }

    const fn raw(&mut self, text: &str) {
        let mut rest = text.as_bytes();
        while let [byte, tail @ ..] = rest {
            self.push(*byte);
            rest = tail;
        }
    }

    const fn push(&mut self, byte: u8) {
        if self.len < N {
            self.bytes[self.len] = byte;
        }
        self.len += 1;
    }
}
