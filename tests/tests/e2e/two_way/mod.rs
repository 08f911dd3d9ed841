//! One suite of two-way calls, which runs on every delivery.

mod cancelling;
mod handles;
mod limits;
mod modules;
mod processes;
mod streams;

use std::sync::{Arc, Mutex, mpsc};

use e2e::{eventually, example, library};
use fixtures::relay::{Files, Gauges, Maker, Relay, Session};
use plugin_core::{Delivery, Error, Handle, Instance, Result};
use plugin_registry::{Builder, Limits, Registry};

use crate::{authors, engine, external, sandboxed};

/// Makes a test of each case for one delivery. Each gets the attribute.
macro_rules! suite {
    ($name:ident, $subject:expr, #$attribute:tt [$($module:ident::$case:ident),* $(,)?]) => {
        mod $name {
            use super::*;

            $(#$attribute #[test] fn $case() { $module::$case(&$subject) })*
        }
    };
}

/// The cases for every delivery, and then `more`.
macro_rules! everywhere {
    ($name:ident, $subject:expr, #$attribute:tt [$($more:tt)*]) => {
        suite!($name, $subject, #$attribute [
            handles::a_plugin_calls_back_and_streams,
            handles::a_handle_lives_until_its_last_clone_is_dropped,
            handles::a_plugin_keeps_a_handle_until_it_lets_go,
            handles::handles_and_streams_are_fields_and_come_back,
            handles::a_plugin_uses_the_services_of_its_host,
            handles::calls_nest_on_many_threads,
            handles::async_is_no_part_of_the_wire,
            streams::items_arrive_in_order,
            streams::items_arrive_as_they_are_made,
            streams::a_producer_runs_a_bounded_way_ahead_and_stops,
            streams::a_plugin_reads_a_stream,
            streams::an_error_is_one_item,
            streams::a_panic_is_the_last_item,
            streams::items_can_be_handles,
            cancelling::dropping_a_future_cancels_that_call_alone,
            cancelling::a_token_cancels_a_blocking_call,
            cancelling::a_token_ends_a_stream_that_is_being_read,
            $($more)*
        ]);
    };
}

/// Those, and the cases for a plugin that is not in the host.
macro_rules! across_a_boundary {
    ($name:ident, $subject:expr, #$attribute:tt [$($more:tt)*]) => {
        everywhere!($name, $subject, #$attribute [
            handles::a_panic_in_a_callback_is_an_error,
            handles::a_panic_in_a_destructor_is_logged,
            cancelling::polling_never_blocks,
            limits::handles_and_streams_have_limits,
            limits::nesting_has_a_limit,
            limits::calls_in_flight_have_a_limit,
            $($more)*
        ]);
    };
}

everywhere!(
    builtin,
    Subject::builtin(),
    #[cfg(test)]
    []
);
across_a_boundary!(
    library,
    Subject::library(),
    #[cfg(test)]
    []
);
across_a_boundary!(
    process,
    Subject::process(),
    #[cfg(test)]
    [
        processes::all_that_a_lost_process_had_fails,
        processes::a_time_out_ends_one_call_and_kills_nothing,
        processes::waiting_for_a_thread_is_no_part_of_a_time_out,
    ]
);

across_a_boundary!(
    module,
    Subject::module(),
    #[ignore = "needs Rust's wasm32-wasip1 target"]
    [
        modules::a_service_must_be_granted,
        modules::a_time_out_ends_one_async_call,
        modules::it_runs_on_tokio_threads
    ]
);

across_a_boundary!(
    python,
    Subject::on_an_sdk(authors::python("relay"), Delivery::Executable),
    #[ignore = "needs python3"]
    [
        processes::all_that_a_lost_process_had_fails,
        processes::a_time_out_ends_one_call_and_kills_nothing
    ]
);
across_a_boundary!(
    go_process,
    Subject::on_an_sdk(authors::go(""), Delivery::Executable),
    #[ignore = "needs go"]
    [
        processes::all_that_a_lost_process_had_fails,
        processes::a_time_out_ends_one_call_and_kills_nothing
    ]
);
across_a_boundary!(
    go_module,
    Subject::on_an_sdk(authors::go(".wasm"), Delivery::Wasm),
    #[ignore = "needs go"]
    [modules::a_service_must_be_granted, modules::a_time_out_ends_one_async_call]
);

