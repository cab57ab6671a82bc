//! What a kustomization, with the local ones that it includes, takes from the network.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, ErrorKind, Files, Limit, Location};

use super::{ModuleReader, ModuleUse, Unlockable};
use crate::plan::yaml::Yaml;
use crate::sources::RemoteModule;

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// An entry of these may be another kustomization.
const INCLUDES: [&str; 6] = [
    "resources",
    "bases",
    "components",
    "generators",
    "transformers",
    "validators",
];
/// An entry of these is a file, which may be a URL.
const FILES: &str = "crds configurations patchesStrategicMerge patches.path patchesJson6902.path replacements.path \
    openapi.path configMapGenerator.files configMapGenerator.envs configMapGenerator.env secretGenerator.files \
    secretGenerator.envs secretGenerator.env";
const CHARTS: [&str; 2] = [
    "helmCharts.repo",
    "helmChartInflationGenerator.chartRepoUrl",
];

#[derive(Default)]
pub struct Kustomization {
    /// Bases and components in Git.
    pub bases: Vec<ModuleUse>,
    pub others: Vec<Unlockable>,
    /// Where it first names a chart, local or not. Kustomize runs helm for each.
    pub first_chart: Option<Location>,
    /// The folders that were read.
    pub folders: BTreeSet<PathBuf>,
}

pub fn is_kustomization_file(name: &str) -> bool {
    NAMES.contains(&name)
}

impl Kustomization {
    /// Empty if `dir` has none.
    pub fn read(files: &Files, dir: &Path) -> Self {
        let (mut found, mut pending) = (Self::default(), vec![dir.to_owned()]);
        while let Some(dir) = pending.pop() {
            let Some(path) = NAMES
                .iter()
                .map(|name| dir.join(name))
                .find(|path| files.is_file(path))
            else {
                continue;
            };
            if !found.folders.insert(dir.clone()) {
                continue;
            }
            let parse = |file| {
                Yaml::parse(&file)
                    .map_err(|error| error.help("correct it, or list the folder in `exclude`"))
            };
            match files.read_text(&path, Limit::LOCK).and_then(parse) {
                Ok(documents) => {
                    for (field, text, line) in documents.iter().flat_map(|yaml| yaml.texts()) {
                        let location = Location {
                            path: path.clone(),
                            line,
                        };
                        if let Some(folder) = found.add(files, &dir, &field, text, location) {
                            pending.push(folder);
                        }
                    }
                }
                Err(error) => found.others.push((Location { path, line: 1 }, error)),
            }
        }
        found
    }

    pub fn is_local(&self) -> bool {
        self.bases.is_empty() && self.others.is_empty()
    }

    /// Returns the folder, if the entry is a local one.
    fn add(
        &mut self,
        files: &Files,
        dir: &Path,
        field: &str,
        text: &str,
        location: Location,
    ) -> Option<PathBuf> {
        let cannot_lock = |what: &str| {
            Error::of_kind(ErrorKind::Unsupported, format!("iacup cannot lock {what}")).help(
                "Kustomize fetches it unchecked; keep a copy in the repository, or list the folder in `allow_gaps`",
            )
        };
        if field.starts_with("helmCharts.") || field.starts_with("helmChartInflationGenerator.") {
            self.first_chart.get_or_insert_with(|| location.clone());
        }
        let is_include = INCLUDES.contains(&field);
        // A generator's file may be written `key=path`.
        let paths = [Some(text), text.split_once('=').map(|(_, path)| path)];
        let is_url = paths
            .iter()
            .flatten()
            .any(|path| path.starts_with("http://") || path.starts_with("https://"));
        match RemoteModule::of_base(text).filter(|_| is_include && !text.contains('\n')) {
            Some(Ok(remote)) => {
                self.bases
                    .push(ModuleUse::new(remote, ModuleReader::Kustomize, location))
            }
            Some(Err(error)) if !files.exists(&dir.join(text)) => {
                self.others.push((location, error))
            }
            _ if is_url && (is_include || FILES.split(' ').any(|name| name == field)) => {
                self.others.push((
                    location,
                    cannot_lock("a file that a kustomization names by its URL"),
                ))
            }
            _ if CHARTS.contains(&field) => self
                .others
                .push((location, cannot_lock("a chart in `helmCharts`"))),
            _ if is_include => return files.real_path(&dir.join(text)),
            _ => {}
        }
        None
    }
}
