//! Paths that stay inside a folder.

use std::fs;
use std::path::{Component, Path, PathBuf};

use plugin_core::Result;

use crate::files::{self, At, invalid};

/// As many links as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// `name` as a path below some folder. As in krew, a leading `/` means that folder.
pub(super) fn below(name: impl AsRef<[u8]>) -> Result<PathBuf> {
    let name = name.as_ref();
    let parts =
        name.split(|byte| b"/\\".contains(byte)).filter(|part| !matches!(*part, b"" | b"."));
    let path: PathBuf = parts.map(files::path_from_bytes).collect::<Result<_>>()?;
    match path.components().all(|part| matches!(part, Component::Normal(_)))
        && !(cfg!(windows) && name.contains(&b':'))
    {
        true => Ok(path),
        false => Err(invalid(format_args!(
            "`{}` leads outside the plugin's folder",
            String::from_utf8_lossy(name)
        ))),
    }
}

/// Makes the folders above `path`, none of which may be a link.
pub(super) fn make_parents(root: &Path, path: &Path) -> Result<()> {
    let mut dir = root.to_owned();
    for part in path.parent().into_iter().flatten() {
        dir.push(part);
        match dir.symlink_metadata() {
            Ok(about) if about.is_dir() => {}
            Ok(_) => {
                return Err(invalid(format_args!(
                    "`{}` is below a link or a file",
                    path.display()
                )));
            }
            Err(_) => files::make_dirs(&dir).at(path)?,
        }
    }
    Ok(())
}

/// Where `path` leads below `root`, link by link; `None` if it ever leaves, or loops. Unlike
/// `canonicalize`, this also judges a link whose target does not exist yet.
pub(super) fn resolve(root: &Path, path: &Path) -> Option<PathBuf> {
    let parts = |path: &Path| {
        path.components().rev().map(|part| PathBuf::from(part.as_os_str())).collect::<Vec<_>>()
    };
    let (mut ahead, mut here, mut links) = (parts(path), PathBuf::new(), 0);
    while let Some(part) = ahead.pop() {
        match part.components().next()? {
            Component::CurDir => {}
            Component::ParentDir => here.pop().then_some(())?,
            Component::Normal(name) => match fs::read_link(root.join(&here).join(name)) {
                Ok(_) if links == MOST_LINKS => return None,
                Ok(target) => {
                    links += 1;
                    ahead.extend(parts(&target));
                }
                Err(error) if error.kind() == std::io::ErrorKind::InvalidFilename => return None,
                Err(_) => here.push(name),
            },
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(here)
}

pub(super) fn check_links(root: &Path) -> Result<()> {
    for link in files::descendants(root)?.iter().filter(|path| path.is_symlink()) {
        let name = link.strip_prefix(root).unwrap_or(link);
        if resolve(root, name).is_none() {
            let target = fs::read_link(link).at(link)?;
            return Err(invalid(format_args!(
                "the link `{}`, to `{}`, loops or leads outside the plugin's folder",
                name.display(),
                target.display()
            )));
        }
    }
    Ok(())
}

/// The file that a manifest's `bin` names, below `root`.
pub(crate) fn find_bin(root: &Path, bin: &str) -> Result<PathBuf> {
    let path = below(bin).map_err(|error| error.at("`bin`"))?;
    let fault = match fs::metadata(root.join(&path)) {
        Ok(about) if about.is_file() => return Ok(path),
        Ok(_) => "is a folder",
        Err(_) => "is missing",
    };
    let all = files::descendants(root)?;
    let names = all
        .iter()
        .filter(|path| path.is_file())
        .filter_map(|path| path.strip_prefix(root).ok()?.to_str());
    let names = names.take(10).collect::<Vec<_>>().join(", ");
    Err(invalid(format_args!(
        "its `bin`, `{bin}`, {fault}; it should be one of the package's files: {names}"
    )))
}
