//! Gets a root's providers ready before `init`, so that Terraform finds them and installs nothing.
//!
//! The outcome must be the one that plain Terraform would give. So whatever is in doubt is left to Terraform, unless
//! a mirror, offline mode or locked mode forbids Terraform to use the registry.

mod flags;
mod legacy;
mod locked;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use flags::Flags;
use iacup_shims::base::{Error, Result};
use iacup_shims::launch::{Invocation, Launch, LaunchPlan};
use iacup_shims::model::{Header, Installed, Origin, ProviderAddress, Request, Version};
use iacup_shims::project::{ModuleGap, ProjectReader, RequiredProvider, RequiredProviders};
use iacup_shims::resolve::{Choice, Dependency, Engine, EngineChoice};

use crate::ops::{Links, Services, install};
use crate::plan::{Planned, Root, RootKind};
use crate::store::{Usage, remember_project};

struct Init<'a> {
    services: &'a Services,
    invocation: &'a Invocation,
    root: Root,
    engine: Engine,
    flags: Flags,
    registry_forbidden: bool,
}

pub fn prepare(
    services: &Services,
    reader: &ProjectReader<'_>,
    plan: &LaunchPlan,
    choice: &Choice,
    launch: &mut Launch,
) -> Result<()> {
    let (settings, invocation) = (&services.settings, &plan.invocation);
    let flags = Flags::read(invocation, &settings.env);
    if flags.help || !invocation.has_its_directory {
        return Ok(());
    }
    let registry_forbidden = services.network.has_mirror() || settings.config.offline || settings.config.locked;
    let engine = engine_of(services, invocation, choice);
    let root = Root::new(reader, &invocation.dir, EngineChoice::stated(invocation.tool.clone()), RootKind::Module);
    let init = Init { services, invocation, root, engine, flags, registry_forbidden };
    let links = Links::in_data_dir(&init.root.data_dir);
    if !plan.uses_provider_store(reader)? || init.flags.brings_own_providers || init.engine.version.is_none() {
        // Terraform would unzip through a link, into the store.
        return links.clear();
    }
    remember_project(&services.store, &invocation.dir, Usage::Linked(&init.root.data_dir));
    let required = init.read_configuration(launch)?;
    if init.engine.is_legacy() {
        return legacy::prepare(&init, &required, &links, launch);
    }
    let served = locked::serve(&init, &required).inspect_err(|_| drop(links.clear()))?;
    if let Err(error) = links.offer(&served, true) {
        // Without links Terraform still works, by its own installer.
        return if registry_forbidden { Err(error) } else { links.clear() };
    }
    let cli_config = services.sources.cli_config(&init.engine.tool);
    if registry_forbidden {
        init.restrict_to([vec![links.mirror()], cli_config.folders()].concat(), launch);
    } else if !served.is_empty()
        && !cli_config.has_installation_block()
        && !cli_config.depends_on_directory()
        && !settings.cwd.join("terraform.d").exists()
    {
        init.start_in(links.private_dir(), launch);
    }
    Ok(())
}

fn engine_of(services: &Services, invocation: &Invocation, choice: &Choice) -> Engine {
    let (version, platform) = match choice {
        Choice::Installed(Installed { package, .. }) => (Some(package.version.clone()), Some(package.platform)),
        Choice::OnPath(path) => {
            let output = Command::new(path).arg("version").env("CHECKPOINT_DISABLE", "1").stdin(Stdio::null()).output();
            let version = output
                .ok()
                .and_then(|output| String::from_utf8_lossy(&output.stdout).split_whitespace().nth(1)?.parse().ok());
            let platform = match Header::read(path) {
                Ok(Header::Program(platforms)) if platforms.len() == 1 => Some(platforms[0]),
                _ => None,
            };
            (version, platform)
        }
        Choice::Missing(_) | Choice::NeedsReleaseList => (None, None),
    };
    Engine { tool: invocation.tool.clone(), version, platform: platform.unwrap_or(services.settings.host) }
}

