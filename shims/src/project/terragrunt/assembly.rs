//! The module that terragrunt assembles for a unit: its `source`, with the unit's own files copied
//! over that, and then the files of its `generate` blocks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::evaluate::VariablesRead;
use super::generate;
use super::unit::{Unit, is_path};
use crate::base::{Location, Result, TextFile};
use crate::model::Tool;
use crate::project::module::files::{FilesByName, list};
use crate::project::module::{ModuleFiles, ModuleGap};

impl Unit<'_> {
    /// The assembled module, and the gaps in what iacup knows of it.
    pub fn module(&self, engine: &Tool) -> Result<(ModuleFiles, Vec<ModuleGap>)> {
        self.module_over(None, engine)
    }

    /// Like `module`, where `fetched` is the folder that a remote `source` names.
    pub fn module_over(
        &self,
        fetched: Option<&Path>,
        engine: &Tool,
    ) -> Result<(ModuleFiles, Vec<ModuleGap>)> {
        let mut gaps = Vec::new();
        for location in &self.unfollowed_includes {
            let unset = self.include_variables.unset.clone();
            gaps.push(ModuleGap::NotEvaluated("include", location.clone(), unset));
        }

        let mut dirs = Vec::new();
        match self.source_folder(fetched) {
            SourceFolder::NoSource => {}
            SourceFolder::Known(folder) => dirs.push(folder),
            SourceFolder::Unknown(gap) => gaps.push(gap),
        }
        dirs.push(self.dir().to_owned());

        let mut listed = FilesByName::new();
        for dir in &dirs {
            listed.extend(list(&self.evaluator.files, dir)?);
        }
        gaps.extend(generate::add_files(self, &mut listed).gaps);
        Ok((ModuleFiles::of(listed, dirs, engine), gaps))
    }

    /// The environment variables that the `generate` blocks ask for.
    pub fn variables_in_generated_code(&self) -> VariablesRead {
        generate::add_files(self, &mut FilesByName::new()).variables
    }

    fn source_folder(&self, fetched: Option<&Path>) -> SourceFolder {
        if let Some(folder) = fetched {
            return SourceFolder::Known(folder.to_owned());
        }
        let attribute = match self.source() {
            Some(attribute) if !attribute.is_null() => attribute,
            _ => return SourceFolder::NoSource,
        };
        let location = attribute.location();
        let Some(source) = self.text(&attribute) else {
            return self.source_not_evaluated(location);
        };

        if let Some(folder) = self.folder_of(&source) {
            return SourceFolder::Known(folder);
        }
        if is_path(&source) {
            return SourceFolder::Unknown(ModuleGap::Missing(location));
        }
        if let Some(version) = self.version_beside(&source)
            && self.text(&version).is_none()
        {
            return self.source_not_evaluated(version.location());
        }
        SourceFolder::Unknown(ModuleGap::RemoteSource(location))
    }

    fn source_not_evaluated(&self, location: Location) -> SourceFolder {
        let unset = self.variables_in_source().unset;
        SourceFolder::Unknown(ModuleGap::NotEvaluated("source", location, unset))
    }

    /// The place of the `generate` block that writes the file called `name`, and the file if iacup
    /// can evaluate it.
    pub fn generated_file(&self, name: &str) -> Option<(Location, Option<TextFile>)> {
        generate::file_named(self, name)
    }

    /// What the unit uses of other folders, none of which is a root for that reason: the files that
    /// it includes or reads, and the module of its `source` under any outcome of its conditionals.
    pub fn used_paths(&self) -> BTreeSet<PathBuf> {
        // The evaluator learns which files the `generate` blocks read only by evaluating them.
        generate::add_files(self, &mut FilesByName::new());

        let mut paths = BTreeSet::new();
        if let Some(source) = self.source() {
            let texts = self
                .evaluator
                .possible_texts(source.file, &source.node.value);
            paths.extend(texts.iter().filter_map(|text| self.folder_of(text)));
        }
        for include in &self.evaluator.includes {
            paths.insert(include.file.path().to_owned());
        }
        paths.extend(self.evaluator.files_read());
        paths
    }
}

/// Where the code of a unit's `source` is.
enum SourceFolder {
    NoSource,
    Known(PathBuf),
    Unknown(ModuleGap),
}
