//! This side's calls in flight, and their time-outs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use crate::{Failure, code};

/// How long a call may take, and what happens then.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timeout {
    /// For `$hello`. The other side is killed.
    Start(Duration),
    /// For a method. It is cancelled, and the other side is killed if it can't cancel, or has not answered
    /// after the grace period, which comes second.
    Call(Duration, Duration),
    /// For `$destroy`. The call fails, and the other side is left alone.
    Destroy(Duration),
}

impl Timeout {
    fn duration(self) -> Duration {
        let (Self::Start(duration) | Self::Call(duration, _) | Self::Destroy(duration)) = self;
        duration
    }

    fn failure(self) -> Failure {
        let limit = if matches!(self, Self::Start(_)) { "start time-out" } else { "time-out" };
        let duration = self.duration();
        Failure::coded(
            code::TIMEOUT,
            format_args!("it did not answer within the {limit} of {duration:?}"),
        )
    }
}

/// What to do about a call whose time is up.
pub(super) enum Expiry {
    Cancel,
    GiveUp(Failure),
    Kill(Failure),
}

/// Who wants a call's answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Recipient {
    Caller,
    /// The caller has given up.
    Nobody,
    /// It is the `$destroy` of a handle or a stream, which nobody waits for.
    Log,
}

#[derive(Debug)]
struct Entry {
    recipient: Recipient,
    depth: u32,
    timeout: Option<Timeout>,
    deadline: Option<Instant>,
    /// Set while it waits for a thread on the other side.
    queue: Option<Queue>,
    is_late: bool,
}

/// How the other side's queue stood at the last look.
#[derive(Debug)]
struct Queue {
    /// How many answers had come.
    answers: u64,
    stood_still: bool,
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    last_id: u64,
    entries: HashMap<u64, Entry>,
    deadlines: BTreeSet<(Instant, u64)>,
    /// How many calls are in flight at each depth above zero.
    depths: BTreeMap<u32, usize>,
    releases: usize,
    answers: u64,
}

impl Calls {
    /// The calls that count towards the limit. Releases are bounded by the limits on handles and streams.
    pub(super) fn len(&self) -> usize {
        self.entries.len() - self.releases
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.deadlines.is_empty() && self.depths.is_empty()
    }

    pub(super) fn was_sent(&self, id: u64) -> bool {
        (1..=self.last_id).contains(&id)
    }

    pub(super) fn deepest(&self) -> u32 {
        self.depths.last_key_value().map_or(0, |(&depth, _)| depth)
    }

    pub(super) fn add(&mut self, depth: u32, timeout: Option<Timeout>) -> u64 {
        if depth > 0 {
            *self.depths.entry(depth).or_default() += 1;
        }
        self.insert(Recipient::Caller, depth, timeout)
    }

    pub(super) fn add_release(&mut self) -> u64 {
        self.releases += 1;
        self.insert(Recipient::Log, 0, None)
    }

    fn insert(&mut self, recipient: Recipient, depth: u32, timeout: Option<Timeout>) -> u64 {
        self.last_id += 1;
        let entry =
            Entry { recipient, depth, timeout, deadline: None, queue: None, is_late: false };
        self.entries.insert(self.last_id, entry);
        self.last_id
    }

    /// Takes note of an answer. Returns who wants it, and the failure that takes its place if it is late.
    pub(super) fn finish(&mut self, id: u64) -> (Recipient, Option<Failure>) {
        self.set_deadline(id, None);
        let Some(entry) = self.entries.remove(&id) else { return (Recipient::Nobody, None) };
        self.answers += 1;
        self.releases -= usize::from(entry.recipient == Recipient::Log);
        if let Some(count) = self.depths.get_mut(&entry.depth) {
            *count -= 1;
            if *count == 0 {
                self.depths.remove(&entry.depth);
            }
        }
        (entry.recipient, entry.timeout.filter(|_| entry.is_late).map(Timeout::failure))
    }

