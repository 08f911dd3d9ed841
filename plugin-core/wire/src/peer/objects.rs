//! Which objects each side has given to the other.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::Side;
use crate::message::NumberedRef;
use crate::{Attachment, Failure, Limits, RefKind, Result, code};

/// A handle, a stream or an attachment in a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ref<O> {
    /// An object of this side's.
    Ours(RefKind, O),
    /// An object of the other side's, by its number. One that arrives must be
    /// [released](super::Peer::release) in the end.
    Theirs(RefKind, u64),
    /// Bytes that travel beside the message.
    Attached(Attachment),
}

impl<O> Ref<O> {
    pub(super) fn attachment(&self) -> Option<&Attachment> {
        match self {
            Self::Attached(bytes) => Some(bytes),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub(super) struct Objects<O> {
    /// The number for the next export. Its parity tells this side's numbers from the other's.
    next: u64,
    /// This side's objects. An instance has no kind.
    exports: HashMap<u64, (Option<RefKind>, O)>,
    imports: HashMap<u64, RefKind>,
    /// How many handles and how many streams are in each of those.
    exported: [usize; 2],
    imported: [usize; 2],
}

/// The error for a number that is stale, or was never given out.
pub fn unknown(number: u64) -> Failure {
    let message =
        format!("no instance {number}; it was never created or passed, or has been released");
    Failure::coded(code::ENCODING, message)
}

/// The error for passing a handle or a stream to a side that is too old for them.
pub fn no_refs(side: Side) -> Failure {
    let message = format!("{} takes no handles or streams; use a newer build of it", side.name());
    Failure::coded(code::INCOMPATIBLE, message)
}

impl<O: Clone> Objects<O> {
    pub(super) fn new(side: Side) -> Self {
        let next = if side == Side::Host { 1 } else { 2 };
        Self {
            next,
            exports: HashMap::new(),
            imports: HashMap::new(),
            exported: [0; 2],
            imported: [0; 2],
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.imports.is_empty() && self.exported == [0; 2]
    }

    pub(super) fn get(&self, number: u64) -> Option<&O> {
        self.exports.get(&number).map(|(_, object)| object)
    }

    pub(super) fn remove(&mut self, number: u64) -> Option<O> {
        let (kind, object) = self.exports.remove(&number)?;
        kind.into_iter().for_each(|kind| self.exported[kind as usize] -= 1);
        Some(object)
    }

    /// Returns what had that number before.
    pub(super) fn set_instance(&mut self, number: u64, object: Option<O>) -> Option<O> {
        let old = self.remove(number);
        self.exports.extend(object.map(|object| (number, (None, object))));
        old
    }

    /// Numbers all of a message's references, or none of them.
    pub(super) fn export(&mut self, refs: &[Ref<O>], limits: &Limits) -> Result<Vec<NumberedRef>> {
        let mut counts = self.exported;
        for reference in refs {
            match reference {
                Ref::Ours(kind, _) => counts[*kind as usize] += 1,
                Ref::Theirs(_, number) if self.imports.contains_key(number) => {}
                Ref::Theirs(_, number) => return Err(unknown(*number)),
                Ref::Attached(_) => {}
            }
        }
        limits.check_refs(counts)?;
        self.exported = counts;
        let mut attached = 0;
        let number = |reference: &Ref<O>| match reference {
            Ref::Attached(_) => {
                attached += 1;
                NumberedRef::Attachment(attached - 1)
            }
            Ref::Theirs(kind, number) => NumberedRef::new(*kind, *number),
            Ref::Ours(kind, object) => {
                // A host with no handles may have given its instances numbers of either parity.
                while self.exports.contains_key(&self.next) {
                    self.next += 2;
                }
                self.exports.insert(self.next, (Some(*kind), object.clone()));
                self.next += 2;
                NumberedRef::new(*kind, self.next - 2)
            }
        };
        Ok(refs.iter().map(number).collect())
    }

    /// Takes in a message's references. If one is wrong, the others come beside the failure, to be released.
    pub(super) fn import(
        &mut self,
        refs: &[NumberedRef],
        attachments: Vec<Attachment>,
        limits: &Limits,
    ) -> (Vec<Ref<O>>, Result<()>) {
        let (mut taken, mut checked) = (Vec::new(), Ok(()));
        // A value may claim more bytes the more its references list, so each attachment is listed only once.
        let mut unlisted: HashMap<u64, _> = (0..).zip(attachments).collect();
        for (kind, number) in refs.iter().map(|reference| reference.parts()) {
            if kind == RefKind::Attachment {
                match unlisted.remove(&number) {
                    Some(bytes) => taken.push(Ref::Attached(bytes)),
                    None => {
                        let message =
                            format!("attachment {number} did not come, or is listed twice");
                        checked = Err(Failure::coded(code::PROTOCOL, message));
                    }
                }
            } else if number % 2 == self.next % 2 {
                match self.exports.get(&number).filter(|(own, _)| *own == Some(kind)) {
                    Some((_, object)) => taken.push(Ref::Ours(kind, object.clone())),
                    None => checked = Err(unknown(number)),
                }
            } else if let Entry::Vacant(free) = self.imports.entry(number) {
                free.insert(kind);
                self.imported[kind as usize] += 1;
                taken.push(Ref::Theirs(kind, number));
            } else {
                let message =
                    format!("the number {number} is in use; each handle or stream needs a new one");
                checked = Err(Failure::coded(code::PROTOCOL, message));
            }
        }
        (taken, checked.and_then(|()| limits.check_refs(self.imported)))
    }

    pub(super) fn forget_import(&mut self, number: u64) {
        self.imports.remove(&number).into_iter().for_each(|kind| self.imported[kind as usize] -= 1);
    }

    pub(super) fn drain(&mut self) -> impl Iterator<Item = O> + use<O> {
        self.imports.clear();
        (self.exported, self.imported) = Default::default();
        std::mem::take(&mut self.exports).into_values().map(|(_, object)| object)
    }
}
