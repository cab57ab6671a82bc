//! One directory in which tools run, and the tools and providers that it asks for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use iacup_shims::base::{Environment, Error, Files, Result};
use iacup_shims::model::{
    Installed, ModuleKey, Origin, Platform, ProviderAddress, Request, Tool, Version,
};
use iacup_shims::project::{
    IacupLock, LockedModules, ModuleGap, ProjectFile, ProjectReader, ProviderPin, RequiredProvider,
    RequiredProviders, Requirements, TERRAFORM_LOCK, TerraformLock, Unit, data_dir,
};
use iacup_shims::resolve::{
    Choice, Dependency, Engine, EngineChoice, LockedHashes, fixed_version, locate,
};
use iacup_shims::settings::{Policy, Settings};

use super::{Git, OwnCode, RootModules, Rulesets};

/// A tool that a root uses.
pub struct ToolUse {
    pub tool: Tool,
    pub dependency: Result<Dependency>,
    /// The module's constraints, read here even under an exact pin.
    pub requirements: Requirements,
    /// An exact pin that the module's constraints refuse, or constraints that cannot be read.
    pub conflicts: Vec<Error>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RootKind {
    Module,
    /// A terragrunt unit.
    Unit,
    /// A Terraform Stack, or a `terragrunt.stack.hcl`.
    Stack,
    /// A directory in which no engine runs. It may hold pins.
    Other,
}

/// A root's `path` and `only_for`, which tell it from the others of an inventory.
pub type RootId = (PathBuf, Option<Platform>);

pub struct Root {
    /// The files that the root was read from, and that its lazy reads go on using.
    pub files: Files,
    /// The roots of an inventory share it.
    pub git: Arc<Git>,
    pub path: PathBuf,
    /// The machine that it was read for.
    pub target: Platform,
    /// Terraform or OpenTofu, whichever runs its module.
    pub engine: Tool,
    pub engine_choice: EngineChoice,
    pub kind: RootKind,
    /// Set if its pins differ by system. It then stands for this machine alone, and other copies for the others.
    pub only_for: Option<Platform>,
    pub tools: Vec<ToolUse>,
    pub rulesets: Rulesets,
    /// The nearest `platforms` in an `iacup.toml`.
    pub platforms: Result<Option<Vec<Platform>>>,
    /// The nearest `iacup.lock`.
    pub lock_path: Option<PathBuf>,
    pub data_dir: PathBuf,
    pub policy: Policy,
    /// Its lock is in format 2, or is about to be.
    pub has_full_lock: bool,
    /// `allow_gaps` covers it.
    pub allows_gaps: bool,
    iacup_lock: Result<Option<Arc<IacupLock>>>,
    /// The `[providers]` of every `iacup.toml` above it, nearest last.
    provider_pins: Result<Vec<ProviderPin>>,
    /// These take parsing HCL, so they are read only for the commands that ask.
    terraform_lock: OnceLock<Result<Option<TerraformLock>>>,
    required_providers: OnceLock<Result<RequiredProviders>>,
    own_code: OnceLock<Result<OwnCode>>,
    modules: OnceLock<Result<RootModules>>,
}

impl Root {
    /// One with no `tools` or `rulesets` yet.
    pub fn new(
        reader: &ProjectReader<'_>,
        git: &Arc<Git>,
        dir: &Path,
        engine_choice: EngineChoice,
        kind: RootKind,
    ) -> Self {
        let pins = |files: Vec<_>| {
            files
                .iter()
                .rev()
                .flat_map(|file: &Rc<ProjectFile>| file.providers.clone())
                .collect()
        };
        Self {
            files: reader.files.clone(),
            git: git.clone(),
            path: dir.to_owned(),
            target: reader.target,
            engine: engine_choice.tool.clone(),
            engine_choice,
            kind,
            only_for: None,
            tools: Vec::new(),
            rulesets: Rulesets::default(),
            platforms: reader.platforms(dir),
            lock_path: reader.lock_path(dir),
            data_dir: data_dir(dir, &reader.settings.env),
            policy: reader.policy(dir).unwrap_or_else(Policy::unreadable),
            has_full_lock: reader
                .lock(dir)
                .is_ok_and(|lock| lock.is_some_and(|lock| lock.full.is_some())),
            allows_gaps: false,
            iacup_lock: reader.lock(dir),
            provider_pins: reader.project_files(dir).map(pins),
            terraform_lock: OnceLock::new(),
            required_providers: OnceLock::new(),
            own_code: OnceLock::new(),
            modules: OnceLock::new(),
        }
    }

