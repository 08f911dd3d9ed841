use std::sync::{Arc, Mutex};

use e2e::eventually;
use fixtures::relay::{Bouncer, Files, Parcel, Relay, swapped};
use plugin_core::{Delivery, Handle, Stream, block_on, code};

use super::{Disk, Subject, collect, disk, wait_for};
use crate::assert_fails;

pub fn a_plugin_calls_back_and_streams(subject: &Subject) {
    let relay = subject.load();
    block_on(async {
        let mut findings = relay.check("a.rs", disk()).await.unwrap();
        assert_eq!(findings.next().await.unwrap().unwrap(), "// TODO one");
        assert_eq!(findings.next().await.unwrap().unwrap(), "// TODO é");
        assert!(findings.next().await.is_none() && findings.next().await.is_none());
        assert_fails(relay.check("b.rs", disk()).await, "no-file", &["no file b.rs"]);
    });
}

pub fn a_handle_lives_until_its_last_clone_is_dropped(subject: &Subject) {
    let relay = subject.load();
    let (first, second) = (relay.open().unwrap(), relay.open().unwrap());
    let clone = first.clone();
    assert_eq!([&first, &clone, &second].map(|session| session.push("a").unwrap()), [1, 2, 1]);
    assert_eq!(relay.push_to(first, "a").unwrap(), 3, "it goes back to the same object");
    drop(second);
    wait_for(&relay, "one session is left", |gauges| gauges.live == 1);
    assert_eq!(clone.push("a").unwrap(), 4);
    drop(clone);
    wait_for(&relay, "none is left", |gauges| gauges.live == 0);

    let orphan = relay.open().unwrap();
    drop(relay);
    assert_eq!(orphan.push("a").unwrap(), 1, "a handle outlives its instance and its registry");
}

pub fn a_plugin_keeps_a_handle_until_it_lets_go(subject: &Subject) {
    let (relay, files) = (subject.load(), Arc::new(Disk));
    relay.keep(Some(Handle::new(files.clone()))).unwrap();
    assert!(relay.read_kept("a.rs").unwrap().starts_with("// TODO"));
    relay.keep(None).unwrap();
    eventually("it is released", || Arc::strong_count(&files) == 1);

    relay.keep(Some(Handle::new(files.clone()))).unwrap();
    drop(relay);
    eventually("it is released with the instance", || Arc::strong_count(&files) == 1);
}

pub fn handles_and_streams_are_fields_and_come_back(subject: &Subject) {
    let (relay, files) = (subject.load(), Arc::new(Disk));
    let handle = Handle::<dyn Files>::new(files.clone());
    let lines = Some(Stream::iter(["a".to_owned(), "b".into()]));
    let parcel = relay.give_back(Parcel { files: vec![handle.clone(), handle], lines }).unwrap();
    assert_eq!(parcel.files.len(), 2);
    for handle in parcel.files {
        assert!(std::ptr::addr_eq(&*handle, &*files), "the host gets its own object, not a proxy");
    }
    assert_eq!(collect(parcel.lines.unwrap()), ["a", "b"]);
    eventually("all are released", || Arc::strong_count(&files) == 1);
}

pub fn a_plugin_uses_the_services_of_its_host(subject: &Subject) {
    let files = Arc::new(Disk);
    let registry = subject.builder().provide::<dyn Files>(files.clone()).build();
    let relay = registry.load::<dyn Relay>("relay").unwrap();
    assert!(relay.read_service("a.rs").unwrap().starts_with("// TODO"));
    drop((relay, registry));
    eventually("it is released", || Arc::strong_count(&files) == 1);
    assert_fails(subject.load().read_service("a.rs"), code::NOT_FOUND, &["no Files service"]);
}

pub fn calls_nest_on_many_threads(subject: &Subject) {
    // With one thread for each level, a call that waited for a thread of its own level would deadlock.
    let relay = subject.limited(plugin_registry::Limits::default().with_threads(1));
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| {
                let ball = relay.ball().unwrap();
                assert_eq!(ball.bounce(Handle::new(Arc::new(Bouncer)), 20).unwrap(), 21);
            });
        }
    });
}

pub fn async_is_no_part_of_the_wire(subject: &Subject) {
    use swapped::Relay;

    let relay = subject.builder().build().load::<dyn Relay>("relay").unwrap();
    assert_eq!(collect(relay.check("a.rs", disk()).unwrap()).len(), 2);
    assert_eq!(block_on(relay.gauges()).unwrap().live, 0);
}

pub fn a_panic_in_a_callback_is_an_error(subject: &Subject) {
    let relay = subject.load();
    let words = ["the host panicked: asked to panic in a callback"];
    assert_fails(block_on(relay.check("panic", disk())), code::PANIC, &words);
    assert_eq!(collect(block_on(relay.check("a.rs", disk())).unwrap()).len(), 2);
}

pub fn a_panic_in_a_destructor_is_logged(subject: &Subject) {
    let log = Arc::new(Mutex::new(String::new()));
    let sink = Arc::clone(&log);
    let registry = subject.builder().log(move |_, _, text| *sink.lock().unwrap() += text).build();
    let relay = registry.load::<dyn Relay>("relay").unwrap();
    relay.open().unwrap().push("panic").unwrap();
    eventually("it is logged", || log.lock().unwrap().contains("asked to panic in a destructor"));
    match subject.delivery {
        Delivery::Wasm if subject.is_rust => {
            assert_fails(relay.gauges(), code::LOST, &["load the plugin again", "asked to panic"])
        }
        _ => assert_eq!(relay.gauges().unwrap().live, 0),
    }
}

#[test]
fn an_async_service_that_lacks_its_runtime_is_named_with_the_remedy() {
    #[plugin_core::interface(kind = "Files", version = "1.0.0")]
    trait AsyncFiles {
        async fn read(&self, path: &str) -> plugin_core::Result<String>;
    }

    struct NeedsTokio;

    impl AsyncFiles for NeedsTokio {
        async fn read(&self, _: &str) -> plugin_core::Result<String> {
            Ok(format!("{:?}", tokio::runtime::Handle::current()))
        }
    }

    let host = crate::external().file(e2e::library("relay"));
    let registry = host.provide::<dyn AsyncFiles>(Arc::new(NeedsTokio)).build();
    let result = registry.load::<dyn Relay>("relay").unwrap().read_service("a.rs");
    assert_fails(result, code::PANIC, &["the host's service panicked", "feature `tokio`"]);
}
