//! The same work, on Extism's kit for Rust.

use benches::{Echo, Mirror, Record, Similar};
use extism_pdk::{FnResult, Msgpack, plugin_fn};

#[plugin_fn]
pub fn record(Msgpack(record): Msgpack<Record>) -> FnResult<Msgpack<Record>> {
    Ok(Msgpack(Mirror.record(record)?))
}

#[plugin_fn]
pub fn bytes(bytes: Vec<u8>) -> FnResult<Vec<u8>> {
    Ok(Mirror.bytes(&bytes)?)
}

#[plugin_fn]
pub fn pairs(text: String) -> FnResult<u64> {
    Ok(Mirror.pairs(&text)?)
}
