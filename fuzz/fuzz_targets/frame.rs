//! The answer to any frame is one line, which reads back with the same error or result.
#![no_main]

use plugin_core::__private::rpc::{Log, Message, response};
use plugin_core::Error;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(Some(message)) = Message::parse(bytes) else { return };
    let _ = message.params::<Log<'_>>();
    let error = message.error.map(Error::from);
    let result = message.result.map_or("null", |result| result.get());
    let line = response(message.id, error.as_ref().map_or(Ok(result.as_bytes()), Err));
    assert_eq!(line.iter().position(|&byte| byte == b'\n'), Some(line.len() - 1));
    let again = Message::parse(&line).unwrap().unwrap();
    match error {
        Some(error) => {
            assert_eq!(format!("{:#}", Error::from(again.error.unwrap())), format!("{error:#}"))
        }
        None => assert_eq!(again.result.unwrap().get(), result.replace('\n', " ")),
    }
});
