//! What a kustomization is expected to take from the network, down through its remote bases.

use std::collections::BTreeSet;
use std::path::Path;

use iacup_shims::base::{Error, Files, Limit, Location, Result, real_path};
use iacup_shims::launch::{KustomizeCall, KustomizeCommand};
use iacup_shims::model::ModuleKey;
use iacup_shims::project::ProjectReader;
use serde::{Deserialize, Serialize};

use crate::ops::Services;
use crate::ops::exec::modules::admit::{
    Admitted, MayAdd, ModuleInUse, UsedAs, admit, leave_to_tool,
};
use crate::plan::{Kustomization, ModuleReader, ModuleUse, module_folder};
use crate::sources::RemoteModule;
use crate::store::StoredModule;

/// The endings of a URL that surely names a file.
const FILE_ENDINGS: [&str; 3] = [".yaml", ".yml", ".json"];

#[derive(Default)]
pub struct Prediction {
    pub has_full_lock: bool,
    /// One for each line that names a base.
    pub bases: Vec<AdmittedBase>,
    /// Whether something was left to Kustomize, which then needs the network.
    pub has_gaps: bool,
    /// Whether Kustomize runs helm, whose shim may have to download it.
    pub has_charts: bool,
    /// The URLs of the files that were left to Kustomize.
    pub file_urls: Vec<String>,
    pub doubts: Vec<Doubt>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AdmittedBase {
    pub key: ModuleKey,
    /// The content, which was just checked against the lock. Without any, the real `git` fetches.
    pub stored: Option<StoredModule>,
}

/// A URL that may be a base or not. It is a gap unless Kustomize asks `git` for it.
pub struct Doubt {
    pub url: String,
    pub why: Error,
}

impl Prediction {
    /// Reads the kustomization, and admits each base that it leads to.
    pub fn admit(
        services: &Services,
        reader: &ProjectReader<'_>,
        call: &KustomizeCall<'_>,
    ) -> Result<Self> {
        let lock = reader.lock(&call.dir)?;
        let mut prediction = Self {
            has_full_lock: lock.is_some_and(|lock| lock.full.is_some()),
            ..Self::default()
        };
        if call.command == KustomizeCommand::AddEntry {
            return Ok(prediction);
        }

        let mut pending = Vec::new();
        if call.is_local {
            pending = prediction.read(services, &reader.files, &call.dir, &call.dir)?;
        } else if let Some(Ok(remote)) = call.target.to_str().and_then(RemoteModule::of_base) {
            pending.push(base_in_use(remote, &call.dir, None));
        }

        let mut folders_read = BTreeSet::new();
        while !pending.is_empty() {
            let uses = std::mem::take(&mut pending);
            let outcomes = admit_bases(services, reader, &uses)?;
            for (used, outcome) in uses.iter().zip(outcomes) {
                let key = used.remote.key();
                let Admitted::Served { entry, module, .. } = outcome else {
                    prediction.bases.push(AdmittedBase { key, stored: None });
                    continue;
                };
                let stored = Some(module.stored.clone());
                prediction.bases.push(AdmittedBase { key, stored });

                // A folder that the base lacks is Kustomize's to report.
                if let Ok(folder) = module_folder(&module, &entry, &used.remote.folder)
                    && let Some(dir) = real_path(&module.stored.files().join(folder))
                    && folders_read.insert(dir.clone())
                {
                    for mut nested in prediction.read(services, &reader.files, &dir, &call.dir)? {
                        nested.location.clone_from(&used.location);
                        pending.push(nested);
                    }
                }
            }
        }
        Ok(prediction)
    }

    pub fn is_local(&self) -> bool {
        self.bases.is_empty() && !self.has_gaps && self.doubts.is_empty()
    }

    /// Judges the gaps of the kustomization in `dir`, and returns its bases.
    fn read(
        &mut self,
        services: &Services,
        files: &Files,
        dir: &Path,
        user: &Path,
    ) -> Result<Vec<ModuleInUse>> {
        let kustomization = Kustomization::read(files, dir);
        self.has_charts |= kustomization.first_chart.is_some();
        if self.has_full_lock {
            for (location, why) in kustomization.others {
                let url = url_on_line(files, &location);
                self.add_gap(services, user, url, why.at(location))?;
            }
        }

        let in_use = |base: ModuleUse| Some(base_in_use(base.remote?, user, Some(base.location)));
        Ok(kustomization.bases.into_iter().filter_map(in_use).collect())
    }

    fn add_gap(
        &mut self,
        services: &Services,
        user: &Path,
        url: Option<String>,
        why: Error,
    ) -> Result<()> {
        if let Some(url) = url {
            if !FILE_ENDINGS.iter().any(|ending| url.ends_with(ending)) {
                self.doubts.push(Doubt { url, why });
                return Ok(());
            }
            self.file_urls.push(url);
        }
        self.has_gaps = true;
        leave_to_tool(services, user, why, MayAdd::Yes)
    }
}

pub fn base_in_use(remote: RemoteModule, user: &Path, location: Option<Location>) -> ModuleInUse {
    ModuleInUse {
        remote,
        knows_folder: true,
        used_as: UsedAs::Base,
        user: user.to_owned(),
        location,
    }
}

/// Admits bases under their own folder's policy, and under the working directory's too.
pub fn admit_bases(
    services: &Services,
    reader: &ProjectReader<'_>,
    uses: &[ModuleInUse],
) -> Result<Vec<Admitted>> {
    let policy = reader.policy(&services.settings.cwd)?;
    for used in uses {
        let base = ModuleUse::new(used.remote.clone(), ModuleReader::Kustomize, used.place());
        base.under(&policy).check_policy(None)?;
    }
    admit(services, uses, MayAdd::Yes)
}

/// Whether `url` names something inside the repository that Kustomize asks `git` for.
pub fn is_in_repository(url: &str, repository: &str) -> bool {
    let rest = url.strip_prefix(repository);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
}

/// The web address on a line of a kustomization, if there is exactly one and it is no chart's.
fn url_on_line(files: &Files, location: &Location) -> Option<String> {
    let bytes = files.read_bytes(&location.path, Limit::LOCK).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let line = text.lines().nth(location.line.checked_sub(1)?)?;

    if line.contains("repo:") || line.contains("chartRepoUrl:") {
        return None;
    }

    let words = line.split([' ', '\t', '"', '\'', ',', '[', ']', '{', '}']);
    let mut urls = words
        .take_while(|word| !word.starts_with('#'))
        .filter(|word| word.starts_with("https://") || word.starts_with("http://"));
    match [urls.next(), urls.next()] {
        [Some(url), None] => Some(url.to_owned()),
        _ => None,
    }
}
