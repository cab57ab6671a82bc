//! What the known projects and the user's defaults refer to. Whatever cannot be read keeps all that it might refer to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::context::Context;
use iacup_shims::error::is_absent;
use iacup_shims::home::{Installed, Product};
use iacup_shims::launch::data_dir;
use iacup_shims::pins::{Origin, Search};
use iacup_shims::platform::Platform;
use iacup_shims::resolve::{Demand, Purpose, Query};
use iacup_shims::tool::Tool;
use iacup_shims::version::Version;
use iacup_shims::{Error, Result, real_path};

use super::running;
use crate::project::{Directory, Survey, repository_top};
use crate::providers::init::links::Links;
use crate::providers::{Engine, Want};

/// The packages that something unreadable might refer to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Everything,
    Providers,
    Tool(Tool),
}

/// Each thing is held with the first reason that was found for it.
#[derive(Default)]
pub struct Wanted {
    /// In every platform's build, as a lock covers the team's machines.
    releases: BTreeMap<(Product, Version), String>,
    /// The real paths that a link leads to or a process runs, and the folders above them.
    paths: BTreeMap<PathBuf, String>,
    in_doubt: BTreeSet<Reach>,
    pub doubts: BTreeSet<String>,
}

impl Wanted {
    pub fn reason_to_keep(&self, build: &Installed) -> Option<&str> {
        let product = &build.package.product;
        let reach = match product {
            Product::Tool(tool) => Reach::Tool(tool.clone()),
            Product::Provider(_) => Reach::Providers,
        };
        let is_in_doubt = self.in_doubt.contains(&reach) || self.in_doubt.contains(&Reach::Everything);
        let release = self.releases.get(&(product.clone(), build.package.version.clone()));
        let certain = release.or_else(|| self.paths.get(&real_path(&build.folder())?));
        certain.map(String::as_str).or(is_in_doubt.then_some("a project that cannot be read may need it"))
    }

    fn add_path(&mut self, path: &Path, reason: &str) {
        for folder in path.ancestors() {
            self.paths.entry(folder.to_owned()).or_insert_with(|| reason.to_owned());
        }
    }

    fn add_releases(&mut self, product: &Product, versions: impl IntoIterator<Item = Version>, reason: impl Display) {
        for version in versions {
            self.releases.entry((product.clone(), version)).or_insert_with(|| reason.to_string());
        }
    }

    fn doubt(&mut self, reach: Reach, cause: impl Display) {
        let what = match &reach {
            Reach::Everything => "package".to_owned(),
            Reach::Providers => "provider".to_owned(),
            Reach::Tool(tool) => tool.to_string(),
        };
        self.doubts.insert(format!("keeping every {what}: {cause}"));
        self.in_doubt.insert(reach);
    }
}

pub struct Reader<'a> {
    search: Search<'a>,
    surveyed: BTreeSet<(PathBuf, bool)>,
    wanted: Wanted,
}

