//! Which providers iacup is sure that `init` will install, and in which versions. It installs those in the store
//! beforehand, and leaves every other to the engine's own installer.

use std::collections::BTreeSet;

use iacup_shims::base::{Error, Result, shown};
use iacup_shims::model::{
    Hashes, Installed, Package, ProviderAddress, Receipt, Tool, Version, default_registry,
};
use iacup_shims::project::{
    RequiredProvider, RequiredProviders, TERRAFORM_LOCK, TerraformLock, TerraformLockEntry,
};
use iacup_shims::resolve::{Dependency, LockedHashes};

use super::{EngineCall, Flags};
use crate::fetch::{WantedPackage, find_artifact_to_install};
use crate::ops::Services;
use crate::plan::{Prefer, choose_version};
use crate::sources::{CliConfig, HostServices, InstallationMethod};
use crate::store::Artifact;
use crate::sys::concurrent;

#[derive(Default)]
pub struct Supply {
    pub packages: Vec<Supplied>,
    /// The lock file as the engine would leave it, if that differs from the one there.
    pub lock: Option<TerraformLock>,
    /// The providers that are left to the engine, with what went wrong if anything did.
    pub left: Vec<(ProviderAddress, Option<Error>)>,
    /// What the user should hear even if `init` succeeds.
    pub warnings: Vec<Error>,
}

pub struct Supplied {
    pub installed: Installed,
    /// It is needed and locked with its `h1:`, so it can be linked where the engine would install it. Otherwise the engine
    /// takes it from a folder, if it wants it.
    pub is_linked: bool,
}

enum Decision {
    /// With its lock entry, unless the engine is to write that.
    Supply(Installed, Option<Box<TerraformLockEntry>>),
    Leave,
    LeaveAndWarn(Error),
}

struct Planner<'a> {
    call: &'a EngineCall<'a>,
    flags: &'a Flags,
    config: &'a CliConfig,
    required: &'a RequiredProviders,
    lock: &'a TerraformLock,
    /// Offline, with no mirror, the engine's installer has nothing that the store lacks.
    can_leave: bool,
}

pub fn plan(
    call: &EngineCall<'_>,
    flags: &Flags,
    config: &CliConfig,
    required: &RequiredProviders,
) -> Result<Supply> {
    let mut lock = TerraformLock::empty(&call.engine.tool);
    match call.root.terraform_lock() {
        Ok(None) => {}
        Ok(Some(found)) if found.misspelt.is_empty() => lock.entries.clone_from(&found.entries),
        // The engine refuses the file, and says why.
        _ => return Ok(Supply::default()),
    }
    let planner = Planner {
        call,
        flags,
        config,
        required,
        lock: &lock,
        can_leave: !call.services.network.has_no_source(),
    };
    let addresses = Vec::from_iter(
        required
            .providers
            .keys()
            .chain(lock.entries.keys())
            .collect::<BTreeSet<_>>(),
    );
    let decisions = concurrent::map_fetching(&addresses, |address| planner.decide(address));

    let (mut supply, mut changed) = (Supply::default(), lock.clone());
    for (address, decision) in addresses.into_iter().zip(decisions) {
        let is_needed = required.providers.contains_key(address) && !config.is_overridden(address);
        match decision {
            Ok(Decision::Supply(installed, entry)) => {
                let is_linked = entry.is_some()
                    && (is_needed || !required.is_complete())
                    && !config.is_overridden(address);
                changed
                    .entries
                    .extend(entry.map(|entry| (address.clone(), *entry)));
                supply.packages.push(Supplied {
                    installed,
                    is_linked,
                });
            }
            Ok(Decision::Leave) => supply.left.push((address.clone(), None)),
            Ok(Decision::LeaveAndWarn(warning)) => {
                supply.left.push((address.clone(), None));
                supply.warnings.push(warning);
            }
            // A failed check is never left to the engine, whose installer checks less and would take the package.
            Err(error) if !error.is_unavailable() || (is_needed && !planner.can_leave) => {
                return Err(error);
            }
            Err(error) => supply.left.push((address.clone(), Some(error))),
        }
    }
    // The engine does not write the file for the sake of `constraints` alone.
    let pins = |lock: &TerraformLock| {
        Vec::from_iter(
            lock.entries
                .values()
                .map(|entry| (entry.version.clone(), entry.hashes.clone())),
        )
    };
    supply.lock = (pins(&changed) != pins(&lock)).then_some(changed);
    Ok(supply)
}

