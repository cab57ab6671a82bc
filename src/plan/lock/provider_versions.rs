//! Which providers a `.terraform.lock.hcl` should have, and in which versions.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, Result, shown};
use iacup_shims::model::{
    PackageName, Platform, ProviderAddress, ProviderConstraint, Request, Tool, Version,
};
use iacup_shims::project::{RequiredProvider, RequiredProviders, TERRAFORM_LOCK, TerraformLock};
use iacup_shims::resolve::{Dependency, Engine};

use crate::plan::state::providers_in_any_state;
use crate::plan::{Gap, LockOptions, Root, choose_listed_version, lock_file_for};
use crate::sources::Sources;
use crate::sys::concurrent;

/// A root, with the builds of its engine that the team's machines run.
pub struct ProviderRoot<'a> {
    pub root: &'a Root,
    pub engine: Engine,
    pub builds: BTreeSet<Platform>,
}

/// A lock file whose versions are chosen, and whose hashes are not yet known.
pub struct Draft {
    pub path: PathBuf,
    /// The `iacup.lock` of its root.
    pub iacup_lock: PathBuf,
    pub builds: BTreeSet<Platform>,
    /// Without the entries that are dropped.
    pub lock: TerraformLock,
    pub providers: Vec<Chosen>,
    /// What is already known to differ.
    pub details: Vec<String>,
    pub gaps: Vec<Gap>,
}

pub struct Chosen {
    pub address: ProviderAddress,
    /// It has the old entry's hashes if the version stays.
    pub dependency: Dependency,
    pub version: Version,
    pub constraints: ProviderConstraint,
    pub is_upgrade: bool,
}

/// A provider whose version is still to be chosen, which may take a request.
struct Needed<'a> {
    root: &'a ProviderRoot<'a>,
    address: ProviderAddress,
    required: RequiredProvider,
    /// Whether every module's constraints are known.
    is_complete: bool,
}

/// A draft with no `providers` yet.
struct Outline<'a> {
    draft: Draft,
    needed: Vec<Needed<'a>>,
    errors: Vec<Error>,
}

