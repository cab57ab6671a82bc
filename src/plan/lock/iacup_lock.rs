//! The new text of `iacup.lock`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use iacup_shims::base::{Error, Limit, Result, TextFile, joined, shown};
use iacup_shims::model::Platform;
use iacup_shims::project::{IacupLock, LOCK_FORMAT, LockEntry, LockKey};
use iacup_shims::settings::Config;
use toml_edit::Key;

use super::LockChanges;
use crate::plan::{Change, Gap, GapKind, LockOptions};

/// `None` for an entry means that it is out of date, and that `--check` did not work out what it should be.
pub fn rewrite(
    config: &Config,
    path: &Path,
    entries: Vec<(LockKey, Result<Option<LockEntry>>)>,
    options: &LockOptions,
    prune: bool,
    plan: &mut LockChanges,
) -> Result<Option<Change>> {
    let file = TextFile::read_if_present(path, Limit::LOCK)?;
    let empty = IacupLock { path: path.to_owned(), platforms: None, entries: BTreeMap::new() };
    let old = file.as_ref().map_or(Ok(empty), IacupLock::parse)?;
    let (mut new, mut details) = (old.clone(), Vec::new());
    if !options.platforms.is_empty() {
        new.platforms = Some(BTreeSet::from_iter(options.platforms.iter().copied()).into_iter().collect());
    }
    for key in old.entries.keys().filter(|key| prune && !entries.iter().any(|(wanted, _)| wanted == *key)) {
        // This user cannot see the pins of a tool that only a teammate has defined.
        if let Some(tool) = key.name.as_tool().filter(|tool| config.find_tool(tool.name()).is_none()) {
            let error = Error::new(format!(
                "{tool} is locked, and is not a tool that you have defined, so its entries are left as they are"
            ));
            let error = error.help(format!("define it as [tool.{tool}] in config.toml"));
            plan.gaps.push(Gap::new(GapKind::UndefinedTool, path.parent().unwrap_or(path), error));
            continue;
        }
        new.entries.remove(key);
        details.push(format!("{key}: no longer needed"));
    }
    for (key, outcome) in entries {
        match (outcome, old.entries.get(&key)) {
            (Err(error), _) => plan.errors.push(error),
            (Ok(None), None) => details.push(format!("{key}: not locked")),
            (Ok(None), Some(_)) => details.push(format!("{key}: locked for other platforms or another version")),
            (Ok(Some(entry)), before) => {
                details.extend(match before {
                    Some(before) if *before == entry => None,
                    Some(before) if before.version != entry.version => {
                        Some(format!("{key}: {} -> {}", before.version, entry.version))
                    }
                    _ => Some(format!("{key}: {} for {}", entry.version, joined(&entry.platforms))),
                });
                new.entries.insert(key, entry);
            }
        }
    }
    if details.is_empty() && new.platforms != old.platforms && file.is_some() && !options.check {
        details.push(format!("the platforms of {} are now {}", shown(path), joined(&options.platforms)));
    }
    let style = file.map(|file| file.style).unwrap_or_default();
    let contents = style.encode(&render(&new));
    Ok((!details.is_empty()).then(|| Change { path: path.to_owned(), contents, details }))
}

fn platforms_line<'a>(platforms: impl IntoIterator<Item = &'a Platform>) -> String {
    format!("platforms = [{}]\n", joined(platforms.into_iter().map(|platform| format!("\"{platform}\""))))
}

/// Every entry has a heading of its own and one fact a line, so that Git merges it well.
fn render(lock: &IacupLock) -> String {
    let mut text = format!("# Written by `iacup lock`. Commit it; do not edit it.\nformat = {LOCK_FORMAT}\n");
    text.extend(lock.platforms.as_ref().map(platforms_line));
    for (key, entry) in &lock.entries {
        let section = key.name.section();
        let (name, request) = (Key::new(key.name.to_string()), Key::new(&key.request));
        text += &format!("\n[{section}.{name}.{request}]\nversion = \"{}\"\n", entry.version);
        if !entry.platforms.iter().eq(entry.hashes.keys()) {
            text += &platforms_line(&entry.platforms);
        }
        text.extend(entry.hashes.iter().map(|(platform, hash)| format!("sha256.{platform} = \"{hash}\"\n")));
    }
    text
}
