//! What the known projects and the user's defaults refer to. If one cannot be read, all that it might use is kept.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, Result, is_absent, real_path};
use iacup_shims::model::{Installed, Origin, PackageName, Version};
use iacup_shims::project::{IacupLock, ProjectReader, repository_top, unmanaged_pin};
use iacup_shims::resolve::{Dependency, Query, Scope, tool_dependency};
use iacup_shims::settings::Settings;

use crate::ops::Links;
use crate::plan::{GapKind, inventory, versions_in_use};
use crate::store::{MODULES, Stored, StoredModule};
use crate::sys::running;

const IS_DEFAULT: &str = "it is the default";
const MAY_BE_NEEDED: &str = "a project that cannot be read may need it";

/// The packages that something unreadable might refer to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Affected {
    Everything,
    Providers,
    Modules,
    Rulesets,
    Named(PackageName),
}

/// Each package and path, with the first reason that was found to keep it.
#[derive(Default)]
pub struct InUse {
    /// In every platform's build, as a lock covers the team's machines.
    releases: BTreeMap<(PackageName, Version), String>,
    /// The real paths that a link leads to or a process runs, and the folders above them.
    paths: BTreeMap<PathBuf, String>,
    /// By their folders in a home.
    modules: BTreeMap<PathBuf, String>,
    unknown: BTreeSet<Affected>,
    pub warnings: BTreeSet<String>,
}

impl InUse {
    pub fn reason_to_keep(&self, stored: &Stored) -> Option<&str> {
        match stored {
            Stored::Package(build) => self.reason_to_keep_package(build),
            Stored::Module(module) => self.reason_to_keep_module(module),
        }
    }

    fn reason_to_keep_package(&self, build: &Installed) -> Option<&str> {
        let name = &build.package.name;
        let is_unknown = self.unknown.iter().any(|affected| match affected {
            Affected::Everything => true,
            Affected::Providers => name.as_provider().is_some(),
            Affected::Modules => false,
            Affected::Rulesets => name.as_ruleset().is_some(),
            Affected::Named(other) => other == name,
        });
        let release = self
            .releases
            .get(&(name.clone(), build.package.version.clone()));
        let certain = release.or_else(|| self.paths.get(&real_path(&build.folder())?));
        certain
            .map(String::as_str)
            .or(is_unknown.then_some(MAY_BE_NEEDED))
    }

    fn reason_to_keep_module(&self, module: &StoredModule) -> Option<&str> {
        let is_unknown = self.unknown.contains(&Affected::Everything)
            || self.unknown.contains(&Affected::Modules);
        let certain = self
            .modules
            .get(&Path::new(MODULES).join(module.folder.file_name()?));
        certain
            .map(String::as_str)
            .or(is_unknown.then_some(MAY_BE_NEEDED))
    }

    fn add_path(&mut self, path: &Path, reason: &str) {
        for folder in path.ancestors() {
            self.paths
                .entry(folder.to_owned())
                .or_insert_with(|| reason.to_owned());
        }
    }

    fn keep_all(&mut self, affected: Affected, cause: impl Display) {
        let what = match &affected {
            Affected::Everything => "package".to_owned(),
            Affected::Providers => "provider".to_owned(),
            Affected::Modules => "module".to_owned(),
            Affected::Rulesets => "ruleset".to_owned(),
            Affected::Named(name) => name.to_string(),
        };
        self.warnings
            .insert(format!("keeping every {what}: {cause}"));
        self.unknown.insert(affected);
    }
}

pub struct UsageReader<'a> {
    reader: ProjectReader<'a>,
    already_read: BTreeSet<(PathBuf, bool)>,
    in_use: InUse,
}

