plugin_builtin_marker::builtin!(Memory);
plugin_core::export_library!();
plugin_core::export_executable!(Memory, Store);

fn main() {}
