//! The CLI configuration for one run of the tool: the user's own, with iacup as the source of some providers.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use iacup_shims::base::hcl::{Node, Value};
use iacup_shims::model::ProviderAddress;

use super::methods::{block_node, folder_node, text_node};
use super::{CliConfig, INSTALLATION, PLUGIN_CACHE, normal_host, syntax, texts};

/// A host's services by their identifiers, such as `modules.v1`.
pub type HostServices = BTreeMap<String, String>;

/// What iacup changes.
#[derive(Default)]
pub struct ConfigChanges {
    /// These providers come only from `folders`.
    pub supplied: Vec<ProviderAddress>,
    pub folders: Vec<PathBuf>,
    /// These hosts get these services in place of their own.
    pub hosts: BTreeMap<String, HostServices>,
    /// Besides the user's folders, only `hosts` and `last_resort` may be used.
    pub registry_forbidden: bool,
    /// Folders for every other provider but `not_from_last_resort`.
    pub last_resort: Vec<PathBuf>,
    pub not_from_last_resort: Vec<ProviderAddress>,
    pub without_plugin_cache: bool,
}

/// A method's block with more patterns in its `include` or `exclude`.
fn with_patterns(block: &Node, key: &str, more: impl IntoIterator<Item = impl Display>) -> Node {
    let patterns = texts(block.get(key))
        .into_iter()
        .chain(more.into_iter().map(|pattern| pattern.to_string()));
    let list = Node::new(key, 0, Value::List(patterns.map(Value::Text).collect()));
    block_node(
        &block.key,
        block
            .members()
            .filter(|node| node.key != key)
            .cloned()
            .chain([list])
            .collect(),
    )
}

impl CliConfig {
    /// All of the user's files as one, since naming a file makes Terraform skip the others. It holds their tokens.
    pub fn render_with(&self, changes: &ConfigChanges) -> String {
        let mut items = Vec::new();
        for item in &self.items {
            let is_replaced = |block: &&Node| changes.hosts.contains_key(&normal_host(&block.key));
            items.extend(match item.key.as_str() {
                INSTALLATION | PLUGIN_CACHE => None,
                "host" => Some(block_node(
                    "host",
                    item.members()
                        .filter(|block| !is_replaced(block))
                        .cloned()
                        .collect(),
                )),
                _ => Some(item.clone()),
            });
        }
        let cache = self
            .plugin_cache
            .as_ref()
            .filter(|_| !changes.without_plugin_cache);
        items.extend(cache.map(|(path, _)| text_node(PLUGIN_CACHE, path)));
        for (host, services) in &changes.hosts {
            let services = block_node(
                "services",
                services
                    .iter()
                    .map(|(id, url)| text_node(id, url))
                    .collect(),
            );
            items.push(block_node("host", vec![block_node(host, vec![services])]));
        }
        items
            .iter()
            .map(syntax::render_top)
            .chain([syntax::render(&self.installation(changes))])
            .collect()
    }

    fn installation(&self, changes: &ConfigChanges) -> Node {
        let mut blocks: Vec<Node> = self.overrides.iter().cloned().collect();
        let supplied = &changes.supplied;
        let folders = changes.folders.iter().filter(|_| !supplied.is_empty());
        blocks
            .extend(folders.map(|folder| with_patterns(&folder_node(folder), "include", supplied)));

        let held = self.methods.iter().flat_map(|block| block.packages.keys());
        let own: Vec<&ProviderAddress> = held
            .filter(|address| self.is_only_in_folders(address))
            .collect();
        let mut others = Vec::new();
        for block in self
            .methods
            .iter()
            .filter(|block| block.method.is_folder() || !changes.registry_forbidden)
        {
            let is_excluded = |_: &&&ProviderAddress| !block.method.is_folder();
            others.push(with_patterns(
                &block.node,
                "exclude",
                own.iter().filter(is_excluded),
            ));
        }
        if changes.registry_forbidden && !changes.hosts.is_empty() {
            let hosts = changes.hosts.keys().map(|host| format!("{host}/*/*"));
            others.push(with_patterns(
                &with_patterns(&block_node("direct", Vec::new()), "include", hosts),
                "exclude",
                &own,
            ));
        }
        for folder in &changes.last_resort {
            let excluded = own.iter().copied().chain(&changes.not_from_last_resort);
            others.push(with_patterns(&folder_node(folder), "exclude", excluded));
        }
        blocks.extend(
            others
                .iter()
                .map(|block| with_patterns(block, "exclude", supplied)),
        );
        block_node(INSTALLATION, blocks)
    }
}