/// The plugin `relay`, in one delivery.
struct Subject {
    builder: Builder,
    delivery: Delivery,
    is_rust: bool,
}

impl Subject {
    fn builtin() -> Self {
        Self { builder: Registry::builder("myapp"), delivery: Delivery::Builtin, is_rust: true }
    }

    fn library() -> Self {
        Self {
            builder: external().file(library("relay")),
            delivery: Delivery::Library,
            is_rust: true,
        }
    }

    fn process() -> Self {
        let builder = external().file(example("relay_executable"));
        Self { builder, delivery: Delivery::Executable, is_rust: true }
    }

    fn module() -> Self {
        let sandbox =
            engine().grant("example.io/relay", plugin_wasm::Grants::new().service::<dyn Files>());
        Self {
            builder: sandboxed("relay").sandbox(sandbox),
            delivery: Delivery::Wasm,
            is_rust: true,
        }
    }

    fn on_an_sdk(file: std::path::PathBuf, delivery: Delivery) -> Self {
        let sandbox = engine().grant_all(plugin_wasm::Grants::new().service::<dyn Files>());
        Self { builder: external().file(file).sandbox(sandbox), delivery, is_rust: false }
    }

    /// A module has no threads, and an SDK has one way to make a stream.
    fn makers(&self) -> Vec<Maker> {
        if !self.is_rust {
            return vec![Maker::Iterator];
        }
        let threaded = (self.delivery != Delivery::Wasm).then_some(Maker::Thread);
        [Maker::Iterator, Maker::AsyncStream].into_iter().chain(threaded).collect()
    }

    fn builder(&self) -> Builder {
        self.builder.clone()
    }

    fn load(&self) -> Instance<dyn Relay> {
        self.limited(Limits::default())
    }

    fn limited(&self, limits: Limits) -> Instance<dyn Relay> {
        self.builder().limits(limits).build().load("relay").unwrap()
    }
}

#[track_caller]
fn wait_for(relay: &Instance<dyn Relay>, what: &str, holds: impl Fn(Gauges) -> bool) {
    eventually(what, || holds(relay.gauges().unwrap()));
}

/// The host's files.
struct Disk;

impl Files for Disk {
    fn read(&self, path: &str) -> Result<String> {
        match path {
            "a.rs" => Ok("// TODO one\nfn main() {}\n// TODO é\n".into()),
            "panic" => panic!("asked to panic in a callback"),
            _ => Err(Error::coded("no-file", format!("no file {path}"))),
        }
    }
}

fn disk() -> Handle<dyn Files> {
    Handle::new(Arc::new(Disk))
}

/// A session of the host's, and the lines that are pushed to it.
fn inbox() -> (Handle<dyn Session>, mpsc::Receiver<String>) {
    struct Inbox(Mutex<mpsc::Sender<String>>);

    impl Session for Inbox {
        fn push(&self, line: &str) -> Result<u64> {
            self.0.lock().unwrap().send(line.into()).map(|()| 0).map_err(Error::wrap)
        }
    }

    let (sender, lines) = mpsc::channel();
    (Handle::new(Arc::new(Inbox(sender.into()))), lines)
}

fn collect<T: Send + 'static>(stream: plugin_core::Stream<T>) -> Vec<T> {
    stream.into_iter().collect::<Result<_>>().unwrap()
}

/// Polls a future once, which sends its call, and finds it still waiting.
fn started<F: Future>(future: F) -> std::pin::Pin<Box<F>> {
    let mut future = Box::pin(future);
    assert!(futures_util::FutureExt::now_or_never(&mut future).is_none());
    future
}