    pub fn id(&self) -> RootId {
        (self.path.clone(), self.only_for)
    }

    pub fn runs_engine(&self) -> bool {
        self.kind != RootKind::Other
    }

    /// Whether an engine runs in it, and nothing says which version.
    pub fn has_no_version(&self) -> bool {
        let is_open = || {
            self.engine_dependency()
                .is_some_and(|engine| self.leaves_open(engine))
        };
        self.runs_engine() && (self.tools.iter().all(|used| used.tool != self.engine) || is_open())
    }

    /// Under `allow_gaps`, a range in the module is not taken for a choice of the newest version: it may never have run.
    pub fn leaves_open(&self, tool: &Dependency) -> bool {
        let is_range = || {
            tool.requirements
                .combined()
                .is_some_and(|constraint| constraint.exact().is_none())
        };
        self.allows_gaps
            && matches!(tool.pin.origin, Origin::Module(_))
            && tool.own_entry().is_none()
            && is_range()
    }

    pub fn serves(&self, machine: Platform) -> bool {
        self.only_for.is_none_or(|only| only == machine)
    }

    /// The tools whose pins could be read.
    pub fn tool_dependencies(&self) -> impl Iterator<Item = &Dependency> {
        self.tools
            .iter()
            .filter_map(|used| used.dependency.as_ref().ok())
    }

    /// Those, and then its rulesets.
    pub fn tools_and_rulesets(&self) -> impl Iterator<Item = &Dependency> {
        self.tool_dependencies().chain(&self.rulesets.dependencies)
    }

    pub fn engine_dependency(&self) -> Option<&Dependency> {
        self.tool_dependencies()
            .find(|dependency| dependency.name.as_tool() == Some(&self.engine))
    }

    /// Its engine with no version, which counts as one that reads `.terraform.lock.hcl`.
    pub fn any_engine(&self, platform: Platform) -> Engine {
        Engine {
            tool: self.engine.clone(),
            version: None,
            platform,
        }
    }

    /// Its engine's version and build, as far as they can be told without the network.
    pub fn engine_offline(&self, settings: &Settings) -> Engine {
        let Some(dependency) = self.engine_dependency() else {
            return self.any_engine(self.target);
        };
        let (version, platform) = match locate(dependency, settings, self.target) {
            Ok(Choice::Installed(Installed { package, .. })) => {
                (Some(package.version), package.platform)
            }
            _ => (
                fixed_version(dependency).ok().flatten(),
                dependency.likely_build(self.target),
            ),
        };
        Engine {
            version,
            ..self.any_engine(platform)
        }
    }

    /// The team's platforms: `given` with `--platform`, else `platforms`, else those that the lock was last given.
    pub fn team_platforms(&self, given: &[Platform]) -> Result<Option<Vec<Platform>>> {
        if !given.is_empty() {
            return Ok(Some(given.to_vec()));
        }
        Ok(self.platforms.clone()?.or(self
            .iacup_lock
            .clone()?
            .and_then(|lock| lock.platforms.clone())))
    }

    pub fn terraform_lock(&self) -> Result<Option<&TerraformLock>> {
        let lock = self
            .terraform_lock
            .get_or_init(|| TerraformLock::read(&self.files, &self.path));
        lock.as_ref().map(Option::as_ref).map_err(Clone::clone)
    }

