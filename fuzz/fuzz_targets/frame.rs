//! Any lines, given to a host's `Peer` and to a plugin's while each has calls in flight and objects given out.
//! All that a peer writes is JSON lines and the attachments that they announce, and it holds no object once it is closed.
#![no_main]

use std::io::BufRead;
use std::rc::Rc;
use std::time::{Duration, Instant};

use plugin_core_wire::message::{ErrorObject, Message, Writer};
use plugin_core_wire::peer::{Call, Event, Output, Peer, Ref, Side, Timeout};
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

fn feed(side: Side, mut bytes: &[u8]) {
    let (object, mut peer, mut now) = (Rc::new(()), Peer::new(side), Instant::now());
    peer.agree(Features::ALL, Limits { calls: 8, handles: 6, streams: 4, ..Limits::DEFAULT });
    let mut waiting = 0;
    for kind in [RefKind::Handle, RefKind::Stream] {
        let refs = [Ref::Ours(kind, Rc::clone(&object))];
        let timeout = Some(Timeout::Call(5 * SECOND, 5 * SECOND));
        peer.call(Call { refs: &refs, timeout, ..Call::new(Some(1), "m", b"{}") }).unwrap();
        waiting += 1;
    }
    while !bytes.is_empty() {
        let output = peer.take_output();
        peer.written(&output.timed, now);
        check(output);
        now += SECOND;
        if peer.receive(&take_line(&mut bytes), now).and_then(|()| peer.tick(now)).is_err() {
            break;
        }
        if let Some(length) = peer.expected_bytes() {
            let Some(attached) = bytes.split_off(..length) else { break };
            peer.receive_attachment(attached.to_vec().into()).unwrap();
        }
        waiting -= act(&mut peer);
    }
    peer.close(&Failure::new("gone"), Failure::new("gone"));
    assert_eq!(act(&mut peer), waiting, "each call gets one reply");
    assert!(peer.is_idle() && Rc::strong_count(&object) == 1);
}

fn take_line(bytes: &mut &[u8]) -> Vec<u8> {
    let mut line = Vec::new();
    bytes.read_until(b'\n', &mut line).unwrap();
    line
}

fn check(mut output: Output) {
    let mut all = Vec::new();
    while !output.is_empty() {
        all.extend_from_slice(output.piece());
        output.advance(output.piece().len());
    }
    let mut rest = &all[..];
    while !rest.is_empty() {
        let line = take_line(&mut rest);
        serde_json::from_slice::<IgnoredAny>(&line).unwrap();
        let announcement = br#"{"jsonrpc":"2.0","method":"$attachment","params":{"length":"#;
        if let Some(digits) = line.strip_prefix(announcement) {
            rest = &rest[serde_json::from_slice(&digits[..digits.len() - 3]).unwrap()..];
        }
    }
}

/// Answers each request with its own arguments, and returns how many replies came.
fn act(peer: &mut Peer<Rc<()>>) -> usize {
    let mut replies = 0;
    while let Some(event) = peer.next_event() {
        match event {
            Event::Request(mut it) => {
                it.refs.retain(|one| it.takes_attachments || !matches!(one, Ref::Attached(_)));
                peer.answer(it.ticket, Ok((&it.args, &it.refs)));
            }
            Event::Release(ticket, _) => peer.answer(ticket, Ok((b"null", &[]))),
            Event::Reply(..) => replies += 1,
            _ => {}
        }
    }
    replies
}
