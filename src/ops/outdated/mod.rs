//! `iacup outdated`.

mod modules;

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::base::{Error, Location, Result, counted};
use iacup_shims::model::{
    Origin, PackageName, Pin, ProviderAddress, ProviderConstraint, Request, Timestamp, Tool,
    Version,
};
use iacup_shims::project::{ProjectReader, RequiredProvider};
use iacup_shims::resolve::{
    Candidates, Dependency, Prefer, Scope, best_match, fixed_version, in_order_of_choice, select,
};
use iacup_shims::settings::Settings;
use serde::Serialize;

use super::{Completed, FileLine, ReportPath, Services, UpgradeOptions};
use crate::plan::{
    GapsFor, Move, OldEnough, ReleaseAges, Root, TooYoung, ToolUse, gaps_of, inventory,
    moves_of_upgrade,
};
use crate::sources::Sources;
use crate::sys::concurrent;

/// The last Terraform under the Mozilla Public License.
pub const LAST_OPEN_TERRAFORM: Version = Version::new(1, 5, 7);

pub fn changes_licence(from: &Version, to: &Version) -> bool {
    *from <= LAST_OPEN_TERRAFORM && LAST_OPEN_TERRAFORM < *to
}

#[derive(Serialize)]
pub struct Report {
    pub versions: Vec<Row>,
    #[serde(skip)]
    pub recursive: bool,
}

/// Directories whose versions are the same share a row.
#[derive(Serialize)]
pub struct Row {
    kind: &'static str,
    #[serde(flatten)]
    pub versions: Shown,
    outdated: bool,
    pub held_back: Option<HeldBack>,
    pub allowed_changes_licence: bool,
    pub newest_changes_licence: bool,
    #[serde(flatten)]
    pub places: Places,
}

/// A newer release that will be allowed once it is as old as the policy demands.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct HeldBack {
    pub version: Version,
    pub until: Timestamp,
    #[serde(flatten)]
    pub rule: FileLine,
}

impl From<TooYoung> for HeldBack {
    fn from(
        TooYoung {
            version,
            until,
            rule,
        }: TooYoung,
    ) -> Self {
        Self {
            version,
            until,
            rule: FileLine::from(&rule.location()),
        }
    }
}

#[derive(Default, Serialize)]
pub struct Places {
    pub directories: BTreeSet<ReportPath>,
    /// The pins, or where there is none, the constraints.
    pub written_at: BTreeSet<FileLine>,
}

/// As text, since a module's version may be a tag or a commit.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Shown {
    pub name: String,
    pub current: Option<String>,
    pub allowed: Option<String>,
    pub newest: Option<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Versions {
    name: PackageName,
    current: Option<Version>,
    allowed: Option<Version>,
    newest: Option<Version>,
    held_back: Option<HeldBack>,
}

/// One root's use of a package.
struct Subject {
    current: Result<Option<Version>>,
    /// Everything that limits an upgrade. An exact pin does not, since it is the thing to change.
    limits: Dependency,
    written_at: Vec<Location>,
}

/// With `check`, it fails if `iacup upgrade` would move something.
pub fn run(
    Services {
        settings, sources, ..
    }: &Services,
    recursive: bool,
    check: bool,
) -> Result<Completed<Report>> {
    let inventory = inventory(
        &ProjectReader::new(settings, settings.host),
        &settings.cwd,
        recursive,
        Scope::User,
    );
    let (mut subjects, mut errors) = (Vec::new(), inventory.problems());
    for root in &inventory.roots {
        subjects.extend(
            root.tools
                .iter()
                .filter_map(|used| tool(settings, used))
                .map(|subject| (root, subject)),
        );
        subjects.extend(
            root.rulesets
                .dependencies
                .iter()
                .map(|found| (root, ruleset(settings, found))),
        );
        match providers(sources, root) {
            Ok(providers) => subjects.extend(providers.into_iter().map(|subject| (root, subject))),
            Err(error) => errors.push(error),
        }
    }
    let mut rows: BTreeMap<Versions, Places> = BTreeMap::new();
    let outcomes =
        concurrent::map_fetching(&subjects, |(_, subject)| versions_of(sources, subject));
    for ((root, subject), (versions, error)) in subjects.iter().zip(outcomes) {
        errors.extend(error);
        let places = rows.entry(versions).or_default();
        places.directories.insert(ReportPath(root.path.clone()));
        places
            .written_at
            .extend(subject.written_at.iter().map(FileLine::from));
    }
    let versions = rows
        .into_iter()
        .map(|(versions, places)| row(versions, places))
        .chain(modules::rows(sources, &inventory, &mut errors))
        .collect();
    let mut gaps = gaps_of(sources, &inventory, GapsFor::Comparing);
    if check && errors.is_empty() {
        let upgrade = moves_of_upgrade(
            sources,
            &UpgradeOptions {
                recursive,
                dry_run: true,
                ..Default::default()
            },
        )?;
        errors.extend(
            upgrade
                .errors
                .into_iter()
                .chain(failure_of_moves(&upgrade.moves, recursive)),
        );
        gaps.extend(upgrade.gaps);
    }
    Ok(Completed {
        report: Report {
            versions,
            recursive,
        },
        errors,
        gaps,
    })
}

