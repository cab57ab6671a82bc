//! Taking over the global default of tfenv, tenv and the like. Their files are only read.

use std::path::PathBuf;

use iacup_shims::base::{Environment, Limit, Result, TextFile};
use iacup_shims::model::Tool;
use iacup_shims::project::version_file;
use iacup_shims::settings::CONFIG;

use crate::ops::{BuildEdit, Draft, Services, save};
use crate::store::SHIM;

/// The files that may hold a tool's global default, strongest first.
fn global_files(env: &Environment, tool: &Tool) -> Vec<PathBuf> {
    let (manager, tenv_folder) = match tool.name() {
        "terraform" => ("tfenv", "Terraform"),
        "tofu" => ("tofuenv", "OpenTofu"),
        "terragrunt" => ("tgenv", "Terragrunt"),
        _ => return Vec::new(),
    };
    let variable = |suffix: &str| env.path(&format!("{}_{suffix}", manager.to_ascii_uppercase()));
    let in_home = |relative: &str| Some(env.user_folder()?.join(relative));
    let own = [
        variable("CONFIG_DIR"),
        variable("ROOT"),
        in_home(&format!(".{manager}")),
        in_home(&format!(".config/{manager}")),
    ];
    let tenv = [env.path("TENV_ROOT"), variable("ROOT"), in_home(".tenv")]
        .into_iter()
        .flatten()
        .map(|root| root.join(tenv_folder));
    let files = own
        .into_iter()
        .flatten()
        .chain(tenv)
        .map(|folder| folder.join("version"));
    in_home(&tool.version_file())
        .into_iter()
        .chain(files)
        .collect()
}

/// Returns the tools that got a default. It is done once, so that a default the user later removes stays removed.
pub fn import_defaults(services: &Services) -> Result<Vec<Tool>> {
    let (settings, mut imported) = (&services.settings, Vec::new());
    if services.store.program(SHIM).exists() {
        return Ok(imported);
    }
    services.store.prepare()?;
    let path = settings.home.root().join(CONFIG);
    let _lock = services.store.lock_for_editing(&path);
    for tool in Tool::BUILT_IN
        .into_iter()
        .filter(|tool| !settings.config.defaults.contains_key(tool))
    {
        let Some(file) = global_files(&settings.env, &tool)
            .into_iter()
            .find(|file| file.is_file())
        else {
            continue;
        };
        match TextFile::read(&file, Limit::PIN).and_then(|file| version_file::read(&file)) {
            Ok(pin) => {
                let mut draft = Draft::open(&path)?;
                draft.set_entry(
                    "defaults",
                    &tool,
                    Some(&pin.request.to_string()),
                    BuildEdit::Keep,
                )?;
                save::all(services, &[draft.edit()?], || Ok(()))?;
                services.terminal.step(format!(
                    "took over the default {tool} {} from {}",
                    pin.request,
                    file.display()
                ));
                imported.push(tool);
            }
            Err(error) => services
                .terminal
                .warn(format!("did not take over a default: {}", error.message())),
        }
    }
    Ok(imported)
}
