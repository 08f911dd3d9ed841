//! Any lines, given to a host's `Peer` and to a plugin's while each has calls in flight and objects given out.
//! All that a peer writes is JSON, one message to a line, and it holds no object once it is closed.
#![no_main]

use std::rc::Rc;
use std::time::{Duration, Instant};

use plugin_core_wire::message::{ErrorObject, Message, Writer};
use plugin_core_wire::peer::{Call, Event, Peer, Ref, Side, Timeout};
use plugin_core_wire::setup::Features;
use plugin_core_wire::{Failure, Limits, RefKind};
use serde::de::IgnoredAny;

const SECOND: Duration = Duration::from_secs(1);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for side in [Side::Host, Side::Plugin] {
        feed(side, bytes);
    }
    if let Ok(Message { error: Some(error), .. }) = Message::parse(bytes) {
        let (error, mut line) = (Failure::from(error), Vec::new());
        Writer::new(&mut line).value("error", &ErrorObject::from(&error)).finish();
        let again = Failure::from(Message::parse(&line).unwrap().error.unwrap());
        assert_eq!(format!("{again:#}"), format!("{error:#}"));
    }
});

fn feed(side: Side, bytes: &[u8]) {
    let (object, mut peer, mut now) = (Rc::new(()), Peer::new(side), Instant::now());
    peer.agree(Features::ALL, Limits { calls: 8, handles: 6, streams: 4, ..Limits::DEFAULT });
    let mut waiting = 0;
    for kind in [RefKind::Handle, RefKind::Stream] {
        let refs = [Ref::Ours(kind, Rc::clone(&object))];
        let timeout = Some(Timeout::Call(5 * SECOND, 5 * SECOND));
        peer.call(Call { refs: &refs, timeout, ..Call::new(Some(1), "m", b"{}") }).unwrap();
        waiting += 1;
    }
    for line in bytes.split(|&byte| byte == b'\n') {
        let output = peer.take_output();
        peer.written(&output.timed, now);
        for written in output.bytes.split_inclusive(|&byte| byte == b'\n') {
            serde_json::from_slice::<IgnoredAny>(written).unwrap();
        }
        now += SECOND;
        if peer.receive(line, now).and_then(|()| peer.tick(now)).is_err() {
            break;
        }
        waiting -= act(&mut peer);
    }
    peer.close(&Failure::new("gone"), Failure::new("gone"));
    assert_eq!(act(&mut peer), waiting, "each call gets one reply");
    assert!(peer.is_idle() && Rc::strong_count(&object) == 1);
}

/// Answers each request with its own arguments, and returns how many replies came.
fn act(peer: &mut Peer<Rc<()>>) -> usize {
    let mut replies = 0;
    while let Some(event) = peer.next_event() {
        match event {
            Event::Request(it) => peer.answer(it.ticket, Ok((&it.args, &it.refs))),
            Event::Release(ticket, _) => peer.answer(ticket, Ok((b"null", &[]))),
            Event::Reply(..) => replies += 1,
            _ => {}
        }
    }
    replies
}
