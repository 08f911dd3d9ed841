//! The rule `todo` as a shared library.

plugin_core::export_library!(lintr_rules::Todo as lintr_interface::Rule);