    /// Whether it has a `.terraform.lock.hcl` that a fresh clone has too. A pre-commit hook's
    /// `init` leaves one even in child modules, which Git then ignores.
    pub fn commits_terraform_lock(&self) -> Result<bool> {
        let lock = self.path.join(TERRAFORM_LOCK);
        Ok(self.files.exists(&lock) && !self.git.is_ignored(&lock)?)
    }

    /// For a directory that is a root only for the sake of these tools' files.
    pub fn keep_only(&mut self, tools: &[Tool]) {
        self.tools.retain(|used| tools.contains(&used.tool));
        self.provider_pins = Ok(Vec::new());
    }

    /// The modules in its lock, if that is a full one.
    pub fn locked_modules(&self) -> Option<Arc<LockedModules>> {
        Some(
            self.iacup_lock
                .as_ref()
                .ok()?
                .as_ref()?
                .full
                .as_ref()?
                .modules
                .clone(),
        )
    }

    pub fn own_code(&self, env: &Environment) -> Result<&OwnCode> {
        self.own_code
            .get_or_init(|| OwnCode::read(self, env))
            .as_ref()
            .map_err(Clone::clone)
    }

    /// `None` without a full lock, where its modules are left to the tool, unless `use_modules` has been called.
    pub fn modules(&self, env: &Environment) -> Result<Option<&RootModules>> {
        let lock = || self.locked_modules().unwrap_or_default();
        let follow = || RootModules::follow(self.own_code(env)?, &lock(), &BTreeMap::new());
        (self.has_full_lock || self.modules.get().is_some())
            .then(|| {
                self.modules
                    .get_or_init(follow)
                    .as_ref()
                    .map_err(Clone::clone)
            })
            .transpose()
    }

    /// An error for each locked module whose `required_version` refuses the version that runs here.
    pub fn module_conflicts(&self, settings: &Settings) -> Vec<Error> {
        let Ok(Some(modules)) = self.modules(&settings.env) else {
            return Vec::new();
        };
        let version = (!modules.modules.is_empty())
            .then(|| self.engine_offline(settings).version)
            .flatten();
        version.map_or(Vec::new(), |version| {
            modules.conflicts(&self.engine, &version)
        })
    }

    /// Makes `modules` go by the lock that is about to be written. It must come before the first call of that.
    pub fn use_modules(
        &self,
        lock: &LockedModules,
        unsupported: &BTreeMap<ModuleKey, Error>,
        env: &Environment,
    ) {
        self.modules
            .get_or_init(|| RootModules::follow(self.own_code(env)?, lock, unsupported));
    }

    pub fn required_providers(&self, env: &Environment) -> Result<&RequiredProviders> {
        if let Some(modules) = self.modules(env)? {
            return Ok(&modules.required);
        }
        self.providers_in_fetched_code(env)
    }

    /// From its own files, and from the remote modules that the engine has fetched.
    pub fn providers_in_fetched_code(&self, env: &Environment) -> Result<&RequiredProviders> {
        let Self {
            files,
            path,
            engine,
            ..
        } = self;
        let read = || match self.kind {
            RootKind::Other => Ok(RequiredProviders::default()),
            RootKind::Stack => Ok(RequiredProviders {
                gaps: vec![ModuleGap::Stack],
                ..RequiredProviders::default()
            }),
            RootKind::Module | RootKind::Unit => match Unit::read(files, path, engine, env)? {
                Some(unit) if self.kind == RootKind::Unit => {
                    RequiredProviders::of_unit(files, &unit, engine, &self.data_dir)
                }
                _ => RequiredProviders::read(files, path, engine, &self.data_dir, false),
            },
        };
        self.required_providers
            .get_or_init(read)
            .as_ref()
            .map_err(Clone::clone)
    }

    pub fn locked_version(&self, address: &ProviderAddress) -> Option<Version> {
        Some(
            self.terraform_lock()
                .ok()??
                .entries
                .get(address)?
                .version
                .clone(),
        )
    }

