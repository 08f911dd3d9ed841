//! `remove`.

use plugin_host::Change;
use plugin_resolve::Outcome as Found;

use super::change;
use super::resolve::{Answer, ask_host};
use crate::args::Query;
use crate::failure::{Exit, Failure, Outcome};
use crate::output::changes::{Effects, Removed};
use crate::output::resolution::row;
use crate::session::Session;
use crate::{console, output};

pub(super) fn run(session: &Session<'_>, query: &Query) -> Outcome {
    let (noun, dry_run) = (session.backend.noun(), session.options.dry_run);
    let Answer { resolution, refusal } = ask_host(session, query)?;
    match refusal {
        // `--yes` answers for warnings, never for a guess.
        Some(_) if resolution.outcome() == Found::Uncertain && console::can_ask() && !dry_run => {
            console::warning(format_args!("the match is uncertain: {}", resolution.explanation()));
            console::indented(&[row(&resolution.artifacts()[0])]);
            if !console::ask(format_args!("Is this the right {noun}?")) {
                return Err(Failure::new(Exit::Ambiguous, "nothing was changed"));
            }
        }
        Some(refusal) => return Err(refusal),
        None => {}
    }

    let artifact = &resolution.artifacts()[0];
    let (named, companions) = (resolution.plugins(), resolution.companions());
    let plugins = [named, companions].concat();
    let warning =
        (!named.is_empty() && !companions.is_empty() || companions.len() > 1).then(|| {
            format!(
                "{} also holds `{}`, which will go too",
                artifact.name(),
                companions.join("`, `")
            )
        });
    let plan = change::carry_out(
        session,
        &Change::remove(artifact.clone(), &plugins),
        warning.as_slice(),
    )?;

    let effects = Effects::new(&plan, dry_run);
    output::print(session.options.output, &Removed { resolution: &resolution, effects })
}
