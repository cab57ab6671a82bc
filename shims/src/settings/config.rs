//! The user's settings: `config.toml`, with the environment laid over it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{CONFIG, Home, Policy};
use crate::base::toml::{Document, Node};
use crate::base::{Environment, Error, Limit, Result, TextFile};
use crate::model::{Constraint, PinEntry, Tool, Version};

const KEYS: [&str; 14] = [
    "requires_iacup",
    "mirror",
    "mirror_key",
    "offline",
    "auto_install",
    "provider_store",
    "locked",
    "defaults",
    "allow",
    "policy",
    "rewrite",
    "trust",
    "credentials",
    "tool",
];

/// A text setting, with its source for messages and the folder that a relative path in it starts from.
#[derive(Debug, Clone)]
pub struct Setting {
    pub value: String,
    pub source: String,
    pub base: PathBuf,
}

#[derive(Debug, Default)]
pub struct Config {
    pub mirror: Option<Setting>,
    pub mirror_key: Option<Setting>,
    pub offline: bool,
    pub auto_install: Option<bool>,
    pub provider_store: Option<bool>,
    pub locked: bool,
    /// A default that cannot be read fails only when it is needed, so that `iacup default` can replace it.
    pub defaults: BTreeMap<Tool, Result<PinEntry>>,
    /// The machine's, that of `IACUP_POLICY` and every layer's. `ProjectReader::policy` adds a repository's.
    pub policy: Policy,
    own_tools: Vec<Tool>,
    /// The parsed files, weakest first.
    documents: Vec<Document<'static>>,
}

impl Config {
    pub fn load(home: &Home, env: &Environment, policy: Policy) -> Result<Self> {
        let mut config = Self {
            policy,
            ..Self::default()
        };
        for layer in home.layers().rev() {
            if let Some(file) = TextFile::read_if_present(&layer.join(CONFIG), Limit::PIN)? {
                config.add_file(file)?;
            }
        }
        for (name, setting) in [
            ("IACUP_MIRROR", &mut config.mirror),
            ("IACUP_MIRROR_KEY", &mut config.mirror_key),
        ] {
            if let Some(value) = env.text(name)? {
                *setting = Some(Setting {
                    value: value.to_owned(),
                    source: name.to_owned(),
                    base: PathBuf::new(),
                });
            }
        }
        config.offline = env.flag("IACUP_OFFLINE")?.unwrap_or(config.offline);
        config.locked = env.flag("IACUP_LOCKED")?.unwrap_or(config.locked);
        config.auto_install = env.flag("IACUP_AUTO_INSTALL")?.or(config.auto_install);
        config.provider_store = env.flag("IACUP_PROVIDER_STORE")?.or(config.provider_store);
        Ok(config)
    }

    pub fn add_file(&mut self, file: TextFile) -> Result<()> {
        // A document borrows its text, and the settings last as long as the process.
        let document = Document::parse(Box::leak(Box::new(file)))?;
        self.add(document.root())?;
        self.documents.push(document);
        Ok(())
    }

    /// The entries of a table from every layer, weakest first. The shim does not use `[tool]`, `[rewrite]`, `[trust]` or
    /// `[credentials]`, so the code that does checks their values, and a mistake there cannot stop an installed tool.
    pub fn section(&self, name: &str) -> Result<Vec<Node<'_>>> {
        let sections = self
            .documents
            .iter()
            .map(|document| document.root().section(name));
        Ok(sections.collect::<Result<Vec<_>>>()?.concat())
    }

    fn add(&mut self, root: Node<'_>) -> Result<()> {
        check_required_iacup(root)?;
        root.allow_only(&KEYS)?;
        for (key, setting) in [
            ("mirror", &mut self.mirror),
            ("mirror_key", &mut self.mirror_key),
        ] {
            if let Some(node) = root.get(key) {
                let (value, source) = (node.text()?.trim().to_owned(), node.location().to_string());
                *setting = (!value.is_empty()).then(|| Setting {
                    value,
                    source,
                    base: node.folder().to_owned(),
                });
            }
        }
        self.offline = root.optional_flag("offline")?.unwrap_or(self.offline);
        self.locked = root.optional_flag("locked")?.unwrap_or(self.locked);
        self.auto_install = root.optional_flag("auto_install")?.or(self.auto_install);
        self.provider_store = root
            .optional_flag("provider_store")?
            .or(self.provider_store);
        for node in root.section("tool")? {
            let tool: Tool = node.parsed_key()?;
            if Tool::BUILT_IN.contains(&tool) {
                let error = Error::new(format!("{tool} is built in and cannot be redefined"));
                return Err(node.locate(
                    error.help("use [rewrite] for another source, and [trust] for another key"),
                ));
            }
            self.own_tools.retain(|earlier| *earlier != tool);
            self.own_tools.push(tool.with_other_names(aliases_of(node)));
        }
        for node in root.section("defaults")? {
            self.defaults
                .insert(self.tool_of(node)?, PinEntry::read(node));
        }
        for node in root.section("allow")? {
            self.tool_of(node)?;
        }
        self.policy.add(root)
    }

    fn tool_of(&self, node: Node<'_>) -> Result<Tool> {
        self.tool(node.key).map_err(|error| node.locate(error))
    }

    /// The first four tools, then the user's own and the companions.
    pub fn tools(&self) -> Vec<Tool> {
        let mut others = [self.own_tools.clone(), self.companions()].concat();
        others.sort();
        [&Tool::BUILT_IN[..], &others].concat()
    }

    /// The companion tools that the user has not redefined.
    pub fn companions(&self) -> Vec<Tool> {
        Tool::COMPANIONS
            .into_iter()
            .filter(|tool| !self.defines(tool))
            .collect()
    }

    pub fn is_companion(&self, tool: &Tool) -> bool {
        Tool::COMPANIONS.contains(tool) && !self.defines(tool)
    }

    /// Whether there is a `[tool.NAME]` for it.
    pub fn defines(&self, tool: &Tool) -> bool {
        self.own_tools.contains(tool)
    }

    pub fn find_tool(&self, name: &str) -> Option<Tool> {
        Tool::find(
            name,
            Tool::BUILT_IN
                .iter()
                .chain(&self.own_tools)
                .chain(&Tool::COMPANIONS),
        )
    }

    pub fn tool(&self, name: &str) -> Result<Tool> {
        self.find_tool(name)
            .map_or_else(|| Tool::among(name, &self.tools()), Ok)
    }
}

/// The `aliases` of a `[tool.NAME]`. They are checked with the rest of the definition, which the shim does not read.
fn aliases_of(definition: Node<'_>) -> &'static [&'static str] {
    let items = definition
        .get("aliases")
        .and_then(|list| list.one_or_many().ok())
        .unwrap_or_default();
    let texts = items
        .iter()
        .filter_map(|item| item.text().ok().filter(|text| !text.is_empty()));
    Vec::from_iter(texts.map(|text| &*text.to_owned().leak())).leak()
}

/// Checks `requires_iacup` first, so that a file with newer keys asks for an update and not for a spelling fix.
pub fn check_required_iacup(root: Node<'_>) -> Result<()> {
    let Some(node) = root.get("requires_iacup") else {
        return Ok(());
    };
    let (required, own) = (node.parsed::<Constraint>()?, Version::of_iacup());
    if required.admits(&own.without_prerelease()) {
        return Ok(());
    }
    Err(node.locate(
        Error::new(format!(
            "this file needs iacup {required}, and this is {own}"
        ))
        .help("update iacup"),
    ))
}
