//! The providers that a root module needs, with those of every module that it calls.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::hcl::{Expression, Node, Source, Value, Wanted};
use iacup_shims::module::terragrunt::is_unit;
use iacup_shims::module::{is_local_source, module_files};
use iacup_shims::pins::Origin;
use iacup_shims::provider::{self, Address};
use iacup_shims::text::{Location, shown};
use iacup_shims::tool::Tool;
use iacup_shims::version::{Constraint, Version};
use iacup_shims::{Error, Result, real_path};
use serde::Deserialize;

use super::constraint::ProviderConstraint;

/// Blocks whose first label is a type that begins with its provider's local name.
const RESOURCES: [&str; 4] = ["resource", "data", "ephemeral", "action"];
const KINDS: [&str; 8] =
    ["terraform", "provider", "module", "check", RESOURCES[0], RESOURCES[1], RESOURCES[2], RESOURCES[3]];
/// Stops modules that call each other in a circle, or in an ever-widening tree.
const MOST_CALLS: usize = 10_000;

#[derive(Debug, Clone, Default)]
pub struct Required(pub Vec<(ProviderConstraint, Location)>);

impl Required {
    pub fn combined(&self) -> ProviderConstraint {
        ProviderConstraint::all_of(self.0.iter().map(|(constraint, _)| constraint))
    }

    pub fn origin(&self) -> Origin {
        self.0.first().map_or(Origin::Path, |(_, location)| Origin::Module(location.clone()))
    }

    /// Adds to `error` the constraints that `version` breaks, or with no version, all of them.
    pub fn explain(&self, error: Error, version: Option<&Version>) -> Error {
        let blocking =
            self.0.iter().filter(|(constraint, _)| version.is_none_or(|version| !constraint.holds_for(version)));
        blocking.fold(error, |error, (constraint, location)| error.note(format!("{location} requires {constraint}")))
    }
}

#[derive(Debug, Default)]
pub struct Configuration {
    pub providers: BTreeMap<Address, Required>,
    /// Why there may be more than was seen.
    pub gaps: Vec<String>,
    pub calls_remote_modules: bool,
}

/// An entry of Terraform's record of the modules that it has fetched.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Fetched {
    key: String,
    source: String,
    version: Option<String>,
    dir: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct FetchedModules {
    modules: Vec<Fetched>,
}

struct Call {
    source: Option<String>,
    version: Option<String>,
    location: Location,
}

impl Configuration {
    /// Takes in another root's needs.
    pub fn add(&mut self, other: Self) {
        for (address, required) in other.providers {
            self.providers.entry(address).or_default().0.extend(required.0);
        }
        self.gaps.extend(other.gaps);
        self.calls_remote_modules |= other.calls_remote_modules;
    }

    /// Remote modules are read from `data_dir`, if they were fetched for the configuration as it is now, which
    /// `just_fetched` vouches for.
    pub fn read(root: &Path, engine: &Tool, data_dir: &Path, just_fetched: bool) -> Result<Self> {
        let record = fs::read(data_dir.join("modules").join("modules.json")).unwrap_or_default();
        let fetched = serde_json::from_slice::<FetchedModules>(&record).map_or(Vec::new(), |record| record.modules);
        let mut found = Self::default();
        if is_unit(root) && module_files(root, engine)?.is_empty() {
            found.gaps.push("terragrunt assembles its module elsewhere".to_owned());
        }
        let (mut pending, mut seen) = (vec![(String::new(), root.to_owned())], BTreeSet::new());
        let mut count = 0;
        while let Some((key, dir)) = pending.pop() {
            count += 1;
            if count > MOST_CALLS || key.matches('.').count() > 64 {
                return Err(Error::new(format!("the modules of {} call each other without end", shown(root)))
                    .help("break the circle"));
            }
            let mut module = Module::read(&dir, engine)?;
            if key.is_empty() {
                module.add_tests(root)?;
            }
            if seen.insert(dir.clone()) {
                module.add_providers_to(&mut found.providers, engine)?;
            }
            for (name, call) in module.calls {
                let key = if key.is_empty() { name } else { format!("{key}.{name}") };
                let folder = match call.source.as_deref() {
                    Some(source) if is_local_source(source) => Some(dir.join(source.replace('\\', "/"))),
                    _ => {
                        found.calls_remote_modules = true;
                        let current =
                            |fetched: &&Fetched| fetched.key == key && (just_fetched || fetched.is_for(&call));
                        fetched.iter().find(current).map(|fetched| root.join(&fetched.dir))
                    }
                };
                match folder.as_deref().and_then(real_path) {
                    Some(folder) => pending.push((key, folder)),
                    None => found.gaps.push(format!("the module at {} has not been fetched", call.location)),
                }
            }
        }
        Ok(found)
    }

    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty()
    }
}

impl Fetched {
    fn is_for(&self, call: &Call) -> bool {
        // Terraform records a source in its long form.
        let short = |source: &str| {
            ["git::", "https://", "ssh://", ".git"]
                .iter()
                .fold(source.to_owned(), |text, part| text.replace(part, ""))
                .replace(':', "/")
        };
        let version = self.version.as_ref().and_then(|version| version.parse::<Version>().ok());
        let fits = |wanted: &String| {
            wanted
                .parse::<Constraint>()
                .is_ok_and(|wanted| version.as_ref().is_some_and(|version| wanted.admits(version)))
        };
        call.source.as_ref().is_some_and(|source| short(&self.source).ends_with(&short(source)))
            && call.version.as_ref().is_none_or(fits)
    }
}

type Placed = (String, Location);

/// One module. Each map's key is what an override file replaces by.
#[derive(Default)]
struct Module {
    /// By local name: the source and the constraint of `required_providers`.
    declared: BTreeMap<String, (Option<Placed>, Option<Placed>)>,
    /// By block: the local name that it uses, and the constraint of an old-style `provider` block.
    uses: BTreeMap<String, (Placed, Option<Placed>)>,
    calls: BTreeMap<String, Call>,
}

impl Module {
    fn read(dir: &Path, engine: &Tool) -> Result<Self> {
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
    fn add_tests(&mut self, root: &Path) -> Result<()> {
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

    fn add_providers_to(&self, providers: &mut BTreeMap<Address, Required>, engine: &Tool) -> Result<()> {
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