/// Chooses the versions for each lock file, which its roots share. The providers of all are looked up together.
pub fn draft_all(
    sources: &Sources,
    files: &[(PathBuf, Vec<&ProviderRoot<'_>>)],
    options: &LockOptions,
) -> Vec<Result<Draft, Vec<Error>>> {
    let outlines = concurrent::map(files, |(path, roots)| {
        outline(sources, path, roots, options)
    });
    let all = Vec::from_iter(
        outlines
            .iter()
            .flatten()
            .flat_map(|outline| &outline.needed),
    );
    let mut choices =
        concurrent::map_fetching(&all, |needed| choose(sources, needed, options)).into_iter();
    let fill = |outline: Result<Outline<'_>>| {
        let Outline {
            mut draft,
            needed,
            mut errors,
        } = outline.map_err(|error| vec![error])?;
        for (Needed { root, .. }, choice) in needed.iter().zip(&mut choices) {
            match choice {
                Ok(chosen) => draft.providers.push(chosen),
                Err(error) => errors.push(error.note(format!("in {}", shown(&root.root.path)))),
            }
        }
        if errors.is_empty() {
            Ok(draft)
        } else {
            Err(errors)
        }
    };
    outlines.into_iter().map(fill).collect()
}

fn outline<'a>(
    sources: &Sources,
    path: &Path,
    roots: &[&'a ProviderRoot<'a>],
    options: &LockOptions,
) -> Result<Outline<'a>> {
    let ProviderRoot { root, engine, .. } = roots[0];
    let old = root
        .terraform_lock()?
        .cloned()
        .unwrap_or_else(|| TerraformLock::empty(&engine.tool));
    let mut required = RequiredProviders::default();
    for other in roots {
        required.add(
            other
                .root
                .required_providers(&sources.settings.env)?
                .clone(),
        );
    }
    let builds = roots
        .iter()
        .flat_map(|root| &root.builds)
        .copied()
        .collect();
    let misspelt = old.misspelt.iter().map(|(address, written)| {
        format!(
            "{address}: {} refuses `constraints = \"{written}\"`, which is not in normal form",
            engine.tool
        )
    });
    let (providers, details, gaps) = (Vec::new(), misspelt.collect(), Vec::new());
    let iacup_lock = lock_file_for(&sources.settings, root.lock_path.clone());
    let mut draft = Draft {
        path: path.to_owned(),
        iacup_lock,
        builds,
        lock: old.clone(),
        providers,
        details,
        gaps,
    };

    let (mut needed, mut errors) = (Vec::new(), Vec::new());
    for address in required
        .providers
        .keys()
        .chain(old.entries.keys())
        .collect::<BTreeSet<_>>()
    {
        let Some(provider) = required
            .providers
            .get(address)
            .cloned()
            .or((!required.is_complete()).then(Default::default))
        else {
            drop_if_unused(sources, &mut draft, roots, address, &required, options);
            continue;
        };
        let unlocked = root.unlocked_provider(address, &provider, engine);
        let is_new = !old.entries.contains_key(address);
        // A version chosen from only some of the constraints could be one that `init` then refuses.
        let locked = root
            .locked_provider(address, engine)
            .filter(|locked| options.upgrade_of(&locked.name).is_none());
        let obstacle = match required.gaps.first() {
            _ if sources.is_in_own_folder(locked.as_ref().unwrap_or(&unlocked)) => {
                Some(Gap::own_provider(root, address))
            }
            Some(gap) if is_new && unlocked.default.is_none() => Some(Gap::of_module(root, gap)),
            _ => None,
        };
        let package = unlocked
            .name
            .package(&Version::new(0, 0, 0), engine.platform);
        match obstacle {
            Some(gap) if is_new && !root.git.is_ignored(path)? => {
                let error = Error::new(format!(
                    "{} has no entry for {address}, and iacup cannot add one",
                    shown(path)
                ));
                let error = gap
                    .location
                    .iter()
                    .fold(error.note(gap.error.message()), |error, place| {
                        error.note(format!("at {place}"))
                    });
                errors.push(gap.error.advice().iter().fold(error, Error::help));
            }
            Some(gap) => draft.gaps.push(gap),
            None if is_new
                && options.check
                && !sources.of(&package.name).is_reachable(&package) =>
            {
                draft.details.push(format!("{address}: not locked"));
            }
            None => needed.push(Needed {
                root: roots[0],
                address: address.clone(),
                required: provider,
                is_complete: required.is_complete(),
            }),
        }
    }
    Ok(Outline {
        draft,
        needed,
        errors,
    })
}

