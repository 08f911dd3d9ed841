//! `#[interface(local)]` lifts the rules.

use std::future::Future;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use plugin_registry::{Instance, Registry};

#[plugin_core::interface(kind = "Task", version = "1.0.0", local)]
trait Task {
    async fn run(&self, input: &str, each: &(dyn Fn(&str) + Sync)) -> usize;

    async fn label(&self, _unused: Option<&str>) -> &str {
        self.name()
    }

    fn name(&self) -> &str;
}

#[plugin_core::interface(kind = "Counter", version = "1.0.0", local)]
trait Counter {
    fn bump(&mut self, into: &mut Vec<u8>) -> &u8;

    fn show(&self, value: impl ToString) -> String {
        value.to_string()
    }
}

#[derive(Default, plugin_core::Plugin)]
#[plugin(name = "ticker")]
struct Ticker;

impl Task for Ticker {
    async fn run(&self, input: &str, each: &(dyn Fn(&str) + Sync)) -> usize {
        each(input);
        std::future::ready(input.len()).await
    }

    fn name(&self) -> &str {
        "tick"
    }
}

#[derive(Default, plugin_core::Plugin)]
#[plugin(name = "counter")]
struct Count(u8);

impl Counter for Count {
    fn bump(&mut self, into: &mut Vec<u8>) -> &u8 {
        self.0 += 1;
        into.push(self.0);
        &self.0
    }
}

plugin_registry::builtin!(Ticker as Task, Count as Counter);

fn ready<T>(future: impl Future<Output = T> + Send) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

#[test]
fn async_methods_are_plain_async_fns() {
    let task = Registry::builder("myapp").build().load::<dyn Task>("ticker").unwrap();
    assert_eq!(ready(task.run("abc", &|text| assert_eq!(text, "abc"))), Poll::Ready(3));
    assert_eq!(ready(task.label(None)), Poll::Ready("tick"));
}

#[test]
fn mutable_generic_and_borrowing_methods() {
    let mut counter = Registry::builder("myapp").build().load::<dyn Counter>("counter").unwrap();
    let mut seen = Vec::new();
    assert_eq!(*Instance::get_mut(&mut counter).unwrap().bump(&mut seen), 1);
    assert_eq!((seen, Count(0).show(7)), (vec![1], "7".into()));
}
