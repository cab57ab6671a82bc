//! One run of terragrunt, as its shim describes it to the stand-in `git` and to the engine's shim.
//!
//! The description lies beside the stand-in, in a private folder on PATH. It is found through PATH
//! alone, so a hook that clears its other variables still reaches the real `git`.

use std::collections::BTreeMap;
use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use iacup_shims::base::{Environment, Error, IoContext, Result};
use iacup_shims::launch::{BELOW_ENGINE, Launch, SourceFolder};
use iacup_shims::model::Tool;
use iacup_shims::project::{ProjectReader, TERRAGRUNT_CACHE, unit_hash_in};
use iacup_shims::resolve::possible_units;
use iacup_shims::settings::Settings;
use serde::{Deserialize, Serialize};

use super::options::Options;
use super::render::Renderer;
use super::units::hashes_of;
use crate::ops::exec::modules::admit::{MayAdd, NOTICES_VARIABLE};
use crate::ops::exec::private_folder;

const DESCRIPTION: &str = "terragrunt-run.json";
/// Terragrunt sets this variable for each hook.
pub const HOOK_NAME: &str = "TG_CTX_HOOK_NAME";

#[derive(Serialize, Deserialize)]
pub struct Run {
    /// The folder in which terragrunt starts.
    pub start: PathBuf,
    pub began_at: SystemTime,
    /// The units that were in reach at the start, by the hash that names their folder in the cache.
    units: BTreeMap<String, PathBuf>,
    pub overrides_sources: bool,
    /// Whether terragrunt may take other sources than those that iacup reads in the units.
    pub may_differ_from_units: bool,
    is_readonly: bool,
    pub renderer: Option<Renderer>,
}

impl Run {
    /// `units` has the real path of each unit, by each way in which terragrunt may spell it.
    pub fn new(
        options: &Options,
        start: &Path,
        units: &BTreeMap<PathBuf, PathBuf>,
        renderer: Option<Renderer>,
    ) -> Self {
        let mut by_hash = BTreeMap::new();
        for (spelled, dir) in units {
            for hash in hashes_of(spelled) {
                by_hash.insert(hash, dir.clone());
            }
        }
        Self {
            start: start.to_owned(),
            began_at: SystemTime::now(),
            units: by_hash,
            overrides_sources: options.overrides_sources(),
            may_differ_from_units: options.overrides_sources() || options.has_other_config,
            is_readonly: options.is_readonly,
            renderer,
        }
    }

    /// Puts the stand-in and this description into `folder`, and has terragrunt use them. Returns
    /// the file in which its children leave their notices about the lock.
    pub fn begin(
        &self,
        settings: &Settings,
        folder: &Path,
        launch: &mut Launch,
    ) -> Result<PathBuf> {
        let Some(iacup) = &settings.executable else {
            return Err(Error::new("cannot tell where iacup is").help("mount /proc"));
        };
        private_folder::link_or_copy(iacup, &folder.join(format!("git{EXE_SUFFIX}")))?;
        let description = folder.join(DESCRIPTION);
        let json = serde_json::to_vec(self).map_err(Error::new)?;
        fs::write(&description, json).cannot("write", &description)?;

        let mut path = vec![folder.to_owned()];
        path.extend(users_path(&settings.env));
        launch.set("PATH", std::env::join_paths(path).map_err(Error::new)?);
        // The content-addressed store would pass the stand-in by. And when one of its downloads
        // fails, terragrunt removes the unit's folder with its state.
        launch.set("TG_NO_CAS", "true");
        // A hook or a provisioner may have started this terragrunt.
        launch.unset(HOOK_NAME);
        launch.unset(BELOW_ENGINE);

        let notices = folder.join("notices");
        launch.set(NOTICES_VARIABLE, &notices);
        Ok(notices)
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let description = folder.join(DESCRIPTION);
        let json = fs::read(&description).cannot("read", &description)?;
        serde_json::from_slice(&json).map_err(Error::new)
    }

    pub fn may_add(&self) -> MayAdd {
        if self.is_readonly {
            MayAdd::No
        } else if self.overrides_sources {
            MayAdd::WithoutLocking
        } else {
            MayAdd::Yes
        }
    }
}

pub fn is_folder_of_run(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".iacup-") && folder.join(DESCRIPTION).is_file()
}

/// The private folder of the run that this process is part of.
pub fn folder_on_path(env: &Environment) -> Option<PathBuf> {
    std::env::split_paths(env.get("PATH")?).find(|folder| is_folder_of_run(folder))
}

/// The folders on PATH, without the stand-in's.
pub fn users_path(env: &Environment) -> Vec<PathBuf> {
    std::env::split_paths(env.get("PATH").unwrap_or_default())
        .filter(|folder| !is_folder_of_run(folder))
        .collect()
}

/// The unit that terragrunt uses `folder` for, if that can be told. A stack may have generated it.
pub fn unit_with_folder(
    reader: &ProjectReader<'_>,
    run: Option<&Run>,
    folder: &SourceFolder,
) -> Result<Option<PathBuf>> {
    let hash = unit_hash_in(&folder.path).unwrap_or_default();
    if let Some(unit) = run.and_then(|run| run.units.get(hash)) {
        return Ok(Some(unit.clone()));
    }

    let mut above = folder.path.ancestors();
    let cache = above.find(|dir| dir.ends_with(TERRAGRUNT_CACHE));
    if let Some(owner) = cache.and_then(Path::parent)
        && hashes_of(owner).contains(hash)
    {
        return Ok(Some(owner.to_owned()));
    }

    match possible_units(reader, &folder.path, &Tool::TERRAFORM)?.as_deref() {
        Some([unit]) => Ok(Some(unit.clone())),
        _ => Ok(None),
    }
}
