//! All the roots of the repository here, for commands whose edits reach further than the directories that they are given.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iacup_shims::base::Files;
use iacup_shims::project::{ProjectReader, repository_top};
use iacup_shims::resolve::project_top;
use iacup_shims::settings::Settings;

use super::inventory::team_inventory_of;
use super::{GapKind, Git, Inventory, Root, RootId};

pub struct Repository {
    pub top: PathBuf,
    pub inventory: Inventory,
    /// The working directory, and with `--recursive` the roots below it.
    selected: BTreeSet<RootId>,
}

impl Repository {
    pub fn read(files: &Files, settings: &Settings, recursive: bool) -> Self {
        let top = Self::top(files, settings).to_owned();
        let git = Arc::new(Git::new(files));
        let mut inventory = team_inventory_of(files, &git, settings, &settings.cwd, recursive, &[]);
        let selected = BTreeSet::from_iter(inventory.roots.iter().map(Root::id));
        if !recursive || top != settings.cwd {
            let others = team_inventory_of(files, &git, settings, &top, true, &[]);
            inventory.roots.extend(
                others
                    .roots
                    .into_iter()
                    .filter(|root| !selected.contains(&root.id())),
            );
            // Without Git's index it is not known which roots an edit reaches.
            let of_indexes = others
                .gaps
                .into_iter()
                .filter(|gap| gap.kind == GapKind::UnreadableFile);
            inventory.gaps.extend(of_indexes);
        }
        Self {
            top,
            inventory,
            selected,
        }
    }

    /// Outside Git, the highest folder with a lock or a pin that applies here, other than the user's home directory.
    pub fn top<'a>(files: &Files, settings: &'a Settings) -> &'a Path {
        let reader = ProjectReader::over(files, settings, settings.host);
        let cwd = settings.cwd.as_path();
        let outside_git = || {
            let lock = reader.lock_path(cwd);
            let of_lock = cwd
                .ancestors()
                .find(|dir| lock.as_deref().and_then(Path::parent) == Some(dir));
            let tools = settings.config.tools();
            let of_pins = tools
                .iter()
                .filter_map(|tool| Some(reader.nearest_pin(cwd, tool).ok()??.1));
            let is_project = |dir: &&Path| {
                dir.parent().is_some() && Some(*dir) != settings.env.user_folder().as_deref()
            };
            let folders = of_pins
                .chain(of_lock)
                .filter(is_project)
                .chain([project_top(&reader, cwd)]);
            folders
                .min_by_key(|dir| dir.components().count())
                .unwrap_or(cwd)
        };
        repository_top(&settings.env, cwd).unwrap_or_else(outside_git)
    }

    pub fn is_selected(&self, root: &Root) -> bool {
        self.selected.contains(&root.id())
    }

    /// Only the roots for which `keep` holds.
    pub fn into_inventory(self, keep: impl Fn(&Root, bool) -> bool) -> Inventory {
        let Self {
            mut inventory,
            selected,
            ..
        } = self;
        inventory
            .roots
            .retain(|root| keep(root, selected.contains(&root.id())));
        inventory
    }
}
