//! The user's settings: `config.toml`, with the environment laid over it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::home::{CONFIG, Home};
use super::policy::Policy;
use super::required_iacup::check_required_iacup;
use crate::base::toml::{Document, Node};
use crate::base::{Environment, Error, Limit, Result, TextFile};
use crate::model::{PinEntry, Tool};

/// The keys and tables that may stand at the top of `config.toml`.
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

/// A setting whose value is text.
#[derive(Debug, Clone)]
pub struct Setting {
    pub value: String,
    /// The variable, or the file and line, that set the value. It is for messages.
    pub source: String,
    /// The folder that a relative path in the value starts from.
    pub base: PathBuf,
}

impl Setting {
    fn from_variable(env: &Environment, name: &str) -> Result<Option<Self>> {
        let Some(value) = env.text(name)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            value: value.to_owned(),
            source: name.to_owned(),
            base: PathBuf::new(),
        }))
    }

    /// Reads a setting in a file. Empty text gives `None`, which turns off a weaker file's value.
    fn from_node(node: Node<'_>) -> Result<Option<Self>> {
        let value = node.text()?.trim();
        if value.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self {
            value: value.to_owned(),
            source: node.location().to_string(),
            base: node.folder().to_owned(),
        }))
    }
}

/// The settings that result from every layer's `config.toml` and from the environment.
#[derive(Debug, Default)]
pub struct Config {
    pub mirror: Option<Setting>,
    pub mirror_key: Option<Setting>,
    pub offline: bool,
    pub auto_install: Option<bool>,
    pub provider_store: Option<bool>,
    pub locked: bool,
    /// Each tool's entry under `[defaults]`. One that cannot be read fails only when it is needed,
    /// so that `iacup default` can replace it.
    pub defaults: BTreeMap<Tool, Result<PinEntry>>,
    /// The rules of the machine's policy, of `IACUP_POLICY` and of every layer.
    /// `ProjectReader::policy` adds a repository's.
    pub policy: Policy,
    /// The tools that have a `[tool.NAME]` table.
    user_tools: Vec<Tool>,
    /// The parsed files, weakest first.
    documents: Vec<Document<'static>>,
}

