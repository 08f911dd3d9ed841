//! Whatever a module does with the host's functions, the host neither panics nor hangs.
#![no_main]

#[path = "../../tests/tests/e2e/modules/puppet.rs"]
mod puppet;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use plugin_core::Result;
use plugin_registry::{Limits, Registry};
use plugin_wasm::{Grants, Sandbox};
use tempfile::TempDir;

#[plugin_core::interface(kind = "Echo", version = "1.0.0")]
trait Echo {
    fn echo(&self, text: String) -> Result<String> {
        Ok(text)
    }
}

impl Echo for () {}

static HOST: LazyLock<(Registry, TempDir)> = LazyLock::new(|| {
    let ((items, code), folder) = (puppet::source(), TempDir::new().unwrap());
    let file = folder.path().join("tiny.wasm");
    std::fs::write(&file, puppet::tiny(serde_json::Value::Null, &items, &code)).unwrap();
    let grants = Grants::new().read(folder.path()).service::<dyn Echo>();
    let limits = Limits::default()
        .with_call_timeout(Duration::from_millis(50))
        .with_grace_period(Duration::ZERO);
    let host =
        Registry::builder("fuzz").file(file).limits(limits).provide::<dyn Echo>(Arc::new(()));
    let host =
        host.sandbox(Sandbox::new().grant_all(grants).cache_dir(folder.path().join("cache")));
    (host.log(|_, _, _| {}).stderr(|_, _| {}).build(), folder)
});

libfuzzer_sys::fuzz_target!(|steps: &[u8]| {
    let _ = HOST.0.get("tiny").unwrap().connect(&()).and_then(|tiny| tiny.call("run", steps));
});
