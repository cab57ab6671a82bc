//! Copying verified releases into a mirror, with every document that a client needs to verify them again.

use std::collections::BTreeSet;

use iacup_shims::digest::{Sha256, TreeHash};
use iacup_shims::home::{Package, Product};
use iacup_shims::platform::Platform;
use iacup_shims::resolve::Demand;
use iacup_shims::version::Version;
use iacup_shims::{Error, Result};
use serde_json::{Value, json};

use super::Folder;
use super::manifest::{Mirrored, ProviderFacts};
use crate::manager::Manager;
use crate::net::{Reply, mirror_path, redacted};
use crate::providers::{Engine, Want};
use crate::setup::fetch_own_release;
use crate::verify::{Artifact, Verified};

/// The links in a registry's replies.
const LINKS: [&str; 4] = ["providers.v1", "download_url", "shasums_url", "shasums_signature_url"];

fn name_of(Package { product, version, platform }: &Package) -> String {
    format!("{product} {version} {platform}")
}

/// A registry's reply with its links made absolute, since a mirror has no redirects for them to be relative to, and
/// without the queries that may grant access. Any other document is kept byte for byte.
fn portable(reply: &Reply) -> Vec<u8> {
    let Ok(Value::Object(mut fields)) = serde_json::from_slice(&reply.body) else { return reply.body.to_vec() };
    for (_, link) in fields.iter_mut().filter(|(key, _)| LINKS.contains(&key.as_str())) {
        if let Some(url) = link.as_str().filter(|text| !text.is_empty()).and_then(|text| reply.base.join(text).ok()) {
            *link = redacted(&url).into();
        }
    }
    Value::Object(fields).to_string().into_bytes()
}

fn put_documents(folder: &Folder, documents: &[Reply]) -> Result<BTreeSet<String>> {
    // The last, a signature, is the one that the others are of no use without.
    let put =
        |reply: &Reply| mirror_path(&reply.url).and_then(|path| folder.put(&path, &portable(reply)).map(|()| path));
    documents.iter().rev().map(put).collect()
}

impl Manager {
    pub fn mirror_tool(&self, folder: &Folder, demand: &Demand, machine: Platform) -> Result<()> {
        let Some(version) = self.version_to_ship(demand)? else { return Ok(()) };
        let mut artifact = self.artifact_for(demand, &self.release(&demand.tool, &version)?, machine, None)?;
        demand.check_build_covered(&self.context, &artifact.package)?;
        let definition = self.catalog.get(&demand.tool)?;
        if artifact.signer.is_some() && artifact.signer == definition.fingerprint.as_ref().map(ToString::to_string) {
            artifact.evidence.extend(self.vendor_key(definition)?.map(|(_, reply)| reply));
        }
        let (archive, ..) = self.put_archive(folder, &artifact)?;
        folder.record(
            name_of(&artifact.package),
            Mirrored { archive, documents: put_documents(folder, &artifact.evidence)?, provider: None },
        );
        Ok(())
    }

    pub fn mirror_provider(&self, folder: &Folder, want: &Want, engine: &Engine) -> Result<()> {
        let version = self.fixed_or_newest_provider(want, engine)?;
        let package = want.product().package(&version, engine.platform);
        want.check_covered(&self.context, &package)?;
        let artifact = self.provider_artifact(want, &package, &engine.tool)?;
        let (archive, sha256, tree) = self.put_archive(folder, &artifact)?;
        let tree = tree.ok_or_else(|| Error::new(format!("{package} was not hashed")))?;
        want.check_hashes(&package, sha256, tree)?;

        let mut documents = put_documents(folder, &artifact.evidence)?;
        let mut facts = ProviderFacts { h1: tree.to_string(), versions_file: None, protocols: Vec::new() };
        if !artifact.evidence.is_empty() {
            let registry = self.registry(want.address.host(), &engine.tool)?;
            facts.versions_file = Some(mirror_path(&registry.versions_url(&want.address)?)?);
            let protocols = |reply: &Reply| {
                serde_json::from_value(serde_json::from_slice::<Value>(&reply.body).ok()?["protocols"].take()).ok()
            };
            facts.protocols = artifact.evidence.iter().find_map(protocols).unwrap_or_default();
            if registry.discovery.is_none() {
                // A `host` block stood in for discovery here, and the mirror's clients have none.
                let path = format!("{}/.well-known/terraform.json", want.address.host().replace(':', "_"));
                folder.put(&path, json!({ "providers.v1": redacted(&registry.base) }).to_string().as_bytes())?;
                documents.insert(path);
            }
        }
        folder.record(name_of(&package), Mirrored { archive, documents, provider: Some(facts) });
        Ok(())
    }

    pub fn mirror_iacup(&self, folder: &Folder, version: Option<&Version>, platform: Platform) -> Result<()> {
        let release = fetch_own_release(self, version, platform)?;
        let mut documents = put_documents(folder, &release.files)?;
        let archive = documents.iter().find(|path| path.contains(&platform.to_string())).cloned().unwrap_or_default();
        documents.remove(&archive);
        folder.record(format!("iacup {} {platform}", release.version), Mirrored { archive, documents, provider: None });
        Ok(())
    }

    /// Downloads the archive unless the mirror has these very bytes. Returns its path there, its hash, and for a
    /// provider its `h1:`.
    fn put_archive(&self, folder: &Folder, artifact: &Artifact) -> Result<(String, Sha256, Option<TreeHash>)> {
        let (package, path) = (&artifact.package, mirror_path(&artifact.url)?);
        let is_provider = matches!(package.product, Product::Provider(_));
        let lock = self.store.lock_package(package)?;
        if let Some(found) = folder.hash_of(&path) {
            let recorded = folder.recorded(&name_of(package)).filter(|(_, hash)| *hash == found);
            let remembered =
                || self.known_hashes(package).find(|receipt| receipt.sha256 == found).map(|receipt| receipt.tree);
            let tree = remembered().or_else(|| recorded?.0.provider?.h1.parse().ok());
            if artifact.expected.is_met_by(found, remembered()) && (tree.is_some() || !is_provider) {
                return folder.keep(&path, found).map(|()| (path, found, tree));
            }
        }
        let staging = self.store.stage(&lock)?;
        let verified = Verified::fetch(&self.network, &self.terminal, artifact, staging.path())?;
        let receipt = verified.receipt();
        if is_provider {
            // Should this run be killed, the next need not download it again only to hash it.
            self.remember_hashes(package, receipt)?;
        }
        folder.put_file(&path, receipt.sha256, &verified.archive).map(|()| (path, receipt.sha256, Some(receipt.tree)))
    }
}
