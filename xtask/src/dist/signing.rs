//! A release's keys, its checksum list, and the list's minisign signature.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use iacup_shims::model::Version;
use iacup_testkit::sha256;
use minisign::{KeyPair, PublicKey, SecretKey, SecretKeyBox};

use super::pack::NamedFile;

pub struct Signer(KeyPair);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Where the programs and install scripts will look for releases, and the public key that they will trust.
pub struct ReleaseOrigin {
    pub url: String,
    pub key: String,
}

impl ReleaseOrigin {
    pub fn from_environment() -> Result<Option<Self>> {
        match ["IACUP_RELEASE_URL", "IACUP_RELEASE_KEY"].map(variable) {
            [Some(url), Some(key)] => {
                let is_plain = url
                    .bytes()
                    .all(|byte| byte.is_ascii_graphic() && byte != b'\'');
                ensure!(
                    is_plain,
                    "IACUP_RELEASE_URL goes into scripts, so percent-encode its quotes and spaces"
                );
                Ok(Some(Self {
                    key: iacup::ReleaseSite::parse(&url, &key)?.key.text,
                    url,
                }))
            }
            [None, None] => {
                eprintln!(
                    "warning: with no IACUP_RELEASE_URL and IACUP_RELEASE_KEY, iacup cannot update itself"
                );
                Ok(None)
            }
            _ => bail!("set both IACUP_RELEASE_URL and IACUP_RELEASE_KEY, or neither"),
        }
    }
}

impl Signer {
    /// A key that exists only in this process.
    pub fn throwaway() -> Result<Self> {
        Ok(Self(KeyPair::generate_unencrypted_keypair()?))
    }

    /// The signer that IACUP_SIGNING_KEY names, which must be the one that the programs will trust.
    pub fn from_environment(origin: Option<&ReleaseOrigin>) -> Result<Self> {
        let Some(file) = variable("IACUP_SIGNING_KEY") else {
            let signer = Self::throwaway()?;
            eprintln!(
                "warning: with no IACUP_SIGNING_KEY, a throwaway key signs: {}",
                signer.public_key()
            );
            return Ok(signer);
        };
        let signer =
            Self::read(&file).with_context(|| format!("IACUP_SIGNING_KEY: cannot use {file}"))?;
        let is_pair = origin.is_none_or(|origin| origin.key == signer.public_key());
        ensure!(
            is_pair,
            "IACUP_RELEASE_KEY is not the public half of {file}, so every update would fail"
        );
        Ok(signer)
    }

    fn read(file: &str) -> Result<Self> {
        let text = fs::read_to_string(file)?;
        // Not the crate's own reader: it wants a checksum that `minisign -G -W` does not write.
        let mut sk = SecretKey::from_bytes(
            &BASE64_STANDARD.decode(text.trim().lines().last().unwrap_or_default())?,
        )?;
        if sk.is_encrypted() {
            sk = SecretKeyBox::from_string(&text)?
                .into_secret_key(variable("IACUP_SIGNING_PASSWORD"))?;
        }
        Ok(Self(KeyPair {
            pk: PublicKey::from_secret_key(&sk)?,
            sk,
        }))
    }

    pub fn public_key(&self) -> String {
        self.0.pk.to_base64()
    }

    /// `files`, their checksum list, and its signature, whose trusted comment names the version.
    pub fn release(&self, version: &Version, mut files: Vec<NamedFile>) -> Result<Vec<NamedFile>> {
        let list: String = files
            .iter()
            .map(|file| format!("{}  {}\n", sha256(&file.contents), file.name))
            .collect();
        let comment = format!("iacup {version}");
        let signature = minisign::sign(
            Some(&self.0.pk),
            &self.0.sk,
            list.as_bytes(),
            Some(&comment),
            Some(&comment),
        )?;
        files.push(NamedFile {
            name: "SHA256SUMS".to_owned(),
            contents: list.into(),
        });
        files.push(NamedFile {
            name: "SHA256SUMS.minisig".to_owned(),
            contents: signature.to_bytes(),
        });
        Ok(files)
    }
}