impl<'a> UsageReader<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self {
            reader: ProjectReader::new(settings, settings.host),
            already_read: BTreeSet::new(),
            in_use: InUse::default(),
        }
    }

    pub fn add_unreachable(&mut self, dir: &Path, why: &str) {
        let dir = dir.display();
        let cause = format!(
            "the project {dir} {why}; if it is gone for good, run `iacup prune --forget {dir}`"
        );
        self.in_use.keep_all(Affected::Everything, cause);
    }

    /// A shim that finds its tool installed leaves no record, so the whole repository of a known directory is read.
    pub fn add_project(&mut self, dir: &Path, recursive: bool, data_dir: Option<&Path>) {
        self.add_roots(dir, recursive);
        let lock = self.reader.lock_path(dir);
        if let Some(top) = repository_top(&self.reader.settings.env, dir)
            .or(lock.as_deref().and_then(Path::parent))
        {
            self.add_roots(top, true);
        }
        data_dir
            .into_iter()
            .for_each(|data_dir| self.add_links(dir, data_dir));
    }

    /// Adds what belongs to no project: the defaults, the variables, the working directory and what is running.
    pub fn finish(mut self) -> InUse {
        let settings = self.reader.settings;
        self.add_roots(&settings.cwd, false);
        for tool in settings.config.tools() {
            let name = PackageName::Tool(tool.clone());
            let here = tool_dependency(&self.reader, Query::new(&tool, &settings.cwd)).ok();
            if let Some(dependency) =
                here.filter(|dependency| matches!(dependency.pin.origin, Origin::Variable(_)))
            {
                self.add_dependency(&name, Ok(&dependency), &dependency.pin.origin);
            }
            let Some(default) = settings.config.defaults.get(&tool) else {
                continue;
            };
            let dependency = default.clone().and_then(|default| {
                let query = Query::new(&tool, settings.home.root());
                tool_dependency(
                    &self.reader,
                    Query {
                        request: default.request,
                        scope: Scope::Repository,
                        ..query
                    },
                )
            });
            self.add_dependency(&name, dependency.as_ref(), IS_DEFAULT);
        }
        running::executables()
            .iter()
            .for_each(|path| self.in_use.add_path(path, "it is running"));
        self.in_use
    }

    fn add_roots(&mut self, top: &Path, recursive: bool) {
        if !self.already_read.insert((top.to_owned(), recursive)) {
            return;
        }
        // This shell's variables must not hide what the project pins.
        let inventory = inventory(&self.reader, top, recursive, Scope::Defaults);
        // A tool that this user has not defined cannot run, so its pin keeps nothing.
        for gap in inventory
            .gaps
            .iter()
            .filter(|gap| gap.kind != GapKind::UndefinedTool)
        {
            self.in_use
                .keep_all(Affected::Everything, gap.error.summary());
        }
        for path in BTreeSet::from_iter(
            inventory
                .roots
                .iter()
                .filter_map(|root| root.lock_path.as_deref()),
        ) {
            self.add_locked_modules(path);
        }
        for root in &inventory.roots {
            let reason = format!("{} uses it", root.path.display());
            for tool in &root.tools {
                let name = PackageName::Tool(tool.tool.clone());
                // The root's policy can make the user's default mean an older version there.
                let is_default = tool
                    .dependency
                    .as_ref()
                    .is_ok_and(|dependency| matches!(dependency.pin.origin, Origin::Default(_)));
                let reason = if is_default { IS_DEFAULT } else { &reason };
                self.add_dependency(&name, tool.dependency.as_ref(), reason);
            }
            root.rulesets
                .dependencies
                .iter()
                .for_each(|found| self.add_dependency(&found.name, Ok(found), &reason));
            if !root.rulesets.is_complete() {
                self.in_use.keep_all(
                    Affected::Rulesets,
                    format!("not all those of {} are known", root.path.display()),
                );
            }
            self.add_unmanaged(&root.path, &reason);
            match root.providers(&root.any_engine(root.target)) {
                Ok(providers) => providers
                    .iter()
                    .for_each(|found| self.add_dependency(&found.name, Ok(found), &reason)),
                Err(error) => self.in_use.keep_all(Affected::Providers, error.summary()),
            }
            BTreeSet::from([&root.path.join(".terraform"), &root.data_dir])
                .into_iter()
                .for_each(|dir| self.add_links(&root.path, dir));
        }

        // A shim that runs in one of these may have left no record of it.
        for checkout in &inventory.other_checkouts {
            self.add_roots(checkout, true);
        }
    }

    /// A companion's shim obeys the pins that the inventory leaves out.
    fn add_unmanaged(&mut self, dir: &Path, reason: &str) {
        let settings = self.reader.settings;
        for tool in settings.config.companions() {
            let name = PackageName::Tool(tool.clone());
            if !settings.home.versions(&name).is_empty()
                && unmanaged_pin(&self.reader, dir, &tool).is_some()
            {
                let query = Query {
                    scope: Scope::Repository,
                    ..Query::new(&tool, dir)
                };
                self.add_dependency(&name, tool_dependency(&self.reader, query).as_ref(), reason);
            }
        }
    }

    fn add_locked_modules(&mut self, lock: &Path) {
        match IacupLock::read(&self.reader.files, lock) {
            Ok(IacupLock { full, .. }) => {
                for (key, entry) in full.unwrap_or_default().modules.iter() {
                    let folder = StoredModule::folder_of(&entry.release(key));
                    self.in_use
                        .modules
                        .entry(folder)
                        .or_insert_with(|| format!("{} has it", lock.display()));
                }
            }
            // With no module in the home, there is nothing to warn of.
            Err(_) if StoredModule::in_layer(self.reader.settings.home.root()).is_empty() => {}
            Err(error) => self.in_use.keep_all(Affected::Modules, error.summary()),
        }
    }

    /// Keeps whatever the shim would run for `dependency`.
    fn add_dependency(
        &mut self,
        name: &PackageName,
        dependency: Result<&Dependency, &Error>,
        reason: impl Display,
    ) {
        let versions = dependency
            .map_err(Error::clone)
            .and_then(|dependency| versions_in_use(self.reader.settings, dependency));
        let versions = match versions {
            Ok(versions) => versions,
            Err(error) => {
                self.in_use
                    .keep_all(Affected::Named(name.clone()), error.summary());
                return;
            }
        };
        for version in versions {
            self.in_use
                .releases
                .entry((name.clone(), version))
                .or_insert_with(|| reason.to_string());
        }
    }

    fn add_links(&mut self, root: &Path, data_dir: &Path) {
        if let Some(cause) = fs::read_dir(data_dir)
            .err()
            .filter(|cause| !is_absent(cause))
        {
            self.in_use.keep_all(
                Affected::Providers,
                Error::io("read", data_dir, &cause).message(),
            );
        }
        for (_, target) in Links::in_data_dir(data_dir).current(root) {
            self.in_use
                .add_path(&target, &format!("{} links to it", data_dir.display()));
        }
    }
}
