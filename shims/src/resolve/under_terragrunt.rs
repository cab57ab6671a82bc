//! Keeps each terragrunt unit on its own pins, wherever terragrunt runs it.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha1::{Digest, Sha1};

use super::{Demand, Query};
use crate::module::Requirements;
use crate::module::terragrunt::{is_unit, repository_root};
use crate::pins::{Origin, Search};
use crate::text::shown;
use crate::tool::Tool;
use crate::{Error, Result};

/// Where terragrunt was started. It tells children where to look for units, and chooses no version.
pub(super) const STARTED_IN: &str = "IACUP_TERRAGRUNT_DIR";
const CACHE: &str = ".terragrunt-cache";

/// Like `Demand::find`, but in a copy of a unit's code it is the unit that chooses.
pub fn demand(search: &Search<'_>, query: Query<'_>) -> Result<Demand> {
    let (tool, working_dir) = (query.tool, query.dir);
    let env = &search.context.env;
    let overridden = query.request.is_some() || env.get(&tool.version_variable()).is_some();
    let units = if tool.is_engine() { possible_units(search, working_dir, tool)? } else { None };
    let Some(units) = units.filter(|units| !(units.is_empty() && overridden)) else {
        return Demand::find(search, query);
    };

    let mut agreed: Option<Demand> = None;
    for dir in &units {
        let demand = Demand::find(search, Query { dir, ..query.clone() })?;
        let outcome = |demand: &Demand| (demand.key.clone(), demand.build, demand.locked().cloned());
        match &agreed {
            Some(first) if outcome(first) != outcome(&demand) => {
                let said = |demand: &Demand| format!("{}: {}", demand.key, demand.pin.origin);
                return Err(unknown_unit(working_dir).note(said(first)).note(said(&demand)));
            }
            Some(_) => {}
            None => agreed = Some(demand),
        }
    }
    let mut demand = agreed.ok_or_else(|| unknown_unit(working_dir))?;
    if matches!(demand.pin.origin, Origin::Path | Origin::Default(_))
        && !Requirements::read(working_dir, tool)?.all.is_empty()
    {
        // The unit says nothing, so the module that it fetched may.
        return Demand::find(search, query);
    }
    if demand.pin.request.is_floating() && demand.locked().is_none() {
        demand.requirements.all.extend(Requirements::read(working_dir, tool)?.all);
    }
    Ok(demand)
}

pub(super) fn unknown_unit(working_dir: &Path) -> Error {
    Error::new(format!("cannot tell which terragrunt unit {} belongs to, and so which pin applies", shown(working_dir)))
        .help("run terragrunt through iacup's shim, and keep its download directory in the unit (the default)")
}

/// The units that `dir` may be working for, or `None` if it is an ordinary directory.
pub(super) fn possible_units(search: &Search<'_>, dir: &Path, tool: &Tool) -> Result<Option<Vec<PathBuf>>> {
    let env = &search.context.env;
    let hash = unit_hash_in(dir);
    let holder = dir.ancestors().find(|dir| dir.ends_with(CACHE)).and_then(Path::parent).filter(|dir| is_unit(dir));
    let started_in = env.path(STARTED_IN);
    if let Some(unit) = holder.filter(|unit| hash.is_none_or(|hash| is_hash_of(hash, unit)) || started_in.is_none()) {
        return Ok(Some(vec![unit.to_owned()]));
    }
    // Terragrunt passes on the PWD of the shell that started it, which serves when our shim did not.
    let started_in = started_in.or_else(|| hash.and(env.path("PWD")));
    let Some(started_in) = started_in else { return Ok(hash.map(|_| Vec::new())) };
    let top = project_top(search, &started_in);
    if hash.is_none() {
        let has_own_pin = search.nearest_pin(dir, tool)?.is_some_and(|(_, pinned_in)| !top.starts_with(pinned_in));
        if dir.starts_with(top) || is_unit(dir) || has_own_pin {
            return Ok(None);
        }
    }
    if hash.is_some_and(|hash| is_hash_of(hash, &started_in)) {
        return Ok(Some(vec![started_in]));
    }
    let mut units = units_below(top);
    // Someone may be looking around in the copy itself, which holds a `terragrunt.hcl` too.
    units.retain(|unit| unit_hash_in(unit).is_none());
    let named = units.iter().find(|unit| hash.is_some_and(|hash| is_hash_of(hash, unit))).cloned();
    Ok(Some(named.or(holder.map(Path::to_owned)).map_or(units, |unit| vec![unit])))
}

/// Terragrunt works in `<download dir>/<hash of the unit's path>/<hash of the source>`.
fn unit_hash_in(dir: &Path) -> Option<&str> {
    fn hash(dir: &Path) -> Option<&str> {
        let name = dir.file_name()?.to_str()?;
        // Ordinary names can have the right length and alphabet, but not also the right padding bits and capitals.
        let looks_random = name.len() == 27 && name.contains(|c: char| c.is_ascii_uppercase());
        (looks_random && BASE64_URL_SAFE_NO_PAD.decode(name).is_ok()).then_some(name)
    }
    dir.ancestors().find_map(|dir| hash(dir).and(hash(dir.parent()?)))
}

fn is_hash_of(hash: &str, unit: &Path) -> bool {
    let path = unit.to_string_lossy();
    let spellings = [path.to_string(), path.trim_start_matches(r"\\?\").replace('\\', "/")];
    spellings.iter().any(|path| BASE64_URL_SAFE_NO_PAD.encode(Sha1::digest(path)) == hash)
}

/// The repository, or without one the folder of the root configuration or of the nearest pin.
pub(super) fn project_top<'d>(search: &Search<'_>, dir: &'d Path) -> &'d Path {
    let user_home = search.context.env.path("HOME");
    let holds_root = |dir: &&Path| dir.join("root.hcl").is_file() || is_unit(dir);
    let pinned = || [Tool::TERRAFORM, Tool::TOFU].iter().find_map(|tool| Some(search.nearest_pin(dir, tool).ok()??.1));
    let configured = || dir.ancestors().filter(holds_root).chain(pinned()).min_by_key(|dir| dir.components().count());
    let is_project = |top: &&Path| top.parent().is_some() && Some(*top) != user_home.as_deref();
    repository_root(dir).filter(is_project).or_else(|| configured().filter(is_project)).unwrap_or(dir)
}

pub(super) fn units_below(top: &Path) -> Vec<PathBuf> {
    let (mut units, mut pending) = (Vec::new(), vec![top.to_owned()]);
    while let Some(dir) = pending.pop() {
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            let skipped = [".git", ".terraform", CACHE, "node_modules"].iter().any(|name| entry.file_name() == *name);
            if !skipped && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(entry.path());
            }
        }
        units.extend(is_unit(&dir).then_some(dir));
    }
    units.sort();
    units
}
