//! One `[[tool.NAME.release]]` table: the files of a range of releases.

use std::collections::BTreeMap;

use iacup_shims::base::toml::Node;
use iacup_shims::base::{Error, Result, unknown};
use iacup_shims::model::{Constraint, Os, Platform, Tool, Version};
use url::Url;

#[derive(Debug)]
pub struct ReleaseLayout {
    pub(super) versions: Option<Constraint>,
    pub(super) tag: Option<String>,
    /// The other patterns may be relative to this.
    url: Pattern,
    files: Files,
    /// By a system's name or a platform's.
    exceptions: BTreeMap<String, Files>,
    pub checksums_optional: bool,
    pub signature_optional: bool,
    /// The signature is of each build, and not of the checksum list.
    pub signs_build: bool,
    spellings: Spellings,
}

/// The keys that may differ by platform.
#[derive(Debug, Default)]
struct Files {
    url: Option<Pattern>,
    checksums: Option<Pattern>,
    signatures: Option<Vec<Pattern>>,
    certificate: Option<Pattern>,
    executables: Option<Vec<Pattern>>,
}

impl Files {
    const KEYS: [&str; 5] = ["url", "checksums", "signature", "certificate", "executable"];

    fn read(node: Node<'_>) -> Result<Self> {
        let one = |key| node.get(key).map(Pattern::read).transpose();
        let many = |key| {
            each(node, key, Pattern::read)
                .map(|patterns| Some(patterns).filter(|all| !all.is_empty()))
        };
        Ok(Self {
            url: one("url")?,
            checksums: one("checksums")?,
            signatures: many("signature")?,
            certificate: one("certificate")?,
            executables: many("executable")?,
        })
    }
}

/// A vendor's own words for systems and CPUs, by Go's.
#[derive(Debug)]
struct Spellings(BTreeMap<String, String>);

impl Spellings {
    fn read(layout: Node<'_>) -> Result<Self> {
        if let Some(table) = layout.get("names") {
            table.allow_only(&["linux", "darwin", "windows", "amd64", "arm64", "386"])?;
        }
        let pairs = layout
            .section("names")?
            .into_iter()
            .map(|node| Ok((node.key.to_owned(), node.text()?.to_owned())));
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
        text_with(node, &Self::FIELDS).map(Self)
    }

    fn fill(
        &self,
        version: &Version,
        Platform { os, arch }: Platform,
        spellings: &Spellings,
    ) -> String {
        let values = [
            &version.to_string(),
            spellings.of(os.name()),
            spellings.of(arch.name()),
            os.executable_suffix(),
        ];
        Self::FIELDS
            .iter()
            .zip(values)
            .fold(self.0.clone(), |text, (field, value)| {
                text.replace(field, value)
            })
    }
}

/// Text that has no placeholders but `fields`.
pub(super) fn text_with(node: Node<'_>, fields: &[&str]) -> Result<String> {
    let text = node.text()?;
    let rest = fields
        .iter()
        .fold(text.to_owned(), |text, field| text.replace(field, ""));
    match rest.find('{').map(|start| {
        rest[start..]
            .split_inclusive('}')
            .next()
            .unwrap_or_default()
    }) {
        Some(field) => Err(node.locate(unknown("placeholder", field, fields))),
        None => Ok(text.to_owned()),
    }
}

/// Reads a key that holds one value or a list of them.
pub(super) fn each<T>(
    table: Node<'_>,
    key: &str,
    read: impl Fn(Node<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    table
        .get(key)
        .map_or(Ok(Vec::new()), |node| node.one_or_many())?
        .into_iter()
        .map(read)
        .collect()
}

pub(super) fn web_url(text: &str) -> Result<Url> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "https" | "http"));
    url.ok_or_else(|| {
        Error::new("this is not a web address").help("write one that begins with https://")
    })
}

pub(super) fn required<'a>(table: Node<'a>, key: &str) -> Result<Node<'a>> {
    table
        .get(key)
        .ok_or_else(|| table.locate(Error::new(format!("`{key}` is missing")).help("add it")))
}

fn read_exceptions(layout: Node<'_>) -> Result<BTreeMap<String, Files>> {
    let mut exceptions = BTreeMap::new();
    for node in layout.section("platform")? {
        let names = Platform::ALL.map(|platform| platform.to_string());
        let known = Vec::from_iter(
            ["darwin", "linux", "windows"]
                .into_iter()
                .chain(names.iter().map(String::as_str)),
        );
        if !known.contains(&node.key) {
            return Err(node.locate(unknown("platform", node.key, &known)));
        }
        node.allow_only(&Files::KEYS)?;
        exceptions.insert(node.key.to_owned(), Files::read(node)?);
    }
    if let Some(url) = layout.get("windows_url").map(Pattern::read).transpose()? {
        exceptions
            .entry(Os::Windows.name().to_owned())
            .or_default()
            .url
            .get_or_insert(url);
    }
    Ok(exceptions)
}

