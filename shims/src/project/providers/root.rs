//! The ways to read a root's providers, which differ in where its code and remote modules are.

use std::path::Path;

use super::computed::Variables;
use super::fetched::RemoteCopies;
use super::required::RequiredProviders;
use super::visitor::Visitor;
use crate::base::{Files, Result};
use crate::model::Tool;
use crate::project::Unit;
use crate::project::module::{ModuleFiles, ModuleGap};

impl RequiredProviders {
    /// The providers of the module in `dir`, as the engine reads it.
    ///
    /// Remote modules are read from `data_dir` if they were fetched for today's `source` and
    /// `version`; `just_fetched` skips that check.
    pub fn read(
        files: &Files,
        dir: &Path,
        engine: &Tool,
        data_dir: &Path,
        just_fetched: bool,
    ) -> Result<Self> {
        let module = ModuleFiles::in_dir(files, dir, engine)?;
        let mut copies = RemoteCopies::read(dir, data_dir);
        copies.are_just_fetched = just_fetched;
        Visitor::new(files, engine, copies).read_with_tests(&module)
    }

    /// The providers of the module that terragrunt assembles for `unit`.
    pub fn of_unit(files: &Files, unit: &Unit<'_>, engine: &Tool, data_dir: &Path) -> Result<Self> {
        let (module, gaps_of_unit) = unit.module(engine)?;
        let copies = RemoteCopies::read(unit.dir(), data_dir);

        let mut required = Visitor::new(files, engine, copies).read_with_tests(&module)?;
        required.gaps.splice(..0, gaps_of_unit);
        required.has_backend |= unit.has_remote_state();
        Ok(required)
    }

    /// The providers of `module` and of the local modules that it calls. No remote module is read,
    /// and none is a gap.
    pub fn without_remote_modules(
        files: &Files,
        module: &ModuleFiles,
        engine: &Tool,
        with_tests: bool,
    ) -> Result<Self> {
        let visitor = Visitor::new(files, engine, RemoteCopies::default());
        let mut required = if with_tests {
            visitor.read_with_tests(module)?
        } else {
            visitor.read_without_tests(module)?
        };

        required.forget_unfetched_modules();
        Ok(required)
    }

    /// Like `without_remote_modules`, for a root whose variables are as its files have them. That
    /// predicts a run, and does not bind it.
    pub fn predicted(files: &Files, root: &ModuleFiles, engine: &Tool) -> Result<Self> {
        let mut visitor = Visitor::new(files, engine, RemoteCopies::default());
        visitor.root_variables = Variables::AsWritten;
        let mut required = visitor.read_with_tests(root)?;
        required.forget_unfetched_modules();
        Ok(required)
    }

    fn forget_unfetched_modules(&mut self) {
        self.gaps
            .retain(|gap| !matches!(gap, ModuleGap::NotFetched(_)));
    }
}
