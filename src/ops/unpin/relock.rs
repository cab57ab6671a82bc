//! What removing pins does to the locks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use iacup_shims::base::Files;
use iacup_shims::model::{Spec, Version};
use iacup_shims::resolve::{Dependency, fixed_version};
use iacup_shims::settings::Settings;

use crate::plan::{
    Extent, Inventory, LockChanges, LockOptions, Preferred, Released, Repository, Root, RootId,
    UseId, plan_locks,
};
use crate::sources::Sources;

/// Drops the pins' entries. A root that now goes by another pin, or by its constraints, keeps its
/// version if that fits. `files` are the repository's with the pins removed.
pub fn relock(
    files: &Files,
    sources: &Sources,
    specs: &[Spec],
    before: &Repository,
    recursive: bool,
) -> LockChanges {
    let settings = &sources.settings;
    let mut after = Repository::read(files, settings, recursive).inventory;
    if has_stopped_being_a_root(settings, files, before) {
        after.retain(|root| root.path != settings.cwd);
    }
    let pins_after: BTreeMap<RootId, Vec<Dependency>> = after
        .roots
        .iter()
        .map(|root| (root.id(), pins_of(root, specs)))
        .collect();

    let mut preferred = Preferred::default();
    let mut names = Vec::new();
    let mut changed = BTreeSet::new();
    for root in &before.inventory.roots {
        let old = pins_of(root, specs);
        let new = pins_after.get(&root.id()).map_or(&[][..], Vec::as_slice);
        if !old
            .iter()
            .map(Dependency::key)
            .eq(new.iter().map(Dependency::key))
        {
            changed.insert(root.id());
        }
        for pin in old {
            if let Some(version) = version_to_keep(&pin, new) {
                preferred
                    .packages
                    .insert(UseId::of_package(root, &pin.name), version);
            }
            names.push(pin.name);
        }
    }

    let is_changed = |root: &Root| changed.contains(&root.id());
    let released = Released::by_edits(settings, &before.inventory.roots, is_changed);
    after.retain(is_changed);
    keep_locks_reachable(&mut after, &before.inventory, is_changed);
    let options = LockOptions {
        extent: Extent::Packages(names),
        preferred,
        ..LockOptions::default()
    };
    plan_locks(sources, after, &options, &released)
}

/// The pins of `root` that `specs` name. Its rulesets count too, since they go with tflint's pin.
fn pins_of(root: &Root, specs: &[Spec]) -> Vec<Dependency> {
    let mut pins: Vec<Dependency> = root.tools_and_rulesets().cloned().collect();
    pins.extend(
        root.pinned_providers(&root.any_engine(root.target))
            .unwrap_or_default(),
    );
    pins.retain(|pin| {
        pin.name.as_ruleset().is_some() || specs.iter().any(|spec| spec.names(&pin.name))
    });
    pins
}

/// The version of `old`, if the request that takes its place has no entry yet and admits it.
fn version_to_keep(old: &Dependency, new: &[Dependency]) -> Option<Version> {
    let version = fixed_version(old).ok()??;
    let new = new.iter().find(|new| new.name == old.name)?;
    if new.own_entry().is_none()
        && new.pin.request.admits(&version)
        && new.requirements.admits(&version)
    {
        Some(version)
    } else {
        None
    }
}

/// The working directory always counts as a root. But a module that others call is one only while
/// it has a pin, and `lock --recursive` would drop an entry that was made for it.
fn has_stopped_being_a_root(settings: &Settings, files: &Files, before: &Repository) -> bool {
    let is_root_in = |files: &Files| {
        let roots = Repository::roots_below(files, settings, &before.top);
        roots.iter().any(|root| root.path == settings.cwd)
    };
    !is_root_in(files) && is_root_in(&before.inventory.files)
}

/// A directory that is no root without its pin may be the only changed one under its `iacup.lock`.
/// It stays among the roots `after` the edits, asking for nothing, so that its entries are dropped.
fn keep_locks_reachable(
    after: &mut Inventory,
    before: &Inventory,
    is_changed: impl Fn(&Root) -> bool,
) {
    let reached: BTreeSet<_> = after
        .roots
        .iter()
        .map(|root| root.lock_path.clone())
        .collect();
    for root in &before.roots {
        if is_changed(root) && !reached.contains(&root.lock_path) {
            let mut former_root = Root::clone(root);
            former_root.files = after.files.clone();
            former_root.keep_only(&[]);
            former_root.rulesets.dependencies.clear();
            after.roots.push(Arc::new(former_root));
        }
    }
}
