//! Versions as other programs take them. GitHub's setup actions use npm's ranges.

use iacup_shims::model::Request;

/// `None` unless `text` keeps to one release, or to one minor line of releases.
pub fn request(text: &str) -> Option<Request> {
    let text = text.trim().trim_start_matches(['=', ' ']);
    let request = match text
        .strip_prefix('~')
        .filter(|rest| !rest.starts_with('>'))
        .map(str::trim)
    {
        Some(rest) if rest.split('.').count() == 3 && !rest.ends_with(['x', 'X', '*']) => {
            format!("~> {rest}")
        }
        rest => rest
            .unwrap_or(text)
            .trim_end_matches(['x', 'X', '*', '.'])
            .to_owned(),
    };
    request.parse().ok().filter(|request| match request {
        Request::Exact(_) => true,
        Request::Prefix(parts) => parts.len() == 2,
        Request::Constraint(constraint) => constraint
            .to_string()
            .strip_prefix("~> ")
            .is_some_and(|it| it.parse::<Request>().is_ok_and(|it| it.exact().is_some())),
        _ => false,
    })
}
