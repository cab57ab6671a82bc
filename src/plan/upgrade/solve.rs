//! Chooses the new version of each use of one tool, provider or module, and the lines to edit for it.
//!
//! Each use first gets the newest version that it could have alone. Uses that share a line or a lock entry, and cannot
//! both have theirs, are then put in one group, which gets one version. That is repeated until none disagree.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::base::{Error, Location, Result, joined, real_path, shown};
use iacup_shims::model::{Request, Version};

use super::files::{EditableFiles, Literal};
use super::releases::Limits;
use super::rule::Rule;
use super::uses::{Line, LineKind, Subject, Use};
use super::{Blocker, UpgradeOptions, releases};
use crate::plan::{OldEnough, TooYoung};
use crate::sources::{Releases, Sources};

pub struct Candidate<'a> {
    pub used: &'a Use<'a>,
    /// The command covers its root. The others move only if they must.
    pub is_selected: bool,
    /// The version in the SPEC.
    pub asked: Option<Request>,
}

/// What becomes of one use.
#[derive(Clone, Default)]
pub struct Outcome {
    /// Its version, or where nothing holds it at one, the newest that its lines allow.
    pub from: Option<Version>,
    /// `None` if it stays.
    pub to: Option<Version>,
    /// A newer version, and the lines that refuse it.
    pub held_back: Option<(Version, BTreeSet<Blocker>)>,
    /// A newer version that its lines allow, and that it gets once that is old enough.
    pub too_young: Option<TooYoung>,
    /// It cannot have the version that was asked for.
    pub is_blocked: bool,
    /// What its edited lines will say.
    pub new_rules: Vec<Rule>,
}

/// A line, by its real path and what it says.
type LineId = (Location, String);

struct Solver<'a> {
    sources: &'a Sources,
    options: &'a UpgradeOptions,
    candidates: &'a [Candidate<'a>],
    /// For each candidate, those of its `lines`.
    ids: Vec<Vec<LineId>>,
    /// The lines that this command could edit, with where they are written; or why one cannot be edited after all.
    literals: BTreeMap<LineId, Result<Vec<Literal>, String>>,
    /// For each candidate, the first of its group.
    groups: Vec<usize>,
    /// They are fetched only for a group with a selected member.
    releases: Vec<Releases>,
    from: Vec<Option<Version>>,
}

