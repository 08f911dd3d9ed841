//! Writes and reads a value in either format.

use std::io::Write;

use plugin_core_runtime::Ref;
use plugin_core_wire::{Failure, Format, Limits, Result, code};
use serde::Serialize;
use serde::de::DeserializeSeed;

use super::checked::Checked;
use super::refs;

/// How deep serde_json reads by itself.
const JSON_NESTING: usize = 127;

/// The maps and lists that the protocol itself puts round a value: at most a stream's batch and its items.
const ENVELOPE: usize = 2;

#[cold]
fn fault(error: impl std::fmt::Display) -> Failure {
    Failure::coded(code::ENCODING, error)
}

#[cold]
fn too_deep(limits: &Limits) -> Failure {
    let limit = limits.value_nesting;
    let message =
        format!("a value is nested past the limit of {limit} levels, which the host can raise");
    Failure::coded(code::LIMIT, message)
}

/// Writes `value`, and appends its handles and streams to `refs`.
#[inline]
pub(crate) fn encode(
    format: Format,
    value: &impl Serialize,
    to: &mut impl Write,
    refs: &mut Vec<Ref>,
) -> Result<()> {
    let value = Checked::new(value, format);
    refs::collect(format, refs, || match format {
        Format::Json | Format::JsonWithAttachments => encode_json(&value, to),
        Format::MessagePack => {
            let mut to = rmp_serde::Serializer::new(to).with_struct_map().with_human_readable();
            value.serialize(&mut to).map_err(fault)
        }
    })
}

/// It is kept out of line, so that the code for a call into a library stays small.
#[inline(never)]
fn encode_json(value: &impl Serialize, to: &mut impl Write) -> Result<()> {
    serde_json::to_writer(to, value).map_err(fault)
}

/// A value that has no handle or stream, as JSON.
pub(crate) fn to_value(value: &impl Serialize) -> Result<serde_json::Value> {
    serde_json::to_value(Checked::new(value, Format::Json)).map_err(fault)
}

/// Reads a value. `seed` is called again if the first try has to be given up.
#[inline]
pub(crate) fn decode<'de, S: DeserializeSeed<'de>>(
    format: Format,
    limits: &Limits,
    from: &'de [u8],
    seed: impl Fn() -> S,
) -> Result<S::Value> {
    if format.is_json() {
        return decode_json(limits, from, seed);
    }
    read_message_pack(limits, from, seed()).map_err(|error| unreadable(limits, &error))
}

#[inline(always)]
pub(crate) fn read_message_pack<'de, S: DeserializeSeed<'de>>(
    limits: &Limits,
    from: &'de [u8],
    seed: S,
) -> Result<S::Value, rmp_serde::decode::Error> {
    let mut from = rmp_serde::Deserializer::from_read_ref(from).with_human_readable();
    from.set_max_depth(limits.value_nesting.saturating_add(ENVELOPE + 1).min(u16::MAX.into()));
    seed.deserialize(&mut from)
}

#[cold]
fn unreadable(limits: &Limits, error: &rmp_serde::decode::Error) -> Failure {
    if error.to_string().contains("depth limit exceeded") { too_deep(limits) } else { fault(error) }
}

/// serde_json's own limit can be turned off, but not moved. So a value that it finds too deep is measured, and
/// then read again. Ordinary values cost nothing extra that way.
#[inline(never)]
fn decode_json<'de, S: DeserializeSeed<'de>>(
    limits: &Limits,
    json: &'de [u8],
    seed: impl Fn() -> S,
) -> Result<S::Value> {
    let read = |is_measured: bool| {
        let mut from = serde_json::Deserializer::from_slice(json);
        if is_measured {
            from.disable_recursion_limit();
        }
        let value = seed().deserialize(&mut from)?;
        from.end().map(|()| value)
    };
    if limits.value_nesting.saturating_add(ENVELOPE) >= JSON_NESTING {
        match read(false) {
            Err(error) if error.to_string().contains("recursion limit exceeded") => {}
            result => return result.map_err(fault),
        }
    }
    check_json_depth(limits, json)?;
    read(true).map_err(fault)
}

/// Refuses JSON that is too deep to read.
pub(crate) fn check_json_depth(limits: &Limits, json: &[u8]) -> Result<()> {
    let (mut depth, mut is_in_string, mut bytes) = (0_usize, false, json.iter());
    while let Some(byte) = bytes.next() {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > limits.value_nesting.saturating_add(ENVELOPE) {
            return Err(too_deep(limits));
        }
    }
    Ok(())
}
