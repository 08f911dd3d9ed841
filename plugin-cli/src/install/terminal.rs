//! Progress bars and questions.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use plugin_core::Printable;
use plugin_install::Observer;

use crate::console;

/// indicatif draws nothing unless stderr is a terminal.
pub(super) struct Terminal {
    command: String,
    yes: bool,
    screen: MultiProgress,
    bars: Mutex<HashMap<String, ProgressBar>>,
}

impl Terminal {
    pub(super) fn new(yes: bool, command: String) -> Self {
        Self { command, yes, screen: MultiProgress::new(), bars: Mutex::default() }
    }

    fn bars(&self) -> MutexGuard<'_, HashMap<String, ProgressBar>> {
        self.bars.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Terminal {
    fn progress(&self, name: &str, done: u64, total: Option<u64>) {
        let start = || {
            let template = if total.is_some() {
                "{msg} [{wide_bar}] {bytes}/{total_bytes}"
            } else {
                "{msg} {bytes}"
            };
            let style = ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            let bar = self.screen.add(total.map_or_else(ProgressBar::no_length, ProgressBar::new));
            bar.with_style(style.progress_chars("=> ")).with_message(Printable(name).to_string())
        };
        self.bars().entry(name.into()).or_insert_with(start).set_position(done);
    }

    fn compiling(&self, name: &str) {
        let spinner =
            ProgressBar::new_spinner().with_message(format!("compiling {}", Printable(name)));
        let spinner = self.screen.add(spinner);
        spinner.enable_steady_tick(std::time::Duration::from_millis(100));
        self.bars().insert(name.into(), spinner);
    }

    fn command_prefix(&self, _host: &str) -> String {
        self.command.clone()
    }

    fn permit(&self, question: &str) -> bool {
        console::can_ask() && console::ask(question)
    }

    fn finished(&self, name: &str) {
        self.bars().remove(name).inspect(|bar| bar.finish_and_clear());
    }

    fn warn(&self, message: &str) {
        self.screen.suspend(|| console::warning(message));
    }

    fn confirm(&self, question: &str) -> bool {
        if self.yes {
            console::warning(format_args!("{question} Yes, by --yes."));
        }
        self.yes || console::can_ask() && console::ask(question)
    }
}
