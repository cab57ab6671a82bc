//! Works out an upgrade: the new versions, the edited lines and both kinds of lock.
//!
//! Each step reads the repository as the edits before it would leave it. The last compares that with how it began, so the
//! report says what the files will give, and not only what was intended.

mod choose;
mod files;
mod literals;
mod refs;
mod releases;
mod rule;
mod solve;
mod stage;
mod uses;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use choose::{all_packages, choose, read_modules};
use iacup_shims::base::{Error, Files, Location, Result, shown};
use iacup_shims::model::{PackageName, Spec, Timestamp, Version};
pub use releases::of_module as module_versions;
use stage::Decided;
pub use uses::{Module, Name, Use, modules_of};

use super::{Gap, GapsFor, LockOptions, Repository, Root, failure_of_gaps, gaps_of, plan_locks};
use crate::sources::Sources;
use crate::sys::concurrent;
use crate::sys::files::{Edit, with_edits};

#[derive(Default)]
pub struct UpgradeOptions {
    /// With none, everything moves.
    pub specs: Vec<Spec>,
    pub recursive: bool,
    pub within: Option<Within>,
    /// Constraints, floating pins and Git refs may be edited too.
    pub constraints: bool,
    pub accept_signer: bool,
    pub dry_run: bool,
}

#[derive(Clone, Copy)]
pub enum Within {
    Patch,
    Minor,
}

/// One change of version, and the roots that make it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Move {
    pub name: Name,
    pub from: Option<String>,
    pub to: String,
    pub roots: BTreeSet<PathBuf>,
}

pub struct HeldBack {
    pub name: Name,
    pub newest: String,
    pub roots: BTreeSet<PathBuf>,
    pub blockers: BTreeSet<Blocker>,
}

/// A line that refuses a version.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Blocker {
    pub location: Location,
    pub allows: String,
    /// Why `--constraints` would not help.
    pub obstacle: Option<String>,
    /// For a policy's minimum age: when it will let the version in.
    pub until: Option<Timestamp>,
}

/// With any error, it has no moves and no edits.
#[derive(Default)]
pub struct Upgrade {
    pub moves: Vec<Move>,
    pub held_back: Vec<HeldBack>,
    pub edits: Vec<Edit>,
    pub errors: Vec<Error>,
    pub gaps: Vec<Gap>,
}

impl Within {
    fn holds(self, from: &Version, to: &Version) -> bool {
        let fixed = if matches!(self, Self::Patch) { 2 } else { 1 };
        from.numbers()[..fixed] == to.numbers()[..fixed]
    }
}

impl fmt::Display for Within {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Self::Patch) {
            "patch"
        } else {
            "minor"
        })
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} allows {}", self.location, self.allows)?;
        self.obstacle
            .iter()
            .try_for_each(|obstacle| write!(f, ": {obstacle}"))
    }
}

/// What would move, without working out the locks.
pub fn moves_of_upgrade(sources: &Sources, options: &UpgradeOptions) -> Result<Upgrade> {
    let (
        Decided {
            planned,
            errors,
            gaps,
            ..
        },
        _,
    ) = choose(
        sources,
        options,
        &Repository::read(&Files::on_disk(), &sources.settings, options.recursive),
    )?;
    let moves = grouped(
        planned
            .into_iter()
            .map(|(((root, _), name, ..), it)| (name, it.from, it.to, root)),
    );
    Ok(Upgrade {
        moves,
        errors,
        gaps,
        ..Default::default()
    })
}

pub fn plan_upgrade(
    sources: &Sources,
    options: &UpgradeOptions,
    before: &Repository,
) -> Result<Upgrade> {
    let read_with =
        |edits: &[Edit]| Repository::read(&with_edits(edits), &sources.settings, options.recursive);
    let failed = |errors| {
        Ok(Upgrade {
            errors,
            ..Default::default()
        })
    };
    let (mut decided, mut edits) = choose(sources, options, before)?;
    if decided.errors.is_empty() && !decided.affected.is_empty() {
        let locks = lock_edits(sources, options, before, read_with(&edits), &mut decided);
        // The locks go first. A pin with no entry would stop the shims in locked mode, and an entry too many stops nothing.
        edits.splice(..0, locks);
    }
    if !decided.errors.is_empty() {
        return failed(decided.errors);
    }

    let after = read_with(&edits);
    let moves = compare(sources, before, &after, &mut decided)?;
    read_modules(sources, &after, &mut decided);
    let gaps = check(sources, after, &mut decided);

    let Decided {
        held_back, errors, ..
    } = decided;
    if errors.is_empty() {
        return Ok(Upgrade {
            moves,
            held_back: held_back.into_values().collect(),
            edits,
            errors,
            gaps,
        });
    }
    failed(errors).map(|upgrade| Upgrade { gaps, ..upgrade })
}

