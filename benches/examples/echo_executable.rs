//! The echo as a process.

plugin_core::export_executable!(benches::Mirror as benches::Echo);
