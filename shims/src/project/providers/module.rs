//! What one module's own files say: the providers that they name or imply, and the modules that they call.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::RequiredProvider;
use crate::base::hcl::{Expression, HclFile, ItemFilter, Node, TraversalOperator, Value};
use crate::base::{Error, Files, Location, Result};
use crate::model::{Constraint, ProviderAddress, ProviderSpec, Tool, Version};
use crate::project::ModuleFiles;
use crate::project::module::ModuleFile;

/// Only these are parsed. A path that ends in `-` finds a block, and nothing in it.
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

/// A `module` block.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub location: Location,
    /// `None` unless it is a literal.
    pub source: Option<String>,
    pub version: Option<String>,
    /// It has a `version` that is not a literal.
    pub has_computed_version: bool,
}

impl Call {
    /// The only version that it allows of a registry's module.
    pub fn exact_version(&self) -> Option<Version> {
        self.version.as_ref()?.parse::<Constraint>().ok()?.exact()
    }
}

type Placed = (String, Location);

/// One module. Each map's key is what an override file replaces by.
#[derive(Default)]
pub struct Module {
    /// By local name: the source and the constraint of `required_providers`.
    declared: BTreeMap<String, (Option<Placed>, Option<Placed>)>,
    /// By `provider` block: its local name, and its old-style constraint.
    configured: BTreeMap<String, (String, Option<Placed>)>,
    /// The local names that resources use. A generated module has too many resources to keep each.
    used: BTreeSet<String>,
    /// By resource: the local name that an override file gives it.
    overridden: BTreeMap<String, String>,
    /// By the resource that an `import` block makes: the local name that it uses, unless that resource has a block.
    imports: BTreeMap<String, String>,
    pub calls: BTreeMap<String, Call>,
    /// Its state is kept by a `backend` or by HCP Terraform.
    pub has_backend: bool,
}

impl Module {
    pub fn read(files: &Files, module_files: &ModuleFiles) -> Result<Self> {
        let mut module = Self::default();
        for_each_item(
            files,
            module_files.files.iter().filter(|file| file.is_override),
            &mut |_, item| {
                let named = resources_in(item)
                    .into_iter()
                    .filter_map(|resource| Some((resource.key(), resource.named()?)));
                module.overridden.extend(named);
            },
        )?;
        for_each_item(files, &module_files.files, &mut |source, item| {
            module.add(source, item)
        })?;
        module.imports.retain(|_, name| !module.used.contains(name));
        if !module.imports.is_empty() {
            for_each_item(files, &module_files.files, &mut |_, item| {
                resources_in(item)
                    .iter()
                    .for_each(|resource| drop(module.imports.remove(&resource.key())));
            })?;
        }
        Ok(module)
    }

    fn add(&mut self, source: &HclFile, item: &Node) {
        let placed = |node: &Node| Some((node.text()?.to_owned(), source.location(node)));
        match item.key.as_str() {
            "terraform" => {
                self.has_backend |= item
                    .members()
                    .any(|block| matches!(block.key.as_str(), "backend" | "cloud"));
                for node in item.named("required_providers").flat_map(Node::members) {
                    let version = placed(node).or_else(|| placed(node.get("version")?));
                    self.declared.insert(
                        node.key.clone(),
                        (node.get("source").and_then(placed), version),
                    );
                }
            }
            "provider" => {
                for block in item.members() {
                    let alias = block.get("alias").and_then(Node::text).unwrap_or_default();
                    let entry = self
                        .configured
                        .entry(format!("provider.{}.{alias}", block.key))
                        .or_insert((block.key.clone(), None));
                    entry.1 = block.get("version").and_then(placed).or(entry.1.take());
                }
            }
            "module" => item
                .members()
                .for_each(|block| self.add_call(source, block.key.clone(), block)),
            "import" => item.bodies().for_each(|body| self.add_import(body)),
            _ => {
                for resource in resources_in(item) {
                    let name = self
                        .overridden
                        .get(&resource.key())
                        .cloned()
                        .or_else(|| resource.named());
                    self.used
                        .insert(name.unwrap_or_else(|| implied_by(resource.of_type)));
                }
            }
        }
    }

    fn add_import(&mut self, body: &[Node]) {
        let names = |key: &str| {
            body.iter()
                .find(|node| node.key == key)
                .map(referenced_names)
                .unwrap_or_default()
        };
        // A resource in another module has its block there.
        if let [of_type, name, ..] = &names("to")[..]
            && of_type != "module"
        {
            let provider = names("provider")
                .into_iter()
                .next()
                .unwrap_or_else(|| implied_by(of_type));
            self.imports
                .insert(format!("resource.{of_type}.{name}"), provider);
        }
    }

    fn add_call(&mut self, source: &HclFile, name: String, block: &Node) {
        let text = |key: &str| block.get(key).map(|node| node.text().map(str::to_owned));
        let call = self.calls.entry(name).or_insert(Call {
            source: None,
            version: None,
            has_computed_version: false,
            location: source.location(block),
        });
        call.source = text("source").unwrap_or(call.source.take());
        let is_computed = |node: &Node| !matches!(node.value, Value::Text(_) | Value::Null);
        call.has_computed_version = block
            .get("version")
            .map_or(call.has_computed_version, is_computed);
        call.version = text("version").unwrap_or(call.version.take());
    }

