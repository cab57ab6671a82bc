//! One release of a tool: which builds it has, and their hashes. It takes no index and no API call.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;

use iacup_shims::base::{Error, ErrorKind, Result};
use iacup_shims::model::{Assurance, PackageName, Platform, Provenance, Sha256, Version};
use percent_encoding::percent_decode_str;
use url::Url;

use super::ToolSource;
use super::definition::Definition;
use super::layout::ReleaseLayout;
use super::signature::Signature;
use crate::net::{Failure, Reply};
use crate::store::{Artifact, Contents, Expected};
use crate::trust::{Checksums, Proof};

/// A checksum list whose signature, if the release has one, is good.
pub struct SignedList {
    checksums: Checksums,
    signer: Option<Proof>,
    documents: Vec<Reply>,
}

pub struct ToolRelease<'a> {
    source: &'a ToolSource,
    definition: &'a Definition,
    layout: &'a ReleaseLayout,
    pub version: Version,
}

pub fn no_such_release(tool: &impl Display, version: &Version, cause: Option<Error>) -> Error {
    let error = Error::unavailable(format!("{tool} {version} was not found"));
    cause
        .iter()
        .fold(error, |error, cause| error.note(cause.message()))
        .help(format!(
            "`iacup list {tool} --remote` shows the versions that the source has"
        ))
}

fn file_name(url: &Url) -> String {
    percent_decode_str(url.path().rsplit('/').next().unwrap_or_default())
        .decode_utf8_lossy()
        .into_owned()
}

impl<'a> ToolRelease<'a> {
    pub fn new(source: &'a ToolSource, name: &PackageName, version: &Version) -> Result<Self> {
        let definition = source.definition(name)?;
        if let Some(reason) = definition.withdrawal(version) {
            return Err(Error::of_kind(
                ErrorKind::Denied,
                format!("{name} {version} is withdrawn: {reason}"),
            )
            .help(format!(
                "pin another version; `iacup list {name} --remote` shows them"
            )));
        }
        let layout = definition
            .layout(version)
            .ok_or_else(|| no_such_release(&definition.tool, version, None))?;
        Ok(Self {
            source,
            definition,
            layout,
            version: version.clone(),
        })
    }

    pub fn url(&self, platform: Platform) -> Result<Url> {
        self.layout.asset(&self.version, platform)
    }

    /// Whether each platform has a checksum file of its own, so that a missing one means a missing build.
    fn has_list_per_platform(&self) -> Result<bool> {
        let lists = Platform::ALL
            .iter()
            .map(|platform| self.layout.checksums(&self.version, *platform));
        Ok(lists.collect::<Result<BTreeSet<_>>>()?.len() > 1)
    }

    fn list(&self, platform: Platform) -> Result<Option<Arc<SignedList>>, Failure> {
        let Some(url) = self.layout.checksums(&self.version, platform)? else {
            return Ok(None);
        };
        match self.source.fetched.checksum_lists.get(url.clone(), || {
            self.fetch_list(&url, platform).map(Arc::new)
        }) {
            Err(failure) if failure.is_absent() && self.layout.checksums_optional => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn fetch_list(&self, url: &Url, platform: Platform) -> Result<SignedList, Failure> {
        let list = self.source.clients.network.get(url)?;
        let (mut signer, mut documents) = (None, vec![list.clone()]);
        if !self.layout.signs_build
            && let Some(signature) = self.signature(platform, &list.place)?
        {
            signer = Some(signature.check_list(&list)?);
            documents.extend(signature.into_documents());
        }
        Ok(SignedList {
            checksums: Checksums::parse(&list.body, &list.place)?,
            signer,
            documents,
        })
    }

    fn signature<'s>(
        &'s self,
        platform: Platform,
        signed: &'s str,
    ) -> Result<Option<Signature<'s>>> {
        Signature::fetch(
            &self.source.clients,
            (self.definition, self.layout),
            (&self.version, platform),
            signed,
        )
    }

