//! A controller that needs all of a tenant's objects at once, and so reads its view itself.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use ipnet::IpNet;
use plugin_core::{Configure, Context, Error, Result};
use plugin_tenancy::k8s_openapi::api::core::v1::Node;
use plugin_tenancy::kube::ResourceExt;
use plugin_tenancy::{Controller, ProviderConfig, Tenant, View, code};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::blocks::Pool;

#[derive(Clone, Copy, Serialize, Deserialize, clap::Args)]
pub(crate) struct Masks {
    /// The prefix length of a Node's IPv4 block
    #[arg(long, value_name = "BITS", default_value_t = 24, value_parser = clap::value_parser!(u8).range(1..=32))]
    node_mask: u8,
    /// The prefix length of a Node's IPv6 block
    #[arg(long, value_name = "BITS", default_value_t = 64, value_parser = clap::value_parser!(u8).range(1..=128))]
    node_mask_ipv6: u8,
}

/// Gives each of the tenant's Nodes a block from its `podRanges`, of each family that they have.
///
/// A `podCIDR` can't be changed once it is set, so there is nothing to clean up.
#[derive(plugin_core::Plugin)]
#[plugin(name = "example.com/pod-cidr", configure)]
pub(crate) struct PodCidr(Masks);

impl Configure for PodCidr {
    type Config = Masks;

    fn configure(masks: Masks, _: &Context) -> Result<Self> {
        Ok(Self(masks))
    }
}

impl Controller for PodCidr {
    async fn run(&self, tenant: &Tenant) -> Result<()> {
        let pools = pools(&tenant.config()?, self.0)?;
        let mut nodes = tenant.view::<Node>().open().await?;
        let mut allocator = Allocator { tenant, pools, promised: HashMap::new(), is_short: false };
        allocator.recall(&nodes).await?;
        loop {
            let must_retry =
                tenant.observe("the pod CIDRs", allocator.assign(&nodes)).await.is_err();
            let change = match must_retry {
                true => tokio::time::timeout(Duration::from_secs(5), nodes.next()).await.ok(),
                false => Some(nodes.next().await),
            };
            if matches!(change, Some(None)) {
                return Ok(());
            }
            // One pass serves all the changes that are waiting.
            while nodes.next().now_or_never().flatten().is_some() {}
        }
    }
}

fn pools(config: &ProviderConfig, masks: Masks) -> Result<Vec<Pool>> {
    let (mut v4, mut v6) = (Vec::new(), Vec::new());
    for range in &config.spec.network_config.subnet_info.pod_ranges {
        for text in
            [&range.cidr, &range.ipv6_cidr].into_iter().flatten().filter(|text| !text.is_empty())
        {
            let name = &range.name;
            let bad = |_| {
                Error::new(format!("the pod range `{name}` has {text:?}; write it as 10.0.0.0/16"))
            };
            match text.trim().parse().map_err(bad)? {
                net @ IpNet::V4(_) => v4.push(net),
                net @ IpNet::V6(_) => v6.push(net),
            }
        }
    }
    let families = [(v4, masks.node_mask), (v6, masks.node_mask_ipv6)];
    let pool = |(ranges, mask)| {
        let small =
            |range| format!("the pod range {range} is smaller than a Node's /{mask}; widen it");
        Pool::new(ranges, mask).map_err(|range| Error::new(small(range)))
    };
    families.into_iter().filter(|(ranges, _)| !ranges.is_empty()).map(pool).collect()
}

fn blocks_of(node: &Node) -> Vec<IpNet> {
    let texts = node.spec.iter().flat_map(|spec| spec.pod_cidrs.iter().flatten());
    texts.filter_map(|text| Some(text.parse::<IpNet>().ok()?.trunc())).collect()
}

/// The name and UID of each Node that has no block. A pass outlasts many versions of a Node, and holding the
/// Nodes themselves would keep the old ones in memory.
fn waiting(nodes: &[Arc<Node>]) -> Vec<(String, Option<String>)> {
    let waiting = nodes.iter().filter(|node| blocks_of(node).is_empty());
    waiting.map(|node| (node.name_any(), node.uid())).collect()
}

struct Allocator<'a> {
    tenant: &'a Tenant,
    pools: Vec<Pool>,
    /// By Node UID, the blocks that the view does not show yet. A write that failed may have been made
    /// all the same, so they stay that Node's.
    promised: HashMap<Option<String>, Promise>,
    is_short: bool,
}

struct Promise {
    blocks: Vec<IpNet>,
    /// Whether the API server is known to have them.
    is_kept: bool,
}

