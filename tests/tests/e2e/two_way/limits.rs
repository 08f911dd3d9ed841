use std::sync::Arc;

use fixtures::relay::{Bouncer, Maker, Parcel, Relay};
use plugin_core::{Handle, block_on, code};
use plugin_registry::Limits;

use super::{Subject, disk, started};
use crate::assert_fails;

pub fn handles_and_streams_have_limits(subject: &Subject) {
    let relay = subject.limited(Limits::default().with_handles(3).with_streams(2));
    let sessions = [(); 3].map(|()| relay.open().unwrap());
    assert_fails(relay.open(), code::LIMIT, &["3 live handles", "the host can raise"]);
    let streams = [(); 2].map(|()| relay.numbers(Maker::Iterator, 9).unwrap());
    assert_fails(relay.numbers(Maker::Iterator, 9), code::LIMIT, &["2 open streams"]);
    let parcel = Parcel { files: vec![disk(); 4], lines: None };
    assert_fails(relay.give_back(parcel), code::LIMIT, &["3 live handles"]);
    drop((sessions, streams));
    for _ in 0..20 {
        relay.open().unwrap();
        drop(relay.numbers(Maker::Iterator, 9).unwrap());
    }
    super::wait_for(&relay, "those that were refused are dropped", |gauges| gauges.live == 0);
}

pub fn nesting_has_a_limit(subject: &Subject) {
    let bounce = |limits, left| {
        let ball = subject.limited(limits).ball().unwrap();
        ball.bounce(Handle::new(Arc::new(Bouncer)), left)
    };
    assert_eq!(bounce(Limits::default(), 63).unwrap(), 64);
    assert_fails(bounce(Limits::default(), u32::MAX), code::LIMIT, &["64 calls inside each other"]);
    assert_eq!(bounce(Limits::default().with_call_nesting(81), 80).unwrap(), 81);
}

pub fn calls_in_flight_have_a_limit(subject: &Subject) {
    let relay = subject.limited(Limits::default().with_calls(4));
    let waiting = [(); 4].map(|()| started(relay.wait()));
    assert_fails(block_on(relay.wait()), code::LIMIT, &["4 calls in flight"]);
    drop(waiting);
    e2e::eventually("there is room again", || relay.wake().and(block_on(relay.wait())).is_ok());
}
