//! The grammar of Terraform's `required_version`, which no semver requirement parser shares.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::Version;
use super::number::compare_prereleases;
use crate::base::{Error, Result, joined};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operator {
    Greater,
    AtLeast,
    Equal,
    /// `~>`: at least this, with every written part but the last fixed.
    Pessimistic,
    AtMost,
    Less,
    NotEqual,
}

impl Operator {
    const SYMBOLS: [(&str, Self); 7] = [
        (">=", Self::AtLeast),
        ("<=", Self::AtMost),
        ("!=", Self::NotEqual),
        ("~>", Self::Pessimistic),
        (">", Self::Greater),
        ("<", Self::Less),
        ("=", Self::Equal),
    ];

    /// Takes the operator off the front of a term. With none, the term asks for equality.
    pub fn split(term: &str) -> (Self, &str) {
        let found = Self::SYMBOLS
            .iter()
            .find_map(|&(symbol, operator)| Some((operator, term.strip_prefix(symbol)?)));
        found.unwrap_or((Self::Equal, term))
    }

    pub fn symbol(self) -> &'static str {
        Self::SYMBOLS
            .iter()
            .find(|(_, operator)| *operator == self)
            .map_or("", |(symbol, _)| symbol)
    }

    /// Whether a version that compares so with the bound passes. `~>` has an upper end as well, which is not seen here.
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Greater => order.is_gt(),
            Self::AtLeast | Self::Pessimistic => order.is_ge(),
            Self::Equal => order.is_eq(),
            Self::AtMost => order.is_le(),
            Self::Less => order.is_lt(),
            Self::NotEqual => order.is_ne(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Term {
    /// Padded to three, except after `~>`, where the count has a meaning.
    parts: Vec<u64>,
    prerelease: String,
    operator: Operator,
}

/// Terms that must all hold, sorted and without repeats, so that equal constraints print alike.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Constraint(Vec<Term>);

/// What Terraform says to a `required_version`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Match,
    NoMatch,
    /// From 1.3, a constraint that names a pre-release is an error.
    PrereleaseRejected,
}

impl Term {
    fn parse(text: &str) -> Option<Self> {
        let is_space = |c: char| c.is_ascii_whitespace();
        let (operator, rest) = Operator::split(text.trim_matches(is_space));
        let rest = rest.trim_start_matches(is_space);
        let rest = rest.strip_prefix('v').unwrap_or(rest);
        let (rest, metadata) = rest.split_once('+').unwrap_or((rest, "none"));
        let (numbers, label) = rest.split_at(
            rest.find(|c: char| !c.is_ascii_digit() && c != '.')
                .unwrap_or(rest.len()),
        );
        let prerelease = label
            .strip_prefix('-')
            .filter(|label| !label.is_empty())
            .unwrap_or(label);
        let is_identifier = |part: &str| {
            !part.is_empty()
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '~')
        };
        if !metadata.split('.').all(is_identifier)
            || !(label.is_empty() || prerelease.split('.').all(is_identifier))
        {
            return None;
        }
        let number = |part: &str| u64::try_from(part.parse::<i64>().ok()?).ok();
        let mut parts: Vec<u64> = numbers.split('.').map(number).collect::<Option<_>>()?;
        if operator != Operator::Pessimistic {
            let significant = parts
                .iter()
                .rposition(|&part| part != 0)
                .map_or(0, |last| last + 1);
            parts.resize(significant.max(3), 0);
        }
        Some(Self {
            parts,
            prerelease: prerelease.to_owned(),
            operator,
        })
    }

    fn part(&self, index: usize) -> u64 {
        self.parts.get(index).copied().unwrap_or(0)
    }

    fn admits(&self, version: &Version) -> bool {
        let numbers = version.numbers();
        let extra = if self.parts.iter().skip(3).any(|&part| part != 0) {
            Ordering::Less
        } else {
            Ordering::Equal
        };
        let by_numbers = numbers
            .cmp(&[self.part(0), self.part(1), self.part(2)])
            .then(extra);
        let order =
            by_numbers.then_with(|| compare_prereleases(version.prerelease(), &self.prerelease));
        if self.operator == Operator::Pessimistic {
            let fixed = self.parts.len() - 1;
            let same_kind = self.prerelease.is_empty() != version.is_prerelease();
            return fixed < 3
                && same_kind
                && numbers[..fixed] == self.parts[..fixed]
                && order.is_ge();
        }
        self.operator.accepts(order)
    }

    fn version(&self) -> Version {
        Version::new(self.part(0), self.part(1), self.part(2))
    }
}

