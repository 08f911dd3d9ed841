//! The subcommands: their help, what each converts, and what it leaves for the user to do.

use plugin_core::Result;
use plugin_kubebuilder::{Flag, Project, Request, Response, Scaffolder, Subcommand, Usage};

use crate::convert::{Conversion, Scope};
use crate::key::KEY;
use crate::provider::{self, Provider};

/// The plugin, as a [`Scaffolder`].
#[derive(Debug, Default, plugin_core::Plugin)]
#[plugin(name = "multicluster-runtime", stateless)]
pub struct MulticlusterRuntime;

impl Scaffolder for MulticlusterRuntime {
    fn usage(&self, subcommand: Subcommand) -> Result<Usage> {
        let provider = |more: &str| {
            Flag::new(
                "provider",
                format!("Where member clusters come from: {}{more}", provider::names()),
            )
            .with_value_name("PROVIDER")
        };
        let example = |what: &str, line: &str| format!("  # {what}\n  kubebuilder {line}\n");
        Ok(match subcommand {
            Subcommand::Init => {
                Usage::new("Start an operator that reconciles many clusters. Chain it after go/v4.")
                    .with_flag(provider("").with_default(provider::DEFAULT.name))
                    .with_examples(example(
                        "Take member clusters from Secrets that hold kubeconfigs",
                        &format!("init --plugins go/v4,{KEY} --domain example.com --repo example.com/myop --provider kubeconfig"),
                    ))
            }
            Subcommand::CreateApi => Usage::new("Make the new controller reconcile every member cluster.")
                .with_examples(example(
                    "Add an API and its controller",
                    "create api --group ship --version v1 --kind Frigate --resource --controller",
                )),
            Subcommand::CreateWebhook => {
                Usage::new("Add a webhook, which the operator serves once for all clusters.").with_examples(example(
                    "Add a validating webhook",
                    "create webhook --group ship --version v1 --kind Frigate --programmatic-validation",
                ))
            }
            Subcommand::Edit => {
                Usage::new("Convert a go/v4 project and its controllers to many clusters, or change its provider.")
                    .with_flag(provider(". By default the project keeps its own, or gets kubeconfig"))
                    .with_flag(Flag::new("force", "Change the provider even if that loses your edits to its code"))
                    .with_examples(
                        example("Convert this project", &format!("edit --plugins {KEY}"))
                            + "\n"
                            + &example("Change its provider", &format!("edit --plugins {KEY} --provider file")),
                    )
            }
            _ => Usage::default(),
        })
    }

    fn files(&self) -> Result<Vec<String>> {
        Ok(["PROJECT", "**/go.mod", "**/*.go", "!bin/**", "!vendor/**", "!**/testdata/**"]
            .map(Into::into)
            .into())
    }

    fn scaffold(&self, request: &Request) -> Result<Response> {
        let subcommand = request.subcommand();
        let scope = match (subcommand, request.flag("kind")) {
            (Subcommand::Init | Subcommand::Edit, _) => Scope::All,
            (Subcommand::CreateApi, Some(kind)) if request.switch("controller") != Some(false) => {
                Scope::New {
                    kind,
                    group: request.flag("group").unwrap_or_default(),
                    controller: request.flag("controller-name").filter(|name| !name.is_empty()),
                }
            }
            (Subcommand::CreateApi, None) => Scope::All,
            _ => Scope::None,
        };
        // Under `create`, these flags are another plugin's.
        let is_own = matches!(subcommand, Subcommand::Init | Subcommand::Edit);
        let wanted =
            request.flag("provider").filter(|_| is_own).map(Provider::named).transpose()?;
        let force = is_own && request.switch("force") == Some(true);

        let mut response = Conversion::run(request, scope, wanted, force)?;
        if subcommand == Subcommand::CreateWebhook {
            response.notes.push(
                "The operator serves this webhook. Each member cluster that should call it needs its own \
                 webhook configuration, with a URL that reaches the operator."
                    .into(),
            );
        }
        response.notes.extend(next_steps(request, &response));
        Ok(response)
    }
}

/// Kubebuilder saves `PROJECT` after a plugin has run, and tidies `go.mod` after all but `edit`.
fn next_steps(request: &Request, response: &Response) -> Option<String> {
    // The request's own layout has this plugin whether or not the file does.
    let saved = request.file("PROJECT").filter(|_| request.subcommand() != Subcommand::Init);
    let saved = saved.and_then(|text| Project::parse(text).ok());
    let is_ours = |key: &String| key.split('/').next() == KEY.split('/').next();
    let mut steps = Vec::new();
    if saved.is_some_and(|project| !project.layout.iter().any(is_ours)) {
        steps.push(format!(
            "Add this line at the end of `layout` in PROJECT, which a plugin can't change. Until then,\n\
             `create api` makes controllers for the operator's own cluster alone.\n\n- {KEY}\n"
        ));
    }
    if request.subcommand() == Subcommand::Edit {
        steps.push(match response.files.is_empty() {
            true => "The code is converted already, so nothing was changed.".into(),
            false => "Now run:\n\ngo mod tidy\nmake manifests\n".into(),
        });
    }
    (!steps.is_empty()).then(|| steps.join("\n"))
}
