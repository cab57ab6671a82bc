//! One `[tool.NAME]` table.

use std::collections::BTreeMap;

use iacup_shims::base::toml::Node;
use iacup_shims::base::{Error, Result, unknown};
use iacup_shims::model::{Constraint, Os, Platform, Tool, Version};
use url::Url;

use crate::trust::{Fingerprint, MinisignKey};

#[derive(Debug)]
pub struct Definition {
    pub tool: Tool,
    /// The vendor's OpenPGP key. `key_url` is read only for a signature that no edition at hand can check.
    pub fingerprint: Option<Fingerprint>,
    pub key_url: Option<Url>,
    pub minisign_key: Option<MinisignKey>,
    /// Where the versions are listed; the first that answers is used.
    pub lists: Vec<Url>,
    layouts: Vec<ReleaseLayout>,
}

/// How a range of releases is laid out. The first layout that admits a version describes it.
#[derive(Debug)]
pub struct ReleaseLayout {
    versions: Option<Constraint>,
    tag: Option<String>,
    url: Pattern,
    /// This and the following patterns may be relative to `url`.
    windows_url: Option<Pattern>,
    checksums: Option<Pattern>,
    pub checksums_optional: bool,
    signatures: Vec<Pattern>,
    executables: Vec<Pattern>,
    spellings: Spellings,
}

/// A vendor's own words for systems and CPUs, by Go's.
#[derive(Debug)]
struct Spellings(BTreeMap<String, String>);

impl Spellings {
    fn read(layout: Node<'_>) -> Result<Self> {
        if let Some(table) = layout.get("names") {
            table.allow_only(&["linux", "darwin", "windows", "amd64", "arm64", "386"])?;
        }
        let pairs = layout.section("names")?.into_iter().map(|node| Ok((node.key.to_owned(), node.text()?.to_owned())));
        pairs.collect::<Result<_>>().map(Self)
    }

    fn of<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, String::as_str)
    }
}

#[derive(Debug, Clone)]
struct Pattern(String);

impl Pattern {
    const FIELDS: [&str; 4] = ["{version}", "{os}", "{arch}", "{exe}"];

    fn read(node: Node<'_>) -> Result<Self> {
        let text = node.text()?;
        let rest = Self::FIELDS.iter().fold(text.to_owned(), |text, field| text.replace(field, ""));
        match rest.find('{').map(|start| rest[start..].split_inclusive('}').next().unwrap_or_default()) {
            Some(field) => Err(node.locate(unknown("placeholder", field, &Self::FIELDS))),
            None => Ok(Self(text.to_owned())),
        }
    }

    fn fill(&self, version: &Version, Platform { os, arch }: Platform, spellings: &Spellings) -> String {
        let values = [&version.to_string(), spellings.of(os.name()), spellings.of(arch.name()), os.executable_suffix()];
        Self::FIELDS.iter().zip(values).fold(self.0.clone(), |text, (field, value)| text.replace(field, value))
    }
}

/// Reads a key that holds one value or a list of them.
fn each<T>(table: Node<'_>, key: &str, read: impl Fn(Node<'_>) -> Result<T>) -> Result<Vec<T>> {
    table.get(key).map_or(Ok(Vec::new()), |node| node.one_or_many())?.into_iter().map(read).collect()
}

fn web_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
    url.ok_or_else(|| Error::new("this is not a web address").help("write one that begins with https://"))
}

fn read_url(node: Node<'_>) -> Result<Url> {
    web_url(node.text()?).map_err(|error| node.locate(error))
}

impl Definition {
    pub fn read(node: Node<'_>) -> Result<Self> {
        node.allow_only(&["fingerprint", "key_url", "minisign_key", "list", "release"])?;
        let definition = Self {
            tool: node.parsed_key()?,
            fingerprint: node.optional("fingerprint")?,
            key_url: node.get("key_url").map(read_url).transpose()?,
            minisign_key: node.optional("minisign_key")?,
            lists: each(node, "list", read_url)?,
            layouts: each(node, "release", ReleaseLayout::read)?,
        };
        let has_key = definition.fingerprint.is_some() || definition.minisign_key.is_some();
        let (problem, help) = if definition.layouts.is_empty() {
            ("has no releases", format!("add a [[tool.{}.release]] table with a `url`", node.key))
        } else if definition.key_url.is_some() && definition.fingerprint.is_none() {
            ("has a `key_url` but no `fingerprint`", "add it: a fetched key is accepted only by its fingerprint".into())
        } else if definition.fingerprint.is_some() && definition.minisign_key.is_some() {
            ("has both a `fingerprint` and a `minisign_key`", "keep the one that signs its checksum lists".into())
        } else if has_key && definition.layouts.iter().all(|layout| layout.signatures.is_empty()) {
            ("has a key but no `signature` to check with it", "name the signature file in its release table".into())
        } else {
            return Ok(definition);
        };
        Err(node.locate(Error::new(format!("the tool {} {problem}", node.key)).help(help)))
    }

