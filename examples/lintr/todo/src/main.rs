//! The rule `todo` as a process.

plugin_core::export_executable!(lintr_rules::Todo as lintr_interface::Rule);
