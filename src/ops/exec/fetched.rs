//! Holds to the policy what the engine fetches for itself in `init` or `get`. What its own files name is refused before
//! it starts. The rest is checked once it has ended, and a breach is removed so that `plan` cannot run it.

use std::convert::Infallible;
use std::path::Path;

use iacup_shims::base::{Error, IoContext, Limit, Original, Result, real_path, shown};
use iacup_shims::launch::Launch;
use iacup_shims::model::{ProviderAddress, Request, Version};
use iacup_shims::project::{
    FetchedModule, ModuleFiles, ProjectReader, RequiredProviders, ServedModules, TERRAFORM_LOCK,
    TerraformLock, fetched_modules, is_local_source, unit_hash_in,
};
use iacup_shims::resolve::{Dependency, possible_units};

use super::call::EngineCall;
use crate::fetch::{check_module, used_at};
use crate::plan::{breaches_in_code, check_unit, refusal_by_age, refusal_of_module_by_age};
use crate::sources::{ModuleOrigin, RemoteModule};
use crate::store::contents::hash_folder;
use crate::sys::{Delay, child, files};

/// The root as it was before the engine ran.
pub struct FetchCheck<'a> {
    call: &'a EngineCall<'a>,
    modules: Vec<FetchedModule>,
    /// `None` for `get`, which fetches no provider.
    lock: Option<Original>,
    /// What that lock names is in use, and so is not held back.
    locked: Option<&'a TerraformLock>,
}

impl<'a> FetchCheck<'a> {
    /// `None` where the policy has no say.
    pub fn begin(call: &'a EngineCall<'a>) -> Result<Option<Self>> {
        let (
            EngineCall {
                root,
                engine,
                invocation,
                ..
            },
            settings,
        ) = (call, &call.services.settings);
        let (policy, is_init) = (&root.policy, invocation.is_engine_command(&["init"]));
        if !policy.limits_init() {
            return Ok(None);
        }
        if unit_hash_in(&root.path).is_some() {
            let units = possible_units(
                &ProjectReader::new(settings, root.target),
                &root.path,
                &engine.tool,
            )?;
            if let Some([unit]) = units.as_deref() {
                check_unit(&root.files, policy, unit, &engine.tool, &settings.env)?;
            }
        }
        let copied = call
            .flags()
            .copied_module
            .and_then(|source| RemoteModule::key_of_any(&source, &engine.tool));
        copied.map_or(Ok(()), |key| {
            check_module(policy, &key, None, &"given with -from-module")
        })?;
        // The engine reports code that cannot be read.
        let own = ModuleFiles::in_dir(&root.files, &root.path, &engine.tool).and_then(|module| {
            RequiredProviders::without_remote_modules(&root.files, &module, &engine.tool, true)
        });
        let breaches = breaches_in_code(policy, &own.unwrap_or_default(), &engine.tool, &root.path);
        fail_with(call, breaches)?;
        let lock = is_init
            .then(|| Original::read(&root.path.join(TERRAFORM_LOCK), Limit::LOCK))
            .transpose()?;
        let locked = call.lock_file();
        Ok(Some(Self {
            call,
            modules: fetched_modules(&root.data_dir),
            lock,
            locked,
        }))
    }

    /// Runs the engine where nothing else is left to do after it. Returns only an error.
    pub fn run(check: Option<&Self>, launch: &Launch) -> Result<Infallible> {
        let Some(check) = check else {
            return Err(child::become_tool(launch));
        };
        let (iacup, delay) = (
            check.call.services.settings.executable.as_deref(),
            Delay::begin(),
        );
        let ended = child::run(&mut launch.command(), iacup, &delay)
            .map_err(|cause| launch.cannot_start(&cause))?;
        check.finish()?;
        child::exit_as(ended.status)
    }

    pub fn finish(&self) -> Result<()> {
        let (root, links) = (&self.call.root, self.call.links());
        let required = self.call.read_configuration(true);
        let fetched = fetched_modules(&root.data_dir);
        let mut breaches = Vec::from_iter(
            fetched
                .iter()
                .filter_map(|it| self.check_module(it, &required).err()),
        );
        // The engine links what it takes from a folder, and then only the link is removed.
        let remove = |path: &Path| {
            links
                .check_inside(path.parent().unwrap_or(path))
                .and_then(|()| files::remove(path))
        };
        if !breaches.is_empty() {
            remove(&root.data_dir.join("modules"))?;
        }
        let Some(original) = &self.lock else {
            return fail_with(self.call, breaches);
        };
        // The engine has refused a lock file that iacup cannot read, or else it is of a kind that cannot be checked.
        let lock = if self.call.engine.has_lock_file() {
            TerraformLock::read(&root.files, &root.path)?
        } else {
            None
        };
        for (address, entry) in lock.iter().flat_map(|lock| &lock.entries) {
            let in_use = self
                .locked
                .and_then(|before| before.entries.get(address))
                .map(|it| it.version.clone());
            let dependency = Dependency {
                in_use,
                ..self.call.unlocked(address, required.providers.get(address))
            };
            let place = links.place_of(
                &dependency
                    .name
                    .package(&entry.version, self.call.engine.platform),
            );
            if let Some(Err(error)) = place
                .exists()
                .then(|| self.check_provider(address, &dependency, &entry.version, &place))
            {
                remove(&place)?;
                breaches.push(error);
            }
        }
        let path = root.path.join(TERRAFORM_LOCK);
        if !breaches.is_empty() && original.check_unchanged(&path).is_err() {
            original.bytes().map_or_else(
                || files::remove(&path),
                |bytes| files::replace(&path, bytes),
            )?;
        }
        fail_with(self.call, breaches)
            .map_err(|error| error.note(format!("it was removed from {}", shown(&root.data_dir))))
    }

