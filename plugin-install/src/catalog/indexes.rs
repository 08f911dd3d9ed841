use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use plugin_core::{Error, Result, code};
use plugin_registry_input::without_secrets;
use serde::{Deserialize, Serialize};

use super::{Index, Release, git, precedence_for};
use crate::files::{self, At, invalid, name_of};
use crate::oci::{Reference, is_registry};
use crate::source::{Wanted, file_url};
use crate::{Installer, PublicKey};

const DEFAULT: &str = "default";

/// The format version of a list that has keys. Release 0.1 would ignore them, so it has to refuse the file.
const WITH_KEYS: u64 = 2;

/// The indexes that a user trusts for one host.
#[derive(Clone, Copy, Debug)]
pub struct Indexes<'a>(pub(crate) &'a Installer);

/// `indexes.json`.
#[derive(Default, Serialize, Deserialize)]
struct Settings {
    /// `None` says that the user removed the host's default.
    indexes: BTreeMap<String, Option<Entry>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    keys: BTreeMap<String, Vec<PublicKey>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    source: String,
    git: bool,
    /// The folder in `indexes/` of the newest clone.
    clone: Option<String>,
}

impl Entry {
    /// A folder with manifests is read in place. Anything else is git's to understand.
    fn new(source: &str) -> Result<Self> {
        if is_registry(source) {
            return Err(invalid(format_args!(
                "a registry needs no index; install from it with `add {}`",
                without_secrets(source)
            )));
        }
        let url = file_url(source);
        let path = url.as_deref().unwrap_or(Path::new(source));
        let is_repository =
            path.join("HEAD").is_file() || url.is_some() && path.join(".git").exists();
        if !path.is_dir() && url.is_none() && source.contains(':') && !source.starts_with('-') {
            return Ok(Self { source: source.into(), git: true, clone: None });
        }
        let path = dunce::canonicalize(path)
            .at(path)
            .map_err(|error| invalid(format_args!("{error}; give a git URL or a folder")))?;
        if !is_repository {
            check_layout(&path, source)?;
        }
        let source = if url.is_some() && is_repository {
            source.into()
        } else {
            files::path_text(&path)?.into()
        };
        Ok(Self { source, git: is_repository, clone: None })
    }
}

fn check_layout(folder: &Path, source: &str) -> Result<()> {
    let fault = || {
        invalid(format_args!(
            "{source} is no index: it has no `plugins` folder; give the folder that holds one"
        ))
    };
    if folder.join("plugins").is_dir() { Ok(()) } else { Err(fault()) }
}

