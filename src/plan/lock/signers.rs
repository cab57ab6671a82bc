//! Stops a full lock from moving to a release that is vouched for by someone else, or more weakly.

use iacup_shims::base::{Error, ErrorKind, shown};
use iacup_shims::model::{Assurance, PackageName, Provenance, SigstoreForm, Version};
use iacup_shims::project::IacupLock;

/// A release in a lock, and how it was verified.
struct Vouched<'a> {
    name: PackageName,
    version: &'a Version,
    verification: &'a Provenance,
}

/// An error for each release of the `new` lock that is trusted less than the `old` lock's.
pub fn losses_of_trust(old: &IacupLock, new: &IacupLock) -> Vec<Error> {
    let locked = vouched_releases(old);
    let mut losses = Vec::new();
    for release in vouched_releases(new) {
        let predecessors = predecessors_of(&release, &locked);
        if let Some(first) = predecessors.first()
            && !predecessors.iter().any(|old| release.keeps_trust_of(old))
        {
            losses.push(loss_of_trust(first, &release, new));
        }
    }
    losses
}

fn vouched_releases(lock: &IacupLock) -> Vec<Vouched<'_>> {
    let mut releases = Vec::new();
    for (key, entry) in &lock.entries {
        if let Some(verification) = &entry.verification {
            releases.push(Vouched {
                name: key.name.clone(),
                version: &entry.version,
                verification,
            });
        }
    }

    let Some(full) = &lock.full else {
        return releases;
    };
    for ((address, version), provider) in &full.providers {
        if let Some(verification) = &provider.verification {
            releases.push(Vouched {
                name: PackageName::Provider(address.clone()),
                version,
                verification,
            });
        }
    }
    releases
}

/// The entries that `release` is compared with: those of the highest locked version that is not
/// above it. A lock has no say about a release below all of its own, which may well be from before
/// its vendor began to sign.
fn predecessors_of<'a>(release: &Vouched<'_>, locked: &'a [Vouched<'a>]) -> Vec<&'a Vouched<'a>> {
    let mut earlier: Vec<&Vouched<'_>> = locked
        .iter()
        .filter(|old| old.name == release.name && old.version <= release.version)
        .collect();
    if let Some(highest) = earlier.iter().map(|old| old.version).max() {
        earlier.retain(|old| old.version == highest);
    }
    earlier
}

fn loss_of_trust(old: &Vouched<'_>, new: &Vouched<'_>, lock: &IacupLock) -> Error {
    let Vouched { name, version, .. } = new;
    let change = if new.is_weaker_than(old) {
        "is verified more weakly"
    } else {
        "has another signer"
    };
    let lock = shown(&lock.path);
    let problem = format!("{name} {version} {change} than what {lock} has");
    Error::of_kind(ErrorKind::Untrusted, problem)
        .note(format!("locked: {}", old.describe()))
        .note(format!("new: {}", new.describe()))
        .help("no lock was changed. If its publisher confirms the change, add --accept-signer")
}

impl Vouched<'_> {
    fn keeps_trust_of(&self, old: &Vouched<'_>) -> bool {
        let keeps_signer = old.signer().is_none() || self.signer() == old.signer();
        keeps_signer && !self.is_weaker_than(old)
    }

    fn is_weaker_than(&self, old: &Vouched<'_>) -> bool {
        let loses_bundle = old.verification.signed_with == Some(SigstoreForm::Bundle)
            && self.verification.signed_with == Some(SigstoreForm::Pair);
        self.strength() < old.strength() || loses_bundle
    }

    /// How strongly the release was vouched for. In a lock, `given-hash` means that nobody vouched
    /// for it when it was locked.
    fn strength(&self) -> Option<Assurance> {
        match self.verification.assurance {
            Assurance::GivenHash => None,
            assurance => Some(assurance),
        }
    }

    /// Who signed the release. A Sigstore identity may end in the release's tag, and is then the
    /// same signer under another tag.
    fn signer(&self) -> Option<&str> {
        let signer = self.verification.signer.as_deref()?;
        if self.verification.signed_with.is_some()
            && let Some(without_version) = signer.strip_suffix(&self.version.to_string())
        {
            return Some(without_version);
        }
        Some(signer)
    }

    fn describe(&self) -> String {
        let Provenance {
            assurance,
            signer,
            signed_with,
            ..
        } = self.verification;
        let signer = match signer {
            Some(signer) => format!("by {signer}"),
            None => "with no signer".to_owned(),
        };
        let form = match signed_with {
            Some(form) => format!(" ({form})"),
            None => String::new(),
        };
        format!("{} is `{assurance}`, {signer}{form}", self.version)
    }
}
