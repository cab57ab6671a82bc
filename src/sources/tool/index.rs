//! The formats in which versions are listed. Mirrors get content types wrong, so the body itself says which it is.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::model::Version;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::definition::Definition;
use crate::net::is_web_page;

#[derive(Deserialize)]
struct Index<T> {
    versions: T,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Listed {
    /// A mirror's.
    Name(String),
    /// OpenTofu's.
    Entry { id: String },
}

#[derive(Deserialize)]
struct GitHubRelease {
    tag_name: String,
    #[serde(default)]
    draft: bool,
}

/// The releases of a tool in `body`, less names that are not versions. `None` if it is no list at all.
pub fn parse_version_list(body: &[u8], tool: &Definition) -> Option<BTreeSet<Version>> {
    let mut versions = versions_in(body, &|tag| tool.version_of_tag(tag))?;
    versions.retain(|version| tool.layout(version).is_some() && tool.withdrawal(version).is_none());
    Some(versions)
}

/// The same for any package, given the version that a Git tag stands for.
pub fn versions_in(
    body: &[u8],
    of_tag: &dyn Fn(&str) -> Option<Version>,
) -> Option<BTreeSet<Version>> {
    let of_names = |names: Vec<String>| {
        names
            .iter()
            .filter_map(|name| name.parse().ok())
            .collect::<BTreeSet<Version>>()
    };
    let of_tags = |tags: Vec<String>| tags.iter().filter_map(|tag| of_tag(tag)).collect();
    let mut versions = match body.trim_ascii_start().first()? {
        b'{' => of_names(index_names(body)?),
        b'[' => {
            let releases: Vec<GitHubRelease> = serde_json::from_slice(body).ok()?;
            of_tags(
                releases
                    .into_iter()
                    .filter(|release| !release.draft)
                    .map(|release| release.tag_name)
                    .collect(),
            )
        }
        _ if is_web_page(body) => Some(of_names(link_targets(&String::from_utf8_lossy(body))))
            .filter(|found| !found.is_empty())?,
        _ => match git_tags(body) {
            Some(tags) => of_tags(tags),
            None => String::from_utf8_lossy(body)
                .split_whitespace()
                .map(|word| word.parse().ok())
                .collect::<Option<_>>()?,
        },
    };
    versions.retain(|version| version.metadata().is_empty());
    Some(versions)
}

fn index_names(body: &[u8]) -> Option<Vec<String>> {
    if let Ok(hashicorp) = serde_json::from_slice::<Index<BTreeMap<String, IgnoredAny>>>(body) {
        return Some(hashicorp.versions.into_keys().collect());
    }
    let listed = serde_json::from_slice::<Index<Vec<Listed>>>(body)
        .ok()?
        .versions;
    Some(
        listed
            .into_iter()
            .map(|(Listed::Name(name) | Listed::Entry { id: name })| name)
            .collect(),
    )
}

/// The tags in Git's reference advertisement. Each of its lines ends with the reference, in the smart and plain forms.
fn git_tags(body: &[u8]) -> Option<Vec<String>> {
    let text = String::from_utf8_lossy(body);
    // The smart form closes with a flush packet, without which the newest tags may have been cut off.
    let whole = if text.contains("# service=git-upload-pack") {
        text.trim_end().ends_with("0000")
    } else {
        text.contains("refs/")
    };
    let tag = |line: &str| {
        Some(
            line.split_once("refs/tags/")?
                .1
                .split(['\0', '^'])
                .next()?
                .trim()
                .to_owned(),
        )
    };
    whole.then(|| text.lines().filter_map(tag).collect())
}

/// The last part of each link of a directory listing. The page's text is left alone: it may name the server's version.
fn link_targets(page: &str) -> Vec<String> {
    let anchors = page.split('<').filter_map(|markup| {
        let tag = markup.split('>').next()?;
        let lower = tag.to_ascii_lowercase();
        lower
            .strip_prefix('a')
            .filter(|rest| rest.starts_with(char::is_whitespace))?;
        let value = tag[lower.find("href=")? + 5..].trim_start_matches(['"', '\'']);
        let target = percent_decode_str(value.split(['"', '\'', ' ', '?', '#']).next()?)
            .decode_utf8()
            .ok()?;
        Some(target.trim_end_matches('/').rsplit('/').next()?.to_owned())
    });
    anchors.collect()
}
