//! Requests for remote modules. A mirror holds a module by its hash and not by its URL, since a folder cannot answer as
//! Git or a module registry does. So a module's own source is asked past the mirror, though `[rewrite]` applies.

use iacup_shims::base::{Error, Result};
use iacup_shims::model::ModuleHash;
use url::Url;

use super::{Download, Failure, Network, Reply, Secret, manifest};

impl Network {
    /// Fails where only the mirror may be read.
    pub fn check_may_ask_sources(&self) -> Result<()> {
        if self.client.is_offline() {
            return Err(Error::unavailable("iacup is offline").help(
                "drop --offline and IACUP_OFFLINE, or set IACUP_MIRROR to a directory that has it",
            ));
        }
        if self.mirror_key.is_some() {
            return Err(Error::unavailable(
                "mirror_key is set, so only what the mirror's manifest covers is fetched",
            )
            .help("ask whoever runs the mirror to add it, and to sign the manifest again"));
        }
        Ok(())
    }

    /// `token` is a registry's, and goes only to that URL's own host.
    pub fn get_from_source(&self, url: &Url, token: Option<&Secret>) -> Result<Reply, Failure> {
        self.check_may_ask_sources()?;
        self.read(url, &self.routes.place_with(None, url)?, token)
    }

    pub fn open_from_source(&self, url: &Url) -> Result<Download<'_>, Failure> {
        self.check_may_ask_sources()?;
        self.open_checked(url, self.routes.place_with(None, url)?, None)
    }

    /// `None` if there is no mirror that can be read, or it lacks this module.
    pub fn open_module_in_mirror(&self, hash: ModuleHash) -> Result<Option<Download<'_>>> {
        let Some(mirror) = self.routes.mirror().filter(|_| !self.has_no_source()) else {
            return Ok(None);
        };
        let path = manifest::module_archive(hash);
        let open = || {
            let url = Url::parse(&format!("iacup:/{path}")).map_err(Error::new)?;
            let signed = self
                .signed_state()?
                .map(|state| state.hash(&path))
                .transpose()?;
            self.open_checked(&url, mirror.join(&path), signed)
        };
        match open() {
            Err(failure) if failure.may_be_absent() => Ok(None),
            download => Ok(Some(download?)),
        }
    }
}
