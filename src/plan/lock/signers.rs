//! Stops a full lock from moving to a release that is vouched for by someone else, or more weakly.

use iacup_shims::base::{Error, ErrorKind, shown};
use iacup_shims::model::{Assurance, PackageName, Provenance, SigstoreForm, Version};
use iacup_shims::project::IacupLock;

struct Vouched<'a> {
    name: PackageName,
    version: &'a Version,
    verification: &'a Provenance,
}

fn releases(lock: &IacupLock) -> Vec<Vouched<'_>> {
    let entries = lock
        .entries
        .iter()
        .map(|(key, entry)| (key.name.clone(), &entry.version, &entry.verification));
    let providers = lock.full.iter().flat_map(|full| &full.providers);
    let providers = providers.map(|((address, version), entry)| {
        (
            PackageName::Provider(address.clone()),
            version,
            &entry.verification,
        )
    });
    let all = entries.chain(providers);
    all.filter_map(|(name, version, found)| {
        Some(Vouched {
            name,
            version,
            verification: found.as_ref()?,
        })
    })
    .collect()
}

impl Vouched<'_> {
    /// In a lock, `given-hash` means that nobody vouched for the release when it was locked.
    fn strength(&self) -> Option<Assurance> {
        Some(self.verification.assurance).filter(|assurance| *assurance != Assurance::GivenHash)
    }

    /// A Sigstore identity may end in the release's tag, and is then the same signer under another tag.
    fn signer(&self) -> Option<&str> {
        let signer = self.verification.signer.as_deref()?;
        let without_version = self
            .verification
            .signed_with
            .and(signer.strip_suffix(&self.version.to_string()));
        Some(without_version.unwrap_or(signer))
    }

    fn is_weaker_than(&self, old: &Self) -> bool {
        let forms = (old.verification.signed_with, self.verification.signed_with);
        self.strength() < old.strength()
            || forms == (Some(SigstoreForm::Bundle), Some(SigstoreForm::Pair))
    }

    fn keeps_trust_of(&self, old: &Self) -> bool {
        !self.is_weaker_than(old)
            && old
                .signer()
                .is_none_or(|signer| self.signer() == Some(signer))
    }

    fn describe(&self) -> String {
        let Provenance {
            assurance,
            signer,
            signed_with,
            ..
        } = self.verification;
        let signer = signer
            .as_ref()
            .map_or("with no signer".to_owned(), |signer| format!("by {signer}"));
        let form = signed_with
            .map(|form| format!(" ({form})"))
            .unwrap_or_default();
        format!("{} is `{assurance}`, {signer}{form}", self.version)
    }
}

/// Each release that is new in the lock is compared with the highest that was there and is not above it. A lock has no
/// say about a release below all of its own, which may well be from before its vendor began to sign.
pub fn losses_of_trust(old: &IacupLock, new: &IacupLock) -> Vec<Error> {
    let before = releases(old);
    let loss = |now: &Vouched<'_>| {
        let earlier = || {
            before
                .iter()
                .filter(|old| old.name == now.name && old.version <= now.version)
        };
        let highest = earlier().map(|old| old.version).max()?;
        let nearest = || earlier().filter(|old| old.version == highest);
        let old = nearest()
            .next()
            .filter(|_| !nearest().any(|old| now.keeps_trust_of(old)))?;
        let change = if now.is_weaker_than(old) {
            "is verified more weakly"
        } else {
            "has another signer"
        };
        let problem = format!(
            "{} {} {change} than what {} has",
            now.name,
            now.version,
            shown(&new.path)
        );
        Some(
            Error::of_kind(ErrorKind::Untrusted, problem)
                .note(format!("locked: {}", old.describe()))
                .note(format!("new: {}", now.describe()))
                .help("no lock was changed. If its publisher confirms the change, add --accept-signer"),
        )
    };
    releases(new).iter().filter_map(loss).collect()
}
