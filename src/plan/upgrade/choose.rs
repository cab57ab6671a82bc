//! Chooses what moves. Modules come first, since a new version of one has a say in the tools and the providers.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::base::{Error, Location, Result, shown};
use iacup_shims::model::{Request, Version};
use iacup_shims::project::{ModuleGap, ProjectReader};

use super::files::EditableFiles;
use super::rule::Rule;
use super::stage::{Decided, Stage};
use super::uses::{Line, LineKind, Use, modules_of, packages_of};
use super::{Blocker, UpgradeOptions};
use crate::plan::{Repository, Root, RootId, follow_modules};
use crate::sources::Sources;
use crate::sys::concurrent;
use crate::sys::files::{Edit, with_edits};

/// By a root and the line of a call: what keeps the module from a version that would break that root.
type Limits = BTreeMap<(RootId, Location), Line>;

pub fn choose(
    sources: &Sources,
    options: &UpgradeOptions,
    before: &Repository,
) -> Result<(Decided, Vec<Edit>)> {
    let mut limits = Limits::new();
    loop {
        let mut decided = Decided::default();
        let mut editable = EditableFiles::new(&sources.settings, &before.top);
        let mut modules = Vec::new();
        if options.specs.is_empty() || options.specs.iter().any(|spec| spec.module().is_some()) {
            modules.extend(
                concurrent::map(&before.inventory.roots, |root| modules_of(sources, root))
                    .into_iter()
                    .flatten(),
            );
        }
        for used in &mut modules {
            let limit = used
                .module()
                .and_then(|module| limits.get(&(used.root.id(), module.used.location.clone())));
            used.lines.extend(limit.cloned());
        }
        Stage {
            sources,
            options,
            repository: before,
            decided: &mut decided,
        }
        .run(&modules, &mut editable)?;

        let files = with_edits(&editable.edits()?);
        let repository = Repository::read(&files, &sources.settings, options.recursive);
        read_modules(sources, &repository, &mut decided);
        let packages = all_packages(sources, &repository, &mut decided.errors);
        Stage {
            sources,
            options,
            repository: &repository,
            decided: &mut decided,
        }
        .run(&packages, &mut editable)?;

        let new_limits = limits_for(&modules, &packages, &decided);
        if new_limits.is_empty() || !decided.errors.is_empty() || !decided.blocked.is_empty() {
            explain_failures(options, before, &mut decided);
            return Ok((decided, editable.edits()?));
        }
        limits.extend(new_limits);
    }
}

/// Fetches the modules that move. With no full lock, it also fetches those that would otherwise be gaps.
pub fn read_modules(sources: &Sources, repository: &Repository, decided: &mut Decided) {
    let moving = BTreeSet::from_iter(
        decided
            .planned
            .keys()
            .filter(|(.., call)| call.is_some())
            .map(|(root, ..)| root),
    );
    let lacks_modules = |root: &Root| {
        let is_remote =
            |gap: &ModuleGap| matches!(gap, ModuleGap::NotFetched(_) | ModuleGap::RemoteSource(_));
        root.providers_in_fetched_code(&sources.settings.env)
            .is_ok_and(|found| found.gaps.iter().any(is_remote))
    };
    let is_covered =
        |root: &Root| repository.is_selected(root) || decided.affected.contains(&root.id());
    let is_needed = |root: &&Root| {
        moving.contains(&root.id())
            || (!root.has_full_lock && is_covered(root) && lacks_modules(root))
    };
    let (errors, unknown) = follow_modules(
        sources,
        &Vec::from_iter(repository.inventory.roots.iter().filter(is_needed)),
        &decided.moves,
    );
    match unknown.iter().any(|root| moving.contains(&root.id())) {
        true => decided.errors.extend(errors),
        // Those roots keep their gaps.
        false => errors
            .iter()
            .for_each(|error| sources.terminal.warn_with_help(error)),
    }
}