impl<'a> Reader<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { search: Search::new(context), surveyed: BTreeSet::new(), wanted: Wanted::default() }
    }

    pub fn add_unreachable(&mut self, dir: &Path, why: &str) {
        let dir = dir.display();
        let cause = format!("the project {dir} {why}; if it is gone for good, run `iacup prune --forget {dir}`");
        self.wanted.doubt(Reach::Everything, cause);
    }

    /// A shim that finds its tool installed leaves no record, so a known directory speaks for its whole repository.
    pub fn add_project(&mut self, dir: &Path, recursive: bool, data_dir: Option<&Path>) {
        self.survey(dir, recursive);
        let lock = self.search.lock_path(dir);
        if let Some(top) = repository_top(self.search.context, dir).or(lock.as_deref().and_then(Path::parent)) {
            self.survey(top, true);
        }
        data_dir.into_iter().for_each(|data_dir| self.add_links(data_dir));
    }

    /// Adds what belongs to no project: the defaults, the variables, the working directory and what is running.
    pub fn finish(mut self) -> Wanted {
        let context = self.search.context;
        self.survey(&context.cwd, false);
        for tool in context.config.tools() {
            let here = Demand::find(&self.search, Query::new(&tool, &context.cwd)).ok();
            if let Some(demand) = here.filter(|demand| matches!(demand.pin.origin, Origin::Variable(_))) {
                self.add_demand(&tool, Ok(&demand), &demand.pin.origin);
            }
            let Some(default) = context.config.defaults.get(&tool) else { continue };
            let demand = default.clone().and_then(|default| {
                let query = Query::new(&tool, context.home.root());
                Demand::find(&self.search, Query { request: default.request, purpose: Purpose::Lock, ..query })
            });
            self.add_demand(&tool, demand.as_ref(), "it is the default");
        }
        running::executables().iter().for_each(|path| self.wanted.add_path(path, "it is running"));
        self.wanted
    }

    fn survey(&mut self, top: &Path, recursive: bool) {
        if !self.surveyed.insert((top.to_owned(), recursive)) {
            return;
        }
        // This shell's variables must not hide what the project pins.
        let survey = Survey::of(&self.search, top, recursive, Purpose::Lock);
        let manifests = survey.directories.iter().flat_map(|dir| self.search.manifests(&dir.path).unwrap_or_default());
        let undefined: Vec<Error> = manifests.flat_map(|manifest| manifest.undefined.clone()).collect();
        // A tool that this user has not defined cannot run, so its pin keeps nothing.
        for error in survey.errors.iter().filter(|error| undefined.iter().all(|it| it.message() != error.message())) {
            self.wanted.doubt(Reach::Everything, error.summary());
        }
        survey.directories.iter().for_each(|directory| self.add_directory(directory));
    }

    fn add_directory(&mut self, directory: &Directory) {
        let (context, dir) = (self.search.context, &directory.path);
        let reason = format!("{} uses it", dir.display());
        for need in &directory.needs {
            self.add_demand(&need.tool, need.demand.as_ref(), &reason);
        }
        let engine = Engine { tool: directory.engine.clone(), version: None, platform: context.host };
        match Want::of_directory(&self.search, dir, &engine) {
            Err(error) => self.wanted.doubt(Reach::Providers, error.summary()),
            Ok(wants) => {
                for want in wants {
                    let builds = Platform::ALL.into_iter().filter_map(|platform| want.installed(context, platform));
                    let versions = builds.map(|build| build.package.version).chain(want.version.clone());
                    self.wanted.add_releases(&want.product(), versions, &reason);
                }
            }
        }
        for data_dir in BTreeSet::from([dir.join(".terraform"), data_dir(dir, &context.env)]) {
            self.add_links(&data_dir);
        }
    }

    fn add_demand(&mut self, tool: &Tool, demand: Result<&Demand, &Error>, reason: impl Display) {
        match demand.map_err(Error::clone).and_then(|demand| self.versions_of(demand)) {
            Ok(versions) => self.wanted.add_releases(&Product::Tool(tool.clone()), versions, reason),
            Err(error) => self.wanted.doubt(Reach::Tool(tool.clone()), error.summary()),
        }
    }

    /// The fixed version; or for a floating request, the best installed one on each platform.
    fn versions_of(&self, demand: &Demand) -> Result<Vec<Version>> {
        if let Some(version) = demand.fixed_version()? {
            return Ok(vec![version]);
        }
        let (home, product) = (&self.search.context.home, demand.product());
        let ranked = demand.ranked(&home.versions(product));
        let best = |platform| ranked.iter().find(|version| home.find(&product.package(version, platform)).is_some());
        Ok(Platform::ALL.into_iter().filter_map(best).cloned().collect())
    }

    fn add_links(&mut self, data_dir: &Path) {
        if let Some(cause) = fs::read_dir(data_dir).err().filter(|cause| !is_absent(cause)) {
            self.wanted.doubt(Reach::Providers, Error::io("read", data_dir, &cause).message());
        }
        for (_, target) in Links::in_data_dir(data_dir).all() {
            self.wanted.add_path(&target, &format!("{} links to it", data_dir.display()));
        }
    }
}
