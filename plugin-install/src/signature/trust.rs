//! Whose signature a package must have.

use std::path::Path;

use plugin_core::{Result, Version};

use super::claim::refusal;
use super::signer::{Basis, Signer};
use super::{PublicKey, Signature};
use crate::store::{Origin, Receipt};
use crate::{Installer, Package};

/// What a project adds to the rules for one package.
#[derive(Clone, Default)]
pub(crate) struct Expectation {
    /// The command is about other packages, so its key is not for this one.
    pub(crate) is_bystander: bool,
    /// The lock has this very version.
    pub(crate) is_locked: bool,
    /// The signer that the lock has, for this version or for the one before.
    pub(crate) signer: Option<PublicKey>,
    pub(crate) in_project: bool,
}

/// One reason to want a signature by one of these keys.
struct Demand {
    keys: Vec<PublicKey>,
    basis: Basis,
    /// The words that come before the keys in a refusal.
    reason: String,
    remedy: String,
}

/// Every demand must be met. With none, a signature that names its key is checked against that.
#[derive(Default)]
pub(crate) struct Trust {
    demands: Vec<Demand>,
    /// The user has just named a key.
    is_named: bool,
}

impl Installer {
    /// The rules for a package that is to take the place of `current`.
    pub(crate) fn trust(
        &self,
        new: &Receipt,
        current: Option<&Package>,
        expected: &Expectation,
    ) -> Result<Trust> {
        let (name, mut demands) = (&new.name, Vec::new());
        let mut demand = |keys: &[PublicKey], basis, reason: &str, remedy: &str| {
            demands.extend((!keys.is_empty()).then(|| Demand {
                keys: keys.into(),
                basis,
                reason: reason.into(),
                remedy: remedy.into(),
            }));
        };
        let named = self.key.as_ref().filter(|_| !expected.is_bystander);
        demand(
            named.cloned().as_slice(),
            Basis::Named,
            "--key requires",
            "check the key with its publisher",
        );

        let mut has_index_keys = false;
        if let Origin::Index(index) = &new.origin {
            let keys = self.indexes().keys_of(index)?;
            let remedy = format!(
                "if its publisher has a new key, check that with them, and give every key to `index add {index} SOURCE --key KEY`"
            );
            demand(&keys, Basis::Index, &format!("the index `{index}` requires"), &remedy);
            has_index_keys = !keys.is_empty();
        }
        if named.is_none() {
            let (flag, fresh) = if expected.in_project {
                (" --project", "")
            } else {
                ("", "; to go on with no signature, `remove` it first")
            };
            let is_upgrade =
                !expected.is_locked && (current.is_some() || expected.signer.is_some());
            let command = match &new.origin {
                Origin::Index(_) if is_upgrade => {
                    format!("upgrade{flag} {name}")
                }
                Origin::Index(_) if expected.in_project => format!("add --project {name}"),
                _ => "add SOURCE".into(),
            };
            let remedy = format!(
                "if its publisher has a new key, check that with them, and run `{command} --key KEY`{fresh}"
            );
            if expected.is_locked || !has_index_keys {
                demand(
                    expected.signer.as_slice(),
                    Basis::FirstSeen,
                    "the project's lock requires",
                    &remedy,
                );
            }
            let earlier = self.earlier_signer(new, current, expected.is_locked);
            if let Some((version, signer)) =
                earlier.filter(|(_, signer)| signer.basis == Basis::Named || !has_index_keys)
            {
                let which = version
                    .map_or("the installed one".into(), |version| format!("version {version}"));
                demand(&[signer.key], signer.basis, &format!("{which} was signed by"), &remedy);
            }
        }
        Ok(Trust { demands, is_named: named.is_some() })
    }

    /// The signer of the package that is replaced, or else of the nearest older one that the store has. A lock may
    /// go back to a version from before the publisher had that key.
    fn earlier_signer(
        &self,
        new: &Receipt,
        current: Option<&Package>,
        is_locked: bool,
    ) -> Option<(Option<Version>, Signer)> {
        let is_signed = |old: &Package| old.receipt.origin == new.origin && old.signer().is_some();
        let is_older = |old: &Package| old.version() <= new.version.as_ref();
        let current =
            current.filter(|old| is_signed(old) && (!is_locked || is_older(old))).cloned();
        let stored = || {
            self.store
                .versions(&new.name)
                .into_iter()
                .filter(|old| is_signed(old) && is_older(old))
                .max_by(|a, b| a.version().cmp(&b.version()))
        };
        let Receipt { version, signer, .. } = current.or_else(stored)?.receipt;
        Some((version, signer?))
    }
}

impl Trust {
    pub(crate) fn needs_signature(&self) -> bool {
        !self.demands.is_empty()
    }

    /// Whether a package in the store will do as it is, with what its receipt says.
    pub(crate) fn accepts(&self, package: &Package) -> bool {
        let is_met = |demand: &Demand| {
            package.signer().is_some_and(|signer| {
                demand.keys.contains(&signer.key)
                    && (!self.is_named || signer.basis == Basis::Named)
            })
        };
        self.demands.iter().all(is_met)
    }

    /// As [`verify`](Self::verify), for a build that is offered as `release` for `platform`.
    pub(crate) fn verify_release(
        &self,
        file: &Path,
        signature: Option<&str>,
        release: &crate::Release,
        platform: String,
    ) -> Result<Option<Signer>> {
        let signature = signature.map(Signature::parse).transpose()?;
        let signer = self.verify(file, signature.as_ref())?;
        let offered =
            super::Claim { name: &release.name, version: Some(&release.version), platform };
        signature
            .filter(|_| signer.is_some())
            .map_or(Ok(()), |signature| signature.check(&offered, true))?;
        Ok(signer)
    }

    /// Checks the download in `file`. Returns `None` if nobody asks for a signature, and there is none to check.
    pub(crate) fn verify(
        &self,
        file: &Path,
        signature: Option<&Signature>,
    ) -> Result<Option<Signer>> {
        let mut keys = Vec::new();
        for Demand { keys: wanted, reason, remedy, .. } in &self.demands {
            let key = wanted.iter().find(|key| signature.is_some_and(|it| it.is_by(key)));
            keys.push(key.cloned().ok_or_else(|| {
                let has = signature.map_or("it has no signature".into(), |it| {
                    format!("it has another signer, {}", it.signer())
                });
                let wanted =
                    wanted.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ");
                refusal(format_args!("{has}, but {reason} {wanted}; {remedy}"))
            })?);
        }
        let Some(signature) = signature else { return Ok(None) };
        if keys.is_empty() {
            keys.extend(signature.own_key());
        }
        keys.dedup();
        keys.iter().try_for_each(|key| signature.verify(key, file))?;
        let basis =
            self.demands.iter().map(|demand| demand.basis).max().unwrap_or(Basis::FirstSeen);
        Ok(keys.pop().map(|key| Signer { key, basis }))
    }
}
