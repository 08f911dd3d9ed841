//! A multimap from a name to numbers, laid out for lookups.
//!
//! The names share one buffer and a slot is 16 bytes, so a lookup touches two cache lines and building
//! allocates three times, however many names there are.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

const END: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub(crate) struct Slot {
    start: u32,
    end: u32,
    /// The newest link of this name's list.
    head: u32,
    /// The answer when there is nothing to decide, or else `END`.
    only: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    text: Vec<u8>,
    slots: HashTable<Slot>,
    /// A number, and the link that follows it.
    links: Vec<(u32, u32)>,
    hasher: RandomState,
}

impl Slot {
    #[inline]
    fn name<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.start as usize..self.end as usize]
    }

    #[inline]
    pub(crate) fn only(&self) -> Option<usize> {
        (self.only != END).then_some(self.only as usize)
    }
}

fn narrow(number: usize) -> u32 {
    u32::try_from(number).expect("an index holds under 4 GiB of names")
}

#[inline]
fn hash(hasher: &RandomState, name: &[u8]) -> u64 {
    let mut state = hasher.build_hasher();
    std::hash::Hasher::write(&mut state, name);
    std::hash::Hasher::finish(&state)
}

impl Table {
    pub(crate) fn with_capacity(names: usize) -> Self {
        Self {
            text: Vec::with_capacity(names * 24),
            slots: HashTable::with_capacity(names),
            links: Vec::with_capacity(names),
            hasher: RandomState::default(),
        }
    }

    pub(crate) fn insert(&mut self, name: &str, number: usize) {
        let Self { text, slots, links, hasher } = self;
        let (name, link) = (name.as_bytes(), narrow(links.len()));
        let rehash = |slot: &Slot| hash(hasher, slot.name(text));
        match slots.entry(hash(hasher, name), |slot| slot.name(text) == name, rehash) {
            Entry::Occupied(slot) => {
                let slot = slot.into_mut();
                links.push((narrow(number), slot.head));
                (slot.head, slot.only) = (link, END);
            }
            Entry::Vacant(slot) => {
                links.push((narrow(number), END));
                let (start, end) = (narrow(text.len()), narrow(text.len() + name.len()));
                slot.insert(Slot { start, end, head: link, only: narrow(number) });
                text.extend_from_slice(name);
            }
        }
    }

    /// Marks `name` as needing a decision even though it has one number.
    pub(crate) fn contest(&mut self, name: &str) {
        let is_it = |slot: &Slot| slot.name(&self.text) == name.as_bytes();
        if let Some(slot) = self.slots.find_mut(hash(&self.hasher, name.as_bytes()), is_it) {
            slot.only = END;
        }
    }

    #[inline]
    pub(crate) fn slot(&self, name: &str) -> Option<&Slot> {
        let name = name.as_bytes();
        self.slots.find(hash(&self.hasher, name), |slot| slot.name(&self.text) == name)
    }

    /// The numbers under `name`, newest first.
    pub(crate) fn numbers(&self, name: &str) -> impl Iterator<Item = usize> + use<'_> {
        let first = self.slot(name).map(|slot| self.links[slot.head as usize]);
        let links =
            std::iter::successors(first, |&(_, next)| self.links.get(next as usize).copied());
        links.map(|(number, _)| number as usize)
    }
}
