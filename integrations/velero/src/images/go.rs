//! Finds whole strings in a program.
//!
//! Go's linker lays all strings end to end, so the bytes of `a.io/store` are also there in a program that has only
//! `a.io/store-v2`. A string's length is kept where it is used: beside its address in the data, or in the instruction
//! after the one that loads the address. Both are still there in a stripped program.

use std::collections::{BTreeSet, HashMap};

use memchr::memmem;
use object::{Architecture, Object, ObjectSegment};

/// What the Go linker puts in every program.
const BUILD_INFO: &[u8] = b"\xff Go buildinf:";

/// Those of `names` that are strings in the ELF file `bytes`. The error says why that can't be told.
pub(super) fn names_in(
    bytes: &[u8],
    names: &BTreeSet<String>,
) -> Result<Vec<String>, &'static str> {
    let mentioned: Vec<_> =
        names.iter().filter(|name| memmem::find(bytes, name.as_bytes()).is_some()).collect();
    if mentioned.is_empty() || memmem::find(bytes, BUILD_INFO).is_none() {
        return Ok(mentioned
            .into_iter()
            .filter(|name| stands_alone(bytes, name))
            .cloned()
            .collect());
    }
    let file = object::File::parse(bytes).map_err(|_| "is a damaged program")?;
    let segments: Vec<_> =
        file.segments().filter_map(|it| Some((it.address(), it.data().ok()?))).collect();
    // Each name, by the address and the length that it would have.
    let mut wanted = HashMap::new();
    for name in mentioned {
        for (start, data) in &segments {
            wanted.extend(
                memmem::find_iter(data, name.as_bytes())
                    .map(|at| ((start.wrapping_add(at as u64), name.len() as u64), name)),
            );
        }
    }
    let in_code = match file.architecture() {
        Architecture::X86_64 => amd64,
        Architecture::Aarch64 => arm64,
        _ => return Err("is a Go program for neither amd64 nor arm64"),
    };
    let mut found = BTreeSet::new();
    for (&(address, length), name) in &wanted {
        if memmem::find(bytes, [address.to_le_bytes(), length.to_le_bytes()].as_flattened())
            .is_some()
        {
            found.insert(*name);
        }
    }
    let addresses: BTreeSet<_> = wanted.keys().map(|(address, _)| *address).collect();
    for (start, data) in segments.iter().filter(|(start, data)| {
        (*start..start.saturating_add(data.len() as u64)).contains(&file.entry())
    }) {
        found.extend(
            in_code(data, *start, &addresses).iter().filter_map(|string| wanted.get(string)),
        );
    }
    Ok(found.into_iter().cloned().collect())
}

/// In C, a string has a zero after it.
fn stands_alone(bytes: &[u8], name: &str) -> bool {
    let is_edge =
        |byte: Option<&u8>| byte.is_none_or(|byte| !byte.is_ascii_graphic() && *byte != b' ');
    memmem::find_iter(bytes, name.as_bytes())
        .any(|at| is_edge(bytes[..at].last()) && is_edge(bytes.get(at + name.len())))
}

fn word(code: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*code.get(at..)?.first_chunk()?))
}

/// The address and length of each string at one of `addresses` that `code` loads. `start` is the code's own address.
fn amd64(code: &[u8], start: u64, addresses: &BTreeSet<u64>) -> Vec<(u64, u64)> {
    let string = |at: usize| {
        // LEA register, [RIP + offset]
        let [0x48 | 0x4c, _, form] = *code.get(at.checked_sub(1)?..)?.first_chunk()? else {
            return None;
        };
        let address = start
            .wrapping_add(at as u64 + 6)
            .wrapping_add_signed((word(code, at + 2)? as i32).into());
        if form & 0xc7 != 0x05 || !addresses.contains(&address) {
            return None;
        }
        let next = after_padding(code, at + 6);
        let length = match code.get(next..)? {
            // MOV register, length
            [0xb8..=0xbf, ..] => word(code, next + 1),
            [0x41, 0xb8..=0xbf, ..] => word(code, next + 2),
            // The address is stored, and the length in the eight bytes after it.
            _ => {
                let (base, offset, _) = store(code, next, 0x89)?;
                let mut near =
                    (next.saturating_sub(48)..next + 24).filter_map(|at| store(code, at, 0xc7));
                word(
                    code,
                    near.rfind(|(own, its, _)| (*own, *its) == (base, offset.wrapping_add(8)))?.2,
                )
            }
        };
        Some((address, length?.into()))
    };
    memchr::memchr_iter(0x8d, code).filter_map(string).collect()
}

