//! What changes in `iacup.lock`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use iacup_shims::base::{Error, Files, Limit, Original, Result, TextFile, joined, shown};
use iacup_shims::model::{Package, PackageName, ProviderAddress, Tool, Version};
use iacup_shims::project::{
    FullLock, IacupLock, LockEntry, LockKey, LockedProvider, ProjectReader, manages_rulesets,
    unmanaged_pin,
};
use iacup_shims::settings::{Config, Settings};

use super::LockChanges;
use super::modules::PlannedModules;
use super::moves::LockItem;
use super::render::render;
use super::signers::losses_of_trust;
use crate::fetch::Hashed;
use crate::plan::{Change, Gap, GapKind, LockOptions, Root};
use crate::sys::files::Edit;

/// An `iacup.lock` as it is.
pub struct OldLock {
    original: Original,
    file: Option<TextFile>,
    pub lock: IacupLock,
}

/// What it should have.
pub struct Wanted {
    /// `None` for an entry means that it is out of date, and that `--check` did not work out what it should be.
    pub entries: Vec<(LockKey, Result<Option<LockEntry>>)>,
    /// For a full lock, unless those parts are to be left alone.
    pub full: Option<(PlannedModules, ProviderHashes)>,
    /// A root whose providers could not be worked out may be the one that needs a hash.
    pub knows_all_providers: bool,
    /// From `unseen_entries`.
    pub unseen: BTreeSet<PackageName>,
}

/// `None` for a package that `--check` found missing.
pub type ProviderHashes = BTreeMap<Package, Option<Hashed>>;

impl OldLock {
    pub fn read(path: &Path) -> Result<Self> {
        let original = Original::read(path, Limit::LOCK)?;
        let file = original.decode(path)?;
        let empty = IacupLock {
            path: path.to_owned(),
            platforms: None,
            entries: BTreeMap::new(),
            full: None,
        };
        Ok(Self {
            lock: file.as_ref().map_or(Ok(empty), IacupLock::parse)?,
            file,
            original,
        })
    }
}

/// The packages whose entries must stay, though this user's roots may not ask for them. A teammate with a `[tool.NAME]` for
/// a companion locks its pins in other managers' files. One who has none for tflint locks its rulesets.
pub fn unseen_entries(
    files: &Files,
    settings: &Settings,
    lock: &IacupLock,
    roots: &[&Root],
) -> BTreeSet<PackageName> {
    let reader = ProjectReader::over(files, settings, settings.host);
    let config = &settings.config;
    let is_unmanaged = |tool: Tool| {
        roots
            .iter()
            .any(|root| unmanaged_pin(&reader, &root.path, &tool).is_some())
    };
    let may_lack_rulesets = || {
        let is_left_to_user =
            |root: &&Root| config.defines(&Tool::TFLINT) && !manages_rulesets(&reader, &root.path);
        roots
            .iter()
            .any(|root| !root.rulesets.is_complete() || is_left_to_user(root))
    };
    let mut names = BTreeSet::from_iter(lock.entries.keys().map(|key| key.name.clone()));
    names.retain(|name| match name.as_tool() {
        Some(tool) => config.find_tool(tool.name()).is_some_and(is_unmanaged),
        None => name.as_ruleset().is_some() && may_lack_rulesets(),
    });
    names
}

