//! Gets a root's providers ready before `init`, so that Terraform finds them and installs nothing.
//!
//! The outcome must be the one that plain Terraform would give. So whatever is in doubt is left to Terraform, unless
//! the run is sealed (by a mirror, offline or locked mode), when Terraform must be kept from the registry.

mod flags;
mod legacy;
pub mod links;
mod locked;
mod state;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use flags::Flags;
use iacup_shims::home::Installed;
use iacup_shims::launch::{Invocation, Launch, Plan};
use iacup_shims::pins::Search;
use iacup_shims::platform::Header;
use iacup_shims::resolve::Choice;
use iacup_shims::{Error, Result};
use links::Links;

use super::{Configuration, Engine, Want};
use crate::manager::Manager;
use crate::store::projects::Scope;

struct Init<'a> {
    manager: &'a Manager,
    invocation: &'a Invocation,
    engine: Engine,
    flags: Flags,
    data_dir: PathBuf,
    sealed: bool,
}

pub fn prepare(
    manager: &Manager,
    search: &Search<'_>,
    plan: &Plan,
    choice: &Choice,
    launch: &mut Launch,
) -> Result<()> {
    let (context, invocation) = (&manager.context, &plan.invocation);
    let (flags, data_dir) = (Flags::read(invocation, &context.env), invocation.data_dir(&context.env));
    if flags.help || !invocation.has_its_directory {
        return Ok(());
    }
    let sealed = manager.network.has_mirror() || context.config.offline || context.config.locked;
    let engine = engine_of(manager, invocation, choice);
    let init = Init { manager, invocation, engine, flags, data_dir, sealed };
    let links = Links::in_data_dir(&init.data_dir);
    if !plan.uses_provider_store(search)? || init.flags.brings_own_providers || init.engine.version.is_none() {
        // Terraform would unzip through a link, into the store.
        return links.clear();
    }
    manager.store.remember_project(&invocation.dir, Scope::Linked(&init.data_dir));
    let configuration = init.read_configuration(launch)?;
    if init.engine.is_legacy() {
        return legacy::prepare(&init, search, &configuration, &links, launch);
    }
    let served = locked::serve(&init, &configuration).inspect_err(|_| drop(links.clear()))?;
    if let Err(error) = links.offer(&served, true) {
        // Without links Terraform still works, by its own installer.
        return if sealed { Err(error) } else { links.clear() };
    }
    let cli_config = manager.cli_config(&init.engine.tool);
    if sealed {
        init.restrict_to([vec![links.mirror()], cli_config.folders()].concat(), launch);
    } else if !served.is_empty()
        && !cli_config.has_installation_block()
        && !cli_config.depends_on_directory()
        && !context.cwd.join("terraform.d").exists()
    {
        init.start_in(links.private_dir(), launch);
    }
    Ok(())
}

fn engine_of(manager: &Manager, invocation: &Invocation, choice: &Choice) -> Engine {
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
        Choice::Missing(_) | Choice::Unsettled => (None, None),
    };
    Engine { tool: invocation.tool.clone(), version, platform: platform.unwrap_or(manager.context.host) }
}

impl Init<'_> {
    fn root(&self) -> &Path {
        &self.invocation.dir
    }

    /// A mistake in the configuration is a gap, and Terraform's to report.
    fn read_configuration(&self, launch: &Launch) -> Result<Configuration> {
        let read = |just_fetched| {
            Configuration::read(self.root(), &self.engine.tool, &self.data_dir, just_fetched)
                .unwrap_or_else(|error| Configuration { gaps: vec![error.summary()], ..Configuration::default() })
        };
        let mut configuration = read(false);
        if self.flags.copies_a_module || (self.flags.upgrade && configuration.calls_remote_modules) {
            configuration.gaps.push("init is about to change the modules".to_owned());
        }
        let must_know = self.sealed || (self.engine.is_legacy() && !self.engine.is_before(13));
        if must_know && !configuration.is_complete() && configuration.calls_remote_modules && self.flags.gets_modules {
            // Remote modules can add providers. If this fails, so will init, and say why.
            let mut get = Command::new(&launch.program);
            get.arg("get")
                .args(self.flags.upgrade.then_some("-update"))
                .env_remove("TF_CLI_ARGS")
                .current_dir(self.root());
            if get
                .envs(self.absolute_variables())
                .stdin(Stdio::null())
                .output()
                .is_ok_and(|output| output.status.success())
            {
                configuration = read(true);
            }
        }
        Ok(configuration)
    }

    /// The variables that Terraform reads as paths before it changes directory.
    fn absolute_variables(&self) -> Vec<(&'static str, PathBuf)> {
        let context = &self.manager.context;
        let names =
            ["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG", "TF_PLUGIN_CACHE_DIR", "TF_LOG_PATH", "TF_TEMP_LOG_PATH"];
        names.into_iter().filter_map(|name| Some((name, context.cwd.join(context.env.get(name)?)))).collect()
    }

    /// Terraform takes `./terraform.d/plugins` for a mirror before it heeds `-chdir`, and asks the registry only for
    /// what is not there. That is how it gets some providers from the store and installs the others itself.
    fn start_in(&self, private_dir: PathBuf, launch: &mut Launch) {
        let options = self.invocation.global_options();
        let mut chdir = OsString::from("-chdir=");
        chdir.push(self.root());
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

    /// What to do about a provider that could not be had. A failed check is never passed over: Terraform's own
    /// installer checks less, and would take the package.
    fn give_up(&self, want: &Want, error: Error, is_needed: bool) -> Result<()> {
        if error.is_unavailable() && !(self.sealed && is_needed) {
            self.manager.terminal.detail(format!(
                "leaving {} to {}: {}",
                want.address,
                self.engine.tool,
                error.summary()
            ));
            return Ok(());
        }
        Err(error)
    }
}
