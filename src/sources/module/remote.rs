//! Where a remote module comes from, and what it is called in the lock.
//!
//! No error here repeats a source's text, which may hold a password.

use std::fmt::Display;
use std::path::Path;

use iacup_shims::base::{Environment, Error, ErrorKind, Result};
use iacup_shims::model::{
    Constraint, GitOptions, ModuleKey, ModuleRequest, ModuleSpec, Tool, Version, default_registry,
};
use iacup_shims::project::Call;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::git::GitSource;
use super::spelling::{LongForm, clean_folder};
use super::web::WebSource;
use crate::net::without_login_and_query;

#[derive(Clone)]
pub struct RemoteModule {
    pub origin: ModuleOrigin,
    /// The `//subdirectory` of its source.
    pub folder: String,
}

#[derive(Clone)]
pub enum ModuleOrigin {
    Registry(RegistryModule),
    Git(GitSource),
    Web(WebSource),
}

#[derive(Clone)]
pub struct RegistryModule {
    pub host: String,
    /// `NAMESPACE/NAME/SYSTEM`.
    pub path: String,
    pub constraint: Option<Constraint>,
    /// The tool whose CLI configuration has the host's login.
    pub engine: Tool,
}

pub(super) fn left_to_the_tool(what: impl Display) -> Error {
    Error::of_kind(ErrorKind::Unsupported, format!("iacup cannot lock {what}"))
        .help("the tool fetches it unchecked; use a registry, Git or an archive, or list the root in `allow_gaps`")
}

impl RemoteModule {
    /// The `source` and `version` of a `module` block.
    pub fn of_module(source: &str, version: Option<&str>, engine: &Tool) -> Result<Self> {
        let long = LongForm::of_module(source);
        let is_plain = long.getter.is_none() && long.query.is_empty();
        match RegistryModule::parse(&long.url, default_registry(engine), version, engine)
            .filter(|_| is_plain)
        {
            Some(module) => Self::new(ModuleOrigin::Registry(module?), &long),
            None if version.is_some() => {
                Err(Error::new("only a registry's module takes a `version`")
                    .help("remove it, or correct the `source`"))
            }
            None => Self::of_long_form(&long),
        }
    }

    pub fn of_call(call: &Call, engine: &Tool) -> Result<Self> {
        match call.source.as_ref().filter(|_| !call.has_computed_version) {
            Some(source) => Self::of_module(source, call.version.as_deref(), engine),
            None => Err(Error::of_kind(ErrorKind::Unsupported, "iacup cannot lock a computed `source` or `version`")
                .help("the tool fetches it unchecked; write it as a literal, or list the root in `allow_gaps`")),
        }
    }

    /// The `source` of a terragrunt unit.
    pub fn of_unit(source: &str, engine: &Tool, env: &Environment) -> Result<Self> {
        let long = LongForm::of_unit(source);
        let Some(address) = long.url.strip_prefix("tfr://") else {
            return Self::of_long_form(&long);
        };
        let host = env
            .text("TG_TF_DEFAULT_REGISTRY_HOST")?
            .unwrap_or(default_registry(engine));
        let module = RegistryModule::parse(
            address.trim_start_matches('/'),
            host,
            long.parameter("version").as_deref(),
            engine,
        );
        let invalid = || {
            Error::new("this is not a registry's module")
                .help("write it like tfr:///acme/net/aws?version=1.0.0")
        };
        Self::new(ModuleOrigin::Registry(module.ok_or_else(invalid)??), &long)
    }

    /// An entry of a kustomization, or `None` if it names no Git repository.
    pub fn of_base(entry: &str) -> Option<Result<Self>> {
        let long = LongForm::of_base(entry)?;
        Some(
            GitSource::of_base(&long)
                .and_then(|source| Self::new(ModuleOrigin::Git(source), &long)),
        )
    }

    /// The two texts from which terragrunt names a `source`'s folder and its version file: the URL, and the query.
    pub fn terragrunt_names(source: &str) -> (String, String) {
        // What Go leaves as it is in a query.
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
            .remove(b'-')
            .remove(b'_')
            .remove(b'.')
            .remove(b'~');
        let long = LongForm::of_unit(source);
        let escape = |text: &str| {
            utf8_percent_encode(text, ESCAPED)
                .to_string()
                .replace("%20", "+")
        };
        let mut parameters = Vec::from_iter(long.parameters());
        parameters.sort_by(|left, right| left.0.cmp(&right.0));
        let query = Vec::from_iter(
            parameters
                .iter()
                .map(|(name, value)| format!("{}={}", escape(name), escape(value))),
        );
        (
            long.getter
                .map_or(long.url.clone(), |getter| format!("{getter}::{}", long.url)),
            query.join("&"),
        )
    }

    /// A SPEC, where the version is a registry's or a Git ref.
    pub fn of_spec(ModuleSpec { source, version }: &ModuleSpec, engine: &Tool) -> Result<Self> {
        let mut module = Self::of_module(source, None, engine)?;
        match (&mut module.origin, version) {
            (ModuleOrigin::Registry(module), Some(version)) => {
                module.constraint = Some(version.parse()?)
            }
            (ModuleOrigin::Git(source), Some(version)) => {
                source.set_reference(Some(version.clone()))?
            }
            _ => {}
        }
        Ok(module)
    }

