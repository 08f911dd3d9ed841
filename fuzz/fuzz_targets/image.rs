//! An image reference selects itself, and reads back as it prints.
#![no_main]

use plugin_resolve::ImageRef;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(image) = text.parse::<ImageRef>() {
        // Printing may add `docker.io/`, and so pass the limit.
        let printed = image.to_string();
        assert!(printed.len() > 1024 || printed.parse::<ImageRef>().unwrap() == image);
        assert!(image.selects(&image));
    }
});
