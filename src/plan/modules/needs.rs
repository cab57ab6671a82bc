//! Reads what a folder of a fetched module needs: providers, a version of the engine, and other remote modules.

use std::collections::BTreeSet;
use std::path::PathBuf;

use iacup_shims::base::{Environment, Error, Files, Location, Result, real_path};
use iacup_shims::model::Tool;
use iacup_shims::project::{
    LockedModule, ModuleFiles, ModuleGap, ModuleNeeds, RequiredProviders, Requirements, Unit,
};

use super::{Kustomization, ModuleReader, ModuleUse, uses_in};
use crate::sources::clean_folder;
use crate::store::InstalledModule;
use crate::sys::files::slashed;

/// The folder of `module` that a source's `//folder` names, after the one that its registry adds.
pub fn module_folder(
    module: &InstalledModule,
    locked: &LockedModule,
    folder: &str,
) -> Result<String> {
    let whole = clean_folder(&format!("{}/{folder}", locked.subdirectory))?;
    module.receipt.files.folder(&whole).ok_or_else(|| {
        Error::new(format!(
            "{} has no folder `{whole}`",
            module.receipt.release
        ))
        .help("correct the part after `//` in its source")
    })
}

/// What the lock records for `used`, and the remote modules that it calls with their sources.
pub fn needs_of(
    files: &Files,
    used: &ModuleUse,
    module: &InstalledModule,
    locked: &LockedModule,
    env: &Environment,
) -> Result<(ModuleNeeds, Vec<ModuleUse>)> {
    let top = real_path(&module.stored.files()).unwrap_or(module.stored.files());
    let dir = top.join(
        module_folder(module, locked, &used.folder).map_err(|error| error.at(&used.location))?,
    );
    let mut needs = ModuleNeeds::default();
    let read = match &used.reader {
        ModuleReader::Kustomize => {
            let Kustomization {
                bases,
                others,
                folders,
                ..
            } = Kustomization::read(files, &dir);
            Ok((
                bases,
                others.into_iter().map(|(place, _)| place).collect(),
                folders,
            ))
        }
        ModuleReader::Engine(engine) => ModuleFiles::in_dir(files, &dir, engine)
            .and_then(|code| read_code(files, code, engine, false, &mut needs)),
        ModuleReader::Unit {
            engine, dir: unit, ..
        } => Unit::read(files, unit, engine, env).and_then(|unit| {
            let code = match unit {
                Some(unit) => unit.module_over(Some(&dir), engine)?.0,
                None => ModuleFiles::in_dir(files, &dir, engine)?,
            };
            // A unit's own files may call modules anywhere.
            read_code(files, code, engine, true, &mut needs)
                .map(|(calls, gaps, _)| (calls, gaps, BTreeSet::new()))
        }),
    };
    let in_module = |error: Error| {
        error.note(format!(
            "in {}, which {} uses",
            module.receipt.release, used.location
        ))
    };
    let (calls, gaps, folders) = read.map_err(in_module)?;
    if folders.iter().any(|folder| !folder.starts_with(&top)) {
        return Err(in_module(
            Error::new("a relative path leads out of a remote module")
                .help("tell whoever publishes it"),
        ));
    }
    // A line of the unit's own is a gap of the unit.
    let place = |gap: &Location| {
        Some(format!(
            "{}:{}",
            slashed(gap.path.strip_prefix(&top).ok()?),
            gap.line
        ))
    };
    needs.gaps = gaps.iter().filter_map(place).collect();
    needs.calls = calls
        .iter()
        .map(|call| (call.key.clone(), call.folder.clone()))
        .collect();
    Ok((
        needs,
        calls
            .into_iter()
            .map(|call| used.child(call.key, call.folder, call.remote))
            .collect(),
    ))
}

/// Sets the providers and the version in `needs`. Returns the calls, the gaps and the folders that were read.
fn read_code(
    files: &Files,
    code: ModuleFiles,
    engine: &Tool,
    is_root: bool,
    needs: &mut ModuleNeeds,
) -> Result<(Vec<ModuleUse>, Vec<Location>, BTreeSet<PathBuf>)> {
    let required = RequiredProviders::without_remote_modules(files, &code, engine, is_root)?;
    needs.required_version = Requirements::of_files(files, code, engine)?.combined();
    needs.providers = required
        .providers
        .iter()
        .map(|(address, found)| (address.clone(), found.combined()))
        .collect();
    let (calls, unlockable) = uses_in(&required, engine);
    let missing = required.gaps.iter().filter_map(|gap| {
        if let ModuleGap::Missing(call) = gap {
            Some(call.clone())
        } else {
            None
        }
    });
    let gaps = unlockable
        .into_iter()
        .map(|(call, _)| call)
        .chain(missing)
        .collect();
    Ok((calls, gaps, required.modules))
}
