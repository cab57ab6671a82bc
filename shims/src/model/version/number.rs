//! The version of one release.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::base::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Version(semver::Version);

impl Version {
    pub const fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self(semver::Version::new(major, minor, patch))
    }

    pub fn of_iacup() -> Self {
        env!("CARGO_PKG_VERSION")
            .parse()
            .expect("Cargo has checked the package's version")
    }

    pub fn numbers(&self) -> [u64; 3] {
        [self.0.major, self.0.minor, self.0.patch]
    }

    pub fn prerelease(&self) -> &str {
        self.0.pre.as_str()
    }

    pub fn is_prerelease(&self) -> bool {
        !self.0.pre.is_empty()
    }

    pub fn metadata(&self) -> &str {
        self.0.build.as_str()
    }

    pub fn without_prerelease(&self) -> Self {
        Self::new(self.0.major, self.0.minor, self.0.patch)
    }
}

/// Orders pre-release labels, where none is the greatest. Vendors write `rc10` with no dot, which semver alone puts
/// before `rc2`, so a trailing number is split off first.
pub(super) fn compare_prereleases(left: &str, right: &str) -> Ordering {
    let key = |label: &str| {
        let word = label.trim_end_matches(|c: char| c.is_ascii_digit());
        let split = label[word.len()..]
            .parse::<u64>()
            .ok()
            .filter(|_| word.ends_with(char::is_alphabetic));
        let dotted = split.map_or_else(|| label.to_owned(), |number| format!("{word}.{number}"));
        semver::Prerelease::new(&dotted).ok()
    };
    if left == right {
        Ordering::Equal
    } else {
        key(left).cmp(&key(right)).then_with(|| left.cmp(right))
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

    /// The length is capped because a version becomes a file name.
    fn from_str(text: &str) -> Result<Self, Error> {
        let bare = text.strip_prefix('v').unwrap_or(text);
        let version = semver::Version::parse(bare)
            .ok()
            .filter(|_| bare.len() <= 100);
        version.map(Self).ok_or_else(|| {
            Error::new(format!("`{text}` is not a version")).help("write it like 1.9.8")
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
