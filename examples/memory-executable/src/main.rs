//! The memory plugin as a process.

plugin_core::export_executable!(memory::Memory as object_store::ObjectStore);
