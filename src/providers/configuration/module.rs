//! What one module's own files say: the providers that they name or imply, and the modules that they call.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use iacup_shims::hcl::{Expression, Node, Source, Value, Wanted};
use iacup_shims::module::module_files;
use iacup_shims::provider::{self, Address};
use iacup_shims::text::Location;
use iacup_shims::tool::Tool;
use iacup_shims::{Error, Result};

use super::Required;

/// Blocks whose first label is a type that begins with its provider's local name.
const RESOURCES: [&str; 4] = ["resource", "data", "ephemeral", "action"];
const KINDS: [&str; 8] =
    ["terraform", "provider", "module", "check", RESOURCES[0], RESOURCES[1], RESOURCES[2], RESOURCES[3]];

pub struct Call {
    pub source: Option<String>,
    pub version: Option<String>,
    pub location: Location,
}

type Placed = (String, Location);

/// One module. Each map's key is what an override file replaces by.
#[derive(Default)]
pub struct Module {
    /// By local name: the source and the constraint of `required_providers`.
    declared: BTreeMap<String, (Option<Placed>, Option<Placed>)>,
    /// By block: the local name that it uses, and the constraint of an old-style `provider` block.
    uses: BTreeMap<String, (Placed, Option<Placed>)>,
    pub calls: BTreeMap<String, Call>,
}

impl Module {
    pub fn read(dir: &Path, engine: &Tool) -> Result<Self> {
        let mut module = Self::default();
        for file in module_files(dir, engine)? {
            let source = Source::read(&file.path)?;
            for item in source.items(Wanted { kinds: &KINDS, matters: &|_| true })? {
                module.add(&source, &item);
            }
        }
        Ok(module)
    }

    fn add(&mut self, source: &Source, item: &Node) {
        let placed = |node: &Node| Some((node.text()?.to_owned(), source.location(node)));
        match item.key.as_str() {
            "terraform" => {
                for node in item.named("required_providers").flat_map(Node::members) {
                    let version = placed(node).or_else(|| placed(node.get("version")?));
                    self.declared.insert(node.key.clone(), (node.get("source").and_then(placed), version));
                }
            }
            "provider" => {
                for block in item.members() {
                    let alias = block.get("alias").and_then(Node::text).unwrap_or_default();
                    let name = (block.key.clone(), source.location(block));
                    let entry = self.uses.entry(format!("provider.{}.{alias}", block.key)).or_insert((name, None));
                    entry.1 = block.get("version").and_then(placed).or(entry.1.take());
                }
            }
            "module" => item.members().for_each(|block| self.add_call(source, block.key.clone(), block)),
            "check" => item.members().flat_map(|check| check.named("data")).for_each(|data| self.add(source, data)),
            kind => {
                for (of_type, block) in
                    item.members().flat_map(|of_type| of_type.members().map(move |block| (of_type, block)))
                {
                    let implied = of_type.key.split('_').next().unwrap_or_default().to_owned();
                    let key = format!("{kind}.{}.{}", of_type.key, block.key);
                    let entry = self.uses.entry(key).or_insert(((implied, source.location(block)), None));
                    if let Some(name) = block.get("provider").and_then(referenced_name) {
                        entry.0.0 = name;
                    }
                }
            }
        }
    }

    fn add_call(&mut self, source: &Source, name: String, block: &Node) {
        let text = |key: &str| block.get(key).map(|node| node.text().map(str::to_owned));
        let call =
            self.calls.entry(name).or_insert(Call { source: None, version: None, location: source.location(block) });
        call.source = text("source").unwrap_or(call.source.take());
        call.version = text("version").unwrap_or(call.version.take());
    }

    /// `init` also installs what the modules that tests run need.
    pub fn add_tests(&mut self, root: &Path) -> Result<()> {
        for (folder, prefix) in [(root.to_owned(), "test"), (root.join("tests"), "test.tests")] {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                let endings = [".tftest.hcl", ".tftest.json", ".tofutest.hcl"];
                let Some(stem) = endings.iter().find_map(|ending| name.strip_suffix(ending)) else { continue };
                let source = Source::read(&entry.path())?;
                for run in source.items(Wanted { kinds: &["run"], matters: &|_| true })?.iter().flat_map(Node::members)
                {
                    run.named("module")
                        .for_each(|block| self.add_call(&source, format!("{prefix}.{stem}.{}", run.key), block));
                }
            }
        }
        Ok(())
    }

    pub fn add_providers_to(&self, providers: &mut BTreeMap<Address, Required>, engine: &Tool) -> Result<()> {
        let declared = self.declared.iter().map(|(name, (_, version))| (name, version));
        for (name, version) in declared.chain(self.uses.values().map(|((name, _), version)| (name, version))) {
            let source: provider::Source = match self.declared.get(name).and_then(|(source, _)| source.as_ref()) {
                Some((text, location)) => text.parse().map_err(|error: Error| error.within(location))?,
                None if name == "terraform" => continue,
                None => name.parse()?,
            };
            let address = source.for_engine(engine);
            if !address.is_built_in() {
                let required = providers.entry(address).or_default();
                if let Some((text, location)) = version {
                    required.0.push((text.parse().map_err(|error: Error| error.within(location))?, location.clone()));
                }
            }
        }
        Ok(())
    }
}

/// The `aws` of `provider = aws.west`.
fn referenced_name(node: &Node) -> Option<String> {
    let root = match &node.value {
        Value::Text(text) => return text.split(['.', '[']).next().map(str::to_owned),
        Value::Expression(expression) => match &**expression {
            Expression::Traversal(traversal) => &traversal.expr,
            other => other,
        },
        _ => return None,
    };
    root.as_variable().map(|name| name.as_str().to_owned())
}
