//! Modules in Git whose `ref` is not a version, or is to become something that is not: a branch, a commit or another tag.

use iacup_shims::base::{Error, Result};
use iacup_shims::model::Request;

use super::files::{EditableFiles, Literal};
use super::rule::Rule;
use super::uses::{Line, LineKind, Module, Use};
use super::{Blocker, UpgradeOptions};
use crate::sources::{GitSource, ModuleOrigin, Sources, Target};

pub enum RefMove {
    Stays,
    /// Its `ref` is a branch with a new commit, and only the lock changes.
    Commit(String),
    Edited(Vec<Literal>),
    Blocked(Blocker),
}

impl Module {
    pub fn git(&self) -> Option<&GitSource> {
        if let ModuleOrigin::Git(source) = &self.remote.origin {
            Some(source)
        } else {
            None
        }
    }

    /// Its `ref`, with the locked commit unless the `ref` is a version or that commit.
    pub fn reference(&self) -> Option<String> {
        let name = self.git()?.reference.as_deref().unwrap_or("HEAD");
        let commit = self
            .locked
            .as_ref()
            .and_then(|locked| locked.commit.as_ref());
        Some(
            match commit.filter(|commit| self.tag.is_none() && !commit.as_str().starts_with(name)) {
                Some(commit) => format!("{name} at {}", commit.short()),
                None => name.to_owned(),
            },
        )
    }
}

/// `asked` is the ref in the SPEC. With none, a branch moves to its newest commit. A tag that has moved is never followed.
pub fn plan(
    sources: &Sources,
    files: &EditableFiles<'_>,
    options: &UpgradeOptions,
    used: &Use<'_>,
    asked: Option<&str>,
) -> Result<RefMove> {
    let Some((module, source)) = used
        .module()
        .and_then(|module| Some((module, module.git()?)))
    else {
        return Ok(RefMove::Stays);
    };
    let (name, location) = (
        source.reference.as_deref().unwrap_or("HEAD"),
        module.used.location.clone(),
    );
    let Some(asked) = asked.filter(|asked| *asked != name) else {
        // A new commit may be any kind of change, so it is within no line.
        let locked = module
            .locked
            .as_ref()
            .and_then(|it| it.commit.as_ref())
            .filter(|_| options.within.is_none());
        let Some(locked) = locked.filter(|locked| !locked.as_str().starts_with(name)) else {
            return Ok(RefMove::Stays);
        };
        return Ok(match sources.modules().refs(source)?.target(source) {
            Target::Branch(now) if now != *locked => {
                RefMove::Commit(format!("{name} at {}", now.short()))
            }
            _ => RefMove::Stays,
        });
    };
    let mut moved = source.clone();
    moved.set_reference(Some(asked.to_owned()))?;
    let is_plain = asked
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if !is_plain || sources.modules().refs(source)?.target(&moved) == Target::Nothing {
        let error = Error::new(format!(
            "{} has no tag or branch `{asked}` that iacup can write in a source",
            source.address
        ));
        return Err(error.help("name one that is published, or edit the source by hand"));
    }
    let blocked = |obstacle: Option<&str>| {
        let (location, allows) = (module.used.location.clone(), name.to_owned());
        Ok(RefMove::Blocked(Blocker {
            location,
            allows,
            obstacle: obstacle.map(str::to_owned),
            until: None,
        }))
    };
    if !options.constraints {
        return blocked(None);
    }
    match files.literals(
        used,
        &Line {
            location,
            rule: Rule::Pin(Request::Latest),
            kind: LineKind::Call,
        },
    )? {
        Err(obstacle) => blocked(Some(obstacle)),
        Ok(found) => {
            match Vec::from_iter(
                found
                    .iter()
                    .filter(|it| it.text == name)
                    .map(|it| it.with_text(asked.into())),
            ) {
                found if found.is_empty() => {
                    blocked(Some("its `ref` is computed, or is not written"))
                }
                found => Ok(RefMove::Edited(found)),
            }
        }
    }
}
