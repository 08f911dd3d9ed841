//! Two peers, joined by pipes that deliver a line whenever the test says.

use std::collections::{BTreeSet, VecDeque};
use std::io::BufRead;
use std::rc::Rc;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::{RefKind, code};

const SECOND: Duration = Duration::from_secs(1);
const TIMEOUT: Timeout = Timeout::Call(Duration::from_secs(10), Duration::from_secs(2));

/// What attachments are made of. It must not be taken for lines.
const ATTACHED: &[u8] = b"\n{\xff";

/// Every object is a clone of one `Rc`, so a leak shows in its count.
type Object = Rc<()>;

/// A peer, and all that its user holds.
struct End {
    peer: Peer<Object>,
    /// The bytes on their way to it.
    inbox: VecDeque<u8>,
    waiting: BTreeSet<u64>,
    tickets: Vec<Ticket>,
    held: Vec<(RefKind, u64)>,
    failures: Vec<Failure>,
}

impl End {
    fn new(side: Side, limits: Limits) -> Self {
        let mut peer = Peer::new(side);
        peer.agree(Features::ALL, limits);
        let (inbox, waiting, tickets, held, failures) = Default::default();
        Self { peer, inbox, waiting, tickets, held, failures }
    }

    fn keep(&mut self, refs: Vec<Ref<Object>>) {
        for reference in refs {
            match reference {
                Ref::Theirs(kind, number) => {
                    assert!(!self.held.contains(&(kind, number)));
                    self.held.push((kind, number));
                }
                Ref::Attached(bytes) => assert_eq!(*bytes, *ATTACHED.repeat(bytes.len() / 3)),
                Ref::Ours(..) => {}
            }
        }
    }

    fn act(&mut self) {
        while let Some(event) = self.peer.next_event() {
            match event {
                Event::Request(request) => {
                    self.keep(request.refs);
                    self.tickets.push(request.ticket);
                }
                Event::Release(ticket, _) => self.tickets.push(ticket),
                Event::Reply(id, result) => {
                    assert!(
                        self.waiting.remove(&id),
                        "a second reply, or one after a cancellation"
                    );
                    match result {
                        Ok((_, refs)) => self.keep(refs),
                        Err(failure) => self.failures.push(failure),
                    }
                }
                Event::ReleaseFailed(failure) => assert!(
                    [Some("own"), Some(code::LIMIT), Some(code::LOST)].contains(&failure.code())
                ),
                Event::Cancel(_) | Event::Discard(_) | Event::Log(_) => {}
            }
        }
    }

    /// Up to three references: new objects, attachments, and some that it holds.
    fn refs(&self, object: &Object, seed: usize) -> Vec<Ref<Object>> {
        let pick = |at: usize| match (
            seed >> (2 * at + 2) & 3,
            self.held.get(seed % self.held.len().max(1)),
        ) {
            (0, Some(&(kind, number))) => Ref::Theirs(kind, number),
            (1, _) => Ref::Ours(RefKind::Stream, Rc::clone(object)),
            (2, _) => Ref::Attached(ATTACHED.repeat(seed % 5).into()),
            _ => Ref::Ours(RefKind::Handle, Rc::clone(object)),
        };
        (0..seed % 4).map(pick).collect()
    }

    fn close(&mut self, cause: &Failure) {
        self.peer.close(cause, Failure::coded(code::LOST, "gone"));
        self.act();
    }
}

struct Pair {
    ends: [End; 2],
    object: Object,
    now: Instant,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Call,
    Cancel,
    Answer,
    Queue,
    Release,
    Write,
    Read,
    Wait,
    Disconnect,
}

impl Pair {
    /// The plugin has the instance 1.
    fn new(limits: Limits) -> Self {
        let ends = [Side::Host, Side::Plugin].map(|side| End::new(side, limits));
        let mut pair = Self { ends, object: Rc::new(()), now: Instant::now() };
        pair.ends[1].peer.set_instance(1, Some(Rc::clone(&pair.object)));
        pair
    }

