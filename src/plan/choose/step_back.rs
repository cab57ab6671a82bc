//! What to try next, once a module's new version turns out to refuse what its root is to have.

use iacup_shims::base::{Location, shown};
use iacup_shims::model::{Request, Version};

use crate::plan::{Allowed, Limit, LimitKind, Use};

/// What a remote module needs that the root of `used` lacks, if `limit` is such a module's and
/// refuses `version`.
pub fn refusal_by_module(used: &Use, limit: &Limit, version: &Version) -> Option<String> {
    if !matches!(limit.kind, LimitKind::InRemoteModule(_)) || !limit.refuses(version) {
        return None;
    }
    Some(format!(
        "needs {} {}, and {} has {version}",
        used.name(),
        limit.allowed,
        shown(&used.root.path)
    ))
}

/// The limit on the module at `call` once the version `tried` has failed. Each try is a download, so
/// it steps back a whole major version, and then stays at the `current` one.
pub fn limit_after_failure(
    call: &Location,
    current: Option<&Version>,
    tried: &Version,
    reason: String,
) -> Option<Limit> {
    let major = tried.numbers()[0];
    let allowed = match current {
        Some(current) if current.numbers()[0] >= major => {
            Allowed::Pin(Request::Exact(current.clone()))
        }
        _ => Allowed::Constraint(format!("< {major}.0.0").parse().ok()?),
    };
    Some(Limit {
        location: call.clone(),
        allowed,
        kind: LimitKind::Fixed(reason),
    })
}
