//! How handles, streams and attachments get in and out of a value.
//!
//! In the value, a handle or a stream is written as `{"$ref": 0}`: its place in a list that travels beside the value. So
//! whoever passes a message on, or drops it, knows what is in it without reading it. serde gives a `Serialize` no way
//! to reach that list, so it is kept in a thread-local while a value is written or read.
//!
//! An attachment is written as `"$ref:0"`. That is a string, as its base64 would be, so an untagged enum picks the same
//! variant for bytes of any size.

use std::cell::{Cell, RefCell};

use plugin_core_runtime::Ref;
use plugin_core_wire::{Attachment, Format, Limits, RefKind};
use serde::{Deserialize, Serialize, Serializer, ser};

/// The value that this thread is writing.
#[derive(Clone, Copy)]
struct Writing {
    format: Format,
    /// The place of its next reference.
    next: u32,
}

thread_local! {
    static WRITING: Cell<Option<Writing>> = const { Cell::new(None) };
    /// The references so far. A value that is written while another is has its own at the end.
    static WRITTEN: RefCell<Vec<Ref>> = const { RefCell::new(Vec::new()) };
    static READING: RefCell<Vec<Ref>> = const { RefCell::new(Vec::new()) };
    /// How many more bytes of attachments the value that is being read may claim.
    static ALLOWANCE: Cell<usize> = const { Cell::new(0) };
}

/// What stands for a reference in a value.
#[derive(Serialize, Deserialize)]
pub(crate) struct Place {
    #[serde(rename = "$ref")]
    index: u32,
}

/// The format of the call whose value this thread is writing. Both are human-readable to serde, so a
/// serializer can't say.
pub(crate) fn format() -> Option<Format> {
    WRITING.get().map(|writing| writing.format)
}

/// Runs `write`, and appends the references that it wrote to `refs`.
#[inline]
pub(crate) fn collect<T>(format: Format, refs: &mut Vec<Ref>, write: impl FnOnce() -> T) -> T {
    struct Collect<'a> {
        outer: Option<Writing>,
        refs: &'a mut Vec<Ref>,
    }

    #[cold]
    fn take_written(count: usize, refs: &mut Vec<Ref>) {
        WRITTEN.with_borrow_mut(|written| refs.extend(written.drain(written.len() - count..)));
    }

    impl Drop for Collect<'_> {
        #[inline]
        fn drop(&mut self) {
            match WRITING.replace(self.outer) {
                Some(own) if own.next as usize > self.refs.len() => {
                    take_written(own.next as usize - self.refs.len(), self.refs)
                }
                _ => {}
            }
        }
    }

    let _collect =
        Collect { outer: WRITING.replace(Some(Writing { format, next: refs.len() as u32 })), refs };
    write()
}

/// Writes a reference. `make` runs only within a call's value.
pub(crate) fn serialize<S: Serializer>(
    kind: RefKind,
    make: impl FnOnce() -> Ref,
    to: S,
) -> Result<S::Ok, S::Error> {
    let Some(writing) = WRITING.get() else {
        let what = kind.with_article();
        return Err(ser::Error::custom(format_args!(
            "{what} can be only in a call's arguments or its result"
        )));
    };
    let reference = make();
    WRITTEN.with_borrow_mut(|written| written.push(reference));
    WRITING.set(Some(Writing { next: writing.next + 1, ..writing }));
    match kind {
        RefKind::Attachment => {
            to.collect_str(&format_args!("{}{}", Attachment::PREFIX, writing.next))
        }
        _ => Place { index: writing.next }.serialize(to),
    }
}

/// Runs `read` with `refs` as the references of the value that it reads. Those that it leaves are dropped.
#[inline]
pub(crate) fn provide<T>(refs: Vec<Ref>, read: impl FnOnce() -> T) -> T {
    struct Restore(Vec<Ref>, usize);

    impl Drop for Restore {
        fn drop(&mut self) {
            READING.with_borrow_mut(|reading| std::mem::swap(reading, &mut self.0));
            ALLOWANCE.set(self.1);
        }
    }

    if refs.is_empty() {
        return read();
    }
    let allowance = ALLOWANCE.replace(allowance(&refs));
    let _outer = Restore(READING.replace(refs), allowance);
    read()
}

/// Each claim may be a copy, so a small message must not claim one attachment without end. But serde reads a value
/// again for each variant of an untagged enum, so once is too few.
fn allowance(refs: &[Ref]) -> usize {
    let lengths = refs.iter().filter_map(Ref::attachment).map(|bytes| bytes.len());
    lengths.sum::<usize>().saturating_mul(4).max(Limits::DEFAULT.message_bytes)
}

/// The attachment that `text` stands for, if it is a reference to one.
pub(crate) fn claim<E: serde::de::Error>(text: &str) -> Option<Result<Attachment, E>> {
    let index = text.strip_prefix(Attachment::PREFIX)?.parse().ok()?;
    let bytes = match (Place { index }).find(RefKind::Attachment) {
        Ok(reference) => reference.attachment()?.clone(),
        Err(error) => return Some(Err(error)),
    };
    let left = ALLOWANCE.get().checked_sub(bytes.len());
    ALLOWANCE.set(left.unwrap_or(0));
    Some(left.map(|_| bytes).ok_or_else(|| E::custom("the value names its attachments too often")))
}

impl Place {
    /// The reference that it stands for.
    pub(crate) fn find<E: serde::de::Error>(&self, kind: RefKind) -> Result<Ref, E> {
        let found = READING.with_borrow(|refs| {
            refs.get(self.index as usize).filter(|it| it.kind == kind).cloned()
        });
        let (index, what) = (self.index, kind.with_article());
        found
            .ok_or_else(|| E::custom(format_args!("the message's reference {index} is not {what}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_attachment_can_be_claimed_again_but_not_without_end() {
        let claimed = provide(vec![Attachment::from(vec![0; 1 << 20]).into()], || {
            assert!(claim::<serde_json::Error>("$ref:1").unwrap().is_err());
            (0..1000).take_while(|_| claim::<serde_json::Error>("$ref:0").unwrap().is_ok()).count()
        });
        assert_eq!(claimed, 256);
    }
}
