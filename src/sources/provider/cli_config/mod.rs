//! Terraform's own CLI configuration: logins, hosts, and where providers come from.

mod locations;
mod logins;
mod methods;
mod private;
mod syntax;

use std::path::{Path, PathBuf};

use iacup_shims::base::hcl::{Node, Value};
use iacup_shims::base::{Environment, Limit, Location, Result, TextFile, real_path};
use iacup_shims::model::{ProviderAddress, ProviderSpec, Tool};
use iacup_shims::settings::Settings;
pub use methods::InstallationMethod;
use methods::{MethodBlock, block_node, folder_node};
pub use private::{ConfigChanges, HostServices};

const INSTALLATION: &str = "provider_installation";
const PLUGIN_CACHE: &str = "plugin_cache_dir";

pub struct CliConfig {
    engine: Tool,
    /// Of all the files, in the order that they are read.
    items: Vec<Node>,
    methods: Vec<MethodBlock>,
    /// There is no `provider_installation`, so a provider in one of the folders is looked for nowhere else.
    pub is_implied: bool,
    /// The `dev_overrides` block.
    overrides: Option<Node>,
    /// `plugin_cache_dir` as it is written, and where.
    pub plugin_cache: Option<(String, Location)>,
    /// Never a repository's folder, since a credentials helper is run from it.
    user_plugins: Option<PathBuf>,
}

fn texts(node: Option<&Node>) -> Vec<String> {
    let Some(Value::List(values)) = node.map(|node| &node.value) else {
        return Vec::new();
    };
    values
        .iter()
        .filter_map(|value| {
            if let Value::Text(text) = value {
                Some(text.clone())
            } else {
                None
            }
        })
        .collect()
}

fn normal_host(host: &str) -> String {
    host.to_ascii_lowercase()
        .trim_end_matches(":443")
        .to_owned()
}

impl CliConfig {
    pub fn read(settings: &Settings, engine: &Tool) -> Result<Self> {
        let (paths, implied_mirrors) = locations::locations(settings, engine);
        let (mut items, mut installation, mut plugin_cache) = (Vec::new(), None, None);
        // A device such as /dev/null is the usual way to have no configuration.
        for path in paths.iter().filter(|path| path.is_file()) {
            let file = TextFile::read(path, Limit::PIN)?;
            for item in syntax::parse(&file)? {
                // Terraform takes the first of each.
                match (
                    item.key.as_str(),
                    item.text().filter(|text| !text.is_empty()),
                ) {
                    (INSTALLATION, _) if installation.is_none() => {
                        installation = Some((item.clone(), file.clone()))
                    }
                    (PLUGIN_CACHE, Some(path)) if plugin_cache.is_none() => {
                        plugin_cache = Some((path.to_owned(), file.line(item.line)))
                    }
                    _ => {}
                }
                items.push(item);
            }
        }
        let methods = match &installation {
            Some((block, file)) => {
                let named = block.members().filter(|node| node.key != "dev_overrides");
                // JSON gives several blocks of one name as a list.
                let each = named.flat_map(|node| {
                    node.bodies()
                        .map(|body| (block_node(&node.key, body.to_vec()), node.line))
                });
                each.map(|(node, line)| MethodBlock::read(node, file.line(line), &settings.cwd))
                    .collect()
            }
            None => {
                let folders = implied_mirrors
                    .iter()
                    .filter(|path| path.is_dir())
                    .map(|path| folder_node(path));
                let nodes = folders.chain([block_node("direct", Vec::new())]);
                nodes
                    .map(|node| MethodBlock::read(node, "the implied configuration", &settings.cwd))
                    .collect()
            }
        };
        Ok(Self {
            engine: engine.clone(),
            items,
            methods,
            is_implied: installation.is_none(),
            overrides: installation.and_then(|(block, _)| {
                Some(block_node(
                    "dev_overrides",
                    block.get("dev_overrides")?.members().cloned().collect(),
                ))
            }),
            plugin_cache,
            user_plugins: implied_mirrors
                .into_iter()
                .nth(1)
                .filter(|folder| folder.is_absolute()),
        })
    }

    fn blocks<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Node> {
        self.items
            .iter()
            .filter(move |item| item.key == kind)
            .flat_map(Node::members)
    }

    /// The last one counts.
    fn block_for<'a>(&'a self, kind: &'a str, host: &str) -> Option<&'a Node> {
        self.blocks(kind)
            .filter(|block| normal_host(&block.key) == host)
            .last()
    }

    /// What a `host` block puts in place of that host's own discovery.
    pub fn services(&self, host: &str) -> Option<HostServices> {
        let services = self
            .block_for("host", host)?
            .named("services")
            .flat_map(Node::members);
        Some(
            services
                .filter_map(|service| Some((service.key.clone(), service.text()?.to_owned())))
                .collect(),
        )
    }

    pub fn is_overridden(&self, address: &ProviderAddress) -> bool {
        let mut sources = self
            .overrides
            .iter()
            .flat_map(Node::members)
            .filter_map(|node| node.key.parse().ok());
        sources.any(|source: ProviderSpec| source.for_engine(&self.engine) == *address)
    }

    /// The folders in which the user keeps providers of their own.
    pub fn folders(&self) -> Vec<PathBuf> {
        let folders = self.methods.iter().filter_map(|block| {
            if let InstallationMethod::Folder(path, _) = &block.method {
                Some(path.clone())
            } else {
                None
            }
        });
        folders.filter(|path| path.is_dir()).collect()
    }

    /// Terraform chooses among the versions of all of these, and installs from the first that has the one it chose.
    pub fn methods_for(&self, address: &ProviderAddress) -> Vec<InstallationMethod> {
        self.methods
            .iter()
            .filter_map(|block| block.method_for(address, &self.engine))
            .collect()
    }

    pub fn is_only_in_folders(&self, address: &ProviderAddress) -> bool {
        let methods = self.methods_for(address);
        let is_folder = InstallationMethod::is_folder;
        methods.iter().any(is_folder) && (self.is_implied || methods.iter().all(is_folder))
    }

    /// Whether `folder` is also the plugin cache, which Terraform fills from registries.
    pub fn is_plugin_cache(&self, folder: &Path, env: &Environment) -> bool {
        // Terraform expands variables in the setting.
        let expand = |path: &String| {
            let variables = env
                .iter()
                .filter_map(|(name, value)| name.to_str().zip(value.to_str()));
            let mut variables: Vec<_> = variables.collect();
            variables.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
            let replace = |path: String, (name, value)| {
                path.replace(&format!("${{{name}}}"), value)
                    .replace(&format!("${name}"), value)
            };
            variables.into_iter().fold(path.clone(), replace).into()
        };
        let cache = env
            .path("TF_PLUGIN_CACHE_DIR")
            .or_else(|| self.plugin_cache.as_ref().map(|(path, _)| expand(path)));
        cache
            .and_then(|cache| real_path(&cache))
            .is_some_and(|cache| Some(cache) == real_path(folder))
    }
}
