//! What can be said about a module without loading it.

use plugin_core::{Delivery, Metadata, Problem};
use plugin_registry::{Builder, Entry, Registry};
use plugin_registry_engine::HasEngine;

use crate::target::Target;

/// Modules that the host can't run, or that run without something they want. Only the host itself knows its sandbox,
/// so `plugctl` has nothing to say.
pub(super) fn warnings(target: &Target, registry: &Registry) -> Vec<Problem> {
    let own = target.folders.as_ref().filter(|_| target.program.is_mounted());
    let Some(settings) = own.map(Builder::host_settings) else { return Vec::new() };
    let warning = |entry: &Entry| {
        let (name, granted) = (entry.name(), entry.granted());
        let Some(engine) = settings.engine() else {
            return Some(Problem::warning(
                format_args!(
                    "`{name}` is a module, and {} has no sandbox to run it",
                    settings.host()
                ),
                "use a build of the plugin for this machine",
            ));
        };
        let is_lacking =
            |word: &&str| engine.is_grantable(word) && granted.iter().all(|it| it != word);
        let lacking: Vec<_> = entry.spec().wants().filter(is_lacking).collect();
        // A host that makes grants itself may have met those wants.
        (!lacking.is_empty() && engine.host_grants(name).is_empty()).then(|| {
            Problem::warning(
                format_args!("`{name}` wants {}, and runs without", lacking.join(", ")),
                "install it with `add`, which asks for your consent",
            )
        })
    };
    let modules = registry.entries().iter().filter(|entry| entry.delivery() == Delivery::Wasm);
    modules
        .filter_map(|entry| {
            Some(entry.path().into_iter().fold(warning(entry)?, Problem::with_path))
        })
        .collect()
}
