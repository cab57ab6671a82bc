//! The `config.toml` of an exported home.

use std::path::Path;

use iacup_shims::base::{Error, Limit, Result, TextFile};
use iacup_shims::model::{BuildChoice, Origin, Package, Tool};
use iacup_shims::settings::{CONFIG, Config};

use crate::fetch::WantedPackage;
use crate::ops::{BuildEdit, Draft};
use crate::store::Stored;

/// An entry of the image's `[defaults]`.
struct ToolDefault {
    request: String,
    build: BuildChoice,
}

/// Gives the text of the file from `--config`, with a default for each tool that it has none for.
/// `local` is this machine's configuration.
pub fn render(
    local: &Config,
    given: Option<&Path>,
    wanted: &[WantedPackage],
    contents: &[Stored],
) -> Result<String> {
    let file = match given {
        Some(path) => TextFile::read(path, Limit::PIN)?,
        None => TextFile::decode(Path::new(CONFIG), Vec::new())?,
    };
    let mut given = Config::default();
    given.add_file(file.clone())?;
    let mut draft = Draft::of(file);

    let packages: Vec<&Package> = contents
        .iter()
        .filter_map(Stored::as_package)
        .map(|installed| &installed.package)
        .collect();
    let has_providers = packages
        .iter()
        .any(|package| package.name.as_provider().is_some());
    if has_providers && given.provider_store.is_none() {
        draft.file.text.insert_str(0, "provider_store = true\n");
    }

    for tool in local.tools() {
        let mut exported = packages.clone();
        exported.retain(|package| package.name.as_tool() == Some(&tool));
        if local.defines(&tool) && !given.defines(&tool) {
            if exported.is_empty() {
                continue;
            }
            return Err(undefined_in_image(&tool));
        }

        if let Some(default) = default_of(local, &tool, wanted, &exported)?
            && !given.defaults.contains_key(&tool)
        {
            let build = BuildEdit::Set(default.build);
            draft.set_entry("defaults", &tool, Some(&default.request), build)?;
        }
    }
    Ok(draft.file.text)
}

/// The default for `tool` in an image that has the `exported` builds of it.
///
/// A tool that was asked for by name should run without a pin, in the version that the image has.
/// So that version takes the place of this machine's default, unless the default allows an exported
/// version too.
fn default_of(
    local: &Config,
    tool: &Tool,
    wanted: &[WantedPackage],
    exported: &[&Package],
) -> Result<Option<ToolDefault>> {
    let named = named_default(tool, wanted);
    let Some(entry) = local.defaults.get(tool) else {
        return Ok(named);
    };
    let entry = entry.clone()?;
    let Some(request) = entry.request else {
        return Ok(named);
    };

    let allows_exported = exported
        .iter()
        .any(|package| request.admits(&package.version));
    if named.is_some() && !allows_exported {
        return Ok(named);
    }
    Ok(Some(ToolDefault {
        request: request.to_string(),
        build: entry.build,
    }))
}

/// The last version of `tool` that the command line asked for.
fn named_default(tool: &Tool, wanted: &[WantedPackage]) -> Option<ToolDefault> {
    let named = wanted.iter().rfind(|WantedPackage { dependency, .. }| {
        dependency.name.as_tool() == Some(tool) && dependency.pin.origin == Origin::CommandLine
    })?;
    Some(ToolDefault {
        request: named.version.to_string(),
        build: named.dependency.build,
    })
}

fn undefined_in_image(tool: &Tool) -> Error {
    let problem = format!("{tool} is a tool of your own, and the image would not know it");
    Error::new(problem).help(format!("give a file with its [tool.{tool}] to --config"))
}
