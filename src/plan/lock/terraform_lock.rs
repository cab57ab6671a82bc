//! Completes every root's `.terraform.lock.hcl` for the team's platforms.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, ErrorKind, Result, counted, joined, shown};
use iacup_shims::model::{Hashes, Package, Receipt};
use iacup_shims::project::{FullLock, TERRAFORM_LOCK, TerraformLockEntry};
use iacup_shims::resolve::Dependency;

use super::iacup_lock::ProviderHashes;
use super::provider_versions::{Chosen, Draft, ProviderRoot, draft_all};
use super::{LockChanges, behind_link};
use crate::fetch::all_hashes;
use crate::plan::{Change, Git, LockOptions, Root};
use crate::sources::Sources;
use crate::sys::concurrent;
use crate::sys::files::Edit;

/// Returns the hashes for each of `full_locks`, by its path.
pub fn plan(
    sources: &Sources,
    roots: &[ProviderRoot<'_>],
    full_locks: &BTreeMap<PathBuf, FullLock>,
    options: &LockOptions,
    plan: &mut LockChanges,
) -> BTreeMap<PathBuf, ProviderHashes> {
    let mut sharing: BTreeMap<PathBuf, Vec<&ProviderRoot<'_>>> = BTreeMap::new();
    for root in roots.iter().filter(|root| root.engine.has_lock_file()) {
        match lock_file_to_plan(root.root, options) {
            Ok(Some(path)) => sharing.entry(path).or_default().push(root),
            Ok(None) => {}
            Err(error) => plan.errors.push(error),
        }
    }

    let sharing: Vec<_> = sharing.into_iter().collect();
    let mut drafts = Vec::new();
    for ((_, roots), outcome) in sharing.iter().zip(draft_all(sources, &sharing, options)) {
        let draft = match outcome {
            Ok(draft) => draft,
            Err(errors) => {
                plan.errors.extend(errors);
                continue;
            }
        };
        plan.gaps.extend_from_slice(&draft.gaps);
        match full_lock_of(&roots[0].root.git, &draft, full_locks) {
            Ok(full_lock) => drafts.push((full_lock, draft)),
            Err(error) => plan.errors.push(error),
        }
    }

    // Each package is hashed once, however many roots use it.
    let mut packages: BTreeMap<(Package, Option<&PathBuf>), &Dependency> = BTreeMap::new();
    for (
        full_lock,
        Draft {
            builds, providers, ..
        },
    ) in &drafts
    {
        for Chosen {
            dependency,
            version,
            ..
        } in providers
        {
            for build in builds {
                packages
                    .entry((dependency.name.package(version, *build), *full_lock))
                    .or_insert(dependency);
            }
        }
    }
    plan.names
        .extend(packages.keys().map(|(package, _)| package.name.clone()));
    let outcomes = concurrent::map_fetching(
        &Vec::from_iter(packages),
        |((package, full_lock), dependency)| {
            let release = package
                .name
                .as_provider()
                .map(|address| (address.clone(), package.version.clone()));
            let locked = full_lock
                .zip(release)
                .and_then(|(path, release)| full_locks[path].providers.get(&release));
            let is_missing = full_lock.is_some()
                && locked.is_none_or(|locked| !locked.hashes.contains_key(&package.platform));
            let keep = options.writes && package.platform == sources.settings.host;
            let hash = || {
                all_hashes(
                    sources,
                    dependency,
                    package,
                    locked,
                    options.upgrade_of(&package.name).is_some(),
                    keep,
                )
            };
            (
                *full_lock,
                package.clone(),
                (!(options.check && is_missing)).then(hash),
            )
        },
    );
    let (mut receipts, mut for_full_locks) =
        (BTreeMap::new(), BTreeMap::<PathBuf, ProviderHashes>::new());
    for (full_lock, package, outcome) in outcomes {
        if let (Some(path), Ok(hashed)) = (full_lock, outcome.clone().transpose()) {
            for_full_locks
                .entry(path.clone())
                .or_default()
                .insert(package.clone(), hashed);
        }
        let receipt = outcome.map(|outcome| (package, outcome.map(|hashed| hashed.receipt)));
        receipts
            .entry(full_lock)
            .or_insert_with(BTreeMap::new)
            .extend(receipt);
    }
    for (full_lock, draft) in drafts {
        complete(
            sources,
            draft,
            receipts.entry(full_lock).or_default(),
            options.check,
        )
        .map(|change| plan.changes.extend(change))
        .unwrap_or_else(|error| plan.errors.push(error));
    }
    for_full_locks
}

/// The lock file of `root`. `--check` demands none that Git ignores, since a fresh clone lacks it.
fn lock_file_to_plan(root: &Root, options: &LockOptions) -> Result<Option<PathBuf>> {
    let path = lock_file_of(&root.path)?;
    if options.check && root.git.is_ignored(&path)? {
        return Ok(None);
    }
    Ok(Some(path))
}

/// The full lock that holds the hashes of the providers in `draft`. A lock file that Git ignores
/// has none, since it can name other versions on every machine.
fn full_lock_of<'a>(
    git: &Git,
    draft: &Draft,
    full_locks: &'a BTreeMap<PathBuf, FullLock>,
) -> Result<Option<&'a PathBuf>> {
    let Some((path, _)) = full_locks.get_key_value(&draft.iacup_lock) else {
        return Ok(None);
    };
    if git.is_ignored(&draft.path)? {
        return Ok(None);
    }
    Ok(Some(path))
}

