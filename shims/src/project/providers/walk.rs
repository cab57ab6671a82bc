//! Follows a root's calls, and reads each module's files once however often it is called.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::fetched::Fetched;
use super::module::{Call, Module};
use crate::base::{Error, Files, Location, Result, real_path, shown};
use crate::model::Tool;
use crate::project::{ModuleFiles, ModuleGap, RequiredProviders, is_local_source};

/// No real configuration comes near this, and it keeps the recursion within the stack.
const DEEPEST: usize = 200;

type ReadModule = Rc<(Module, ModuleFiles)>;

pub struct Walk<'a> {
    files: &'a Files,
    root: &'a Path,
    engine: &'a Tool,
    fetched: Vec<Fetched>,
    just_fetched: bool,
    /// Each module that has been followed, and the first call of a remote module in it or below it.
    done: BTreeMap<PathBuf, (ReadModule, Option<Location>)>,
    /// The folders of the modules that are being followed, from the root down.
    callers: Vec<PathBuf>,
    found: RequiredProviders,
}

impl<'a> Walk<'a> {
    pub fn new(
        files: &'a Files,
        root: &'a Path,
        engine: &'a Tool,
        fetched: Vec<Fetched>,
        just_fetched: bool,
    ) -> Self {
        Self {
            files,
            root,
            engine,
            fetched,
            just_fetched,
            done: BTreeMap::new(),
            callers: Vec::new(),
            found: Default::default(),
        }
    }

    pub fn root(
        mut self,
        module_files: &ModuleFiles,
        with_tests: bool,
    ) -> Result<RequiredProviders> {
        let module = Module::read(self.files, module_files)?;
        module.add_to(&mut self.found.providers, self.engine)?;
        self.found.has_backend = module.has_backend;
        self.follow_calls("", &module, module_files)?;
        let called: BTreeSet<PathBuf> = self.done.keys().cloned().collect();
        if with_tests {
            let tests = Module::of_tests(self.files, &module_files.dirs, self.engine)?;
            self.follow_calls("", &tests, module_files)?;
        }
        self.found.test_modules = self
            .done
            .into_keys()
            .filter(|folder| !called.contains(folder))
            .collect();
        self.found.modules = called;
        Ok(self.found)
    }

    /// Returns the first call of a remote module that was met. `prefix` begins the keys of Terraform's record.
    fn follow_calls(
        &mut self,
        prefix: &str,
        module: &Module,
        module_files: &ModuleFiles,
    ) -> Result<Option<Location>> {
        let mut first_remote = None;
        for (name, call) in &module.calls {
            let (key, location) = (format!("{prefix}{name}"), call.location.clone());
            let folder = match call
                .source
                .as_deref()
                .filter(|source| is_local_source(source))
            {
                Some(source) => module_files
                    .called_folder(source)
                    .ok_or(ModuleGap::Missing(location)),
                None => {
                    first_remote.get_or_insert(location.clone());
                    self.found.remote_calls.insert(call.clone());
                    let is_current = |fetched: &&Fetched| {
                        fetched.key == key && (self.just_fetched || fetched.is_for(call))
                    };
                    let folder = self
                        .fetched
                        .iter()
                        .find(is_current)
                        .map(|fetched| self.root.join(&fetched.dir));
                    folder
                        .as_deref()
                        .and_then(real_path)
                        .ok_or(ModuleGap::NotFetched(location))
                }
            };
            match folder {
                Ok(folder) => {
                    first_remote = first_remote.or(self.follow(&format!("{key}."), folder, call)?)
                }
                Err(gap) => self.add_gap(gap),
            }
        }
        Ok(first_remote)
    }

    fn follow(&mut self, prefix: &str, folder: PathBuf, call: &Call) -> Result<Option<Location>> {
        if let Some(start) = self.callers.iter().position(|caller| *caller == folder) {
            let circle: Vec<String> = self.callers[start..]
                .iter()
                .chain([&folder])
                .map(|dir| shown(dir))
                .collect();
            let error = Error::new(format!(
                "these modules call each other without end: {}",
                circle.join(" -> ")
            ));
            return Err(error.at(&call.location).help("break the circle"));
        }
        if self.callers.len() == DEEPEST {
            let error = Error::new(format!(
                "modules are nested more than {DEEPEST} deep, which is the limit"
            ));
            return Err(error.at(&call.location).help("simplify them"));
        }
        let read = match self.done.get(&folder).cloned() {
            // Terraform fetches a remote module again for each way of reaching it, so this way may lack it.
            Some((read, Some(_)))
                if self
                    .fetched
                    .iter()
                    .any(|fetched| fetched.key.starts_with(prefix)) =>
            {
                read
            }
            Some((_, remote)) => {
                remote
                    .iter()
                    .for_each(|location| self.add_gap(ModuleGap::NotFetched(location.clone())));
                return Ok(remote);
            }
            None => {
                let module_files = ModuleFiles::in_dir(self.files, &folder, self.engine)?;
                let module = Module::read(self.files, &module_files)?;
                module.add_to(&mut self.found.providers, self.engine)?;
                Rc::new((module, module_files))
            }
        };
        self.callers.push(folder.clone());
        let remote = self.follow_calls(prefix, &read.0, &read.1)?;
        self.callers.pop();
        self.done.insert(folder, (read, remote.clone()));
        Ok(remote)
    }

    fn add_gap(&mut self, gap: ModuleGap) {
        if !self.found.gaps.contains(&gap) {
            self.found.gaps.push(gap);
        }
    }
}
