//! What a command that has edited pins or constraints asks of the locks: versions to take, and entries to drop.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use iacup_shims::base::Result;
use iacup_shims::model::{ModuleKey, PackageName, ProviderAddress, Version};
use iacup_shims::project::{LockKey, TERRAFORM_LOCK, TerraformLock};
use iacup_shims::settings::Settings;

use super::lock_file_for;
use crate::plan::{Root, RootId, UsedModule};

/// Unlike `lock --upgrade`, a move accepts no new bytes for a version that is already locked.
#[derive(Default, Clone)]
pub struct Moves {
    /// Of entries of `iacup.lock`.
    pub entries: BTreeMap<(RootId, PackageName), Version>,
    /// Of entries of `.terraform.lock.hcl`.
    pub providers: BTreeMap<(RootId, PackageName), Version>,
    /// By the path of `iacup.lock`. With no version, a branch moves to its newest commit.
    pub modules: BTreeMap<(PathBuf, ModuleKey), Option<Version>>,
    /// By that path too: what only the edited roots used. It goes, unless they still use it.
    released: BTreeMap<PathBuf, BTreeSet<LockItem>>,
}

/// A part of `iacup.lock` that a root can need.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LockItem {
    Entry(LockKey),
    /// With a key of its `needs`.
    ModuleFolder(ModuleKey, String),
    ProviderHashes(ProviderAddress, Version),
}

impl Moves {
    /// `roots` are all those of the repository, as they were before the edits.
    pub fn release(
        &mut self,
        settings: &Settings,
        roots: &[Root],
        is_edited: impl Fn(&Root) -> bool,
    ) {
        let locked = || roots.iter().filter(|root| root.lock_path.is_some());
        let lock_of = |root: &Root| lock_file_for(settings, root.lock_path.clone());
        for root in locked().filter(|root| is_edited(root)) {
            self.released
                .entry(lock_of(root))
                .or_default()
                .extend(items_of(settings, root).0);
        }
        for root in locked().filter(|root| !is_edited(root)) {
            let (Some(released), (items, is_all)) = (
                self.released.get_mut(&lock_of(root)),
                items_of(settings, root),
            ) else {
                continue;
            };
            // A root that cannot be read may need anything.
            released.retain(|item| is_all && !items.contains(item));
        }
    }

    pub(super) fn releases(&self, lock: &Path, item: &LockItem) -> bool {
        self.released
            .get(lock)
            .is_some_and(|items| items.contains(item))
    }
}

/// What `root` needs, and whether all of it could be read.
fn items_of(settings: &Settings, root: &Root) -> (BTreeSet<LockItem>, bool) {
    let (pins, modules) = (
        root.pinned_providers(&root.any_engine(root.target)),
        root.modules(&settings.env),
    );
    let providers = hashed_providers(root);
    let entries = root
        .tools_and_rulesets()
        .chain(pins.iter().flatten())
        .map(|found| LockItem::Entry(found.key()));
    let folder = |UsedModule { used, .. }: &UsedModule| {
        LockItem::ModuleFolder(used.key.clone(), used.needs_key())
    };
    let folders = modules
        .iter()
        .flatten()
        .flat_map(|found| &found.modules)
        .map(folder);
    let hashes = providers.iter().flatten().flat_map(|lock| &lock.entries);
    let hashes = hashes
        .map(|(address, entry)| LockItem::ProviderHashes(address.clone(), entry.version.clone()));
    let are_pins_read = root.tools.iter().all(|used| used.dependency.is_ok()) && pins.is_ok();
    (
        entries.chain(folders).chain(hashes).collect(),
        are_pins_read && modules.is_ok() && providers.is_ok(),
    )
}

/// The `.terraform.lock.hcl` of `root`, if `iacup.lock` holds the hashes of its providers.
fn hashed_providers(root: &Root) -> Result<Option<&TerraformLock>> {
    if !root.has_full_lock || root.git.is_ignored(&root.path.join(TERRAFORM_LOCK))? {
        return Ok(None);
    }
    root.terraform_lock()
}
