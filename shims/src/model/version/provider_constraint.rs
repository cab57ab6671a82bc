//! The constraint dialect of providers, which differs from that of `required_version`.

use std::fmt;
use std::str::FromStr;

use super::number::Version;
use super::operator::{Operator, WrittenTerm};
use crate::base::{Error, Result, joined};

/// Terms that must all hold for a provider's version. With no terms, any release is admitted.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProviderConstraint(Vec<Term>);

impl ProviderConstraint {
    /// Joins `constraints` into one that holds when all of them do.
    pub fn all_of<'a>(constraints: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut terms = Vec::new();
        for constraint in constraints {
            terms.extend_from_slice(&constraint.0);
        }
        Self::from_terms(terms)
    }

    fn from_terms(mut terms: Vec<Term>) -> Self {
        terms.sort();
        terms.dedup();
        Self(terms)
    }

    /// Reads the request of a SPEC or of `[providers]`. As for tools, `3.74` is the newest 3.74.x,
    /// and `latest` the newest of all.
    pub fn of_request(text: &str) -> Result<Self> {
        let text = text.trim();
        if text == "latest" {
            return Ok(Self::default());
        }

        let request = text.strip_prefix('v').unwrap_or(text);
        if is_prefix(request) {
            return format!("~> {request}.0").parse();
        }
        request.parse()
    }

    /// This constraint without the terms that `version` breaks.
    pub fn allowing(&self, version: &Version) -> Self {
        let kept = self.0.iter().filter(|term| term.admits(version));
        Self(kept.cloned().collect())
    }

    /// This constraint without the terms that `other` has too.
    pub fn without(&self, other: &Self) -> Self {
        let kept = self.0.iter().filter(|term| !other.0.contains(term));
        Self(kept.cloned().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether every term holds for `version`. Unlike `admits`, this does not ask that a
    /// pre-release be named exactly.
    pub fn holds_for(&self, version: &Version) -> bool {
        self.0.iter().all(|term| term.admits(version))
    }

    /// Whether `version` is a candidate. A pre-release is one only if it is named exactly.
    pub fn admits(&self, version: &Version) -> bool {
        if version.is_prerelease() && self.exact() != Some(version) {
            return false;
        }
        self.holds_for(version)
    }

    /// The version that an `=` term names, which is then the only possible match.
    pub fn exact(&self) -> Option<&Version> {
        self.0
            .iter()
            .find(|term| term.operator == Operator::Equal)
            .map(|term| &term.version)
    }
}

impl FromStr for ProviderConstraint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let terms: Option<Vec<Term>> = text.split(',').map(Term::parse).collect();
        let Some(terms) = terms else {
            let message = format!("`{text}` is not a provider version constraint");
            let help = "write it like 3.74.0, \"~> 3.74\" or \">= 3.0, < 4.0\"";
            return Err(Error::new(message).help(help));
        };
        Ok(Self::from_terms(terms))
    }
}

/// A constraint prints in the normal form that Terraform writes in its lock file.
impl fmt::Display for ProviderConstraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&joined(&self.0))
    }
}

/// One comparison in a constraint. The fields are in the order in which Terraform sorts terms for
/// its lock file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Term {
    version: Version,
    operator: Operator,
    /// `~> 1.2` and `~> 1` let the minor number rise; `~> 1.2.0` does not.
    minor_may_rise: bool,
}

impl Term {
    fn parse(text: &str) -> Option<Self> {
        let WrittenTerm { operator, bound } = WrittenTerm::split(text.trim());
        let bound = bound.strip_prefix(' ').unwrap_or(bound);

        let labels = labels_of(bound);
        let numbers = &bound[..bound.len() - labels.len()];
        let parts: Vec<u64> = numbers.split('.').map(parse_part).collect::<Option<_>>()?;
        if parts.len() > 3 {
            return None;
        }

        let part = |index: usize| parts.get(index).copied().unwrap_or(0);
        let padded = format!("{}.{}.{}{labels}", part(0), part(1), part(2));
        Some(Self {
            version: padded.parse().ok()?,
            operator,
            minor_may_rise: operator == Operator::Pessimistic && parts.len() < 3,
        })
    }

    fn admits(&self, version: &Version) -> bool {
        let fixed = self.count_fixed_numbers();
        let keeps_fixed_numbers = version.numbers()[..fixed] == self.version.numbers()[..fixed];
        keeps_fixed_numbers && self.operator.accepts(version.cmp(&self.version))
    }

    /// Counts the leading numbers that a version must share with the bound of a `~>`.
    fn count_fixed_numbers(&self) -> usize {
        match self.operator {
            Operator::Pessimistic if self.minor_may_rise => 1,
            Operator::Pessimistic => 2,
            _ => 0,
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = self.version.to_string();
        if self.operator == Operator::Equal {
            return f.write_str(&version);
        }
        if self.minor_may_rise {
            let [major, minor, _patch] = self.version.numbers();
            return write!(f, "~> {major}.{minor}{}", labels_of(&version));
        }
        write!(f, "{} {version}", self.operator.symbol())
    }
}

/// Whether a request is only one or two numbers, such as `3` or `3.74`.
fn is_prefix(request: &str) -> bool {
    let is_number = |part: &str| part.parse::<u32>().is_ok();
    request.split('.').count() < 3 && request.split('.').all(is_number)
}

/// The `-PRERELEASE` and `+METADATA` at the end of a version's text, with their signs.
fn labels_of(version: &str) -> &str {
    match version.find(['-', '+']) {
        Some(start) => &version[start..],
        None => "",
    }
}

fn parse_part(part: &str) -> Option<u64> {
    part.parse().ok().filter(|&number| number < u64::MAX)
}
