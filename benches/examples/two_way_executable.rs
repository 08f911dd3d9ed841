//! The plugin that calls back and streams, as a process.

plugin_core::export_executable!(benches::Caller as benches::TwoWay);
