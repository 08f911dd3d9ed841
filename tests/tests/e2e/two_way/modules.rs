use std::sync::Arc;
use std::time::Duration;

use fixtures::relay::{Files, Relay};
use plugin_core::{block_on, code};
use plugin_registry::Limits;

use super::{Disk, Subject, disk, wait_for};
use crate::{assert_fails, engine};

pub fn a_service_must_be_granted(subject: &Subject) {
    let registry = subject.builder().sandbox(engine()).provide::<dyn Files>(Arc::new(Disk)).build();
    assert_fails(
        registry.load::<dyn Relay>("relay").unwrap().read_service("a.rs"),
        code::NOT_FOUND,
        &["no Files service to this module", "Grants::service"],
    );
}

pub fn a_time_out_ends_one_async_call(subject: &Subject) {
    let relay = subject.limited(Limits::default().with_call_timeout(Duration::from_secs(2)));
    assert_fails(block_on(relay.wait()), code::TIMEOUT, &["2s"]);
    wait_for(&relay, "its future is dropped, and the instance lives", |gauges| {
        gauges.cancelled == 1
    });
}

pub fn it_runs_on_tokio_threads(subject: &Subject) {
    let runtimes = [
        tokio::runtime::Builder::new_current_thread().build(),
        tokio::runtime::Builder::new_multi_thread().build(),
    ];
    for runtime in runtimes.map(Result::unwrap) {
        let builder = subject.builder();
        let task = runtime.spawn(async move {
            let relay = builder.build().load::<dyn Relay>("relay").unwrap();
            assert_eq!(relay.open().unwrap().push("a").unwrap(), 1);
            relay.check("a.rs", disk()).await.unwrap().next().await.unwrap().unwrap()
        });
        assert_eq!(runtime.block_on(task).unwrap(), "// TODO one");
    }
}
