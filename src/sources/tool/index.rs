//! The formats in which versions are listed. Mirrors get content types wrong, so the body itself
//! says which format it is in.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::model::Version;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::definition::Definition;
use crate::net::is_web_page;

/// HashiCorp's `index.json`, whose keys are the versions.
#[derive(Deserialize)]
struct HashiCorpIndex {
    versions: BTreeMap<String, IgnoredAny>,
}

/// OpenTofu's `api.json`, or the list in a mirror.
#[derive(Deserialize)]
struct ListIndex {
    versions: Vec<ListEntry>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ListEntry {
    Mirror(String),
    OpenTofu { id: String },
}

#[derive(Deserialize)]
struct GitHubRelease {
    tag_name: String,
    #[serde(default)]
    draft: bool,
}

/// The versions in `body` that the tool's definition describes and has not withdrawn. The result
/// is `None` if `body` is no list at all.
pub fn parse_version_list(body: &[u8], tool: &Definition) -> Option<BTreeSet<Version>> {
    let mut versions = versions_in(body, &|tag| tool.version_of_tag(tag))?;
    versions.retain(|version| tool.layout(version).is_some() && tool.withdrawal(version).is_none());
    Some(versions)
}

/// The versions in any package's list, less those with build metadata. `of_tag` gives the version
/// that a Git tag stands for. The result is `None` if `body` is no list at all.
pub fn versions_in(
    body: &[u8],
    of_tag: &dyn Fn(&str) -> Option<Version>,
) -> Option<BTreeSet<Version>> {
    let of_tags = |tags: Vec<String>| tags.iter().filter_map(|tag| of_tag(tag)).collect();

    let first_byte = *body.trim_ascii_start().first()?;
    let mut versions = if first_byte == b'{' {
        versions_among(&index_names(body)?)
    } else if first_byte == b'[' {
        of_tags(github_tags(body)?)
    } else if is_web_page(body) {
        versions_in_listing(&String::from_utf8_lossy(body))?
    } else if let Some(tags) = git_tags(&String::from_utf8_lossy(body)) {
        of_tags(tags)
    } else {
        versions_in_plain_text(&String::from_utf8_lossy(body))?
    };

    versions.retain(|version| version.metadata().is_empty());
    Some(versions)
}

/// Parses those of `names` that are versions.
fn versions_among(names: &[String]) -> BTreeSet<Version> {
    names.iter().filter_map(|name| name.parse().ok()).collect()
}

fn index_names(body: &[u8]) -> Option<Vec<String>> {
    if let Ok(index) = serde_json::from_slice::<HashiCorpIndex>(body) {
        return Some(index.versions.into_keys().collect());
    }
    let index: ListIndex = serde_json::from_slice(body).ok()?;
    let names = index.versions.into_iter().map(|entry| match entry {
        ListEntry::Mirror(name) => name,
        ListEntry::OpenTofu { id } => id,
    });
    Some(names.collect())
}

fn github_tags(body: &[u8]) -> Option<Vec<String>> {
    let releases: Vec<GitHubRelease> = serde_json::from_slice(body).ok()?;
    let published = releases.into_iter().filter(|release| !release.draft);
    Some(published.map(|release| release.tag_name).collect())
}

/// The tags in Git's reference advertisement, if `text` is a whole one.
fn git_tags(text: &str) -> Option<Vec<String>> {
    // The smart form closes with a flush packet, without which the newest tags may have been cut
    // off.
    let is_whole = if text.contains("# service=git-upload-pack") {
        text.trim_end().ends_with("0000")
    } else {
        text.contains("refs/")
    };
    if !is_whole {
        return None;
    }
    Some(text.lines().filter_map(tag_in_line).collect())
}

/// Each line ends with its reference, in both the smart and the plain form. Only the server's
/// capabilities can follow, after a NUL, or the `^{}` of a peeled tag.
fn tag_in_line(line: &str) -> Option<String> {
    let start = line.find("refs/tags/")? + "refs/tags/".len();
    let tag = line[start..].split(['\0', '^']).next()?;
    Some(tag.trim().to_owned())
}

/// The versions that a directory listing links to. A page that links to none is no listing.
fn versions_in_listing(page: &str) -> Option<BTreeSet<Version>> {
    // Only the links count, since the page's text may name the server's own version.
    let names: Vec<String> = page.split('<').filter_map(linked_name).collect();
    let versions = versions_among(&names);
    if versions.is_empty() {
        return None;
    }
    Some(versions)
}

/// The last part of a link's target, if `markup` is what follows the `<` of a link.
fn linked_name(markup: &str) -> Option<String> {
    let tag = markup.split('>').next()?;
    let lower_case = tag.to_ascii_lowercase();
    let after_name = lower_case.strip_prefix('a')?;
    if !after_name.starts_with(char::is_whitespace) {
        return None;
    }

    let value_start = lower_case.find("href=")? + "href=".len();
    let value = tag[value_start..].trim_start_matches(['"', '\'']);
    let encoded_path = value.split(['"', '\'', ' ', '?', '#']).next()?;
    let path = percent_decode_str(encoded_path).decode_utf8().ok()?;
    let name = path.trim_end_matches('/').rsplit('/').next()?;
    Some(name.to_owned())
}

/// Plain text is a list only if every word of it is a version.
fn versions_in_plain_text(text: &str) -> Option<BTreeSet<Version>> {
    text.split_whitespace()
        .map(|word| word.parse().ok())
        .collect()
}