fn failure_of_moves(moves: &[Move], recursive: bool) -> Option<Error> {
    let describe = |Move {
                        name,
                        from,
                        to,
                        roots,
                    }: &Move| {
        format!(
            "{name} {} to {to}, in {}",
            from.as_deref().unwrap_or("-"),
            counted(roots.len(), "root")
        )
    };
    let error = moves
        .iter()
        .map(describe)
        .fold(Error::new("newer versions are allowed"), Error::note);
    (!moves.is_empty()).then(|| {
        error.help(format!(
            "run `iacup upgrade{}`",
            if recursive { " --recursive" } else { "" }
        ))
    })
}

fn current_version(settings: &Settings, dependency: &Dependency) -> Result<Option<Version>> {
    let mut installed = settings.home.versions(&dependency.name);
    if installed
        .iter()
        .any(|version| dependency.minimum_age(version).is_some())
    {
        return Ok(select(
            dependency,
            Candidates::installed(settings, settings.host),
            Prefer::Installed,
        )?
        .version());
    }
    installed.retain(|version| {
        matches!(
            dependency.installed(&settings.home, version, settings.host),
            Ok(Some(_))
        )
    });
    Ok(fixed_version(dependency)?.or_else(|| best_match(dependency, &installed)))
}

fn tool(settings: &Settings, used: &ToolUse) -> Option<Subject> {
    let dependency = used
        .dependency
        .as_ref()
        .ok()
        .filter(|dependency| !dependency.uses_path())?;
    let mut limits = dependency.clone();
    if dependency.deciding_pin().request.exact().is_some() {
        limits.default = Some(Pin {
            request: Request::Latest,
            origin: Origin::CommandLine,
        });
        limits.requirements = used.requirements.clone();
    }
    let written_at = match &dependency.pin.origin {
        Origin::File(location) | Origin::Default(location) => vec![location.clone()],
        Origin::Module(_) => dependency
            .requirements
            .all
            .iter()
            .map(|it| it.location.clone())
            .collect(),
        _ => Vec::new(),
    };
    Some(Subject {
        current: current_version(settings, dependency),
        limits,
        written_at,
    })
}

/// Its version is exact, and nothing limits the next.
fn ruleset(settings: &Settings, dependency: &Dependency) -> Subject {
    let limits = Dependency::new(
        dependency.name.clone(),
        Request::Latest,
        Origin::CommandLine,
        &dependency.policy,
    );
    let written_at = if let Origin::File(block) = &dependency.pin.origin {
        vec![block.clone()]
    } else {
        Vec::new()
    };
    Subject {
        current: current_version(settings, dependency),
        limits,
        written_at,
    }
}

