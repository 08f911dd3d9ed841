use plugin_core::{Handle, Result};

#[plugin_core::interface(kind = "Rule", version = "1.0.0")]
trait Rule {
    async fn check(&self) -> Result<()>;
}

async fn through_dyn(rule: &dyn Rule) -> Result<()> {
    rule.check().await
}

#[plugin_core::interface(kind = "Files", version = "1.0.0", local)]
trait Files {}

fn of_a_local_interface(files: Handle<dyn Files>) -> impl serde::Serialize {
    files
}

trait Plain {}

fn of_a_plain_trait(object: std::sync::Arc<dyn Plain>) -> Handle<dyn Plain> {
    Handle::new(object)
}

fn main() {}
