//! Whatever keeps a program's plugins: its folders, or a `Host` that does the work itself. Each is a [`Backend`].
//! With the `install` feature, another one wraps it, and knows which files are installed packages.

mod folders;
mod host;
mod interface;
#[cfg(feature = "install")]
mod packages;

use plugin_core::{Error, Result};

use self::folders::Folders;
pub(crate) use self::folders::with_recorded_interfaces;
use self::host::ThroughHost;
pub(crate) use self::interface::Backend;
use crate::target::Target;

/// It reads nothing until it is asked.
pub(crate) fn open(target: &Target) -> Result<Box<dyn Backend + '_>> {
    let backend: Box<dyn Backend> = match (&target.folders, &target.program.host) {
        (Some(builder), _) => Box::new(Folders::new(target, builder)),
        (None, Some(host)) => Box::new(ThroughHost { target, host: &**host }),
        (None, None) => return Err(Error::new("there is no host")),
    };
    #[cfg(feature = "install")]
    let backend = Box::new(packages::Packages::new(target, backend));
    Ok(backend)
}
