#[plugin_core::interface]
trait Bare {}

#[plugin_core::interface(kind = "K", version = "1")]
trait Version {}

#[plugin_core::interface(kind = "K", version = "1.0.0", remote)]
trait Unknown {}

#[plugin_core::interface(kind = "K", version = "1.0.0")]
trait Shape<T>: Clone {
    type Output;
}

#[plugin_core::interface(kind = "K", version = "1.0.0", local)]
trait Mixed {
    async fn run(&mut self);
}

fn main() {}
