//! The echo as a library.

plugin_core::export_library!(benches::Mirror as benches::Echo);