/// The providers that `root` locks or pins, and those that its module needs and has yet to lock.
fn providers(sources: &Sources, root: &Root) -> Result<Vec<Subject>> {
    let (engine, required) = (
        root.engine_offline(&sources.settings),
        root.required_providers(&sources.settings.env)?,
    );
    let (pinned, mut subjects) = (root.providers(&engine)?, Vec::new());
    let mut add = |address: &ProviderAddress,
                   current,
                   own: Option<&ProviderConstraint>,
                   pin: Option<&Pin>| {
        let of_modules = required
            .providers
            .get(address)
            .map(RequiredProvider::combined);
        let request = Request::Provider(ProviderConstraint::all_of(of_modules.iter().chain(own)));
        let constraints = required
            .providers
            .get(address)
            .into_iter()
            .flat_map(|provider| &provider.0);
        let mut written_at = Vec::from_iter(constraints.map(|(_, location)| location.clone()));
        match pin.map(|pin| (&pin.request, &pin.origin)) {
            Some((Request::Provider(_), Origin::File(location))) => {
                written_at = vec![location.clone()]
            }
            Some((_, Origin::File(in_lock))) if written_at.is_empty() => {
                written_at.push(in_lock.clone())
            }
            _ => {}
        }
        let limits =
            Dependency::provider(address, request, Origin::CommandLine, &engine, &root.policy);
        subjects.push(Subject {
            current,
            limits,
            written_at,
        });
    };
    for (dependency, address) in pinned
        .iter()
        .filter_map(|found| Some((found, found.name.as_provider()?)))
    {
        let own = match &dependency.pin.request {
            Request::Provider(constraint) => {
                Some(constraint).filter(|constraint| constraint.exact().is_none())
            }
            // A lock file's copy of the constraints may be stale, but it knows of modules that have not been fetched.
            _ if required.is_complete() => None,
            _ => root
                .terraform_lock()?
                .and_then(|lock| lock.entries.get(address))
                .map(|entry| &entry.constraints),
        };
        add(
            address,
            current_version(&sources.settings, dependency),
            own,
            Some(&dependency.pin),
        );
    }
    // The address of a provider that a module names without its namespace would be a guess.
    let has_addresses = engine.has_provider_namespaces();
    for (address, provider) in &required.providers {
        let is_pinned = pinned
            .iter()
            .any(|dependency| dependency.name.as_provider() == Some(address));
        if has_addresses && !is_pinned {
            add(
                address,
                Ok(provider.combined().exact().cloned()),
                None,
                None,
            );
        }
    }
    subjects.retain(|subject| !sources.is_in_own_folder(&subject.limits));
    Ok(subjects)
}

/// A source that cannot be asked still leaves a row, with what is known.
fn versions_of(
    sources: &Sources,
    Subject {
        current, limits, ..
    }: &Subject,
) -> (Versions, Option<Error>) {
    let releases = current
        .clone()
        .and_then(|_| sources.of(&limits.name).releases(limits));
    let published = || releases.iter().flat_map(|releases| releases.iter());
    let limits = &Dependency {
        in_use: current.clone().ok().flatten(),
        ..limits.clone()
    };
    let candidates = in_order_of_choice(limits, published(), Prefer::Published);
    let aged = ReleaseAges::of_package(sources, limits).first_old_enough(&candidates);
    let error = releases.as_ref().err().or(aged.as_ref().err()).cloned();
    let OldEnough {
        version: allowed,
        held_back,
    } = aged.unwrap_or_default();
    let versions = Versions {
        name: limits.name.clone(),
        current: current.clone().ok().flatten(),
        allowed,
        held_back: held_back.map(HeldBack::from),
        newest: best_match(
            &Dependency::new(
                limits.name.clone(),
                Request::Latest,
                Origin::CommandLine,
                &Default::default(),
            ),
            published(),
        ),
    };
    (versions, error)
}

fn row(versions: Versions, places: Places) -> Row {
    let Versions {
        name,
        current,
        allowed,
        newest,
        held_back,
    } = &versions;
    let from = current
        .as_ref()
        .or(allowed.as_ref())
        .filter(|_| name.as_tool() == Some(&Tool::TERRAFORM));
    let changes_licence = |to: &Option<Version>| {
        from.zip(to.as_ref())
            .is_some_and(|(from, to)| changes_licence(from, to))
    };
    let text = |version: &Option<Version>| version.as_ref().map(Version::to_string);
    Row {
        kind: name.kind(),
        outdated: current.is_some() && current < newest.max(allowed),
        held_back: held_back.clone(),
        allowed_changes_licence: changes_licence(allowed),
        newest_changes_licence: changes_licence(newest),
        versions: Shown {
            name: name.to_string(),
            current: text(current),
            allowed: text(allowed),
            newest: text(newest),
        },
        places,
    }
}