    /// The entry of `.terraform.lock.hcl` for `address`.
    pub fn locked_provider(
        &self,
        address: &ProviderAddress,
        engine: &Engine,
    ) -> Option<Dependency> {
        let lock = self.terraform_lock().ok()??;
        let (entry, origin) = (
            lock.entries.get(address)?,
            Origin::File(lock.locations.get(address)?.clone()),
        );
        let lock = LockedHashes::Terraform(self.path.join(TERRAFORM_LOCK), entry.hashes.clone());
        Some(Dependency {
            lock,
            ..Dependency::provider(
                address,
                Request::Exact(entry.version.clone()),
                origin,
                engine,
                &self.policy,
            )
        })
    }

    /// A provider that the modules need and no lock names. After a change of engine it keeps the version that was locked
    /// for the other registry, as `tofu init` does.
    pub fn unlocked_provider(
        &self,
        address: &ProviderAddress,
        required: &RequiredProvider,
        engine: &Engine,
    ) -> Dependency {
        let earlier = address
            .in_other_registry()
            .and_then(|other| self.locked_provider(&other, engine))
            .map(|earlier| earlier.pin);
        let default = earlier.filter(|pin| {
            pin.request
                .exact()
                .is_some_and(|version| required.combined().holds_for(version))
        });
        let dependency = Dependency::provider(
            address,
            required.request(),
            required.origin(),
            engine,
            &self.policy,
        );
        Dependency {
            default,
            in_use: self.locked_version(address),
            ..dependency
        }
    }

    /// The providers that its modules need, and that no lock or pin gives a fitting version of.
    pub fn unlocked_providers(
        &self,
        engine: &Engine,
        env: &Environment,
    ) -> Result<Vec<Dependency>> {
        let (pinned, required) = (self.providers(engine)?, self.required_providers(env)?);
        let unlocked = required.providers.iter().filter(|(address, required)| {
            !pinned.iter().any(|other| {
                let fits = || {
                    fixed_version(other)
                        .ok()
                        .flatten()
                        .is_some_and(|fixed| required.combined().holds_for(&fixed))
                };
                let is_same = other
                    .name
                    .as_provider()
                    .is_some_and(|other| engine.is_same_provider(address, other));
                // An engine with a lock file takes no notice of `[providers]`.
                is_same
                    && (!engine.has_lock_file()
                        || (matches!(other.lock, LockedHashes::Terraform(..)) && fits()))
            })
        });
        Ok(unlocked
            .map(|(address, required)| self.unlocked_provider(address, required, engine))
            .collect())
    }

    /// From `[providers]`, where the nearest `iacup.toml` to name one wins.
    pub fn pinned_providers(&self, engine: &Engine) -> Result<Vec<Dependency>> {
        let mut providers = BTreeMap::new();
        for pin in self.provider_pins.as_ref().map_err(Clone::clone)? {
            let (address, request) = (
                pin.source.for_engine(&engine.tool),
                Request::Provider(pin.request.clone()?),
            );
            let dependency = Dependency::provider(
                &address,
                request,
                Origin::File(pin.location.clone()),
                engine,
                &self.policy,
            );
            providers.insert(
                address,
                Dependency {
                    lock: self.iacup_lock.clone()?.into(),
                    ..dependency
                },
            );
        }
        Ok(providers.into_values().collect())
    }

    /// Those in `.terraform.lock.hcl`, if the engine reads one, and then those in `[providers]`.
    pub fn providers(&self, engine: &Engine) -> Result<Vec<Dependency>> {
        let lock = if engine.has_lock_file() {
            self.terraform_lock()?
        } else {
            None
        };
        let locked = lock.iter().flat_map(|lock| lock.entries.keys());
        let locked = locked.filter_map(|address| self.locked_provider(address, engine));
        Ok(locked.chain(self.pinned_providers(engine)?).collect())
    }
}