    fn step(&mut self, step: Step, side: usize, seed: usize) {
        let end = &mut self.ends[side];
        let refs = end.refs(&self.object, seed);
        let at = |length: usize| (length > 0).then(|| seed % length);
        match step {
            Step::Call => {
                let held = at(end.held.len()).map(|at| end.held[at].1);
                if let Some(target) = held.or((side == 0).then_some(1)) {
                    let timeout = (side == 0).then_some(TIMEOUT);
                    let call = Call {
                        refs: &refs,
                        depth: seed as u32 % 5,
                        timeout,
                        ..Call::new(Some(target), "m", b"{}")
                    };
                    match end.peer.call(call) {
                        Ok(id) => assert!(end.waiting.insert(id)),
                        Err(failure) => end.failures.push(failure),
                    }
                }
            }
            Step::Cancel => {
                if let Some(id) =
                    at(end.waiting.len()).and_then(|at| end.waiting.iter().nth(at).copied())
                {
                    end.waiting.remove(&id);
                    end.peer.cancel(id);
                }
            }
            Step::Answer => {
                if let Some(ticket) = at(end.tickets.len()).map(|at| end.tickets.swap_remove(at)) {
                    let result = if seed % 7 == 6 {
                        Err(Failure::coded("own", "no"))
                    } else {
                        Ok((&b"1"[..], &refs[..]))
                    };
                    end.peer.answer(ticket, result);
                }
            }
            Step::Queue => {
                at(end.tickets.len())
                    .into_iter()
                    .for_each(|at| end.peer.report_queued(end.tickets[at].id(), seed % 3 > 0));
            }
            Step::Release => {
                at(end.held.len())
                    .into_iter()
                    .for_each(|at| end.peer.release(end.held.swap_remove(at).1));
            }
            Step::Write => {
                let mut output = end.peer.take_output();
                end.peer.written(&output.timed, self.now);
                while !output.is_empty() {
                    let count = output.piece().len().min(seed + 1);
                    self.ends[1 - side].inbox.extend(&output.piece()[..count]);
                    output.advance(count);
                }
            }
            Step::Read => {
                let mut line = Vec::new();
                end.inbox.read_until(b'\n', &mut line).unwrap();
                end.peer.receive(&line, self.now).unwrap();
                if let Some(length) = end.peer.expected_bytes() {
                    let bytes: Vec<_> = end.inbox.drain(..length).collect();
                    end.peer.receive_attachment(bytes.into()).unwrap();
                }
            }
            Step::Wait => {
                self.now += SECOND * seed as u32;
                if let Err(cause) = self.ends[0].peer.tick(self.now) {
                    self.ends[0].act();
                    self.ends.iter_mut().for_each(|end| end.close(&cause));
                }
            }
            Step::Disconnect => {
                self.ends.iter_mut().for_each(|end| end.close(&Failure::coded(code::LOST, "gone")))
            }
        }
        self.ends.iter_mut().for_each(End::act);
    }

    fn deliver(&mut self, from: usize) {
        self.step(Step::Write, from, 0);
        while !self.ends[1 - from].inbox.is_empty() {
            self.step(Step::Read, 1 - from, 0);
        }
    }

    /// Answers everything, releases everything, and delivers everything.
    fn settle(&mut self) {
        for _ in 0..10 {
            for side in 0..2 {
                while !self.ends[side].tickets.is_empty() || !self.ends[side].held.is_empty() {
                    self.step(Step::Answer, side, 0);
                    self.step(Step::Release, side, 0);
                }
                self.deliver(side);
            }
        }
    }

    fn codes(&self) -> Vec<&str> {
        let mut codes: Vec<_> = self.ends[0].failures.iter().filter_map(Failure::code).collect();
        codes.sort_unstable();
        codes
    }
}

fn steps() -> impl Strategy<Value = Vec<(Step, usize, usize)>> {
    let step = prop_oneof![
        60 => Just(Step::Call), 15 => Just(Step::Cancel), 50 => Just(Step::Answer), 10 => Just(Step::Queue),
        25 => Just(Step::Release), 80 => Just(Step::Write), 200 => Just(Step::Read), 6 => Just(Step::Wait),
        1 => Just(Step::Disconnect),
    ];
    let seeded =
        |(step, side, seed)| (step, side, if matches!(step, Step::Wait) { seed % 7 } else { seed });
    prop::collection::vec((step, 0..2usize, 0..1024usize).prop_map(seeded), 0..300)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_order_of_events_hangs_or_leaks(steps in steps(), is_tight: bool) {
        let tight = Limits { calls: 12, handles: 8, streams: 3, call_nesting: 4, ..Limits::DEFAULT };
        let mut pair = Pair::new(if is_tight { tight } else { Limits::DEFAULT });
        for (step, side, seed) in steps {
            pair.step(step, side, seed);
        }
        pair.settle();
        pair.ends[1].peer.set_instance(1, None);
        pair.ends[1].act();
        for end in &pair.ends {
            prop_assert!(end.waiting.is_empty() && end.peer.is_idle(), "{:?}", end.peer);
            // Neither side ever sees a stale number, or a broken protocol.
            let expected = ["own", code::LIMIT, code::LOST, code::TIMEOUT];
            prop_assert!(end.failures.iter().all(|it| expected.contains(&it.code().unwrap())), "{:?}", end.failures);
        }
        prop_assert_eq!(Rc::strong_count(&pair.object), 1);
    }
}

