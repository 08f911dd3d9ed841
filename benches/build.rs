//! Writes 1,000 built-ins, since a plugin's name must be a literal.

fn main() -> std::io::Result<()> {
    let plugin = |number| {
        format!(
            "#[derive(Default, plugin_core::Plugin)]
            #[plugin(name = \"example.io/plugin-{number}\")]
            struct Plugin{number};
            impl Nothing for Plugin{number} {{}}
            plugin_registry::builtin!(Plugin{number} as Nothing);\n"
        )
    };
    println!("cargo::rerun-if-changed=build.rs");
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    std::fs::write(out.join("builtins.rs"), (0..1000).map(plugin).collect::<String>())
}