impl Init<'_> {
    /// Fetches a provider for this engine. The caller checks it against the lock.
    fn fetch(&self, dependency: &Dependency, version: &Version) -> Result<Installed> {
        let planned = Planned::new(dependency, version.clone(), self.root.target);
        Ok(install::fetch_into_store(self.services, &planned, Default::default())?.installed)
    }

    /// A provider that no lock or pin names, with the modules' constraints on it.
    fn unlocked(&self, address: &ProviderAddress, required: Option<&RequiredProvider>) -> Dependency {
        let (request, origin) =
            required.map_or((Request::Latest, Origin::Path), |found| (found.request(), found.origin()));
        Dependency::provider(address, request, origin, &self.engine)
    }

    /// A mistake in the configuration is a gap, and Terraform's to report.
    fn read_configuration(&self, launch: &Launch) -> Result<RequiredProviders> {
        let read = |just_fetched| {
            RequiredProviders::read(&self.root.path, &self.engine.tool, &self.root.data_dir, just_fetched)
                .unwrap_or_else(RequiredProviders::unreadable)
        };
        let mut required = read(false);
        if self.flags.copies_a_module || (self.flags.upgrade && !required.remote_calls.is_empty()) {
            required.gaps.push(ModuleGap::AboutToChange);
        }
        let must_know = self.registry_forbidden || (self.engine.is_legacy() && !self.engine.is_before(13));
        if must_know && !required.is_complete() && !required.remote_calls.is_empty() && self.flags.gets_modules {
            // Remote modules can add providers. If this fails, so will init, and say why.
            let mut get = Command::new(&launch.program);
            get.arg("get").args(self.flags.upgrade.then_some("-update")).current_dir(&self.root.path);
            get.env_remove("TF_CLI_ARGS").envs(self.absolute_variables()).stdin(Stdio::null());
            if get.output().is_ok_and(|output| output.status.success()) {
                required = read(true);
            }
        }
        Ok(required)
    }

    /// The variables that Terraform reads as paths before it changes directory.
    fn absolute_variables(&self) -> Vec<(&'static str, PathBuf)> {
        let settings = &self.services.settings;
        let names =
            ["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG", "TF_PLUGIN_CACHE_DIR", "TF_LOG_PATH", "TF_TEMP_LOG_PATH"];
        names.into_iter().filter_map(|name| Some((name, settings.cwd.join(settings.env.get(name)?)))).collect()
    }

    /// Terraform takes `./terraform.d/plugins` for a mirror before it applies `-chdir`, and asks the registry only for
    /// what is not there. That is how it gets some providers from the store and installs the others itself.
    fn start_in(&self, private_dir: PathBuf, launch: &mut Launch) {
        let options = self.invocation.global_options();
        let mut chdir = OsString::from("-chdir=");
        chdir.push(&self.root.path);
        let others = options.iter().filter(|option| !option.as_encoded_bytes().starts_with(b"-chdir="));
        launch.arguments = std::iter::once(chdir).chain(others.cloned()).collect();
        launch.forward(self.invocation.arguments[options.len()..].to_vec());
        launch.dir = Some(private_dir);
        self.absolute_variables().into_iter().for_each(|(name, path)| launch.set(name, path));
    }

    /// Lets Terraform take providers from these folders, and from nowhere else.
    fn restrict_to(&self, folders: Vec<PathBuf>, launch: &mut Launch) {
        let (through_init, rest) = self.invocation.arguments.split_at(self.invocation.global_options().len() + 1);
        let flag = |folder: PathBuf| [OsString::from("-plugin-dir"), folder.into()].join("=".as_ref());
        launch.arguments = through_init.iter().cloned().chain(folders.into_iter().map(flag)).collect();
        launch.forward(rest.to_vec());
    }

    /// Lets Terraform fetch a provider that iacup could not. A failed check is always an error: Terraform's own
    /// installer checks less, and would take the package.
    fn leave_to_engine(&self, address: &ProviderAddress, error: Error, is_needed: bool) -> Result<()> {
        if error.is_unavailable() && !(self.registry_forbidden && is_needed) {
            self.services.terminal.detail(format!("leaving {address} to {}: {}", self.engine.tool, error.summary()));
            return Ok(());
        }
        Err(error)
    }
}
