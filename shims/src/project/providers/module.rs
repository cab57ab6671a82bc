//! What one module's own files say: the providers that they name or imply, and their calls.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::str::FromStr;

use super::computed::{Variables, evaluate_calls};
use super::required::RequiredProvider;
use super::resources::{Import, Resource, resources_in};
use crate::base::hcl::{HclFile, ItemFilter, Node};
use crate::base::{Error, Files, Location, Result};
use crate::model::{ProviderAddress, ProviderSpec, Tool};
use crate::project::module::{ModuleCalls, ModuleFile, ModuleFiles};

/// The only items that are parsed. A path that ends in `-` finds a block, and nothing in it.
pub(in crate::project) const PATHS: [&str; 14] = [
    "terraform.required_providers.*",
    "terraform.backend.-",
    "terraform.cloud.-",
    "provider.alias",
    "provider.version",
    "module.source",
    "module.version",
    "import.to",
    "import.provider",
    "check.data.provider",
    "resource.provider",
    "data.provider",
    "ephemeral.provider",
    "action.provider",
];

/// The calls of the module in `dir`. A root's calls include those of its tests.
pub fn calls_of(files: &Files, dir: &Path, engine: &Tool, is_root: bool) -> Result<ModuleCalls> {
    let module_files = ModuleFiles::in_dir(files, dir, engine)?;
    let mut calls = Module::read(files, &module_files, Variables::Unknown)?.calls;
    if is_root {
        calls.extend(ModuleCalls::of_tests(files, &module_files.dirs, engine)?);
    }
    Ok(calls)
}

/// One module. The key of each map is what an override file replaces by.
#[derive(Default)]
pub struct Module {
    /// The entries of `required_providers`, by local name.
    declared: BTreeMap<String, Declaration>,
    /// The `provider` blocks, by local name and alias.
    configured: BTreeMap<String, ProviderBlock>,
    /// The local names that resources use. A generated module has too many resources to keep each.
    used: BTreeSet<String>,
    /// The local names that override files give to resources, by `Resource::key`.
    overridden: BTreeMap<String, String>,
    /// The local names that `import` blocks use for resources with no block, by `Resource::key`.
    imports: BTreeMap<String, String>,
    pub calls: ModuleCalls,
    /// Whether a `backend` or HCP Terraform keeps the state.
    pub has_backend: bool,
}

/// An entry of `required_providers`.
struct Declaration {
    source: Option<Literal>,
    version: Option<Literal>,
}

struct ProviderBlock {
    local_name: String,
    /// A constraint in the old style, from before `required_providers`.
    version: Option<Literal>,
}

/// A constant string, and where it is written.
struct Literal {
    text: String,
    location: Location,
}

impl Literal {
    fn of(file: &HclFile, node: &Node) -> Option<Self> {
        Some(Self {
            text: node.text()?.to_owned(),
            location: file.location(node),
        })
    }

    fn of_member(file: &HclFile, block: &Node, key: &str) -> Option<Self> {
        Self::of(file, block.get(key)?)
    }

    fn parse<T: FromStr<Err = Error>>(&self) -> Result<T> {
        T::from_str(&self.text).map_err(|error| error.at(&self.location))
    }
}

impl Module {
    pub fn read(files: &Files, module_files: &ModuleFiles, variables: Variables) -> Result<Self> {
        let mut module = Self::default();

        // Resources are not kept, so their overrides must be known before they are met.
        for file in module_files.files.iter().filter(|file| file.is_override) {
            read_items(files, file, &mut |_, item| module.add_overrides(item))?;
        }
        for file in &module_files.files {
            read_items(files, file, &mut |code, item| module.add_item(code, item))?;
        }
        evaluate_calls(files, module_files, variables, &mut module.calls)?;

        // Only an import whose provider no resource uses is worth reading the files again for.
        module.imports.retain(|_, name| !module.used.contains(name));
        if !module.imports.is_empty() {
            for file in &module_files.files {
                read_items(files, file, &mut |_, item| module.forget_imports_of(item))?;
            }
        }
        Ok(module)
    }

    fn add_overrides(&mut self, item: &Node) {
        for resource in resources_in(item) {
            if let Some(local_name) = resource.named_provider() {
                self.overridden.insert(resource.key(), local_name);
            }
        }
    }

