//! Holds to the policy what the engine fetches for itself in `init` or `get`.
//!
//! What the root's own files name is refused before the engine starts. The rest is checked once it
//! has ended, and a breach is removed so that `plan` cannot run it.

mod module;
mod provider;

use std::convert::Infallible;
use std::path::Path;

use iacup_shims::base::{Error, Limit, Original, Result, shown};
use iacup_shims::launch::Launch;
use iacup_shims::project::{
    FetchedModule, ModuleFiles, ProjectReader, RequiredProviders, TerraformLock, fetched_modules,
    unit_hash_in,
};
use iacup_shims::resolve::possible_units;

use super::call::EngineCall;
use super::modules::admit::{has_lock_notices, print_lock_notices};
use super::modules::engine::Manifest;
use super::tool::run_as_child;
use crate::fetch::check_module;
use crate::plan::{breaches_in_code, check_unit};
use crate::sources::RemoteModule;
use crate::sys::{Delay, child, files};

/// A root as it was before the engine ran, to be compared with what the engine leaves.
pub struct FetchCheck<'a> {
    call: &'a EngineCall<'a>,
    modules_before: Vec<FetchedModule>,
    /// The bytes of the lock file before `init`. `get` fetches no provider, and has `None`.
    lock_before: Option<Original>,
}

impl<'a> FetchCheck<'a> {
    /// Refuses what can be judged before the engine starts. Where the policy has no say, there is
    /// no check.
    pub fn begin(call: &'a EngineCall<'a>) -> Result<Option<Self>> {
        if !call.root.policy.limits_init() {
            return Ok(None);
        }
        check_terragrunt_unit(call)?;
        check_copied_module(call)?;
        check_own_code(call)?;

        let lock_before = if call.invocation.is_engine_command(&["init"]) {
            Some(Original::read(&call.lock_file_path(), Limit::LOCK)?)
        } else {
            None
        };
        // The root keeps the entries that it reads first, and these must be from before the engine
        // ran: what they name is in use, and so is not held back for its age.
        call.lock_file();

        Ok(Some(Self {
            call,
            modules_before: fetched_modules(&call.root.data_dir),
            lock_before,
        }))
    }

    /// Runs the engine where nothing is left to do after it but the check, and the notices about
    /// the lock. It returns only an error.
    pub fn run(call: &EngineCall<'_>, check: Option<&Self>, launch: &Launch) -> Result<Infallible> {
        let services = call.services;
        if check.is_none() && !has_lock_notices(services) {
            return Err(child::become_tool(launch));
        }

        let delay = Delay::begin();
        let status = run_as_child(&services.settings, launch, &delay)?;
        print_lock_notices(services, None);
        if let Some(check) = check {
            check.finish()?;
        }
        child::exit_as(status)
    }

    /// Checks what the engine has fetched. If anything breaches the policy, it is removed and the
    /// lock file is put back.
    pub fn finish(&self) -> Result<()> {
        let call = self.call;
        let required = call.read_fetched_configuration();
        let mut breaches = self.remove_forbidden_modules(&required)?;
        let Some(lock_before) = &self.lock_before else {
            return fail_with(call, breaches);
        };

        breaches.extend(self.remove_forbidden_providers(&required)?);
        if breaches.is_empty() {
            return Ok(());
        }
        restore_lock_file(&call.lock_file_path(), lock_before)?;

        let note = format!("it was removed from {}", shown(&call.root.data_dir));
        fail_with(call, breaches).map_err(|error| error.note(note))
    }

    /// Removes each module that the policy forbids, and returns the breaches.
    fn remove_forbidden_modules(&self, required: &RequiredProviders) -> Result<Vec<Error>> {
        let mut breaches = Vec::new();
        for fetched in fetched_modules(&self.call.root.data_dir) {
            if let Err(breach) = module::check(self.call, &fetched, required, &self.modules_before)
            {
                self.remove_module(&fetched)?;
                breaches.push(breach);
            }
        }
        Ok(breaches)
    }

