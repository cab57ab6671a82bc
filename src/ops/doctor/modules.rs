//! The remote modules of a full lock.

use std::collections::BTreeMap;

use iacup_shims::base::shown;
use iacup_shims::project::{IACUP_LOCK, LockedModule, ServedModules};
use iacup_shims::resolve::programs_on_path;

use super::{Check, Finding};
use crate::plan::{Inventory, UsedModule};
use crate::sources::{RemoteModule, Sources};
use crate::store::StoredModule;
use crate::sys::concurrent;

pub fn examine(sources: &Sources, inventory: &Inventory) -> Vec<Finding> {
    let (settings, mut findings, mut to_ask) = (&sources.settings, Vec::new(), BTreeMap::new());
    let has_git = !programs_on_path(&settings.env, "git").is_empty();
    for root in &inventory.roots {
        let (Ok(Some(found)), Some(lock)) = (root.modules(&settings.env), root.locked_modules())
        else {
            continue;
        };
        findings.extend(
            root.module_conflicts(settings)
                .iter()
                .map(|error| Check::Pins.failed_with(error)),
        );
        if ServedModules::read(&root.data_dir).is_some_and(|served| !served.stale(&lock).is_empty())
        {
            let message = format!(
                "the modules in {} are not those of {IACUP_LOCK}",
                shown(&root.data_dir)
            );
            findings.push(Check::StaleModules.found(
                message,
                format!("run `{} init` in {}", root.engine, root.path.display()),
            ));
        }
        for UsedModule { used, locked } in &found.modules {
            let Some((entry, _)) = locked.as_ref().filter(|(entry, _)| entry.commit.is_some())
            else {
                continue;
            };
            let release = entry.release(&used.key);
            if has_git {
                to_ask.extend(
                    used.remote
                        .as_ref()
                        .map(|remote| (release, (remote, entry))),
                );
            } else if StoredModule::find(&settings.home, &release).is_none()
                && !sources.network.has_mirror()
            {
                let message =
                    format!("{release} is in Git, and there is no `git` on PATH to fetch it");
                findings.push(Check::NoGit.found(
                    message,
                    "install git, or set IACUP_MIRROR to a mirror that has it",
                ));
            }
        }
    }
    let ask = |(remote, entry): &(&RemoteModule, &LockedModule)| match sources
        .modules()
        .moved(remote, entry)
    {
        Ok(moved) => moved.map(|warning| Check::MovedTag.failed_with(&warning).only_warning()),
        Err(error) => Some(Check::SourceUnreachable.failed_with(&error)),
    };
    findings.extend(
        concurrent::map(&Vec::from_iter(to_ask.into_values()), ask)
            .into_iter()
            .flatten(),
    );
    findings
}
