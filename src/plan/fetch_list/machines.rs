//! The machines that each root's packages are fetched for.

use std::collections::BTreeMap;

use iacup_shims::base::{Error, joined, shown};
use iacup_shims::model::Platform;
use iacup_shims::resolve::Dependency;

use crate::plan::{Inventory, Root, RootId};
use crate::sources::Sources;

#[derive(Clone, Copy)]
pub enum Machines<'a> {
    /// The machine of an `install`, whatever a root's `platforms` say.
    Any(Platform),
    /// The machine of an image. A root whose `platforms` lack it is skipped.
    Listed(Platform),
    /// Each root's team of machines, for a mirror. These were given with `--platform`.
    Team(&'a [Platform]),
}

pub struct MachinesByRoot {
    /// The one machine of all roots, which spares a monorepo's `install` the table.
    of_all: Option<Platform>,
    of_roots: BTreeMap<RootId, RootMachines>,
}

struct RootMachines {
    machines: Vec<Platform>,
    /// No platforms are stated, so a tool is also wanted wherever its lock covers.
    follows_lock: bool,
}

impl MachinesByRoot {
    pub fn of(
        sources: &Sources,
        inventory: &Inventory,
        wanted: Machines<'_>,
        errors: &mut Vec<Error>,
    ) -> Self {
        let mut all = Self {
            of_all: None,
            of_roots: BTreeMap::new(),
        };
        for root in &inventory.roots {
            let stated = match wanted {
                Machines::Any(machine) => {
                    all.of_all = Some(machine);
                    break;
                }
                Machines::Listed(machine) => Some(vec![machine]),
                Machines::Team(given) => match root.team_platforms(given) {
                    Ok(stated) => stated,
                    Err(error) => {
                        errors.push(error);
                        continue;
                    }
                },
            };

            let follows_lock = stated.is_none();
            let mut machines = Vec::new();
            for machine in stated.unwrap_or(vec![sources.settings.host]) {
                if root.serves(machine) && !is_skipped(sources, root, machine) {
                    machines.push(machine);
                }
            }
            if follows_lock || !machines.is_empty() {
                let machines = RootMachines {
                    machines,
                    follows_lock,
                };
                all.of_roots.insert(root.id(), machines);
            }
        }
        all
    }

    /// Whether anything of `root` is wanted.
    pub fn has(&self, root: &Root) -> bool {
        self.of_all.is_some() || self.of_roots.contains_key(&root.id())
    }

    pub fn for_package(&self, root: &Root, dependency: &Dependency) -> Vec<Platform> {
        if let Some(machine) = self.of_all {
            return vec![machine];
        }
        let Some(of_root) = self.of_roots.get(&root.id()) else {
            return Vec::new();
        };

        let mut machines = of_root.machines.clone();
        if of_root.follows_lock
            && !dependency.is_provider()
            && let Some(entry) = dependency.locked()
        {
            machines.extend(
                entry
                    .platforms
                    .iter()
                    .filter(|machine| root.serves(**machine)),
            );
        }
        machines
    }
}

/// Whether the `platforms` of `root` leave `machine` out, which is worth a warning.
fn is_skipped(sources: &Sources, root: &Root, machine: Platform) -> bool {
    let Ok(Some(platforms)) = &root.platforms else {
        return false;
    };
    if platforms.contains(&machine) {
        return false;
    }
    sources.terminal.warn(format!(
        "skipping {} for {machine}: its platforms are {}",
        shown(&root.path),
        joined(platforms)
    ));
    true
}
