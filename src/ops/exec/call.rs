//! One call of Terraform or OpenTofu for which iacup supplies providers or modules.

use std::ffi::OsString;
use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;

use iacup_shims::base::Result;
use iacup_shims::launch::{Invocation, Launch, LaunchPlan};
use iacup_shims::model::{Header, Installed, Origin, ProviderAddress, Request, Version};
use iacup_shims::project::{
    LockedModules, ProjectReader, RequiredProvider, RequiredProviders, TerraformLock,
};
use iacup_shims::resolve::{Dependency, Engine, EngineChoice, Located};

use super::init::Flags;
use crate::fetch::{FetchOptions, WantedPackage, fetch_without_matching_lock};
use crate::ops::{Links, Services};
use crate::plan::{Git, Root, RootKind};
use crate::sys::{Delay, child, interrupt};

pub struct EngineCall<'a> {
    pub services: &'a Services,
    pub invocation: &'a Invocation,
    pub root: Root,
    /// Those of its full lock. In terragrunt's cache, that is the unit's lock.
    pub modules: Option<Arc<LockedModules>>,
    pub engine: Engine,
    /// A mirror, offline mode or locked mode keeps the engine from asking a registry itself.
    pub registry_forbidden: bool,
}

impl<'a> EngineCall<'a> {
    pub fn new(
        services: &'a Services,
        reader: &ProjectReader<'_>,
        LaunchPlan {
            invocation,
            dependency,
        }: &'a LaunchPlan,
        choice: &Located,
    ) -> Self {
        let (config, engine) = (
            &services.settings.config,
            engine_of(services, invocation, choice),
        );
        let mut root = Root::new(
            reader,
            &Arc::new(Git::new(&reader.files)),
            &invocation.dir,
            EngineChoice::stated(invocation.tool.clone()),
            RootKind::Module,
        );
        // In terragrunt's cache, that adds the unit's.
        root.policy = root.policy.and(&dependency.policy);
        // With no lock file, nothing would tell afterwards what the engine has fetched.
        let is_kept_to_policy = !engine.has_lock_file() && root.policy.limits_init();
        Self {
            services,
            invocation,
            root,
            modules: dependency
                .iacup_lock()
                .and_then(|lock| Some(lock.full.as_ref()?.modules.clone())),
            engine,
            registry_forbidden: services.network.has_mirror()
                || config.offline
                || config.locked
                || is_kept_to_policy,
        }
    }

    /// Fetches a provider for this engine. The caller checks it against the lock.
    pub fn fetch(&self, dependency: &Dependency, version: &Version) -> Result<Installed> {
        let wanted = WantedPackage::new(dependency, version.clone(), self.root.target);
        let sources = &self.services.sources;
        Ok(fetch_without_matching_lock(sources, &wanted, FetchOptions::default())?.installed)
    }

    /// A provider that no lock or pin names, with the modules' constraints on it.
    pub fn unlocked(
        &self,
        address: &ProviderAddress,
        required: Option<&RequiredProvider>,
    ) -> Dependency {
        let (request, origin) = required.map_or((Request::Latest, Origin::Path), |found| {
            (found.request(), found.origin())
        });
        let dependency =
            Dependency::provider(address, request, origin, &self.engine, &self.root.policy);
        Dependency {
            in_use: self
                .lock_file()
                .and_then(|lock| lock.entries.get(address))
                .map(|entry| entry.version.clone()),
            ..dependency
        }
    }

    /// The root's `.terraform.lock.hcl`. One that cannot be read is the engine's to report.
    pub fn lock_file(&self) -> Option<&TerraformLock> {
        self.root.terraform_lock().unwrap_or_default()
    }

    /// The entry of `lock_file` for `address`, for `engine`'s build.
    pub fn locked_provider(
        &self,
        address: &ProviderAddress,
        engine: &Engine,
    ) -> Option<Dependency> {
        self.root
            .locked_provider(address, engine)
            .unwrap_or_default()
    }

    pub fn flags(&self) -> Flags {
        Flags::read(self.invocation, &self.services.settings.env)
    }

    /// A mistake in the configuration is a gap, and the engine's to report.
    pub fn read_configuration(&self, just_fetched: bool) -> RequiredProviders {
        RequiredProviders::read(
            &self.root.files,
            &self.root.path,
            &self.engine.tool,
            &self.root.data_dir,
            just_fetched,
        )
        .unwrap_or_else(RequiredProviders::unreadable)
    }

    pub fn links(&self) -> Links {
        Links::in_data_dir(&self.root.data_dir)
    }

    /// Runs the engine's own `get` before `init`. A signal that arrives meanwhile is meant for `init` as a whole.
    pub fn run_get(
        &self,
        launch: &Launch,
        updates: bool,
        errors: fn() -> Stdio,
    ) -> io::Result<ExitStatus> {
        let mut command = Command::new(&launch.program);
        command
            .args(self.invocation.global_options())
            .arg("get")
            .args(updates.then_some("-update"));
        command
            .env_remove("TF_CLI_ARGS")
            .env_remove("TF_CLI_ARGS_get");
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(errors());
        let delay = Delay::begin();
        let ended = child::run(
            &mut command,
            self.services.settings.executable.as_deref(),
            &delay,
        )?;
        ended.signal.into_iter().for_each(interrupt::receive);
        Ok(ended.status)
    }

    /// Puts `flags` straight after the subcommand, where the user's own can override them.
    pub fn add_flags(&self, launch: &mut Launch, flags: impl IntoIterator<Item = OsString>) {
        let rest = launch
            .arguments
            .split_off(self.invocation.global_options().len() + 1);
        launch.arguments.extend(flags);
        launch.forward(rest);
    }
}

fn engine_of(services: &Services, invocation: &Invocation, choice: &Located) -> Engine {
    let (version, platform) = match choice {
        Located::Installed(Installed { package, .. }) => {
            (Some(package.version.clone()), Some(package.platform))
        }
        Located::OnPath(path) => {
            let output = child::output_of(
                Command::new(path)
                    .arg("version")
                    .env("CHECKPOINT_DISABLE", "1"),
            );
            let version = output.ok().and_then(|output| {
                String::from_utf8_lossy(&output.stdout)
                    .split_whitespace()
                    .nth(1)?
                    .parse()
                    .ok()
            });
            let platform = match Header::read(path) {
                Ok(Header::Program(platforms)) if platforms.len() == 1 => Some(platforms[0]),
                _ => None,
            };
            (version, platform)
        }
        Located::Missing(_) | Located::NeedsReleaseList => (None, None),
    };
    Engine {
        tool: invocation.tool.clone(),
        version,
        platform: platform.unwrap_or(services.settings.host),
    }
}
