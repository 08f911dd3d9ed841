use std::io::Write;

use plugin_registry_input::Message;

/// The user, as an [`Installer`](crate::Installer) sees them. Every method has a default.
pub trait Observer: Send + Sync + 'static {
    /// `done` bytes of the download called `name` have arrived.
    fn progress(&self, _name: &str, _done: u64, _total: Option<u64>) {}

    /// The module called `name` is being compiled, which may take seconds.
    fn compiling(&self, _name: &str) {}

    /// That download or compilation is over, well or not.
    fn finished(&self, _name: &str) {}

    /// The words that run the plugin commands of `host`, for a remedy. By default they are `HOST plugin`.
    fn command_prefix(&self, host: &str) -> String {
        format!("{host} plugin")
    }

    /// Something that the user should know. By default it goes to stderr.
    fn warn(&self, message: &str) {
        let _ = writeln!(std::io::stderr(), "warning: {}", Message(message));
    }

    /// Asks leave to install code that the user has not asked for. By default the answer is no.
    fn confirm(&self, _question: &str) -> bool {
        false
    }

    /// Asks leave to widen what a plugin can do. Only a person should answer, never a blanket yes. By default the
    /// answer is no.
    fn permit(&self, _question: &str) -> bool {
        false
    }
}

/// The defaults.
impl Observer for () {}
