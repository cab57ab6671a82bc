//! A repository's tags and branches.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::base::{Environment, Result};
use iacup_shims::model::{Commit, Version};

use super::GitSource;
use super::command::Git;
use crate::sys::files::TemporaryFolder;

/// The commit of each ref, by its full name.
pub struct Refs(BTreeMap<String, Commit>);

/// What a `ref` names.
#[derive(PartialEq)]
pub enum Target {
    Tag(Commit),
    Branch(Commit),
    Commit(Commit),
    /// The start of a commit's id, which only the whole history can tell.
    Abbreviated,
    Nothing,
}

/// A tag that ends in a version, such as `vpc-v1.2.0`. Those with the same prefix are releases of the same module.
#[derive(Clone)]
pub struct VersionTag {
    pub prefix: String,
    pub version: Version,
}

impl VersionTag {
    pub fn parse(name: &str) -> Option<Self> {
        let mut starts = name
            .match_indices(|c: char| c.is_ascii_digit())
            .map(|(at, _)| name.split_at(at));
        starts.find_map(|(prefix, rest)| {
            Some(Self {
                prefix: prefix.to_owned(),
                version: rest.parse().ok()?,
            })
        })
    }
}

impl Refs {
    pub fn fetch(source: &GitSource, env: &Environment) -> Result<Self> {
        let folder = TemporaryFolder::create()?;
        let git = Git {
            source,
            env,
            dir: folder.path(),
            is_submodule: false,
        };
        let (output, mut refs) = (git.run(&["ls-remote", "--", &source.url])?, BTreeMap::new());
        for (commit, name) in String::from_utf8_lossy(&output)
            .lines()
            .filter_map(|line| line.split_once('\t'))
        {
            // An annotated tag is followed by the commit that it points to.
            refs.insert(name.trim_end_matches("^{}").to_owned(), commit.parse()?);
        }
        Ok(Self(refs))
    }

    pub fn target(&self, source: &GitSource) -> Target {
        let name = source.reference.as_deref().unwrap_or("HEAD");
        let find = |prefix: &str, name: &str| self.0.get(&format!("{prefix}{name}")).cloned();
        let tag = || {
            find(
                "refs/tags/",
                name.trim_start_matches("refs/").trim_start_matches("tags/"),
            )
            .map(Target::Tag)
        };
        let branch = || {
            let of_origin = || find("refs/heads/", name.strip_prefix("origin/")?);
            find("refs/heads/", name)
                .or_else(|| find("", name))
                .or_else(of_origin)
                .map(Target::Branch)
        };
        let is_abbreviated = name.len() >= 4 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let found = if source.prefers_branch {
            branch().or_else(tag)
        } else {
            tag().or_else(branch)
        };
        let by_id = name.parse().ok().map(Target::Commit);
        by_id.or(found).unwrap_or(if is_abbreviated {
            Target::Abbreviated
        } else {
            Target::Nothing
        })
    }

    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.0
            .keys()
            .filter_map(|name| name.strip_prefix("refs/tags/"))
    }

    /// The versions of the tags that are named as `like` is.
    pub fn versions(&self, like: &VersionTag) -> BTreeSet<Version> {
        let prefix = like
            .prefix
            .trim_start_matches("refs/")
            .trim_start_matches("tags/");
        let tags = self.tags().filter_map(VersionTag::parse);
        tags.filter(|tag| tag.prefix == prefix)
            .map(|tag| tag.version)
            .collect()
    }
}
