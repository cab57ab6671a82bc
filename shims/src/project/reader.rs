//! The walk from a directory upward, to the nearest pin and the nearest lock.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::pins::listing::Listing;
use super::{
    IACUP_LOCK, IacupLock, LockKey, PROJECT_FILE, PinFormat, ProjectFile, UNIT_FILES, Unit, mise,
    tool_versions, version_file,
};
use crate::base::{Files, Limit, Result, hcl};
use crate::model::{BuildChoice, Origin, Pin, PinEntry, Platform, Request, Tool};
use crate::settings::{Policy, Settings};

/// Remembers what it has read, so that a monorepo's shared files are read once. Make a new one after writing a pin.
pub struct ProjectReader<'a> {
    pub files: Files,
    pub settings: &'a Settings,
    /// The machine that the tools are for. mise can pin another version for each system.
    pub target: Platform,
    /// The shim resolves one tool in one directory, so it reads as little as it can.
    is_for_one_call: bool,
    listings: Cache<Rc<Listing>>,
    project_files: Cache<Result<Option<Rc<ProjectFile>>>>,
    locks: Cache<Result<Arc<IacupLock>>>,
    engines: Cache<(Option<Tool>, bool)>,
    saw_os_condition: Cell<bool>,
}

/// By a path's bytes, which compare far faster than its components.
type Cache<T> = RefCell<BTreeMap<OsString, T>>;

fn cached<T: Clone>(cache: &Cache<T>, path: &Path, read: impl FnOnce() -> T) -> T {
    if let Some(known) = cache.borrow().get(path.as_os_str()) {
        return known.clone();
    }
    cache
        .borrow_mut()
        .entry(path.into())
        .or_insert_with(read)
        .clone()
}

impl<'a> ProjectReader<'a> {
    /// A reader of the files as they are saved.
    pub fn new(settings: &'a Settings, target: Platform) -> Self {
        Self::over(&Files::on_disk(), settings, target)
    }

    pub fn over(files: &Files, settings: &'a Settings, target: Platform) -> Self {
        Self {
            files: files.clone(),
            settings,
            target,
            is_for_one_call: false,
            listings: RefCell::default(),
            project_files: RefCell::default(),
            locks: RefCell::default(),
            engines: RefCell::default(),
            saw_os_condition: Cell::new(false),
        }
    }

    pub fn for_one_call(settings: &'a Settings) -> Self {
        Self {
            is_for_one_call: true,
            ..Self::new(settings, settings.host)
        }
    }

    fn listing(&self, dir: &Path) -> Rc<Listing> {
        cached(&self.listings, dir, || {
            Rc::new(Listing::read(&self.files, dir, self.is_for_one_call))
        })
    }

    /// Looks for one name, without listing a directory only for that.
    fn find(&self, dir: &Path, name: &str) -> Option<PathBuf> {
        match self.listings.borrow().get(dir.as_os_str()) {
            Some(listing) => listing.find(name),
            None => Some(dir.join(name)).filter(|path| self.files.is_present(path)),
        }
    }

    pub fn project_file_in(&self, dir: &Path) -> Result<Option<Rc<ProjectFile>>> {
        cached(&self.project_files, dir, || {
            let read = |path: PathBuf| {
                let file = self.files.read_text(&path, Limit::PIN)?;
                ProjectFile::parse(&file, &self.settings.config)
            };
            self.find(dir, PROJECT_FILE)
                .map(|path| read(path).map(Rc::new))
                .transpose()
        })
    }

    /// Every `iacup.toml` from `dir` upward.
    pub fn project_files(&self, dir: &Path) -> Result<Vec<Rc<ProjectFile>>> {
        dir.ancestors()
            .filter_map(|dir| self.project_file_in(dir).transpose())
            .collect()
    }

    /// All the rules that apply in `dir`.
    pub fn policy(&self, dir: &Path) -> Result<Policy> {
        let outside = self.settings.config.policy.clone();
        Ok(self
            .project_files(dir)?
            .iter()
            .rev()
            .fold(outside, |policy, file| policy.and(&file.policy)))
    }

    /// Whether `init` in `dir` takes providers from the store. Only then can iacup choose them as a policy demands.
    pub fn uses_provider_store(&self, dir: &Path) -> Result<bool> {
        let config = &self.settings.config;
        let by_default = || {
            Ok(config.mirror.is_some() || config.offline || !self.project_files(dir)?.is_empty())
        };
        Ok(self.policy(dir)?.limits_init() || config.provider_store.map_or_else(by_default, Ok)?)
    }

    /// Whether a pin that it has read would be different for another target.
    pub fn depends_on_target(&self) -> bool {
        self.saw_os_condition.get()
    }

    /// For such a pin that another reader has read on this one's behalf.
    pub fn note_os_condition(&self) {
        self.saw_os_condition.set(true);
    }

    /// Remembers what `read` says about the engines of the repository at `top`.
    pub fn engines_below(
        &self,
        top: &Path,
        read: impl FnOnce(&Path) -> (Option<Tool>, bool),
    ) -> (Option<Tool>, bool) {
        cached(&self.engines, top, || read(top))
    }

    pub fn lock_path(&self, dir: &Path) -> Option<PathBuf> {
        dir.ancestors().find_map(|dir| self.find(dir, IACUP_LOCK))
    }

    /// The nearest `platforms` in an `iacup.toml`.
    pub fn platforms(&self, dir: &Path) -> Result<Option<Vec<Platform>>> {
        Ok(self
            .project_files(dir)?
            .iter()
            .find_map(|file| file.platforms.clone()))
    }

