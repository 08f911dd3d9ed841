//! From grants to what a module sees.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use plugin_core_wire::{Failure, Result, code};
use plugin_registry_engine::Places;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use super::files::Files;
use crate::grants::Grants;

/// Where a module finds its own folder.
const DATA: &str = "/data";

/// One folder: where it is, the path that the module has for it, and whether it may be written.
type Mount = (PathBuf, String, bool);

/// By default a context has no files, environment, arguments, input or network.
pub(crate) fn context(
    grants: &Grants,
    places: &Places,
    cache: Option<&Path>,
) -> Result<(WasiP1Ctx, Files)> {
    let (mut wasi, mut mounts) = (WasiCtxBuilder::new(), Vec::new());
    wasi.allow_blocking_current_thread(true);
    for name in &grants.variables {
        if let Ok(value) = env::var(name) {
            wasi.env(name, value);
        }
    }
    let unusable = |folder: &Path, cause: &dyn std::fmt::Display| {
        Failure::coded(
            code::LOAD,
            format_args!("it is granted {}, which can't be opened: {cause}", folder.display()),
        )
    };
    for (folder, _) in &grants.folders {
        mounts.extend(mounts_of(folder, grants).map_err(|error| unusable(folder, &error))?);
    }
    if let Ok(here) = env::current_dir().and_then(fs::canonicalize) {
        mounts.extend(relative_mounts(&here, &mounts, grants));
    }
    if let Some(data) = &places.data {
        let real = fs::create_dir_all(data)
            .and_then(|()| data.canonicalize())
            .map_err(|error| unusable(data, &error))?;
        mounts.push((real, DATA.into(), true));
    }
    let mut files = Files::new(places, cache, grants.folders.iter().map(|(folder, _)| &**folder));
    for (real, seen_as, may_write) in mounts {
        let rights = if may_write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        wasi.preopened_dir(&real, seen_as, rights).map_err(|error| unusable(&real, &error))?;
        files.mount(real);
    }
    Ok((wasi.build_p1(), files))
}

/// A folder is there under the path that it was granted by, and under its real one.
fn mounts_of(folder: &Path, grants: &Grants) -> io::Result<Vec<Mount>> {
    let real = folder.canonicalize()?;
    let mut names = [folder, &real].map(with_slashes).to_vec();
    names.dedup();
    Ok(names.into_iter().map(|name| (real.clone(), name, is_writable(&real, grants))).collect())
}

/// Lets a path start from the host's current folder, `here`: that folder if it is granted, and each granted folder
/// beneath it that gives more.
fn relative_mounts(here: &Path, mounts: &[Mount], grants: &Grants) -> Vec<Mount> {
    let is_granted = mounts.iter().any(|(real, ..)| here.starts_with(real));
    let may_write_here = is_writable(here, grants);
    // A module's C library takes `a` and `/a` for the same path.
    let is_taken = |name: &str| {
        mounts
            .iter()
            .map(|(_, seen_as, _)| &**seen_as)
            .chain([DATA])
            .any(|it| it.trim_start_matches('/') == name)
    };
    let beneath =
        mounts.iter().filter(|(.., may_write)| !is_granted || *may_write && !may_write_here);
    let beneath = beneath.filter_map(|(real, seen_as, may_write)| {
        let name = with_slashes(Path::new(seen_as).strip_prefix(here).ok()?);
        (!name.is_empty() && !is_taken(&name)).then(|| (real.clone(), name, *may_write))
    });
    is_granted
        .then(|| (here.into(), ".".into(), may_write_here))
        .into_iter()
        .chain(beneath)
        .collect()
}

fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

fn is_writable(real: &Path, grants: &Grants) -> bool {
    grants.folders.iter().any(|(folder, may_write)| {
        *may_write && folder.canonicalize().is_ok_and(|it| real.starts_with(it))
    })
}
