//! The name by which an OpenPGP key is trusted.

use std::fmt;
use std::str::FromStr;

use iacup_shims::base::{Error, Result};
use pgp::types::KeyDetails;

/// A key's fingerprint, as upper-case hexadecimal digits with no spaces.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(String);

impl Fingerprint {
    pub(super) fn of(key: &impl KeyDetails) -> Self {
        Self(format!("{:X}", key.fingerprint()))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Fingerprint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let digits = text.replace(' ', "").to_ascii_uppercase();
        // A key of version 4 has 40 digits, and one of version 6 has 64.
        let is_whole = matches!(digits.len(), 40 | 64);
        let is_hexadecimal = digits.bytes().all(|byte| byte.is_ascii_hexdigit());

        if !is_whole || !is_hexadecimal {
            let message = format!("`{text}` is not an OpenPGP fingerprint");
            return Err(Error::new(message).help("write all 40 hexadecimal digits"));
        }
        Ok(Self(digits))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