impl Allocator<'_> {
    /// The view may not have the last writes of this controller's previous run yet.
    async fn recall(&mut self, nodes: &View<Node>) -> Result<()> {
        let waiting = waiting(&nodes.list());
        for (name, uid) in waiting.into_iter().take_while(|_| !self.tenant.is_cancelled()) {
            let blocks = match self.tenant.client().get::<Node>(&name).await {
                Err(error) if error.code() == Some(code::NOT_FOUND) => continue,
                node => blocks_of(&node?),
            };
            if !blocks.is_empty() {
                self.promised.insert(uid, Promise { blocks, is_kept: true });
            }
        }
        Ok(())
    }

    /// Serves each Node that has no block. After an error, one must be tried again.
    async fn assign(&mut self, nodes: &View<Node>) -> Result<()> {
        let (all, mut outcome, mut is_short) = (nodes.list(), Ok(()), false);
        let waiting = waiting(&all);
        let mut taken: BTreeSet<_> = all.into_iter().flat_map(|node| blocks_of(&node)).collect();
        self.promised.retain(|uid, _| waiting.iter().any(|(_, other)| other == uid));
        taken.extend(self.promised.values().flat_map(|promise| &promise.blocks));
        for (name, uid) in waiting.iter().take_while(|_| !self.tenant.is_cancelled()) {
            if !self.promised.contains_key(uid) {
                let blocks: Option<Vec<_>> =
                    self.pools.iter_mut().map(|pool| pool.take(&taken)).collect();
                let Some(blocks) = blocks.filter(|blocks| !blocks.is_empty()) else {
                    is_short = true;
                    continue;
                };
                taken.extend(&blocks);
                self.promised.insert(uid.clone(), Promise { blocks, is_kept: false });
            }
            let Some(promise) = self.promised.get_mut(uid).filter(|it| !it.is_kept) else {
                continue;
            };
            let texts: Vec<_> = promise.blocks.iter().map(IpNet::to_string).collect();
            let patch = json!({"spec": {"podCIDR": texts[0], "podCIDRs": texts}});
            // The labeller may have written since the list was taken.
            let node = nodes.get(name).filter(|now| now.metadata.uid == *uid);
            let Some(node) = node else { continue };
            match self.tenant.client().patch(&*node, patch).await {
                Ok(_) => promise.is_kept = true,
                Err(error) if crate::is_outdated(&error) => {}
                Err(error) => {
                    tracing::warn!("{error:#}");
                    outcome = Err(error);
                }
            }
        }
        if !std::mem::replace(&mut self.is_short, is_short) && is_short {
            let message = "a Node has no podCIDR, since no block is free; add to podRanges";
            self.tenant.warn("NoFreeBlock", message).await;
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use plugin_tenancy::k8s_openapi::api::events::v1::Event;
    use plugin_tenancy::testing::{Cluster, TestTenant, object};
    use plugin_tenancy::{CancelReason, PodRange};

    use super::*;

    const CONTROLLER: PodCidr = PodCidr(Masks { node_mask: 24, node_mask_ipv6: 64 });

    fn tenant(cluster: &Cluster, cidr: &str) -> TestTenant {
        let (mut config, mut range) =
            (ProviderConfig::new("blue", Default::default()), PodRange::default());
        range.cidr = Some(cidr.into());
        config.spec.network_config.subnet_info.pod_ranges.push(range);
        cluster.tenant(&config)
    }

    fn blocks(cluster: &Cluster) -> Vec<String> {
        cluster.list::<Node>().iter().flat_map(blocks_of).map(|block| block.to_string()).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn a_node_waits_for_a_block_until_one_is_freed() {
        let cluster = Cluster::new();
        let blue = tenant(&cluster, "10.0.0.0/23");
        ["a", "b", "c"].iter().for_each(|name| _ = blue.add(&object::<Node>(name)));
        let running = blue.run(CONTROLLER);
        cluster.until(|| !cluster.list::<Event>().is_empty()).await;
        assert_eq!(cluster.list::<Event>()[0].reason.as_deref(), Some("NoFreeBlock"));
        assert_eq!(blocks(&cluster), ["10.0.0.0/24", "10.0.1.0/24"]);
        cluster.delete::<Node>("a");
        cluster.until(|| blocks(&cluster) == ["10.0.1.0/24", "10.0.0.0/24"]).await;
        running.cancel(CancelReason::Shutdown).await.unwrap();
    }

    #[tokio::test(start_paused = true)]
    async fn a_block_whose_write_failed_goes_to_no_other_node() {
        let cluster = Cluster::new();
        let blue = tenant(&cluster, "10.0.0.0/16");
        ["a", "b"].iter().for_each(|name| _ = blue.add(&object::<Node>(name)));
        cluster.fail_next::<Node>("patch", 504);
        let _running = blue.run(CONTROLLER);
        cluster.until(|| blocks(&cluster) == ["10.0.0.0/24", "10.0.1.0/24"]).await;
        assert_eq!(cluster.take_writes(), ["patch nodes a", "patch nodes b", "patch nodes a"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_malformed_range_is_named() {
        let error =
            tenant(&Cluster::new(), "10.0.0.0/33").run(CONTROLLER).finished().await.unwrap_err();
        assert!(error.to_string().contains("\"10.0.0.0/33\""), "{error}");
    }
}
