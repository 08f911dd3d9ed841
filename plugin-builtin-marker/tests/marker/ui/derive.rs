#[derive(Default, plugin_core::Plugin)]
struct Nameless;

#[derive(Default, plugin_core::Plugin)]
#[plugin(name = "a", builtin)]
struct Claims;

#[derive(Default, plugin_core::Plugin)]
#[plugin(name = "a", version = "one")]
struct Version;

#[derive(Default, plugin_core::Plugin)]
#[plugin(name = "a")]
struct Generic<T>(T);

fn main() {}
