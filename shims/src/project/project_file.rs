//! A repository's own settings and pins, in `iacup.toml`.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::toml::{Document, Node};
use crate::base::{Error, Location, Result, TextFile, closest, unknown};
use crate::model::{PinEntry, Platform, ProviderConstraint, ProviderSpec, Tool};
use crate::settings::{Config, POLICY_KEYS, Policy, check_required_iacup};

pub const PROJECT_FILE: &str = "iacup.toml";

const TOP_LEVEL_KEYS: [&str; 9] = [
    "requires_iacup",
    "platforms",
    "exclude",
    "allow_gaps",
    "manage",
    "tools",
    "providers",
    "policy",
    "allow",
];
/// The keys that belong above every table, and are easily added below `[tools]` by mistake.
const SETTINGS: [&str; 5] = [
    "platforms",
    "requires_iacup",
    "exclude",
    "allow_gaps",
    "manage",
];
/// The names that an unknown key of `[tools]` may be a misspelling of.
const LIKELY_NAMES: [&str; 6] = [
    "terraform",
    "tofu",
    "opentofu",
    "terragrunt",
    "kustomize",
    "platforms",
];

#[derive(Debug, Clone)]
pub struct ProviderPin {
    pub source: ProviderSpec,
    /// The versions asked for. A mistake here fails only what needs providers, and stops no tool.
    pub request: Result<ProviderConstraint>,
    pub location: Location,
}

#[derive(Debug)]
pub struct ProjectFile {
    pub platforms: Option<Vec<Platform>>,
    /// The gitignore patterns of the folders that are not roots.
    pub exclude: Vec<(String, Location)>,
    /// The gitignore patterns of the folders in which a gap does not fail a full lock.
    pub allow_gaps: Vec<(String, Location)>,
    /// The companion tools whose pins in other managers' files count too.
    pub manage: Vec<Tool>,
    /// Each tool's pin. One that cannot be read stops neither another tool, nor the `iacup pin`
    /// that mends it.
    pub tools: BTreeMap<Tool, Result<PinEntry>>,
    /// An error for each tool that this user has not defined, though a teammate may have.
    pub undefined: Vec<Error>,
    pub providers: Vec<ProviderPin>,
    pub policy: Policy,
}

impl ProjectFile {
    pub fn parse(file: &TextFile, config: &Config) -> Result<Self> {
        let document = Document::parse(file)?;
        let root = document.root();
        check_required_iacup(root)?;
        refuse_tool_outside_table(root, config)?;
        root.allow_only(&TOP_LEVEL_KEYS)?;

        let platforms = root.list("platforms")?;
        let mut project = Self {
            platforms: platforms.filter(|platforms| !platforms.is_empty()),
            exclude: patterns(root, "exclude")?,
            allow_gaps: patterns(root, "allow_gaps")?,
            manage: Vec::new(),
            tools: BTreeMap::new(),
            undefined: Vec::new(),
            providers: Vec::new(),
            policy: Policy::default(),
        };
        project.policy.add(root)?;
        if let Some(list) = root.get("manage") {
            project.add_managed(list, config)?;
        }
        for node in root.section("tools")? {
            project.add_tool(node, config)?;
        }
        project.providers = provider_pins(root)?;
        Ok(project)
    }

    fn add_managed(&mut self, list: Node<'_>, config: &Config) -> Result<()> {
        for item in list.items()? {
            match config.tool(item.text()?.trim()) {
                Ok(tool) => self.manage.push(tool),
                Err(error) => self.undefined.push(item.locate(error)),
            }
        }
        Ok(())
    }

    fn add_tool(&mut self, node: Node<'_>, config: &Config) -> Result<()> {
        let tool = match config.tool(node.key) {
            Ok(tool) => tool,
            Err(error) => {
                refuse_mistaken_tool(node)?;
                self.undefined.push(node.locate(error));
                return Ok(());
            }
        };
        if self.tools.contains_key(&tool) {
            return Err(pinned_twice(node, tool.name()));
        }
        self.tools.insert(tool, PinEntry::read(node));
        Ok(())
    }
}

fn refuse_tool_outside_table(root: Node<'_>, config: &Config) -> Result<()> {
    for node in root.entries()? {
        if config.find_tool(node.key).is_some() {
            let error = Error::new(format!("`{}` is outside the [tools] table", node.key));
            return Err(node.locate(error.help("put the line `[tools]` above it")));
        }
    }
    Ok(())
}

/// Refuses an unknown key of `[tools]` that is a mistake, and not a tool that a teammate defined.
fn refuse_mistaken_tool(node: Node<'_>) -> Result<()> {
    let key = node.key;
    let misplaced = || node.locate(Error::new(format!("`{key}` is inside the [tools] table")));
    if SETTINGS.contains(&key) {
        return Err(misplaced().help("move it to the top of the file"));
    }
    if POLICY_KEYS.contains(&key) {
        return Err(misplaced().help("put the line `[policy]` above it"));
    }

    // Passing over a misspelt name would run some other version. A longer name, such as
    // `terraformer`, is another tool.
    if closest(key, &LIKELY_NAMES).is_some_and(|meant| !key.starts_with(meant)) {
        return Err(node.locate(unknown("tool", key, &LIKELY_NAMES)));
    }
    Ok(())
}

/// Reads the list of gitignore patterns under `key`, which may be absent.
fn patterns(root: Node<'_>, key: &str) -> Result<Vec<(String, Location)>> {
    let Some(list) = root.get(key) else {
        return Ok(Vec::new());
    };
    let mut patterns = Vec::new();
    for item in list.items()? {
        patterns.push((item.text()?.to_owned(), item.location()));
    }
    Ok(patterns)
}

fn provider_pins(root: Node<'_>) -> Result<Vec<ProviderPin>> {
    let mut pins = Vec::new();
    let mut sources = BTreeSet::new();
    for node in root.section("providers")? {
        let source: ProviderSpec = node.parsed_key()?;
        if !sources.insert(source.clone()) {
            return Err(pinned_twice(node, &source.to_string()));
        }
        let request = ProviderConstraint::of_request(node.text()?);
        pins.push(ProviderPin {
            source,
            request: request.map_err(|error| node.locate(error)),
            location: node.location(),
        });
    }
    Ok(pins)
}

fn pinned_twice(node: Node<'_>, name: &str) -> Error {
    let error = Error::new(format!("{name} is pinned twice, under two spellings"));
    node.locate(error.help("remove one of them"))
}
