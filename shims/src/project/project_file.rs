//! `iacup.toml`.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::toml::{Document, Node};
use crate::base::{Error, Location, Result, TextFile, closest, unknown};
use crate::model::{PinEntry, Platform, ProviderConstraint, ProviderSpec, Tool};
use crate::settings::{Config, POLICY_KEYS, Policy, check_required_iacup};

pub const PROJECT_FILE: &str = "iacup.toml";

#[derive(Debug, Clone)]
pub struct ProviderPin {
    pub source: ProviderSpec,
    /// A mistake in it fails only what needs providers, and cannot stop a tool.
    pub request: Result<ProviderConstraint>,
    pub location: Location,
}

#[derive(Debug)]
pub struct ProjectFile {
    pub platforms: Option<Vec<Platform>>,
    /// gitignore patterns of the folders that are not roots.
    pub exclude: Vec<(String, Location)>,
    /// The same, of the folders in which a gap does not fail a full lock.
    pub allow_gaps: Vec<(String, Location)>,
    /// The companion tools whose pins in other managers' files count too.
    pub manage: Vec<Tool>,
    /// One tool's unreadable pin does not stop another tool, nor the `iacup pin` that mends it.
    pub tools: BTreeMap<Tool, Result<PinEntry>>,
    /// Tools that this user has not defined, though a teammate may have.
    pub undefined: Vec<Error>,
    pub providers: Vec<ProviderPin>,
    pub policy: Policy,
}

impl ProjectFile {
    pub fn parse(file: &TextFile, config: &Config) -> Result<Self> {
        let document = Document::parse(file)?;
        let root = document.root();
        check_required_iacup(root)?;
        if let Some(stray) = root
            .entries()?
            .find(|node| config.find_tool(node.key).is_some())
        {
            let error = Error::new(format!("`{}` is outside the [tools] table", stray.key));
            return Err(stray.locate(error.help("put the line `[tools]` above it")));
        }
        root.allow_only(&[
            "requires_iacup",
            "platforms",
            "exclude",
            "allow_gaps",
            "manage",
            "tools",
            "providers",
            "policy",
            "allow",
        ])?;

        let platforms = root
            .list("platforms")?
            .filter(|platforms| !platforms.is_empty());
        let patterns = |name: &str| {
            root.get(name).map_or(Ok(Vec::new()), |list| {
                list.items()?
                    .map(|item| Ok((item.text()?.to_owned(), item.location())))
                    .collect::<Result<_>>()
            })
        };
        let (exclude, allow_gaps) = (patterns("exclude")?, patterns("allow_gaps")?);
        let mut project = Self {
            platforms,
            exclude,
            allow_gaps,
            manage: Vec::new(),
            tools: BTreeMap::new(),
            undefined: Vec::new(),
            providers: Vec::new(),
            policy: Policy::default(),
        };
        project.policy.add(root)?;
        for item in root
            .get("manage")
            .map(|list| list.items())
            .transpose()?
            .into_iter()
            .flatten()
        {
            match config.tool(item.text()?.trim()) {
                Ok(tool) => project.manage.push(tool),
                Err(error) => project.undefined.push(item.locate(error)),
            }
        }
        for node in root.section("tools")? {
            project.add_tool(node, config)?;
        }
        let mut sources = BTreeSet::new();
        for node in root.section("providers")? {
            let source: ProviderSpec = node.parsed_key()?;
            if !sources.insert(source.clone()) {
                return Err(pinned_twice(node, &source.to_string()));
            }
            project.providers.push(ProviderPin {
                source,
                request: ProviderConstraint::of_request(node.text()?)
                    .map_err(|error| node.locate(error)),
                location: node.location(),
            });
        }
        Ok(project)
    }

    fn add_tool(&mut self, node: Node<'_>, config: &Config) -> Result<()> {
        const MEANT: [&str; 6] = [
            "terraform",
            "tofu",
            "opentofu",
            "terragrunt",
            "kustomize",
            "platforms",
        ];
        // A longer name, such as `terraformer`, is another tool.
        let is_misspelt =
            || closest(node.key, &MEANT).is_some_and(|meant| !node.key.starts_with(meant));
        match config.tool(node.key) {
            Ok(tool) if self.tools.contains_key(&tool) => {
                return Err(pinned_twice(node, tool.name()));
            }
            Ok(tool) => drop(self.tools.insert(tool, PinEntry::read(node))),
            Err(_)
                if matches!(
                    node.key,
                    "platforms" | "requires_iacup" | "exclude" | "allow_gaps" | "manage"
                ) =>
            {
                let error = Error::new(format!("`{}` is inside the [tools] table", node.key));
                return Err(node.locate(error.help("move it to the top of the file")));
            }
            Err(_) if POLICY_KEYS.contains(&node.key) => {
                let error = Error::new(format!("`{}` is inside the [tools] table", node.key));
                return Err(node.locate(error.help("put the line `[policy]` above it")));
            }
            // Passing over a misspelt name would run some other version.
            Err(_) if is_misspelt() => return Err(node.locate(unknown("tool", node.key, &MEANT))),
            Err(error) => self.undefined.push(node.locate(error)),
        }
        Ok(())
    }
}

fn pinned_twice(node: Node<'_>, name: &str) -> Error {
    node.locate(
        Error::new(format!("{name} is pinned twice, under two spellings"))
            .help("remove one of them"),
    )
}
