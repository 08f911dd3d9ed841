use std::time::Duration;

use fixtures::relay::{Relay, swapped};
use plugin_core::{Cancel, Delivery, Stream, block_on, code};

use super::{Subject, inbox, started, wait_for};
use crate::assert_fails;

pub fn dropping_a_future_cancels_that_call_alone(subject: &Subject) {
    let relay = subject.load();
    let (unwanted, wanted) = (started(relay.wait()), started(relay.wait()));
    wait_for(&relay, "both have started", |gauges| gauges.started == 2);
    drop(unwanted);
    wait_for(&relay, "the plugin's future is dropped", |gauges| gauges.cancelled == 1);
    relay.wake().unwrap();
    block_on(wanted).unwrap();
    assert_eq!(relay.gauges().unwrap().cancelled, 1);
}

pub fn a_token_cancels_a_blocking_call(subject: &Subject) {
    let (relay, cancel, (session, lines)) = (subject.load(), Cancel::new(), inbox());
    let check = |result: plugin_core::Result<String>| match subject.delivery {
        Delivery::Executable => assert_fails(result, code::CANCELLED, &["spin"]),
        _ => assert_eq!(result.unwrap(), "stopped"),
    };
    std::thread::scope(|threads| {
        let call = threads.spawn(|| cancel.scope(|| relay.spin(session.clone())));
        lines.recv().unwrap();
        cancel.cancel();
        check(call.join().unwrap());
    });
    wait_for(&relay, "the plugin sees it", |gauges| gauges.cancelled == 1);
    check(Cancel::after(Duration::from_millis(30)).scope(|| relay.spin(session)));
    wait_for(&relay, "no call is left running", |gauges| gauges.cancelled == gauges.started);
}

pub fn a_token_ends_a_stream_that_is_being_read(subject: &Subject) {
    let (relay, (sender, quiet)) = (subject.load(), Stream::<String>::channel());
    let mut items = relay.shout(quiet).unwrap().into_iter();
    let item = Cancel::after(Duration::from_millis(30)).scope(|| items.next());
    assert_fails(item.unwrap(), code::CANCELLED, &[]);
    assert!(items.next().is_none());
    e2e::eventually("the producer is stopped", || sender.is_closed());
}

/// The plugin's method blocks, and the host has declared it `async`.
pub fn polling_never_blocks(subject: &Subject) {
    use swapped::Relay;

    let relay = subject.builder().build().load::<dyn Relay>("relay").unwrap();
    let (session, lines) = inbox();
    let call = started(relay.spin(session));
    lines.recv().unwrap();
    drop(call);
    e2e::eventually("the plugin sees it", || block_on(relay.gauges()).unwrap().cancelled == 1);
}
