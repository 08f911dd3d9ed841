use plugin_core::{Error, Stream, block_on, code};

use super::{Subject, collect, wait_for};
use crate::assert_fails;

fn lines(lines: &'static [&str]) -> Stream<String> {
    Stream::iter(lines.iter().map(ToString::to_string))
}

pub fn items_arrive_in_order(subject: &Subject) {
    let relay = subject.load();
    for (maker, count) in
        subject.makers().into_iter().flat_map(|it| [0, 1, 5000].map(|count| (it, count)))
    {
        let expected: Vec<_> = (0..count).collect();
        assert_eq!(collect(relay.numbers(maker, count).unwrap()), expected);
        let polled = futures_util::TryStreamExt::try_collect(relay.numbers(maker, count).unwrap());
        assert_eq!(block_on(polled).ok(), Some(expected));
    }
    wait_for(&relay, "every producer is dropped", |gauges| gauges.live == 0);
}

pub fn items_arrive_as_they_are_made(subject: &Subject) {
    let (relay, (sender, lines)) = (subject.load(), Stream::<String>::channel());
    let mut shouted = relay.shout(lines).unwrap().into_iter();
    for line in ["a", "b", "c"] {
        sender.send(line.to_owned()).unwrap();
        assert_eq!(shouted.next().unwrap().unwrap(), line.to_uppercase());
    }
    drop(shouted);
    e2e::eventually("the drop reaches the host's own producer", || sender.is_closed());
}

pub fn a_producer_runs_a_bounded_way_ahead_and_stops(subject: &Subject) {
    for maker in subject.makers() {
        let relay = subject.load();
        let mut numbers = relay.numbers(maker, u64::MAX).unwrap().into_iter();
        for read in 0..3000 {
            assert_eq!(numbers.next().unwrap().unwrap(), read);
            if read % 10 == 0 {
                assert!(relay.gauges().unwrap().produced < read + 1500, "{maker:?}");
            }
        }
        drop(numbers);
        wait_for(&relay, "the producer is dropped", |gauges| gauges.live == 0);
    }
}

pub fn a_plugin_reads_a_stream(subject: &Subject) {
    let relay = subject.load();
    assert_eq!(relay.count(Stream::iter((0..3000).map(|it| it.to_string()))).unwrap(), 3000);
    assert_eq!(relay.count(Stream::default()).unwrap(), 0);
    let failing = [Ok("a".to_owned()), Err(Error::coded("torn", "the page is torn"))];
    assert_fails(relay.count(Stream::iter(failing)), "torn", &["the page is torn"]);
    let panicking = std::iter::from_fn(|| -> Option<String> { panic!("asked to panic") });
    assert_fails(relay.count(Stream::iter(panicking)), code::PANIC, &["asked to panic"]);
}

pub fn an_error_is_one_item(subject: &Subject) {
    let items = subject.load().shout(lines(&["a", "fail", "fail", "b"])).unwrap();
    let shown: Vec<_> = items.into_iter().map(|item| format!("{item:?}")).collect();
    let error = "Err(asked to fail [bad-line])";
    assert_eq!(shown, [r#"Ok("A")"#, error, error, r#"Ok("B")"#]);
}

pub fn a_panic_is_the_last_item(subject: &Subject) {
    let mut items = subject.load().shout(lines(&["a", "panic", "b"])).unwrap().into_iter();
    assert_eq!(items.next().unwrap().unwrap(), "A");
    assert_fails(items.next().unwrap(), code::PANIC, &["asked to panic in a stream"]);
    assert!(items.next().is_none());
}

pub fn items_can_be_handles(subject: &Subject) {
    let relay = subject.load();
    let mut sessions = relay.sessions(100).unwrap().into_iter();
    for session in sessions.by_ref().take(40) {
        assert_eq!(session.unwrap().push("a").unwrap(), 1);
    }
    drop(sessions);
    wait_for(&relay, "those that were never read are released too", |gauges| gauges.live == 0);
}
