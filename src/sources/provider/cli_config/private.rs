//! The CLI configuration for one run of the tool: the user's own, with iacup as the source of some
//! providers.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use iacup_shims::base::hcl::Node;
use iacup_shims::model::ProviderAddress;

use super::nodes::{
    block_node, direct_block, filesystem_mirror_block, host_of, list_node, text_node, texts_in_list,
};
use super::{CliConfig, HostServices, INSTALLATION, PLUGIN_CACHE, render};

/// The ways in which the configuration for one run differs from the user's own.
#[derive(Default)]
pub struct ConfigChanges {
    /// The providers that must come only from `folders`.
    pub supplied: Vec<ProviderAddress>,
    /// The folders that hold the `supplied` providers.
    pub folders: Vec<PathBuf>,
    /// The hosts that get other services in place of their own.
    pub hosts: BTreeMap<String, HostServices>,
    /// Whether, besides the user's folders, only `hosts` and `last_resort` may be used.
    pub registry_forbidden: bool,
    /// The folders for every other provider but those of `not_from_last_resort`.
    pub last_resort: Vec<PathBuf>,
    pub not_from_last_resort: Vec<ProviderAddress>,
    /// Whether the user's `plugin_cache_dir` is left out.
    pub without_plugin_cache: bool,
}

impl CliConfig {
    /// Writes all of the user's files as one, since naming a file makes Terraform skip the others.
    /// The text holds the user's tokens.
    pub fn render_with(&self, changes: &ConfigChanges) -> String {
        let mut items = Vec::new();
        for item in &self.items {
            match item.key.as_str() {
                INSTALLATION | PLUGIN_CACHE => {}
                "host" => items.push(without_replaced_hosts(item, changes)),
                _ => items.push(item.clone()),
            }
        }
        if let Some((path, _)) = &self.plugin_cache
            && !changes.without_plugin_cache
        {
            items.push(text_node(PLUGIN_CACHE, path));
        }
        for (host, services) in &changes.hosts {
            items.push(host_block(host, services));
        }

        let mut text: String = items.iter().map(render::top_level_item).collect();
        text.push_str(&render::item(&self.installation_block(changes)));
        text
    }

    fn installation_block(&self, changes: &ConfigChanges) -> Node {
        let mut blocks = Vec::new();
        if let Some(overrides) = &self.dev_overrides {
            blocks.push(overrides.clone());
        }

        // An empty `include` would cover every provider.
        if !changes.supplied.is_empty() {
            for folder in &changes.folders {
                let mirror = filesystem_mirror_block(folder);
                blocks.push(including(&mirror, &changes.supplied));
            }
        }

        for method in self.methods_for_other_providers(changes) {
            blocks.push(excluding(&method, &changes.supplied));
        }
        block_node(INSTALLATION, blocks)
    }

    /// Gives the blocks of the methods for the providers that iacup does not supply.
    fn methods_for_other_providers(&self, changes: &ConfigChanges) -> Vec<Node> {
        let only_in_folders = self.providers_only_in_folders();

        let mut methods = Vec::new();
        for block in &self.methods {
            if block.method.is_folder() {
                methods.push(block.node.clone());
            } else if !changes.registry_forbidden {
                methods.push(excluding(&block.node, &only_in_folders));
            }
        }

        if changes.registry_forbidden && !changes.hosts.is_empty() {
            let host_patterns = changes.hosts.keys().map(|host| format!("{host}/*/*"));
            let direct = including(&direct_block(), host_patterns);
            methods.push(excluding(&direct, &only_in_folders));
        }

        for folder in &changes.last_resort {
            let mirror = excluding(&filesystem_mirror_block(folder), &only_in_folders);
            methods.push(excluding(&mirror, &changes.not_from_last_resort));
        }
        methods
    }

    /// Lists the providers that Terraform would take from the user's folders and from nowhere else.
    fn providers_only_in_folders(&self) -> Vec<&ProviderAddress> {
        self.methods
            .iter()
            .flat_map(|block| block.packages.keys())
            .filter(|address| self.is_only_in_folders(address))
            .collect()
    }
}

/// Copies a `host` item without the blocks of the hosts whose services iacup replaces.
fn without_replaced_hosts(item: &Node, changes: &ConfigChanges) -> Node {
    let kept = item
        .members()
        .filter(|block| !changes.hosts.contains_key(&host_of(block)))
        .cloned()
        .collect();
    block_node("host", kept)
}

fn host_block(host: &str, services: &HostServices) -> Node {
    let urls = services
        .iter()
        .map(|(id, url)| text_node(id, url))
        .collect();
    let services = block_node("services", urls);
    let labelled = block_node(host, vec![services]);
    block_node("host", vec![labelled])
}

fn including(method: &Node, patterns: impl IntoIterator<Item = impl Display>) -> Node {
    with_more_patterns(method, "include", patterns)
}

fn excluding(method: &Node, patterns: impl IntoIterator<Item = impl Display>) -> Node {
    with_more_patterns(method, "exclude", patterns)
}

/// Copies a method's block, with more patterns at the end of its list called `key`.
fn with_more_patterns(
    method: &Node,
    key: &str,
    more: impl IntoIterator<Item = impl Display>,
) -> Node {
    let mut patterns = texts_in_list(method, key);
    for pattern in more {
        patterns.push(pattern.to_string());
    }

    let mut members: Vec<Node> = method.members().cloned().collect();
    members.retain(|member| member.key != key);
    members.push(list_node(key, patterns));
    block_node(&method.key, members)
}
