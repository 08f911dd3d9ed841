//! Moving tenants between two shards.

use e2e::eventually;
use e2e::tenancy::{Cluster, Operator};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use crate::{Admin, PROGRAM};

const TENANTS: usize = 10;
const ROUNDS: usize = 10;
const CONTROLLERS: [&str; 2] = ["node-labels", "pod-cidr"];

/// From when to when a process has run one controller of a tenant, by its own log.
fn runs(
    operator: &Operator,
    tenant: usize,
    controller: &str,
) -> Vec<(Timestamp, Option<Timestamp>)> {
    let mut runs = Vec::new();
    for (_, line) in operator
        .lines(&format!("\"t{tenant}\"}}:controller{{controller=\"example.com/{controller}\""))
    {
        let at = line.split(' ').next().unwrap().parse().unwrap();
        assert!(!line.ends_with("cleaning up"), "{line}");
        if line.ends_with("leader: starting") {
            runs.push((at, None));
        } else if line.ends_with("leader: stopped") || line.contains("leader: failed") {
            runs.last_mut().unwrap().1 = Some(at);
        }
    }
    runs
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn no_tenant_is_served_twice_in_a_hundred_moves_with_kills() {
    let cluster = Cluster::as_shipped(PROGRAM);
    let start = |shard: usize| {
        cluster.operator(&format!("--impersonate --leader-elect --lease-duration 6 --shard s{shard} --selector shard={shard}"))
    };
    let shard_of = |tenant: usize, round: usize| (tenant + round) % 2;
    let (mut shards, mut killed) = ([start(0), start(1)], Vec::new());
    for tenant in 0..TENANTS {
        cluster.add_tenant(&format!("t{tenant}"), "10.4.0.0/16");
        cluster.add_node(&format!("n{tenant}"), Some(&format!("t{tenant}")));
    }
    for round in 0..=ROUNDS {
        // In every third round a shard dies halfway through the moves.
        let (victim, mut died) = ((round % 3 == 2).then_some(round % 2), Timestamp::MAX);
        for tenant in 0..TENANTS {
            let labels = json!({"shard": shard_of(tenant, round).to_string()});
            cluster.patch_tenant(&format!("t{tenant}"), json!({"metadata": {"labels": labels}}));
            if let Some(victim) = victim.filter(|_| tenant == TENANTS / 2) {
                shards[victim].kill();
                died = Timestamp::now();
            }
        }
        let is_served = |shards: &[Operator; 2], tenant| {
            let shard = &shards[shard_of(tenant, round)];
            CONTROLLERS
                .iter()
                .all(|it| runs(shard, tenant, it).last().is_some_and(|(_, end)| end.is_none()))
        };
        if let Some(victim) = victim {
            // Once it is replaced at once, and twice the other shard has to see its Lease run out.
            for tenant in (0..TENANTS).filter(|it| round != 5 && shard_of(*it, round) != victim) {
                eventually("the other shard takes over", || is_served(&shards, tenant));
            }
            killed.push((std::mem::replace(&mut shards[victim], start(victim)), died));
        }
        (0..TENANTS)
            .for_each(|tenant| eventually("its shard serves it", || is_served(&shards, tenant)));
    }
    for tenant in 0..TENANTS {
        cluster.awaits_reason(&format!("t{tenant}"), "Running");
        cluster.awaits_node(&format!("n{tenant}"));
    }

    killed.extend(shards.map(|shard| (shard, Timestamp::MAX)));
    for tenant in 0..TENANTS {
        let mut all = Vec::new();
        for (process, (operator, died)) in killed.iter().enumerate() {
            let runs = CONTROLLERS.iter().flat_map(|controller| runs(operator, tenant, controller));
            all.extend(runs.map(|(start, end)| (process, start, end.unwrap_or(*died))));
        }
        assert!(all.len() >= CONTROLLERS.len() * (ROUNDS + 1));
        for (one, other) in all.iter().flat_map(|one| all.iter().map(move |other| (one, other))) {
            assert!(
                one.0 == other.0 || one.2 <= other.1 || other.2 <= one.1,
                "t{tenant}: {one:?} and {other:?}"
            );
        }
    }
}
