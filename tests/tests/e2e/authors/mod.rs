//! What a plugin's author uses: schemas, the SDKs, `new` and `test`.

mod checking;
mod evolving;
mod schemas;
mod starting;
mod zoo;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use e2e::{Run, root, target};
use fixtures::relay::Relay;
use plugin_cli_kit::{Api, Language, NewPlugin, go_bindings};
use plugin_core::{Interface, InterfaceSchema};

use self::zoo::Zoo;

fn api<T: Interface + ?Sized>() -> Api {
    Api::read(&InterfaceSchema::of::<T>().to_openrpc()).unwrap()
}

/// Writes what `new` would into `folder`.
fn start(api: &Api, language: Language, folder: &Path) {
    let interface_crate = root().join("tests/fixtures");
    let name = folder.file_name().unwrap().to_str().unwrap();
    for (path, text) in (NewPlugin {
        api,
        name,
        command: "myapp plugin",
        interface_crate: interface_crate.to_str(),
    })
    .files(language)
    .unwrap()
    {
        fs::create_dir_all(folder.join(&path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), text).unwrap();
    }
}

/// The sidecar of a plugin in `tests/fixtures/python`, on bindings that are generated now.
pub fn python(name: &str) -> PathBuf {
    static WRITTEN: OnceLock<PathBuf> = OnceLock::new();
    let folder = WRITTEN.get_or_init(|| {
        let folder = target().join("sdk/python");
        for (name, api) in [("relay", api::<dyn Relay>()), ("zoo", api::<dyn Zoo>())] {
            start(&api, Language::Python, &folder.join(name));
            fs::copy(
                root().join(format!("tests/fixtures/python/{name}.py")),
                folder.join(name).join("main.py"),
            )
            .unwrap();
        }
        let sidecar = folder.join("relay/relay.plugin.toml");
        fs::write(
            &sidecar,
            fs::read_to_string(&sidecar).unwrap().replace("\"relay\"", "\"example.io/relay\""),
        )
        .unwrap();
        folder
    });
    folder.join(name).join(format!("{name}.plugin.toml"))
}

/// The file with this ending that is built from `tests/fixtures/go`, on bindings that are generated now.
pub fn go(ending: &str) -> PathBuf {
    static BUILT: OnceLock<()> = OnceLock::new();
    let folder = target().join("sdk/go/both");
    BUILT.get_or_init(|| {
        start(&api::<dyn Relay>(), Language::Go, &folder);
        fs::remove_file(folder.join("main_test.go")).unwrap();
        fs::write(folder.join("zoo.go"), go_bindings(&api::<dyn Zoo>())).unwrap();
        fs::copy(root().join("tests/fixtures/go/main.go"), folder.join("main.go")).unwrap();
        Command::new("go")
            .current_dir(&folder)
            .env("GOFLAGS", "")
            .args(["run", "plugin-registry/sdk/build"])
            .run()
            .ok();
    });
    folder.join(format!("dist/both{ending}"))
}
