//! Finds `required_version` in a module and in the local modules that it calls.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;

use super::requirements::{Enforcer, Requirement};
use super::{ModuleFile, ModuleFiles};
use crate::base::hcl::{self, HclFile, ItemFilter, Node, Value};
use crate::base::{Error, Files, Result, Skimmer};
use crate::model::{Constraint, Tool};

/// The requirements, and every folder that was read for them.
pub fn read(
    files: &Files,
    root: ModuleFiles,
    engine: &Tool,
) -> Result<(Vec<Requirement>, BTreeSet<PathBuf>)> {
    let mut seen: BTreeSet<PathBuf> = root.dirs.iter().cloned().collect();
    let mut queue = VecDeque::from([root]);
    let (mut requirements, mut skimmer) = (Vec::new(), Skimmer::default());
    let words = &["required_version", "module", "compatible_with"]
        [..if *engine == Tool::TOFU { 3 } else { 2 }];
    while let Some(module_files) = queue.pop_front() {
        let mut module = Module::default();
        for file in &module_files.files {
            if !file.lacks_all(files, &mut skimmer, words) {
                module.add(files, file, *engine == Tool::TOFU)?;
            }
        }
        requirements.extend(module.required.into_iter().chain(module.compatible));
        // A module that is not there is Terraform's to report.
        for folder in module
            .calls
            .values()
            .filter_map(|source| module_files.called_folder(source))
        {
            if seen.insert(folder.clone()) {
                queue.push_back(ModuleFiles::in_dir(files, &folder, engine)?);
            }
        }
    }
    Ok((requirements, seen))
}

#[derive(Default)]
struct Module {
    required: Vec<Requirement>,
    /// From OpenTofu's `language` block.
    compatible: Vec<Requirement>,
    /// The source of each module that it calls, by name.
    calls: BTreeMap<String, String>,
}

impl Module {
    fn add(&mut self, files: &Files, file: &ModuleFile, for_tofu: bool) -> Result<()> {
        let source = file.read(files)?;
        let may_call = || file.is_override || source.mentions("./") || source.mentions(".\\");
        let paths = [
            source
                .mentions("required_version")
                .then_some("terraform.required_version"),
            (for_tofu && source.mentions("compatible_with"))
                .then_some("language.compatible_with.opentofu"),
            (source.mentions("module") && may_call()).then_some("module.source"),
        ];
        let paths: Vec<&str> = paths.into_iter().flatten().collect();
        if paths.is_empty() {
            return Ok(());
        }
        let matters = |text: &str| {
            hcl::sets(text, "required_version") || (for_tofu && hcl::sets(text, "compatible_with"))
        };
        let enforcer = if for_tofu && !file.is_tofu {
            Enforcer::OlderTofu
        } else {
            Enforcer::Engine
        };
        let (mut required, mut compatible) = (Vec::new(), Vec::new());
        for item in source.items(ItemFilter {
            paths: &paths,
            matters: &matters,
        })? {
            match item.key.as_str() {
                "terraform" => {
                    for node in item.named("required_version") {
                        required.extend(requirement(&source, node, enforcer)?);
                    }
                }
                "language" => {
                    for node in item
                        .named("compatible_with")
                        .flat_map(|block| block.named("opentofu"))
                    {
                        compatible.extend(requirement(&source, node, Enforcer::Engine)?);
                    }
                }
                _ => {
                    let call = |call: &Node| {
                        Some((call.key.clone(), call.get("source")?.text()?.to_owned()))
                    };
                    self.calls.extend(item.members().filter_map(call));
                }
            }
        }
        for (kept, found) in [
            (&mut self.required, required),
            (&mut self.compatible, compatible),
        ] {
            if file.is_override && !found.is_empty() {
                kept.clear();
            }
            kept.extend(found);
        }
        Ok(())
    }
}

fn requirement(source: &HclFile, node: &Node, enforcer: Enforcer) -> Result<Option<Requirement>> {
    let location = source.location(node);
    let constraint: Result<Constraint> = match &node.value {
        Value::Null => return Ok(None),
        Value::Text(text) => text.parse(),
        _ => Err(
            Error::new(format!("`{}` is not a constant string", node.key))
                .help("Terraform allows no variables there"),
        ),
    };
    let constraint = constraint.map_err(|error| error.at(&location))?;
    if constraint.names_rejected_prerelease() {
        let error = Error::new(format!(
            "`{constraint}` names a pre-release, which Terraform refuses in a constraint"
        ));
        return Err(error
            .at(location)
            .help("leave the label out: a pre-release is compared without its own"));
    }
    Ok(Some(Requirement {
        constraint,
        location,
        enforcer,
    }))
}