    fn check_module(&self, fetched: &FetchedModule, required: &RequiredProviders) -> Result<()> {
        let EngineCall {
            root,
            engine,
            services,
            ..
        } = self.call;
        let key_of = |source: &String| {
            RemoteModule::key_of_any(source, &engine.tool).filter(|_| !is_local_source(source))
        };
        let Some(key) = key_of(&fetched.source) else {
            return Ok(());
        };
        let is_its_call = |source: &Option<String>| {
            source
                .as_ref()
                .is_none_or(|source| key_of(source).is_some_and(|other| other == key))
        };
        let calls = Vec::from_iter(
            required
                .remote_calls
                .iter()
                .filter(|call| is_its_call(&call.source)),
        );
        let is_as_before = self.modules.contains(fetched);
        // The engine keeps its record of a call that has been deleted.
        if calls.is_empty() && required.is_complete() && is_as_before {
            return Ok(());
        }
        let place = calls.first().map_or_else(
            || format!("used as module.{}", fetched.key),
            |call| used_at(&call.location),
        );
        check_module(&root.policy, &key, fetched.version.as_deref(), &place)?;

        let Some(version) = fetched
            .version
            .as_ref()
            .and_then(|version| version.parse::<Version>().ok())
        else {
            return Ok(());
        };
        let is_locked = || {
            ServedModules::read(&root.data_dir).is_some_and(|it| {
                it.0.get(&fetched.key)
                    .is_some_and(|(_, hash)| hash.is_some())
            })
        };
        if is_as_before
            || calls
                .iter()
                .any(|call| call.exact_version().as_ref() == Some(&version))
            || is_locked()
        {
            return Ok(());
        }
        let module = RemoteModule::of_module(&fetched.source, None, &engine.tool)?;
        if let ModuleOrigin::Registry(_) = module.origin
            && let Some(refusal) =
                refusal_of_module_by_age(&services.sources, &module, &root.policy, &version)?
        {
            let help = "`iacup lock --full` chooses the newest that is old enough; or give it an exact `version`";
            return Err(refusal.note(place).help(help));
        }
        Ok(())
    }

    /// `dependency` is what the modules ask for, and `place` is where the engine has put `version`.
    fn check_provider(
        &self,
        address: &ProviderAddress,
        dependency: &Dependency,
        version: &Version,
        place: &Path,
    ) -> Result<()> {
        let EngineCall {
            root,
            engine,
            services,
            ..
        } = self.call;
        dependency.check_policy(Some(version))?;
        if dependency.requires_signature(version) {
            let origin = dependency.pin.origin.clone();
            let exact = Dependency::provider(
                address,
                Request::Exact(version.clone()),
                origin,
                engine,
                &root.policy,
            );
            let signed = self.call.fetch(&exact, version)?;
            if real_path(place) != real_path(&signed.folder())
                && hash_folder(place).cannot("read", place)? != signed.receipt()?.tree
            {
                return Err(Error::untrusted(format!("{} is not the signed {}", shown(place), signed.package))
                    .help("the policy requires a signature; take it from its registry, or from a mirror of that"));
            }
        }
        if dependency.pin.request.exact().is_some() || services.sources.is_in_own_folder(dependency)
        {
            return Ok(());
        }
        match refusal_by_age(&services.sources, dependency, version)? {
            Some(refusal) => {
                Err(refusal
                    .help("`iacup lock` chooses the newest that is old enough; run that first"))
            }
            None => Ok(()),
        }
    }
}

/// Shows all but the last of `breaches`, and returns that.
fn fail_with(call: &EngineCall<'_>, mut breaches: Vec<Error>) -> Result<()> {
    let last = breaches.pop();
    breaches
        .iter()
        .for_each(|error| call.services.terminal.error_once(error));
    last.map_or(Ok(()), Err)
}