    /// The calls in the tests of the module in `dirs`. `init` installs what those modules need too.
    pub fn of_tests(files: &Files, dirs: &[PathBuf], engine: &Tool) -> Result<Self> {
        let mut module = Self::default();
        let endings = &[
            ".tftest.hcl",
            ".tftest.json",
            ".tofutest.hcl",
            ".tofutest.json",
        ][..if *engine == Tool::TOFU { 4 } else { 2 }];
        for (folder, prefix) in dirs
            .iter()
            .flat_map(|dir| [(dir.clone(), "test"), (dir.join("tests"), "test.tests")])
        {
            for entry in files.entries(&folder).unwrap_or_default() {
                let name = entry.name.to_string_lossy().into_owned();
                if !endings.iter().any(|ending| name.ends_with(ending)) {
                    continue;
                }
                // Terraform's key keeps every other ending.
                let stem = name.strip_suffix(endings[0]).unwrap_or(&name);
                let source = HclFile::read(files, &folder.join(&entry.name))?;
                let paths = &["run.module.source", "run.module.version"];
                for run in source
                    .items(ItemFilter {
                        paths,
                        matters: &|_| true,
                    })?
                    .iter()
                    .flat_map(Node::members)
                {
                    let key = format!("{prefix}.{stem}.{}", run.key);
                    run.named("module")
                        .for_each(|block| module.add_call(&source, key.clone(), block));
                }
            }
        }
        Ok(module)
    }

    pub fn add_to(
        &self,
        providers: &mut BTreeMap<ProviderAddress, RequiredProvider>,
        engine: &Tool,
    ) -> Result<()> {
        let declared = self
            .declared
            .iter()
            .map(|(name, (_, version))| (name, version));
        let configured = self
            .configured
            .values()
            .map(|(name, version)| (name, version));
        let used = self
            .used
            .iter()
            .chain(self.imports.values())
            .map(|name| (name, &None));
        for (name, version) in declared.chain(configured).chain(used) {
            let source: ProviderSpec = match self
                .declared
                .get(name)
                .and_then(|(source, _)| source.as_ref())
            {
                Some((text, location)) => {
                    text.parse().map_err(|error: Error| error.at(location))?
                }
                None if name == "terraform" => continue,
                None => name.parse()?,
            };
            let address = source.for_engine(engine);
            if !address.is_built_in() {
                let required = providers.entry(address).or_default();
                if let Some((text, location)) = version {
                    required.0.push((
                        text.parse().map_err(|error: Error| error.at(location))?,
                        location.clone(),
                    ));
                }
            }
        }
        Ok(())
    }
}

fn for_each_item<'a>(
    files: &Files,
    module_files: impl IntoIterator<Item = &'a ModuleFile>,
    visit: &mut dyn FnMut(&HclFile, &Node),
) -> Result<()> {
    let filter = ItemFilter {
        paths: &PATHS,
        matters: &|_| true,
    };
    for file in module_files {
        let source = file.read(files)?;
        source.for_each_item(filter, &mut |item| visit(&source, &item))?;
    }
    Ok(())
}

/// A `resource`, `data`, `ephemeral` or `action` block.
struct Resource<'a> {
    kind: &'a str,
    of_type: &'a str,
    block: &'a Node,
}

impl Resource<'_> {
    fn key(&self) -> String {
        format!("{}.{}.{}", self.kind, self.of_type, self.block.key)
    }

    /// The local name in its `provider` argument.
    fn named(&self) -> Option<String> {
        referenced_names(self.block.get("provider")?)
            .into_iter()
            .next()
    }
}

fn resources_in(item: &Node) -> Vec<Resource<'_>> {
    match item.key.as_str() {
        "check" => item
            .members()
            .flat_map(|check| check.named("data"))
            .flat_map(resources_in)
            .collect(),
        "terraform" | "provider" | "module" | "import" => Vec::new(),
        kind => item
            .members()
            .flat_map(|of_type| {
                of_type.members().map(move |block| Resource {
                    kind,
                    of_type: &of_type.key,
                    block,
                })
            })
            .collect(),
    }
}

/// The type of a resource begins with the local name of its provider: the `aws` of `aws_instance`.
fn implied_by(resource_type: &str) -> String {
    resource_type
        .split('_')
        .next()
        .unwrap_or_default()
        .to_owned()
}

/// The names in a reference, up to any index: `aws` and `west` of `provider = aws.west`.
fn referenced_names(node: &Node) -> Vec<String> {
    let (root, steps) = match &node.value {
        Value::Text(text) => {
            return text
                .split('[')
                .take(1)
                .flat_map(|path| path.split('.'))
                .map(str::to_owned)
                .collect();
        }
        Value::Expression(expression) => match &**expression {
            Expression::Traversal(traversal) => (&traversal.expr, &traversal.operators[..]),
            other => (other, &[][..]),
        },
        _ => return Vec::new(),
    };
    let attributes = steps.iter().map(|step| match step.value() {
        TraversalOperator::GetAttr(name) => Some(name.value()),
        _ => None,
    });
    std::iter::once(root.as_variable())
        .chain(attributes)
        .map_while(|name| Some(name?.as_str().to_owned()))
        .collect()
}
