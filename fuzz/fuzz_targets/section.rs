//! A module's manifest is within the limit, or the file is refused with one of our codes.
#![no_main]

use plugin_registry_engine::manifest_section;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match manifest_section(
    std::io::Cursor::new(bytes),
    bytes.len() as u64,
    64
) {
    Ok(manifest) => assert!(manifest.is_none_or(|manifest| manifest.len() <= 64)),
    Err(error) => assert!(error.is_delivery()),
});
