//! Whether Git ignores a file, told from its files alone: `git` need not be installed.

use std::path::Path;

use iacup_shims::base::{Files, Limit, TextFile, read_bytes};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::sys::files;

pub const GITIGNORE: &str = ".gitignore";

/// Whether a fresh clone lacks `path`: a committed `.gitignore` names it, and it has not been added all the same.
pub fn is_ignored(path: &Path) -> bool {
    is_ignored_with(path, |_| Vec::new())
}

/// Like `is_ignored`, but this clone's own rules and the user's count too.
pub fn is_ignored_here(path: &Path) -> bool {
    is_ignored_with(path, |top| {
        vec![
            rules(&Files::on_disk(), top, &top.join(".git/info/exclude")),
            GitignoreBuilder::new(top).build_global().0,
        ]
    })
}

fn is_ignored_with(path: &Path, weaker: impl Fn(&Path) -> Vec<Gitignore>) -> bool {
    let Some(top) = path.ancestors().find(|dir| dir.join(".git").exists()) else {
        return false;
    };
    let folders = path
        .ancestors()
        .skip(1)
        .take_while(|dir| dir.starts_with(top));
    let mut all = folders
        .map(|dir| rules(&Files::on_disk(), dir, &dir.join(GITIGNORE)))
        .chain(weaker(top))
        .filter(|rules| !rules.is_empty());
    let verdict = all.find_map(|rules| {
        let found = rules.matched_path_or_any_parents(path, false);
        (!found.is_none()).then(|| found.is_ignore())
    });
    verdict == Some(true) && !is_tracked(top, path)
}

/// The ignore rules in `file`, for the paths below `dir`. Git skips a file or a line that it cannot
/// read, and so does this.
pub fn rules(files: &Files, dir: &Path, file: &Path) -> Gitignore {
    let Ok(bytes) = files.read_bytes(file, Limit::SOURCE) else {
        return Gitignore::empty();
    };

    // Git allows a UTF-8 byte order mark, and decodes no other encoding.
    let text = String::from_utf8_lossy(&bytes);
    let mut builder = GitignoreBuilder::new(dir);
    for line in text.trim_start_matches('\u{feff}').lines() {
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// An entry of Git's index ends with its path's length, the path and a NUL. Version 4, which is opt-in, shortens paths,
/// and a file there is taken not to be tracked.
fn is_tracked(top: &Path, path: &Path) -> bool {
    let git = top.join(".git");
    let of_worktree = TextFile::read(&git, Limit::PIN)
        .ok()
        .and_then(|file| Some(top.join(file.text.strip_prefix("gitdir:")?.trim())));
    let name = files::slashed(path.strip_prefix(top).unwrap_or(path));
    let entry = [&(name.len() as u16).to_be_bytes(), name.as_bytes(), &[0]].concat();
    read_bytes(&of_worktree.unwrap_or(git).join("index"), Limit::SOURCE)
        .is_ok_and(|index| memchr::memmem::find(&index, &entry).is_some())
}
