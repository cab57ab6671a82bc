//! The providers that a root module needs, with those of every module that it calls.

mod module;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::module::terragrunt::is_unit;
use iacup_shims::module::{is_local_source, module_files};
use iacup_shims::pins::Origin;
use iacup_shims::provider::Address;
use iacup_shims::text::{Location, shown};
use iacup_shims::tool::Tool;
use iacup_shims::version::{Constraint, Version};
use iacup_shims::{Error, Result, real_path};
use module::{Call, Module};
use serde::Deserialize;

use super::constraint::ProviderConstraint;

/// Stops modules that call each other in a circle, or in an ever-widening tree.
const MOST_CALLS: usize = 10_000;

#[derive(Debug, Clone, Default)]
pub struct Required(pub Vec<(ProviderConstraint, Location)>);

impl Required {
    pub fn combined(&self) -> ProviderConstraint {
        ProviderConstraint::all_of(self.0.iter().map(|(constraint, _)| constraint))
    }

    pub fn origin(&self) -> Origin {
        self.0.first().map_or(Origin::Path, |(_, location)| Origin::Module(location.clone()))
    }

    /// Adds to `error` the constraints that `version` breaks, or with no version, all of them.
    pub fn explain(&self, error: Error, version: Option<&Version>) -> Error {
        let blocking =
            self.0.iter().filter(|(constraint, _)| version.is_none_or(|version| !constraint.holds_for(version)));
        blocking.fold(error, |error, (constraint, location)| error.note(format!("{location} requires {constraint}")))
    }
}

#[derive(Debug, Default)]
pub struct Configuration {
    pub providers: BTreeMap<Address, Required>,
    /// Why there may be more than was seen.
    pub gaps: Vec<String>,
    pub calls_remote_modules: bool,
}

/// An entry of Terraform's record of the modules that it has fetched.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Fetched {
    key: String,
    source: String,
    version: Option<String>,
    dir: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct FetchedModules {
    modules: Vec<Fetched>,
}

impl Configuration {
    /// Takes in another root's needs.
    pub fn add(&mut self, other: Self) {
        for (address, required) in other.providers {
            self.providers.entry(address).or_default().0.extend(required.0);
        }
        self.gaps.extend(other.gaps);
        self.calls_remote_modules |= other.calls_remote_modules;
    }

    /// Remote modules are read from `data_dir`, if they were fetched for the configuration as it is now, which
    /// `just_fetched` vouches for.
    pub fn read(root: &Path, engine: &Tool, data_dir: &Path, just_fetched: bool) -> Result<Self> {
        let record = fs::read(data_dir.join("modules").join("modules.json")).unwrap_or_default();
        let fetched = serde_json::from_slice::<FetchedModules>(&record).map_or(Vec::new(), |record| record.modules);
        let mut found = Self::default();
        if is_unit(root) && module_files(root, engine)?.is_empty() {
            found.gaps.push("terragrunt assembles its module elsewhere".to_owned());
        }
        let (mut pending, mut seen) = (vec![(String::new(), root.to_owned())], BTreeSet::new());
        let mut count = 0;
        while let Some((key, dir)) = pending.pop() {
            count += 1;
            if count > MOST_CALLS || key.matches('.').count() > 64 {
                return Err(Error::new(format!("the modules of {} call each other without end", shown(root)))
                    .help("break the circle"));
            }
            let mut module = Module::read(&dir, engine)?;
            if key.is_empty() {
                module.add_tests(root)?;
            }
            if seen.insert(dir.clone()) {
                module.add_providers_to(&mut found.providers, engine)?;
            }
            for (name, call) in module.calls {
                let key = if key.is_empty() { name } else { format!("{key}.{name}") };
                let folder = match call.source.as_deref() {
                    Some(source) if is_local_source(source) => Some(dir.join(source.replace('\\', "/"))),
                    _ => {
                        found.calls_remote_modules = true;
                        let current =
                            |fetched: &&Fetched| fetched.key == key && (just_fetched || fetched.is_for(&call));
                        fetched.iter().find(current).map(|fetched| root.join(&fetched.dir))
                    }
                };
                match folder.as_deref().and_then(real_path) {
                    Some(folder) => pending.push((key, folder)),
                    None => found.gaps.push(format!("the module at {} has not been fetched", call.location)),
                }
            }
        }
        Ok(found)
    }

    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty()
    }
}

impl Fetched {
    fn is_for(&self, call: &Call) -> bool {
        // Terraform records a source in its long form.
        let short = |source: &str| {
            ["git::", "https://", "ssh://", ".git"]
                .iter()
                .fold(source.to_owned(), |text, part| text.replace(part, ""))
                .replace(':', "/")
        };
        let version = self.version.as_ref().and_then(|version| version.parse::<Version>().ok());
        let fits = |wanted: &String| {
            wanted
                .parse::<Constraint>()
                .is_ok_and(|wanted| version.as_ref().is_some_and(|version| wanted.admits(version)))
        };
        call.source.as_ref().is_some_and(|source| short(&self.source).ends_with(&short(source)))
            && call.version.as_ref().is_none_or(fits)
    }
}