impl Indexes<'_> {
    fn settings_file(&self) -> PathBuf {
        self.0.user_store.path("indexes.json")
    }

    fn stored(&self) -> Result<Settings> {
        Ok(files::read_json_up_to(&self.settings_file(), WITH_KEYS)?.unwrap_or_default())
    }

    fn save(&self, locked: &crate::store::Locked<'_>, settings: &Settings) -> Result<()> {
        let has_secret = settings
            .indexes
            .values()
            .flatten()
            .any(|entry| without_secrets(&entry.source) != entry.source);
        let format = if settings.keys.is_empty() { files::FORMAT } else { WITH_KEYS };
        locked.write_as(&self.settings_file(), format, has_secret, settings)
    }

    /// The keys that the user requires of an index, or else for the default one those that the host does.
    pub(crate) fn keys_of(&self, name: &str) -> Result<Vec<PublicKey>> {
        Ok(self.keys_in(&self.stored()?, name))
    }

    fn keys_in(&self, settings: &Settings, name: &str) -> Vec<PublicKey> {
        let hosts = || (name == DEFAULT).then(|| self.0.default_index_keys());
        settings.keys.get(name).cloned().or_else(hosts).unwrap_or_default()
    }

    /// The stored indexes, and the host's default unless the user has had their say on it.
    fn entries(&self) -> Result<BTreeMap<String, Entry>> {
        let mut indexes = self.stored()?.indexes;
        if let Some(source) =
            self.0.default_index.as_ref().filter(|_| !indexes.contains_key(DEFAULT))
        {
            indexes.insert(DEFAULT.into(), Some(Entry::new(source)?));
        }
        Ok(indexes.into_iter().filter_map(|(name, entry)| Some((name, entry?))).collect())
    }

    /// Every index, by name.
    ///
    /// # Errors
    /// If the list can't be read.
    pub fn list(&self) -> Result<Vec<Index>> {
        let settings = self.stored()?;
        let index = |(name, Entry { source, git, clone }): (String, Entry)| {
            let clone = clone
                .map(|clone| self.0.user_store.path("indexes").join(clone))
                .filter(|clone| clone.is_dir());
            let folder = if git { clone } else { Some(PathBuf::from(&source)) };
            Index {
                keys: self.keys_in(&settings, &name),
                name,
                source,
                is_git: git,
                folder,
                limits: self.0.limits,
            }
        };
        Ok(self.entries()?.into_iter().map(index).collect())
    }

    pub(super) fn get(&self, name: &str) -> Result<Index> {
        let all = self.list()?;
        let names = all.iter().map(Index::name).collect::<Vec<_>>().join(", ");
        let help = match all.is_empty() {
            true => "there is none yet, and `index add NAME SOURCE` adds one".into(),
            false => format!("there is {names}"),
        };
        let missing =
            || Error::coded(code::NOT_FOUND, format!("no index is called `{name}`; {help}"));
        all.iter().find(|index| index.name == name).cloned().ok_or_else(missing)
    }

    /// Adds a git URL or a folder. Adding it again is a success.
    ///
    /// # Errors
    /// If the name is malformed or taken, or the source is no index.
    pub fn add(&self, name: &str, source: &str) -> Result<()> {
        self.add_with_keys(name, source, &[])
    }

    /// As [`add`](Self::add). Each build from the index must then be signed by one of `keys`. They take the place of
    /// the keys that it had, unless there are none.
    ///
    /// # Errors
    /// As [`add`](Self::add).
    pub fn add_with_keys(&self, name: &str, source: &str, keys: &[PublicKey]) -> Result<()> {
        if super::check_package_name(name).is_err() || name.contains('.') {
            return Err(invalid(
                "an index's name has only letters, digits, `-` and `_`, and so no dot",
            ));
        }
        let entry = Entry::new(source)?;
        match self.stored()?.indexes.get(name) {
            Some(Some(old))
                if old.source == entry.source && (keys.is_empty() || self.0.dry_run) =>
            {
                Ok(())
            }
            Some(Some(old)) if old.source == entry.source => {
                let (locked, mut settings) = (self.0.user_store.lock()?, self.stored()?);
                settings.keys.insert(name.into(), keys.into());
                self.save(&locked, &settings)
            }
            // Only the password or token is new.
            Some(Some(old)) if without_secrets(&old.source) == without_secrets(&entry.source) => {
                self.store(name, Some(entry), keys)
            }
            Some(Some(old)) => Err(Error::new(format!(
                "the index `{name}` is {}; remove it first, or pick another name",
                without_secrets(&old.source)
            ))),
            _ => self.store(name, Some(entry), keys),
        }
    }

    /// Removes an index. What was installed from it stays, and gets no upgrade.
    ///
    /// # Errors
    /// If there is no such index.
    pub fn remove(&self, name: &str) -> Result<()> {
        self.get(name)?;
        self.store(name, None, &[])
    }

    /// Fetches a git index again. A folder is always current.
    ///
    /// # Errors
    /// If there is no such index, or git fails. The old copy then stays.
    pub fn update(&self, name: &str) -> Result<()> {
        let Index { source, is_git, folder, .. } = self.get(name)?;
        match folder {
            Some(folder) if !is_git => check_layout(&folder, &source),
            _ => self.store(name, Some(Entry { source, git: true, clone: None }), &[]),
        }
    }

    /// The newest release of `[index/]name[@req]`, whether or not it can be installed here. For `oci://HOST/REPO[:TAG]`
    /// it is the release that `add` would install.
    ///
    /// # Errors
    /// If no index lists it, or several do.
    pub fn newest(&self, wanted: &str) -> Result<Release> {
        self.0.begin();
        if is_registry(wanted) {
            return self.0.select_in_registry(&Reference::parse(wanted)?, None);
        }
        let wanted = Wanted::parse(wanted)?;
        let fitting = self
            .releases(&wanted, |_| true)?
            .into_iter()
            .filter(|release| wanted.key.allows(&release.version));
        let newest = fitting.max_by(|a, b| {
            precedence_for(&wanted.key, &a.version).cmp(&precedence_for(&wanted.key, &b.version))
        });
        newest.ok_or_else(|| Error::coded(code::NOT_FOUND, format!("no version fits `{wanted}`")))
    }

    fn store(&self, name: &str, entry: Option<Entry>, keys: &[PublicKey]) -> Result<()> {
        if self.0.dry_run { Ok(()) } else { self.write(name, entry, keys, None) }
    }

    /// Adds a git index from another program's `copy` of it, with no download. One of this name must have this source.
    pub(crate) fn adopt(&self, name: &str, source: &str, copy: &Path) -> Result<()> {
        let bare = |url: &str| {
            without_secrets(url).trim_end_matches('/').trim_end_matches(".git").to_owned()
        };
        let entry =
            Entry::new(source).unwrap_or(Entry { source: source.into(), git: true, clone: None });
        match self.stored()?.indexes.remove(name).flatten() {
            Some(old) if [source, &entry.source].iter().any(|it| bare(it) == bare(&old.source)) => {
                Ok(())
            }
            Some(old) => Err(Error::new(format!(
                "your index `{name}` is {}, and krew's is {}; `index remove {name}` first",
                bare(&old.source),
                bare(source)
            ))),
            None if self.0.dry_run => Ok(()),
            None => self.write(
                name,
                Some(Entry { source: source.into(), git: true, clone: None }),
                &[],
                Some(copy),
            ),
        }
    }

    /// Each fetch is a fresh clone, so neither a crash nor a force-push can leave one broken.
    fn write(
        &self,
        name: &str,
        mut entry: Option<Entry>,
        keys: &[PublicKey],
        copy: Option<&Path>,
    ) -> Result<()> {
        let store = &self.0.user_store;
        let stage = store.stage()?;
        let (fresh, clones) = (stage.path().join("index"), store.path("indexes"));
        if let Some(entry) = entry.as_mut().filter(|entry| entry.git) {
            match copy {
                Some(copy) => crate::payload::copy_folder(copy, &fresh, &self.0.limits, |_| true)?,
                None if self.0.offline => {
                    return Err(Error::new(format!("the index `{name}` can't be fetched offline")));
                }
                None => git::clone(&entry.source, &fresh, self.0.limits.stall, git::History::Drop)?,
            }
            check_layout(&fresh, &entry.source).map_err(|_| {
                let source = without_secrets(&entry.source);
                invalid(format_args!(
                    "{source} is no index: it has no `plugins` folder that is committed"
                ))
            })?;
            // The index may be private, and its manifests may have passwords in their URLs.
            for path in
                files::descendants(&fresh)?.iter().chain([&fresh]).filter(|path| !path.is_symlink())
            {
                fs::metadata(path)
                    .and_then(|about| files::set_mode(path, files::mode(&about) & 0o700))
                    .at(path)?;
            }
            entry.clone = Some(format!("{name}.{}", name_of(stage.path())));
        }

        let locked = store.lock()?;
        if let Some(clone) = entry.as_ref().and_then(|entry| entry.clone.as_ref()) {
            files::make_dirs(&clones)
                .and_then(|()| fs::rename(&fresh, clones.join(clone)))
                .at(&clones)?;
        }
        let mut settings = self.stored()?;
        let is_update = entry.is_some();
        let old = settings
            .indexes
            .insert(name.into(), entry)
            .flatten()
            .and_then(|old| old.clone)
            .filter(|_| is_update);
        settings.indexes.retain(|name, entry| entry.is_some() || name == DEFAULT);
        settings.keys.retain(|own, _| is_update || own != name);
        settings.keys.extend((!keys.is_empty()).then(|| (name.into(), keys.into())));
        self.save(&locked, &settings)?;
        // The last clone stays for a while, since another process may be reading it.
        for clone in files::children(&clones)? {
            let label = name_of(&clone);
            let is_current = settings
                .indexes
                .values()
                .flatten()
                .any(|entry| entry.clone.as_ref() == Some(&label));
            if !is_current && Some(&label) != old.as_ref() && label.split('.').next() == Some(name)
            {
                locked.discard(&clone)?;
            }
        }
        Ok(())
    }

    /// Fetches the git indexes that `wanted` picks, and warns of each that fails. A dry run fetches only
    /// one that it has never seen.
    pub(crate) fn refresh(&self, wanted: impl Fn(&Index) -> bool) -> Result<Vec<Index>> {
        for index in
            self.list()?.iter().filter(|index| index.is_git && !self.0.offline && wanted(index))
        {
            let is_due =
                (!self.0.dry_run || index.folder.is_none()) && self.0.first_refresh(&index.name);
            if self.0.dry_run && index.folder.is_some() && self.0.first_refresh(&index.name) {
                self.0.observer.warn(&format!(
                    "a dry run does not fetch the index `{}`; `index update` does",
                    index.name
                ));
            }
            let entry = Entry { source: index.source.clone(), git: true, clone: None };
            if let Some(Err(error)) =
                is_due.then(|| self.write(&index.name, Some(entry), &[], None))
            {
                self.0
                    .observer
                    .warn(&format!("the index `{}` is not up to date: {error:#}", index.name));
            }
        }
        self.list()
    }

    /// Every version of what `wanted` names, from the one index that has it. If `suffices` says no, the git
    /// indexes are fetched and it is looked up again.
    pub(crate) fn releases(
        &self,
        wanted: &Wanted,
        suffices: impl Fn(&[Release]) -> bool,
    ) -> Result<Vec<Release>> {
        let is_asked = |index: &Index| wanted.index.as_ref().is_none_or(|name| *name == index.name);
        let mut all = match &wanted.index {
            None => self.list()?,
            Some(name) if Path::new(name).is_dir() => {
                vec![self.get(name).map_err(|error| {
                    error.at(format_args!("the folder `{name}` has no such file"))
                })?]
            }
            Some(name) => vec![self.get(name)?],
        };
        let mut found = look_up(self.0, &all, wanted);
        if !found.as_ref().is_ok_and(|(releases, _)| !releases.is_empty() && suffices(releases)) {
            // Once a package is found, only its own index can have more of it.
            let home = found
                .iter()
                .flat_map(|(releases, _)| releases.first())
                .map(|release| release.index.clone())
                .next();
            all = self.refresh(|index| {
                is_asked(index) && home.as_ref().is_none_or(|home| *home == index.name)
            })?;
            all.retain(is_asked);
            found = look_up(self.0, &all, wanted);
        }
        let (releases, mut errors) = found?;
        if releases.is_empty() {
            return Err(errors.pop().unwrap_or_else(|| not_listed(&all, wanted)));
        }
        errors.iter().for_each(|error| self.0.observer.warn(&format!("{error:#}")));
        Ok(releases)
    }
}

