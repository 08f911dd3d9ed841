//! A small host. `myapp plugin …` manages its plugins, and `myapp foo` runs `myapp-foo`.

use std::path::PathBuf;

use clap::Parser;
use object_store::ObjectStore;
use plugin_cli::Plugins;
use plugin_registry::Registry;

plugin_registry::builtin!(memory::Memory as ObjectStore);

/// Stores files in the ObjectStore of your choice
#[derive(Parser)]
#[command(version)]
enum Cli {
    /// Store files, then list what the store holds
    Put {
        /// The plugin to use
        #[arg(long, default_value = "memory")]
        store: String,
        /// The files to store
        files: Vec<PathBuf>,
    },
}

fn main() -> plugin_core::Result<()> {
    let builder = Registry::builder("myapp")
        .host_version(env!("CARGO_PKG_VERSION"))
        .interface::<dyn ObjectStore>()
        .standard_dirs();
    let plugins = Plugins::new(builder.clone()).fetch_on_demand();
    let Cli::Put { store, files } = plugins.parse();

    let store = builder.build().load::<dyn ObjectStore>(&store)?;
    for file in files {
        store.put(&file.to_string_lossy(), &std::fs::read(&file)?)?;
    }
    for key in store.list("")? {
        println!("{key}: {} bytes", store.get(&key)?.len());
    }
    Ok(())
}