impl Planner<'_> {
    fn decide(&self, address: &ProviderAddress) -> Result<Decision> {
        let EngineCall {
            services:
                Services {
                    settings,
                    sources,
                    network,
                    ..
                },
            root,
            engine,
            ..
        } = self.call;
        let Some(dependency) = self
            .dependency(address)
            .filter(|dependency| self.is_ours(address, dependency))
        else {
            return Ok(Decision::Leave);
        };
        // The engine drops it from the lock file.
        if self.is_unwanted(address)
            && dependency
                .check_policy(dependency.pin.request.exact())
                .is_err()
        {
            return Ok(Decision::Leave);
        }
        let version = match dependency.lock {
            LockedHashes::Terraform(..) => {
                choose_version(sources, &dependency, Prefer::Published(root.target))?
            }
            _ => choose_version(sources, &dependency, Prefer::Listed(root.target))?,
        };
        let kept = self
            .lock
            .entries
            .get(address)
            .filter(|entry| entry.version == version);
        let dependency = kept
            .and_then(|_| self.call.locked_provider(address, engine))
            .unwrap_or(dependency);
        let is_stored = dependency
            .installed(&settings.home, &version, root.target)?
            .is_some();
        if !is_stored && (self.is_unwanted(address) || self.config.is_overridden(address)) {
            return Ok(Decision::Leave);
        }
        // What is locked and in the store is not looked up, so that it needs no network.
        let looks_up = self.can_leave && !(kept.is_some() && is_stored);
        let artifact = match looks_up
            .then(|| self.look_up(address, &dependency, &version))
            .transpose()
        {
            Ok(Some((_, false))) => return Ok(Decision::Leave),
            // An image may have packages that its mirror lacks.
            Err(error) if error.is_unavailable() && is_stored && network.has_mirror() => None,
            found => found?.map(|(artifact, _)| artifact),
        };
        if self.can_leave && self.is_set("OPENTOFU_ENFORCE_GPG_EXPIRATION") {
            return Ok(Decision::Leave);
        }
        let installed = self.call.fetch(&dependency, &version)?;
        let mut receipt = installed.receipt()?;
        if let Some(objection) = self.objection(address, &dependency, &installed, &receipt) {
            return if self.can_leave {
                Ok(Decision::LeaveAndWarn(objection))
            } else {
                Err(objection)
            };
        }
        let is_direct = matches!(
            self.config
                .methods_for(address)
                .iter()
                .find(|it| !it.is_folder()),
            Some(InstallationMethod::Direct)
        );
        let mut is_from_registry = is_direct || network.has_mirror();
        if let Some(artifact) = artifact {
            // The release has been published again since it was stored.
            if !artifact
                .expected
                .is_met_by(receipt.sha256, Some(receipt.tree))
            {
                return Ok(Decision::Leave);
            }
            is_from_registry = !artifact.documents.is_empty() || network.has_mirror();
            receipt.listed = artifact.listed;
        }
        Ok(match kept {
            // From a network mirror Terraform records one hash, as it does from a folder. OpenTofu may record more.
            None if !is_from_registry && self.can_leave && engine.tool == Tool::TOFU => {
                Decision::Leave
            }
            None if !is_from_registry && self.can_leave => Decision::Supply(installed, None),
            _ => {
                receipt.listed.retain(|_| is_from_registry);
                let entry = self.entry(address, kept, &installed.package, &receipt);
                Decision::Supply(installed, Some(Box::new(entry)))
            }
        })
    }

    /// Where a build is, and whether the engine would make of it what iacup does.
    fn look_up(
        &self,
        address: &ProviderAddress,
        dependency: &Dependency,
        version: &Version,
    ) -> Result<(Artifact, bool)> {
        let EngineCall {
            services,
            root,
            engine,
            ..
        } = self.call;
        let sources = &services.sources;
        let wanted = WantedPackage::new(dependency, version.clone(), root.target);
        let artifact = find_artifact_to_install(sources, &wanted)?;
        let is_ordinary = artifact.documents.is_empty()
            || sources.relay(engine).is_ordinary(address, &artifact)?;
        Ok((artifact, is_ordinary))
    }

    /// What the engine will ask for, if that is certain.
    fn dependency(&self, address: &ProviderAddress) -> Option<Dependency> {
        let (EngineCall { root, engine, .. }, required) =
            (self.call, self.required.providers.get(address));
        // OpenTofu moves Terraform's providers to its own registry, and keeps their versions.
        let is_tofu = engine.tool == Tool::TOFU;
        if is_tofu
            && required.is_none()
            && address.host() == default_registry(&Tool::TERRAFORM)
            && address.namespace() == "hashicorp"
        {
            return None;
        }
        if let Some(entry) = self
            .lock
            .entries
            .get(address)
            .filter(|_| !self.flags.upgrade)
        {
            // A locked version that the module no longer allows is an error for the engine to report.
            let fits =
                required.is_none_or(|required| required.combined().holds_for(&entry.version));
            return self.call.locked_provider(address, engine).filter(|_| fits);
        }
        // The engine neither installs nor locks a provider that is being debugged.
        let is_debugging = self
            .call
            .services
            .settings
            .env
            .get("TF_REATTACH_PROVIDERS")
            .is_some();
        if self.flags.readonly
            || !self.required.is_complete()
            || is_debugging
            || self.config.is_overridden(address)
        {
            return None;
        }
        let moves = is_tofu
            && address
                .in_other_registry()
                .is_some_and(|other| self.lock.entries.contains_key(&other));
        match moves && !self.flags.upgrade {
            true => root
                .unlocked_provider(address, required?, engine)
                .ok()
                .filter(|_| self.call.registry_forbidden),
            false => Some(self.call.unlocked(address, Some(required?))),
        }
    }

    /// Whether the user's CLI configuration lets the engine take it from where iacup would.
    fn is_ours(&self, address: &ProviderAddress, dependency: &Dependency) -> bool {
        // `terragrunt --provider-cache` points the host at a server of its own, and must see each request.
        let mut urls = self
            .config
            .services(address.host())
            .into_iter()
            .flat_map(HostServices::into_values);
        let has_own_cache = urls.any(|url| {
            url.starts_with("http://127.0.0.1:") || url.starts_with("http://localhost:")
        });
        let is_fetched = !has_own_cache && !self.config.methods_for(address).is_empty();
        (is_fetched || self.call.registry_forbidden)
            && !self.call.services.sources.is_in_own_folder(dependency)
    }

    /// It is only locked, so the engine will drop it unless a local state needs it.
    fn is_unwanted(&self, address: &ProviderAddress) -> bool {
        self.required.is_complete()
            && !self.required.has_backend
            && !self.required.providers.contains_key(address)
    }

    fn is_set(&self, opentofu_variable: &str) -> bool {
        let value = self.call.services.settings.env.get(opentofu_variable);
        self.call.engine.tool == Tool::TOFU && value.is_some_and(|value| value == "true")
    }

    /// Why the engine would refuse this package, or leave a root that cannot use it.
    fn objection(
        &self,
        address: &ProviderAddress,
        dependency: &Dependency,
        installed: &Installed,
        receipt: &Receipt,
    ) -> Option<Error> {
        let (package, tool) = (&installed.package, &self.call.engine.tool);
        let is_keyless = receipt.provenance.signer.is_none()
            && address.host() == default_registry(&Tool::TOFU)
            && !receipt.listed.is_empty();
        if let Err(mismatch) = dependency.check_installed(installed) {
            Some(mismatch)
        } else if self.flags.readonly && !dependency.hashes(package).has_tree(receipt.tree) {
            let file = shown(&self.call.root.path.join(TERRAFORM_LOCK));
            Some(
                Error::new(format!(
                    "{file} has no h1: hash for {package}, and may not be changed"
                ))
                .help(format!(
                    "run `iacup lock --platform {}`, and commit the result",
                    package.platform
                )),
            )
        } else if receipt.is_incompatible
            || (is_keyless
                && (*tool != Tool::TOFU || self.is_set("OPENTOFU_ENFORCE_GPG_VALIDATION")))
        {
            Some(
                Error::new(format!(
                    "{tool} does not accept {package} from its registry"
                ))
                .note(if is_keyless {
                    "it is not signed"
                } else {
                    "its plugin protocol or its signature is of the wrong kind"
                })
                .help("use another version of it"),
            )
        } else {
            None
        }
    }

    /// The lock entry that the engine would be left with.
    fn entry(
        &self,
        address: &ProviderAddress,
        kept: Option<&TerraformLockEntry>,
        package: &Package,
        receipt: &Receipt,
    ) -> TerraformLockEntry {
        let new = || TerraformLockEntry {
            version: package.version.clone(),
            constraints: Default::default(),
            hashes: Hashes::default(),
        };
        let mut entry = kept.cloned().unwrap_or_else(new);
        // The engine changes nothing for a provider that is already installed and locked.
        let is_in_place = self.call.links().place_of(package).exists()
            || !self.can_leave
            || self.is_unwanted(address);
        if !(self.flags.readonly || (entry.hashes.has_tree(receipt.tree) && is_in_place)) {
            entry.hashes.add(receipt);
            let required = self
                .required
                .providers
                .get(address)
                .filter(|_| self.required.is_complete());
            entry.constraints = required.map_or(entry.constraints, RequiredProvider::combined);
        }
        entry
    }
}
