//! tflint's rulesets, from the files of their releases on GitHub. It takes no API call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use iacup_shims::base::{Error, Result, joined};
use iacup_shims::model::{
    Assurance, Hashes, Installed, Package, PackageName, Platform, Provenance, RulesetAddress,
    Timestamp, TreeHash, Version,
};
use iacup_shims::resolve::Dependency;
use url::Url;

use super::signature::missing_signature;
use super::tool::versions_in;
use super::{Clients, MirrorFiles, Releases, Source, dates, wrong_source};
use crate::net::{Reply, manifest};
use crate::store::{Artifact, Contents, Expected};
use crate::sys::files;
use crate::trust::{Checksums, Keyring, Proof, Verifier};

pub struct RulesetSource {
    pub clients: Clients,
}

fn address_of(name: &PackageName) -> Result<&RulesetAddress> {
    name.as_ruleset().ok_or_else(|| wrong_source(name))
}

/// The URL of the ruleset's repository, with `rest` after it.
fn url_of(address: &RulesetAddress, rest: &str) -> Result<Url> {
    Url::parse(&format!("https://{}{rest}", address.source())).map_err(|cause| {
        Error::new(format!("`{}` is not an address: {cause}", address.source()))
            .help("correct the plugin's `source`")
    })
}

fn release_file(address: &RulesetAddress, version: &Version, name: &str) -> Result<Url> {
    url_of(address, &format!("/releases/download/v{version}/{name}"))
}

fn archive_name(address: &RulesetAddress, platform: Platform) -> String {
    format!(
        "{}{}_{platform}.zip",
        RulesetAddress::PREFIX,
        address.plugin()
    )
}

fn list_in_mirror(address: &RulesetAddress) -> String {
    format!("_iacup/versions/rulesets/{address}.json")
}

fn platforms_in(checksums: &Checksums, address: &RulesetAddress) -> Vec<Platform> {
    Platform::ALL
        .into_iter()
        .filter(|platform| checksums.get(&archive_name(address, *platform)).is_some())
        .collect()
}

fn signing_keys(dependency: &Dependency) -> Result<Option<Keyring>> {
    let parsed = dependency
        .signing_key
        .as_ref()
        .map(|text| Keyring::parse(text.as_bytes()))
        .transpose();
    parsed.map_err(|cause| {
        dependency
            .explain(Error::untrusted(format!(
                "cannot read the `signing_key` of {}: {cause}",
                dependency.name
            )))
            .help("copy it again from the ruleset's instructions")
    })
}

impl RulesetSource {
    fn checksum_list(
        &self,
        dependency: &Dependency,
        version: &Version,
    ) -> Result<(Checksums, Reply)> {
        let url = release_file(address_of(&dependency.name)?, version, "checksums.txt")?;
        let list = self.clients.network.get_once(&url).map_err(|failure| match failure.is_absent() {
            true => dependency
                .explain(Error::unavailable(format!("{} {version} was not found", dependency.name)))
                .note(failure.error.message())
                .help("check its `source` and `version`; iacup cannot read the releases of a private repository"),
            false => failure.error,
        })?;
        Ok((Checksums::parse(&list.body, &list.place)?, list))
    }

    /// `None` if the `plugin` block names no key.
    fn signature(
        &self,
        dependency: &Dependency,
        version: &Version,
        list: &Reply,
    ) -> Result<Option<(Proof, Reply)>> {
        let Some(keys) = signing_keys(dependency)? else {
            return Ok(None);
        };
        let url = release_file(address_of(&dependency.name)?, version, "checksums.txt.sig")?;
        let signature =
            self.clients
                .network
                .get_once(&url)
                .map_err(|failure| match failure.is_absent() {
                    true => missing_signature(&list.place, failure.error),
                    false => failure.error,
                })?;
        let proof = Verifier::OpenPgp(keys).verify(&list.body, &signature.body).map_err(|refusal| {
            dependency
                .explain(Error::untrusted(format!("bad signature on {}: {refusal}", list.place)))
                .help("nothing was installed; check the plugin's `signing_key` with the ruleset's publisher")
        })?;
        Ok(Some((proof, signature)))
    }
}

impl Source for RulesetSource {
    fn releases(&self, dependency: &Dependency) -> Result<Releases> {
        let (address, network) = (address_of(&dependency.name)?, &self.clients.network);
        let tags = url_of(address, ".git/info/refs?service=git-upload-pack")?;
        let reply = match network.get_from_mirror(&list_in_mirror(address)) {
            Some(Err(failure)) if failure.may_be_absent() => network.get_once(&tags)?,
            found => found.unwrap_or_else(|| network.get_once(&tags))?,
        };
        versions_in(&reply.body, &|tag| tag.strip_prefix('v')?.parse().ok())
            .map(Arc::new)
            .ok_or_else(|| {
                Error::new(format!("{} is not a list of versions", reply.place))
                    .help("check the source, or name a version")
            })
    }