/// Passes over the instructions that do nothing, with which the assembler aligns a jump.
fn after_padding(code: &[u8], mut at: usize) -> usize {
    loop {
        at += match code.get(at..).unwrap_or_default() {
            [0x90 | 0x66, ..] => 1,
            [0x0f, 0x1f, 0x00, ..] => 3,
            [0x0f, 0x1f, 0x40, ..] => 4,
            [0x0f, 0x1f, 0x44, ..] => 5,
            [0x0f, 0x1f, 0x80, ..] => 7,
            [0x0f, 0x1f, 0x84, ..] => 8,
            _ => return at,
        };
    }
}

/// For `MOV [base + offset], …` with this opcode: the base register, the offset, and where the operand ends.
fn store(code: &[u8], at: usize, opcode: u8) -> Option<(u8, i32, usize)> {
    let [prefix @ 0x48..=0x4f, own, form] = *code.get(at..)?.first_chunk()? else { return None };
    let (base, next) = ((form & 7) | ((prefix & 1) << 3), at + 3 + usize::from(form & 7 == 4));
    match form >> 6 {
        _ if own != opcode => None,
        0 => Some((base, 0, next)),
        1 => Some((base, (*code.get(next)? as i8).into(), next + 1)),
        2 => Some((base, word(code, next)? as i32, next + 4)),
        _ => None,
    }
}

/// As [`amd64`].
fn arm64(code: &[u8], start: u64, addresses: &BTreeSet<u64>) -> Vec<(u64, u64)> {
    let bits = |word: u32, from: u32, count: u32| u64::from(word >> from) & ((1 << count) - 1);
    let constant = |word: u32| match word {
        // MOVZ register, number
        _ if word & 0x7fe0_0000 == 0x5280_0000 => Some(bits(word, 5, 16)),
        // ORR register, zero, a run of ones
        _ if word & 0xffc0_03e0 == 0xb240_03e0 => {
            Some((u64::MAX >> (63 - bits(word, 10, 6))).rotate_right(bits(word, 16, 6) as u32))
        }
        _ => None,
    };
    let string = |at: usize| {
        // ADRP register, page; ADD register, register, offset
        let page = word(code, at).filter(|page| page & 0x9f00_0000 == 0x9000_0000)?;
        let add = word(code, at + 4).filter(|add| {
            add & 0xffc0_0000 == 0x9100_0000 && bits(*add, 5, 5) == bits(page, 0, 5)
        })?;
        let pages = ((((bits(page, 5, 19) << 2) | bits(page, 29, 2)) << 43) as i64) >> 43;
        let address = (start.wrapping_add(at as u64) & !0xfff)
            .wrapping_add_signed(pages << 12)
            .wrapping_add(bits(add, 10, 12));
        // One instruction may store the address first.
        let is_store =
            |word: u32| word & 0xffc0_0000 == 0xf900_0000 && bits(word, 0, 5) == bits(add, 0, 5);
        let next = word(code, at + 8).filter(|_| addresses.contains(&address))?;
        Some((address, constant(if is_store(next) { word(code, at + 12)? } else { next })?))
    };
    (0..code.len()).step_by(4).filter_map(string).collect()
}
