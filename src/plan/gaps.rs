//! What iacup could not read, evaluate or fetch. No command reports success over a gap without naming it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, Files, Location, Result, joined, shown};
use iacup_shims::model::Tool;
use iacup_shims::project::{ModuleGap, ProjectReader, RequiredProviders, TERRAFORM_LOCK};
use iacup_shims::resolve::EngineBasis;
use iacup_shims::settings::Settings;
use serde::Serialize;

use super::discover::FolderPatterns;
use super::{Inventory, Kustomization, Root, RootKind, rulesets};
use crate::sources::Sources;
use crate::sys::{Terminal, concurrent};

#[derive(Debug, Clone, PartialEq)]
pub struct Gap {
    pub kind: GapKind,
    pub directory: PathBuf,
    pub location: Option<Location>,
    /// What is missing, and the way out. Gaps that differ only in their place have the same one.
    pub error: Error,
}

/// The names are part of the JSON reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum GapKind {
    UnreadableFolder,
    UndefinedTool,
    UnreadableModule,
    RemoteModule,
    NotEvaluated,
    Stack,
    NoVersion,
    UnlockedProvider,
    OwnProvider,
    UnusedProvider,
    Ruleset,
    /// A tool's definition does not say where its versions are listed.
    NoReleases,
    /// Git's index, a workflow, or another file that may state a version.
    UnreadableFile,
    /// Only for `sbom`.
    NotLocked,
}

/// What a command does with the roots, which decides what it can miss.
#[derive(Clone, Copy, PartialEq)]
pub enum GapsFor {
    /// `status`, `doctor` and `install` go by the locks.
    Using,
    /// `install --locked`.
    UsingOnlyLocks,
    Locking,
    /// `outdated`.
    Comparing,
    /// `mirror`, `export` and `sbom`.
    OfflineUse,
}

impl Gap {
    pub fn new(kind: GapKind, directory: &Path, error: Error) -> Self {
        Self {
            kind,
            directory: directory.to_owned(),
            location: None,
            error,
        }
    }

    pub(super) fn of(
        kind: GapKind,
        root: &Root,
        location: Option<&Location>,
        message: impl Display,
        fix: impl Display,
    ) -> Self {
        Self {
            location: location.cloned(),
            ..Self::new(kind, &root.path, Error::new(message).help(fix))
        }
    }

    pub(super) fn of_module(root: &Root, gap: &ModuleGap) -> Self {
        let fetch = if root.kind == RootKind::Unit {
            "`terragrunt init`".to_owned()
        } else {
            format!("`{} get` or `init`", root.engine)
        };
        let unknown = |kind, location, cause: &str, fix: &str| {
            Self::of(
                kind,
                root,
                location,
                format!("{cause}, so not all providers are known"),
                fix,
            )
        };
        let keep_lock = format!("run {fetch} there, and commit its {TERRAFORM_LOCK}");
        let or_full = format!("{keep_lock}; or lock the modules too, with `iacup lock --full`");
        match gap {
            ModuleGap::NotFetched(call) => unknown(
                GapKind::RemoteModule,
                Some(call),
                "a remote module has not been fetched",
                &or_full,
            ),
            ModuleGap::RemoteSource(source) => unknown(
                GapKind::RemoteModule,
                Some(source),
                "a unit's `source` is remote",
                &or_full,
            ),
            ModuleGap::NotLocked(call) => Self::of(
                GapKind::RemoteModule,
                root,
                Some(call),
                "a remote module is not locked",
                "run `iacup lock`",
            ),
            ModuleGap::CannotLock(place, why) => Self {
                location: Some(place.clone()),
                ..Self::new(GapKind::RemoteModule, &root.path, why.clone())
            },
            ModuleGap::Missing(call) => unknown(
                GapKind::UnreadableModule,
                Some(call),
                "a local module's folder is not there",
                "correct its `source`",
            ),
            ModuleGap::NotEvaluated(what, place) => {
                let fix = format!("write it with literals and locals, or {keep_lock}");
                unknown(
                    GapKind::NotEvaluated,
                    Some(place),
                    &format!("iacup cannot evaluate a terragrunt `{what}`"),
                    &fix,
                )
            }
            ModuleGap::Stack => {
                let fix = "run `terraform stacks providers-lock` or `terragrunt stack run init` there, or list it in `exclude`";
                unknown(GapKind::Stack, None, "iacup does not read stacks", fix)
            }
            ModuleGap::Unreadable(error) => {
                Self::new(GapKind::UnreadableModule, &root.path, error.clone())
            }
            ModuleGap::AboutToChange => unknown(
                GapKind::RemoteModule,
                None,
                "init is about to change the modules",
                &keep_lock,
            ),
        }
    }

