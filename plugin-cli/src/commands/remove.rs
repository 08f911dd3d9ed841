//! `remove`.

use plugin_host::Change;
use plugin_resolve::{Outcome as Found, Resolution};
use serde::Serialize;

use super::change::Effects;
use super::resolve::{Answer, ask_host, row};
use super::{Session, change};
use crate::args::Query;
use crate::failure::{Exit, Failure, Outcome};
use crate::{console, output};

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    resolution: &'a Resolution,
    #[serde(flatten)]
    effects: Effects<'a>,
}

pub(super) fn run(session: &Session<'_>, query: &Query) -> Outcome {
    let (noun, dry_run) = (session.target.noun(), session.options.dry_run);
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

    let report = Report { resolution: &resolution, effects: Effects::new(session, &plan) };
    output::result(session.options.output, &report, [artifact.name()], || {
        let verb = if dry_run { "would remove" } else { "removed" };
        let with = if plugins.iter().all(|plugin| plugin == artifact.name()) {
            String::new()
        } else {
            format!(", and with it {}", plugins.join(", "))
        };
        let steps = plan.steps.iter().map(|step| format!("  {step}"));
        output::lines([format!("{verb} {}{with}", artifact.name())].into_iter().chain(steps))
    })
}
