//! One `[tool.NAME]` table.

use iacup_shims::base::toml::Node;
use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Constraint, Tool, Version};
use url::Url;

use super::layout::{ReleaseLayout, each, required, text_with, web_url};
use crate::trust::{Fingerprint, MinisignKey, SigstoreSigner};

#[derive(Debug)]
pub struct Definition {
    pub tool: Tool,
    /// The vendor's OpenPGP key. `key_url` is read only for a signature that no edition at hand can check.
    pub fingerprint: Option<Fingerprint>,
    pub key_url: Option<Url>,
    pub minisign_key: Option<MinisignKey>,
    /// Its identity may have `{version}` in it.
    sigstore: Option<SigstoreSigner>,
    /// Where the versions are listed; the first that answers is used.
    pub lists: Vec<Url>,
    withdrawn: Vec<Withdrawn>,
    /// The first that admits a version describes it.
    layouts: Vec<ReleaseLayout>,
}

/// Releases that the vendor has deleted, or that must not be run.
#[derive(Debug)]
struct Withdrawn {
    versions: Constraint,
    reason: String,
}

impl Withdrawn {
    fn read(node: Node<'_>) -> Result<Self> {
        node.allow_only(&["versions", "reason"])?;
        Ok(Self {
            versions: node.required("versions")?,
            reason: required(node, "reason")?.text()?.to_owned(),
        })
    }
}

fn read_signer(node: Node<'_>) -> Result<SigstoreSigner> {
    node.allow_only(&["issuer", "identity"])?;
    let identity = text_with(required(node, "identity")?, &["{version}"])?;
    Ok(SigstoreSigner {
        issuer: required(node, "issuer")?.text()?.to_owned(),
        identity,
    })
}

/// `Config` reads these for the shim, and leaves their mistakes to be reported here.
fn check_alias(node: Node<'_>) -> Result<()> {
    let text = node.text()?;
    if text.is_empty() || text.contains(|c: char| c.is_whitespace() || c == '[') {
        let error = Error::new(format!("`{text}` cannot be a tool's name in asdf or mise"));
        return Err(node.locate(error.help("write it like \"deploy\" or \"aqua:acme/deployer\"")));
    }
    Ok(())
}

/// A pre-release counts as its release, and also matches a range that names pre-releases of that version.
fn covers(range: &Constraint, version: &Version) -> bool {
    range.admits(&version.without_prerelease()) || range.admits(version)
}

fn read_url(node: Node<'_>) -> Result<Url> {
    web_url(node.text()?).map_err(|error| node.locate(error))
}

impl Definition {
    pub fn read(node: Node<'_>) -> Result<Self> {
        node.allow_only(&[
            "aliases",
            "fingerprint",
            "key_url",
            "minisign_key",
            "sigstore",
            "list",
            "withdrawn",
            "release",
        ])?;
        each(node, "aliases", check_alias)?;
        let definition = Self {
            tool: node.parsed_key()?,
            fingerprint: node.optional("fingerprint")?,
            key_url: node.get("key_url").map(read_url).transpose()?,
            minisign_key: node.optional("minisign_key")?,
            sigstore: node.get("sigstore").map(read_signer).transpose()?,
            lists: each(node, "list", read_url)?,
            withdrawn: each(node, "withdrawn", Withdrawn::read)?,
            layouts: each(node, "release", ReleaseLayout::read)?,
        };
        let has_key = definition.fingerprint.is_some() || definition.minisign_key.is_some();
        let is_signed = definition.layouts.iter().any(ReleaseLayout::is_signed);
        let (problem, help) = if definition.layouts.is_empty() {
            (
                "has no releases",
                format!("add a [[tool.{}.release]] table with a `url`", node.key),
            )
        } else if definition.key_url.is_some() && definition.fingerprint.is_none() {
            (
                "has a `key_url` but no `fingerprint`",
                "add it: a fetched key is accepted only by its fingerprint".into(),
            )
        } else if definition.fingerprint.is_some() && definition.minisign_key.is_some() {
            (
                "has both a `fingerprint` and a `minisign_key`",
                "keep the one that signs its checksum lists".into(),
            )
        } else if has_key && definition.sigstore.is_some() {
            (
                "has both a key and `sigstore`",
                "keep the one that signs its releases".into(),
            )
        } else if definition.sigstore.is_none()
            && definition.layouts.iter().any(ReleaseLayout::needs_sigstore)
        {
            (
                "has no `sigstore`",
                "add it: `certificate` and `signs = \"build\"` are only for Sigstore".into(),
            )
        } else if definition.sigstore.is_some() && !is_signed {
            (
                "has `sigstore` but no `signature` to check",
                "name the signature file in its release table".into(),
            )
        } else if has_key && !is_signed {
            (
                "has a key but no `signature` to check with it",
                "name the signature file in its release table".into(),
            )
        } else {
            return Ok(definition);
        };
        Err(node.locate(Error::new(format!("the tool {} {problem}", node.key)).help(help)))
    }

    pub fn layout(&self, version: &Version) -> Option<&ReleaseLayout> {
        self.layouts.iter().find(|layout| {
            layout
                .versions
                .as_ref()
                .is_none_or(|range| covers(range, version))
        })
    }

    /// Why `version` must not be fetched, if it is withdrawn.
    pub fn withdrawal(&self, version: &Version) -> Option<&str> {
        self.withdrawn
            .iter()
            .find(|range| covers(&range.versions, version))
            .map(|range| range.reason.as_str())
    }

    /// Who must have signed `version`, for a tool that is signed with Sigstore.
    pub fn sigstore_signer(&self, version: &Version) -> Option<SigstoreSigner> {
        let SigstoreSigner { issuer, identity } = self.sigstore.clone()?;
        Some(SigstoreSigner {
            issuer,
            identity: identity.replace("{version}", &version.to_string()),
        })
    }

    /// Whether the signer's identity says which version was signed.
    pub fn signer_names_version(&self) -> bool {
        self.sigstore
            .as_ref()
            .is_some_and(|signer| signer.identity.contains("{version}"))
    }

    /// Whether its versions are listed as tags, of which some may have no release.
    pub fn lists_tags(&self) -> bool {
        self.layouts.iter().any(|layout| layout.tag.is_some())
    }

    /// The version that a Git tag stands for. A repository's other tags, such as its libraries', give none.
    pub fn version_of_tag(&self, tag: &str) -> Option<Version> {
        self.layouts.iter().find_map(|layout| {
            let (before, after) = layout
                .tag
                .as_deref()
                .unwrap_or("v{version}")
                .split_once("{version}")?;
            let version = tag
                .strip_prefix(before)?
                .strip_suffix(after)?
                .parse()
                .ok()?;
            (self.layout(&version)?.tag == layout.tag).then_some(version)
        })
    }
}
