//! `init` for Terraform before 0.14, which has no lock file, so that `[providers]` decides.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::launch::Launch;
use iacup_shims::model::{Installed, Origin, ProviderAddress};
use iacup_shims::project::{RequiredProvider, RequiredProviders};
use iacup_shims::resolve::Dependency;

use crate::ops::exec::call::EngineCall;
use crate::plan::{Prefer, choose_version, providers_in_state};
use crate::sources::CliConfig;
use crate::sys::{concurrent, files};

/// Installs the providers that iacup supplies, links them where this Terraform will find them, and
/// adds the flags that send it there.
pub fn prepare(
    call: &EngineCall<'_>,
    config: &CliConfig,
    required: &RequiredProviders,
    launch: &mut Launch,
) -> Result<()> {
    let links = call.links();
    let needs = Needs { call, required };
    let mut providers = call.root.pinned_providers(&call.engine)?;
    let in_state = providers_in_state(&call.root, &call.services.settings.env);
    providers.retain(|pin| needs.may_include(pin, &in_state));
    if providers.is_empty() && !call.registry_forbidden {
        return links.clear();
    }

    // `-plugin-dir` is all or nothing. A flat folder also serves when Terraform must fetch some
    // providers itself.
    let unpinned = needs.unpinned(&providers, &in_state);
    let is_flat = call.engine.has_flat_plugin_folder();
    let is_all_pinned = unpinned.is_empty() && required.is_complete();
    let supplies_all = call.registry_forbidden || !is_flat || is_all_pinned;
    if supplies_all {
        for provider in unpinned {
            if !call.services.sources.is_in_own_folder(&provider) {
                providers.push(provider);
            }
        }
    }
    let outcomes = concurrent::map_fetching(&providers, |provider| needs.install(provider));
    let packages = outcomes.into_iter().collect::<Result<Vec<_>>>()?;

    if !is_flat {
        links.offer(&packages)?;
        let mut folders = vec![links.mirror()];
        folders.extend(config.folders());
        call.add_flags(launch, folders.into_iter().map(plugin_dir_flag));
    } else if supplies_all {
        link_side_by_side(call, &packages, &links.flat_folder())?;
        call.add_flags(launch, [plugin_dir_flag(links.flat_folder())]);
    } else {
        let platform = call.engine.platform.to_string();
        let terraforms_folder = call.root.data_dir.join("plugins").join(platform);
        link_side_by_side(call, &packages, &terraforms_folder)?;
    }
    Ok(())
}

/// What a root's modules require. An old Terraform may know a provider by its name alone, so the
/// engine decides which addresses are the same.
struct Needs<'a> {
    call: &'a EngineCall<'a>,
    required: &'a RequiredProviders,
}

impl Needs<'_> {
    fn is_same(&self, dependency: &Dependency, address: &ProviderAddress) -> bool {
        let provider = dependency.name.as_provider();
        provider.is_some_and(|provider| self.call.engine.is_same_provider(provider, address))
    }

    fn constraints_on(&self, dependency: &Dependency) -> Option<&RequiredProvider> {
        self.required
            .providers
            .iter()
            .find(|(address, _)| self.is_same(dependency, address))
            .map(|(_, required)| required)
    }

    /// Whether the modules or the state may need a pinned provider.
    fn may_include(&self, pin: &Dependency, in_state: &BTreeSet<ProviderAddress>) -> bool {
        let address = pin.name.as_provider();
        let is_in_state = address.is_some_and(|address| in_state.contains(address));
        self.constraints_on(pin).is_some() || !self.required.is_complete() || is_in_state
    }

    /// The providers that the modules or the state need, and that no pin names.
    fn unpinned(
        &self,
        pinned: &[Dependency],
        in_state: &BTreeSet<ProviderAddress>,
    ) -> Vec<Dependency> {
        let mut unpinned = Vec::new();
        for address in self.required.providers.keys().chain(in_state) {
            if pinned.iter().any(|pin| self.is_same(pin, address)) {
                continue;
            }
            let any_version = self.call.unlocked(address, None);
            let constraints = self.constraints_on(&any_version);
            unpinned.push(self.call.unlocked(address, constraints));
        }
        unpinned
    }

    fn install(&self, dependency: &Dependency) -> Result<Installed> {
        let services = self.call.services;
        let host = services.settings.host;
        let origin = &dependency.pin.origin;
        let prefer = match origin {
            Origin::File(_) => Prefer::Installed(Some(host)),
            _ => Prefer::Listed(host),
        };
        let version = choose_version(&services.sources, dependency, prefer)?;

        if let Some(required) = self.constraints_on(dependency)
            && !required.combined().holds_for(&version)
        {
            let name = &dependency.name;
            let problem = format!("{name} {version} is {origin}, but the module refuses it");
            let error = required.explain(Error::new(problem), Some(&version));
            return Err(error.help("change one of them"));
        }

        let installed = self.call.fetch(dependency, &version)?;
        dependency.check_installed(&installed)?;
        Ok(installed)
    }
}

/// Links the executable of each package into `folder`, as Terraform before 0.13 takes them.
fn link_side_by_side(call: &EngineCall<'_>, packages: &[Installed], folder: &Path) -> Result<()> {
    let links = call.links();
    links.check_inside(folder)?;
    links.check_inside(&links.flat_folder())?;
    fs::create_dir_all(links.flat_folder()).cannot("create", folder)?;

    let suffix = call.engine.platform.os.executable_suffix();
    let mut wanted = BTreeMap::new();
    for installed in packages {
        let package = &installed.package;
        let name = package.name.as_provider().map_or("", ProviderAddress::name);
        let program = format!("terraform-provider-{name}");
        let link = folder.join(format!("{program}_v{}{suffix}", package.version));

        // Of the versions that it finds, Terraform takes the newest.
        for any_version in files_starting_with(folder, &format!("{program}_v")) {
            if any_version != link {
                files::remove(&any_version)?;
            }
        }
        if let Some(executable) = files_starting_with(&installed.folder(), &program).min() {
            wanted.insert(link, executable);
        }
    }
    links.replace_with(wanted)
}

/// With this flag, Terraform takes providers from the folders that it names and from nowhere else.
fn plugin_dir_flag(folder: PathBuf) -> OsString {
    let mut flag = OsString::from("-plugin-dir=");
    flag.push(folder);
    flag
}

fn files_starting_with(folder: &Path, prefix: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
}
