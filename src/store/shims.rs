//! The home's `bin/`: iacup, the shim, and the shim again under each tool's name.

use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::base::{IoContext, Result};
use iacup_shims::launch::HANDOVER;
use iacup_shims::model::Tool;
use iacup_shims::settings::{BIN, INTERIM_EXTENSION, Settings};

use super::records::RETIRED_PREFIX;
use super::{Records, Staging, Store};
use crate::sys::{Delay, files};

pub const IACUP: &str = "iacup";
pub const SHIM: &str = "iacup-shim";

/// Puts the two programs in `bin/`, with a shim for each of `tools`. Returns the names that changed.
pub fn place_programs(
    store: &Store,
    iacup: &[u8],
    shim: &[u8],
    tools: &[Tool],
) -> Result<Vec<String>> {
    let lock = store.lock("the shims")?;
    let staging = store.stage(&lock)?;
    store.folder(BIN)?;
    let is_current = |name: &str, contents: &[u8]| {
        fs::read(store.program(name)).is_ok_and(|found| found == contents)
    };
    let place = |name: &str, contents: &[u8]| {
        if is_current(name, contents) {
            return Ok(None);
        }
        let staged = staging.path().join(name);
        fs::write(&staged, contents)
            .and_then(|()| files::set_mode(&staged, 0o755))
            .cannot("write", &staged)?;
        files::sync_file(&staged)?;
        swap_in(store, &staged, &store.program(name)).map(|()| Some(name.to_owned()))
    };
    // An interrupt would leave the shims of one release with the iacup of another.
    let _delay = Delay::begin();
    let mut changed = Vec::from_iter(place(SHIM, shim)?);
    for tool in tools.iter().filter(|tool| !is_current(tool.name(), shim)) {
        link_shim(store, &store.program(SHIM), tool, &staging)?;
        changed.push(tool.to_string());
    }
    // Last, so that after an interrupted update the old iacup sees that there is still one to do.
    changed.splice(..0, place(IACUP, iacup)?);
    files::sync_folder(&store.home.bin());
    clear_retired(store);
    Ok(changed)
}

/// The user's own program where a companion's shim would go. The home may share its `bin/` with such programs.
pub fn program_in_place_of_shim(
    Settings { config, home, .. }: &Settings,
    tool: &Tool,
) -> Option<PathBuf> {
    // The shim of every release has this text in it.
    let is_shim = |bytes: Vec<u8>| memchr::memmem::find(&bytes, HANDOVER.as_bytes()).is_some();
    let program = config
        .is_companion(tool)
        .then(|| home.find_program(tool.name()))
        .flatten();
    program.filter(|path| !fs::read(path).is_ok_and(is_shim))
}

/// Every tool, less the companions that have no shim. iacup has nothing to say about those on this machine.
pub fn tools_in_use(settings @ Settings { config, home, .. }: &Settings) -> Vec<Tool> {
    let has_shim = |tool: &Tool| {
        home.find_program(tool.name()).is_some()
            && program_in_place_of_shim(settings, tool).is_none()
    };
    config
        .tools()
        .into_iter()
        .filter(|tool| !config.is_companion(tool) || has_shim(tool))
        .collect()
}

/// Adds a shim for `tool` if the home has been set up. Returns whether it is new.
pub fn ensure_shim(store: &Store, tool: &Tool) -> Result<bool> {
    let (None, Some(shim)) = (
        store.home.find_program(tool.name()),
        store.home.find_program(SHIM),
    ) else {
        return Ok(false);
    };
    let lock = store.lock("the shims")?;
    store.folder(BIN)?;
    link_shim(store, &shim, tool, &store.stage(&lock)?).map(|()| true)
}

/// A hard link needs no privilege on Windows, and keeps the tool's name for callers that resolve symbolic ones.
fn link_shim(store: &Store, shim: &Path, tool: &Tool, staging: &Staging<'_>) -> Result<()> {
    let staged = staging.path().join(tool.name());
    if fs::hard_link(shim, &staged).is_err() {
        fs::copy(shim, &staged).cannot("copy", shim)?;
        files::sync_file(&staged)?;
    }
    swap_in(store, &staged, &store.program(tool.name()))
}

/// Replaces a program that may be running. Windows lets such a one be moved but not overwritten, which takes two renames.
/// So the new one first goes beside it as NAME.com, which Windows runs for NAME too, should iacup be killed in between.
fn swap_in(store: &Store, staged: &Path, destination: &Path) -> Result<()> {
    if !cfg!(windows) || !destination.exists() {
        return files::rename(staged, destination);
    }
    if fs::rename(staged, destination).is_ok() {
        return Ok(());
    }
    files::rename(staged, &destination.with_extension(INTERIM_EXTENSION))?;
    finish_swap(store, destination)
}

fn finish_swap(store: &Store, destination: &Path) -> Result<()> {
    if destination.exists() {
        let retired = store.folder(Records::Retired.folder())?;
        let own = tempfile::Builder::new()
            .prefix(RETIRED_PREFIX)
            .tempdir_in(&retired);
        let own = own.cannot("create a folder in", &retired)?.keep();
        files::rename(
            destination,
            &own.join(destination.file_name().unwrap_or_default()),
        )?;
    }
    files::rename(&destination.with_extension(INTERIM_EXTENSION), destination)
}

/// Completes each replacement that a killed update has left between its renames.
pub fn finish_interrupted_update(store: &Store, tools: &[Tool]) -> Result<()> {
    let programs = [IACUP, SHIM]
        .into_iter()
        .chain(tools.iter().map(Tool::name))
        .map(|name| store.program(name));
    let is_unfinished = |program: &PathBuf| program.with_extension(INTERIM_EXTENSION).is_file();
    let unfinished = Vec::from_iter(programs.filter(is_unfinished));
    if unfinished.is_empty() {
        return Ok(());
    }
    // The update may still be running.
    let _lock = store.lock("the shims")?;
    unfinished
        .into_iter()
        .filter(is_unfinished)
        .try_for_each(|program| finish_swap(store, &program))
}

/// One attempt, with no waiting: what is still running stays until the next time.
fn clear_retired(store: &Store) {
    for (path, _) in Records::Retired.list(store.home.root()) {
        let _ = fs::remove_dir_all(path);
    }
}
