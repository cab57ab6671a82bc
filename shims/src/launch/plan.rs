//! What to start for an invocation, and with which arguments and variables.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use super::{Invocation, Launch, PRIVATE_DIR, locked_providers, terragrunt};
use crate::base::{Error, Files, Result};
use crate::model::{Origin, Pin, Request, Tool};
use crate::project::{
    IacupLock, MODULES_MANIFEST, ProjectReader, ServedModules, dangling_provider_links,
    manages_rulesets,
};
use crate::resolve::{Dependency, Located, Query, locate, unit_dependency};
use crate::settings::Settings;

/// Counts hand-overs to PATH, where another manager's shim may pass the call straight back.
const BOUNCES: &str = "IACUP_PATH_BOUNCES";
const MOST_BOUNCES: u32 = 10;

pub struct LaunchPlan {
    pub invocation: Invocation,
    pub dependency: Dependency,
}

/// What `iacup` must do for a call of an installed tool. The shim cannot, since it never writes or fetches.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Work {
    /// An `init` that takes providers or modules from the store, or must not write through the links of an earlier one.
    Init,
    /// `providers lock` or `providers mirror`, which may not ask a registry.
    FetchProviders,
    /// The root's links lead to packages that this home lacks.
    RestoreLinks,
    /// `get`, terragrunt or `kustomize build`, under a full lock or a policy that limits modules.
    ServeModules,
    /// The root's modules may not be those of its full lock.
    CheckModules,
    /// tflint, where the repository has iacup manage it.
    ServeRulesets,
    /// The program on PATH must be asked for its version, which `[allow]` limits.
    AskVersion,
}

impl LaunchPlan {
    pub fn make(reader: &ProjectReader<'_>, mut invocation: Invocation) -> Result<Self> {
        if invocation.tool.is_engine() && invocation.request.is_none() {
            invocation.tool = terragrunt::engine(reader, &invocation)?;
        }
        // A kustomization with no pin of its own or above it keeps the working directory's.
        if let Some(dir) = invocation.kustomization(reader.settings)
            && reader.nearest_pin(&dir, &invocation.tool)?.is_some()
        {
            invocation.dir = dir;
        }
        let query = Query {
            request: invocation.request.clone(),
            ..Query::new(&invocation.tool, &invocation.dir)
        };
        let without_module = || {
            unit_dependency(
                reader,
                Query {
                    ignores_module: true,
                    ..query.clone()
                },
            )
        };
        let dependency = match unit_dependency(reader, query.clone()) {
            // Any version can format, so only a floating pin is held to the module's constraints.
            Ok(found)
                if invocation.is_engine_command(&["fmt"])
                    && matches!(found.pin.origin, Origin::Module(_)) =>
            {
                any_installed(without_module()?, reader.settings)
            }
            Ok(found) if invocation.is_engine_command(&["fmt"]) => {
                any_installed(found, reader.settings)
            }
            Ok(found) if invocation.asks_for_version() => or_any_installed(found, reader.settings),
            // An editor runs these on half-typed files, and shows what the tool says of them. None touches a state.
            Err(error) if invocation.only_reads_code() => {
                any_installed(without_module().map_err(|_| error)?, reader.settings)
            }
            found => found?,
        };
        Ok(Self {
            invocation,
            dependency,
        })
    }

    pub fn work_for_iacup(
        &self,
        reader: &ProjectReader<'_>,
        choice: &Located,
    ) -> Result<Option<Work>> {
        let (invocation, policy) = (&self.invocation, &self.dependency.policy);
        let mends_lock = invocation.is_engine_command(&["init"])
            || invocation.is_engine_command(&["providers", "lock"]);
        if policy.limits_addresses() && invocation.may_run_providers() && !mends_lock {
            locked_providers::check(&reader.files, policy, &invocation.dir)?;
        }
        Ok(self
            .supplying(reader, choice)?
            .or(self.must_ask_version(choice).then_some(Work::AskVersion)))
    }

    pub fn must_ask_version(&self, choice: &Located) -> bool {
        let dependency = &self.dependency;
        matches!(choice, Located::OnPath(_))
            && !dependency
                .policy
                .limits_of(&dependency.subject(None))
                .is_empty()
    }

