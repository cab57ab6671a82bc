//! Finds the repository and the folder in an entry of a kustomization, as Kustomize does.

use super::spelling::LongForm;

/// The hosts on which a web address names a repository with no other sign of it.
const FORGES: [&str; 3] = ["/github.com/", "/gitlab.com/", "/bitbucket.org/"];

/// The endings of a web address that names one file, which Kustomize downloads without Git.
const FILE_ENDINGS: [&str; 3] = [".yaml", ".yml", ".json"];

/// Reads an entry that names a Git repository. It gives `None` for a local path, and for the URL
/// of a file.
pub fn long_form(entry: &str) -> Option<LongForm> {
    let mut long = LongForm {
        getter: Some("git".to_owned()),
        url: String::new(),
        folder: String::new(),
        query: String::new(),
    };
    let mut location = entry;
    if let Some((before, query)) = entry.split_once('?') {
        location = before;
        long.query = query.to_owned();
    }

    let location = expanded(location);
    let path_start = path_start(&location)?;
    let host = &location[..path_start];
    let path = &location[path_start..];
    let marked_end = marked_end_of_repository(path);

    if host.starts_with("http") {
        let names_file = FILE_ENDINGS.iter().any(|ending| path.ends_with(ending));
        let is_forge = FORGES.iter().any(|forge| host.ends_with(forge));
        let has_ref = long.parameter("ref").is_some() || long.parameter("version").is_some();
        let looks_like_git = is_forge || has_ref || marked_end.is_some();
        if names_file || !looks_like_git {
            return None;
        }
    }

    let repository_end = match marked_end {
        Some(end) => end,
        None if host.starts_with("file:") => path.len(),
        // The repository is `OWNER/NAME`.
        None => length_of_segments(path, 2),
    };
    let repository = &path[..repository_end];
    long.url = if host.contains("://") {
        format!("{host}{repository}")
    } else {
        // Kustomize reads `git@host/path` as `git@host:path`.
        let without_separator = &host[..host.len() - 1];
        format!("{without_separator}:{repository}")
    };
    long.folder = path[repository_end..].to_owned();
    Some(long)
}

/// Takes off any `git::`, and gives a bare address on GitHub its scheme.
fn expanded(location: &str) -> String {
    let location = location.strip_prefix("git::").unwrap_or(location);
    let path_on_github = location
        .strip_prefix("github.com/")
        .or_else(|| location.strip_prefix("github.com:"));
    match path_on_github {
        Some(path) => format!("https://github.com/{path}"),
        None => location.to_owned(),
    }
}

/// The index after `SCHEME://HOST/`, `USER@HOST:` or `USER@HOST/`. A local path has none of those.
fn path_start(location: &str) -> Option<usize> {
    if let Some(scheme_end) = location.find("://") {
        let host_start = scheme_end + "://".len();
        let host_length = location[host_start..].find('/')?;
        return Some(host_start + host_length + 1);
    }

    let host_end = location.find([':', '/'])?;
    if !location[..host_end].contains('@') {
        return None;
    }
    Some(host_end + 1)
}

/// Where the repository's part of `path` ends, if `_git/NAME`, `//` or `.git` marks that.
fn marked_end_of_repository(path: &str) -> Option<usize> {
    if let Some(at) = path.find("_git/") {
        let name_start = at + "_git/".len();
        return Some(name_start + length_of_segments(&path[name_start..], 1));
    }
    if let Some(at) = path.find("//") {
        return Some(at);
    }
    Some(path.find(".git")? + ".git".len())
}

/// The length of the first `count` segments of `path`, or of all of it if it has no more.
fn length_of_segments(path: &str, count: usize) -> usize {
    match path.match_indices('/').nth(count - 1) {
        Some((slash, _)) => slash,
        None => path.len(),
    }
}
