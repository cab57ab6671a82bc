//! Checksum lists, as `sha256sum` writes them.

use std::collections::BTreeMap;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::Sha256;

#[derive(Debug, Clone)]
pub struct Checksums(BTreeMap<String, Sha256>);

impl Checksums {
    /// Like `parse`, but steps over the lines that hold no hash, as Terraform does in a provider's list. Also returns
    /// whether there were none.
    pub fn parse_leniently(body: &[u8], place: &str) -> Result<(Self, bool)> {
        let text = String::from_utf8_lossy(body);
        let has_hash = |line: &&str| {
            line.split_whitespace()
                .next()
                .is_some_and(|word| word.parse::<Sha256>().is_ok())
        };
        let kept: Vec<&str> = text.lines().filter(has_hash).collect();
        Ok((
            Self::parse(kept.join("\n").as_bytes(), place)?,
            kept.len() == text.lines().count(),
        ))
    }

    pub fn parse(body: &[u8], place: &str) -> Result<Self> {
        let invalid = |problem: String| {
            Error::new(format!("{place} is not a checksum list: {problem}"))
                .help("check the source")
        };
        let mut hashes = BTreeMap::new();
        let text = String::from_utf8_lossy(body);
        for (number, line) in (1..)
            .zip(text.lines().map(str::trim))
            .filter(|(_, line)| !line.is_empty())
        {
            let (hash, name) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            let hash: Sha256 = hash
                .parse()
                .map_err(|_| invalid(format!("line {number} does not begin with a SHA-256")))?;
            let name = name
                .trim_start()
                .trim_start_matches('*')
                .trim_start_matches("./");
            if hashes
                .insert(name.to_owned(), hash)
                .is_some_and(|earlier| earlier != hash)
            {
                return Err(invalid(format!("it gives `{name}` two different hashes")));
            }
        }
        if hashes.is_empty() {
            Err(invalid("it is empty".to_owned()))
        } else {
            Ok(Self(hashes))
        }
    }

    /// Names are compared whole: `linux_arm` is the start of `linux_arm64`. A lone hash with no name is any file's.
    pub fn get(&self, name: &str) -> Option<Sha256> {
        self.0
            .get(name)
            .or(self.0.get("").filter(|_| self.0.len() == 1))
            .copied()
    }

    pub fn hashes(&self) -> impl Iterator<Item = Sha256> + '_ {
        self.0.values().copied()
    }
}
