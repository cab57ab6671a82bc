//! Where a vendor's URL is really read from: `[rewrite]`, then the mirror, then the vendor.

use std::fmt;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Environment, Error, Result};
use iacup_shims::settings::{Setting, Settings};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{has_token_in_path, redacted, without_login_and_query};
use crate::trust::hashing;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    Web(Url),
    File(PathBuf),
}

/// The one mirror rule: `https://HOST/PATH` is `HOST/PATH`, percent-decoded, with a port's `:` written `_`.
pub fn mirror_path(url: &Url) -> Result<String> {
    let port = url
        .port()
        .map(|port| format!("_{port}"))
        .unwrap_or_default();
    let host = url.host_str().unwrap_or_default().replace(':', "_");
    safe_path(&format!("{host}{port}{}", url.path()), url)
}

fn safe_path(encoded: &str, url: &Url) -> Result<String> {
    let path = percent_decode_str(encoded)
        .decode_utf8()
        .ok()
        .filter(|path| {
            path.split('/').all(|part| part != ".." && part != ".")
                && !path.contains(|c: char| c.is_control() || "\\:".contains(c))
        });
    path.map(|path| path.into_owned()).ok_or_else(|| {
        Error::new(format!("{} cannot be a path in a mirror", redacted(url)))
            .help("check the source that gave this address")
    })
}

impl Place {
    fn parse(text: &str, base: &Path, env: &Environment) -> Result<Self> {
        if !text.contains("://") {
            return Ok(Self::File(env.expand(text, base)));
        }
        let place = Url::parse(text).ok().and_then(|url| match url.scheme() {
            "http" | "https" => Some(Self::Web(url)),
            "file" => url.to_file_path().ok().map(Self::File),
            _ => None,
        });
        // The text is not repeated, as it may hold a password.
        place.ok_or_else(|| {
            Error::new("this is neither an http(s) URL nor a directory")
                .help("correct it; special characters in a password are percent-encoded")
        })
    }

    /// As it is shown, and enough besides to tell apart two places that differ only in a token.
    pub fn identity(&self) -> String {
        match self {
            Self::Web(url) if has_token_in_path(url) => {
                format!("{self} {}", &hashing::of_bytes(url.path()).to_string()[..8])
            }
            _ => self.to_string(),
        }
    }

    /// `path` is decoded and separated by `/`.
    pub fn join(&self, path: &str) -> Self {
        match self {
            Self::File(folder) => Self::File(
                path.split('/')
                    .fold(folder.clone(), |folder, part| folder.join(part)),
            ),
            Self::Web(url) => {
                let mut url = url.clone();
                if let Ok(mut segments) = url.path_segments_mut() {
                    segments.pop_if_empty().extend(path.split('/'));
                }
                Self::Web(url)
            }
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Web(url) => f.write_str(&redacted(url)),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

pub struct Routes {
    /// Longest prefix first.
    rewrites: Vec<(String, Place)>,
    mirror: Option<Place>,
}

impl Routes {
    pub fn read(settings: &Settings) -> Result<Self> {
        let setting = |Setting {
                           value,
                           source,
                           base,
                       }: &Setting| {
            Place::parse(value, &settings.cwd.join(base), &settings.env)
                .map_err(|error| error.at(source))
        };
        let mirror = settings.config.mirror.as_ref().map(setting).transpose()?;
        let mut rewrites = Vec::new();
        // Strongest first, which the stable sort keeps among prefixes of one length.
        for node in settings.config.section("rewrite")?.into_iter().rev() {
            if !node.key.starts_with("https://") && !node.key.starts_with("http://") {
                return Err(node.locate(
                    Error::new("a [rewrite] key is the start of a URL")
                        .help("begin it with https://"),
                ));
            }
            let place = Place::parse(node.text()?, node.folder(), &settings.env);
            rewrites.push((
                node.key.to_owned(),
                place.map_err(|error| node.locate(error))?,
            ));
        }
        rewrites.sort_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()));
        if let (None, Some(remote)) = (&mirror, settings.env.text("TFENV_REMOTE")?) {
            let place = Place::parse(remote, &settings.cwd, &settings.env)
                .map_err(|error| error.at("TFENV_REMOTE"))?;
            rewrites.push((
                "https://releases.hashicorp.com/terraform/".to_owned(),
                place.join("terraform"),
            ));
        }
        Ok(Self { rewrites, mirror })
    }

    pub fn mirror(&self) -> Option<&Place> {
        self.mirror.as_ref()
    }

    pub fn place(&self, url: &Url) -> Result<Place> {
        self.place_with(self.mirror.as_ref(), url)
    }

    pub fn place_with(&self, mirror: Option<&Place>, url: &Url) -> Result<Place> {
        let plain = without_login_and_query(url);
        // A prefix ends at a slash, or `https://a.example` would also claim `https://a.example.org`.
        let rewritten = self.rewrites.iter().find_map(|(prefix, target)| {
            Some((
                target,
                plain
                    .strip_prefix(prefix.trim_end_matches('/'))?
                    .strip_prefix('/')?,
            ))
        });
        let mut place = match (rewritten, mirror) {
            (Some((target, rest)), _) => target.join(&safe_path(rest, url)?),
            (None, Some(mirror)) => mirror.join(&mirror_path(url)?),
            (None, None) => return Ok(Place::Web(url.clone())),
        };
        if let (Place::Web(target), Some(query)) = (&mut place, url.query()) {
            let joined = target
                .query()
                .map_or(query.to_owned(), |own| format!("{own}&{query}"));
            target.set_query(Some(&joined));
        }
        Ok(place)
    }
}
