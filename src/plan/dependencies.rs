//! The packages that `install`, `mirror` and `export` must get, and the version of each.

use std::collections::BTreeSet;

use iacup_shims::base::{Error, Result, joined, shown};
use iacup_shims::model::{Origin, PackageName, Platform, Request, Spec, SpecName, Tool, Version};
use iacup_shims::project::{ProjectReader, TERRAFORM_LOCK};
use iacup_shims::resolve::{
    Dependency, LockedHashes, Prefer, Query, Scope, fixed_version, locate, unit_dependency,
};

use super::{Gap, Root, Rulesets, WantedModules, choose_version, engine_on, working_root};
use crate::fetch::WantedPackage;
use crate::sources::Sources;
use crate::sys::{Terminal, concurrent};

/// Dependencies, each with the machine that it is for, and what could not be worked out.
#[derive(Default)]
pub struct DependencySet {
    items: Vec<(Dependency, Platform)>,
    pub modules: WantedModules,
    pub errors: Vec<Error>,
    pub gaps: Vec<Gap>,
}

pub struct Plan {
    pub packages: Vec<WantedPackage>,
    pub modules: WantedModules,
    pub errors: Vec<Error>,
    pub gaps: Vec<Gap>,
}

/// What a SPEC means in the working directory. A bare name is what applies there, or else the newest release.
pub fn spec_dependency(
    reader: &ProjectReader<'_>,
    spec: &Spec,
    scope: Scope,
) -> Result<Dependency> {
    let (settings, request) = (reader.settings, spec.request.clone());
    let source = match &spec.name {
        SpecName::Provider(source) => source,
        SpecName::Module(_) => return Err(Spec::module_refused()),
        SpecName::Package(PackageName::Tool(tool)) => {
            let find = |request| {
                unit_dependency(
                    reader,
                    Query {
                        request,
                        scope,
                        ..Query::new(tool, &settings.cwd)
                    },
                )
            };
            let dependency = find(request)?;
            return if dependency.pin.origin == Origin::Path {
                find(Some(Request::Latest))
            } else {
                Ok(dependency)
            };
        }
        SpecName::Package(name @ PackageName::Ruleset(_)) => {
            let is_meant = |here: &Dependency| {
                here.name == *name
                    && request
                        .as_ref()
                        .is_none_or(|asked| *asked == here.pin.request)
            };
            let here = Rulesets::read(reader, &settings.cwd)
                .dependencies
                .into_iter()
                .find(is_meant);
            let (request, policy) = (
                request.unwrap_or(Request::Latest),
                reader.policy(&settings.cwd)?,
            );
            return Ok(here.unwrap_or_else(|| {
                Dependency::new(name.clone(), request, Origin::CommandLine, &policy)
            }));
        }
        SpecName::Package(name) => {
            let (request, policy) = (
                request.unwrap_or(Request::LatestPre),
                reader.policy(&settings.cwd)?,
            );
            return Ok(Dependency::new(
                name.clone(),
                request,
                Origin::CommandLine,
                &policy,
            ));
        }
    };
    // A provider takes the registry and the build of the engine here, and this directory's lock if it has that version.
    let root = working_root(reader, scope);
    let engine = root.engine_offline(settings);
    let address = source.for_engine(&engine.tool);
    let fits = |pinned: &Dependency| {
        let version = fixed_version(pinned).ok().flatten();
        let is_asked_for =
            |request: &Request| version.is_some() && request.exact() == version.as_ref();
        pinned.name.as_provider() == Some(&address) && request.as_ref().is_none_or(is_asked_for)
    };
    let pinned = root.providers(&engine)?.into_iter().find(fits);
    Ok(pinned.unwrap_or_else(|| {
        Dependency::provider(
            &address,
            request.unwrap_or(Request::Latest),
            Origin::CommandLine,
            &engine,
            &root.policy,
        )
    }))
}

