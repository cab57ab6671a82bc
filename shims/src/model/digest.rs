//! Hash values. The shim only compares them; `trust` computes them.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::base::{Error, Result};

/// Terraform's prefix for the hash of a package's unpacked files.
pub(super) const TREE_SCHEME: &str = "h1:";

/// A SHA-256 hash, written as 64 hexadecimal digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sha256(pub [u8; 32]);

impl FromStr for Sha256 {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut bytes = [0; 32];
        if hex::decode_to_slice(text, &mut bytes).is_err() {
            let message = format!("`{text}` is not a SHA-256 hash");
            return Err(Error::new(message).help("write 64 hexadecimal digits"));
        }
        Ok(Self(bytes))
    }
}

impl<'de> serde::Deserialize<'de> for Sha256 {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::from_str(&text).map_err(|error| serde::de::Error::custom(error.message()))
    }
}

impl fmt::Display for Sha256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// The hash of an unpacked package's names and contents, which Terraform writes as `h1:`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TreeHash(pub Sha256);

impl FromStr for TreeHash {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(encoded) = text.strip_prefix(TREE_SCHEME)
            && let Ok(decoded) = BASE64_STANDARD.decode(encoded)
            && let Ok(bytes) = decoded.try_into()
        {
            return Ok(Self(Sha256(bytes)));
        }
        Err(Error::new(format!("`{text}` is not an h1: hash")))
    }
}

impl fmt::Display for TreeHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(Sha256(bytes)) = self;
        write!(f, "{TREE_SCHEME}{}", BASE64_STANDARD.encode(bytes))
    }
}