pub fn rewrite(
    config: &Config,
    OldLock {
        original,
        file,
        lock: old,
    }: OldLock,
    Wanted {
        entries,
        full,
        knows_all_providers,
        unseen,
    }: Wanted,
    options: &LockOptions,
    prune: bool,
    plan: &mut LockChanges,
) -> Option<Change> {
    let path = &old.path;
    let (mut new, mut details) = (old.clone(), Vec::new());
    if !options.platforms.is_empty() {
        new.platforms = Some(
            BTreeSet::from_iter(options.platforms.iter().copied())
                .into_iter()
                .collect(),
        );
    }
    let is_released = |item: &LockItem| options.moves.releases(path, item);
    let is_covered = |key: &LockKey| {
        options
            .only
            .as_ref()
            .is_none_or(|only| only.contains(&key.name))
    };
    let may_drop =
        |key: &LockKey| prune || (is_covered(key) && is_released(&LockItem::Entry(key.clone())));
    for key in old
        .entries
        .keys()
        .filter(|key| may_drop(key) && !entries.iter().any(|(wanted, _)| wanted == *key))
    {
        if unseen.contains(&key.name) {
            continue;
        }
        // This user cannot see the pins of a tool that only a teammate has defined.
        if let Some(tool) = key
            .name
            .as_tool()
            .filter(|tool| config.find_tool(tool.name()).is_none())
        {
            let error = Error::new(format!(
                "{tool} is locked, and is not a tool that you have defined, so its entries are left as they are"
            ));
            let error = error.help(format!("define it as [tool.{tool}] in config.toml"));
            plan.gaps.push(Gap::new(
                GapKind::UndefinedTool,
                path.parent().unwrap_or(path),
                error,
            ));
            continue;
        }
        new.entries.remove(key);
        details.push(format!("{key}: no longer needed"));
    }
    for (key, outcome) in entries {
        match (outcome, old.entries.get(&key)) {
            (Err(error), _) => plan.errors.push(error),
            (Ok(None), None) => details.push(format!("{key}: not locked")),
            (Ok(None), Some(_)) => details.push(format!(
                "{key}: locked for other platforms or another version"
            )),
            (Ok(Some(entry)), before) => {
                details.extend(match before {
                    Some(before) if *before == entry => None,
                    Some(before) if before.version != entry.version => {
                        Some(format!("{key}: {} -> {}", before.version, entry.version))
                    }
                    _ => Some(format!(
                        "{key}: {} for {}",
                        entry.version,
                        joined(&entry.platforms)
                    )),
                });
                new.entries.insert(key, entry);
            }
        }
    }
    if let Some((modules, hashes)) = full {
        details.extend(
            old.full
                .is_none()
                .then(|| "it is now a full lock, in format 2".to_owned()),
        );
        let before = old.full.clone().unwrap_or_default();
        let is_sure = knows_all_providers && plan.errors.is_empty();
        let may_drop = |item| prune || is_released(&item);
        let providers = merged_hashes(
            before.providers,
            hashes,
            |item| is_sure && may_drop(item),
            &mut details,
        );
        let modules = modules
            .merged_into(&before.modules, may_drop, &mut details)
            .into();
        new.full = Some(FullLock { providers, modules });
    }
    for loss in losses_of_trust(&old, &new) {
        match options.accept_signer {
            true => details.push(format!("accepted: {}", loss.summary())),
            false => plan.losses_of_trust.push(loss),
        }
    }
    if details.is_empty() && new.platforms != old.platforms && file.is_some() && !options.check {
        details.push(format!(
            "the platforms of {} are now {}",
            shown(path),
            joined(&options.platforms)
        ));
    }
    let style = file.map(|file| file.style).unwrap_or_default();
    let edit = Edit {
        path: path.to_owned(),
        original,
        contents: Some(style.encode(&render(&new))),
    };
    (!details.is_empty()).then_some(Change { edit, details })
}

type LockedProviders = BTreeMap<(ProviderAddress, Version), LockedProvider>;

/// The hashes of platforms that this run was not asked about stay, since a teammate's lock file may have them.
fn merged_hashes(
    old: LockedProviders,
    hashes: ProviderHashes,
    may_drop: impl Fn(LockItem) -> bool,
    details: &mut Vec<String>,
) -> LockedProviders {
    let (mut new, mut wanted) = (old.clone(), BTreeSet::new());
    for (
        Package {
            name,
            version,
            platform,
        },
        hashed,
    ) in hashes
    {
        let Some(release) = name
            .as_provider()
            .map(|address| (address.clone(), version.clone()))
        else {
            continue;
        };
        wanted.insert(release.clone());
        let Some(Hashed {
            receipt,
            verification,
        }) = hashed
        else {
            details.push(format!("{name} {version}: no hash for {platform}"));
            continue;
        };
        let entry = new.entry(release).or_default();
        let is_republished = entry
            .hashes
            .get(&platform)
            .is_some_and(|(locked, _)| *locked != receipt.sha256);
        let recorded = entry.verification.take();
        entry.verification = if is_republished {
            verification.or(recorded)
        } else {
            recorded.or(verification)
        };
        if entry
            .hashes
            .insert(platform, (receipt.sha256, receipt.tree))
            != Some((receipt.sha256, receipt.tree))
        {
            details.push(format!("{name} {version}: the hashes for {platform}"));
        }
    }
    let may_drop = |(address, version): (ProviderAddress, Version)| {
        may_drop(LockItem::ProviderHashes(address, version))
    };
    for release @ (address, version) in old
        .keys()
        .filter(|it| !wanted.contains(it) && may_drop((*it).clone()))
    {
        new.remove(release);
        details.push(format!("{address} {version}: no longer needed"));
    }
    new
}