    /// A tag can exist before its release does, or without one.
    pub fn is_absent(&self) -> bool {
        let mut platforms = [self.source.clients.settings.host]
            .into_iter()
            .chain(Platform::ALL);
        platforms.all(|platform| {
            self.list(platform)
                .is_err_and(|failure| failure.is_absent())
        })
    }

    /// Whether the source publishes checksums for this release. Without them, a hash must come from the user.
    pub fn has_checksums(&self) -> Result<bool> {
        Ok(self.has_list_per_platform()? || self.required_list(Platform::ALL[0])?.is_some())
    }

    fn required_list(&self, platform: Platform) -> Result<Option<Arc<SignedList>>> {
        match self.list(platform) {
            Err(failure) if failure.is_absent() && self.has_list_per_platform()? => Ok(None),
            Err(failure) if failure.is_absent() => Err(no_such_release(
                &self.definition.tool,
                &self.version,
                Some(failure.error),
            )),
            outcome => Ok(outcome?),
        }
    }

    /// The published hash of a build, or `None` if the checksum list does not have that build.
    pub fn hash(&self, platform: Platform) -> Result<Option<Sha256>> {
        let name = file_name(&self.url(platform)?);
        Ok(self
            .required_list(platform)?
            .and_then(|list| list.checksums.get(&name)))
    }

    /// The supported platforms in the checksum list.
    pub fn platforms(&self) -> Result<Vec<Platform>> {
        Platform::ALL
            .into_iter()
            .filter_map(|platform| {
                self.hash(platform)
                    .map(|hash| hash.map(|_| platform))
                    .transpose()
            })
            .collect()
    }

    /// The build for `platform`, with its published hash, or else with the `trusted` one.
    pub fn artifact(
        &self,
        platform: Platform,
        trusted: Option<Sha256>,
    ) -> Result<Option<Artifact>> {
        let (tool, version, url) = (&self.definition.tool, &self.version, self.url(platform)?);
        let list = self.required_list(platform)?;
        let hash = if self.has_checksums()? {
            self.hash(platform)?
        } else {
            trusted.or_else(|| self.source.clients.network.signed_hash(&url).ok()?)
        };
        let Some(sha256) = hash else { return Ok(None) };
        let (mut signer, mut documents) = list
            .as_ref()
            .map(|list| (list.signer.clone(), list.documents.clone()))
            .unwrap_or_default();
        if self.layout.signs_build {
            let place = self.source.clients.network.place(&url)?.to_string();
            if let Some(signature) = self.signature(platform, &place)? {
                signer = signature.check_build(sha256)?;
                documents.extend(signature.into_documents());
            }
        }
        let list_names_version =
            !self.layout.signs_build && file_name(&url).contains(&version.to_string());
        let assurance = match (&list, &signer) {
            (None, _) => Assurance::GivenHash,
            (_, None) => Assurance::Checksum,
            _ if list_names_version || self.definition.signer_names_version() => Assurance::Signed,
            _ => Assurance::SignedWithoutVersion,
        };
        let assurance = self.source.clients.network.with_mirror_signature(assurance);
        let provenance = match signer {
            Some(proof) => proof.provenance.with_assurance(assurance),
            None => Provenance::unsigned(assurance),
        };
        let knows_platforms = list.is_some() && !self.has_list_per_platform()?;
        Ok(Some(Artifact {
            package: PackageName::Tool(tool.clone()).package(version, platform),
            url,
            expected: Expected::Archive(sha256),
            listed: Vec::new(),
            is_incompatible: false,
            provenance,
            published_at: None,
            published: if knows_platforms {
                self.platforms()?
            } else {
                Vec::new()
            },
            contents: Contents::Tool {
                paths: self.layout.executables(tool, version, platform),
                name: tool.executable_name(platform.os),
            },
            documents,
        }))
    }
}
