//! The remote modules of a full lock: what the roots use, merged into what the lock has.

use iacup_shims::model::ModuleKey;
use iacup_shims::project::{LockedModule, LockedModules};

use super::released::{Dropping, LockItem};
use crate::plan::ResolvedModules;

/// The lock's modules after this run. `details` gets a line for each that differs.
pub fn merged(
    old: &LockedModules,
    resolved: &ResolvedModules,
    dropping: &Dropping<'_>,
    details: &mut Vec<String>,
) -> LockedModules {
    // A module that could not be fetched may call any of the others.
    let may_drop = |key: &ModuleKey, folder: &str| {
        resolved.missing.is_empty()
            && dropping.allows(&LockItem::ModuleFolder(key.clone(), folder.to_owned()))
    };

    let mut new = LockedModules::new();
    for (key, entry) in old {
        let mut kept = entry.clone();
        kept.needs.retain(|folder, _| !may_drop(key, folder));
        if !resolved.wanted.contains_key(key) {
            let has_no_user =
                kept.needs.is_empty() && (!entry.needs.is_empty() || may_drop(key, ""));
            if has_no_user {
                details.push(format!("{key}: no longer needed"));
                continue;
            }
            if kept != *entry {
                details.push(format!("{key}: some of its folders are no longer in use"));
            }
        }
        new.insert(key.clone(), kept);
    }
    for key in &resolved.missing {
        details.push(format!("{key}: not locked"));
    }

    for (key, wanted) in &resolved.wanted {
        let mut entry = wanted.clone();
        // Roots that this run does not see may use other folders of the same content.
        if let Some(kept) = new.remove(key)
            && kept.hash == entry.hash
        {
            for (folder, needs) in kept.needs {
                entry.needs.entry(folder).or_insert(needs);
            }
        }
        if let Some(change) = describe_change(old.get(key), &entry) {
            details.push(format!("{key}: {change}"));
        }
        new.insert(key.clone(), entry);
    }
    new
}

fn describe_change(old: Option<&LockedModule>, new: &LockedModule) -> Option<String> {
    let Some(old) = old else {
        return Some(describe(new));
    };
    if describe(old) != describe(new) {
        return Some(format!("{} -> {}", describe(old), describe(new)));
    }
    if old != new {
        return Some("its folders in use, or what they need, have changed".to_owned());
    }
    None
}

fn describe(entry: &LockedModule) -> String {
    let content = match &entry.commit {
        Some(commit) => format!("commit {}", commit.short()),
        None => entry.hash.to_string(),
    };
    match &entry.version {
        Some(version) => format!("{version} ({content})"),
        None => content,
    }
}
