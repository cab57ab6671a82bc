//! Gathers providers along a root's calls, and reads each module once however often it is called.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::computed::Variables;
use super::fetched::RemoteCopies;
use super::module::Module;
use super::required::RequiredProviders;
use crate::base::{Error, Files, Location, Result, shown};
use crate::model::Tool;
use crate::project::module::{
    Call, CallSite, CallTarget, CallVisitor, ModuleCalls, ModuleFiles, ModuleGap, Route, WalkOrder,
    walk_calls,
};

/// The limit on nested calls. No real configuration comes near it, and it keeps the walk's
/// recursion within the stack.
const DEEPEST: usize = 200;

pub struct Visitor<'a> {
    files: &'a Files,
    engine: &'a Tool,
    copies: RemoteCopies,
    pub root_variables: Variables,
    /// The called modules whose providers are in `required`, by folder.
    known: BTreeMap<PathBuf, KnownModule>,
    required: RequiredProviders,
}

struct KnownModule {
    calls: ModuleCalls,
    /// The first call of a remote module in this module or below it.
    first_remote_call: Option<Location>,
}

/// A module whose providers have been added, and whose calls are to be followed.
pub struct Caller {
    route: Route,
    dirs: Vec<PathBuf>,
    calls: ModuleCalls,
}

impl<'a> Visitor<'a> {
    pub fn new(files: &'a Files, engine: &'a Tool, copies: RemoteCopies) -> Self {
        Self {
            files,
            engine,
            copies,
            root_variables: Variables::Unknown,
            known: BTreeMap::new(),
            required: RequiredProviders::default(),
        }
    }

    /// The providers of `root` and of the modules that it calls.
    pub fn read_without_tests(mut self, root: &ModuleFiles) -> Result<RequiredProviders> {
        self.add_root(root)?;
        Ok(self.required)
    }

    /// The providers of `root`, and of the modules that it or its tests call.
    pub fn read_with_tests(mut self, root: &ModuleFiles) -> Result<RequiredProviders> {
        self.add_root(root)?;

        let test_calls = ModuleCalls::of_tests(self.files, &root.dirs, self.engine)?;
        self.walk_from(root, test_calls)?;

        let mut required = self.required;
        let folders = self.known.into_keys();
        required.test_modules = folders
            .filter(|folder| !required.modules.contains(folder))
            .collect();
        Ok(required)
    }

    fn add_root(&mut self, root: &ModuleFiles) -> Result<()> {
        let module = self.add_providers_of(root, self.root_variables)?;
        self.required.has_backend = module.has_backend;
        self.walk_from(root, module.calls)?;
        self.required.modules = self.known.keys().cloned().collect();
        Ok(())
    }

    fn walk_from(&mut self, root: &ModuleFiles, calls: ModuleCalls) -> Result<()> {
        let caller = Caller {
            route: Route::default(),
            dirs: root.dirs.clone(),
            calls,
        };
        walk_calls(self, caller)
    }

    fn add_providers_of(
        &mut self,
        module_files: &ModuleFiles,
        variables: Variables,
    ) -> Result<Module> {
        let module = Module::read(self.files, module_files, variables)?;
        module.add_providers_to(&mut self.required.providers, self.engine)?;
        Ok(module)
    }

    /// The folder that a call leads to. If there is none, that is recorded as a gap.
    fn folder_of(&mut self, route: &Route, site: &CallSite) -> Option<PathBuf> {
        let location = &site.call.location;
        self.required.has_variable_calls |= site.call.depends_on_variables;
        match &site.target {
            CallTarget::Local { folder, .. } => Some(folder.clone()),
            CallTarget::Missing => {
                self.add_gap(ModuleGap::Missing(location.clone()));
                None
            }
            CallTarget::Remote => {
                self.note_remote_call(route, location);
                self.required.remote_calls.insert(site.call.clone());

                let folder = self.copies.folder_of(&route.key_of(&site.name), &site.call);
                if folder.is_none() {
                    self.add_gap(ModuleGap::NotFetched(location.clone()));
                }
                folder
            }
        }
    }

    /// Reads a module for the first time, and returns its calls.
    fn add_module(&mut self, folder: &Path) -> Result<ModuleCalls> {
        let module_files = ModuleFiles::in_dir(self.files, folder, self.engine)?;
        let calls = self
            .add_providers_of(&module_files, Variables::Unknown)?
            .calls;
        let module = KnownModule {
            calls: calls.clone(),
            first_remote_call: None,
        };
        self.known.insert(folder.to_owned(), module);
        Ok(calls)
    }

    /// The calls of a known module, if they must be followed again under the call `name`.
    ///
    /// Terraform fetches a remote module again for each way of reaching it, so this way may lack
    /// one that an earlier way had.
    fn calls_to_repeat(&mut self, route: &Route, name: &str, folder: &Path) -> Option<ModuleCalls> {
        let module = self.known.get(folder)?;
        let remote_call = module.first_remote_call.clone()?;
        if self.copies.has_any_below(&route.key_of(name)) {
            return Some(module.calls.clone());
        }

        self.note_remote_call(route, &remote_call);
        self.add_gap(ModuleGap::NotFetched(remote_call));
        None
    }

    /// Records that every module along `route` leads to the remote call at `location`.
    fn note_remote_call(&mut self, route: &Route, location: &Location) {
        for folder in route.folders() {
            if let Some(module) = self.known.get_mut(folder)
                && module.first_remote_call.is_none()
            {
                module.first_remote_call = Some(location.clone());
            }
        }
    }

    fn add_gap(&mut self, gap: ModuleGap) {
        if !self.required.gaps.contains(&gap) {
            self.required.gaps.push(gap);
        }
    }
}

impl CallVisitor for Visitor<'_> {
    type Module = Caller;

    const ORDER: WalkOrder = WalkOrder::DepthFirst;

    fn dirs(module: &Caller) -> &[PathBuf] {
        &module.dirs
    }

    fn enter(&mut self, module: &Caller) -> Result<ModuleCalls> {
        Ok(module.calls.clone())
    }

    fn follow(&mut self, caller: &Caller, site: CallSite) -> Result<Option<Caller>> {
        let route = &caller.route;
        let Some(folder) = self.folder_of(route, &site) else {
            return Ok(None);
        };
        check_nesting(route, &folder, &site.call)?;

        let calls = if self.known.contains_key(&folder) {
            match self.calls_to_repeat(route, &site.name, &folder) {
                Some(calls) => calls,
                None => return Ok(None),
            }
        } else {
            self.add_module(&folder)?
        };
        Ok(Some(Caller {
            route: route.through(&site.name, &folder),
            dirs: vec![folder],
            calls,
        }))
    }
}

/// Refuses a call into `folder` that closes a circle, or that is nested too deeply.
fn check_nesting(route: &Route, folder: &Path, call: &Call) -> Result<()> {
    if let Some(circle) = route.circle_through(folder) {
        let mut names: Vec<String> = circle.iter().map(|dir| shown(dir)).collect();
        names.push(shown(folder));
        let chain = names.join(" -> ");
        let error = Error::new(format!(
            "these modules call each other without end: {chain}"
        ));
        return Err(error.at(&call.location).help("break the circle"));
    }

    if route.folders().len() == DEEPEST {
        let message = format!("modules are nested more than {DEEPEST} deep, which is the limit");
        return Err(Error::new(message).at(&call.location).help("simplify them"));
    }
    Ok(())
}
