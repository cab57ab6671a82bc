//! One pass over some uses: finds those that the command line covers, and collects their moves and edits.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::base::{Error, ErrorKind, Result, real_path};
use iacup_shims::model::{ModuleRequest, Request, Spec, Version};

use super::files::{EditableFiles, Literal};
use super::refs::{self, RefMove};
use super::rule::Rule;
use super::solve::{Candidate, Outcome, solve};
use super::uses::{Name, Subject, Use, UseId};
use super::{Blocker, HeldBack, UpgradeOptions, releases};
use crate::plan::{Gap, GapKind, Moves, Repository, RootId, TooYoung, lock_file_for};
use crate::sources::{Sources, VersionTag, spec_names_module};
use crate::sys::concurrent;

/// A use that is to move.
pub struct Planned {
    pub from: Option<String>,
    pub to: String,
    /// `to`, unless that is a Git ref with no version.
    pub version: Option<Version>,
    pub asked: Option<Request>,
}

/// What the passes so far have decided.
#[derive(Default)]
pub struct Decided {
    pub planned: BTreeMap<UseId, Planned>,
    pub moves: Moves,
    /// The roots that move, or that use an edited line.
    pub affected: BTreeSet<RootId>,
    /// By name and version.
    pub held_back: BTreeMap<(Name, String), HeldBack>,
    /// The same, for versions that were asked for.
    pub blocked: BTreeMap<(Name, String), BTreeSet<Blocker>>,
    /// The SPECs that name something in the selected roots, by their text.
    pub matched: BTreeSet<String>,
    pub errors: Vec<Error>,
    pub gaps: Vec<Gap>,
}

pub struct Stage<'a> {
    pub sources: &'a Sources,
    pub options: &'a UpgradeOptions,
    pub repository: &'a Repository,
    pub decided: &'a mut Decided,
}

/// How the command line covers a use.
enum Covered<'a> {
    Version(Option<Request>),
    Ref(Option<&'a str>),
}

fn names(spec: &Spec, name: &Name) -> bool {
    match name {
        Name::Package(name) => spec.names(name),
        Name::Module(address) => spec
            .module()
            .is_some_and(|spec| spec_names_module(spec, address)),
    }
}

fn covered<'a>(spec: Option<&'a Spec>, used: &Use<'_>) -> Result<Option<Covered<'a>>> {
    let Some(module) = used.module() else {
        return Ok(Some(Covered::Version(
            spec.and_then(|it| it.request.clone()),
        )));
    };
    let asked = spec.and_then(|spec| spec.module()?.version.as_deref());
    Ok(match (module.git(), &module.tag, asked) {
        (None, ..) => Some(Covered::Version(asked.map(str::parse).transpose()?)),
        (_, None, _) => Some(Covered::Ref(asked)),
        (_, Some(_), None) => Some(Covered::Version(None)),
        (_, Some(tag), Some(asked)) => {
            // A commit's id may happen to read as a number with a label.
            let request = asked
                .strip_prefix(&tag.prefix)
                .unwrap_or(asked)
                .parse()
                .ok();
            match request
                .filter(|_| asked.len() < 7 || !asked.bytes().all(|byte| byte.is_ascii_hexdigit()))
            {
                Some(request) => Some(Covered::Version(Some(request))),
                // A tag with another prefix is of another module in the same repository.
                None => VersionTag::parse(asked)
                    .is_none()
                    .then_some(Covered::Ref(Some(asked))),
            }
        }
    })
}

