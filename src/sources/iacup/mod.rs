//! iacup's own releases.
//!
//! One signature covers the checksum list and a comment that names the version. The list names each archive by
//! version and platform, so no signed file can stand in for another.

mod site;

use std::fmt::Display;
use std::sync::Arc;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Hashes, Os, Package, Platform, Provenance, TreeHash, Version};
use iacup_shims::resolve::Dependency;
pub use site::ReleaseSite;

use super::{MirrorFiles, Releases, Source};
use crate::net::{Network, Reply, manifest};
use crate::store::{Artifact, Contents, Expected, IACUP};
use crate::trust::{Checksums, Proof, Verifier};

pub struct IacupSource {
    pub network: Arc<Network>,
}

/// A checksum list whose signature has been checked.
struct SignedRelease {
    version: Version,
    site: ReleaseSite,
    checksums: Checksums,
    provenance: Provenance,
    documents: Vec<Reply>,
}

fn refused(list: &Reply, problem: impl Display) -> Error {
    Error::untrusted(format!("refusing {}: {problem}", list.place))
        .help("nothing was changed; tell whoever runs that source")
}

fn archive_name(
    Package {
        version, platform, ..
    }: &Package,
) -> String {
    format!(
        "iacup-{version}-{platform}.{}",
        if platform.os == Os::Windows {
            "zip"
        } else {
            "tar.gz"
        }
    )
}

impl IacupSource {
    /// The newest release if no version is `wanted`.
    fn release(&self, wanted: Option<&Version>) -> Result<SignedRelease> {
        let site = ReleaseSite::of_this_build()?;
        let list = self.network.get_once(&site.file(wanted, "SHA256SUMS"))?;
        let signature = self
            .network
            .get_once(&site.file(wanted, "SHA256SUMS.minisig"));
        let signature = signature.map_err(|failure| {
            if failure.is_absent() {
                refused(&list, "it has no signature")
            } else {
                failure.error
            }
        })?;
        let Proof {
            provenance,
            comment,
        } = Verifier::Minisign(site.key.clone())
            .verify(&list.body, &signature.body)
            .map_err(|cause| refused(&list, format!("its signature is not good: {cause}")))?;
        let comment = comment.unwrap_or_default();
        let version: Version = comment
            .strip_prefix("iacup ")
            .and_then(|version| version.parse().ok())
            .ok_or_else(|| {
                refused(
                    &list,
                    format!("it is signed as `{comment}`, not as a release of iacup"),
                )
            })?;
        if let Some(wanted) = wanted.filter(|wanted| **wanted != version) {
            return Err(refused(
                &list,
                format!("it is signed as iacup {version}, not {wanted}"),
            ));
        }
        let checksums = Checksums::parse(&list.body, &list.place)?;
        Ok(SignedRelease {
            version,
            site,
            checksums,
            provenance,
            documents: vec![list, signature],
        })
    }
}

impl Source for IacupSource {
    /// The site has no list, so this is the one release that the request names, or else the newest.
    fn releases(&self, dependency: &Dependency) -> Result<Releases> {
        Ok(Arc::new(
            [self.release(dependency.pin.request.exact())?.version].into(),
        ))
    }

    fn artifact(
        &self,
        dependency: &Dependency,
        package: &Package,
        _: &Hashes,
    ) -> Result<Option<Artifact>> {
        let SignedRelease {
            site,
            checksums,
            provenance,
            documents,
            ..
        } = self.release(dependency.pin.request.exact())?;
        let (name, executable) = (
            archive_name(package),
            format!("{IACUP}{}", package.platform.os.executable_suffix()),
        );
        Ok(checksums.get(&name).map(|sha256| Artifact {
            package: package.clone(),
            url: site.file(Some(&package.version), &name),
            expected: Expected::Archive(sha256),
            provenance,
            published_at: None,
            published: Vec::new(),
            listed: Vec::new(),
            is_incompatible: false,
            contents: Contents::Tool {
                paths: vec![executable.clone()],
                name: executable,
            },
            documents,
        }))
    }

    fn no_match(&self, dependency: &Dependency, _: &Releases) -> Error {
        Error::new(format!(
            "no release of iacup matches {}",
            dependency.pin.request
        ))
        .help("name a version")
    }

    fn no_build(&self, dependency: &Dependency, version: &Version, target: Platform) -> Error {
        let name = archive_name(&dependency.name.package(version, target));
        Error::new(format!("iacup {version} has no build for {target}"))
            .note(format!("its checksum list does not name {name}"))
            .help("choose another version")
    }

    fn is_reachable(&self, _: &Package) -> bool {
        !self.network.has_no_source()
    }

    /// The release's own list goes in too, so that the mirror also serves those who name the version.
    fn mirror_files(
        &self,
        _: &Dependency,
        artifact: &Artifact,
        _: Option<TreeHash>,
    ) -> Result<MirrorFiles> {
        let named = self.release(Some(&artifact.package.version))?.documents;
        MirrorFiles::of(&[artifact.documents.clone(), named].concat())
    }

    fn mirror_lists(&self, _: &manifest::MirrorManifest) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }
}
