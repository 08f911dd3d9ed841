use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use plugin_core::{CommandStyle, Error, Name, code};

use crate::origin::Origin;
use crate::settings::Settings;
use crate::{delivery, discover};

/// A command plugin, ready to run with the user's arguments.
#[derive(Debug)]
pub struct Invocation {
    name: Name,
    command: Command,
}

impl Invocation {
    /// The words that picked it, as [`Registry::entries`](crate::Registry::entries) lists them.
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// Its file.
    pub fn path(&self) -> &Path {
        Path::new(self.command.get_program())
    }

    /// The process to start, for a host that wants to go on afterwards.
    pub fn into_command(self) -> Command {
        self.command
    }

    /// Becomes the command, so that signals and the exit status are its own. On Windows, waits for it
    /// and exits with its status. It returns only if the command can't be started.
    pub fn exec(mut self) -> Error {
        #[cfg(unix)]
        let error = std::os::unix::process::CommandExt::exec(&mut self.command);
        #[cfg(not(unix))]
        let error = match self.command.status() {
            Ok(status) => std::process::exit(status.code().unwrap_or(1)),
            Err(error) => error,
        };
        let cause = delivery::start_failure(self.path(), &error);
        Error::coded(code::LOAD, format!("can't run {}: {cause}", self.path().display()))
    }
}

/// No file's name is longer than this.
const NAME_MAX: usize = 255;

pub(crate) fn find(
    settings: &Settings,
    folders: &[(PathBuf, Origin)],
    args: &[OsString],
    is_allowed: impl Fn(&Name) -> bool,
) -> Option<Invocation> {
    let style = settings.public.style;
    let is_word = |word: &&str| {
        let splits = style == CommandStyle::Kubectl && word.contains(' ');
        !word.starts_with('-') && !word.contains(['/', '\\']) && !word.is_empty() && !splits
    };
    let words = args.iter().map_while(|arg| arg.to_str().filter(is_word));
    let words: Vec<_> =
        words.take(if style == CommandStyle::Kubectl { NAME_MAX / 2 } else { 1 }).collect();
    // The longest name wins, wherever on the path it is.
    (1..=words.len()).rev().find_map(|used| {
        let file = style.file_name(settings.host(), &words[..used].join(" "));
        let name = style.typed_name(&file[settings.host().len() + 1..]);
        let name = Name::foreign(name).ok().filter(&is_allowed)?;
        let mut paths = folders.iter().flat_map(|(folder, _)| {
            discover::PROGRAM_SUFFIXES.iter().map(|suffix| folder.join(format!("{file}{suffix}")))
        });
        let mut command = Command::new(paths.find(|path| discover::is_command(path, settings))?);
        if style == CommandStyle::Cargo {
            command.arg(&args[0]);
        }
        settings.prepare(name.as_str(), &mut command);
        command.args(&args[used..]);
        Some(Invocation { name, command })
    })
}
