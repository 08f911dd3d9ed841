//! Modules that are written as text. The puppet calls the host's functions as its arguments say.
//!
//! The tests and a fuzz target share this file.

use serde_json::{Value, json};

/// A module with one plugin, `tiny`, whose every call runs `code`. `fields` go into its manifest.
pub fn tiny(fields: Value, items: &str, code: &str) -> Vec<u8> {
    let mut plugin = json!({"name": "example.io/tiny", "kind": "Tiny", "description": "Small", "version": "1.0.0", "interface": "1.0.0"});
    plugin.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
    let manifest =
        json!({"manifest": 1, "module": 1, "features": ["handles"], "plugins": [plugin]})
            .to_string();
    let text = format!(
        r#"(module {items} (memory (export "memory") 1)
            (func (export "plugin_create") (result i64) i64.const 1)
            (func (export "plugin_call") (param i64 i64 i32) (result i32) {code} i32.const 0)
            (func (export "plugin_destroy") (param i64))
            (@custom ".plugins" {manifest:?}))"#
    );
    wat::parse_str(text).unwrap()
}

/// The bytes of one step: the number of a function, and nine arguments, each of four bytes.
pub const STEP: usize = 40;

/// The functions of `plugin`, and then WASI's. In a type, `i` has 32 bits and `l` has 64.
const IMPORTS: [(&str, &str); 2] = [
    (
        "plugin",
        "input:iii:i output:ii: attach:li: fail:ii: call:lii:i release:l: start:lii:l finish:l:i abandon:l: ready::l wake:l: cancelled:l:i log_event:ii:",
    ),
    (
        "wasi_snapshot_preview1",
        "fd_write:iiii:i fd_read:iiii:i fd_close:i:i fd_readdir:iiili:i fd_filestat_set_size:il:i fd_filestat_set_times:illi:i \
         path_open:iiiiillii:i path_rename:iiiiii:i path_unlink_file:iii:i path_create_directory:iii:i \
         path_remove_directory:iii:i path_symlink:iiiii:i poll_oneoff:iiii:i random_get:ii:i environ_get:ii:i",
    ),
];

/// The puppet's items and the code of a call. A call copies its arguments to address 0, and then runs each whole step.
pub fn source() -> (String, String) {
    let functions = IMPORTS.iter().flat_map(|(module, list)| {
        list.split_whitespace().map(move |it| (module, it.split(':').collect::<Vec<_>>()))
    });
    let (count, mut items, mut cases) = (functions.clone().count(), String::new(), String::new());
    let types = |letters: &str| letters.replace('i', "i32 ").replace('l', "i64 ");
    for (number, (module, function)) in functions.enumerate() {
        let [name, params, result] = function[..] else { unreachable!() };
        items += &format!(
            r#"(import "{module}" "{name}" (func ${name} (param {}) (result {})))"#,
            types(params),
            types(result)
        );
        let load = |(at, letter)| {
            format!(
                "({} offset={} (local.get $at))",
                if letter == 'l' { "i64.load32_u" } else { "i32.load" },
                4 + 4 * at
            )
        };
        let (args, drop) = (
            params.char_indices().map(load).collect::<String>(),
            if result.is_empty() { "" } else { "drop" },
        );
        cases += &format!(
            "(if (i32.eq (i32.const {number}) (i32.rem_u (i32.load (local.get $at)) (i32.const {count}))) (then (call ${name} {args}) {drop}))"
        );
    }
    let code = format!(
        "(local $at i32) (local $end i32) (local.set $end (call $input (i32.const 1) (i32.const 0) (i32.const 65536)))
         (loop $next (if (i32.le_u (i32.add (local.get $at) (i32.const {STEP})) (local.get $end))
            (then {cases} (local.set $at (i32.add (local.get $at) (i32.const {STEP}))) (br $next))))"
    );
    (items, code)
}
