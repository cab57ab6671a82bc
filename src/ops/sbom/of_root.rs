//! What one root uses, by its own files and its locks alone, so that every machine finds the same.

use std::collections::BTreeMap;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{ModuleKey, Platform, Version};
use iacup_shims::project::{IacupLock, LockedProvider, ProjectReader};
use iacup_shims::resolve::{Dependency, Engine, LockedHashes, fixed_version};
use iacup_shims::settings::Policy;

use super::component::Component;
use crate::plan::{Gap, GapKind, Kustomization, Root, UsedModule};
use crate::sources::{RemoteModule, Sources};

pub struct RootContents<'a> {
    sources: &'a Sources,
    root: &'a Root,
    /// From `--platform`. With none, every build in the locks counts.
    machines: Vec<Platform>,
    pub components: Vec<Component>,
    pub gaps: Vec<Gap>,
}

/// What the policy forbids is listed all the same.
fn version_of(dependency: &Dependency) -> Result<Option<Version>> {
    fixed_version(&Dependency {
        policy: Policy::default(),
        default: None,
        ..dependency.clone()
    })
}

impl<'a> RootContents<'a> {
    pub fn read(
        sources: &'a Sources,
        reader: &ProjectReader<'_>,
        root: &'a Root,
        given: &[Platform],
    ) -> Result<Self> {
        let mut machines = root.only_for.map_or(given.to_vec(), |only| vec![only]);
        if let Some(own) = root.platforms.clone()?.filter(|_| !machines.is_empty()) {
            machines.retain(|machine| own.contains(machine));
            if machines.is_empty() {
                return Ok(Self {
                    sources,
                    root,
                    machines,
                    components: Vec::new(),
                    gaps: Vec::new(),
                });
            }
        }
        let mut found = Self {
            sources,
            root,
            machines,
            components: Vec::new(),
            gaps: Vec::new(),
        };
        for dependency in root
            .tools_and_rulesets()
            .filter(|dependency| !dependency.pin.request.is_system())
        {
            found.add_entry(dependency, dependency)?;
        }
        let version = root
            .engine_dependency()
            .map(version_of)
            .transpose()?
            .flatten();
        let (engine, lock) = (
            Engine {
                version,
                ..root.any_engine(root.target)
            },
            reader.lock(&root.path)?,
        );
        for provider in root.providers(&engine)? {
            let runs_it = root.engine_dependency().unwrap_or(&provider);
            match provider.lock {
                LockedHashes::Terraform(..) => {
                    found.add_provider(&provider, runs_it, lock.as_deref())?
                }
                _ => found.add_entry(&provider, runs_it)?,
            }
        }
        // Code that cannot be read is a gap of its own.
        for provider in root
            .unlocked_providers(&engine, &sources.settings.env)
            .unwrap_or_default()
        {
            found.add_unlocked(&provider, version_of(&provider)?, "");
        }
        found.add_modules();
        Ok(found)
    }

    /// The builds among `locked` that the machines run. A provider's is that of the engine, which is `runs_it`.
    fn builds<T: Copy>(
        &mut self,
        dependency: &Dependency,
        runs_it: &Dependency,
        locked: &BTreeMap<Platform, T>,
    ) -> Result<Vec<(Platform, T)>> {
        if self.machines.is_empty() {
            return Ok(locked.iter().map(|(build, hash)| (*build, *hash)).collect());
        }
        let mut builds = Vec::new();
        for machine in self.machines.clone() {
            let build = if runs_it.is_provider() {
                machine
            } else {
                runs_it.likely_build(machine)
            };
            match locked.get(&build) {
                Some(hash) => builds.push((build, *hash)),
                None => self.add_unlocked(
                    dependency,
                    version_of(dependency)?,
                    &format!(" for {build}"),
                ),
            }
        }
        Ok(builds)
    }

    /// One that has an entry of its own in `iacup.lock`.
    fn add_entry(&mut self, dependency: &Dependency, runs_it: &Dependency) -> Result<()> {
        let version = version_of(dependency)?;
        let Some(entry) = dependency
            .locked()
            .filter(|entry| Some(&entry.version) == version.as_ref())
        else {
            self.add_unlocked(dependency, version, "");
            return Ok(());
        };
        for (build, hash) in self.builds(dependency, runs_it, &entry.hashes)? {
            let package = dependency.name.package(&entry.version, build);
            self.components.push(Component::of_build(
                self.sources,
                &package,
                (hash, None),
                entry.verification.as_ref(),
            ));
        }
        Ok(())
    }

    /// One from `.terraform.lock.hcl`, which does not say which hash is of which build.
    fn add_provider(
        &mut self,
        provider: &Dependency,
        runs_it: &Dependency,
        lock: Option<&IacupLock>,
    ) -> Result<()> {
        let version = version_of(provider)?;
        let release = provider.name.as_provider().cloned().zip(version.clone());
        let locked =
            release.and_then(|release| lock?.full.as_ref()?.providers.get_key_value(&release));
        let Some((
            (_, version),
            LockedProvider {
                verification,
                hashes,
            },
        )) = locked
        else {
            self.add_unlocked(provider, version, "");
            return Ok(());
        };
        for (build, (archive, tree)) in self.builds(provider, runs_it, hashes)? {
            let package = provider.name.package(version, build);
            self.components.push(Component::of_build(
                self.sources,
                &package,
                (archive, Some(tree)),
                verification.as_ref(),
            ));
        }
        Ok(())
    }

    fn add_unlocked(
        &mut self,
        Dependency { name, .. }: &Dependency,
        version: Option<Version>,
        for_what: &str,
    ) {
        let problem = match &version {
            Some(version) => format!("iacup.lock has no hash of {name} {version}{for_what}"),
            None => format!("no lock has a version of {name}"),
        };
        let error = Error::new(problem)
            .help("run `iacup lock --recursive --full`, for all the team's platforms");
        self.gaps
            .push(Gap::new(GapKind::NotLocked, &self.root.path, error));
        self.components
            .push(Component::of_release(name, version.as_ref()));
    }

    /// Those that are not locked are gaps already.
    fn add_modules(&mut self) {
        let (root, env) = (self.root, &self.sources.settings.env);
        let unlocked =
            |key: &ModuleKey| Component::of_unlocked_module(&key.address, key.reference());
        let Ok(Some(found)) = root.modules(env) else {
            let own = root.own_code(env).map(|own| own.uses.clone());
            let uses = own.unwrap_or_else(|_| Kustomization::read(&root.files, &root.path).bases);
            return self
                .components
                .extend(uses.iter().map(|used| unlocked(&used.key)));
        };
        for UsedModule { used, locked } in &found.modules {
            let Some((entry, _)) = locked else {
                self.components.push(unlocked(&used.key));
                continue;
            };
            let own = match (&entry.version, &entry.commit) {
                (Some(_), _) => used.key.address.clone(),
                (None, Some(_)) if used.key.reference().is_some() => {
                    format!("git::https://{}", used.key.address)
                }
                _ => format!("https://{}", used.key.address),
            };
            // The lock has only its address, so the scheme of one that another module calls is taken to be HTTPS.
            let own = used
                .remote
                .as_ref()
                .map_or(own, RemoteModule::public_source);
            let component = Component::of_module(
                &entry.release(&used.key),
                entry.commit.as_ref().map(ToString::to_string),
            );
            let sources = [own]
                .into_iter()
                .filter(|_| !used.key.address.starts_with("file://"))
                .chain(entry.repository.clone());
            self.components
                .push(sources.fold(component, |component, source| {
                    component.with_source(&source)
                }));
        }
    }
}
