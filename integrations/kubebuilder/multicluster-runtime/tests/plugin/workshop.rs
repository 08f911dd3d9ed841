//! A home with the real Kubebuilder and Go, in which the plugin is installed from its own index.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock};

use e2e::{Ran, Run, Sandbox, binary, root, target};

use crate::{KEY, PROGRAM};

pub const INIT: &str = "--domain example.com --repo github.com/example/myop";
pub const FRIGATE: &str = "--group ship --version v1 --kind Frigate";

/// Those whose Go modules can be had: `$PROVIDERS`, or all.
pub fn providers() -> Vec<String> {
    let all = std::env::var("PROVIDERS").unwrap_or("kubeconfig namespace cluster-api file".into());
    all.split_whitespace().map(Into::into).collect()
}

fn index() -> &'static Path {
    static INDEX: OnceLock<PathBuf> = OnceLock::new();
    INDEX.get_or_init(|| {
        let dir = target().join("tmp/kubebuilder-index");
        let _ = std::fs::remove_dir_all(&dir);
        let sandbox = Sandbox::new();
        sandbox.link(binary("plugctl"), "bin/plugctl");
        sandbox
            .command(root().join("integrations/kubebuilder/package"))
            .arg(&dir)
            .arg(PROGRAM)
            .run()
            .ok();
        dir
    })
}

/// Go keeps its own settings and caches, though the home is new.
fn go_settings() -> &'static [(String, String)] {
    static SETTINGS: OnceLock<Vec<(String, String)>> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let names = ["GOCACHE", "GOENV", "GOMODCACHE", "GOPATH"];
        let values = Command::new("go").arg("env").args(names).run().ok();
        names
            .into_iter()
            .zip(values.lines())
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    })
}

pub struct Workshop(pub Sandbox);

impl Workshop {
    /// An empty home that knows the index. Commands run in its folder `myop`.
    pub fn empty() -> Self {
        let workshop = Self(Sandbox::new());
        workshop.0.link(binary("plugctl"), "bin/plugctl");
        workshop.0.place("myop/_");
        workshop.sh(&format!("plugctl --host kubebuilder index add local '{}'", index().display()));
        workshop
    }

    pub fn new() -> Self {
        let workshop = Self::empty();
        workshop.sh("plugctl --host kubebuilder add multicluster-runtime");
        workshop
    }

    /// A project with two APIs and a webhook.
    pub fn scaffolded(provider: &str) -> Self {
        let workshop = Self::new();
        workshop
            .sh(&format!("kubebuilder init --plugins go/v4,{KEY} {INIT} --provider {provider}"));
        workshop.create_api(FRIGATE);
        workshop.create_api("--group ship --version v1 --kind Sloop");
        workshop.sh(&format!("kubebuilder create webhook {FRIGATE} --defaulting --programmatic-validation --make=false"));
        workshop
    }

    pub fn command(&self, line: &str) -> Command {
        let (mut command, path) = (Command::new("sh"), std::env::var("PATH").unwrap());
        for name in ["PLUGCTL_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "EXTERNAL_PLUGINS_PATH"] {
            command.env_remove(name);
        }
        command
            .env("HOME", self.0.path(""))
            .env("PATH", format!("{}:{path}", self.0.path("bin").display()));
        // Kubebuilder would send the project's tools to the plugin at every step.
        command.envs(go_settings().iter().cloned()).env("LOCALBIN", self.0.path("tools"));
        command.current_dir(self.0.path("myop")).args(["-ec", line]);
        command
    }

    #[track_caller]
    pub fn sh(&self, line: &str) -> Ran {
        self.command(line).run().ok()
    }

    #[track_caller]
    pub fn create_api(&self, flags: &str) -> Ran {
        self.sh(&format!("kubebuilder create api {flags} --resource --controller --make=false"))
    }

    pub fn read(&self, path: &str) -> String {
        self.0.read(format!("myop/{path}"))
    }

    #[track_caller]
    pub fn change(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "no `{old}` in {text}");
        self.0.write(format!("myop/{path}"), text.replacen(old, new, 1));
    }

    #[track_caller]
    pub fn check(&self) {
        // Two builds on a cold cache would each compile all of Kubernetes.
        static BUILDING: Mutex<()> = Mutex::new(());
        let _turn = BUILDING.lock();
        assert_eq!(self.sh("gofmt -l .").stdout, "");
        self.sh("make generate; go build -ldflags='-s -w' -o ../manager cmd/main.go; go vet ./...");
    }
}