    fn supplying(&self, reader: &ProjectReader<'_>, choice: &Located) -> Result<Option<Work>> {
        let policy = &self.dependency.policy;
        let (
            invocation,
            Settings {
                env, config, host, ..
            },
        ) = (&self.invocation, reader.settings);
        let has_links = || invocation.data_dir(env).join(PRIVATE_DIR).exists();
        let full_lock = self
            .dependency
            .iacup_lock()
            .filter(|lock| lock.full.is_some());
        Ok(if invocation.is_engine_command(&["init"]) {
            (self.uses_provider_store(reader)? || has_links() || full_lock.is_some())
                .then_some(Work::Init)
        } else if invocation.may_load_rulesets() {
            (manages_rulesets(reader, &invocation.dir) || policy.limits_plugins())
                .then_some(Work::ServeRulesets)
        } else if let Some(dir) = invocation.kustomization(reader.settings) {
            let lock = reader.lock_for(
                &dir,
                &self.dependency.key(),
                &self.dependency.pin.request,
                *host,
            )?;
            let is_limited = policy.limits_addresses() || reader.policy(&dir)?.limits_addresses();
            (is_limited || lock.is_some_and(|lock| lock.full.is_some()))
                .then_some(Work::ServeModules)
        } else if invocation.is_engine_command(&["get"]) {
            (full_lock.is_some() || policy.limits_init()).then_some(Work::ServeModules)
        } else if invocation.may_download_units() {
            (full_lock.is_some() || policy.limits_addresses()).then_some(Work::ServeModules)
        } else if let Some(lock) = full_lock.filter(|_| invocation.reads_modules())
            && !has_locked_modules(&reader.files, &invocation.data_dir(env), &lock.path)?
        {
            Some(Work::CheckModules)
        } else if ["lock", "mirror"]
            .iter()
            .any(|name| invocation.is_engine_command(&["providers", name]))
        {
            let is_restricted = config.mirror.is_some() || config.offline || policy.limits_init();
            (is_restricted && self.uses_provider_store(reader)?).then_some(Work::FetchProviders)
        } else {
            let platform = if let Located::Installed(engine) = choice {
                engine.package.platform
            } else {
                *host
            };
            let is_broken = || {
                has_links()
                    && !dangling_provider_links(&invocation.data_dir(env), platform).is_empty()
            };
            (invocation.may_run_providers() && is_broken()).then_some(Work::RestoreLinks)
        })
    }

    /// In terragrunt's copy of a unit, the policy is the unit's.
    pub fn uses_provider_store(&self, reader: &ProjectReader<'_>) -> Result<bool> {
        Ok(self.dependency.policy.limits_init()
            || reader.uses_provider_store(&self.invocation.dir)?)
    }

    pub fn launch(&self, reader: &ProjectReader<'_>, choice: &Located) -> Result<Launch> {
        let (settings, tool) = (reader.settings, &self.invocation.tool);
        let mut launch = match choice {
            Located::Installed(installed) => {
                if installed.package.platform != settings.host && io::stderr().is_terminal() {
                    let (package, host) = (&installed.package, settings.host);
                    let _ = writeln!(
                        io::stderr(),
                        "iacup: warning: {package} is not native to this {host} machine and may be slow"
                    );
                }
                Launch::new(installed.path(), Vec::new())
            }
            Located::OnPath(path) => {
                let bounces = settings.env.number(BOUNCES)?.unwrap_or(0);
                if bounces >= MOST_BOUNCES {
                    return Err(Error::new(format!(
                        "{} keeps handing the call back to iacup's shim",
                        path.display()
                    ))
                    .help(format!(
                        "remove it from PATH, or pin a version with `iacup pin {tool}@VERSION`"
                    )));
                }
                let mut launch = Launch::new(path.clone(), Vec::new());
                launch.set(BOUNCES, (bounces + 1).to_string());
                launch
            }
            Located::Missing(_) | Located::NeedsReleaseList => {
                return Err(
                    Error::new(format!("{} is not installed", self.dependency.key()))
                        .help("run `iacup install`"),
                );
            }
        };
        launch.forward(self.invocation.arguments.clone());
        if *tool == Tool::TERRAGRUNT {
            let version = if let Located::Installed(found) = choice {
                Some(&found.package.version)
            } else {
                None
            };
            let variables = terragrunt::variables(reader, &self.invocation, version);
            launch.variables.extend(
                variables
                    .into_iter()
                    .map(|(name, value)| (name.into(), value)),
            );
        }
        Ok(launch)
    }
}

/// Whether it is certain that no module in `data_dir` differs from the lock.
fn has_locked_modules(files: &Files, data_dir: &Path, lock: &Path) -> Result<bool> {
    let Some(served) = ServedModules::read(data_dir) else {
        return Ok(!data_dir.join("modules").join(MODULES_MANIFEST).exists());
    };
    if served.0.is_empty() {
        return Ok(true);
    }

    let keys = served.0.values().map(|(key, _)| key);
    let locked = IacupLock::read_modules(files, lock, keys)?;
    Ok(served.stale(&locked).is_empty())
}

fn is_ready(dependency: &Dependency, settings: &Settings) -> bool {
    matches!(
        locate(dependency, settings, settings.host),
        Ok(Located::Installed(_) | Located::OnPath(_))
    )
}

/// Ansible and Atlantis ask for the version outside any project, only to learn that the tool is there.
fn or_any_installed(dependency: Dependency, settings: &Settings) -> Dependency {
    let is_unchosen = dependency.pin.origin == Origin::Path && !is_ready(&dependency, settings);
    if is_unchosen {
        any_installed(dependency, settings)
    } else {
        dependency
    }
}

/// With no pin, the newest installed version. An editor must not wait for a download.
fn any_installed(dependency: Dependency, settings: &Settings) -> Dependency {
    let is_ready = |dependency: &Dependency| is_ready(dependency, settings);
    match dependency.pin.origin {
        Origin::Path => {}
        Origin::Default(_) if !is_ready(&dependency) => {}
        _ => return dependency,
    }
    let versions = settings.home.versions(&dependency.name).into_iter().rev();
    let pins = versions.map(|version| Pin {
        request: Request::Exact(version),
        origin: Origin::NewestInstalled,
    });
    pins.map(|pin| Dependency {
        pin,
        ..dependency.clone()
    })
    .find(is_ready)
    .unwrap_or(dependency)
}
