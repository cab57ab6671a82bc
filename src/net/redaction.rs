//! A URL without what grants access: its login, its query, and any token in its path.

use url::Url;

const HIDDEN: &str = "[hidden]";
/// Their paths hold names and commits, and never a token.
const PUBLIC_HOSTS: [&str; 2] = ["github.com", "releases.hashicorp.com"];

/// Without the login, and the query, which can be a signed grant of access. It still says which file is meant.
pub fn without_login_and_query(url: &Url) -> String {
    with_path(url, url.path())
}

/// Fit for messages and receipts.
pub fn redacted(url: &Url) -> String {
    if url
        .host_str()
        .is_some_and(|host| PUBLIC_HOSTS.contains(&host))
    {
        return without_login_and_query(url);
    }
    // A mirror names its own files by their hashes.
    let (path, own) = url
        .path()
        .split_at(url.path().find("/_iacup/").unwrap_or(url.path().len()));
    let parts = Vec::from_iter(
        path.split('/')
            .map(|part| if may_be_token(part) { HIDDEN } else { part }),
    );
    with_path(url, &(parts.join("/") + own))
}

pub fn has_token_in_path(url: &Url) -> bool {
    redacted(url) != without_login_and_query(url)
}

fn with_path(url: &Url, path: &str) -> String {
    let port = url
        .port()
        .map(|port| format!(":{port}"))
        .unwrap_or_default();
    format!(
        "{}://{}{port}{path}",
        url.scheme(),
        url.host_str().unwrap_or_default()
    )
}

/// No standard marks a token, so this goes by its looks: very long, a UUID, or with 16 or more letters and digits in a row
/// that are not words.
fn may_be_token(part: &str) -> bool {
    let runs = Vec::from_iter(part.split(|c: char| !c.is_ascii_alphanumeric()));
    let has_uuid = runs
        .windows(5)
        .any(|runs| runs.iter().map(|run| run.len()).eq([8, 4, 4, 4, 12]));
    let is_random = |run: &&str| {
        // A break is a change between digits and letters, or to a capital. `GoogleCloudPlatform` has only two.
        let is_break = |pair: &&[u8]| {
            pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        };
        run.len() >= 32
            || (run.len() >= 16 && run.as_bytes().windows(2).filter(is_break).count() >= 4)
    };
    part.len() > 128 || has_uuid || runs.iter().any(is_random)
}