fn lock_edits(
    sources: &Sources,
    options: &UpgradeOptions,
    before: &Repository,
    edited: Repository,
    decided: &mut Decided,
) -> Vec<Edit> {
    let settings = &sources.settings;
    read_modules(sources, &edited, decided);
    let is_affected = |root: &Root| decided.affected.contains(&root.id());
    let mut moves = decided.moves.clone();
    moves.release(settings, &before.inventory.roots, is_affected);
    // A new Terraform needs no provider downloaded, unless the old one had no lock file.
    let tool = |name: &Name| {
        if let Name::Package(name @ PackageName::Tool(_)) = name {
            Some(name.clone())
        } else {
            None
        }
    };
    let lacked_lock_file = before
        .inventory
        .roots
        .iter()
        .any(|root| is_affected(root) && !root.engine_offline(settings).has_lock_file());
    let only = decided
        .planned
        .keys()
        .map(|(_, name, ..)| tool(name).filter(|_| !lacked_lock_file))
        .collect();
    let (writes, accept_signer) = (!options.dry_run, options.accept_signer);
    let options = LockOptions {
        only,
        existing_only: true,
        writes,
        accept_signer,
        moves,
        ..Default::default()
    };
    let plan = plan_locks(
        sources,
        &edited.into_inventory(|root, _| is_affected(root)),
        &options,
    );
    decided.errors.extend(plan.errors);
    decided.gaps.extend(plan.gaps);
    plan.changes.into_iter().map(|change| change.edit).collect()
}

/// The moves that the edited files give. Roots that come to share a lock entry with one that moves are among them.
fn compare(
    sources: &Sources,
    before: &Repository,
    after: &Repository,
    decided: &mut Decided,
) -> Result<Vec<Move>> {
    fn all_uses<'a>(sources: &Sources, repository: &'a Repository) -> Vec<Use<'a>> {
        let modules = concurrent::map(&repository.inventory.roots, |root| {
            modules_of(sources, root)
        });
        all_packages(sources, repository, &mut Vec::new())
            .into_iter()
            .chain(modules.into_iter().flatten())
            .collect()
    }
    let label = |used: &Use<'_>| {
        used.current
            .as_ref()
            .map(|it| used.label(it))
            .or_else(|| used.module()?.reference())
    };
    if decided.affected.is_empty() {
        return Ok(Vec::new());
    }
    let mut old: BTreeMap<_, Vec<_>> = BTreeMap::new();
    all_uses(sources, before)
        .iter()
        .for_each(|used| old.entry(used.id()).or_default().extend(label(used)));
    let mut moves = Vec::new();
    for used in all_uses(sources, after) {
        let (id, now, root) = (used.id(), label(&used), used.root.path.clone());
        let (from, to) = match (
            decided.planned.get(&id),
            old.get(&id)
                .and_then(|old| old.first().map(|first| (old, first))),
            now,
        ) {
            (Some(planned), _, Some(now)) => (planned.from.clone(), now),
            (Some(planned), _, None) => {
                let today = solve::version_today(
                    sources,
                    &used,
                    &releases::published(sources, &used, None)?,
                )?;
                let Some(today) = today.filter(|today| {
                    planned
                        .asked
                        .as_ref()
                        .is_none_or(|asked| asked.admits(today))
                }) else {
                    let error = Error::new(format!(
                        "nothing would hold {} at {} in {}",
                        used.name(),
                        planned.to,
                        shown(&root)
                    ));
                    decided.errors.push(
                            error.help("run `iacup lock --full` first, or write that version in place of the range"),
                        );
                    continue;
                };
                (planned.from.clone(), used.label(&today))
            }
            (None, Some((old, first)), Some(now)) if !old.contains(&now) => {
                (Some(first.clone()), now)
            }
            _ => continue,
        };
        let refusing = used
            .current
            .iter()
            .flat_map(|version| used.lines.iter().filter(|line| line.refuses(version)));
        decided.errors.extend(refusing.map(|line| {
            Error::new(format!(
                "{} would be {to} in {}, but {} allows {}",
                used.name(),
                shown(&root),
                line.location,
                line.rule
            ))
            .help("upgrade that directory too, or change that line first")
        }));
        moves.extend((from.as_ref() != Some(&to)).then(|| (used.name(), from, to, root)));
    }
    Ok(grouped(moves))
}

/// Returns the gaps. Those in the roots that move fail the upgrade wherever they would fail `lock`.
fn check(sources: &Sources, after: Repository, decided: &mut Decided) -> Vec<Gap> {
    let inventory = after
        .into_inventory(|root, is_selected| is_selected || decided.affected.contains(&root.id()));
    let gaps = gaps_of(sources, &inventory, GapsFor::Locking);
    let moved = BTreeSet::from_iter(decided.affected.iter().map(|(path, _)| path));
    let in_moved = Vec::from_iter(
        gaps.iter()
            .filter(|gap| moved.contains(&gap.directory))
            .cloned(),
    );
    decided.errors.extend(inventory.problems());
    if let Some(error) = failure_of_gaps(&inventory.files, &sources.settings, &in_moved, false) {
        decided.errors.push(error);
    }
    [gaps, decided.gaps.clone()].concat()
}

fn grouped(moves: impl IntoIterator<Item = (Name, Option<String>, String, PathBuf)>) -> Vec<Move> {
    let mut roots: BTreeMap<_, BTreeSet<PathBuf>> = BTreeMap::new();
    for (name, from, to, root) in moves {
        let order = from.as_ref().and_then(|from| from.parse::<Version>().ok());
        roots
            .entry((name, order, from, to))
            .or_default()
            .insert(root);
    }
    roots
        .into_iter()
        .map(|((name, _, from, to), roots)| Move {
            name,
            from,
            to,
            roots,
        })
        .collect()
}
