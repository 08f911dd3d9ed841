//! The cache of compiled code.

use std::fs;
use std::os::unix::fs::MetadataExt;

use e2e::Sandbox;
use serde_json::Value;

use super::{connect, host, tiny};

#[test]
fn code_is_cached_privately_and_a_doubtful_entry_is_compiled_again() {
    let (sandbox, module) = (Sandbox::new(), tiny(Value::Null, "", ""));
    let host = host(&sandbox, &module);
    let run = || assert_eq!(connect(&host).unwrap().call("run", b"{}").unwrap(), b"null");
    run();
    let entry = fs::read_dir(sandbox.path("home/cache")).unwrap().next().unwrap().unwrap().path();
    assert!(entry.to_string_lossy().contains(blake3::hash(&module).to_hex().as_str()));
    let (code, about) = (fs::read(&entry).unwrap(), entry.metadata().unwrap());
    assert_eq!(
        (about.mode() & 0o777, sandbox.path("home/cache").metadata().unwrap().mode() & 0o777),
        (0o600, 0o700)
    );
    run();
    assert_eq!(entry.metadata().unwrap().ino(), about.ino(), "it is used, and not written again");

    let mut flipped = code.clone();
    flipped[code.len() / 2] ^= 1;
    let other = Sandbox::new();
    connect(&super::host(&other, &tiny(Value::Null, "", "unreachable"))).unwrap();
    let foreign =
        fs::read(fs::read_dir(other.path("home/cache")).unwrap().next().unwrap().unwrap().path())
            .unwrap();
    for (bytes, mode) in [
        (&flipped[..], 0o600),
        (&code[..100], 0o600),
        (b"", 0o600),
        (&foreign, 0o600),
        (&code, 0o666),
    ] {
        sandbox.chmod(sandbox.write(&entry, bytes), mode);
        run();
        assert!(
            fs::read(&entry).unwrap() == code && entry.metadata().unwrap().mode() & 0o777 == 0o600
        );
    }
}
