//! All the roots of the repository here, for commands whose edits reach further than the
//! directories that they are given.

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
        let selected: BTreeSet<RootId> = inventory.roots.iter().map(|root| root.id()).collect();

        if !recursive || top != settings.cwd {
            let mut others = team_inventory_of(files, &git, settings, &top, true, &[]);
            others.roots.retain(|root| !selected.contains(&root.id()));
            // Without Git's index it is not known which roots an edit reaches.
            others
                .gaps
                .retain(|gap| gap.kind == GapKind::UnreadableFile);
            inventory.roots.extend(others.roots);
            inventory.gaps.extend(others.gaps);
            inventory.searched_from = others.searched_from;
        }
        Self {
            top,
            inventory,
            selected,
        }
    }

    /// Every root of the repository whose top is `top`, with none selected.
    pub fn roots_below(files: &Files, settings: &Settings, top: &Path) -> Vec<Arc<Root>> {
        let git = Arc::new(Git::new(files));
        team_inventory_of(files, &git, settings, top, true, &[]).roots
    }

    /// The top of the Git checkout. Outside Git, it is the highest folder with a lock or a pin that
    /// applies here, other than the user's home directory.
    pub fn top<'a>(files: &Files, settings: &'a Settings) -> &'a Path {
        let cwd = settings.cwd.as_path();
        if let Some(top) = repository_top(&settings.env, cwd) {
            return top;
        }

        let reader = ProjectReader::over(files, settings, settings.host);
        let mut folders = Vec::new();
        for tool in settings.config.tools() {
            if let Ok(Some((_, dir))) = reader.nearest_pin(cwd, &tool) {
                folders.push(dir);
            }
        }
        if let Some(lock) = reader.lock_path(cwd) {
            folders.extend(cwd.ancestors().find(|dir| lock.parent() == Some(dir)));
        }
        let user_folder = settings.env.user_folder();
        folders.retain(|dir| dir.parent().is_some() && Some(*dir) != user_folder.as_deref());
        folders.push(project_top(&reader, cwd));

        let highest = folders
            .into_iter()
            .min_by_key(|dir| dir.components().count());
        highest.unwrap_or(cwd)
    }

    pub fn is_selected(&self, root: &Root) -> bool {
        self.selected.contains(&root.id())
    }

    /// Keeps the selected roots, and those others for which `keep` holds.
    pub fn retain_selected_and(&mut self, keep: impl Fn(&Root) -> bool) {
        let selected = &self.selected;
        self.inventory
            .retain(|root| selected.contains(&root.id()) || keep(root));
    }
}