impl DependencySet {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.modules.is_empty() && self.errors.is_empty()
    }

    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.items
            .iter()
            .filter_map(|(dependency, _)| dependency.name.as_tool())
    }

    pub fn add(&mut self, dependency: Dependency, target: Platform) {
        self.items.push((dependency, target));
    }

    fn add_all(&mut self, dependencies: Result<Vec<Dependency>>, target: Platform) {
        match dependencies {
            Ok(dependencies) => dependencies
                .into_iter()
                .for_each(|dependency| self.add(dependency, target)),
            Err(error) => self.errors.push(error),
        }
    }

    /// Those in the user's own folders are left to the engine.
    fn add_providers(
        &mut self,
        sources: &Sources,
        root: &Root,
        providers: Result<Vec<Dependency>>,
        target: Platform,
    ) {
        let split = providers.map(|all| {
            all.into_iter()
                .partition(|provider| sources.is_in_own_folder(provider))
        });
        let (own, fetched): (Vec<_>, _) = split.unwrap_or_else(|error| {
            self.errors.push(error);
            Default::default()
        });
        self.gaps.extend(
            own.iter()
                .map(|provider| Gap::own_provider(root, &provider.name)),
        );
        self.add_all(Ok(fetched), target);
    }

    pub fn add_specs(&mut self, reader: &ProjectReader<'_>, specs: &[Spec], scope: Scope) {
        for spec in specs {
            match spec.module() {
                Some(module) => self.errors.extend(
                    self.modules
                        .add_spec(module, &working_root(reader, scope), reader.settings)
                        .err(),
                ),
                None => self.add_all(
                    spec_dependency(reader, spec, scope).map(|dependency| vec![dependency]),
                    reader.target,
                ),
            }
        }
    }

    /// Adds the tools and rulesets of `root`, and the providers and modules that it locks or pins.
    pub fn add_root(&mut self, sources: &Sources, root: &Root, target: Platform) {
        self.add_all(Ok(root.tools_and_rulesets().cloned().collect()), target);
        self.modules.add_root(root, &sources.settings.env);
        // Choosing the engine's version may take the network, and a root with no providers does not need it.
        if !root
            .providers(&root.any_engine(target))
            .is_ok_and(|providers| providers.is_empty())
        {
            let providers =
                engine_on(sources, root, target).and_then(|engine| root.providers(&engine));
            self.add_providers(sources, root, providers, target);
        }
    }

    /// For a mirror or an image: like `add_root`, with the providers that no lock names yet.
    pub fn add_root_for_offline_use(&mut self, sources: &Sources, root: &Root, target: Platform) {
        if let Some(platforms) = root
            .platforms
            .iter()
            .flatten()
            .find(|platforms| !platforms.contains(&target))
        {
            let (dir, platforms) = (shown(&root.path), joined(platforms));
            return sources.terminal.warn(format!(
                "skipping {dir} for {target}: its platforms are {platforms}"
            ));
        }
        self.add_root(sources, root, target);
        if root.runs_engine() {
            let unlocked = engine_on(sources, root, target).and_then(|engine| {
                let is_locked = root.files.exists(&root.path.join(TERRAFORM_LOCK));
                match root.unlocked_providers(&engine, &sources.settings.env) {
                    // The lock file or the pins say what is needed, and the module is reported as a gap.
                    Err(_) if is_locked || !engine.has_lock_file() => Ok(Vec::new()),
                    unlocked => unlocked,
                }
            });
            self.add_providers(sources, root, unlocked, target);
        }
    }

    /// Tools first, and each dependency once for each lock that it must match.
    pub fn distinct(&self) -> Vec<&(Dependency, Platform)> {
        let mut seen = BTreeSet::new();
        let mut items: Vec<_> = self.items.iter().collect();
        items.retain(|(dependency, target)| {
            let lock = match &dependency.lock {
                LockedHashes::Terraform(_, hashes) => (None, Some(hashes)),
                _ => (dependency.iacup_lock().map(|lock| &lock.path), None),
            };
            seen.insert((
                dependency.key(),
                dependency.build,
                lock,
                &dependency.signing_key,
                dependency.policy.paths(),
                *target,
            ))
        });
        items.sort_by_key(|(dependency, target)| (*target, dependency.name.as_tool().is_none()));
        items
    }
}

/// Chooses every version before anything is installed, so that the result does not depend on which download ends first.
pub fn make_plan(sources: &Sources, dependencies: DependencySet, prefer: Prefer<'_>) -> Plan {
    let items = dependencies.distinct();
    let versions = concurrent::map_fetching(&items, |(dependency, target)| {
        version_to_get(sources, dependency, *target, prefer)
    });
    let items = Vec::from_iter(items.into_iter().cloned());
    let DependencySet {
        modules,
        errors,
        gaps,
        ..
    } = dependencies;
    let mut plan = Plan {
        packages: Vec::new(),
        modules,
        errors,
        gaps,
    };
    for ((dependency, target), version) in items.into_iter().zip(versions) {
        if let (Ok(Some(version)), Prefer::Published) = (&version, prefer) {
            warn_if_floating(&sources.terminal, &dependency, version);
        }
        match version {
            Ok(version) => plan.packages.extend(version.map(|version| WantedPackage {
                dependency,
                version,
                target,
            })),
            Err(error) => plan.errors.push(error),
        }
    }
    plan
}

fn warn_if_floating(terminal: &Terminal, dependency: &Dependency, version: &Version) {
    let is_repositorys = !matches!(
        dependency.pin.origin,
        Origin::CommandLine | Origin::Default(_)
    );
    if is_repositorys && fixed_version(dependency) == Ok(None) {
        let warning = Error::new(format!(
            "no lock holds `{}`, so {version} is taken",
            dependency.key()
        ));
        terminal.warn_with_help(
            &warning
                .help("run `iacup lock` first: a later one may choose a version that this lacks"),
        );
    }
}

/// `None` for a program on PATH.
fn version_to_get(
    sources: &Sources,
    dependency: &Dependency,
    target: Platform,
    prefer: Prefer<'_>,
) -> Result<Option<Version>> {
    let is_install = prefer == Prefer::Installed;
    if dependency.uses_path() {
        return is_install
            .then(|| locate(dependency, &sources.settings, target))
            .transpose()
            .map(|_| None);
    }
    let (config, is_tool_install) = (
        &sources.settings.config,
        is_install && !dependency.is_provider(),
    );
    if is_tool_install {
        dependency.check_request_is_locked(config, dependency.key())?;
    }
    // Someone who types `terraform@latest` means the vendor's latest, not the newest that they already have.
    let is_typed = dependency.pin.origin == Origin::CommandLine && !sources.network.has_no_source();
    let version = choose_version(
        sources,
        dependency,
        Some(target),
        if is_typed { Prefer::Published } else { prefer },
    )?;
    dependency
        .check_locked_mode(config, &version, &dependency.build.candidates(target))
        .map(|()| Some(version))
}
