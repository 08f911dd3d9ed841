//! The echo and the rule that computes, as a library. `benches/extism` builds this file as a module too.

plugin_core::export_library!(benches::Mirror as benches::Echo, benches::Mirror as benches::Similar);
