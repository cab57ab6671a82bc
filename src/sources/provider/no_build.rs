//! The error for a provider's version that cannot be had for a platform.

use iacup_shims::base::{Error, joined};
use iacup_shims::model::{Platform, Version};
use iacup_shims::resolve::Dependency;

use super::naming::engine_for;
use super::registry::Listing;

/// Says why `version` cannot be had for `target`, and what `listing` offers instead.
pub fn explain(
    dependency: &Dependency,
    version: &Version,
    target: Platform,
    listing: &Listing,
) -> Error {
    let name = &dependency.name;
    let origin = &dependency.pin.origin;
    let Some(platforms) = listing.get(version) else {
        let help = format!("`iacup list {name} --remote` shows the versions that the source has");
        return Error::unavailable(format!("{name} {version} was not found"))
            .note(origin)
            .help(help);
    };

    let build = dependency.likely_build(target);
    let mut error = Error::new(format!("{name} {version} has no build for {build}")).note(origin);
    if let Some(platforms) = platforms {
        let alternatives = versions_with_build(listing, build, version);
        error = error
            .note(format!("published for: {}", joined(platforms)))
            .note(format!("versions that have one: {alternatives}"));
    }

    let may_be_published =
        |platform: &Platform| platforms.as_ref().is_none_or(|all| all.contains(platform));
    if let Some(emulated) = build.emulated().find(may_be_published)
        && let Some(address) = name.as_provider()
    {
        let engine = engine_for(dependency, address);
        let help = format!(
            "use a version that has one, \
             or run {engine} and all its providers as {emulated}, which is slower:"
        );
        let command = format!("iacup pin {engine} --arch {}", emulated.arch.name());
        return error.help(help).help(command);
    }
    error.help("use a version that has one")
}

/// Names some versions that have `build`. Those around `wanted` are the likeliest to fit the
/// module.
fn versions_with_build(listing: &Listing, build: Platform, wanted: &Version) -> String {
    const MOST_SHOWN: usize = 8;
    const OLDER_SHOWN: usize = 3;

    let mut versions = Vec::new();
    for (version, platforms) in listing {
        if platforms.as_ref().is_some_and(|all| all.contains(&build)) {
            versions.push(version);
        }
    }
    if versions.is_empty() {
        return "none".to_owned();
    }

    let older = versions.partition_point(|version| *version < wanted);
    let first_shown = older.saturating_sub(OLDER_SHOWN);
    joined(versions.iter().skip(first_shown).take(MOST_SHOWN))
}
