//! The constraint dialect of providers, which differs from that of `required_version`.

use std::fmt;
use std::str::FromStr;

use super::Version;
use super::constraint::Operator;
use crate::base::{Error, Result, joined};

/// The fields are in the order in which Terraform sorts terms for its lock file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Term {
    version: Version,
    operator: Operator,
    /// `~> 1.2` and `~> 1` let the minor number rise; `~> 1.2.0` does not.
    minor_may_rise: bool,
}

/// Terms that must all hold. With none, any release does.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProviderConstraint(Vec<Term>);

impl Term {
    fn parse(text: &str) -> Option<Self> {
        let (operator, rest) = Operator::split(text.trim());
        let rest = rest.strip_prefix(' ').unwrap_or(rest);
        let (numbers, labels) = rest.split_at(rest.find(['-', '+']).unwrap_or(rest.len()));
        let number = |part: &str| part.parse::<u64>().ok().filter(|number| *number < u64::MAX);
        let parts: Vec<u64> = numbers
            .split('.')
            .map(number)
            .collect::<Option<_>>()
            .filter(|parts: &Vec<u64>| parts.len() <= 3)?;
        let part = |index: usize| parts.get(index).copied().unwrap_or(0);
        let version = format!("{}.{}.{}{labels}", part(0), part(1), part(2))
            .parse()
            .ok()?;
        Some(Self {
            version,
            operator,
            minor_may_rise: operator == Operator::Pessimistic && parts.len() < 3,
        })
    }

    fn admits(&self, version: &Version) -> bool {
        let fixed = match self.operator {
            Operator::Pessimistic => 2 - usize::from(self.minor_may_rise),
            _ => 0,
        };
        version.numbers()[..fixed] == self.version.numbers()[..fixed]
            && self.operator.accepts(version.cmp(&self.version))
    }
}

impl ProviderConstraint {
    pub fn all_of<'a>(constraints: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::of(
            constraints
                .into_iter()
                .flat_map(|constraint| constraint.0.clone())
                .collect(),
        )
    }

    fn of(mut terms: Vec<Term>) -> Self {
        terms.sort();
        terms.dedup();
        Self(terms)
    }

    /// What a SPEC or `[providers]` asks for. As for tools, `3.74` is the newest 3.74.x, and `latest` the newest of all.
    pub fn of_request(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let bare = text.strip_prefix('v').unwrap_or(text);
        let is_prefix =
            bare.split('.').count() < 3 && bare.split('.').all(|part| part.parse::<u32>().is_ok());
        match text {
            "latest" => Ok(Self::default()),
            _ if is_prefix => format!("~> {bare}.0").parse(),
            _ => bare.parse(),
        }
    }

    /// Without the terms that `version` breaks.
    pub fn allowing(&self, version: &Version) -> Self {
        Self(
            self.0
                .iter()
                .filter(|term| term.admits(version))
                .cloned()
                .collect(),
        )
    }

    /// Without the terms that `other` has.
    pub fn without(&self, other: &Self) -> Self {
        Self(
            self.0
                .iter()
                .filter(|term| !other.0.contains(term))
                .cloned()
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether each term holds, which a pre-release must do besides being named exactly.
    pub fn holds_for(&self, version: &Version) -> bool {
        self.0.iter().all(|term| term.admits(version))
    }

    pub fn admits(&self, version: &Version) -> bool {
        (!version.is_prerelease() || self.exact() == Some(version)) && self.holds_for(version)
    }

    pub fn exact(&self) -> Option<&Version> {
        self.0
            .iter()
            .find(|term| term.operator == Operator::Equal)
            .map(|term| &term.version)
    }
}

impl FromStr for ProviderConstraint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.split(',')
            .map(Term::parse)
            .collect::<Option<_>>()
            .map(Self::of)
            .ok_or_else(|| {
                Error::new(format!("`{text}` is not a provider version constraint"))
                    .help("write it like 3.74.0, \"~> 3.74\" or \">= 3.0, < 4.0\"")
            })
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, _] = self.version.numbers();
        let text = self.version.to_string();
        match self.operator {
            Operator::Equal => f.write_str(&text),
            _ if self.minor_may_rise => {
                write!(
                    f,
                    "~> {major}.{minor}{}",
                    &text[text.find(['-', '+']).unwrap_or(text.len())..]
                )
            }
            operator => write!(f, "{} {text}", operator.symbol()),
        }
    }
}

/// The normal form that Terraform writes in its lock file.
impl fmt::Display for ProviderConstraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&joined(&self.0))
    }
}