impl Constraint {
    /// One constraint that holds when all of these do.
    pub fn all_of<'a>(constraints: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let terms: Vec<Term> = constraints
            .into_iter()
            .flat_map(|constraint| constraint.0.clone())
            .collect();
        (!terms.is_empty()).then(|| Self::of(terms))
    }

    fn of(mut terms: Vec<Term>) -> Self {
        terms.sort();
        terms.dedup();
        Self(terms)
    }

    /// Whether `version` is a candidate. A pre-release is one only if a term names a pre-release of the same numbers.
    pub fn admits(&self, version: &Version) -> bool {
        let asks_for_it = |term: &Term| {
            !term.prerelease.is_empty() && term.version().numbers() == version.numbers()
        };
        (!version.is_prerelease() || self.0.iter().any(asks_for_it))
            && self.0.iter().all(|term| term.admits(version))
    }

    /// What that version of Terraform says. It leaves out its own pre-release label when it compares.
    pub fn verdict(&self, version: &Version) -> Verdict {
        if version.numbers() >= [1, 3, 0] && self.0.iter().any(|term| !term.prerelease.is_empty()) {
            Verdict::PrereleaseRejected
        } else if self.admits(&version.without_prerelease()) {
            Verdict::Match
        } else {
            Verdict::NoMatch
        }
    }

    /// Whether it names a pre-release of a Terraform that refuses such constraints.
    pub fn names_rejected_prerelease(&self) -> bool {
        self.0
            .iter()
            .any(|term| !term.prerelease.is_empty() && term.version().numbers() >= [1, 3, 0])
    }

    pub fn has_upper_bound(&self) -> bool {
        self.0.iter().any(|term| match term.operator {
            Operator::Equal | Operator::AtMost | Operator::Less => true,
            Operator::Pessimistic => term.parts.len() > 1,
            _ => false,
        })
    }

    /// The version that an `=` term names, which is then the only possible match.
    pub fn exact(&self) -> Option<Version> {
        let term = self
            .0
            .iter()
            .find(|term| term.operator == Operator::Equal && term.parts.len() == 3)?;
        let dash = if term.prerelease.is_empty() { "" } else { "-" };
        format!("{}{dash}{}", term.version(), term.prerelease)
            .parse()
            .ok()
    }

    /// The versions that the terms name, and the one after each: the least match, if any, is 0.0.0 or among them.
    pub fn edges(&self) -> impl Iterator<Item = Version> + '_ {
        self.0.iter().flat_map(|term| {
            [
                term.version(),
                Version::new(term.part(0), term.part(1), term.part(2) + 1),
            ]
        })
    }
}

impl FromStr for Constraint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.split(',').map(Term::parse).collect::<Option<_>>().map(Self::of).ok_or_else(|| {
            Error::new(format!("`{text}` is not a version constraint"))
                .help("write terms with =, !=, >, >=, <, <= or ~>, separated by commas, like \">= 1.5, < 2.0\"")
        })
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<String> = self.parts.iter().map(u64::to_string).collect();
        let dash = if self.prerelease.is_empty() { "" } else { "-" };
        write!(
            f,
            "{} {}{dash}{}",
            self.operator.symbol(),
            numbers.join("."),
            self.prerelease
        )
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&joined(&self.0))
    }
}
