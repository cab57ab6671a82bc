//! The tools, rulesets and providers in `iacup outdated`.

use iacup_shims::base::{Location, Result};
use iacup_shims::model::{Origin, PackageName, Tool, Version};
use iacup_shims::resolve::Dependency;
use iacup_shims::settings::Settings;

use super::row::{Compared, Comparison, Shown, YoungRelease};
use crate::ops::FileLine;
use crate::plan::{Choice, Name, Use, UseKind, selected_version};

/// The last Terraform under the Mozilla Public License.
pub const LAST_OPEN_TERRAFORM: Version = Version::new(1, 5, 7);

pub fn changes_licence(from: &Version, to: &Version) -> bool {
    *from <= LAST_OPEN_TERRAFORM && LAST_OPEN_TERRAFORM < *to
}

pub fn compare(settings: &Settings, used: &Use, choice: &Result<Choice>) -> Compared {
    let current = current_version(settings, used);
    let error = current.as_ref().err().or(choice.as_ref().err()).cloned();
    let current = current.unwrap_or_default();
    let Choice {
        version: allowed,
        too_young,
        newest,
    } = choice.clone().unwrap_or_default();

    let name = used.name();
    let is_terraform = name == Name::Package(PackageName::Tool(Tool::TERRAFORM));
    let is_relicensed = |to: &Option<Version>| match (current.as_ref().or(allowed.as_ref()), to) {
        (Some(from), Some(to)) => is_terraform && changes_licence(from, to),
        _ => false,
    };
    let comparison = Comparison {
        versions: Shown {
            name: name.to_string(),
            current: current.as_ref().map(Version::to_string),
            allowed: allowed.as_ref().map(Version::to_string),
            newest: newest.as_ref().map(Version::to_string),
        },
        is_outdated: current.is_some() && (current < allowed || current < newest),
        held_back: too_young.as_ref().map(YoungRelease::from),
        allowed_changes_licence: is_relicensed(&allowed),
        newest_changes_licence: is_relicensed(&newest),
        name,
        order: [current, allowed, newest],
    };
    Compared {
        comparison,
        written_at: written_at(used).into_iter().map(FileLine::from).collect(),
        error,
    }
}

/// The version that runs on this machine today.
fn current_version(settings: &Settings, used: &Use) -> Result<Option<Version>> {
    let dependency = match used.provider() {
        Some(provider) => provider.locked.as_ref(),
        None => used.package(),
    };
    match dependency {
        Some(dependency) => selected_version(settings, dependency, settings.host),
        None => Ok(used.current.clone()),
    }
}

/// The lines to edit for another version: the pin, or else the constraints, or else the lock's entry.
fn written_at(used: &Use) -> Vec<&Location> {
    match &used.kind {
        UseKind::Package(dependency) => lines_of(dependency),
        UseKind::Provider(provider) => {
            let constraints = &provider.required.0;
            match &provider.locked {
                Some(entry) if constraints.is_empty() => lines_of(entry),
                _ => constraints.iter().map(|(_, location)| location).collect(),
            }
        }
        UseKind::Module(call) => vec![&call.used.location],
    }
}

fn lines_of(dependency: &Dependency) -> Vec<&Location> {
    match &dependency.pin.origin {
        Origin::File(location) | Origin::Default(location) => vec![location],
        Origin::Module(_) => {
            let requirements = dependency.requirements.all.iter();
            requirements
                .map(|requirement| &requirement.location)
                .collect()
        }
        _ => Vec::new(),
    }
}
