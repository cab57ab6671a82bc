//! One thing in a bill of materials. It is made from a lock or a receipt, and keeps no login, token or local path.

use iacup_shims::base::Result;
use iacup_shims::model::{
    ModuleRelease, Package, PackageName, Platform, Provenance, Receipt, Sha256, SigningTime,
    TreeHash, Version,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::net::redacted;
use crate::sources::Sources;
use crate::store::Stored;

#[derive(Clone, Default)]
pub struct Component {
    /// As in reports: `tool`, `provider`, `ruleset`, `module` or `iacup`.
    pub kind: &'static str,
    pub name: String,
    /// `None` where nothing has chosen it yet.
    pub version: Option<String>,
    pub platform: Option<Platform>,
    /// Of the file that its publisher offers.
    pub sha256: Option<Sha256>,
    pub download: Option<String>,
    /// The registry's host, as a URL.
    pub registry: Option<String>,
    pub repository: Option<String>,
    /// What CycloneDX has no field for, by the name after `iacup:`.
    pub properties: Vec<(&'static str, String)>,
    /// Two contents of one branch differ only in this.
    content: Option<String>,
}

fn registry_of(address: &str) -> Option<String> {
    Some(format!("https://{}/", address.split('/').next()?))
}

fn public_url(url: Url) -> Option<String> {
    matches!(url.scheme(), "https" | "http" | "ssh" | "git").then(|| redacted(&url))
}

impl Component {
    /// One of which no build is known.
    pub fn of_release(name: &PackageName, version: Option<&Version>) -> Self {
        Self {
            kind: name.kind(),
            name: name.to_string(),
            version: version.map(Version::to_string),
            registry: name
                .as_provider()
                .and_then(|address| registry_of(address.host())),
            ..Self::default()
        }
    }

    pub fn of_build(
        sources: &Sources,
        package: &Package,
        (sha256, tree): (Sha256, Option<TreeHash>),
        provenance: Option<&Provenance>,
    ) -> Self {
        let mut properties = vec![("platform", Some(package.platform.to_string()))];
        properties.push((
            "h1",
            tree.filter(|_| package.name.as_provider().is_some())
                .map(|tree| tree.to_string()),
        ));
        if let Some(provenance) = provenance {
            let signed_with = provenance.signed_with.map(|form| form.to_string());
            let signed_at = provenance.signed_at.as_ref().map(SigningTime::to_string);
            properties.extend([
                ("verified", Some(provenance.assurance.to_string())),
                ("signer", provenance.signer.clone()),
                ("signed_with", signed_with),
                ("signed_at", signed_at),
            ]);
        }
        Self {
            platform: Some(package.platform),
            sha256: Some(sha256),
            download: sources
                .of(&package.name)
                .download_url(package)
                .and_then(public_url),
            properties: properties
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?)))
                .collect(),
            ..Self::of_release(&package.name, Some(&package.version))
        }
    }

    /// A package or a module in the store, as its receipt describes it.
    pub fn of_stored(sources: &Sources, stored: &Stored) -> Result<Self> {
        match stored {
            Stored::Package(installed) => {
                let receipt = installed.receipt()?;
                Ok(Self::of_receipt(sources, &installed.package, receipt))
            }
            Stored::Module(module) => {
                let receipt = module.receipt()?;
                Ok(Self::of_module(&receipt.release, receipt.commit))
            }
        }
    }

    fn of_receipt(sources: &Sources, package: &Package, receipt: Receipt) -> Self {
        let mut provenance = receipt.provenance;
        // Every signed package has its signature's time as `released_at`, and not only Sigstore's.
        if provenance.signer.is_some() {
            provenance.signed_at = receipt.released_at.map(SigningTime::At);
        }
        let hashes = (receipt.sha256, Some(receipt.tree));
        Self::of_build(sources, package, hashes, Some(&provenance))
    }

    /// One whose content is not known. `address` is a `ModuleKey`'s.
    pub fn of_unlocked_module(address: &str, version: Option<&str>) -> Self {
        let name = match address.strip_prefix("file://") {
            Some(path) => format!(
                "local-repository/{}",
                path.rsplit('/').next().unwrap_or_default()
            ),
            None => Url::parse(&format!("https://{address}")).map_or("unknown".to_owned(), |url| {
                redacted(&url)["https://".len()..].to_owned()
            }),
        };
        Self {
            kind: "module",
            name,
            version: version.map(str::to_owned),
            ..Self::default()
        }
    }

    pub fn of_module(
        ModuleRelease {
            address,
            version,
            hash,
        }: &ModuleRelease,
        commit: Option<String>,
    ) -> Self {
        let properties = [("hash", hash.to_string())]
            .into_iter()
            .chain(commit.map(|commit| ("commit", commit)));
        let content = Some(hash.0.to_string()[..12].to_owned());
        Self {
            properties: properties.collect(),
            content,
            ..Self::of_unlocked_module(address, Some(version))
        }
    }

    /// Adds where a module is from. `source` is as `RemoteModule::public_source` writes it.
    pub fn with_source(mut self, source: &str) -> Self {
        let url = |text: &str| Url::parse(text).ok().and_then(public_url);
        match source.strip_prefix("git::") {
            Some(repository) => self.repository = url(repository),
            None if source.contains("://") => self.download = url(source),
            None => self.registry = registry_of(source),
        }
        self
    }

    /// Its `bom-ref`.
    pub fn reference(&self) -> String {
        let version = self.version.iter().map(|version| format!("@{version}"));
        let which = self
            .platform
            .map(|platform| platform.to_string())
            .or(self.content.clone());
        format!(
            "{}:{}{}",
            self.kind,
            self.name,
            String::from_iter(version.chain(which.map(|it| format!("/{it}"))))
        )
    }

    /// No type of package URL is registered for providers or modules, so most are `generic`.
    pub fn package_url(&self) -> String {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
            .remove(b'-')
            .remove(b'.')
            .remove(b'_')
            .remove(b'~')
            .remove(b':');
        let escape = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        let parts = Vec::from_iter(
            self.name
                .split('/')
                .filter(|part| !part.is_empty())
                .map(escape),
        );
        let version = self
            .version
            .as_ref()
            .map(|version| format!("@{}", escape(version)))
            .unwrap_or_default();
        if let ("module", [host, owner, name]) = (self.kind, &parts[..])
            && host == "github.com"
        {
            return format!(
                "pkg:github/{}/{}{version}",
                owner.to_lowercase(),
                name.to_lowercase()
            );
        }
        let qualifiers = [
            ("checksum", self.sha256.map(|hash| format!("sha256:{hash}"))),
            ("download_url", self.download.clone()),
            (
                "vcs_url",
                self.repository.as_ref().map(|url| format!("git+{url}")),
            ),
        ];
        let given = qualifiers
            .into_iter()
            .filter_map(|(key, value)| Some(format!("{key}={}", escape(&value?))));
        let query = Vec::from_iter(given).join("&");
        format!(
            "pkg:generic/{}{version}{}{query}",
            parts.join("/"),
            if query.is_empty() { "" } else { "?" }
        )
    }
}
