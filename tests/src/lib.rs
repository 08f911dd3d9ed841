//! What the end-to-end tests share: the built programs, a scratch folder, and a way to run things.

mod apiserver;
mod built;
mod oci;
mod publish;
mod run;
mod sandbox;
mod server;
mod socks;
pub mod tenancy;

pub use crate::apiserver::{ApiServer, sum_of_samples, tls_provider};
pub use crate::built::{
    binary, build_aborting_library, cargo, cargo_for_wasi, example, library, module, root, target,
};
pub use crate::oci::{Auth, OciRegistry};
pub use crate::publish::{Item, gzip, tar};
pub use crate::run::{Ran, Run, eventually, is_running, signal};
pub use crate::sandbox::Sandbox;
pub use crate::sandbox::sha256;
pub use crate::server::{Answer, Server};
pub use crate::socks::Socks;

/// The code in the guides is compiled and run.
#[cfg(doctest)]
mod guides {
    #[doc = include_str!("../../docs/guides/two-way.md")]
    struct TwoWay;

    #[doc = include_str!("../../docs/guides/hosts.md")]
    struct Hosts;

    #[doc = include_str!("../../docs/guides/sandbox.md")]
    struct Sandbox;

    #[doc = include_str!("../../docs/guides/schemas.md")]
    struct Schemas;
}