/// A read-only `init` refuses an entry that neither the modules nor the state need, and needs one that the state does.
fn drop_if_unused(
    sources: &Sources,
    draft: &mut Draft,
    roots: &[&ProviderRoot<'_>],
    address: &ProviderAddress,
    required: &RequiredProviders,
    options: &LockOptions,
) {
    let (root, other) = (roots[0].root, address.in_other_registry());
    // OpenTofu renames Terraform's providers in a state, so it needs only its own registry's.
    let is_renamed = root.engine == Tool::TOFU
        && other
            .as_ref()
            .is_some_and(|other| required.providers.contains_key(other));
    let states: Option<Vec<_>> = roots
        .iter()
        .map(|root| providers_in_any_state(root.root))
        .collect();
    let is_shared = options.prune_below.is_none() && root.path.join(TERRAFORM_LOCK).is_symlink();
    let why = match states {
        _ if roots.iter().any(|root| !root.root.runs_engine()) => return,
        _ if is_renamed => None,
        Some(states)
            if states
                .iter()
                .flatten()
                .any(|used| used == address || Some(used) == other.as_ref()) =>
        {
            let file = shown(&draft.path);
            return sources.terminal.warn(format!(
                "no module needs {address}, but {file} keeps it, since the state does"
            ));
        }
        None => Some("the state cannot be read"),
        Some(_) if required.has_backend => Some("the state is in a backend and may need it"),
        Some(_) => is_shared.then_some("other roots may share the file"),
    };
    match why {
        Some(why) => draft.gaps.push(Gap::unused_provider(root, address, why)),
        None => {
            draft.lock.entries.remove(address);
            draft.details.push(format!("{address}: no longer needed"));
        }
    }
}

fn choose(sources: &Sources, needed: &Needed<'_>, options: &LockOptions) -> Result<Chosen> {
    let Needed {
        root: ProviderRoot { root, engine, .. },
        address,
        required,
        is_complete,
    } = needed;
    let (constraints, old) = (required.combined(), root.locked_provider(address, engine));
    let locked = old.as_ref().and_then(|old| old.pin.request.exact());
    let upgrade = options.upgrade_of(&PackageName::Provider(address.clone()));
    let asked = if let Some(Some(Request::Provider(asked))) = upgrade {
        Some(asked)
    } else {
        None
    };
    // The old entry's constraints include those of the modules that could not be read, and those that have since been
    // edited. So they guide an upgrade, and never block one.
    let entry = root
        .terraform_lock()?
        .and_then(|lock| lock.entries.get(address))
        .filter(|_| !is_complete);
    let recorded = entry.map(|entry| &entry.constraints);

    let mut unlocked = root.unlocked_provider(address, required, engine);
    unlocked.default = unlocked.default.filter(|_| upgrade.is_none());
    unlocked.pin.origin = old
        .as_ref()
        .map_or(unlocked.pin.origin, |old| old.pin.origin.clone());
    let newest = |also: Option<&ProviderConstraint>| {
        let mut narrowed = unlocked.clone();
        narrowed.pin.request = Request::Provider(ProviderConstraint::all_of(
            [asked, also, Some(&constraints)].into_iter().flatten(),
        ));
        choose_listed_version(sources, &narrowed, engine.platform)
            .map_err(|error| required.explain(error, None))
    };
    let moved = options
        .moves
        .providers
        .get(&(root.id(), unlocked.name.clone()));
    let kept = moved.or(locked.filter(|_| upgrade.is_none()));
    let version = match (kept, asked.and_then(ProviderConstraint::exact)) {
        (Some(locked), _) if constraints.holds_for(locked) => locked.clone(),
        (Some(locked), _) => {
            let error = Error::new(format!(
                "{address} is locked at {locked}, which the module no longer allows"
            ));
            return Err(required
                .explain(error, Some(locked))
                .help(format!("run `iacup lock --upgrade {address}`")));
        }
        (None, Some(exact)) if !constraints.holds_for(exact) => {
            let error = Error::new(format!("cannot move {address} to {exact}"));
            return Err(required
                .explain(error, Some(exact))
                .help("change those constraints first"));
        }
        (None, _) => newest(recorded).or_else(|error| {
            if recorded.is_some() {
                newest(None)
            } else {
                Err(error)
            }
        })?,
    };
    let constraints = match recorded {
        Some(recorded) if locked == Some(&version) => recorded.clone(),
        Some(recorded) => {
            if !recorded.holds_for(&version) {
                let dir = shown(&root.path);
                sources.terminal.warn(format!("{address} {version} is outside \"{recorded}\", which a module of {dir} that was not read may still require"));
            }
            ProviderConstraint::all_of([&recorded.allowing(&version), &constraints])
        }
        None => constraints,
    };
    let dependency = old
        .clone()
        .filter(|_| locked == Some(&version))
        .unwrap_or(unlocked);
    dependency.check_policy(Some(&version))?;
    Ok(Chosen {
        address: address.clone(),
        dependency,
        version,
        constraints,
        is_upgrade: upgrade.is_some(),
    })
}
