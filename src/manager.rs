//! The services that every command works with.

use std::sync::Arc;

use iacup_shims::Result;
use iacup_shims::context::Context;
use iacup_shims::home::Package;
use iacup_shims::provider::Address;
use iacup_shims::tool::Tool;
use url::Url;

use crate::catalog::Catalog;
use crate::concurrent::Once;
use crate::net::{Failure, Network, Reply};
use crate::providers::CliConfig;
use crate::providers::registry::{Published, Registry};
use crate::release::{SignedList, VersionList};
use crate::store::Store;
use crate::terminal::Terminal;
use crate::verify::{Artifact, Trust};

pub struct Manager {
    pub context: Context,
    pub terminal: Terminal,
    pub catalog: Catalog,
    pub network: Network,
    pub trust: Trust,
    pub store: Store,
    /// Ignore cached lists.
    pub refresh: bool,
    pub memory: Memory,
}

/// What this run has already fetched, so that 200 directories ask no more than one does.
#[derive(Default)]
pub struct Memory {
    pub version_lists: Once<Tool, Result<VersionList>>,
    pub checksum_lists: Once<Url, Result<Arc<SignedList>, Failure>>,
    pub cli_configs: Once<Tool, Arc<CliConfig>>,
    pub registries: Once<(String, Tool), Result<Registry, Failure>>,
    pub provider_lists: Once<Address, Result<Arc<Published>>>,
    pub provider_artifacts: Once<Package, Result<Option<Artifact>>>,
    replies: Once<Url, Result<Reply, Failure>>,
}

impl Manager {
    pub fn new(context: Context, terminal: Terminal, refresh: bool) -> Result<Self> {
        Ok(Self {
            catalog: Catalog::load(&context.config)?,
            network: Network::new(&context, &terminal)?,
            trust: Trust::read(&context)?,
            store: Store::new(context.home.clone(), terminal.clone()),
            memory: Memory::default(),
            context,
            terminal,
            refresh,
        })
    }

    pub fn fetch_once(&self, url: &Url) -> Result<Reply, Failure> {
        self.memory.replies.get(url.clone(), || self.network.get(url))
    }
}
