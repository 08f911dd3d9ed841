//! Which release a name stands for.

use plugin_core::{Error, Result, code};
use plugin_resolve::Key;

use crate::catalog::precedence_for;
use crate::oci::{Reference, is_registry};
use crate::source::Wanted;
use crate::{Build, Indexes, Installer, Release, payload};

/// # Indexes
impl Installer {
    /// The user's indexes.
    pub fn indexes(&self) -> Indexes<'_> {
        Indexes(self)
    }

    /// The release that `add` would install for `[index/]name[@req]` or `oci://HOST/REPO[:TAG]`: the newest that has a build for the
    /// platform and that the host can load, stable first.
    ///
    /// # Errors
    /// If no index lists it or several do, or no version fits.
    pub fn select(&self, wanted: &str) -> Result<Release> {
        self.begin();
        match is_registry(wanted) {
            true => self.select_in_registry(&Reference::parse(wanted)?, None),
            false => self.select_wanted(&Wanted::parse(wanted)?),
        }
    }

    pub(crate) fn select_wanted(&self, wanted: &Wanted) -> Result<Release> {
        if let Some(place) = wanted.registry() {
            return self.select_in_registry(&Reference::parse(place)?, Some(&wanted.key));
        }
        let releases = self
            .indexes()
            .releases(wanted, |releases| self.choose(releases, &wanted.key).is_ok())?;
        self.choose(&releases, &wanted.key).cloned().or_else(|error| {
            let is_gone = wanted.key.has_version()
                && releases.iter().all(|release| !wanted.key.allows(&release.version));
            let fits = |old: &Release| self.choose(std::slice::from_ref(old), &wanted.key).is_ok();
            is_gone
                .then(|| self.indexes().in_history(&releases[0].index, &releases[0].name, &fits))
                .flatten()
                .ok_or(error)
        })
    }

    pub(crate) fn choose<'a>(&self, releases: &'a [Release], key: &Key) -> Result<&'a Release> {
        let mut fitting: Vec<_> =
            releases.iter().filter(|release| key.allows(&release.version)).collect();
        fitting.sort_by_key(|release| std::cmp::Reverse(precedence_for(key, &release.version)));
        let check = |release: &&Release| self.check_installable(release);
        match (fitting.iter().find(|release| check(release).is_ok()), fitting.first()) {
            (Some(release), _) => Ok(release),
            (None, Some(newest)) => check(newest).map(|()| *newest),
            (None, None) => {
                let mut versions: Vec<_> = releases.iter().map(|it| &it.version).collect();
                versions.sort();
                let versions =
                    versions.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
                Err(Error::coded(
                    code::NOT_FOUND,
                    format!("no version fits `{key}`; the index has {versions}"),
                ))
            }
        }
    }

    pub(crate) fn check_installable(&self, release: &Release) -> Result<()> {
        let build = release.build_for(&self.platform)?;
        self.check_interfaces(&release.name, &release.interfaces())?;
        self.check_reachable(release, build)
    }

    pub(crate) fn check_reachable(&self, release: &Release, build: &Build) -> Result<()> {
        if self.offline && !payload::is_local(&build.uri) && self.stored(release, build)?.is_none()
        {
            let message = format!(
                "`{}` {} is not in the store, and can't be downloaded offline",
                release.name, release.version
            );
            return Err(Error::new(message));
        }
        Ok(())
    }
}
