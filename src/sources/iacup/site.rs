//! Where iacup's releases are published, and who signs them. Both are fixed when it is built.

use std::sync::OnceLock;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::Version;
use url::Url;

use crate::trust::MinisignKey;

static DECLARED: OnceLock<Declared> = OnceLock::new();

/// The values of `IACUP_RELEASE_URL` and `IACUP_RELEASE_KEY` that this executable was built with.
struct Declared {
    url: &'static str,
    key: &'static str,
}

pub struct ReleaseSite {
    /// The URL of a site that is laid out as a GitHub repository's `/releases` is.
    releases: Url,
    pub key: MinisignKey,
}

impl ReleaseSite {
    /// Records this build's URL and key. The executable passes them in, so that a new URL or key
    /// links it again and rebuilds nothing else.
    pub fn declare(url: &'static str, key: &'static str) {
        if !url.is_empty() && !key.is_empty() {
            DECLARED.get_or_init(|| Declared { url, key });
        }
    }

    pub fn parse(url: &str, key: &str) -> Result<Self> {
        let releases = match Url::parse(url) {
            Ok(releases) if matches!(releases.scheme(), "https" | "http") => releases,
            _ => {
                let problem = format!("IACUP_RELEASE_URL: `{url}` is not an http(s) URL");
                return Err(Error::new(problem).help("build iacup with one that is"));
            }
        };
        let key = key
            .parse::<MinisignKey>()
            .map_err(|error| error.at("IACUP_RELEASE_KEY"))?;
        Ok(Self { releases, key })
    }

    pub(super) fn of_this_build() -> Result<Self> {
        let Some(declared) = DECLARED.get() else {
            let problem =
                "this iacup was built without a release URL and key, so it cannot update itself";
            return Err(Error::new(problem)
                .note("nor can it fetch its own builds for other platforms")
                .help("get the new one the way that you got this one, then run `iacup setup`"));
        };
        Self::parse(declared.url, declared.key)
    }

    /// The URL of a file of one release, or of the newest if no version is given.
    pub(super) fn file(&self, version: Option<&Version>, name: &str) -> Url {
        let releases = self.releases.path().trim_end_matches('/');
        let path = match version {
            Some(version) => format!("{releases}/download/v{version}/{name}"),
            None => format!("{releases}/latest/download/{name}"),
        };
        let mut url = self.releases.clone();
        url.set_path(&path);
        url
    }
}
