//! Telling the supervisor which tenants there are, and which were deleted with no manager there to see it.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, FuturesUnordered};
use futures_util::{Stream, StreamExt};
use kube::api::DynamicObject;
use kube::runtime::watcher::Event;
use kube::{Api, ResourceExt};

use super::records::Records;
use crate::json::{self, RawJson};
use crate::lifecycle::{Effects, Reason, Supervisor};
use crate::replica::Replica;
use crate::view::{notifying, watch};

/// How often the records are searched for deleted tenants. The first search finds nearly all. The later
/// ones are for a tenant that was deleted on its way from one shard to another.
const SEARCH_INTERVAL: Duration = Duration::from_secs(300);

/// Tenants are read untyped, so that one with a malformed spec fails alone. Each shard watches all of
/// them, since a watch with a selector could not tell a move from a deletion.
pub(super) async fn follow(
    replica: &Replica,
    records: &Records,
    supervisor: &mut Supervisor<impl Effects<Object = RawJson>>,
) -> ! {
    let Replica { client, metrics, settings, .. } = replica;
    let (subject, recovered) =
        (|| (String::new(), "watch the tenants".into()), Arc::clone(metrics));
    let client =
        notifying(client.clone(), move || recovered.failures_of_process.succeeded(&subject()));
    let api = Api::<DynamicObject>::all_with(client, &settings.resource);
    let mut events = pin!(watch(api, settings.resource.plural.clone(), Arc::clone(metrics)));
    let mut recorded = pin!(recorded(records, settings.timing.until_healthy()));
    let (mut existing, mut unlisted, mut has_listed) = (HashSet::new(), HashSet::new(), false);
    let mut orphans = FuturesUnordered::new();
    loop {
        let event = tokio::select! {
            () = supervisor.remove_finished() => continue,
            Some(event) = events.next() => event,
            Some(names) = recorded.next(), if has_listed => {
                let missing = names.into_iter().filter(|name| !existing.contains(name));
                orphans.extend(missing.map(|name| records.orphan(name)));
                continue;
            }
            Some(orphan) = orphans.next() => {
                match orphan {
                    Ok(orphan) => orphan.into_iter().for_each(|orphan| supervisor.adopt(orphan)),
                    Err(error) => tracing::warn!("{}", json::message(&format!("{error:#}"))),
                }
                continue;
            }
        };
        match event {
            Ok(Event::Init) => unlisted.extend(existing.iter().cloned()),
            Ok(Event::InitApply(object) | Event::Apply(object)) => {
                let name = object.name_any();
                supervisor.see(&name, Some(Arc::new(json::snapshot(object, settings))));
                unlisted.remove(&name);
                existing.insert(name);
            }
            Ok(Event::InitDone) => {
                for name in std::mem::take(&mut unlisted) {
                    supervisor.see(&name, None);
                    existing.remove(&name);
                }
                has_listed = true;
                metrics.set_ready(true);
            }
            Ok(Event::Delete(object)) => {
                supervisor.see(&object.name_any(), None);
                existing.remove(&object.name_any());
            }
            Err(error) => {
                metrics.failures_of_process.failed(
                    subject(),
                    Reason::WatchFailed,
                    format!("{error:#}"),
                );
                replica.ask_for_crd(&error);
            }
        }
    }
}

/// The names of the tenants that have a record: at once, and then at every interval.
fn recorded(records: &Records, retry: Duration) -> impl Stream<Item = Vec<String>> {
    stream::unfold(Duration::ZERO, move |wait| async move {
        tokio::time::sleep(wait).await;
        Some(match records.tenants().await {
            Ok(names) => (names, SEARCH_INTERVAL),
            Err(error) => {
                tracing::warn!("{}; trying again", json::message(&format!("{error:#}")));
                (Vec::new(), retry)
            }
        })
    })
}
