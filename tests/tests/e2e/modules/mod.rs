//! WebAssembly modules. Those that are written here as text need no toolchain.

mod abi;
mod cache;
mod confinement;
mod consent;
mod examples;
mod limits;
mod puppet;

use e2e::Sandbox;
use plugin_core::{Result, Transport};
use plugin_registry::Builder;

use self::puppet::tiny;
use crate::external;

/// A host of one module, with its home in `sandbox`.
fn host(sandbox: &Sandbox, module: &[u8]) -> Builder {
    let home = plugin_registry::Home::at(sandbox.path("home"));
    external()
        .home(home)
        .file(sandbox.write("tiny.wasm", module))
        .sandbox(plugin_wasm::Sandbox::new())
}

fn connect(host: &Builder) -> Result<Box<dyn Transport>> {
    host.build().get("tiny").unwrap().connect(&())
}
