//! Finds what runs for a dependency without the network: an installed package, or the program on PATH.

use std::path::PathBuf;

use super::{Candidates, Dependency, on_path, select};
use crate::base::{Error, ErrorKind, Result};
use crate::model::{Installed, Origin, Platform, Version};
use crate::settings::Settings;

#[derive(Debug, Clone)]
pub enum Located {
    Installed(Installed),
    /// This version applies, and no acceptable build of it is installed.
    Missing(Version),
    /// No installed version matches, and only the list of releases can tell which one would.
    NeedsReleaseList,
    OnPath(PathBuf),
}

/// Selects among the installed versions, and checks the result against the lock and against locked mode.
pub fn locate(dependency: &Dependency, settings: &Settings, target: Platform) -> Result<Located> {
    if dependency.uses_path() {
        return locate_on_path(dependency, settings, target).map(Located::OnPath);
    }
    let version = select(dependency, Candidates::installed(settings, target))?;
    if settings.config.locked {
        dependency.check_request_is_locked(&settings.config, dependency.key())?;
    }
    let Some(version) = version else {
        return Ok(Located::NeedsReleaseList);
    };
    dependency.check_locked_mode(
        &settings.config,
        &version,
        &dependency.build.candidates(target),
    )?;
    let Some(installed) = dependency.installed(&settings.home, &version, target)? else {
        return Ok(Located::Missing(version));
    };
    dependency.check_locked_mode(&settings.config, &version, &[installed.package.platform])?;
    dependency
        .check_installed(&installed)
        .map(|()| Located::Installed(installed))
}

/// Nothing vouches for a program on PATH, and only running it would tell its version. That is done for `[allow]`, where
/// the user has chosen it, and never for a tool that the policy distrusts.
pub fn check_may_use_path(dependency: &Dependency) -> Result<()> {
    let (Dependency { name, policy, .. }, subject) = (dependency, dependency.subject(None));
    let error = match (
        policy.rule_naming(&subject),
        &dependency.deciding_pin().origin,
    ) {
        (Some(rule), _) => {
            let problem =
                format!("a {name} from PATH is not allowed here, since iacup cannot check it");
            dependency
                .explain(Error::of_kind(ErrorKind::Denied, problem))
                .note(format!("refused by {rule}"))
        }
        (None, Origin::File(_)) if !policy.limits_of(&subject).is_empty() => {
            let problem = format!(
                "a repository may not choose the {name} on PATH where [allow] limits its version"
            );
            dependency.explain(Error::of_kind(ErrorKind::Denied, problem))
        }
        _ => return Ok(()),
    };
    Err(error.help(format!(
        "choose a version with `iacup pin {name}@VERSION` or `iacup default {name}@VERSION`"
    )))
}

fn locate_on_path(
    dependency: &Dependency,
    settings: &Settings,
    target: Platform,
) -> Result<PathBuf> {
    let (tool, origin) = (
        dependency.name.to_string(),
        &dependency.deciding_pin().origin,
    );
    if settings.config.locked {
        return Err(dependency.not_locked(format!("the {tool} on PATH")));
    }
    check_may_use_path(dependency)?;
    let error = match on_path::next_program(settings, &tool, dependency.build, target) {
        Ok(Some(path)) => return Ok(path),
        Ok(None) if *origin == Origin::Path => {
            Error::new(format!("no version of {tool} is chosen here")).note(format!(
                "there is no pin, no default, and no other {tool} on PATH"
            ))
        }
        Ok(None) => Error::new(format!(
            "{tool} is `system`, but there is no other {tool} on PATH"
        ))
        .note(origin),
        Err(error) => error,
    };
    Err(error
        .help(format!(
            "pin one for this project:  iacup pin {tool}@VERSION"
        ))
        .help(format!(
            "or set your own fallback:  iacup default {tool}@VERSION"
        ))
        .help(format!(
            "or get another project's:  iacup -C DIR which {tool} --install"
        )))
}