impl Config {
    /// Reads the settings of `home` and `env`. The rules in them are added to `policy`.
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
        config.add_variables(env)?;
        Ok(config)
    }

    /// Lays one `config.toml` over the settings that have been read so far.
    pub fn add_file(&mut self, file: TextFile) -> Result<()> {
        // A document borrows its text, and the settings last as long as the process.
        let file = Box::leak(Box::new(file));
        let document = Document::parse(file)?;
        let root = document.root();

        check_required_iacup(root)?;
        root.allow_only(&KEYS)?;
        self.add_plain_keys(root)?;

        // The definitions come first, since `[defaults]` and `[allow]` may name those tools.
        for definition in root.section("tool")? {
            self.define_tool(definition)?;
        }
        for default in root.section("defaults")? {
            let tool = self.tool_of_key(default)?;
            self.defaults.insert(tool, PinEntry::read(default));
        }
        // The policy reads `[allow]`, but cannot tell whether this user has such a tool.
        for allowed in root.section("allow")? {
            self.tool_of_key(allowed)?;
        }
        self.policy.add(root)?;

        self.documents.push(document);
        Ok(())
    }

    fn add_plain_keys(&mut self, root: Node<'_>) -> Result<()> {
        if let Some(mirror) = root.get("mirror") {
            self.mirror = Setting::from_node(mirror)?;
        }
        if let Some(mirror_key) = root.get("mirror_key") {
            self.mirror_key = Setting::from_node(mirror_key)?;
        }
        if let Some(offline) = root.optional_flag("offline")? {
            self.offline = offline;
        }
        if let Some(locked) = root.optional_flag("locked")? {
            self.locked = locked;
        }
        if let Some(auto_install) = root.optional_flag("auto_install")? {
            self.auto_install = Some(auto_install);
        }
        if let Some(provider_store) = root.optional_flag("provider_store")? {
            self.provider_store = Some(provider_store);
        }
        Ok(())
    }

    fn add_variables(&mut self, env: &Environment) -> Result<()> {
        if let Some(mirror) = Setting::from_variable(env, "IACUP_MIRROR")? {
            self.mirror = Some(mirror);
        }
        if let Some(mirror_key) = Setting::from_variable(env, "IACUP_MIRROR_KEY")? {
            self.mirror_key = Some(mirror_key);
        }
        self.offline = env.flag("IACUP_OFFLINE")?.unwrap_or(self.offline);
        self.locked = env.flag("IACUP_LOCKED")?.unwrap_or(self.locked);
        self.auto_install = env.flag("IACUP_AUTO_INSTALL")?.or(self.auto_install);
        self.provider_store = env.flag("IACUP_PROVIDER_STORE")?.or(self.provider_store);
        Ok(())
    }

    /// Records the tool of a `[tool.NAME]` table, in place of a weaker file's of the same name.
    fn define_tool(&mut self, definition: Node<'_>) -> Result<()> {
        let tool: Tool = definition.parsed_key()?;
        if Tool::BUILT_IN.contains(&tool) {
            let error = Error::new(format!("{tool} is built in and cannot be redefined"))
                .help("use [rewrite] for another source, and [trust] for another key");
            return Err(definition.locate(error));
        }

        let tool = tool.with_other_names(aliases_of(definition));
        self.user_tools.retain(|earlier| *earlier != tool);
        self.user_tools.push(tool);
        Ok(())
    }

    /// Finds the known tool that an entry's key names.
    fn tool_of_key(&self, entry: Node<'_>) -> Result<Tool> {
        self.tool(entry.key).map_err(|error| entry.locate(error))
    }

    /// The entries of the table `name` from every layer, weakest first.
    ///
    /// The shim does not use `[tool]`, `[rewrite]`, `[trust]` or `[credentials]`. The code that
    /// does use them checks their values, so that a mistake there cannot stop an installed tool.
    pub fn section(&self, name: &str) -> Result<Vec<Node<'_>>> {
        let mut entries = Vec::new();
        for document in &self.documents {
            entries.extend(document.root().section(name)?);
        }
        Ok(entries)
    }

    /// Every known tool: the four main ones, then the user's own and the companions by name.
    pub fn tools(&self) -> Vec<Tool> {
        let mut further_tools = self.companions();
        further_tools.extend_from_slice(&self.user_tools);
        further_tools.sort();
        Tool::BUILT_IN.into_iter().chain(further_tools).collect()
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

    /// Whether the user has a `[tool.NAME]` table for `tool`.
    pub fn defines(&self, tool: &Tool) -> bool {
        self.user_tools.contains(tool)
    }

    /// Finds the known tool called `name`. A user's definition comes before a companion.
    pub fn find_tool(&self, name: &str) -> Option<Tool> {
        Tool::find(name, &Tool::BUILT_IN)
            .or_else(|| Tool::find(name, &self.user_tools))
            .or_else(|| Tool::find(name, &Tool::COMPANIONS))
    }

    /// Finds the known tool called `name`, or fails with the names that are known.
    pub fn tool(&self, name: &str) -> Result<Tool> {
        // The list of all tools takes allocations, so it is made only for the error.
        match self.find_tool(name) {
            Some(tool) => Ok(tool),
            None => Tool::among(name, &self.tools()),
        }
    }
}

/// Reads the `aliases` of a `[tool.NAME]`, and skips any that is malformed. They are checked with
/// the rest of the definition, which the shim does not read.
fn aliases_of(definition: Node<'_>) -> &'static [&'static str] {
    let Some(list) = definition.get("aliases") else {
        return &[];
    };

    let mut aliases: Vec<&'static str> = Vec::new();
    for item in list.one_or_many().unwrap_or_default() {
        if let Ok(alias) = item.text()
            && !alias.is_empty()
        {
            aliases.push(alias.to_owned().leak());
        }
    }
    aliases.leak()
}
