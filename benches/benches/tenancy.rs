//! `tenant-operator` on a real API server: 1,000 tenants of 10 Nodes each, then 1,000 and 10,000 of one.
//!
//! Memory is the resident size, less that of a run which caches the same Nodes for one idle tenant.
//! Latency runs from sending a change until the controller logs it, beside a plain watch of the same.

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};
use std::{fs, thread};

use e2e::tenancy::{Cluster, Operator, TENANTS};
use e2e::{Run, cargo, target};
use serde_json::{Value, json};

const PROBES: usize = 200;

struct Figures {
    until_running: Duration,
    until_served: Duration,
    cpu: f64,
    kib: f64,
    manager_writes: f64,
    controller_writes: f64,
    watches: f64,
    latency: [Duration; 2],
    plain_latency: [Duration; 2],
    /// From the leader's death until the standby leads, and until it runs all controllers.
    takeover: [Duration; 2],
}

fn main() {
    cargo().args(["build", "--locked", "--release", "-p", "tenant-operator"]).run().ok();
    println!(
        "| tenants | Nodes each | all running | all Nodes served | CPU | memory a tenant | writes a tenant: manager, controllers | watches | latency: median, 99% | plain watch | takeover: leads, all running |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|---|");
    let cpu = [(1000, 10), (1000, 1), (10_000, 1)].map(|(tenants, nodes)| {
        let it = measure(tenants, nodes);
        let pair = |[first, second]: [Duration; 2]| format!("{first:.1?}, {second:.1?}");
        println!(
            "| {tenants} | {nodes} | {:.1?} | {:.1?} | {:.2} s | {:.0} KiB | {:.1}, {:.1} | {} | {} | {} | {} |",
            it.until_running, it.until_served, it.cpu, it.kib, it.manager_writes, it.controller_writes,
            it.watches, pair(it.latency), pair(it.plain_latency), pair(it.takeover),
        );
        it.cpu
    });
    println!("10 times the tenants took {:.1} times the CPU", cpu[2] / cpu[1]);
}

fn measure(tenants: usize, nodes: usize) -> Figures {
    let cluster = Cluster::as_shipped(target().join("release/tenant-operator"));
    let flags = "--impersonate --leader-elect --log warn,plugin_tenancy=info,tenant_operator=debug";
    each(tenants * nodes, |at| {
        cluster.add_node(&format!("n{at}"), Some(&format!("t{}", at / nodes)))
    });
    cluster.add_tenant("idle", "10.0.0.0/20");
    let ready = |operator: &Operator| operator.metric(&["tenancy_tenant_ready"]) as usize;
    let cache_alone = {
        let mut operator = cluster.operator(flags);
        until(|| ready(&operator) == 1);
        settle(&operator);
        let kib = resident_kib(&operator);
        operator.terminate();
        kib
    };
    each(tenants, |at| {
        drop(
            cluster.add_tenant(
                &format!("t{at}"),
                &format!("10.{}.{}.0/20", at / 16 % 256, at % 16 * 16),
            ),
        )
    });

    let watches = || {
        let of = |resource| cluster.metric(&["apiserver_longrunning_requests", resource, "WATCH"]);
        of("\"nodes\"") + of("\"providerconfigs\"")
    };
    let (watches_before, started) = (watches(), Instant::now());
    let all_running = |operator: &Operator| {
        until(|| operator.lines(": starting").len() >= 2 * (tenants + 1));
        operator.lines(": starting").last().unwrap().0
    };
    let mut operator = cluster.operator(flags);
    let until_running = all_running(&operator) - started;
    settle(&operator);
    let until_served = operator.lines("reconciling").last().unwrap().0 - started;
    let (cpu, kib) = (cpu_seconds(&operator), resident_kib(&operator) - cache_alone);
    let is_served = |node: &Value| {
        node["spec"]["podCIDR"].is_string()
            && node["metadata"]["labels"].as_object().unwrap().len() == 3
    };
    assert!(cluster.get("/api/v1/nodes")["items"].as_array().unwrap().iter().all(is_served));
    let is_ready = |tenant: &Value| tenant["status"]["conditions"][0]["status"] == "True";
    assert!(cluster.get(TENANTS)["items"].as_array().unwrap().iter().all(is_ready));

    let [manager_writes, controller_writes] = ["manager", "controllers"]
        .map(|by| operator.metric(&["tenancy_writes_total", by]) / tenants as f64);
    let watches = watches() - watches_before;
    let (latency, plain_latency) = latencies(&cluster, &operator);

    let standby = cluster.operator(flags);
    until(|| standby.endpoint("/readyz").0 == 200);
    operator.kill();
    let died = Instant::now();
    let running = all_running(&standby);
    let takeover = [standby.lines("leading")[0].0 - died, running - died];
    Figures {
        takeover,
        until_running,
        until_served,
        cpu,
        kib: kib / tenants as f64,
        manager_writes,
        controller_writes,
        watches,
        latency,
        plain_latency,
    }
}

fn latencies(cluster: &Cluster, operator: &Operator) -> ([Duration; 2], [Duration; 2]) {
    let version = cluster.get("/api/v1/nodes?limit=1")["metadata"]["resourceVersion"].take();
    let path = format!("/api/v1/nodes?watch=1&resourceVersion={}", version.as_str().unwrap());
    let watch = BufReader::new(cluster.open("GET", &path, &Value::Null).into_body().into_reader());
    let plain =
        thread::spawn(|| watch.lines().take(PROBES).map(|_| Instant::now()).collect::<Vec<_>>());
    let earlier = operator.lines("reconciling").len();
    let probe = |at| {
        thread::sleep(Duration::from_millis(25));
        let sent = Instant::now();
        cluster.must(
            "PATCH",
            &format!("/api/v1/nodes/n{}", at * 5),
            json!({"metadata": {"annotations": {"probe": ""}}}),
        );
        sent
    };
    let sent: Vec<_> = (0..PROBES).map(probe).collect();
    until(|| operator.lines("reconciling").len() == earlier + PROBES);
    let quantiles = |seen: Vec<Instant>| {
        let mut delays: Vec<_> = seen.iter().zip(&sent).map(|(seen, sent)| *seen - *sent).collect();
        delays.sort();
        [delays[PROBES / 2], delays[PROBES * 99 / 100 - 1]]
    };
    let logged =
        operator.lines("reconciling").into_iter().skip(earlier).map(|(at, _)| at).collect();
    (quantiles(logged), quantiles(plain.join().unwrap()))
}

fn each(count: usize, work: impl Fn(usize) + Sync) {
    thread::scope(|scope| {
        for first in 0..8 {
            let work = &work;
            scope.spawn(move || (first..count).step_by(8).for_each(work));
        }
    });
}

fn until(mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(600), "the operator is stuck");
        thread::sleep(Duration::from_millis(250));
    }
}

/// Waits until it has used next to no CPU for two seconds.
fn settle(operator: &Operator) {
    until(|| {
        let before = cpu_seconds(operator);
        thread::sleep(Duration::from_secs(2));
        cpu_seconds(operator) - before < 0.015
    });
}

fn cpu_seconds(operator: &Operator) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", operator.pid())).unwrap();
    // User and system time, in the 100 ticks a second that Linux reports.
    let ticks = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
    ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}

fn resident_kib(operator: &Operator) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", operator.pid())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}
