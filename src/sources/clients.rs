//! The settings, network, store and keys that all sources share.

use std::sync::Arc;

use iacup_shims::base::Result;
use iacup_shims::settings::Settings;
use url::Url;

use super::Catalog;
use crate::net::{Failure, Network, Reply};
use crate::store::Store;
use crate::sys::Terminal;
use crate::trust::TrustedKeys;

/// What the sources, and the plans that are made from them, work with.
#[derive(Clone)]
pub struct Clients {
    pub settings: Arc<Settings>,
    pub terminal: Terminal,
    pub network: Arc<Network>,
    pub store: Arc<Store>,
    pub(super) keys: Arc<TrustedKeys>,
    pub(super) catalog: Arc<Catalog>,
    /// Whether to ignore cached lists of versions.
    pub(super) refresh: bool,
}

impl Clients {
    pub(super) fn new(settings: Settings, terminal: Terminal, refresh: bool) -> Result<Self> {
        let catalog = Catalog::load(&settings.config)?;
        let network = Network::new(&settings, &terminal)?;
        let keys = TrustedKeys::read(&settings)?;
        let store = Store::new(settings.home.clone(), terminal.clone());
        Ok(Self {
            settings: Arc::new(settings),
            terminal,
            network: Arc::new(network),
            store: Arc::new(store),
            keys: Arc::new(keys),
            catalog: Arc::new(catalog),
            refresh,
        })
    }

    /// Reads the mirror's own file at `path`. With no mirror, or one that lacks the file, it reads
    /// `url` instead.
    pub(super) fn get_from_mirror_or(&self, path: &str, url: &Url) -> Result<Reply, Failure> {
        match self.network.get_from_mirror(path) {
            Some(Err(failure)) if failure.may_be_absent() => self.network.get_once(url),
            Some(outcome) => outcome,
            None => self.network.get_once(url),
        }
    }
}
