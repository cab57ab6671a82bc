//! The roots that `lock` would refuse whatever `allow_gaps` says, and that `init` therefore
//! excludes.

use iacup_shims::base::Result;
use iacup_shims::project::TERRAFORM_LOCK;
use iacup_shims::settings::Settings;

use crate::plan::{Gap, GapKind, Inventory, Root};

/// Gives a gap for each root that cannot be locked, other than the working directory. The roots'
/// modules must have been fetched.
pub fn unlockable_roots(settings: &Settings, inventory: &Inventory) -> Result<Vec<Gap>> {
    let mut reasons = Vec::new();
    for root in &inventory.roots {
        if root.path != settings.cwd
            && let Some(reason) = why_unlockable(settings, root)?
        {
            reasons.push(reason);
        }
    }
    Ok(reasons)
}

/// A root cannot be locked if its code cannot be read. Nor can it if a part of its code is unknown,
/// and its .terraform.lock.hcl would need a new entry.
fn why_unlockable(settings: &Settings, root: &Root) -> Result<Option<Gap>> {
    let required = match root.required_providers(&settings.env) {
        Ok(required) => required,
        Err(error) => return Ok(Some(Gap::new(GapKind::UnreadableModule, &root.path, error))),
    };
    let Some(gap) = required.gaps.first() else {
        return Ok(None);
    };
    // A lock file that cannot be read is an error of `lock`, and no reason to leave a root out.
    let Ok(lock) = root.terraform_lock() else {
        return Ok(None);
    };

    let lacks_entry = required
        .providers
        .keys()
        .any(|address| lock.is_none_or(|lock| !lock.entries.contains_key(address)));
    if !lacks_entry
        || !root.engine_offline(settings).has_lock_file()
        || root.git.is_ignored(&root.path.join(TERRAFORM_LOCK))?
    {
        return Ok(None);
    }
    Ok(Some(Gap::of_module(root, gap)))
}
