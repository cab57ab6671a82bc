//! When something was signed or published, and how old a policy wants it to be.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::base::{Error, Result};

/// Whole seconds since 1970. It is written in RFC 3339.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(u64);

/// A length of time, such as `7d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Age(Duration);

impl Timestamp {
    /// RFC 3339 has no year after 9999, and a signer's clock can say anything.
    const LAST: u64 = 253_402_300_799;

    pub fn from_seconds(seconds: u64) -> Self {
        Self(seconds.min(Self::LAST))
    }

    pub fn now() -> Self {
        Self::of(SystemTime::now())
    }

    fn of(time: SystemTime) -> Self {
        Self::from_seconds(
            time.duration_since(UNIX_EPOCH)
                .map_or(0, |since| since.as_secs()),
        )
    }

    /// When something of this time has that age.
    pub fn after(self, age: Age) -> Self {
        Self::from_seconds(self.0.saturating_add(age.0.as_secs()))
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = |_| {
            Error::new(format!("`{text}` is not a time")).help("write it like 2025-01-31T12:00:00Z")
        };
        humantime::parse_rfc3339(text)
            .map(Self::of)
            .map_err(invalid)
    }
}

impl FromStr for Age {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = |_| {
            Error::new(format!("`{text}` is not a length of time")).help("write it like 7d or 36h")
        };
        humantime::parse_duration(text).map(Self).map_err(invalid)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(self.0)).fmt(f)
    }
}
