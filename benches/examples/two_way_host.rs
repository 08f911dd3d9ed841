//! A host whose memory and threads are measured with nothing else in its process: `two_way_host PLUGIN`.

use std::time::Duration;

use benches::{TwoWay, status};
use futures_util::stream::{FuturesUnordered, TryStreamExt};
use plugin_core::{Result, block_on};
use plugin_registry::Registry;

const ITEMS: usize = 10_000_000;
const CALLS: usize = 10_000;

fn main() -> Result<()> {
    let (host, file) = (std::process::id(), std::env::args().nth(1).unwrap());
    let before = status(host, "Threads:");
    let plugin = Registry::builder("bench").file(file).build().load::<dyn TwoWay>("two-way")?;

    for (read, record) in plugin.records(ITEMS)?.into_iter().enumerate() {
        record?;
        if read % 100_000 == 0 {
            std::thread::sleep(Duration::from_millis(50));
        }
    }
    let [ours, theirs] = [host, plugin.pid()?].map(|pid| status(pid, "VmHWM:") as f64 / 1024.0);
    let work = "10,000,000 items to a slow reader";
    println!(
        "| {work}: peak memory of the host, of the plugin | {ours:.1} MiB, {theirs:.1} MiB | 32 MiB |"
    );

    // No call returns until all are in flight.
    let (calls, mut most) = ((0..CALLS).map(|_| plugin.meet(CALLS)), 0);
    block_on(calls.collect::<FuturesUnordered<_>>().try_for_each(|()| {
        most = status(host, "Threads:").max(most);
        std::future::ready(Ok(()))
    }))?;
    let added = most - before;
    println!(
        "| 10,000 async calls in flight: threads added to the host, with those of loading | {added} | 4 |"
    );
    Ok(())
}