    pub fn lock(&self, dir: &Path) -> Result<Option<Arc<IacupLock>>> {
        let Some(path) = self.lock_path(dir) else {
            return Ok(None);
        };
        let read = || IacupLock::read(&self.files, &path).map(Arc::new);
        cached(&self.locks, &path, read).map(Some)
    }

    /// The lock. For the shim, only what `IacupLock::read_about` gives.
    pub fn lock_for(
        &self,
        dir: &Path,
        key: &LockKey,
        request: &Request,
        build: Platform,
    ) -> Result<Option<Arc<IacupLock>>> {
        if !self.is_for_one_call {
            return self.lock(dir);
        }
        let Some(path) = self.lock_path(dir) else {
            return Ok(None);
        };
        let lock = IacupLock::read_about(&self.files, &path, key, request.exact(), build)?;
        Ok(Some(Arc::new(lock)))
    }

    fn entry(&self, dir: &Path, tool: &Tool) -> Result<Option<PinEntry>> {
        self.project_file_in(dir)?
            .and_then(|project| project.tools.get(tool).cloned())
            .transpose()
    }

    /// The files in `dir` that could pin `tool`, strongest first.
    pub fn files_in(&self, dir: &Path, tool: &Tool) -> Vec<(PinFormat, PathBuf)> {
        let listing = self.listing(dir);
        let found = |format, name: &str| listing.find(name).map(|path| (format, path));
        let mut files = Vec::new();
        if listing.is_empty() {
            return files;
        }
        files.extend(found(PinFormat::ProjectFile, PROJECT_FILE));
        files.extend(found(PinFormat::VersionFile, &tool.version_file()));
        files.extend(
            tool.aliases()
                .switch_file
                .and_then(|name| found(PinFormat::VersionFile, name)),
        );
        files.extend(
            mise::config_files(&self.files, &listing, self.settings)
                .into_iter()
                .map(|path| (PinFormat::Mise, path)),
        );
        files.extend(found(PinFormat::ToolVersions, tool_versions::FILE_NAME));
        files
    }

    pub fn read_pin(&self, format: PinFormat, path: &Path, tool: &Tool) -> Result<Option<Pin>> {
        let file = || self.files.read_text(path, Limit::PIN);
        match format {
            PinFormat::ProjectFile => Ok(self
                .entry(path.parent().unwrap_or(path), tool)?
                .and_then(|entry| {
                    Some(Pin {
                        request: entry.request?,
                        origin: Origin::File(entry.location),
                    })
                })),
            PinFormat::VersionFile => version_file::read(&file()?).map(Some),
            PinFormat::Mise => {
                let file = file()?;
                let pin = mise::read(&file, tool, self.target)?;
                let differs =
                    |other: Platform| mise::read(&file, tool, other).ok().as_ref() != Some(&pin);
                let may_differ = !self.is_for_one_call
                    && !self.saw_os_condition.get()
                    && hcl::sets(&file.text, "os");
                self.saw_os_condition.set(
                    self.saw_os_condition.get()
                        || (may_differ && Platform::ALL.into_iter().any(differs)),
                );
                Ok(pin)
            }
            PinFormat::ToolVersions => tool_versions::read(&file()?, tool),
        }
    }

    /// The pins of `tool` in `dir` itself, strongest first. Each is read only when it is asked for.
    pub fn pins_in(&self, dir: &Path, tool: &Tool) -> impl Iterator<Item = Result<Pin>> {
        let files = self.files_in(dir, tool).into_iter();
        let generated =
            std::iter::once_with(move || self.generated_pin(dir, tool).transpose()).flatten();
        files
            .filter_map(move |(format, path)| self.read_pin(format, &path, tool).transpose())
            .chain(generated)
    }

    /// The version file that a terragrunt unit's `generate` block writes before the engine runs.
    fn generated_pin(&self, dir: &Path, tool: &Tool) -> Result<Option<Pin>> {
        if !tool.is_engine()
            || !self
                .listing(dir)
                .may_have(|name| UNIT_FILES.contains(&name))
        {
            return Ok(None);
        }
        // A unit that cannot be read is reported with its constraints.
        let unit = Unit::read(&self.files, dir, tool, &self.settings.env)
            .ok()
            .flatten();
        let Some((block, Some(file))) =
            unit.and_then(|unit| unit.generated_file(&tool.version_file()))
        else {
            return Ok(None);
        };
        let request = version_file::read(&file)
            .map_err(|error| error.at(&block))?
            .request;
        Ok(Some(Pin {
            request,
            origin: Origin::File(block),
        }))
    }

    /// The nearest pin, and the directory that it is in.
    pub fn nearest_pin<'d>(&self, dir: &'d Path, tool: &Tool) -> Result<Option<(Pin, &'d Path)>> {
        dir.ancestors()
            .find_map(|dir| Some(self.pins_in(dir, tool).next()?.map(|pin| (pin, dir))))
            .transpose()
    }

    /// `emulate` and `arch` from the nearest `iacup.toml` that names the tool. Those written beside a version belong
    /// to it, and are hidden with it by a nearer pin in `pinned_in`.
    pub fn build_choice(
        &self,
        dir: &Path,
        tool: &Tool,
        pinned_in: Option<&Path>,
    ) -> Result<Option<BuildChoice>> {
        for dir in dir.ancestors() {
            let hidden = pinned_in.is_some_and(|pinned| pinned != dir && pinned.starts_with(dir));
            match self.entry(dir, tool)? {
                Some(entry) if entry.request.is_none() || !hidden => return Ok(Some(entry.build)),
                _ => {}
            }
        }
        Ok(None)
    }
}