/// Returns an outcome for each of `candidates`, and the new texts.
pub fn solve(
    sources: &Sources,
    files: &EditableFiles<'_>,
    options: &UpgradeOptions,
    candidates: &[Candidate<'_>],
) -> Result<(Vec<Outcome>, Vec<Literal>)> {
    let id = |Line { location, rule, .. }: &Line| {
        (
            Location {
                path: real_path(&location.path).unwrap_or(location.path.clone()),
                ..*location
            },
            rule.to_string(),
        )
    };
    let mut solver = Solver {
        sources,
        options,
        candidates,
        ids: candidates
            .iter()
            .map(|it| it.used.lines.iter().map(id).collect())
            .collect(),
        literals: BTreeMap::new(),
        groups: (0..candidates.len()).collect(),
        releases: vec![Releases::default(); candidates.len()],
        from: candidates
            .iter()
            .map(|it| it.used.current.clone())
            .collect(),
    };
    loop {
        let mut outcomes = Vec::from_iter(solver.from.iter().map(|from| Outcome {
            from: from.clone(),
            ..Default::default()
        }));
        let mut members: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        solver
            .groups
            .iter()
            .enumerate()
            .for_each(|(index, group)| members.entry(*group).or_default().push(index));
        for group in members
            .values()
            .filter(|group| group.iter().any(|index| candidates[*index].is_selected))
        {
            group
                .iter()
                .try_for_each(|index| solver.prepare(files, *index))?;
            let outcome = solver.choose(group)?;
            for index in group {
                let from = solver.from[*index].clone();
                outcomes[*index] = Outcome {
                    to: outcome.to.clone().filter(|to| from.as_ref() != Some(to)),
                    from,
                    ..outcome.clone()
                };
            }
        }
        if let Some(literals) = solver.reconcile(&mut outcomes) {
            return Ok((outcomes, literals));
        }
    }
}

/// The version that `used` has, or that a machine with nothing installed would take.
pub fn version_today(
    sources: &Sources,
    used: &Use<'_>,
    releases: &Releases,
) -> Result<Option<Version>> {
    let fits = |version: &Version| {
        !version.is_prerelease() && used.lines.iter().all(|line| line.rule.admits(version))
    };
    let newest =
        || Ok(releases::newest(sources, used, &Limits::of([used]), releases, fits)?.version);
    used.current
        .clone()
        .map_or_else(newest, |current| Ok(Some(current)))
}

impl Solver<'_> {
    fn lines(&self, index: usize) -> impl Iterator<Item = (&Line, &LineId)> {
        self.candidates[index]
            .used
            .lines
            .iter()
            .zip(&self.ids[index])
    }

    fn prepare(&mut self, files: &EditableFiles<'_>, index: usize) -> Result<()> {
        let Candidate { used, asked, .. } = &self.candidates[index];
        if self.releases[index].is_empty() {
            self.releases[index] =
                releases::published(self.sources, used, asked.as_ref().and_then(Request::exact))?;
            self.from[index] = version_today(self.sources, used, &self.releases[index])?;
        }
        for (line, id) in used.lines.iter().zip(&self.ids[index]) {
            let may_edit = match line.kind {
                LineKind::Pin => {
                    line.rule.is_exact_pin() || asked.is_some() || self.options.constraints
                }
                LineKind::WeakerPin => true,
                LineKind::Constraint | LineKind::Call => self.options.constraints,
                LineKind::Fixed(_) => false,
            };
            if may_edit && !self.literals.contains_key(id) {
                let prefix = used
                    .module()
                    .and_then(|module| module.tag.as_ref())
                    .map_or("", |tag| &tag.prefix);
                let found = files.literals(used, line)?.and_then(|found| {
                    let mut found = Vec::from_iter(
                        found
                            .into_iter()
                            .filter_map(|literal| literal.after(prefix)),
                    );
                    found.retain(|literal| line.rule.is_written_as(&literal.text));
                    Some(found)
                        .filter(|found| !found.is_empty())
                        .ok_or("it is computed, or is a pattern")
                });
                self.literals
                    .insert(id.clone(), found.map_err(str::to_owned));
            }
        }
        Ok(())
    }

    /// The line's new texts, and what it then allows.
    fn moved(&self, line: &Line, id: &LineId, version: &Version) -> Option<(Vec<Literal>, Rule)> {
        let literals = self.literals.get(id)?.as_ref().ok()?;
        let moved = |literal: &Literal| {
            line.rule
                .moved(&literal.text, version)
                .map(|(text, rule)| (literal.with_text(text), rule))
        };
        let (literals, mut rules): (_, Vec<_>) = literals
            .iter()
            .map(moved)
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .unzip();
        Some((literals, rules.pop()?))
    }

    fn blocks(&self, line: &Line, id: &LineId, version: &Version) -> bool {
        line.refuses(version) && self.moved(line, id, version).is_none()
    }

    fn blocker(&self, line: &Line, id: &LineId) -> Blocker {
        let obstacle = match (&line.kind, self.literals.get(id)) {
            (LineKind::Fixed(why), _) | (_, Some(Err(why))) => Some(why.clone()),
            (_, Some(Ok(_))) => Some("no other number would let that version in".to_owned()),
            (_, None) => None,
        };
        Blocker {
            location: line.location.clone(),
            allows: line.rule.to_string(),
            obstacle,
            until: None,
        }
    }

    /// Whether the command line lets a candidate go to `version`. It goes back only if that is what was asked for.
    fn is_in_range(&self, index: usize, version: &Version) -> bool {
        let (Candidate { asked, .. }, from) = (&self.candidates[index], self.from[index].as_ref());
        let takes_prereleases = || {
            self.lines(index)
                .any(|(line, _)| line.kind == LineKind::Pin && line.rule.admits(version))
        };
        let is_wanted = asked.as_ref().map_or_else(
            || !version.is_prerelease() || takes_prereleases(),
            |it| it.admits(version),
        );
        is_wanted
            && from.is_none_or(|from| {
                let may_go_back = asked.as_ref().is_some_and(|asked| !asked.admits(from));
                (version >= from || may_go_back)
                    && self
                        .options
                        .within
                        .is_none_or(|within| within.holds(from, version))
            })
    }

    fn choose(&self, group: &[usize]) -> Result<Outcome> {
        let (Candidate { used, asked, .. }, releases) =
            (&self.candidates[group[0]], &self.releases[group[0]]);
        let lines = BTreeMap::from_iter(
            group
                .iter()
                .flat_map(|index| self.lines(*index))
                .map(|(line, id)| (id, line)),
        );
        let is_in_range =
            |version: &Version| group.iter().all(|index| self.is_in_range(*index, version));
        let is_free = |version: &Version| {
            !lines
                .iter()
                .any(|(id, line)| self.blocks(line, id, version))
        };
        let limits = Limits::of(group.iter().map(|index| self.candidates[*index].used));
        let (
            OldEnough {
                version: newest,
                held_back: newest_too_young,
            },
            OldEnough {
                version: to,
                held_back: too_young,
            },
        ) = match asked.as_ref().and_then(Request::exact) {
            Some(exact) => {
                limits.check(used, exact)?;
                let newest = Some(exact.clone())
                    .filter(|exact| releases.contains(exact) && is_in_range(exact));
                [newest.clone(), newest.filter(is_free)]
                    .map(|version| OldEnough {
                        version,
                        held_back: None,
                    })
                    .into()
            }
            None => (
                releases::newest(self.sources, used, &limits, releases, is_in_range)?,
                releases::newest(self.sources, used, &limits, releases, |version| {
                    is_in_range(version) && is_free(version)
                })?,
            ),
        };
        let is_met = |asked: &Request| {
            group.iter().all(|it| {
                self.from[*it]
                    .as_ref()
                    .is_some_and(|from| asked.admits(from))
            })
        };
        let unmet = asked
            .as_ref()
            .filter(|asked| to.is_none() && !is_met(asked));
        if let (Some(asked), None) = (unmet, &newest) {
            if let Some(too_young) = newest_too_young {
                return Err(too_young
                    .refusal(&used.name())
                    .help("wait, or ask for that version exactly"));
            }
            releases
                .iter()
                .rfind(|version| is_in_range(version))
                .map_or(Ok(()), |it| limits.check(used, it))?;
            let within = self
                .options
                .within
                .map_or(String::new(), |within| format!(" within the {within} line"));
            let stable = releases
                .iter()
                .rev()
                .filter(|version| !version.is_prerelease());
            return Err(Error::new(format!(
                "no release of {} matches {asked}{within}",
                used.name()
            ))
            .note(format!(
                "the newest are: {}",
                joined(stable.take(5).map(|version| used.label(version)))
            ))
            .help("name one that is published"));
        }
        let held_back = newest
            .filter(|newest| Some(newest) != to.as_ref())
            .map(|newest| {
                let blocking = lines
                    .iter()
                    .filter(|(id, line)| self.blocks(line, id, &newest));
                let blockers = blocking.map(|(id, line)| self.blocker(line, id)).collect();
                (newest, blockers)
            });
        Ok(Outcome {
            to,
            held_back,
            too_young,
            is_blocked: unmet.is_some(),
            ..Default::default()
        })
    }

    /// Works out the edits. `None` if that showed a disagreement, so that the versions must be chosen again.
    fn reconcile(&mut self, outcomes: &mut [Outcome]) -> Option<Vec<Literal>> {
        let versions = Vec::from_iter(outcomes.iter().map(|it| it.to.clone().or(it.from.clone())));
        let mut users: BTreeMap<&LineId, (&Line, Vec<usize>)> = BTreeMap::new();
        for index in 0..outcomes.len() {
            self.lines(index)
                .for_each(|(line, id)| users.entry(id).or_insert((line, Vec::new())).1.push(index));
        }
        let (mut literals, mut together, mut shared, mut edited) =
            (Vec::new(), Vec::new(), Vec::new(), BTreeSet::new());
        for (id, (line, users)) in users {
            let refused = users.iter().filter(|index| {
                outcomes[**index]
                    .to
                    .as_ref()
                    .is_some_and(|to| !line.rule.admits(to))
            });
            let Some(&first) = refused.max_by_key(|index| &versions[**index]) else {
                continue;
            };
            let Some((texts, rule)) = versions[first]
                .as_ref()
                .and_then(|to| self.moved(line, id, to))
            else {
                continue;
            };
            for &index in &users {
                // What nothing holds at a version follows a line that it shares.
                let fits = versions[index]
                    .as_ref()
                    .is_some_and(|version| rule.admits(version));
                match line.kind {
                    _ if fits => {}
                    LineKind::Constraint
                        if !self.candidates[index].is_selected
                            && self.groups[index] != self.groups[first] =>
                    {
                        let root = shown(&self.candidates[index].used.root.path);
                        shared.push((
                            id.clone(),
                            format!("{root} uses it too, and is not being upgraded"),
                        ));
                    }
                    _ => together.push((first, index)),
                }
                outcomes[index].new_rules.push(rule.clone());
                edited.extend((line.kind != LineKind::WeakerPin).then_some(index));
            }
            literals.extend(texts);
        }
        // An edit gives a use another entry in `iacup.lock`, whose keys are what the lines say.
        let mut entries = BTreeMap::new();
        for (index, Candidate { used, .. }) in self.candidates.iter().enumerate() {
            let entry = used.entry.as_ref().filter(|_| {
                !edited.contains(&index) || matches!(used.subject, Subject::Provider(_))
            });
            let first = entry.map_or(index, |entry| *entries.entry(entry).or_insert(index));
            together.extend((outcomes[first].to != outcomes[index].to).then_some((first, index)));
        }
        let mut has_changed = !shared.is_empty();
        self.literals
            .extend(shared.into_iter().map(|(id, why)| (id, Err(why))));
        for (left, right) in together {
            let (left, right) = (self.groups[left], self.groups[right]);
            has_changed |= left != right;
            self.groups
                .iter_mut()
                .filter(|group| **group == left.max(right))
                .for_each(|group| *group = left.min(right));
        }
        (!has_changed).then_some(literals)
    }
}
