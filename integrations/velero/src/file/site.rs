//! The places in a document where Velero's init containers can be.

use plugin_core::{Error, Result};
use serde_json::Value;

use super::chart;
use crate::cluster::{items, text};
use crate::deployment::{Deployment, POD};
use crate::yaml::{self, Step};

pub(super) struct Site {
    /// What `--deployment` calls it.
    pub(super) name: String,
    /// The way from the document's top to the Deployment, or to the chart's values.
    path: Vec<Step>,
    content: Content,
}

enum Content {
    Deployment(Deployment),
    /// `more` names the field that brings in further values, if that is set.
    Values {
        values: Value,
        more: Option<&'static str>,
    },
}

fn steps(pointer: &str) -> impl Iterator<Item = Step> {
    pointer
        .split('/')
        .skip(1)
        .map(|word| word.parse().map_or_else(|_| Step::Key(word.into()), Step::Index))
}

/// The sites of one document. Its other objects are added to `objects`. Only a document that `is_alone` in its
/// file can be bare values.
pub(super) fn find(
    document: &Value,
    is_alone: bool,
    objects: &mut Vec<Value>,
) -> Result<Vec<Site>> {
    if document.get("apiVersion").is_none() || document.get("kind").is_none() {
        let is_values = chart::are_values(document)
            || chart::are_values(&document["velero"])
            || is_alone && document.is_null();
        return Ok(Vec::from_iter(
            is_values.then(|| Site::of_values("velero", Vec::new(), document.clone(), None)),
        ));
    }
    let listed = items(document, "/items")
        .iter()
        .enumerate()
        .map(|(at, item)| (format!("/items/{at}"), item));
    let mut sites = Vec::new();
    for (pointer, object) in listed.chain([(String::new(), document)]) {
        let (name, at) = (text(object, "/metadata/name"), |rest: &str| {
            steps(&format!("{pointer}{rest}")).collect::<Vec<_>>()
        });
        let is_velero = |chart: &str, values: &Value| {
            chart.rsplit(['/', '-']).next() == Some("velero") || chart::has_plugins(values)
        };
        match (
            text(object, "/kind"),
            text(object, "/apiVersion").split('/').next().unwrap_or_default(),
        ) {
            ("Deployment", _) if Deployment(object.clone()).has_server() => {
                sites.push(Site {
                    name: name.into(),
                    path: at(""),
                    content: Content::Deployment(Deployment(object.clone())),
                });
            }
            ("HelmRelease", "helm.toolkit.fluxcd.io") => {
                let (spec, charts) = (
                    &object["spec"],
                    ["/spec/chart/spec/chart", "/spec/chartRef/name", "/metadata/name"],
                );
                let chart = charts
                    .iter()
                    .map(|it| text(object, it))
                    .find(|it| !it.is_empty())
                    .unwrap_or_default();
                let more = spec.get("valuesFrom").map(|_| "valuesFrom");
                sites.extend(is_velero(chart, &spec["values"]).then(|| {
                    Site::of_values(name, at("/spec/values"), spec["values"].clone(), more)
                }));
            }
            ("Application", "argoproj.io") => {
                let several = (0..items(object, "/spec/sources").len())
                    .map(|at| format!("/spec/sources/{at}"));
                // Argo CD ignores `source` if there are `sources`, and `values` if there is a `valuesObject`.
                for place in several
                    .chain(items(object, "/spec/sources").is_empty().then(|| "/spec/source".into()))
                {
                    let source = object.pointer(&place).unwrap_or(&Value::Null);
                    let helm = &source["helm"];
                    let (path, values) = match helm["values"]
                        .as_str()
                        .filter(|it| !it.trim().is_empty() && helm["valuesObject"].is_null())
                    {
                        Some(text) => (
                            [at(&format!("{place}/helm/values")), vec![Step::Inside]].concat(),
                            yaml::value(text).map_err(|error| {
                                error.at(format_args!("in the `values` of `{name}`"))
                            })?,
                        ),
                        None => (
                            at(&format!("{place}/helm/valuesObject")),
                            helm["valuesObject"].clone(),
                        ),
                    };
                    let chart = source["chart"]
                        .as_str()
                        .or(source["path"].as_str().filter(|_| !helm.is_null()))
                        .unwrap_or_default();
                    let more = helm.get("valueFiles").map(|_| "valueFiles");
                    sites.extend(
                        is_velero(chart, &values)
                            .then(|| Site::of_values(name, path, values, more)),
                    );
                }
            }
            (_, "velero.io") => objects.push(object.clone()),
            _ => {}
        }
    }
    Ok(sites)
}

impl Site {
    /// A chart that depends on Velero's has that one's values under `velero`.
    fn of_values(
        name: &str,
        mut path: Vec<Step>,
        mut values: Value,
        more: Option<&'static str>,
    ) -> Self {
        if chart::are_values(&values["velero"]) {
            path.push(Step::Key("velero".into()));
            values = values["velero"].take();
        }
        Self { name: name.into(), path, content: Content::Values { values, more } }
    }

    /// The Deployment. `objects` are left with those of its namespace, and gain those that its chart would make.
    pub(super) fn deployment(&self, objects: &mut Vec<Value>) -> Result<Deployment> {
        let deployment = match &self.content {
            Content::Deployment(deployment) => deployment.clone(),
            Content::Values { values, .. } => {
                objects.extend(chart::locations(values));
                chart::deployment(&self.name, values)?
            }
        };
        let own = text(&deployment.0, "/metadata/namespace");
        objects.retain(|object| {
            own.is_empty() || ["", own].contains(&text(object, "/metadata/namespace"))
        });
        let is_container = |it: &Value| it["name"].is_string() && it["image"].is_string();
        match deployment.0.pointer(&format!("{POD}/initContainers")).unwrap_or(&Value::Null) {
            Value::Null => Ok(deployment),
            Value::Array(containers) if containers.iter().all(is_container) => Ok(deployment),
            _ => Err(Error::new(
                "`initContainers` is not a list of containers that each have a `name` and an `image`; correct it",
            )),
        }
    }

    /// The way to what is at this JSON pointer in the Deployment.
    pub(super) fn path_to(&self, pointer: &str) -> Vec<Step> {
        let mut path = self.path.clone();
        match &self.content {
            Content::Deployment(_) => path.extend(steps(pointer)),
            Content::Values { values, .. } => {
                let mut rest = steps(pointer.strip_prefix(POD).unwrap_or(pointer));
                path.extend(rest.next());
                path.extend(
                    values["initContainers"]
                        .as_str()
                        .filter(|it| !it.is_empty())
                        .map(|_| Step::Inside),
                );
                path.extend(rest);
            }
        }
        path
    }

    /// Helm does not merge lists.
    pub(super) fn warning(&self) -> Option<String> {
        let Content::Values { values, more: Some(field) } = &self.content else { return None };
        values["initContainers"]
            .is_null()
            .then(|| format!("this list of init containers replaces any that `{field}` brings in"))
    }
}
