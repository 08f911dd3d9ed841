//! An operator with two controllers, each of which runs once for every `ProviderConfig`.

mod blocks;
mod node_labels;
mod pod_cidr;

use std::io::{IsTerminal, Write};
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use plugin_core::{Error, Result};
use plugin_registry::{Chain, Link};
use plugin_tenancy::kube::CustomResourceExt;
use plugin_tenancy::{Controller, Identity, Manager, ProviderConfig};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

plugin_registry::builtin!(node_labels::NodeLabels as Controller, pod_cidr::PodCidr as Controller);

/// Labels each tenant's Nodes, and gives them pod CIDRs from its ranges.
#[derive(Parser)]
#[command(version)]
enum Cli {
    /// Print the ProviderConfig CRD
    Crd,
    /// Run against the current kubeconfig, until SIGTERM
    Run(Run),
}

#[derive(clap::Args)]
struct Run {
    #[command(flatten)]
    masks: pod_cidr::Masks,
    /// Write as the user `tenant-operator:tenant`, whom deploy/policy.yaml holds to the tenant's Nodes
    #[arg(long)]
    impersonate: bool,
    /// Run the controllers only while holding the Lease `tenant-operator`
    #[arg(long)]
    leader_elect: bool,
    /// Serve only the tenants that --selector matches, under the Lease `tenant-operator-NAME`
    #[arg(long, value_name = "NAME", requires_all = ["selector", "leader_elect"])]
    shard: Option<String>,
    /// The labels of this shard's tenants, as in `shard=a`
    #[arg(long, requires = "shard")]
    selector: Option<String>,
    /// How long other replicas wait for a silent leader
    #[arg(long, value_name = "SECONDS", default_value_t = 15, requires = "leader_elect")]
    lease_duration: u64,
    /// Serve /healthz, /readyz and /metrics here, as in 127.0.0.1:8080
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// What to log, as in `info,tenant_operator=debug`
    #[arg(long, value_name = "FILTER", default_value = "info,kube_runtime=warn")]
    log: Targets,
}

fn main() -> ExitCode {
    let done = match Cli::parse() {
        Cli::Crd => print_crd(),
        Cli::Run(flags) => run(flags),
    };
    done.inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn print_crd() -> Result<()> {
    let yaml = serde_saphyr::to_string(&ProviderConfig::crd()).map_err(Error::wrap)?;
    Ok(std::io::stdout().write_all(yaml.as_bytes())?)
}

fn run(flags: Run) -> Result<()> {
    let has_colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(has_colour);
    // The spans that name the tenant are at this level, so no filter hides them.
    let filter = flags.log.default_level().unwrap_or(LevelFilter::ERROR);
    tracing_subscriber::registry().with(log).with(flags.log.with_default(filter)).init();

    let pod_cidr = "pod-cidr".parse::<Link>()?.with_config(&flags.masks)?;
    let mut manager = Manager::new("tenant-operator")
        .controllers(Chain::ordered(["node-labels".parse()?, pod_cidr]))
        .lease_duration(Duration::from_secs(flags.lease_duration));
    if flags.impersonate {
        manager = manager.impersonate(|tenant| {
            Identity::user("tenant-operator:tenant").with_extra("tenant", tenant)
        });
    }
    if flags.leader_elect {
        manager = manager.leader_election();
    }
    if let Some((name, selector)) = flags.shard.zip(flags.selector) {
        manager = manager.shard(name, selector);
    }
    if let Some(address) = flags.listen {
        manager = manager.listen(address);
    }
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(manager.run());
    // Dropping the runtime would wait for a controller that blocks its thread.
    runtime.shutdown_background();
    result
}

/// Whether a write failed because its Node has changed, of which the view will tell.
fn is_outdated(error: &Error) -> bool {
    use plugin_tenancy::code::{CONFLICT, FOREIGN, NOT_FOUND};
    matches!(error.code(), Some(CONFLICT | FOREIGN | NOT_FOUND))
}
