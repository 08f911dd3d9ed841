//! `env`, and what its shims run.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use clap::ValueEnum;
use plugin_core::Error;
use plugin_install::Installer;
use plugin_registry::HostSettings;

use crate::args::install::Shell;
use crate::failure::{Exit, Failure, Outcome};
use crate::install::setup;
use crate::session::Session;
use crate::{console, output};

fn settings(session: &Session<'_>) -> Outcome<HostSettings> {
    let target = session.target;
    if !target.dirs.is_empty() {
        return Err(Failure::usage("`env` is for the standard folders; leave out --dir"));
    }
    let builder = target
        .folders
        .as_ref()
        .or(target.program.versioned_dir().and(target.program.builder.as_ref()));
    Ok(builder.ok_or_else(|| target.has_none("put on PATH"))?.host_settings())
}

fn text(path: impl Into<OsString>) -> Outcome<String> {
    path.into().into_string().map_err(|path| {
        Failure::new(Exit::Failed, format_args!("`{}` is not UTF-8; rename it", path.display()))
    })
}

fn quote(shell: Shell, word: &str) -> String {
    match shell {
        Shell::Fish => format!("'{}'", word.replace('\\', r"\\").replace('\'', r"\'")),
        // PowerShell takes the typographic quotes for quotes too.
        Shell::Powershell => format!(
            "'{}'",
            word.chars()
                .flat_map(|c| std::iter::repeat_n(c, 1 + usize::from("'‘’‚‛".contains(c))))
                .collect::<String>()
        ),
        _ => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

pub(super) fn print(session: &Session<'_>, installer: &Installer, shell: Option<Shell>) -> Outcome {
    let settings = settings(session)?;
    let own = env::var_os("SHELL")
        .and_then(|path| Shell::from_str(Path::new(&path).file_stem()?.to_str()?, true).ok());
    let shell = shell.or(own).unwrap_or(if cfg!(windows) { Shell::Powershell } else { Shell::Sh });
    // The words that have led to this command lead to it again.
    let is_kept = |word: &OsString| {
        !["--own", "--yes", "-y", "--force", "--dry-run"].iter().any(|flag| word == flag)
    };
    let before = env::args_os().skip(1).take_while(|word| word != "env").filter(is_kept);
    let mut later = env::args_os().skip_while(|word| word != "env");
    let host = later
        .any(|word| word.to_string_lossy().starts_with("--host"))
        .then(|| format!("--host={}", session.target.name()).into());
    let words = [env::current_exe().map_err(Error::from)?.into()]
        .into_iter()
        .chain(before)
        .chain(host)
        .chain(["--own".into(), "env".into()]);
    let words = words.map(text).collect::<Outcome<Vec<_>>>()?;

    // A project that can't be read must not cost the user their other commands.
    let warn = |error: &Error| console::warning(format_args!("{error:#}"));
    let project =
        setup::own_project(session.target, installer).inspect_err(warn).unwrap_or_default();
    let script = script(session, &settings, &words)?;
    let shims = installer
        .write_shims(&script, project.as_ref())
        .or_else(|error| installer.write_shims(&script, None).inspect(|_| warn(&error)))?;
    let again = words.iter().map(|word| quote(shell, word)).collect::<Vec<_>>().join(" ");
    let hook =
        format!("_{}_shims", settings.host().replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    output::raw(lines(shell, &quote(shell, &text(shims)?), &again, &hook).as_bytes())
}

/// Puts the shims first on `PATH`. After each change of folder, the shell has `again` add those of the project there.
fn lines(shell: Shell, shims: &str, again: &str, hook: &str) -> String {
    let path =
        format!("case \"$PATH\" in {shims}:*) ;; *) PATH={shims}:$PATH ;; esac\nexport PATH\n");
    match shell {
        Shell::Sh => path,
        Shell::Bash => format!(
            "{path}{hook}() {{ local code=$?; [ \"${{{hook}_dir-}}\" = \"$PWD\" ] || {{ {hook}_dir=$PWD; {again} >/dev/null; }}; return $code; }}\n\
             case \"${{PROMPT_COMMAND-}}\" in *{hook}*) ;; *) PROMPT_COMMAND=\"{hook}${{PROMPT_COMMAND:+;$PROMPT_COMMAND}}\" ;; esac\n"
        ),
        Shell::Zsh => format!(
            "{path}{hook}() {{ {again} >/dev/null; }}\nautoload -Uz add-zsh-hook && add-zsh-hook chpwd {hook}\n"
        ),
        Shell::Fish => format!(
            "test \"$PATH[1]\" = {shims}; or set -gx PATH {shims} $PATH;\nfunction {hook} --on-variable PWD; {again} >/dev/null; end;\n"
        ),
        Shell::Powershell => format!(
            "if (-not $env:PATH.StartsWith({shims})) {{ $env:PATH = {shims} + [IO.Path]::PathSeparator + $env:PATH }}\n\
             if ($PSVersionTable.PSVersion.Major -ge 6 -and -not $global:{hook}) {{ $global:{hook} = $true; \
             $ExecutionContext.InvokeCommand.LocationChangedAction = [Delegate]::Combine($ExecutionContext.InvokeCommand.LocationChangedAction, \
             [EventHandler[Management.Automation.LocationChangedEventArgs]] {{ & {again} | Out-Null }}) }}\n"
        ),
    }
}

/// What each shim is. `words` run this command.
fn script(session: &Session<'_>, settings: &HostSettings, words: &[String]) -> Outcome<String> {
    if cfg!(windows) {
        let line: String =
            words.iter().map(|word| format!("\"{}\" ", word.replace('%', "%%"))).collect();
        return Ok(format!("@{line}--run \"%~n0\" -- %*\r\n"));
    }
    let sh = |word: &str| quote(Shell::Sh, word);
    let (bin, file) = (sh(&text(settings.home()?.bin())?), sh(settings.project_file()));
    // A host that runs this command itself may have its own idea of where a project is.
    let shortcut = if session.target.program.host.is_none()
        || session.target.program.versioned_dir().is_some()
    {
        String::new()
    } else {
        format!(
            "# Outside a project, the user's own version runs at once.\n\
             _pwd=$PWD; cd -P . && _dir=$PWD && PWD=$_pwd && while [ ! -e \"$_dir\"/{file} ]; do\n  \
               [ -n \"$_dir\" ] || {{ [ -x {bin}/\"${{0##*/}}\" ] && exec {bin}/\"${{0##*/}}\" \"$@\"; break; }}\n  \
               _dir=${{_dir%/*}}\ndone\n"
        )
    };
    Ok(format!(
        "#!/bin/sh\n{shortcut}exec {} --run \"${{0##*/}}\" -- \"$@\"\n",
        words.iter().map(|word| sh(word)).collect::<Vec<_>>().join(" ")
    ))
}

/// Becomes the command that the shim called `file` stands for.
pub(super) fn run(
    session: &Session<'_>,
    installer: &Installer,
    file: &str,
    args: &[OsString],
) -> Outcome {
    let project = setup::own_project(session.target, installer)?;
    let on_path = || plugin_registry_input::locate(file);
    let Some(program) = installer.command_for(file, project.as_ref())?.or_else(on_path) else {
        if file == session.target.name() {
            return Err(Failure::new(
                Exit::NoMatch,
                format_args!("{file} is not on PATH; install it"),
            ));
        }
        let failure = Failure::new(
            Exit::NoMatch,
            format_args!("{file} is not installed here; only another project has it"),
        );
        return Err(failure.help("`add` installs it for you, and `add --project` for this project"));
    };
    let mut command = Command::new(&program);
    command.args(args);
    #[cfg(unix)]
    let error = std::os::unix::process::CommandExt::exec(&mut command);
    #[cfg(not(unix))]
    let error = match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    };
    Err(Failure::new(Exit::Failed, format_args!("can't run {}: {error}", program.display())))
}
