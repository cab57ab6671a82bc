//! The providers that a root module needs, with those of every module that it calls.

mod module;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use module::{Call, Module};
use serde::Deserialize;

use super::module::is_local_source;
use super::{is_unit, module_files};
use crate::base::{Error, Location, Result, real_path, shown};
use crate::model::{Constraint, Origin, ProviderAddress, ProviderConstraint, Request, Tool, Version};

/// Stops modules that call each other in a circle, or in an ever-widening tree.
const MOST_CALLS: usize = 10_000;

/// Each constraint on one provider, and where it is written.
#[derive(Debug, Clone, Default)]
pub struct RequiredProvider(pub Vec<(ProviderConstraint, Location)>);

impl RequiredProvider {
    pub fn combined(&self) -> ProviderConstraint {
        ProviderConstraint::all_of(self.0.iter().map(|(constraint, _)| constraint))
    }

    pub fn origin(&self) -> Origin {
        self.0.first().map_or(Origin::Path, |(_, location)| Origin::Module(location.clone()))
    }

    /// What the modules together ask for.
    pub fn request(&self) -> Request {
        Request::Provider(self.combined())
    }

    /// Adds to `error` the constraints that `version` breaks, or with no version, all of them.
    pub fn explain(&self, error: Error, version: Option<&Version>) -> Error {
        let blocking =
            self.0.iter().filter(|(constraint, _)| version.is_none_or(|version| !constraint.holds_for(version)));
        blocking.fold(error, |error, (constraint, location)| error.note(format!("{location} requires {constraint}")))
    }
}

/// Why a root may need more providers than were found.
#[derive(Debug, Clone)]
pub enum ModuleGap {
    TerragruntSource,
    NotFetched(Location),
    Unreadable(Error),
    /// `init -upgrade` or `-from-module` is about to replace the modules.
    AboutToChange,
}

impl fmt::Display for ModuleGap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TerragruntSource => f.write_str("terragrunt assembles its module elsewhere"),
            Self::NotFetched(call) => write!(f, "the module at {call} has not been fetched"),
            Self::Unreadable(error) => f.write_str(&error.summary()),
            Self::AboutToChange => f.write_str("init is about to change the modules"),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct RequiredProviders {
    pub providers: BTreeMap<ProviderAddress, RequiredProvider>,
    pub gaps: Vec<ModuleGap>,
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

impl RequiredProviders {
    /// For callers that go on, and leave the error for Terraform to report.
    pub fn unreadable(error: Error) -> Self {
        Self { gaps: vec![ModuleGap::Unreadable(error)], ..Self::default() }
    }

    /// Adds the providers of another root that shares this one's lock file.
    pub fn add(&mut self, other: Self) {
        for (address, required) in other.providers {
            self.providers.entry(address).or_default().0.extend(required.0);
        }
        self.gaps.extend(other.gaps);
        self.calls_remote_modules |= other.calls_remote_modules;
    }

    /// Remote modules are read from `data_dir` if they were fetched for today's `source` and `version`. `just_fetched`
    /// skips that check.
    pub fn read(root: &Path, engine: &Tool, data_dir: &Path, just_fetched: bool) -> Result<Self> {
        let record = fs::read(data_dir.join("modules").join("modules.json")).unwrap_or_default();
        let fetched = serde_json::from_slice::<FetchedModules>(&record).map_or(Vec::new(), |record| record.modules);
        let mut found = Self::default();
        if is_unit(root) && module_files(root, engine)?.is_empty() {
            found.gaps.push(ModuleGap::TerragruntSource);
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
                module.add_to(&mut found.providers, engine)?;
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
                    None => found.gaps.push(ModuleGap::NotFetched(call.location)),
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
