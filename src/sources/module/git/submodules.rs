//! The submodules of a commit, read without checking it out.

use std::collections::BTreeMap;

use iacup_shims::base::Result;
use iacup_shims::model::Commit;

use super::command::Git;

/// The start of a submodule's entry in the output of `git ls-tree`.
const SUBMODULE_ENTRY: &str = "160000 commit ";

pub struct Submodule {
    pub path: String,
    /// The URL in `.gitmodules`, which may be relative to that of the repository.
    pub url: String,
    pub commit: String,
}

/// The submodules that `git submodule update` would check out.
pub fn list(git: &Git<'_>, commit: &Commit) -> Result<Vec<Submodule>> {
    let gitmodules = format!("{commit}:.gitmodules");
    let config = git.run(&["config", "--null", "--list", "--blob", &gitmodules])?;
    let settings: BTreeMap<&str, &str> = config
        .split('\0')
        .filter_map(|setting| setting.split_once('\n'))
        .collect();

    let entries = git.run(&["ls-tree", "-r", "-z", commit.as_str()])?;
    let mut submodules = Vec::new();
    for entry in entries.split('\0') {
        if let Some(commit_and_path) = entry.strip_prefix(SUBMODULE_ENTRY)
            && let Some((commit, path)) = commit_and_path.split_once('\t')
            && let Some(url) = url_to_update(&settings, path)
        {
            submodules.push(Submodule {
                path: path.to_owned(),
                url: url.to_owned(),
                commit: commit.to_owned(),
            });
        }
    }
    Ok(submodules)
}

/// The URL that the settings of `.gitmodules` give for the submodule at `path`, unless they say
/// `update = none`.
fn url_to_update<'a>(settings: &BTreeMap<&str, &'a str>, path: &str) -> Option<&'a str> {
    let section = settings
        .iter()
        .filter(|(_, value)| **value == path)
        .find_map(|(key, _)| key.strip_suffix(".path"))?;
    let setting = |key: &str| settings.get(format!("{section}.{key}").as_str()).copied();

    if setting("update") == Some("none") {
        return None;
    }
    setting("url")
}
