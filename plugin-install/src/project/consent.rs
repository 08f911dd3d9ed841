//! Asking before a project installs what the user has not chosen.

use plugin_core::{Error, Result, code};

use super::Project;
use super::goal::{Doubt, Goal};
use crate::Installer;

impl Installer {
    /// With `ask`, one question covers everything. Otherwise the command was the user's yes, except to a goal
    /// with a [`Doubt`].
    pub(super) fn get_consent(
        &self,
        project: &Project,
        goals: &mut Vec<Goal>,
        ask: bool,
        errors: &mut Vec<Error>,
    ) -> Result<()> {
        if ask && !goals.is_empty() {
            return self.ask_for_all(project, goals);
        }
        goals.retain(|goal| {
            let Some(doubt) = &goal.doubt else { return true };
            let (name, index, line) = (&goal.pin.name, &goal.pin.index, self.offer(goal));
            let (case, help) = match doubt {
                Doubt::Unlisted => (
                    format!("the lock has {line}"),
                    format!("check that URL and give --yes, or run `upgrade --project {name}`"),
                ),
                Doubt::Stranger => (
                    format!("the lock has {line}"),
                    format!("run `index add {index} SOURCE`, or check that URL and give --yes"),
                ),
                Doubt::Moved { from } => (
                    format!("there is {line}"),
                    format!("run `index add {from} SOURCE`, or give --yes to change the index"),
                ),
            };
            if self.dry_run {
                self.observer.warn(&case);
            } else if !self.observer.confirm(&format!("{case}. Install it?")) {
                errors.push(Error::coded(code::REFUSED, format!("{case}; {help}")));
                return false;
            }
            true
        });
        Ok(())
    }

    fn ask_for_all(&self, project: &Project, goals: &[Goal]) -> Result<()> {
        let lines: String = goals.iter().map(|goal| format!("\n  {}", self.offer(goal))).collect();
        let declares = format!(
            "{} declares plugins, and has changed since its last sync:{lines}",
            project.root.display()
        );
        if self.observer.confirm(&format!("{declares}\nInstall them?")) {
            return Ok(());
        }
        Err(Error::coded(
            code::REFUSED,
            format!(
                "{declares}\nrun `{} sync` to install them",
                self.observer.command_prefix(self.settings.host())
            ),
        ))
    }

    fn offer(&self, Goal { pin, release, doubt, copy, .. }: &Goal) -> String {
        let uri = release.build_for(&self.platform).map_or("nowhere", |build| build.uri());
        let uri = plugin_registry_input::without_secrets(copy.as_deref().unwrap_or(uri));
        let doubt = match doubt {
            None => String::new(),
            Some(Doubt::Unlisted) => ", which the index no longer lists".into(),
            Some(Doubt::Stranger) => {
                format!(", which no index of yours lists, and you have none called `{}`", pin.index)
            }
            Some(Doubt::Moved { from }) => format!(
                " in the index `{}`, but the lock took it from `{from}`, which you don't have",
                release.index
            ),
        };
        format!("`{}` {} from {uri}{doubt}", release.name, release.version)
    }
}
