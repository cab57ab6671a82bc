//! The version of one release.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::base::{Error, Result};

/// The length of a version's text is capped, because it becomes a file name.
const MAX_LENGTH: usize = 100;

/// A semantic version. It is read with or without a leading `v`, and printed without.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Version(semver::Version);

impl Version {
    pub const fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self(semver::Version::new(major, minor, patch))
    }

    /// The version of the running iacup.
    pub fn of_iacup() -> Self {
        env!("CARGO_PKG_VERSION")
            .parse()
            .expect("Cargo has checked the package's version")
    }

    /// The major, minor and patch numbers.
    pub fn numbers(&self) -> [u64; 3] {
        [self.0.major, self.0.minor, self.0.patch]
    }

    /// The label after the `-`, or empty text if there is none.
    pub fn prerelease(&self) -> &str {
        self.0.pre.as_str()
    }

    pub fn is_prerelease(&self) -> bool {
        !self.0.pre.is_empty()
    }

    /// The label after the `+`, or empty text if there is none.
    pub fn metadata(&self) -> &str {
        self.0.build.as_str()
    }

    /// The version with only its three numbers: the metadata is dropped too.
    pub fn without_prerelease(&self) -> Self {
        Self::new(self.0.major, self.0.minor, self.0.patch)
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.numbers()
            .cmp(&other.numbers())
            .then_with(|| compare_prereleases(self.prerelease(), other.prerelease()))
            .then_with(|| self.0.build.cmp(&other.0.build))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let without_v = text.strip_prefix('v').unwrap_or(text);
        if without_v.len() <= MAX_LENGTH
            && let Ok(version) = semver::Version::parse(without_v)
        {
            return Ok(Self(version));
        }
        Err(Error::new(format!("`{text}` is not a version")).help("write it like 1.9.8"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Orders two pre-release labels. The empty label is a release's, and so is the greatest.
pub(super) fn compare_prereleases(left: &str, right: &str) -> Ordering {
    if left == right {
        return Ordering::Equal;
    }
    let by_meaning = sort_key(left).cmp(&sort_key(right));
    by_meaning.then_with(|| left.cmp(right))
}

/// Turns a label into one that semver orders as the vendor means it. Vendors write `rc10` with no
/// dot, which semver alone puts before `rc2`, so a trailing number is split off.
fn sort_key(label: &str) -> Option<semver::Prerelease> {
    let word = label.trim_end_matches(|c: char| c.is_ascii_digit());
    let digits = &label[word.len()..];
    if word.ends_with(char::is_alphabetic)
        && let Ok(number) = digits.parse::<u64>()
    {
        return semver::Prerelease::new(&format!("{word}.{number}")).ok();
    }
    semver::Prerelease::new(label).ok()
}

/// Writes any count of a version's numbers with dots between them, as in `1.9`.
pub(super) fn dotted(numbers: &[u64]) -> String {
    let texts: Vec<String> = numbers.iter().map(u64::to_string).collect();
    texts.join(".")
}