    /// A pre-release has the layout of its release, unless an earlier layout names pre-releases of that version.
    pub fn layout(&self, version: &Version) -> Option<&ReleaseLayout> {
        let numbers = version.without_prerelease();
        let admits = |range: &Constraint| range.admits(&numbers) || range.admits(version);
        self.layouts.iter().find(|layout| layout.versions.as_ref().is_none_or(admits))
    }

    /// Whether its versions are listed as tags, of which some may have no release.
    pub fn lists_tags(&self) -> bool {
        self.layouts.iter().any(|layout| layout.tag.is_some())
    }

    /// The version that a Git tag stands for. A repository's other tags, such as its libraries', give none.
    pub fn version_of_tag(&self, tag: &str) -> Option<Version> {
        self.layouts.iter().find_map(|layout| {
            let (before, after) = layout.tag.as_deref().unwrap_or("v{version}").split_once("{version}")?;
            let version = tag.strip_prefix(before)?.strip_suffix(after)?.parse().ok()?;
            (self.layout(&version)?.tag == layout.tag).then_some(version)
        })
    }
}

impl ReleaseLayout {
    fn read(node: Node<'_>) -> Result<Self> {
        let files = ["url", "windows_url", "checksums", "checksums_optional", "signature", "executable"];
        node.allow_only(&[&["versions", "tag"], &files[..], &["names"]].concat())?;
        let pattern = |key| node.get(key).map(Pattern::read).transpose();
        let url = node.get("url").ok_or_else(|| node.locate(Error::new("`url` is missing").help("add it")))?;
        let layout = Self {
            versions: node.optional("versions")?,
            tag: node.optional_text("tag")?.map(str::to_owned),
            url: Pattern::read(url)?,
            windows_url: pattern("windows_url")?,
            checksums: pattern("checksums")?,
            checksums_optional: node.optional_flag("checksums_optional")?.unwrap_or(false),
            signatures: each(node, "signature", Pattern::read)?,
            executables: each(node, "executable", Pattern::read)?,
            spellings: Spellings::read(node)?,
        };
        layout.asset(&Version::new(1, 0, 0), Platform::ALL[0]).map_err(|error| url.locate(error))?;
        for named in [Some(url), node.get("tag")].into_iter().flatten() {
            if !named.text()?.contains("{version}") {
                let error = Error::new(format!("`{}` would be the same for every version", named.key));
                return Err(named.locate(error.help("write {version} where the version goes")));
            }
        }
        if !layout.signatures.is_empty() && (layout.checksums.is_none() || layout.checksums_optional) {
            let error = Error::new("`signature` needs a checksum list to be the signature of");
            return Err(node.locate(error.help("set `checksums`, and not `checksums_optional`")));
        }
        Ok(layout)
    }

    fn beside(&self, pattern: &Pattern, version: &Version, platform: Platform) -> Result<Url> {
        let text = pattern.fill(version, platform, &self.spellings);
        let url = web_url(&self.url.fill(version, platform, &self.spellings))?.join(&text);
        url.map_err(|cause| {
            Error::new(format!("`{text}` is not an address: {cause}")).help("correct the tool's definition")
        })
    }

    pub fn asset(&self, version: &Version, platform: Platform) -> Result<Url> {
        let special = self.windows_url.as_ref().filter(|_| platform.os == Os::Windows);
        self.beside(special.unwrap_or(&self.url), version, platform)
    }

    pub fn checksums(&self, version: &Version, platform: Platform) -> Result<Option<Url>> {
        self.checksums.as_ref().map(|pattern| self.beside(pattern, version, platform)).transpose()
    }

    pub fn signatures(&self, version: &Version, platform: Platform) -> Result<Vec<Url>> {
        self.signatures.iter().map(|pattern| self.beside(pattern, version, platform)).collect()
    }

    /// The paths that the executable may have in the archive.
    pub fn executables(&self, tool: &Tool, version: &Version, platform: Platform) -> Vec<String> {
        if self.executables.is_empty() {
            return vec![tool.executable_name(platform.os)];
        }
        self.executables.iter().map(|pattern| pattern.fill(version, platform, &self.spellings)).collect()
    }
}
