//! Runs the engine with a private CLI configuration, so that it says which providers it needs and iacup supplies them.

mod registry;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fs;
use std::path::Path;
use std::sync::Mutex;

use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::launch::Launch;
use iacup_shims::model::{ProviderAddress, default_registry};
use iacup_shims::project::RequiredProviders;
use iacup_shims::settings::Settings;
use registry::Registry;
pub use registry::Requests;

use super::call::EngineCall;
use crate::net::Loopback;
use crate::ops::Services;
use crate::plan::providers_in_state;
use crate::sources::{ConfigChanges, HostServices, RegistryRelay};
use crate::sys::files::TemporaryFolder;
use crate::sys::{Delay, child};

/// The folder for a configuration that has the user's tokens and the server's secret path. An image may have no folder
/// for temporary files, and it is then made in `fallback`.
pub fn private_folder(settings: &Settings, fallback: &Path) -> Result<TemporaryFolder> {
    let above = Some(std::env::temp_dir()).filter(|dir| tempfile::tempfile_in(dir).is_ok());
    TemporaryFolder::create_in(&above.map_or(fallback.to_owned(), |dir| settings.cwd.join(dir)))
}

pub struct OnDemand<'a> {
    pub call: &'a EngineCall<'a>,
    pub folder: TemporaryFolder,
    /// Its `hosts` are those to stand in for, with their other services.
    pub changes: ConfigChanges,
    pub installs: bool,
}

impl OnDemand<'_> {
    /// Runs the engine, calls `finish`, and exits as the engine did. Returns only if it could not be started, or `finish` fails.
    pub fn run(
        mut self,
        mut launch: Launch,
        delay: &Delay,
        finish: impl FnOnce(bool, &Requests) -> Result<()>,
    ) -> Result<Infallible> {
        let Services {
            settings,
            sources,
            terminal,
            ..
        } = self.call.services;
        // A sandbox may have no loopback interface. The engine then does without.
        let server = (!self.changes.hosts.is_empty())
            .then(Loopback::bind)
            .and_then(Result::ok);
        let hosts = std::mem::take(&mut self.changes.hosts).into_iter();
        let served = hosts.filter_map(|(host, services)| {
            let url = server.as_ref()?.url(&format!("{host}/"));
            Some((host, RegistryRelay::redirect(services, url)))
        });
        self.changes.hosts = served.collect();
        if !self.installs && server.is_none() {
            return Err(
                Error::new("cannot listen on 127.0.0.1, to serve providers from there")
                    .help("bring up the loopback interface"),
            );
        }
        let file = self.folder.path().join("cli.tfrc");
        fs::write(
            &file,
            sources
                .cli_config(&self.call.engine.tool)?
                .render_with(&self.changes),
        )
        .cannot("write", &file)?;
        launch.set("TF_CLI_CONFIG_FILE", file);
        launch.variables.extend(
            self.changes
                .without_plugin_cache
                .then(|| ("TF_PLUGIN_CACHE_DIR".into(), None)),
        );

        let registry = Registry {
            call: self.call,
            installs: self.installs,
            log: Mutex::default(),
        };
        // It exits without waiting for the server, whose download an interrupted engine no longer wants.
        let work = || {
            let ended = child::run(&mut launch.command(), settings.executable.as_deref(), delay);
            let (status, requests) = (
                ended.map_err(|cause| launch.cannot_start(&cause))?.status,
                registry.log(),
            );
            if !status.success() {
                requests
                    .errors
                    .iter()
                    .for_each(|error| terminal.error_once(error));
            }
            finish(status.success(), &requests)?;
            drop(self.folder);
            child::exit_as(status)
        };
        let Some(server) = &server else { return work() };
        let failed =
            |cause| Error::new(format!("cannot serve providers: {cause}")).help("try again");
        server
            .serve_during(|path| registry.answer(path), work)
            .map_err(failed)?
    }
}

/// The hosts of all the providers that the root is known to use, and the engine's own registry.
pub fn hosts_of(call: &EngineCall<'_>, required: &RequiredProviders) -> BTreeSet<String> {
    let locked = call
        .root
        .terraform_lock()
        .ok()
        .flatten()
        .into_iter()
        .flat_map(|lock| lock.entries.keys());
    let in_state = providers_in_state(&call.root, &call.services.settings.env);
    let known = required
        .providers
        .keys()
        .chain(locked)
        .chain(&in_state)
        .map(ProviderAddress::host);
    known
        .chain([default_registry(&call.engine.tool)])
        .map(str::to_owned)
        .collect()
}

/// `providers lock` and `providers mirror`, which ignore installation methods and always ask the registries.
pub fn run_providers_command(call: &EngineCall<'_>, launch: Launch) -> Result<Infallible> {
    let hosts = hosts_of(call, &call.read_configuration(false))
        .into_iter()
        .map(|host| (host, HostServices::new()));
    let changes = ConfigChanges {
        hosts: hosts.collect(),
        registry_forbidden: true,
        ..ConfigChanges::default()
    };
    let on_demand = OnDemand {
        call,
        folder: private_folder(&call.services.settings, &call.root.path)?,
        changes,
        installs: false,
    };
    on_demand.run(launch, &Delay::begin(), |_, _| Ok(()))
}