/// A pair whose plugin is at work on two calls, of which the second came 5 s after the first.
fn two_calls() -> Pair {
    let mut pair = Pair::new(Limits::DEFAULT);
    for _ in 0..2 {
        pair.step(Step::Call, 0, 0);
        pair.deliver(0);
        pair.step(Step::Wait, 0, 5);
    }
    pair
}

#[test]
fn a_time_out_cancels_its_own_call_alone() {
    let mut pair = two_calls();
    let cancel: Value = serde_json::from_slice(pair.ends[0].peer.take_output().piece()).unwrap();
    assert_eq!(cancel, json!({"jsonrpc": "2.0", "method": "$cancel", "params": {"id": 1}}));
    pair.settle();
    assert_eq!(pair.codes(), [code::TIMEOUT]);
}

#[test]
fn a_plugin_that_ignores_the_cancellation_is_killed() {
    let mut pair = two_calls();
    pair.step(Step::Wait, 0, 1);
    assert_eq!(pair.codes(), [""; 0]);
    pair.step(Step::Wait, 0, 1);
    assert_eq!(pair.codes(), [code::LOST, code::TIMEOUT]);
}

#[test]
fn a_cancelled_call_kills_nothing() {
    let mut pair = Pair::new(Limits::DEFAULT);
    pair.step(Step::Call, 0, 0);
    pair.deliver(0);
    pair.step(Step::Cancel, 0, 0);
    assert_eq!(pair.ends[0].peer.next_deadline(), None);
}

#[test]
fn waiting_in_a_queue_is_not_held_against_the_plugin() {
    let mut pair = Pair::new(Limits::DEFAULT);
    pair.step(Step::Call, 0, 0);
    pair.step(Step::Wait, 0, 100);
    for _ in 0..4 {
        pair.step(Step::Call, 0, 0);
    }
    pair.deliver(0);
    // The plugin has one thread, and each call takes 9 s.
    let plugin = &mut pair.ends[1];
    plugin.tickets[1..].iter().for_each(|ticket| plugin.peer.report_queued(ticket.id(), true));
    while !pair.ends[1].tickets.is_empty() {
        pair.deliver(1);
        pair.step(Step::Wait, 0, 9);
        let plugin = &mut pair.ends[1];
        plugin.peer.answer(plugin.tickets.remove(0), Ok((b"1", &[])));
        plugin
            .tickets
            .first()
            .into_iter()
            .for_each(|next| plugin.peer.report_queued(next.id(), false));
    }
    pair.deliver(1);
    assert!(pair.codes().is_empty() && pair.ends[0].peer.is_idle());
}

#[test]
fn a_queue_that_never_moves_times_out() {
    let mut pair = Pair::new(Limits::DEFAULT);
    pair.step(Step::Call, 0, 0);
    pair.deliver(0);
    pair.step(Step::Queue, 1, 1);
    pair.deliver(1);
    (0..3).for_each(|_| pair.step(Step::Wait, 0, 10));
    assert_eq!(pair.codes(), [code::TIMEOUT]);
}

/// What `side` answers to a line. The host has given out the handle 1, and has had the handle 3 back.
fn answer_of(side: Side, line: &str) -> Value {
    let mut end = End::new(side, Limits::DEFAULT);
    let refs = [(); 2].map(|()| Ref::Ours(RefKind::Handle, Rc::new(())));
    end.peer.call(Call { refs: &refs, ..Call::new(Some(1), "m", b"{}") }).unwrap();
    let release = br#"{"method":"$destroy","params":{"instance":3}}"#;
    end.peer.receive(release, Instant::now()).unwrap();
    end.peer.take_output();
    end.peer.receive(line.as_bytes(), Instant::now()).unwrap();
    end.act();
    end.tickets.into_iter().for_each(|ticket| end.peer.answer(ticket, Ok((b"true", &[]))));
    serde_json::from_slice(end.peer.take_output().piece()).unwrap_or_default()
}

#[test]
fn a_stale_or_invented_number_is_an_error() {
    let call = |instance: u64, refs: Value| {
        let line = json!({"id": 1, "method": "m", "params": {"instance": instance}, "refs": refs});
        answer_of(Side::Host, &line.to_string())
    };
    assert_eq!(call(1, json!([{"handle": 1}]))["result"], true);
    for answer in [
        call(3, json!([])),
        call(5, json!([])),
        call(1, json!([{"handle": 3}])),
        call(1, json!([{"stream": 1}])),
    ] {
        assert!(
            answer["error"]["message"].as_str().unwrap().starts_with("no instance"),
            "{answer}"
        );
    }
}

