//! Terraform's provider network mirror protocol, in which nothing is signed.

use std::collections::BTreeMap;

use iacup_shims::home::{Assurance, Product};
use iacup_shims::platform::Platform;
use iacup_shims::provider::Address;
use iacup_shims::tool::Tool;
use iacup_shims::version::Version;
use iacup_shims::{Error, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use url::Url;

use super::lock_file::Hashes;
use super::registry::{Published, archive_name, below, contents, decode, is_hashicorps, link};
use crate::manager::Manager;
use crate::net::{Failure, Reply};
use crate::verify::checksums::Checksums;
use crate::verify::openpgp::Keyring;
use crate::verify::{Artifact, Expected};

#[derive(Deserialize)]
struct Index {
    versions: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Release {
    archives: BTreeMap<String, Archive>,
}

#[derive(Deserialize)]
struct Archive {
    url: String,
    hashes: Option<Vec<String>>,
}

impl Manager {
    /// `folder` is the provider's own folder in the mirror.
    fn mirror_document(&self, folder: &Url, name: &str, engine: &Tool) -> Result<Reply, Failure> {
        let token = self.cli_config(engine).token(&self.context.env, folder.authority())?;
        self.network.get_with_token(&below(folder, name)?, token.as_ref())
    }

    pub(super) fn mirror_versions(&self, folder: &Url, engine: &Tool) -> Result<Published> {
        let index: Index = decode(&self.mirror_document(folder, "index.json", engine)?)?;
        Ok(index.versions.keys().filter_map(|version| Some((version.parse().ok()?, None))).collect())
    }

    /// `locked` holds the hashes that the project already trusts, which are worth more than the mirror's own.
    pub(super) fn mirror_artifact(
        &self,
        folder: &Url,
        engine: &Tool,
        address: &Address,
        version: &Version,
        platform: Platform,
        locked: &Hashes,
    ) -> Result<Option<Artifact>> {
        let reply = match self.mirror_document(folder, &format!("{version}.json"), engine) {
            Err(failure) if failure.is_absent() => return Ok(None),
            reply => reply?,
        };
        let Some(archive) = decode::<Release>(&reply)?.archives.remove(&platform.to_string()) else { return Ok(None) };
        let mut artifact = Artifact {
            package: Product::Provider(address.clone()).package(version, platform),
            url: link(&reply, &archive.url)?,
            expected: Expected::AnyOf(locked.0.clone()),
            assurance: Assurance::GivenHash,
            signer: None,
            published: Vec::new(),
            listed: Vec::new(),
            contents: contents(address),
            evidence: Vec::new(),
        };
        if !locked.0.is_empty() {
            return Ok(Some(artifact));
        }
        if is_hashicorps(address) {
            return self.signed_by_hashicorp(artifact, address).map(Some).map_err(|error| {
                error.note(format!(
                    "{} is a network mirror, which signs nothing, and no lock file covers {address}",
                    reply.place
                ))
            });
        }
        let hashes = archive.hashes.filter(|hashes| !hashes.is_empty()).ok_or_else(|| {
            Error::new(format!("{} gives no hash for {}, so nothing vouches for it", reply.place, artifact.package))
                .help("commit a .terraform.lock.hcl that covers it, or give its hash with `iacup install --sha256`")
                .unavailable()
        })?;
        artifact.expected = Expected::AnyOf(hashes.into_iter().collect());
        artifact.assurance = self.network.raise(Assurance::Checksum);
        Ok(Some(artifact))
    }

    /// HashiCorp's providers must verify under its key wherever they come from, and its release site has their lists.
    fn signed_by_hashicorp(&self, mut artifact: Artifact, address: &Address) -> Result<Artifact> {
        let (name, version) = (format!("terraform-provider-{}", address.name()), &artifact.package.version);
        let url = |ending: &str| {
            Url::parse(&format!("https://releases.hashicorp.com/{name}/{version}/{name}_{version}_SHA256SUMS{ending}"))
                .map_err(Error::new)
        };
        let list = self.fetch_once(&url("")?)?;
        let (assurance, signer, _) =
            self.check_provider_list(address, &list, &url(".72D7468F.sig")?, &Keyring::default())?;
        let checksums = Checksums::parse(&list.body, &list.place)?;
        let sha256 = checksums.get(&archive_name(address, version, artifact.package.platform));
        let sha256 = sha256.ok_or_else(|| {
            Error::new(format!("{} does not list {}", list.place, artifact.package))
                .help("tell whoever runs the mirror")
        })?;
        (artifact.expected, artifact.assurance, artifact.signer) = (Expected::Archive(sha256), assurance, Some(signer));
        artifact.listed = checksums.hashes().collect();
        Ok(artifact)
    }
}
