//! Where iacup's releases are published, and who signs them. Both are fixed when it is built.

use std::sync::OnceLock;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::Version;
use url::Url;

use crate::trust::MinisignKey;

static DECLARED: OnceLock<(&str, &str)> = OnceLock::new();

pub struct ReleaseSite {
    /// Laid out as a GitHub repository's `/releases` is.
    releases: Url,
    pub key: MinisignKey,
}

impl ReleaseSite {
    /// The executable passes these in, so that a new URL or key links it again and rebuilds nothing else.
    pub fn declare(url: &'static str, key: &'static str) {
        if !url.is_empty() && !key.is_empty() {
            DECLARED.get_or_init(|| (url, key));
        }
    }

    pub fn parse(url: &str, key: &str) -> Result<Self> {
        let releases = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "https" | "http"));
        let releases = releases.ok_or_else(|| {
            Error::new(format!("IACUP_RELEASE_URL: `{url}` is not an http(s) URL"))
                .help("build iacup with one that is")
        })?;
        Ok(Self {
            releases,
            key: key
                .parse()
                .map_err(|error: Error| error.at("IACUP_RELEASE_KEY"))?,
        })
    }

    pub(super) fn of_this_build() -> Result<Self> {
        let (url, key) = DECLARED.get().ok_or_else(|| {
            Error::new(
                "this iacup was built without a release URL and key, so it cannot update itself",
            )
            .note("nor can it fetch its own builds for other platforms")
            .help("get the new one the way that you got this one, then run `iacup setup`")
        })?;
        Self::parse(url, key)
    }

    /// A file of one release, or of the newest.
    pub(super) fn file(&self, version: Option<&Version>, name: &str) -> Url {
        let folder = version.map_or("latest/download".to_owned(), |version| {
            format!("download/v{version}")
        });
        let mut url = self.releases.clone();
        url.set_path(&format!(
            "{}/{folder}/{name}",
            self.releases.path().trim_end_matches('/')
        ));
        url
    }
}
