//! `init -from-module`, which copies a module into an empty folder and then treats that as a root.

use std::fs;
use std::path::Path;

use iacup_shims::base::{Error, Result};
use iacup_shims::project::{ModuleFiles, RequiredProviders, is_local_source};

use crate::ops::exec::call::EngineCall;
use crate::ops::exec::modules::admit::{
    Admitted, MayAdd, ModuleInUse, UsedAs, admit, leave_to_tool,
};
use crate::plan::module_folder;
use crate::sources::RemoteModule;
use crate::store::InstalledModule;

/// Copies the module at `source` into the root, if it is served from the lock. Returns whether it
/// did, and otherwise leaves the whole step to the engine.
pub fn copy_into_root(
    call: &EngineCall<'_>,
    source: &str,
    user: &Path,
    may_add: MayAdd,
) -> Result<bool> {
    let engine = &call.engine.tool;
    // The engine refuses a folder that holds anything, before it fetches.
    if !is_empty(&call.root.path) {
        return Ok(false);
    }
    if is_local_source(source) || Path::new(source).is_absolute() {
        judge_local_source(call, source, user, may_add)?;
        return Ok(false);
    }
    let remote = match RemoteModule::of_module(source, None, engine) {
        Ok(remote) => remote,
        Err(why) => {
            leave_to_tool(call.services, user, why.at("-from-module"), may_add)?;
            return Ok(false);
        }
    };

    let folder = remote.folder.clone();
    let used = ModuleInUse {
        remote,
        knows_folder: true,
        used_as: UsedAs::Call(engine.clone()),
        user: user.to_owned(),
        location: None,
    };
    let Some(Admitted::Served { entry, module, .. }) =
        admit(call.services, &[used], may_add)?.pop()
    else {
        return Ok(false);
    };
    let folder = module_folder(&module, &entry, &folder)?;
    copy_without_dotfiles(&module, &folder, &call.root.path)?;
    Ok(true)
}

fn is_empty(dir: &Path) -> bool {
    let mut entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.all(|entry| entry.file_name() == ".terraform")
}

/// The engine fetches the calls of a local module as it copies it, so iacup cannot serve them.
fn judge_local_source(
    call: &EngineCall<'_>,
    source: &str,
    user: &Path,
    may_add: MayAdd,
) -> Result<()> {
    let files = &call.root.files;
    let engine = &call.engine.tool;
    let module = ModuleFiles::in_dir(files, &call.root.path.join(source), engine)?;
    let required = RequiredProviders::without_remote_modules(files, &module, engine, true);
    if required.is_ok_and(|required| required.remote_calls.is_empty()) {
        return Ok(());
    }

    let problem = format!("with a local -from-module, {engine} fetches its modules unchecked");
    let help = "copy the folder yourself, and run `init` without that option";
    leave_to_tool(call.services, user, Error::new(problem).help(help), may_add)
}

/// The engine leaves out each file and folder whose name begins with a dot.
fn copy_without_dotfiles(module: &InstalledModule, folder: &str, root: &Path) -> Result<()> {
    let list = &module.receipt.files;
    let folder = list.resolve(folder).unwrap_or_default();
    for (name, entry) in list.below(&folder) {
        if name.split('/').any(|part| part.starts_with('.')) {
            continue;
        }
        let in_module = format!("{folder}/{name}");
        module.write(in_module.trim_start_matches('/'), entry, &root.join(name))?;
    }
    Ok(())
}
