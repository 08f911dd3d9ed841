//! The memory plugin as a shared library.

plugin_core::export_library!(memory::Memory as object_store::ObjectStore);