impl Stage<'_> {
    pub fn run(&mut self, uses: &[Use<'_>], files: &mut EditableFiles<'_>) -> Result<()> {
        let (mut by_name, mut by_ref) = (BTreeMap::<_, Vec<Candidate<'_>>>::new(), Vec::new());
        for used in uses {
            let (name, is_selected) = (used.name(), self.repository.is_selected(used.root));
            let spec = self.options.specs.iter().find(|spec| names(spec, &name));
            if spec.is_none() && !self.options.specs.is_empty() {
                continue;
            }
            let Some(covered) = covered(spec, used)? else {
                continue;
            };
            self.decided
                .matched
                .extend(spec.filter(|_| is_selected).map(|spec| spec.text.clone()));
            let prefix = used
                .module()
                .and_then(|module| Some(module.tag.as_ref()?.prefix.clone()));
            match covered {
                Covered::Version(asked) => {
                    by_name.entry((name, prefix)).or_default().push(Candidate {
                        used,
                        is_selected,
                        asked,
                    })
                }
                Covered::Ref(asked) => by_ref.push((used, asked)),
            }
        }
        // Each list is fetched once, and all at the same time. `solve` reports the failures.
        let first = Vec::from_iter(
            by_name
                .values()
                .filter_map(|all| Some(all.iter().find(|it| it.is_selected)?.used)),
        );
        concurrent::map_fetching(&first, |used| {
            drop(releases::published(self.sources, used, None))
        });

        let mut literals = Vec::new();
        for ((name, _), candidates) in &by_name {
            match solve(self.sources, files, self.options, candidates) {
                Ok((outcomes, edited)) => {
                    candidates
                        .iter()
                        .zip(outcomes)
                        .for_each(|(candidate, outcome)| self.record(candidate, outcome));
                    literals.extend(edited);
                }
                Err(error)
                    if error.kind() == ErrorKind::Unsupported && self.options.specs.is_empty() =>
                {
                    let error = error.note(format!("so {name} is not upgraded"));
                    let selected = candidates.iter().filter(|it| it.is_selected);
                    self.decided.gaps.extend(selected.map(|it| {
                        Gap::new(GapKind::NoReleases, &it.used.root.path, error.clone())
                    }));
                }
                Err(error) => self.decided.errors.push(error),
            }
        }
        for (used, asked) in &by_ref {
            // Roots that share the call, or the branch's entry in the lock, move together.
            let call = |used: &Use<'_>| {
                used.module()
                    .map(|it| (real_path(&it.used.location.path), it.used.location.line))
            };
            let shares = |other: &Use<'_>| match asked {
                Some(_) => other.name() == used.name() && call(other) == call(used),
                None => other.entry == used.entry,
            };
            if self.repository.is_selected(used.root)
                || by_ref
                    .iter()
                    .any(|(it, _)| self.repository.is_selected(it.root) && shares(it))
            {
                match refs::plan(self.sources, files, self.options, used, *asked) {
                    Ok(outcome) => literals.extend(self.record_ref(used, *asked, outcome)),
                    Err(error) => self.decided.errors.push(error),
                }
            }
        }
        files.replace(literals)
    }

    fn record(&mut self, Candidate { used, asked, .. }: &Candidate<'_>, outcome: Outcome) {
        let (
            Outcome {
                from,
                to,
                held_back,
                too_young,
                is_blocked,
                new_rules,
            },
            decided,
        ) = (outcome, &mut *self.decided);
        let by_age = too_young.map(
            |TooYoung {
                 version,
                 until,
                 rule,
             }| {
                let (allows, obstacle) = (
                    format!("releases older than {}", rule.value),
                    Some(format!("until {until}")),
                );
                (
                    version,
                    BTreeSet::from([Blocker {
                        location: rule.location(),
                        allows,
                        obstacle,
                        until: Some(until),
                    }]),
                )
            },
        );
        for (newest, blockers) in held_back.into_iter().chain(by_age) {
            let (name, newest) = (used.name(), used.label(&newest));
            if is_blocked {
                decided
                    .blocked
                    .entry((name, newest))
                    .or_default()
                    .extend(blockers);
            } else {
                let empty = HeldBack {
                    name: name.clone(),
                    newest: newest.clone(),
                    roots: BTreeSet::new(),
                    blockers: BTreeSet::new(),
                };
                let held = decided.held_back.entry((name, newest)).or_insert(empty);
                held.roots.insert(used.root.path.clone());
                held.blockers.extend(blockers);
            }
        }
        // A use that stays keeps its version, though an edit gives it a new entry in the lock.
        let Some(version) = to
            .clone()
            .or(from.clone().filter(|_| !new_rules.is_empty()))
        else {
            return;
        };
        decided.affected.insert(used.root.id());
        match &used.subject {
            Subject::Pinned(it) => drop(
                decided
                    .moves
                    .entries
                    .insert((used.root.id(), it.name.clone()), version),
            ),
            Subject::Provider(it) => drop(
                decided
                    .moves
                    .providers
                    .insert((used.root.id(), it.name.clone()), version),
            ),
            Subject::Module(module) if module.tag.is_none() => {
                let mut key = module.used.key.clone();
                if let Some(Rule::Constraint(edited)) = new_rules.first() {
                    key.request = ModuleRequest::of_constraint(Some(edited));
                }
                let lock = lock_file_for(&self.sources.settings, used.root.lock_path.clone());
                decided.moves.modules.insert((lock, key), Some(version));
            }
            Subject::Module(_) => {}
        }
        if let Some(to) = to {
            let from = from.map(|from| used.label(&from));
            decided.planned.insert(
                used.id(),
                Planned {
                    from,
                    to: used.label(&to),
                    version: Some(to),
                    asked: asked.clone(),
                },
            );
        }
    }

    fn record_ref(
        &mut self,
        used: &Use<'_>,
        asked: Option<&str>,
        outcome: RefMove,
    ) -> Vec<Literal> {
        let (Some(module), asked) = (used.module(), asked.unwrap_or_default().to_owned()) else {
            return Vec::new();
        };
        let (to, literals) = match outcome {
            RefMove::Stays => return Vec::new(),
            RefMove::Blocked(blocker) => {
                self.decided
                    .blocked
                    .entry((used.name(), asked))
                    .or_default()
                    .insert(blocker);
                return Vec::new();
            }
            RefMove::Edited(literals) => (asked, literals),
            RefMove::Commit(to) => {
                let lock = lock_file_for(&self.sources.settings, used.root.lock_path.clone());
                self.decided
                    .moves
                    .modules
                    .insert((lock, module.used.key.clone()), None);
                (to, Vec::new())
            }
        };
        self.decided.affected.insert(used.root.id());
        self.decided.planned.insert(
            used.id(),
            Planned {
                from: module.reference(),
                to,
                version: None,
                asked: None,
            },
        );
        literals
    }
}
