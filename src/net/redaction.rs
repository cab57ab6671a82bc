//! A URL without what grants access: its login, its query, and any token in its path.

use url::Url;

const HIDDEN: &str = "[hidden]";
/// The hosts whose paths hold names and commits, and never a token.
const PUBLIC_HOSTS: [&str; 2] = ["github.com", "releases.hashicorp.com"];

/// Writes `url` without its login, and without its query, which can be a signed grant of access.
/// The result still says which file is meant.
pub fn without_login_and_query(url: &Url) -> String {
    with_path(url, url.path())
}

/// Writes `url` in a form that is fit for messages and receipts.
pub fn redacted(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    if PUBLIC_HOSTS.contains(&host) {
        return without_login_and_query(url);
    }

    // A mirror names its own files by their hashes, which would be taken for tokens.
    let path = url.path();
    let mirror_file_start = path.find("/_iacup/").unwrap_or(path.len());
    let segments: Vec<&str> = path[..mirror_file_start]
        .split('/')
        .map(hide_token)
        .collect();
    let shown_path = segments.join("/") + &path[mirror_file_start..];
    with_path(url, &shown_path)
}

pub fn has_token_in_path(url: &Url) -> bool {
    redacted(url) != without_login_and_query(url)
}

/// Writes the scheme, host and port of `url`, and then `path`.
fn with_path(url: &Url, path: &str) -> String {
    let scheme = url.scheme();
    let host = url.host_str().unwrap_or_default();
    match url.port() {
        Some(port) => format!("{scheme}://{host}:{port}{path}"),
        None => format!("{scheme}://{host}{path}"),
    }
}

fn hide_token(segment: &str) -> &str {
    if may_be_token(segment) {
        HIDDEN
    } else {
        segment
    }
}

/// Whether a segment of a path looks like a token, since no standard marks one. It does if it is
/// very long, holds a UUID, or has 16 or more letters and digits in a row that are not words.
fn may_be_token(segment: &str) -> bool {
    const UUID_LENGTHS: [usize; 5] = [8, 4, 4, 4, 12];

    let runs: Vec<&str> = segment
        .split(|c: char| !c.is_ascii_alphanumeric())
        .collect();
    let has_uuid = runs
        .windows(UUID_LENGTHS.len())
        .any(|window| window.iter().map(|run| run.len()).eq(UUID_LENGTHS));
    segment.len() > 128 || has_uuid || runs.iter().any(|run| looks_random(run))
}

/// Whether a run of letters and digits is too long, or has too many breaks, to be words.
/// `GoogleCloudPlatform` has only two breaks.
fn looks_random(run: &str) -> bool {
    if run.len() < 16 {
        return false;
    }
    let pairs = run.as_bytes().windows(2);
    let breaks = pairs.filter(|pair| is_break(pair[0], pair[1])).count();
    run.len() >= 32 || breaks >= 4
}

/// Whether two neighbours change between digits and letters, or from a small letter to a capital.
fn is_break(before: u8, after: u8) -> bool {
    before.is_ascii_digit() != after.is_ascii_digit()
        || (before.is_ascii_lowercase() && after.is_ascii_uppercase())
}
