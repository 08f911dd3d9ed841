//! What only a process can do: be lost, and be timed.

use std::sync::Arc;
use std::time::Duration;

use fixtures::relay::{Maker, Relay, swapped};
use plugin_core::{Handle, Stream, block_on, code};
use plugin_registry::Limits;

use super::{Disk, Subject, inbox, started, wait_for};
use crate::assert_fails;

pub fn all_that_a_lost_process_had_fails(subject: &Subject) {
    let (relay, files, (sender, quiet)) = (subject.load(), Arc::new(Disk), Stream::channel());
    relay.keep(Some(Handle::new(files.clone()))).unwrap();
    let (session, future) = (relay.open().unwrap(), started(relay.wait()));
    let (mut waiting, unread) = (relay.shout(quiet).unwrap(), relay.numbers(Maker::Iterator, 9));
    let item = started(waiting.next());

    assert_fails(relay.exit(), code::LOST, &["exit status: 3"]);
    assert_fails(block_on(future), code::LOST, &[]);
    assert_fails(block_on(item).unwrap(), code::LOST, &[]);
    assert!(block_on(waiting.next()).is_none());
    assert_fails(unread.unwrap().into_iter().next().unwrap(), code::LOST, &[]);
    assert_fails(session.push("a"), code::LOST, &[]);
    e2e::eventually("what it held is released", || {
        Arc::strong_count(&files) == 1 && sender.is_closed()
    });
}

pub fn a_time_out_ends_one_call_and_kills_nothing(subject: &Subject) {
    let limits = Limits::default().with_grace_period(Duration::from_secs(30));
    let relay = subject.limited(limits.with_call_timeout(Duration::from_secs(1)));
    let (session, (sender, quiet)) = (relay.open().unwrap(), Stream::channel());
    let mut innocent = relay.shout(quiet).unwrap();
    let item = started(innocent.next());

    let (pushed, _lines) = inbox();
    assert_fails(relay.spin(pushed), code::TIMEOUT, &["spin", "1s"]);
    assert_fails(block_on(relay.wait()), code::TIMEOUT, &["wait", "1s"]);
    wait_for(&relay, "the plugin saw both", |gauges| gauges.cancelled == 2);
    sender.send("a".to_owned()).unwrap();
    assert_eq!(block_on(item).unwrap().unwrap(), "A");
    assert_eq!(session.push("a").unwrap(), 1);
}

pub fn waiting_for_a_thread_is_no_part_of_a_time_out(subject: &Subject) {
    use swapped::Relay;

    let limits = Limits::default().with_threads(1).with_grace_period(Duration::from_secs(30));
    let builder = subject.builder().limits(limits.with_call_timeout(Duration::from_secs(1)));
    let relay = builder.build().load::<dyn Relay>("relay").unwrap();
    let (pushed, _lines) = inbox();
    // Each of these holds the one thread for a whole time-out.
    let slow = [(); 2].map(|()| started(relay.spin(pushed.clone())));
    assert_eq!(block_on(relay.gauges()).unwrap().cancelled, 2);
    slow.into_iter().for_each(|call| assert_fails(block_on(call), code::TIMEOUT, &[]));
}