    fn artifact(
        &self,
        dependency: &Dependency,
        package: &Package,
        _: &Hashes,
    ) -> Result<Option<Artifact>> {
        let (address, version) = (address_of(&package.name)?, &package.version);
        let (checksums, list) = self.checksum_list(dependency, version)?;
        let (proof, signature) = self.signature(dependency, version, &list)?.unzip();
        let (archive, name) = (
            archive_name(address, package.platform),
            address.executable_name(package.platform.os),
        );
        let Some(sha256) = checksums.get(&archive) else {
            return Ok(None);
        };
        let mut provenance = match proof {
            Some(proof) => proof
                .provenance
                .with_assurance(Assurance::SignedWithoutVersion),
            None => Provenance::unsigned(Assurance::Checksum),
        };
        provenance.assurance = self
            .clients
            .network
            .with_mirror_signature(provenance.assurance);
        Ok(Some(Artifact {
            package: package.clone(),
            url: release_file(address, version, &archive)?,
            expected: Expected::Archive(sha256),
            provenance,
            published_at: None,
            published: platforms_in(&checksums, address),
            listed: Vec::new(),
            is_incompatible: false,
            contents: Contents::Tool {
                paths: vec![name.clone()],
                name,
            },
            documents: [list].into_iter().chain(signature).collect(),
        }))
    }

    fn no_match(&self, dependency: &Dependency, releases: &Releases) -> Error {
        Error::new(format!(
            "no release of {} matches {}",
            dependency.name, dependency.lock_request
        ))
        .note(format!(
            "the newest are: {}",
            joined(releases.iter().rev().take(5))
        ))
        .help("name one of them")
    }

    fn no_build(&self, dependency: &Dependency, version: &Version, target: Platform) -> Error {
        let (name, build) = (&dependency.name, dependency.build.candidates(target)[0]);
        let listed = self
            .checksum_list(dependency, version)
            .ok()
            .zip(name.as_ruleset());
        let published = listed
            .map(|((checksums, _), address)| platforms_in(&checksums, address))
            .unwrap_or_default();
        let error = dependency.explain(Error::new(format!(
            "{name} {version} has no build for {build}"
        )));
        match published.is_empty() {
            true => error.help("check the `plugin` block's label, which is part of the names of the release's files"),
            false => error.note(format!("published for: {}", joined(published))).help("name a release that has one"),
        }
    }

    fn is_reachable(&self, package: &Package) -> bool {
        let url = address_of(&package.name).and_then(|address| url_of(address, ""));
        url.ok()
            .is_none_or(|url| self.clients.network.can_reach(&url))
    }

    fn published_at(&self, name: &PackageName, version: &Version) -> Result<Option<Timestamp>> {
        let release =
            dates::github_release_of(&release_file(address_of(name)?, version, "checksums.txt")?);
        release.map_or(Ok(None), |release| {
            dates::on_github(&self.clients.network, release)
        })
    }

    fn download_url(
        &self,
        Package {
            name,
            version,
            platform,
        }: &Package,
    ) -> Option<Url> {
        let address = name.as_ruleset()?;
        release_file(address, version, &archive_name(address, *platform)).ok()
    }

    /// Another project may have installed it with no `signing_key`, or with another.
    fn accepts_installed(&self, dependency: &Dependency, installed: &Installed) -> Result<bool> {
        let Some(keys) = signing_keys(dependency)? else {
            return Ok(true);
        };
        let signer = installed
            .receipt()?
            .provenance
            .signer
            .and_then(|signer| signer.parse().ok());
        Ok(signer.is_some_and(|signer| keys.only(&signer).is_some()))
    }

    fn mirror_files(
        &self,
        _: &Dependency,
        artifact: &Artifact,
        _: Option<TreeHash>,
    ) -> Result<MirrorFiles> {
        MirrorFiles::of(&artifact.documents)
    }

    fn mirror_lists(&self, manifest: &manifest::MirrorManifest) -> Result<Vec<(String, String)>> {
        let mut lists: BTreeMap<RulesetAddress, BTreeSet<Version>> = BTreeMap::new();
        for (address, version, ..) in manifest.packages_named() {
            lists.entry(address).or_default().insert(version);
        }
        let render = |versions| files::sorted_json(&BTreeMap::from([("versions", versions)]));
        lists
            .iter()
            .map(|(address, versions)| Ok((list_in_mirror(address), render(versions)?)))
            .collect()
    }
}
