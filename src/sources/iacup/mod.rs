//! iacup's own releases.
//!
//! One signature covers the checksum list and a comment that names the version. The list names
//! each archive by version and platform, so no signed file can stand in for another.

mod site;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Hashes, Os, Package, Platform, Provenance, TreeHash, Version};
use iacup_shims::resolve::Dependency;
pub use site::ReleaseSite;

use super::{MirrorFiles, Releases, Source};
use crate::net::{Network, Reply, manifest};
use crate::store::{Artifact, Contents, Expected, IACUP};
use crate::trust::{Checksums, Verifier};

pub struct IacupSource {
    pub network: Arc<Network>,
}

/// A release whose checksum list has a good signature.
struct SignedRelease {
    version: Version,
    site: ReleaseSite,
    checksums: Checksums,
    provenance: Provenance,
    /// The checksum list and its signature.
    documents: Vec<Reply>,
}

impl IacupSource {
    /// Fetches and checks the `wanted` release, or else the newest.
    fn release(&self, wanted: Option<&Version>) -> Result<SignedRelease> {
        let site = ReleaseSite::of_this_build()?;
        let list = self.network.get_once(&site.file(wanted, "SHA256SUMS"))?;
        let signature_url = site.file(wanted, "SHA256SUMS.minisig");
        let signature = match self.network.get_once(&signature_url) {
            Err(failure) if failure.is_absent() => {
                return Err(refused(&list, "it has no signature"));
            }
            outcome => outcome?,
        };

        let proof = Verifier::Minisign(site.key.clone())
            .verify(&list.body, &signature.body)
            .map_err(|cause| refused(&list, format!("its signature is not good: {cause}")))?;

        let comment = proof.comment.unwrap_or_default();
        let Some(version) = version_in_comment(&comment) else {
            let problem = format!("it is signed as `{comment}`, not as a release of iacup");
            return Err(refused(&list, problem));
        };
        if let Some(wanted) = wanted
            && *wanted != version
        {
            let problem = format!("it is signed as iacup {version}, not {wanted}");
            return Err(refused(&list, problem));
        }

        Ok(SignedRelease {
            version,
            site,
            checksums: Checksums::parse(&list.body, &list.place)?,
            provenance: proof.provenance,
            documents: vec![list, signature],
        })
    }
}

impl Source for IacupSource {
    /// The site has no list of versions, so this gives the one release that the request names, or
    /// else the newest.
    fn releases(&self, dependency: &Dependency) -> Result<Releases> {
        let release = self.release(dependency.pin.request.exact())?;
        Ok(Arc::new(BTreeSet::from([release.version])))
    }

    fn artifact(
        &self,
        dependency: &Dependency,
        package: &Package,
        _: &Hashes,
    ) -> Result<Option<Artifact>> {
        let release = self.release(dependency.pin.request.exact())?;
        let archive = archive_name(package);
        let Some(sha256) = release.checksums.get(&archive) else {
            return Ok(None);
        };

        let executable = format!("{IACUP}{}", package.platform.os.executable_suffix());
        Ok(Some(Artifact {
            package: package.clone(),
            url: release.site.file(Some(&package.version), &archive),
            expected: Expected::Archive(sha256),
            provenance: release.provenance,
            published_at: None,
            published: Vec::new(),
            listed: Vec::new(),
            is_incompatible: false,
            contents: Contents::Tool {
                paths: vec![executable.clone()],
                name: executable,
            },
            documents: release.documents,
        }))
    }

    fn no_match(&self, dependency: &Dependency, _: &Releases) -> Error {
        let request = &dependency.pin.request;
        Error::new(format!("no release of iacup matches {request}")).help("name a version")
    }

    fn no_build(&self, dependency: &Dependency, version: &Version, target: Platform) -> Error {
        let archive = archive_name(&dependency.name.package(version, target));
        Error::new(format!("iacup {version} has no build for {target}"))
            .note(format!("its checksum list does not name {archive}"))
            .help("choose another version")
    }

    fn is_reachable(&self, _: &Package) -> bool {
        !self.network.has_no_source()
    }

    /// The artifact's documents may be those under `latest`. The release's own go in too, so that
    /// the mirror also serves those who name the version.
    fn mirror_files(
        &self,
        _: &Dependency,
        artifact: &Artifact,
        _: Option<TreeHash>,
    ) -> Result<MirrorFiles> {
        let release = self.release(Some(&artifact.package.version))?;
        let mut documents = artifact.documents.clone();
        documents.extend(release.documents);
        MirrorFiles::of(&documents)
    }

    fn mirror_lists(&self, _: &manifest::MirrorManifest) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }
}

/// The version in a signature's trusted comment, such as `iacup 1.2.0`.
fn version_in_comment(comment: &str) -> Option<Version> {
    comment.strip_prefix("iacup ")?.parse().ok()
}

fn archive_name(package: &Package) -> String {
    let extension = match package.platform.os {
        Os::Windows => "zip",
        _ => "tar.gz",
    };
    format!("iacup-{}-{}.{extension}", package.version, package.platform)
}

fn refused(list: &Reply, problem: impl Display) -> Error {
    Error::untrusted(format!("refusing {}: {problem}", list.place))
        .help("nothing was changed; tell whoever runs that source")
}
