//! Which companion tools count in a directory, and what to say about those that do not.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use iacup_shims::base::{Error, joined, shown};
use iacup_shims::model::Tool;
use iacup_shims::project::{ProjectReader, is_managed, unmanaged_pin};
use iacup_shims::resolve::{Query, Scope, tool_dependency};

use super::{Inventory, Kustomization};

/// Whether commands take notice of `tool` in `dir`. A companion must be managed there, or be chosen by the user.
pub(super) fn counts(reader: &ProjectReader<'_>, dir: &Path, tool: &Tool, scope: Scope) -> bool {
    let (config, env) = (&reader.settings.config, &reader.settings.env);
    let has_default =
        || config.defaults.contains_key(tool) && unmanaged_pin(reader, dir, tool).is_none();
    !config.is_companion(tool)
        || is_managed(reader, dir, tool)
        || (scope == Scope::User && env.get(&tool.version_variable()).is_some())
        || (scope != Scope::Repository && has_default())
}

/// One warning for all the pins of companions that `manage` leaves out.
pub fn unmanaged_pins(reader: &ProjectReader<'_>, inventory: &Inventory) -> Option<Error> {
    let mut first_files = BTreeMap::new();
    for tool in reader.settings.config.companions() {
        let file = inventory
            .roots
            .iter()
            .find_map(|root| unmanaged_pin(reader, &root.path, &tool));
        // A file that cannot be read at all says nothing about this tool.
        let is_named =
            |root: &super::Root| matches!(reader.nearest_pin(&root.path, &tool), Ok(Some(_)));
        let is_pinned = file.is_some() && inventory.roots.iter().any(|root| is_named(root));
        first_files.extend(file.filter(|_| is_pinned).map(|file| (tool, shown(&file))));
    }
    let (tools, files) = (
        joined(first_files.keys()),
        joined(BTreeSet::from_iter(first_files.values())),
    );
    let quoted = joined(first_files.keys().map(|tool| format!("\"{tool}\"")));
    let warning = Error::new(format!("iacup does not manage {tools}, pinned in {files}")).help(format!(
        "for iacup to install, lock, mirror and export such a tool, list it in iacup.toml: `manage = [{quoted}]`"
    ));
    (!first_files.is_empty()).then_some(warning)
}

/// A warning if a kustomization has charts, and iacup has no helm to provide there.
pub fn missing_helm(
    reader: &ProjectReader<'_>,
    inventory: &Inventory,
    scope: Scope,
) -> Option<Error> {
    let helm = reader.settings.config.find_tool(Tool::HELM.name())?;
    // A pin that cannot be read is reported with the others.
    let has_helm = |dir: &Path| {
        let dependency = || {
            tool_dependency(
                reader,
                Query {
                    scope,
                    ..Query::new(&helm, dir)
                },
            )
        };
        counts(reader, dir, &helm, scope) && !dependency().is_ok_and(|found| found.uses_path())
    };
    let without = inventory.kustomizations.iter().filter(|dir| !has_helm(dir));
    let users = Vec::from_iter(
        without.filter_map(|dir| Some((dir, Kustomization::read(&reader.files, dir).first_chart?))),
    );
    let fix = match unmanaged_pin(reader, users.first()?.0, &helm) {
        Some(file) => format!(
            "put `manage = [\"helm\"]` in iacup.toml, so that the pin in {} counts",
            shown(&file)
        ),
        None => "pin it with `iacup pin helm@VERSION`".to_owned(),
    };
    let places = BTreeSet::from_iter(users.iter().map(|(_, chart)| format!("at {chart}")));
    let warning = Error::new(
        "`kustomize build --enable-helm` needs helm for a chart, and iacup has no pin of helm",
    );
    Some(places.iter().fold(warning, Error::note).help(fix))
}