impl ReleaseLayout {
    pub(super) fn read(node: Node<'_>) -> Result<Self> {
        let others = [
            "windows_url",
            "checksums_optional",
            "signature_optional",
            "signs",
            "names",
            "platform",
        ];
        node.allow_only(&[&["versions", "tag"], &Files::KEYS[..], &others].concat())?;
        let url = required(node, "url")?;
        let signs_build = match node
            .get("signs")
            .map(|signs| signs.text().map(|text| (signs, text)))
            .transpose()?
        {
            None | Some((_, "checksums")) => false,
            Some((_, "build")) => true,
            Some((signs, other)) => {
                return Err(signs.locate(unknown("value", other, &["checksums", "build"])));
            }
        };
        let layout = Self {
            versions: node.optional("versions")?,
            tag: node.optional_text("tag")?.map(str::to_owned),
            url: Pattern::read(url)?,
            files: Files::read(node)?,
            exceptions: read_exceptions(node)?,
            checksums_optional: node.optional_flag("checksums_optional")?.unwrap_or(false),
            signature_optional: node.optional_flag("signature_optional")?.unwrap_or(false),
            signs_build,
            spellings: Spellings::read(node)?,
        };
        layout
            .asset(&Version::new(1, 0, 0), Platform::ALL[0])
            .map_err(|error| url.locate(error))?;
        for named in [Some(url), node.get("tag")].into_iter().flatten() {
            if !named.text()?.contains("{version}") {
                let error = Error::new(format!(
                    "`{}` would be the same for every version",
                    named.key
                ));
                return Err(named.locate(error.help("write {version} where the version goes")));
            }
        }
        // With these rules, a release has checksums and a signature for every platform or for none.
        let (general, has) = (&layout.files, |is_set: fn(&Files) -> bool| {
            layout.all_files().any(is_set)
        });
        let (problem, help) = if layout.is_signed()
            && (general.checksums.is_none() || layout.checksums_optional)
        {
            (
                "`signature` needs a checksum list",
                "set `checksums`, and not `checksums_optional`",
            )
        } else if has(|files| files.checksums.is_some()) && general.checksums.is_none() {
            (
                "only some platforms have `checksums`",
                "set it for the release too",
            )
        } else if general.signatures.is_none() && (layout.is_signed() || layout.needs_sigstore()) {
            (
                "the release has no `signature`",
                "set it, or remove what depends on it",
            )
        } else {
            return Ok(layout);
        };
        Err(node.locate(Error::new(problem).help(help)))
    }

    fn all_files(&self) -> impl Iterator<Item = &Files> {
        self.exceptions.values().chain([&self.files])
    }

    pub(super) fn is_signed(&self) -> bool {
        self.all_files().any(|files| files.signatures.is_some())
    }

    pub(super) fn needs_sigstore(&self) -> bool {
        self.signs_build || self.all_files().any(|files| files.certificate.is_some())
    }

    /// The platform's own value, else its system's, else the release's.
    fn value<T>(&self, platform: Platform, of: impl Fn(&Files) -> &Option<T>) -> Option<&T> {
        let exceptions = [
            self.exceptions.get(&platform.to_string()),
            self.exceptions.get(platform.os.name()),
        ];
        exceptions
            .into_iter()
            .flatten()
            .chain([&self.files])
            .find_map(|files| of(files).as_ref())
    }

    fn beside(&self, pattern: &Pattern, version: &Version, platform: Platform) -> Result<Url> {
        let text = pattern.fill(version, platform, &self.spellings);
        let url = web_url(&self.url.fill(version, platform, &self.spellings))?.join(&text);
        url.map_err(|cause| {
            Error::new(format!("`{text}` is not an address: {cause}"))
                .help("correct the tool's definition")
        })
    }

    pub fn asset(&self, version: &Version, platform: Platform) -> Result<Url> {
        self.beside(
            self.value(platform, |files| &files.url)
                .unwrap_or(&self.url),
            version,
            platform,
        )
    }

    pub fn checksums(&self, version: &Version, platform: Platform) -> Result<Option<Url>> {
        self.value(platform, |files| &files.checksums)
            .map(|it| self.beside(it, version, platform))
            .transpose()
    }

    pub fn signatures(&self, version: &Version, platform: Platform) -> Result<Vec<Url>> {
        let patterns = self
            .value(platform, |files| &files.signatures)
            .into_iter()
            .flatten();
        patterns
            .map(|pattern| self.beside(pattern, version, platform))
            .collect()
    }

    pub fn certificate(&self, version: &Version, platform: Platform) -> Result<Option<Url>> {
        self.value(platform, |files| &files.certificate)
            .map(|it| self.beside(it, version, platform))
            .transpose()
    }

    /// The paths that the executable may have in the archive.
    pub fn executables(&self, tool: &Tool, version: &Version, platform: Platform) -> Vec<String> {
        match self.value(platform, |files| &files.executables) {
            Some(patterns) => patterns
                .iter()
                .map(|pattern| pattern.fill(version, platform, &self.spellings))
                .collect(),
            None => vec![tool.executable_name(platform.os)],
        }
    }
}
