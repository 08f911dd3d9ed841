//! A host that does nothing but reload, so that its memory can be measured: `reloading_host LABEL PLUGIN`.

use std::fs::File;
use std::time::SystemTime;

use benches::{Echo, status};
use plugin_core::Result;
use plugin_registry::Registry;

const RELOADS: u64 = 1500;

fn main() -> Result<()> {
    let (args, host): (Vec<_>, _) = (std::env::args().collect(), std::process::id());
    let echo = Registry::builder("bench")
        .file(&args[2])
        .log(|_, _, _| {})
        .reloading::<dyn Echo>("mirror-0000")?;
    let reload = || {
        File::open(&args[2])?.set_modified(SystemTime::now())?;
        echo.refresh()?;
        echo.current().bytes(b"hello").map(drop)
    };
    (0..20).try_for_each(|_| reload())?;
    let (before, first) = (["VmRSS:", "RssAnon:"].map(|field| status(host, field)), echo.reloads());
    while echo.reloads() < RELOADS && reload().is_ok() {}
    let each = |field, before: u64| {
        (status(host, field) as f64 - before as f64) / (echo.reloads() - first) as f64
    };
    let (all, private) = (each("VmRSS:", before[0]), each("RssAnon:", before[1]));
    let work = format!(
        "Memory for each of {} reloads, {}: resident, and of that not backed by a file",
        echo.reloads(),
        args[1]
    );
    println!("| {work} | {all:.1} KiB, {private:.1} KiB | |");
    Ok(())
}