/// A repository could commit a link that leads anywhere, and a file of only comments reads as an empty lock.
fn lock_file_of(dir: &Path) -> Result<PathBuf> {
    let path = behind_link(dir.join(TERRAFORM_LOCK));
    if path.extension().is_some_and(|ending| ending == "hcl") {
        return Ok(path);
    }
    let link = shown(&dir.join(TERRAFORM_LOCK));
    Err(Error::new(format!(
        "{link} is a link to {}, which is not an .hcl file",
        path.display()
    ))
    .help("remove the link, or rename that file if it is a lock file"))
}

fn complete(
    sources: &Sources,
    draft: Draft,
    hashed: &BTreeMap<Package, Result<Receipt>>,
    only_check: bool,
) -> Result<Option<Change>> {
    let Draft {
        path,
        builds,
        mut lock,
        providers,
        mut details,
        ..
    } = draft;
    for Chosen {
        address,
        dependency,
        version,
        constraints,
        is_upgrade,
    } in providers
    {
        let old = lock.entries.get(&address);
        let same_release = old.filter(|old| old.version == version);
        let kept = same_release
            .map(|old| old.hashes.clone())
            .unwrap_or_default();
        let (mut hashes, mut fresh, mut verified) =
            (kept.clone(), Hashes::default(), BTreeSet::new());
        for (package, receipt) in builds
            .iter()
            .filter_map(|build| hashed.get_key_value(&dependency.name.package(&version, *build)))
        {
            // Offline, reuse the locked hashes: they cannot be checked. Only too few of them show that one is missing.
            if receipt
                .as_ref()
                .is_err_and(|error| error.kind() != ErrorKind::Untrusted)
                && same_release.is_some()
                && !is_upgrade
                && !sources.of(&package.name).is_reachable(package)
            {
                if kept.count_trees() >= builds.len() {
                    continue;
                } else if only_check {
                    details.push(format!(
                        "{address}: it has {} for {}",
                        counted(kept.count_trees(), "h1 checksum"),
                        joined(&builds)
                    ));
                    break;
                }
            }
            let receipt = receipt.as_ref().map_err(Clone::clone)?;
            dependency.check_assurance(&version, receipt.provenance.assurance)?;
            if receipt.is_incompatible {
                return Err(Error::new(format!(
                    "Terraform and OpenTofu do not install {package} from its registry"
                ))
                .note(
                    "it speaks neither plugin protocol 5 nor 6, or its signature is ASCII-armored",
                )
                .help("use another version of it"));
            }
            // `h1:` hashes alone may be other platforms', but `zh:` hashes are of the whole release.
            if kept.has_any_archive() && !kept.accept(receipt.sha256, receipt.tree) {
                if !is_upgrade {
                    let help =
                        format!("`iacup lock --upgrade {address}@{version}` accepts the new bytes");
                    dependency
                        .check_hashes(package, receipt.sha256, receipt.tree, "found")
                        .map_err(|error| error.help(help))?;
                }
                hashes = Hashes::default();
            }
            fresh.add(receipt);
            verified.insert(receipt.provenance.assurance.name());
        }
        hashes.0.extend(fresh.0);
        match old {
            Some(old) if old.version != version => {
                details.push(format!("{address}: {} -> {version}", old.version))
            }
            Some(old) if old.hashes == hashes => {}
            _ => details.push(format!(
                "{address}: {version} for {} ({})",
                joined(&builds),
                joined(verified)
            )),
        }
        if let Some(old) = same_release.filter(|old| old.constraints != constraints) {
            details.push(format!(
                "{address}: `constraints` is \"{}\", and the modules now say \"{constraints}\"",
                old.constraints
            ));
        }
        lock.entries.insert(
            address,
            TerraformLockEntry {
                version,
                constraints,
                hashes,
            },
        );
    }
    let edit = Edit {
        path,
        contents: Some(lock.render()),
        original: lock.original,
    };
    Ok((!details.is_empty()).then_some(Change { edit, details }))
}