    pub(super) fn own_provider(root: &Root, name: impl Display) -> Self {
        let message =
            format!("{name} comes from a folder of yours, so iacup does not fetch or hash it");
        Self::of(
            GapKind::OwnProvider,
            root,
            None,
            message,
            format!(
                "give every machine that folder; `{} init` records its hash",
                root.engine
            ),
        )
    }

    pub(super) fn unused_provider(root: &Root, name: impl Display, why: &str) -> Self {
        let message = format!("no module needs {name}, but its lock entry is kept, since {why}");
        Self::of(
            GapKind::UnusedProvider,
            root,
            None,
            message,
            format!(
                "run `{} init` there, which drops it if the state does not need it",
                root.engine
            ),
        )
    }
}

/// The gaps of every root, after those of the inventory itself. It also warns where the engine is a guess.
pub fn gaps_of(sources: &Sources, inventory: &Inventory, purpose: GapsFor) -> Vec<Gap> {
    warn_of_guesses(&sources.terminal, inventory);
    let of_roots = concurrent::map(&inventory.roots, |root| {
        gaps_of_root(sources, root, purpose)
    });
    inventory
        .gaps
        .iter()
        .cloned()
        .chain(of_roots.into_iter().flatten())
        .collect()
}

/// Whether `allow_gaps` covers `dir`.
pub fn allows_gaps(reader: &ProjectReader<'_>, dir: &Path) -> Result<bool> {
    FolderPatterns::of_allow_gaps().covers(reader, dir)
}

/// The error for the gaps under a full lock that `allow_gaps` does not cover. With `all_are_full`, every lock counts as one.
pub fn failure_of_gaps(
    files: &Files,
    settings: &Settings,
    gaps: &[Gap],
    all_are_full: bool,
) -> Option<Error> {
    let reader = ProjectReader::over(files, settings, settings.host);
    let mut allowed = FolderPatterns::of_allow_gaps();
    let mut places = BTreeSet::new();
    for dir in BTreeSet::from_iter(gaps.iter().map(|gap| &gap.directory)) {
        let is_full = all_are_full
            || reader
                .lock(dir)
                .is_ok_and(|lock| lock.is_some_and(|lock| lock.full.is_some()));
        match is_full.then(|| allowed.covers(&reader, dir)) {
            Some(Err(error)) => return Some(error),
            Some(Ok(false)) => drop(places.insert(shown(dir))),
            _ => {}
        }
    }
    let error = Error::new(format!(
        "a full lock allows no gaps, and there are some in {}",
        joined(&places)
    ));
    (!places.is_empty()).then(|| {
        error.help(
            "close each as its warning says, or list its folder in `allow_gaps` in iacup.toml",
        )
    })
}

