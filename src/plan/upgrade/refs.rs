//! Modules in Git whose `ref` is not a version, or is to become something that is not: a branch, a
//! commit or another tag.

use iacup_shims::base::{Error, Result};
use iacup_shims::model::Request;

use super::UpgradeOptions;
use super::decided::Blocker;
use super::editable::{EditableFiles, Literal};
use crate::plan::{Allowed, Limit, LimitKind, Use, choose_newer_commit};
use crate::sources::{GitSource, Sources, Target};

pub enum RefMove {
    Stays,
    /// The `ref` is a branch with a new commit, so only the lock changes. This is its new label.
    ToCommit(String),
    Edited(Vec<Literal>),
    Blocked(Blocker),
}

/// `asked` is the ref in the SPEC. With none, a branch moves to its newest commit.
pub fn plan(
    sources: &Sources,
    files: &EditableFiles<'_>,
    options: &UpgradeOptions,
    used: &Use,
    asked: Option<&str>,
) -> Result<RefMove> {
    let Some(module) = used.module() else {
        return Ok(RefMove::Stays);
    };
    let Some(source) = module.git() else {
        return Ok(RefMove::Stays);
    };
    let Some(name) = module.ref_name() else {
        return Ok(RefMove::Stays);
    };
    let Some(asked) = asked.filter(|asked| *asked != name) else {
        // A new commit may be any kind of change, so it is within no patch or minor line.
        if options.within.is_some() {
            return Ok(RefMove::Stays);
        }
        let head = choose_newer_commit(sources, module)?;
        return Ok(match head.and_then(|head| module.ref_label_at(&head)) {
            Some(label) => RefMove::ToCommit(label),
            None => RefMove::Stays,
        });
    };
    check_exists(sources, source, asked)?;

    let location = module.used.location.clone();
    let blocked = |obstacle: Option<&str>| {
        RefMove::Blocked(Blocker {
            location: location.clone(),
            allows: name.to_owned(),
            obstacle: obstacle.map(str::to_owned),
            until: None,
        })
    };
    if !options.constraints {
        return Ok(blocked(None));
    }

    let call = Limit {
        location: location.clone(),
        allowed: Allowed::Pin(Request::Latest),
        kind: LimitKind::Call,
    };
    let literals = match files.literals(used, &call)? {
        Ok(literals) => literals,
        Err(obstacle) => return Ok(blocked(Some(obstacle))),
    };
    let edited: Vec<Literal> = literals
        .iter()
        .filter(|literal| literal.text == name)
        .map(|literal| literal.with_text(asked.to_owned()))
        .collect();
    if edited.is_empty() {
        return Ok(blocked(Some("its `ref` is computed, or is not written")));
    }
    Ok(RefMove::Edited(edited))
}

/// Refuses a ref that the repository lacks, or that would need escaping in a `source`.
fn check_exists(sources: &Sources, source: &GitSource, asked: &str) -> Result<()> {
    let mut moved = source.clone();
    moved.set_reference(Some(asked.to_owned()))?;
    let is_plain = asked
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if is_plain && sources.modules().refs(source)?.target(&moved) != Target::Nothing {
        return Ok(());
    }

    let error = Error::new(format!(
        "{} has no tag or branch `{asked}` that iacup can write in a source",
        source.address
    ));
    Err(error.help("name one that is published, or edit the source by hand"))
}
