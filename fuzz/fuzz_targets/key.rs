//! A key, alone or in a chain, reads back as it prints.
#![no_main]

use plugin_resolve::{Chain, Key, Link};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let links = text.parse::<Chain>().map(|chain| chain.links().to_vec()).unwrap_or_default();
    for key in text.parse::<Key>().iter().chain(links.iter().map(Link::key)) {
        // Printing may add a `v` or a `^`, and so pass the limit.
        let printed = key.to_string();
        assert!(printed.len() > 1024 || printed.parse::<Key>().unwrap() == *key);
    }
});