fn gaps_of_root(sources: &Sources, root: &Root, purpose: GapsFor) -> Vec<Gap> {
    let (settings, engine) = (&sources.settings, &root.engine);
    let required = match root.required_providers(&settings.env) {
        Ok(required) => required,
        Err(error) => &RequiredProviders::unreadable(error),
    };
    let mut gaps: Vec<Gap> = required
        .gaps
        .iter()
        .map(|gap| Gap::of_module(root, gap))
        .collect();
    let of_bases = root
        .modules(&settings.env)
        .ok()
        .flatten()
        .into_iter()
        .flat_map(|modules| &modules.base_gaps);
    gaps.extend(of_bases.map(|gap| Gap::of_module(root, gap)));
    gaps.extend(rulesets::gaps_of(root, purpose));
    if root.has_no_version() && !matches!(purpose, GapsFor::Using | GapsFor::Comparing) {
        let guess = if root.engine_choice.basis == EngineBasis::Directory {
            ""
        } else {
            ", which is itself a guess"
        };
        let message = format!("nothing says which version to run of {engine}{guess}");
        gaps.push(Gap::of(
            GapKind::NoVersion,
            root,
            None,
            message,
            format!("pin one with `iacup pin {engine}@VERSION`"),
        ));
    }
    match purpose {
        GapsFor::Using | GapsFor::UsingOnlyLocks if !required.providers.is_empty() => {
            let engine = root.engine_offline(settings);
            // A lock file that cannot be read is an error of its own.
            for provider in root
                .unlocked_providers(&engine, &settings.env)
                .unwrap_or_default()
            {
                let message = format!(
                    "{} is needed, and no lock has a version of it that fits",
                    provider.name
                );
                let fix = if engine.has_lock_file() {
                    "run `iacup lock`".to_owned()
                } else {
                    format!("run `iacup pin {}`", provider.name)
                };
                gaps.push(Gap::of(GapKind::UnlockedProvider, root, None, message, fix));
            }
        }
        GapsFor::OfflineUse => {
            if !root.has_full_lock {
                let not_included = |place: &Location, who: &str| {
                    let message =
                        format!("remote modules are not included, so {who} must still fetch them");
                    Gap::of(
                        GapKind::RemoteModule,
                        root,
                        Some(place),
                        message,
                        "lock them with `iacup lock --full`",
                    )
                };
                let Kustomization { bases, others, .. } =
                    Kustomization::read(&root.files, &root.path);
                gaps.extend(
                    required
                        .remote_calls
                        .iter()
                        .map(|call| not_included(&call.location, "`init`")),
                );
                gaps.extend(
                    bases
                        .iter()
                        .map(|base| not_included(&base.location, "Kustomize")),
                );
                gaps.extend(
                    others.into_iter().map(|(place, why)| {
                        Gap::of_module(root, &ModuleGap::CannotLock(place, why))
                    }),
                );
            }
            for tool in root.tool_dependencies().filter(|tool| tool.uses_path()) {
                let message = format!("{} is `system`, so it is not included", tool.name);
                gaps.push(Gap::of(
                    GapKind::NoVersion,
                    root,
                    None,
                    message,
                    "pin a version, or put it on PATH there",
                ));
            }
        }
        _ => {}
    }
    gaps
}

/// In a repository with no sign of OpenTofu, Terraform is not worth a warning.
fn warn_of_guesses(terminal: &Terminal, inventory: &Inventory) {
    for tool in [Tool::TERRAFORM, Tool::TOFU] {
        let is_guessed = |Root {
                              engine,
                              engine_choice: choice,
                              ..
                          }: &Root| {
            *engine == tool
                && choice.basis != EngineBasis::Directory
                && (choice.repository_has_tofu || tool == Tool::TOFU)
        };
        let roots = inventory
            .roots
            .iter()
            .filter(|root| root.runs_engine() && is_guessed(root));
        let places: BTreeSet<String> = roots.map(|root| shown(&root.path)).collect();
        if !places.is_empty() {
            let guess = Error::new(format!("guessed that {tool} runs {}", joined(places)));
            terminal.warn_with_help(&guess.help(format!(
                "confirm it with `iacup pin {tool}@VERSION`, or pin the other"
            )));
        }
    }
}