#[test]
fn a_plugin_answers_what_is_malformed_as_json_rpc_says() {
    let summary = |answer: &Value| json!([answer["id"], answer["error"]["code"]]);
    for (line, expected) in [
        (r#"{"method":"foobar, "params":"bar","baz]"#, json!([null, -32700])),
        (r#"[{"method":"a"},{"#, json!([null, -32700])),
        (r#"{"method":1,"params":"bar"}"#, json!([null, -32600])),
        (r#"{"id":1}"#, json!([1, -32600])),
        (r#"{"id":{},"method":"$hello"}"#, json!([null, -32600])),
        ("[]", json!([null, -32600])),
        (r#"{"method":"$x","id":"1"}"#, json!(["1", -32601])),
        (r#"{"method":"foobar","id":"1"}"#, json!(["1", -32601])),
        (r#"{"method":"m","id":1,"params":{"instance":"x"}}"#, json!([1, -32602])),
        (r#"{"id":null,"method":"$hello"}"#, json!([null, null])),
        (r#"[1,{"method":"$x"},{"id":2,"method":"$hello"}]"#, json!([[null, -32600], [2, null]])),
        (r#"[{"method":"$x"}]"#, Value::Null),
        (r#"{"id":9,"result":1}"#, Value::Null),
    ] {
        let found = match answer_of(Side::Plugin, line) {
            Value::Array(answers) => answers.iter().map(summary).collect(),
            Value::Null => Value::Null,
            answer => summary(&answer),
        };
        assert_eq!(found, expected, "{line}");
    }
}

#[test]
fn attachments_are_refused_past_the_limit_before_they_are_read() {
    let announce = |end: &mut End, length: Value| {
        let line = json!({"method": "$attachment", "params": {"length": length}}).to_string();
        end.peer
            .receive(line.as_bytes(), Instant::now())
            .map_err(|it| it.code().unwrap().to_owned())
    };
    let host = || End::new(Side::Host, Limits { message_bytes: 1000, ..Limits::DEFAULT });
    for (length, code) in
        [(json!(1001), code::LIMIT), (json!(u64::MAX), code::LIMIT), (json!(-1), code::PROTOCOL)]
    {
        assert_eq!(announce(&mut host(), length).unwrap_err(), code);
    }
    // Those of one message count together, and an empty one is not free.
    for (length, fitting) in [(400, 2), (0, 15)] {
        let mut end = host();
        for _ in 0..fitting {
            announce(&mut end, length.into()).unwrap();
            end.peer.receive_attachment(vec![0; length].into()).unwrap();
        }
        assert_eq!(announce(&mut end, length.into()).unwrap_err(), code::LIMIT);
    }
    let line = r#"{"id":1,"method":"m","params":{"instance":1},"refs":[{"attachment":0}]}"#;
    assert_eq!(answer_of(Side::Host, line)["error"]["data"]["code"], code::PROTOCOL);
}

#[test]
fn an_attachment_is_listed_only_once() {
    let mut end = End::new(Side::Host, Limits::DEFAULT);
    end.waiting.insert(end.peer.call(Call::new(Some(1), "m", b"{}")).unwrap());
    end.peer.receive(br#"{"method":"$attachment","params":{"length":3}}"#, Instant::now()).unwrap();
    end.peer.receive_attachment(ATTACHED.to_vec().into()).unwrap();
    let reply = br#"{"id":1,"result":null,"refs":[{"attachment":0},{"attachment":0}]}"#;
    end.peer.receive(reply, Instant::now()).unwrap();
    end.act();
    assert_eq!(end.failures[0].code(), Some(code::PROTOCOL));
}

#[test]
fn a_plugin_of_the_first_release_may_give_later_members_any_shape() {
    for (features, failures) in [(Features::default(), 0), (Features::ALL, 1)] {
        let mut end = End::new(Side::Host, Limits::DEFAULT);
        end.peer.agree(features, Limits::DEFAULT);
        end.waiting.insert(end.peer.call(Call::new(Some(1), "m", b"{}")).unwrap());
        let reply = br#"{"id":1,"result":1,"refs":["main"],"depth":"full","attachments":[]}"#;
        end.peer.receive(reply, Instant::now()).unwrap();
        end.act();
        assert_eq!((end.waiting.len(), end.failures.len()), (0, failures));
    }
}