    pub(super) fn of_long_form(long: &LongForm) -> Result<Self> {
        let scheme = long.url.split_once("://").map(|(scheme, _)| scheme);
        let origin = match long.getter.as_deref().or(scheme) {
            Some("git") => ModuleOrigin::Git(GitSource::of_module(long)?),
            Some("http" | "https") => ModuleOrigin::Web(WebSource::parse(long)?),
            Some(kind @ ("s3" | "gcs" | "hg")) => {
                return Err(left_to_the_tool(format!("a module from `{kind}::`")));
            }
            Some("oci") => return Err(left_to_the_tool("a module from `oci://`")),
            _ => return Err(left_to_the_tool("a module from this kind of source")),
        };
        Self::new(origin, long)
    }

    fn new(origin: ModuleOrigin, long: &LongForm) -> Result<Self> {
        Ok(Self {
            origin,
            folder: clean_folder(&long.folder)?,
        })
    }

    pub fn key(&self) -> ModuleKey {
        match &self.origin {
            ModuleOrigin::Registry(module) => ModuleKey {
                address: module.address(),
                request: ModuleRequest::of_constraint(module.constraint.as_ref()),
            },
            ModuleOrigin::Git(source) => source.key(),
            ModuleOrigin::Web(source) => source.key(),
        }
    }

    /// The key of any `source`, even of one that is left to the tool. `None` for a folder on this machine.
    pub fn key_of_any(source: &str, engine: &Tool) -> Option<ModuleKey> {
        if let Ok(module) = Self::of_module(source, None, engine) {
            return Some(module.key());
        }
        let long = LongForm::of_module(source);
        if long.url.is_empty()
            || long.url.starts_with(['.', '/'])
            || Path::new(&long.url).is_absolute()
        {
            return None;
        }
        // Without a scheme it may be `user@host:path`.
        let text = if long.url.contains("://") {
            long.url.clone()
        } else {
            format!("https://{}", long.url.replacen(':', "/", 1))
        };
        let address =
            Url::parse(&text).map_or("an address that cannot be read".to_owned(), |url| match url
                .scheme()
            {
                "file" => without_login_and_query(&url),
                scheme => without_login_and_query(&url)[scheme.len() + "://".len()..]
                    .trim_end_matches(".git")
                    .to_owned(),
            });
        let request = match long.parameter("ref") {
            Some(name) => ModuleRequest::GitRef {
                name,
                options: GitOptions::WithSubmodules,
            },
            None => ModuleRequest::Unstated,
        };
        Some(ModuleKey { address, request })
    }

    /// The only version that it allows of a registry's module.
    pub fn exact_version(&self) -> Option<Version> {
        let ModuleOrigin::Registry(module) = &self.origin else {
            return None;
        };
        module.constraint.as_ref()?.exact()
    }

    /// Its source without any secret, which `of_module` reads back.
    pub fn public_source(&self) -> String {
        match &self.origin {
            ModuleOrigin::Registry(module) => module.address(),
            ModuleOrigin::Git(source) => source.public_source(),
            ModuleOrigin::Web(source) => source.public_source(),
        }
    }
}

/// Whether a SPEC names the module at `address`, by that address or by any spelling of its source. One with no host
/// means the module in either public registry.
pub fn spec_names_module(spec: &ModuleSpec, address: &str) -> bool {
    let as_address = LongForm::of_module(&spec.source).url;
    let parsed = |engine| {
        RemoteModule::of_module(&spec.source, None, engine)
            .ok()
            .map(|module| module.key().address)
    };
    let spellings = [
        Some(as_address.trim_end_matches(".git").to_owned()),
        parsed(&Tool::TERRAFORM),
        parsed(&Tool::TOFU),
    ];
    spellings
        .iter()
        .flatten()
        .any(|spelling| spelling.eq_ignore_ascii_case(address))
}

impl RegistryModule {
    /// `None` if `address` is not a registry's.
    fn parse(
        address: &str,
        default_host: &str,
        version: Option<&str>,
        engine: &Tool,
    ) -> Option<Result<Self>> {
        let parts: Vec<&str> = address.split('/').collect();
        let is_host = |host: &str| {
            (host.contains('.') || host.starts_with("localhost"))
                && !host.starts_with('.')
                && !host.contains('@')
        };
        let (host, path) = match parts[..] {
            [_, _, _] => (default_host, &parts[..]),
            [host, _, _, _] if is_host(host) => (host, &parts[1..]),
            _ => return None,
        };
        let is_name = |part: &&str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
        };
        path.iter().all(is_name).then(|| {
            Ok(Self {
                host: host.trim_end_matches(":443").to_lowercase(),
                path: path.join("/"),
                constraint: version
                    .filter(|text| !text.is_empty())
                    .map(str::parse)
                    .transpose()?,
                engine: engine.clone(),
            })
        })
    }

    pub fn address(&self) -> String {
        format!("{}/{}", self.host, self.path)
    }
}
