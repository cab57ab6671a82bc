//! minisign signatures.

use std::str::FromStr;

use iacup_shims::base::{Error, Result};
use minisign_verify::{PublicKey, Signature};

/// minisign's legacy signatures cover the data itself, where its newer ones cover a hash of it.
const ALLOW_LEGACY_SIGNATURES: bool = true;

#[derive(Debug, Clone)]
pub struct MinisignKey {
    key: PublicKey,
    /// The key's own line of `minisign.pub`, in base64.
    pub text: String,
}

impl FromStr for MinisignKey {
    type Err = Error;

    /// Reads a key from its own line, or from the whole of a `minisign.pub`.
    fn from_str(text: &str) -> Result<Self> {
        let last_line = text.trim().lines().last().unwrap_or_default().trim();
        let Ok(key) = PublicKey::from_base64(last_line) else {
            return Err(Error::new("this is not a minisign public key")
                .help("copy the line that begins with RW from minisign.pub"));
        };
        Ok(Self {
            key,
            text: last_line.to_owned(),
        })
    }
}

impl MinisignKey {
    /// Checks a signature of `data`, and returns its signed comment, or why it is not good.
    pub fn verify(&self, data: &[u8], signature: &[u8]) -> Result<String, String> {
        let Ok(signature) = Signature::decode(&String::from_utf8_lossy(signature)) else {
            return Err("it is not a minisign signature".to_owned());
        };

        match self.key.verify(data, &signature, ALLOW_LEGACY_SIGNATURES) {
            Ok(()) => Ok(signature.trusted_comment().to_owned()),
            Err(minisign_verify::Error::UnexpectedKeyId) => {
                Err("it was made by another key".to_owned())
            }
            Err(_) => Err("it does not match the contents".to_owned()),
        }
    }
}
