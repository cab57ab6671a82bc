//! What a kustomization, with the local ones that it includes, takes from the network.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, ErrorKind, Limit, Location, Result, TextFile, real_path};
use saphyr_parser::{Event, Parser};

use super::{ModuleReader, ModuleUse, Unlockable};
use crate::sources::RemoteModule;

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// An entry of these may be another kustomization.
const INCLUDES: [&str; 6] = ["resources", "bases", "components", "generators", "transformers", "validators"];
/// An entry of these is a file, which may be a URL.
const FILES: &str = "crds configurations patchesStrategicMerge patches.path patchesJson6902.path replacements.path \
    openapi.path configMapGenerator.files configMapGenerator.envs configMapGenerator.env secretGenerator.files \
    secretGenerator.envs secretGenerator.env";
const CHARTS: [&str; 2] = ["helmCharts.repo", "helmChartInflationGenerator.chartRepoUrl"];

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
    pub fn read(dir: &Path) -> Self {
        let (mut found, mut pending) = (Self::default(), vec![dir.to_owned()]);
        while let Some(dir) = pending.pop() {
            let Some(path) = NAMES.iter().map(|name| dir.join(name)).find(|path| path.is_file()) else { continue };
            if !found.folders.insert(dir.clone()) {
                continue;
            }
            match TextFile::read(&path, Limit::LOCK).and_then(|file| scalars(&file)) {
                Ok(scalars) => scalars.into_iter().for_each(|(field, text, line)| {
                    pending.extend(found.add(&dir, &field, &text, Location { path: path.clone(), line }))
                }),
                Err(error) => found.others.push((Location { path, line: 1 }, error)),
            }
        }
        found
    }

    pub fn is_local(&self) -> bool {
        self.bases.is_empty() && self.others.is_empty()
    }

    /// Returns the folder, if the entry is a local one.
    fn add(&mut self, dir: &Path, field: &str, text: &str, location: Location) -> Option<PathBuf> {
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
        let is_url = paths.iter().flatten().any(|path| path.starts_with("http://") || path.starts_with("https://"));
        match RemoteModule::of_base(text).filter(|_| is_include && !text.contains('\n')) {
            Some(Ok(remote)) => self.bases.push(ModuleUse::new(remote, ModuleReader::Kustomize, location)),
            Some(Err(error)) if !dir.join(text).exists() => self.others.push((location, error)),
            _ if is_url && (is_include || FILES.split(' ').any(|name| name == field)) => {
                self.others.push((location, cannot_lock("a file that a kustomization names by its URL")))
            }
            _ if CHARTS.contains(&field) => self.others.push((location, cannot_lock("a chart in `helmCharts`"))),
            _ if is_include => return real_path(&dir.join(text)),
            _ => {}
        }
        None
    }
}

type Scalar = (String, String, usize);

/// Each value with the keys above it, joined by dots, and its line.
fn scalars(file: &TextFile) -> Result<Vec<Scalar>> {
    // Aliases of aliases can double a document at every step.
    const MOST_VALUES: usize = 200_000;
    /// A list or a mapping that has begun.
    struct Open {
        anchor: usize,
        field: String,
        first_value: usize,
        /// For a mapping, the key whose value comes next.
        key: Option<Option<String>>,
    }
    let joined =
        |parts: [&str; 2]| Vec::from_iter(parts.into_iter().filter(|part| !matches!(*part, "" | "<<"))).join(".");
    let (mut values, mut open, mut anchors) =
        (Vec::<Scalar>::new(), Vec::<Open>::new(), BTreeMap::<_, Vec<Scalar>>::new());
    for event in Parser::new_from_str(&file.text) {
        let invalid = |line, cause: &str| {
            Error::new(format!("invalid YAML: {cause}"))
                .at(file.line(line))
                .help("correct it, or list the folder in `exclude`")
        };
        let (event, span) = event.map_err(|error| invalid(error.marker().line(), error.info()))?;
        let line = span.start.line();
        if values.len() > MOST_VALUES || open.len() > 128 {
            return Err(invalid(line, "it is too large, or nested too deeply"));
        }
        if let (Event::Scalar(text, ..), Some(Open { key: Some(key @ None), .. })) = (&event, open.last_mut()) {
            *key = Some(text.to_string());
            continue;
        }
        let mut field = || {
            open.last_mut().map_or(String::new(), |above| {
                joined([&above.field, &above.key.as_mut().and_then(Option::take).unwrap_or_default()])
            })
        };
        match event {
            Event::Scalar(text, _, anchor, _) => {
                anchors.extend((anchor > 0).then(|| (anchor, vec![(String::new(), text.to_string(), line)])));
                values.push((field(), text.into_owned(), line));
            }
            Event::Alias(anchor) => {
                let (field, copied) = (field(), anchors.get(&anchor).into_iter().flatten());
                values.extend(copied.map(|(below, text, _)| (joined([&field, below]), text.clone(), line)));
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                let (field, key) = (field(), matches!(event, Event::MappingStart(..)).then_some(None));
                open.push(Open { anchor, field, first_value: values.len(), key });
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { anchor: anchor @ 1.., field, first_value, .. }) = open.pop() else { continue };
                let below = |(whole, text, line): &Scalar| {
                    (whole[field.len()..].trim_start_matches('.').into(), text.clone(), *line)
                };
                anchors.insert(anchor, values[first_value..].iter().map(below).collect());
            }
            _ => {}
        }
    }
    values.retain(|(_, text, _)| !matches!(text.as_str(), "" | "~" | "null"));
    Ok(values)
}