/// A lock file or a pin that cannot be read is an error, if its root is selected.
pub fn all_packages<'a>(
    sources: &Sources,
    repository: &'a Repository,
    errors: &mut Vec<Error>,
) -> Vec<Use<'a>> {
    let (settings, roots) = (&sources.settings, &repository.inventory.roots);
    // Each root keeps what is parsed for it, which is most of the work.
    concurrent::map(roots, |root| {
        (
            root.required_providers(&settings.env).is_ok(),
            root.terraform_lock().is_ok(),
        )
    });
    let (mut readers, mut uses) = (BTreeMap::new(), Vec::new());
    for root in roots {
        let reader = readers
            .entry(root.target)
            .or_insert_with(|| ProjectReader::over(&root.files, settings, root.target));
        match packages_of(sources, reader, root) {
            Ok(found) => uses.extend(found),
            Err(error) => errors.extend(repository.is_selected(root).then_some(error)),
        }
    }
    uses
}

/// For each module whose new version refuses the tool or the provider that its root is to have.
fn limits_for(modules: &[Use<'_>], packages: &[Use<'_>], decided: &Decided) -> Limits {
    let mut refusals = BTreeMap::new();
    for used in packages {
        let planned = decided
            .planned
            .get(&used.id())
            .and_then(|planned| planned.version.as_ref());
        let Some(version) = planned.or(used.current.as_ref()) else {
            continue;
        };
        for line in used
            .lines
            .iter()
            .filter(|line| matches!(line.kind, LineKind::Fixed(_)) && !line.rule.admits(version))
        {
            let why = format!(
                "needs {} {}, and {} has {version}",
                used.name(),
                line.rule,
                shown(&used.root.path)
            );
            refusals.insert((used.root.id(), line.location.clone()), why);
        }
    }
    let limit = |used: &Use<'_>| {
        let call = (used.root.id(), used.module()?.used.location.clone());
        let (why, to) = (
            refusals.get(&call)?,
            decided.planned.get(&used.id())?.version.as_ref()?,
        );
        // Each try is a download, so it steps back a major version, and then stays as it is.
        let rule = match (&used.current, to.numbers()[0]) {
            (Some(from), major) if from.numbers()[0] >= major => {
                Rule::Pin(Request::Exact(from.clone()))
            }
            (_, major) => {
                Rule::Constraint(format!("< {}", Version::new(major, 0, 0)).parse().ok()?)
            }
        };
        let kind = LineKind::Fixed(format!("{} {why}", used.label(to)));
        Some((
            call.clone(),
            Line {
                location: call.1,
                rule,
                kind,
            },
        ))
    };
    modules.iter().filter_map(limit).collect()
}

fn explain_failures(options: &UpgradeOptions, repository: &Repository, decided: &mut Decided) {
    for ((name, version), blockers) in &decided.blocked {
        let mut error = blockers.iter().fold(
            Error::new(format!("cannot move {name} to {version}")),
            Error::note,
        );
        let (editable, others): (Vec<&Blocker>, Vec<_>) =
            blockers.iter().partition(|it| it.obstacle.is_none());
        if !editable.is_empty() {
            error = error.help("add --constraints, and iacup edits the lines that it can");
        }
        if !others.is_empty() {
            error = error.help(
                "remove each cause that is given, or upgrade what it names in the same command",
            );
        }
        decided.errors.push(error);
    }
    // A mistyped name would otherwise pass for an upgrade with nothing to do. A file that cannot be read may have it,
    // and fails the upgrade with an error of its own.
    let mut tools = repository
        .inventory
        .roots
        .iter()
        .filter(|it| repository.is_selected(it))
        .flat_map(|it| &it.tools);
    let is_all_read =
        decided.errors.len() == decided.blocked.len() && tools.all(|used| used.dependency.is_ok());
    for spec in options
        .specs
        .iter()
        .filter(|spec| is_all_read && !decided.matched.contains(&spec.text))
    {
        let help = if options.recursive {
            "check its name"
        } else {
            "check its name; --recursive looks below too"
        };
        decided
            .errors
            .push(Error::new(format!("nothing here pins or requires {}", spec.name)).help(help));
    }
}
