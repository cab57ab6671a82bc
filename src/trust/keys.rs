//! Which keys may sign what: the vendor's, by compiled-in fingerprint, and those under `[trust]`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use iacup_shims::base::{Error, Limit, Location, Result, TextFile};
use iacup_shims::settings::Settings;

use super::SigstoreRoot;
use super::openpgp::{Fingerprint, Keyring};

/// The keys of HashiCorp, OpenTofu and Gruntwork, as each publishes it. HashiCorp's is there in two editions: that of
/// 2021, and its extension of 2026.
const EMBEDDED: [&str; 3] = [
    include_str!("hashicorp.asc"),
    include_str!("opentofu.asc"),
    include_str!("gruntwork.asc"),
];

/// The key of `[trust]` that names what to use in place of the embedded trusted root of Sigstore.
const SIGSTORE_ROOT: &str = "sigstore_root";

/// The armored text of the embedded key that has this fingerprint.
pub fn embedded_key(fingerprint: &Fingerprint) -> Option<&'static str> {
    EMBEDDED.into_iter().find(|text| {
        Keyring::parse(text.as_bytes()).is_ok_and(|keys| keys.only(fingerprint).is_some())
    })
}

/// The files of `[trust]`, by a tool's name or the start of a provider's address.
pub struct TrustedKeys(BTreeMap<String, Vec<(PathBuf, Location)>>);

impl TrustedKeys {
    pub fn read(settings: &Settings) -> Result<Self> {
        let mut files: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for node in settings.config.section("trust")? {
            let subject = match node.key.contains(['/', '.', ':']) {
                true => node.key.trim_end_matches(['*', '/']).to_ascii_lowercase(),
                false if node.key == SIGSTORE_ROOT => SIGSTORE_ROOT.to_owned(),
                false => settings
                    .config
                    .tool(node.key)
                    .map_err(|error| node.locate(error))?
                    .to_string(),
            };
            for item in node.one_or_many()? {
                let path = settings.env.expand(item.text()?, node.folder());
                files
                    .entry(subject.clone())
                    .or_default()
                    .push((path, item.location()));
            }
        }
        Ok(Self(files))
    }

    fn files_for(&self, subject: &str) -> impl Iterator<Item = &(PathBuf, Location)> {
        let covers = move |key: &str| {
            subject
                .strip_prefix(key)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.0
            .iter()
            .filter(move |(key, _)| covers(key))
            .flat_map(|(_, files)| files)
    }

    pub fn has_keys_for(&self, subject: &str) -> bool {
        self.files_for(subject).next().is_some()
    }

    /// The trusted roots for a tool that is signed with Sigstore: those named for it, then those for every tool.
    pub fn roots_for(&self, tool: &str) -> Result<Vec<Arc<SigstoreRoot>>> {
        let read = |(path, named_at): &(PathBuf, Location)| {
            let file = TextFile::read(path, Limit::PIN).map_err(|error| error.at(named_at))?;
            SigstoreRoot::parse(&file.text).map_err(|cause| {
                Error::untrusted(format!("cannot trust {}: {cause}", path.display()))
                    .at(named_at)
                    .help(format!(
                        "{tool} is signed with Sigstore, so this must be a trusted_root.json"
                    ))
            })
        };
        let embedded = (!self.has_keys_for(SIGSTORE_ROOT)).then(|| {
            SigstoreRoot::embedded()
                .map_err(|cause| Error::new(cause).help("report this as a bug in iacup"))
        });
        let named = self
            .files_for(tool)
            .chain(self.files_for(SIGSTORE_ROOT))
            .map(read);
        named
            .chain(embedded)
            .map(|root| root.map(Arc::new))
            .collect()
    }

    /// The keys that the user trusts for a tool or a provider.
    pub fn keys_for(&self, subject: &str) -> Result<Keyring> {
        let mut ring = Keyring::default();
        for (path, named_at) in self.files_for(subject) {
            let file = TextFile::read(path, Limit::PIN);
            // An armored key may have been saved in any encoding; a binary one is not text at all.
            let bytes = match file {
                Ok(file) if file.text.contains("-----BEGIN") => Ok(file.text.into_bytes()),
                _ => fs::read(path).map_err(|cause| Error::io("read", path, &cause).at(named_at)),
            };
            ring.add(Keyring::parse(&bytes?).map_err(|cause| {
                Error::untrusted(format!("cannot trust {}: {cause}", path.display()))
                    .at(named_at)
                    .help("export the key with `gpg --armor --export`")
            })?);
        }
        Ok(ring)
    }
}
