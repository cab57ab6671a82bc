//! What `status` and `doctor` both point out: settings that are allowed, but that keep iacup from doing its work.

use std::path::Path;

use iacup_shims::base::Error;
use iacup_shims::launch::{binary_chosen_by_user, program_name};
use iacup_shims::model::Tool;
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::{is_shim, programs_on_path};
use iacup_shims::settings::Settings;

use crate::plan::{Inventory, Root, RootKind};

/// Terragrunt is told to run a program that is not one of the shims.
pub fn bypassed_pin(settings: &Settings, inventory: &Inventory) -> Option<Error> {
    let (variable, program) = binary_chosen_by_user(&settings.env)?;
    let is_bare_name = Path::new(program).components().count() == 1;
    let found = if is_bare_name {
        programs_on_path(&settings.env, program.to_str()?)
            .into_iter()
            .next()
    } else {
        Some(settings.cwd.join(program))
    };
    let name = program_name(program)?;
    let is_followed = |root: &Root| {
        name == root.engine.name() && found.as_ref().is_some_and(|path| is_shim(path, None))
    };
    let uses_terragrunt = |root: &Root| {
        root.kind == RootKind::Unit || root.tools.iter().any(|used| used.tool == Tool::TERRAGRUNT)
    };
    let root = inventory.roots.iter().find(|root| {
        uses_terragrunt(root) && root.engine_dependency().is_some() && !is_followed(root)
    })?;
    let problem = format!(
        "{variable} makes terragrunt run {}, and not the {} that is pinned",
        program.display(),
        root.engine
    );
    Some(Error::new(problem).help(format!("unset {variable}, or set it to `{}`", root.engine)))
}

/// A root has providers, and its `init` downloads its own copy of each.
pub fn store_is_off(reader: &ProjectReader<'_>, inventory: &Inventory) -> Option<Error> {
    let settings = reader.settings;
    let has_providers = |root: &Root| {
        root.required_providers(&settings.env)
            .is_ok_and(|found| !found.providers.is_empty())
    };
    let root = inventory
        .roots
        .iter()
        .find(|root| reader.uses_provider_store(&root.path) == Ok(false) && has_providers(root))?;
    let advice = match settings.config.provider_store {
        Some(_) => {
            "remove `provider_store = false` from config.toml, or unset IACUP_PROVIDER_STORE"
        }
        None => {
            "add an iacup.toml to the repository, even an empty one, or set `provider_store = true` in config.toml"
        }
    };
    Some(
        Error::new(format!(
            "the provider store is off, so `{} init` downloads a copy for each root",
            root.engine
        ))
        .help(advice),
    )
}