    fn add_item(&mut self, file: &HclFile, item: &Node) {
        match item.key.as_str() {
            "terraform" => self.add_terraform_block(file, item),
            "provider" => {
                for block in item.members() {
                    self.add_provider_block(file, block);
                }
            }
            "module" => self.calls.add_blocks(file, item),
            "import" => {
                for import in item.bodies().filter_map(Import::read) {
                    self.imports.insert(import.resource_key, import.provider);
                }
            }
            _ => {
                for resource in resources_in(item) {
                    self.add_resource(&resource);
                }
            }
        }
    }

    fn add_terraform_block(&mut self, file: &HclFile, block: &Node) {
        self.has_backend |= block.get("backend").is_some() || block.get("cloud").is_some();

        for entry in block.named("required_providers").flat_map(Node::members) {
            // An entry is either a bare constraint or an object.
            let version =
                Literal::of(file, entry).or_else(|| Literal::of_member(file, entry, "version"));
            let source = Literal::of_member(file, entry, "source");
            self.declared
                .insert(entry.key.clone(), Declaration { source, version });
        }
    }

    fn add_provider_block(&mut self, file: &HclFile, block: &Node) {
        let alias = block.get("alias").and_then(Node::text).unwrap_or_default();
        let key = format!("provider.{}.{alias}", block.key);
        let configured = self.configured.entry(key).or_insert_with(|| ProviderBlock {
            local_name: block.key.clone(),
            version: None,
        });

        if let Some(version) = Literal::of_member(file, block, "version") {
            configured.version = Some(version);
        }
    }

    fn add_resource(&mut self, resource: &Resource<'_>) {
        let local_name = match self.overridden.get(&resource.key()) {
            Some(local_name) => local_name.clone(),
            None => resource.provider(),
        };
        self.used.insert(local_name);
    }

    /// A resource that has a block takes its provider from there, and not from an `import`.
    fn forget_imports_of(&mut self, item: &Node) {
        for resource in resources_in(item) {
            self.imports.remove(&resource.key());
        }
    }

    /// Adds each provider that the module needs to `providers`, with the module's constraints.
    pub fn add_providers_to(
        &self,
        providers: &mut BTreeMap<ProviderAddress, RequiredProvider>,
        engine: &Tool,
    ) -> Result<()> {
        for (local_name, version) in self.mentions() {
            let Some(address) = self.address_of(local_name, engine)? else {
                continue;
            };
            let required = providers.entry(address).or_default();
            if let Some(version) = version {
                required
                    .0
                    .push((version.parse()?, version.location.clone()));
            }
        }
        Ok(())
    }

    /// Each mention of a local name, with the constraint that is written beside it.
    fn mentions(&self) -> Vec<(&str, Option<&Literal>)> {
        let mut mentions = Vec::new();
        for (local_name, declaration) in &self.declared {
            mentions.push((local_name.as_str(), declaration.version.as_ref()));
        }
        for block in self.configured.values() {
            mentions.push((block.local_name.as_str(), block.version.as_ref()));
        }
        for local_name in self.used.iter().chain(self.imports.values()) {
            mentions.push((local_name.as_str(), None));
        }
        mentions
    }

    /// The provider that a local name stands for, unless it is built into the engine.
    fn address_of(&self, local_name: &str, engine: &Tool) -> Result<Option<ProviderAddress>> {
        let declaration = self.declared.get(local_name);
        let spec: ProviderSpec = match declaration.and_then(|entry| entry.source.as_ref()) {
            Some(source) => source.parse()?,
            None if local_name == "terraform" => return Ok(None),
            None => local_name.parse()?,
        };

        let address = spec.for_engine(engine);
        if address.is_built_in() {
            return Ok(None);
        }
        Ok(Some(address))
    }
}

/// Calls `visit` with each item of `file` that is on one of `PATHS`.
fn read_items(
    files: &Files,
    file: &ModuleFile,
    visit: &mut dyn FnMut(&HclFile, &Node),
) -> Result<()> {
    let code = file.read(files)?;
    let filter = ItemFilter {
        paths: &PATHS,
        matters: &|_| true,
    };
    code.for_each_item(filter, &mut |item| visit(&code, &item))
}
