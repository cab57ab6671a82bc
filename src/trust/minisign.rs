//! minisign signatures.

use std::str::FromStr;

use iacup_shims::base::{Error, Result};
use minisign_verify::{PublicKey, Signature};

#[derive(Debug, Clone)]
pub struct MinisignKey {
    key: PublicKey,
    pub text: String,
}

impl FromStr for MinisignKey {
    type Err = Error;

    /// Takes the key's own line, or the whole of a `minisign.pub`.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().lines().last().unwrap_or_default().trim();
        let key = PublicKey::from_base64(text).map_err(|_| {
            Error::new("this is not a minisign public key")
                .help("copy the line that begins with RW from minisign.pub")
        })?;
        Ok(Self {
            key,
            text: text.to_owned(),
        })
    }
}

impl MinisignKey {
    /// Returns the signed comment, or why the signature is not good.
    pub fn verify(&self, data: &[u8], signature: &[u8]) -> Result<String, String> {
        let signature = Signature::decode(&String::from_utf8_lossy(signature))
            .map_err(|_| "it is not a minisign signature")?;
        match self.key.verify(data, &signature, true) {
            Ok(()) => Ok(signature.trusted_comment().to_owned()),
            Err(minisign_verify::Error::UnexpectedKeyId) => {
                Err("it was made by another key".to_owned())
            }
            Err(_) => Err("it does not match the contents".to_owned()),
        }
    }
}
