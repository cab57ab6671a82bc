//! Passes over the releases that are younger than the policy's `minimum_release_age`.

use std::cell::RefCell;
use std::collections::BTreeMap;

use iacup_shims::base::{Error, ErrorKind, Result};
use iacup_shims::model::{Timestamp, Version};
use iacup_shims::resolve::Dependency;
use iacup_shims::settings::{Policy, Rule, Subject};

use crate::sources::{RegistryModule, Sources, release_date};

/// A release that would have been chosen, were it older.
#[derive(Debug, Clone)]
pub struct TooYoung {
    pub version: Version,
    pub until: Timestamp,
    pub rule: Rule,
}

#[derive(Default)]
pub struct OldEnough {
    /// The best candidate that is, if any.
    pub version: Option<Version>,
    /// The best of those that were passed over.
    pub held_back: Option<TooYoung>,
}

/// The releases of one package or module, under one policy.
pub struct ReleaseAges<'a> {
    sources: &'a Sources,
    policy: &'a Policy,
    subject: Subject,
    origin: Dated<'a>,
    /// It is never held back, so that an upgrade does not go down.
    in_use: Option<&'a Version>,
    verdicts: RefCell<BTreeMap<Version, Verdict>>,
}

enum Dated<'a> {
    Package(&'a Dependency),
    Module(&'a RegistryModule),
    /// Git's list of tags has no dates.
    Never,
}

#[derive(Clone)]
enum Verdict {
    OldEnough,
    NoDate(Rule),
    Young(TooYoung),
    /// A tag with no release.
    Unreleased,
}

impl TooYoung {
    pub fn describe(&self, name: &dyn std::fmt::Display) -> String {
        format!(
            "{name} {} is held back until {}, by {}",
            self.version, self.until, self.rule
        )
    }

    /// For when no older release will do.
    pub fn refusal(&self, name: &dyn std::fmt::Display) -> Error {
        Error::of_kind(ErrorKind::Denied, self.describe(name))
    }
}

impl<'a> ReleaseAges<'a> {
    pub fn of_package(sources: &'a Sources, dependency: &'a Dependency) -> Self {
        let in_use = dependency
            .in_use
            .as_ref()
            .or(dependency.locked().map(|locked| &locked.version));
        let (policy, subject, origin) = (
            &dependency.policy,
            dependency.subject(None),
            Dated::Package(dependency),
        );
        Self {
            sources,
            policy,
            subject,
            origin,
            in_use,
            verdicts: RefCell::default(),
        }
    }

    pub fn of_module(
        sources: &'a Sources,
        module: &'a RegistryModule,
        policy: &'a Policy,
        in_use: Option<&'a Version>,
    ) -> Self {
        let (subject, origin) = (
            Subject::module(&module.address(), None),
            Dated::Module(module),
        );
        Self {
            sources,
            policy,
            subject,
            origin,
            in_use,
            verdicts: RefCell::default(),
        }
    }

    pub fn of_tags(
        sources: &'a Sources,
        address: &str,
        policy: &'a Policy,
        in_use: Option<&'a Version>,
    ) -> Self {
        let (subject, origin) = (Subject::module(address, None), Dated::Never);
        Self {
            sources,
            policy,
            subject,
            origin,
            in_use,
            verdicts: RefCell::default(),
        }
    }

    /// `candidates` are best first. Whatever is returned has had its own date looked up.
    pub fn first_old_enough(&self, candidates: &[Version]) -> Result<OldEnough> {
        let exempt = candidates
            .iter()
            .position(|version| self.is_exempt(version));
        let version = match self.search(&candidates[..exempt.unwrap_or(candidates.len())])? {
            None => exempt.map(|index| &candidates[index]),
            found => found,
        };
        let verdicts = self.verdicts.borrow();
        if let Some((version, Verdict::NoDate(rule))) =
            version.and_then(|version| verdicts.get_key_value(version))
        {
            let subject = self.subject.in_version(version);
            self.sources.terminal.warn(format!(
                "{subject} has no release date, so {rule} cannot hold it back"
            ));
        }
        let mut passed_over = candidates
            .iter()
            .take_while(|candidate| Some(*candidate) != version);
        let held_back = passed_over.find_map(|candidate| match verdicts.get(candidate) {
            Some(Verdict::Young(held_back)) => Some(held_back.clone()),
            _ => None,
        });
        Ok(OldEnough {
            version: version.cloned(),
            held_back,
        })
    }

    fn is_exempt(&self, version: &Version) -> bool {
        self.in_use == Some(version)
            || self
                .policy
                .minimum_age(&self.subject.in_version(version))
                .is_none()
    }

    /// Dates do not simply fall with versions, since an old series gets patches too. But within a series they do, and
    /// so do those of the first releases of one major version's series.
    fn search<'v>(&self, candidates: &'v [Version]) -> Result<Option<&'v Version>> {
        const USUALLY_ENOUGH: usize = 2;
        for version in candidates.iter().take(USUALLY_ENOUGH) {
            if self.is_old_enough(version)? {
                return Ok(Some(version));
            }
        }
        let share = |parts: usize| {
            move |a: &Version, b: &Version| a.numbers()[..parts] == b.numbers()[..parts]
        };
        for major in candidates
            .get(USUALLY_ENOUGH..)
            .unwrap_or_default()
            .chunk_by(share(1))
        {
            let all_series = Vec::from_iter(major.chunk_by(share(2)));
            if let Some(series) = first_that(&all_series, &|series| {
                self.is_old_enough(&series[series.len() - 1])
            })? {
                return first_that(series, &|version| self.is_old_enough(version));
            }
        }
        Ok(None)
    }

    fn is_old_enough(&self, version: &Version) -> Result<bool> {
        let known = self.verdicts.borrow().get(version).cloned();
        let verdict = known.map_or_else(|| self.judge(version), Ok)?;
        self.verdicts
            .borrow_mut()
            .insert(version.clone(), verdict.clone());
        Ok(matches!(verdict, Verdict::OldEnough | Verdict::NoDate(_)))
    }

    fn judge(&self, version: &Version) -> Result<Verdict> {
        let subject = self.subject.in_version(version);
        let Some((age, rule)) = self.policy.minimum_age(&subject) else {
            return Ok(Verdict::OldEnough);
        };
        let date = match self.origin {
            Dated::Package(Dependency { name, .. })
                if !self.sources.of(name).is_released(name, version)? =>
            {
                return Ok(Verdict::Unreleased);
            }
            Dated::Package(dependency) => release_date(self.sources, dependency, version),
            Dated::Module(module) => self.sources.modules().published_at(module, version),
            Dated::Never => Ok(None),
        };
        let needed = |error: Error| error.note(format!("{rule} needs the date of {subject}"));
        Ok(match date.map_err(needed)?.map(|date| date.after(*age)) {
            None => Verdict::NoDate(rule.clone()),
            Some(until) if until <= Timestamp::now() => Verdict::OldEnough,
            Some(until) => Verdict::Young(TooYoung {
                version: version.clone(),
                until,
                rule: rule.clone(),
            }),
        })
    }
}

/// The first of `items` of which `holds` holds, if it then holds of all that follow. The steps double and then halve, so
/// the number of questions grows with the logarithm of its place, and none is about an item far beyond it.
fn first_that<'a, T>(items: &'a [T], holds: &dyn Fn(&T) -> Result<bool>) -> Result<Option<&'a T>> {
    let (mut low, mut high) = (0, None);
    while low < high.unwrap_or(items.len()) {
        let index = high.map_or((2 * low).min(items.len() - 1), |high: usize| {
            low.midpoint(high)
        });
        if holds(&items[index])? {
            high = Some(index)
        } else {
            low = index + 1
        }
    }
    Ok(high.map(|index| &items[index]))
}
