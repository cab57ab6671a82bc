//! A module at a web address: an archive, or a page that names the real source.

use std::fs;
use std::path::Path;

use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::model::{ModuleKey, ModuleRequest};
use sha2::Digest;
use url::Url;

use super::remote::{RemoteModule, left_to_the_tool};
use super::spelling::LongForm;
use crate::net::{Network, Reply, redacted, without_login_and_query};
use crate::store::archive::{self, Packing, Tree};
use crate::store::save_download;
use crate::sys::Terminal;
use crate::trust::hashing;

#[derive(Clone)]
pub struct WebSource {
    url: Url,
    /// `None` for a page.
    pub(super) packing: Option<Packing>,
    /// From `?checksum=`.
    checksum: Option<String>,
}

impl WebSource {
    pub(super) fn parse(long: &LongForm) -> Result<Self> {
        const OTHER_FORMATS: [&str; 9] = [
            "bz2", "tbz2", "gz", "xz", "txz", "zst", "tzst", "tar", "tar.tbz2",
        ];
        let url = Url::parse(&long.url_without(&["archive", "checksum"]))
            .ok()
            .filter(|url| url.scheme().starts_with("http"));
        let url =
            url.ok_or_else(|| Error::new("its source is not a web address").help("correct it"))?;
        let name = long
            .parameter("archive")
            .map_or(url.path().to_owned(), |format| format!(".{format}"));
        let packing = Some(Packing::of(&name)).filter(|packing| *packing != Packing::Bare);
        if packing.is_none()
            && OTHER_FORMATS
                .iter()
                .any(|format| name.ends_with(&format!(".{format}")))
        {
            return Err(left_to_the_tool(
                "an archive that is neither a zip nor a tar.gz",
            ));
        }
        let checksum = long.parameter("checksum");
        if checksum
            .as_ref()
            .is_some_and(|checksum| checksum.starts_with("file:"))
        {
            return Err(left_to_the_tool(
                "an archive whose checksum is in another file",
            ));
        }
        Ok(Self {
            url,
            packing,
            checksum,
        })
    }

    /// A query can choose the content, and can be a secret. So only the start of its hash is in the key.
    pub fn key(&self) -> ModuleKey {
        let public = without_login_and_query(&self.url);
        let address = public
            .split_once("://")
            .map_or(&*public, |(_, address)| address)
            .to_owned();

        let query = [self.url.query(), self.checksum.as_deref()]
            .map(Option::unwrap_or_default)
            .concat();
        let query_hash = if query.is_empty() {
            None
        } else {
            Some(hashing::of_bytes(query).to_string()[..8].to_owned())
        };
        let request = match self.packing {
            Some(_) => ModuleRequest::Archive { query_hash },
            None => ModuleRequest::Page { query_hash },
        };
        ModuleKey { address, request }
    }

    /// Its address, fit to show. One that a registry gave may hold a token.
    pub(super) fn place(&self) -> String {
        let shown = redacted(&self.url);
        shown
            .split_once("://")
            .map_or(&*shown, |(_, address)| address)
            .to_owned()
    }

    pub fn public_source(&self) -> String {
        let format = self.packing.map(|packing| {
            if packing == Packing::Zip {
                "?archive=zip"
            } else {
                "?archive=tgz"
            }
        });
        without_login_and_query(&self.url) + format.unwrap_or_default()
    }

    /// The source that a page names.
    pub(super) fn follow(&self, network: &Network) -> Result<RemoteModule> {
        let mut url = self.url.clone();
        url.query_pairs_mut().append_pair("terraform-get", "1");
        let reply = network.get_from_source(&url, None)?;
        let in_page = || {
            let pattern = |text: &str| regex_lite::Regex::new(text).ok();
            let page = String::from_utf8_lossy(&reply.body);
            let tag = pattern(r#"(?i)<meta\s[^>]*name=["']?terraform-get[^>]*>"#)?
                .find(&page)?
                .as_str();
            Some(pattern(r#"(?i)content=["']([^"']+)"#)?.captures(tag)?[1].replace("&amp;", "&"))
        };
        let location = reply
            .module_location
            .clone()
            .or_else(in_page)
            .ok_or_else(|| {
                Error::new(format!("{} names no module", reply.place))
                    .help("if it is an archive, add ?archive=zip or ?archive=tgz")
            })?;
        named_by(&reply, &location)
    }

    pub(super) fn unpack(
        &self,
        network: &Network,
        terminal: &Terminal,
        scratch: &Path,
        tree: &mut Tree,
    ) -> Result<()> {
        let (path, place) = (scratch.join("download"), redacted(&self.url));
        save_download(network.open_from_source(&self.url)?, terminal, &path)?;
        if let Some(checksum) = &self.checksum {
            let (expected, bytes) = (
                checksum.rsplit(':').next().unwrap_or_default(),
                fs::read(&path).cannot("read", &path)?,
            );
            let found = match expected.len() {
                32 => <md5::Md5 as md5::Digest>::digest(bytes).to_vec(),
                40 => sha1::Sha1::digest(bytes).to_vec(),
                128 => sha2::Sha512::digest(bytes).to_vec(),
                _ => sha2::Sha256::digest(bytes).to_vec(),
            };
            let found = String::from_iter(found.iter().map(|byte| format!("{byte:02x}")));
            if !found.eq_ignore_ascii_case(expected) {
                return Err(Error::untrusted(format!("checksum mismatch for {place}"))
                    .note(format!("expected: {expected}"))
                    .note(format!("received: {found}"))
                    .help("check the `checksum` in its source"));
            }
        }
        let unpacked = archive::unpack(
            self.packing.unwrap_or(Packing::Zip),
            &path,
            tree,
            Default::default(),
        );
        unpacked.map_err(|error| error.note(format!("the archive is {place}")))
    }
}

/// The source that a registry or a page gave, which may be relative to its reply.
pub fn named_by(reply: &Reply, location: &str) -> Result<RemoteModule> {
    let absolute = match ["/", "./", "../"]
        .iter()
        .any(|start| location.starts_with(start))
    {
        true => reply.base.join(location).map_err(Error::new)?.into(),
        false => location.to_owned(),
    };
    RemoteModule::of_long_form(&LongForm::of_module(&absolute))
        .map_err(|error| error.note(format!("{} names that source", reply.place)))
}