/// A bare name means the default index's if it has one, and otherwise the only one there is.
fn look_up(
    installer: &Installer,
    indexes: &[Index],
    wanted: &Wanted,
) -> Result<super::index::Partial> {
    let name = wanted.key.name();
    let (mut releases, mut errors) = (Vec::new(), Vec::new());
    for index in indexes {
        let (more, faults) = index.releases(name, installer);
        if index.name == DEFAULT
            && (!more.is_empty()
                || !faults.is_empty() && index.folder.as_deref().is_some_and(Path::is_dir))
        {
            (releases, errors) = (more, faults);
            break;
        }
        releases.extend(more);
        errors.extend(faults);
    }
    let mut choices: Vec<_> =
        releases.iter().map(|release| format!("`{}/{}`", release.index, release.name)).collect();
    choices.dedup();
    if choices.len() > 1 {
        return Err(Error::coded(
            code::AMBIGUOUS,
            format!("`{name}` is listed more than once; choose {}", choices.join(" or ")),
        ));
    }
    Ok((releases, errors))
}

fn not_listed(indexes: &[Index], wanted: &Wanted) -> Error {
    let name = wanted.key.name();
    let names: Vec<_> = indexes.iter().flat_map(Index::names).collect();
    let help = match &plugin_resolve::suggest(name, names.iter().map(String::as_str))[..] {
        _ if Path::new(name).exists() => format!("for the file or folder, write `./{name}`"),
        _ if indexes.is_empty() => "add an index with `index add NAME SOURCE`".into(),
        [] => "`search` shows what there is".into(),
        close => format!("did you mean `{}`?", close.join("` or `")),
    };
    let place = wanted
        .index
        .as_ref()
        .map_or("no index lists".into(), |index| format!("the index `{index}` does not list"));
    Error::coded(code::NOT_FOUND, format!("{place} `{name}`; {help}"))
}
