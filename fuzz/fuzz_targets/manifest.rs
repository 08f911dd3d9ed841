//! A manifest has plugins with sound names, or is refused with one of our codes.
#![no_main]

use plugin_core::{Manifest, Name};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match Manifest::parse(bytes) {
    Ok(manifest) => {
        assert!(!manifest.plugins().is_empty());
        assert!(manifest.plugins().iter().all(|it| it.name().as_str().parse::<Name>().is_ok()));
    }
    Err(error) => assert!(error.is_delivery()),
});