    /// Without its record the engine does not load a module. Its files are removed too if they have
    /// just been fetched; an older folder may hold what the module or the user wrote.
    fn remove_module(&self, fetched: &FetchedModule) -> Result<()> {
        let modules_dir = self.call.root.data_dir.join("modules");
        let mut manifest = Manifest::read(&modules_dir);
        manifest.remove(&fetched.key);
        manifest.save(&modules_dir)?;

        let mut before = self.modules_before.iter();
        let is_new = before.all(|earlier| earlier.key != fetched.key);
        let dir = modules_dir.join(&fetched.key);
        if is_new && dir.parent() == Some(&modules_dir) && !fetched.key.starts_with('.') {
            self.remove(&dir)?;
        }
        Ok(())
    }

    /// Removes each provider that the policy forbids, and returns the breaches.
    fn remove_forbidden_providers(&self, required: &RequiredProviders) -> Result<Vec<Error>> {
        let call = self.call;
        let mut breaches = Vec::new();
        if !call.engine.has_lock_file() {
            return Ok(breaches);
        }
        // A lock file that iacup cannot read is an error: either the engine has refused it too, or
        // it is of a kind that cannot be checked.
        let Some(lock) = TerraformLock::read(&call.root.files, &call.root.path)? else {
            return Ok(breaches);
        };

        for (address, entry) in &lock.entries {
            let version = &entry.version;
            let dependency = call.unlocked(address, required.providers.get(address));
            let package = dependency.name.package(version, call.engine.platform);
            let place = call.links().place_of(&package);
            if !place.exists() {
                continue;
            }
            if let Err(breach) = provider::check(call, address, &dependency, version, &place) {
                self.remove(&place)?;
                breaches.push(breach);
            }
        }
        Ok(breaches)
    }

    /// The engine links what it takes from a folder, and then only the link is removed.
    fn remove(&self, path: &Path) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        self.call.links().check_inside(folder)?;
        files::remove(path)
    }
}

/// In terragrunt's cache, checks the unit that the engine works for, if only one can be meant.
fn check_terragrunt_unit(call: &EngineCall<'_>) -> Result<()> {
    let root = &call.root;
    if unit_hash_in(&root.path).is_none() {
        return Ok(());
    }
    let settings = &call.services.settings;
    let engine = &call.engine.tool;
    let reader = ProjectReader::new(settings, root.target);
    let units = possible_units(&reader, &root.path, engine)?;
    if let Some([unit]) = units.as_deref() {
        check_unit(&root.files, &root.policy, unit, engine, &settings.env)?;
    }
    Ok(())
}

fn check_copied_module(call: &EngineCall<'_>) -> Result<()> {
    if let Some(source) = call.flags().copied_module
        && let Some(key) = RemoteModule::key_of_any(&source, &call.engine.tool)
    {
        check_module(&call.root.policy, &key, None, &"given with -from-module")?;
    }
    Ok(())
}

/// Checks the providers and modules that the root and its local modules name.
fn check_own_code(call: &EngineCall<'_>) -> Result<()> {
    let root = &call.root;
    let engine = &call.engine.tool;
    // The engine reports code that cannot be read.
    let required = ModuleFiles::in_dir(&root.files, &root.path, engine)
        .and_then(|module| {
            RequiredProviders::without_remote_modules(&root.files, &module, engine, true)
        })
        .unwrap_or_default();
    let breaches = breaches_in_code(&root.policy, &required, engine, &root.path);
    fail_with(call, breaches)
}

fn restore_lock_file(path: &Path, before: &Original) -> Result<()> {
    if before.check_unchanged(path).is_ok() {
        return Ok(());
    }
    match before.bytes() {
        Some(bytes) => files::replace(path, bytes),
        None => files::remove(path),
    }
}

/// Shows all but the last of `breaches`, and returns the last as the error.
fn fail_with(call: &EngineCall<'_>, mut breaches: Vec<Error>) -> Result<()> {
    let Some(last) = breaches.pop() else {
        return Ok(());
    };
    for breach in &breaches {
        call.services.terminal.error_once(breach);
    }
    Err(last)
}
