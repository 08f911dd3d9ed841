//! Plan, ask, apply.

use std::thread;
use std::time::Duration;

use plugin_core::Name;
use plugin_host::code::CONFLICT;
use plugin_host::{Change, Plan};

use crate::failure::{Exit, Failure, Outcome};
use crate::output::changes::{Added, Effects};
use crate::session::Session;
use crate::{console, output};

/// Another writer may come first many times in a row, and each time it has made progress.
const ATTEMPTS: u64 = 100;

/// `add`, for a host that does its own installing.
pub(super) fn add(session: &Session<'_>, source: &str) -> Outcome {
    Name::check(source, session.target.max_name_len()).map_err(Failure::usage)?;
    let plan = carry_out(session, &Change::add(source), &[])?;
    let effects = Effects::new(&plan, session.options.dry_run);
    output::print(session.options.output, &Added { source, effects })
}

/// Makes a change, unless this is a dry run. `warnings` go before the host's own.
pub(super) fn carry_out(
    session: &Session<'_>,
    change: &Change,
    warnings: &[String],
) -> Outcome<Plan> {
    let mut accepted = Vec::new();
    for attempt in 1..=ATTEMPTS {
        let mut plan = session.backend.plan(change)?;
        let own = plan.clone();
        plan.warnings.splice(..0, warnings.iter().cloned());
        approve(session, &plan, &mut accepted)?;
        if session.options.dry_run || plan.steps.is_empty() {
            return Ok(plan);
        }
        match session.backend.apply(&own) {
            Err(error) if error.code() == Some(CONFLICT) => {
                // Writers that collided wait for different times.
                thread::sleep(Duration::from_millis(fastrand::u64(..(5 * attempt).min(100))));
            }
            applied => return applied.map(|()| plan).map_err(Into::into),
        }
    }
    let message = format!("another writer came first {ATTEMPTS} times, so nothing was changed");
    Err(Failure::new(Exit::Failed, message).help("run the command again"))
}

/// Shows what the user has not seen yet, and stops at a blocker or a no.
fn approve(session: &Session<'_>, plan: &Plan, accepted: &mut Vec<String>) -> Outcome {
    let options = &session.options;
    let overridden = plan.blockers.iter().filter(|_| options.force);
    let fresh: Vec<_> = plan
        .warnings
        .iter()
        .chain(overridden)
        .filter(|line| !accepted.contains(line))
        .cloned()
        .collect();
    fresh.iter().for_each(console::warning);
    let as_rows =
        |lines: &[String]| lines.iter().map(|line| vec![line.clone()]).collect::<Vec<_>>();
    if !plan.blockers.is_empty() && !options.force {
        let failure =
            Failure::new(Exit::Failed, "the change is blocked").rows(as_rows(&plan.blockers));
        return Err(failure.help("deal with that first, or go on anyway with --force"));
    }
    if !fresh.is_empty() && !options.yes && !options.dry_run && console::can_ask() {
        console::indented(&as_rows(&plan.steps));
        if !console::ask("Go on?") {
            return Err(Failure::new(Exit::Failed, "nothing was changed"));
        }
    }
    accepted.extend(fresh);
    Ok(())
}