    /// Returns whether the other side has yet to be told. Giving up never leads to a kill, unless the call
    /// was late already.
    pub(super) fn abandon(&mut self, id: u64) -> bool {
        let Some(entry) = self.entries.get_mut(&id).filter(|it| it.recipient == Recipient::Caller)
        else {
            return false;
        };
        entry.recipient = Recipient::Nobody;
        if entry.is_late {
            return false;
        }
        entry.timeout = None;
        self.set_deadline(id, None);
        true
    }

    /// Gives a call its whole time-out, from `now`.
    pub(super) fn start_clock(&mut self, id: u64, now: Instant) {
        if let Some(timeout) =
            self.entries.get(&id).filter(|it| !it.is_late).and_then(|it| it.timeout)
        {
            self.set_deadline(id, now.checked_add(timeout.duration()));
        }
    }

    /// The other side says that a call waits for a thread, or that it has got one.
    pub(super) fn set_queued(&mut self, id: u64, is_queued: bool, now: Instant) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        let queue = is_queued.then_some(Queue { answers: self.answers, stood_still: false });
        if std::mem::replace(&mut entry.queue, queue).is_some() && !is_queued {
            self.start_clock(id, now);
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    pub(super) fn next_expired(&mut self, now: Instant, can_cancel: bool) -> Option<(u64, Expiry)> {
        loop {
            let &(_, id) = self.deadlines.first().filter(|&&(deadline, _)| deadline <= now)?;
            self.set_deadline(id, None);
            let entry = self.entries.get_mut(&id)?;
            let timeout = entry.timeout?;
            if entry.is_late {
                return Some((id, Expiry::Kill(timeout.failure().at("it was killed"))));
            }
            if let (Some(queue), Timeout::Call(duration, grace)) = (&mut entry.queue, timeout) {
                // A queued call waits for as long as the queue moves. If that has stood still, the calls in
                // front are late too, and get their grace period before this one is judged.
                let has_moved = std::mem::replace(&mut queue.answers, self.answers) != self.answers;
                let stood_still_before = std::mem::replace(&mut queue.stood_still, !has_moved);
                if has_moved || !stood_still_before {
                    self.set_deadline(
                        id,
                        now.checked_add(if has_moved { duration } else { duration.max(grace) }),
                    );
                    continue;
                }
            }
            entry.is_late = true;
            return Some((
                id,
                match timeout {
                    Timeout::Call(_, grace) if can_cancel => {
                        self.set_deadline(id, now.checked_add(grace));
                        Expiry::Cancel
                    }
                    Timeout::Destroy(_) => {
                        entry.recipient = Recipient::Nobody;
                        Expiry::GiveUp(timeout.failure())
                    }
                    _ => Expiry::Kill(timeout.failure().at("it was killed")),
                },
            ));
        }
    }

    /// Ends every call, and gives each waiting caller's failure.
    pub(super) fn drain(
        &mut self,
        cause: &Failure,
    ) -> impl Iterator<Item = (u64, Failure)> + use<> {
        let (ended, cause) = (
            std::mem::replace(self, Self { last_id: self.last_id, ..Self::default() }),
            cause.clone(),
        );
        let waiting =
            ended.entries.into_iter().filter(|(_, entry)| entry.recipient == Recipient::Caller);
        // Another call's time-out is not this one's. A call that never got to the plugin is late with them.
        waiting.map(move |(id, entry)| {
            let is_unsent = entry.timeout.is_some() && entry.deadline.is_none();
            let is_innocent = cause.code() == Some(code::TIMEOUT) && !entry.is_late && !is_unsent;
            (id, if is_innocent { cause.clone().with_code(code::LOST) } else { cause.clone() })
        })
    }

    fn set_deadline(&mut self, id: u64, deadline: Option<Instant>) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        if let Some(old) = std::mem::replace(&mut entry.deadline, deadline) {
            self.deadlines.remove(&(old, id));
        }
        self.deadlines.extend(deadline.map(|deadline| (deadline, id)));
    }
}
