//! Which keys may sign what: the vendor's, by compiled-in fingerprint, and those under `[trust]`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use iacup_shims::context::Context;
use iacup_shims::text::toml::Document;
use iacup_shims::text::{Limit, Location, TextFile};
use iacup_shims::{Error, Result};

use super::openpgp::{Fingerprint, Keyring};
use crate::catalog::EMBEDDED_KEYS;

/// The key files of `[trust]`, by a tool's name or the start of a provider's address.
pub struct Trust(BTreeMap<String, Vec<(PathBuf, Location)>>);

impl Trust {
    pub fn read(context: &Context) -> Result<Self> {
        let mut files: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for file in &context.config.files {
            for node in Document::parse(file)?.root().section("trust")? {
                let subject = match node.key.contains(['/', '.', ':']) {
                    true => node.key.trim_end_matches(['*', '/']).to_ascii_lowercase(),
                    false => context.config.tool(node.key).map_err(|error| node.blame(error))?.to_string(),
                };
                for item in node.one_or_many()? {
                    let path = context.env.expand(item.text()?, &file.path.with_file_name(""));
                    files.entry(subject.clone()).or_default().push((path, item.location()));
                }
            }
        }
        Ok(Self(files))
    }

    fn files_for(&self, subject: &str) -> impl Iterator<Item = &(PathBuf, Location)> {
        let covers =
            move |key: &str| subject.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        self.0.iter().filter(move |(key, _)| covers(key)).flat_map(|(_, files)| files)
    }

    pub fn has_keys_for(&self, subject: &str) -> bool {
        self.files_for(subject).next().is_some()
    }

    /// The keys that the user trusts for a tool or a provider, and the vendor's if it is embedded.
    pub fn keys_for(&self, subject: &str, vendor: Option<&Fingerprint>) -> Result<Keyring> {
        let embedded = vendor.and_then(|fingerprint| Keyring::parse(EMBEDDED_KEYS).ok()?.only(fingerprint));
        let mut ring = embedded.unwrap_or_default();
        for (path, named_at) in self.files_for(subject) {
            let file = TextFile::read(path, Limit::PIN);
            // An armored key may have been saved in any encoding; a binary one is not text at all.
            let bytes = match file {
                Ok(file) if file.text.contains("-----BEGIN") => Ok(file.text.into_bytes()),
                _ => fs::read(path).map_err(|cause| Error::io("read", path, &cause).within(named_at)),
            };
            ring.add(Keyring::parse(&bytes?).map_err(|cause| {
                Error::new(format!("cannot trust {}: {cause}", path.display()))
                    .within(named_at)
                    .help("export the key with `gpg --armor --export`")
            })?);
        }
        Ok(ring)
    }
}
