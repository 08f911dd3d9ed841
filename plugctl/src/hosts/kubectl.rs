use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use plugin_core::{CommandStyle, Metadata, Result};
use plugin_host::{About, Host, Layout, Listing, Request, program};

const KREW_INDEX: &str = "https://github.com/kubernetes-sigs/krew-index.git";

/// kubectl keeps these for itself, and does not offer them as completions.
const HIDDEN: &[&str] = &["alpha", "help", "__complete", "__completeNoDesc"];

#[derive(Default, plugin_core::Plugin)]
#[plugin(
    name = "kubectl",
    description = "kubectl's built-in commands, and the kubectl-* ones installed"
)]
pub(super) struct Kubectl {
    /// Asking takes a tenth of a second.
    builtins: OnceLock<Listing>,
}

impl Host for Kubectl {
    fn about(&self) -> Result<About> {
        let index = std::env::var("KREW_DEFAULT_INDEX_URI").ok().filter(|index| !index.is_empty());
        let mut layout = Layout::new("kubectl")
            .with_style(CommandStyle::Kubectl)
            .with_default_index(index.as_deref().unwrap_or(KREW_INDEX));
        let kubectl = program::locate("kubectl");
        layout.env.extend(
            kubectl.map(|kubectl| ("KUBECTL_PATH".into(), kubectl.to_string_lossy().into())),
        );
        Ok(About::new().with_layout(layout))
    }

    fn plugins(&self, _request: &Request) -> Result<Listing> {
        let list = |kubectl: &Path| {
            let completions = ask(kubectl, &["__complete", ""])?;
            let rows = completions.lines().filter_map(|line| line.split_once('\t'));
            let own =
                rows.filter(|(_, about)| !about.ends_with("is a plugin installed by the user"));
            Ok(own.map(|(name, about)| (name.into(), about.into())).collect())
        };
        Ok(self
            .builtins
            .get_or_init(|| {
                super::builtins::listing("kubectl", program::locate("kubectl").as_deref(), list)
            })
            .clone())
    }

    fn builtin_clashes(&self, request: &Request, commands: &[String]) -> Result<Vec<String>> {
        let builtins = self.plugins(request)?.plugins;
        let create_help = OnceLock::new();
        // `create` is the one built-in that is open to plugins. Its help for an unknown word is its own,
        // and that also settles aliases such as `cm`.
        let is_create_subcommand = |word: &str| {
            let help = |words: &[&str]| ask(&program::locate("kubectl")?, words).ok();
            help(&["help", "create", word])
                != *create_help.get_or_init(|| help(&["help", "create"]))
        };
        let is_taken = |command: &&String| match command.split(' ').collect::<Vec<_>>()[..] {
            ["create", word, ..] => is_create_subcommand(word),
            [word, ..] => {
                HIDDEN.contains(&word) || builtins.iter().any(|builtin| builtin.name() == word)
            }
            [] => false,
        };
        Ok(commands.iter().filter(is_taken).cloned().collect())
    }
}

/// With no PATH kubectl sees no plugin, but a wrapper script may not run without one.
fn ask(kubectl: &Path, args: &[&str]) -> Result<String> {
    program::ask(Command::new(kubectl).args(args).env("PATH", ""))
        .or_else(|_| program::ask(Command::new(kubectl).args(args)))
}
