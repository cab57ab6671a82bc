//! Stands in for provider registries on loopback. The engine gets each registry's own replies, and judges them itself.
//! Only the archive is iacup's to give, once it has passed iacup's checks too.

use std::sync::{Mutex, PoisonError};

use iacup_shims::base::{Error, ErrorKind, Result};
use iacup_shims::model::{Origin, Package, Platform, ProviderAddress, Request, Version};
use iacup_shims::resolve::{Dependency, Engine};

use super::super::call::EngineCall;
use crate::fetch::{ArchiveUse, ProviderArchive, WantedPackage, fetch_archive};
use crate::net::{Answer, Failure, FailureKind};
use crate::plan::{Prefer, choose_version};

pub struct Registry<'a> {
    pub call: &'a EngineCall<'a>,
    /// Whether the packages go into the store.
    pub installs: bool,
    pub log: Mutex<Requests>,
}

/// What the engine has asked for.
#[derive(Default)]
pub struct Requests {
    pub count: usize,
    pub packages: Vec<Package>,
    /// Why some were refused, which the engine's own message cannot say.
    pub errors: Vec<Error>,
}

impl Registry<'_> {
    pub fn log(&self) -> std::sync::MutexGuard<'_, Requests> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `path` is a host, and then the path below its provider service.
    pub fn answer(&self, path: &str) -> Answer {
        self.log().count += 1;
        self.try_answer(path)
            .unwrap_or_else(|Failure { kind, error }| {
                let answer = match kind {
                    FailureKind::Absent => Answer::Refusal(404, "Not Found"),
                    FailureKind::Denied => Answer::Refusal(403, "Forbidden"),
                    // Not a 5xx, which the engine would try again after iacup already has.
                    _ => Answer::Refusal(424, "iacup gives the cause below"),
                };
                // The engine looks for other providers of the same name to suggest, in the namespace `-`.
                if kind != FailureKind::Absent
                    || (self.call.registry_forbidden && !path.contains("/-/"))
                {
                    self.log().errors.push(error);
                }
                answer
            })
    }

    fn try_answer(&self, path: &str) -> Result<Answer, Failure> {
        let relay = self.call.services.sources.relay(&self.call.engine);
        let parts: Vec<&str> = path.split('/').collect();
        let reply = |end: usize| relay.reply(parts[0], &parts[1..end].join("/"));
        Ok(match parts[..] {
            [_, _, _, "versions"] => match parts[..3].join("/").parse() {
                Ok(address) if self.call.root.policy.limits_init() => {
                    let permitted = self.permitted_versions(&address)?;
                    Answer::Bytes(relay.with_only_versions(&reply(4)?, &permitted)?)
                }
                _ => Answer::Bytes(reply(4)?.body.to_vec()),
            },
            [_, _, _, _, "download", _, arch] => {
                Answer::Bytes(relay.with_links_below(&reply(7)?, arch)?)
            }
            [_, _, _, version, "download", os, arch, "download_url"] => self.archive(
                &parts[..3].join("/").parse()?,
                &version.parse()?,
                format!("{os}_{arch}").parse()?,
            )?,
            [_, _, _, _, "download", _, _, field] => {
                Answer::Bytes(relay.linked(&reply(7)?, field)?.body.to_vec())
            }
            _ => Answer::Refusal(404, "Not Found"),
        })
    }

    /// The engine takes the newest that it is told of, so it is told of none above the one that the policy leaves.
    fn permitted_versions(
        &self,
        address: &ProviderAddress,
    ) -> Result<impl Fn(&Version) -> bool + use<>> {
        let (EngineCall { root, services, .. }, required) =
            (self.call, self.call.read_configuration(true));
        let dependency = self.call.unlocked(address, required.providers.get(address));
        let locked = dependency
            .in_use
            .clone()
            .filter(|_| !self.call.flags().upgrade);
        dependency.check_policy(locked.as_ref())?;
        let newest = || {
            choose_version(
                &services.sources,
                &dependency,
                Prefer::Published(root.target),
            )
        };
        let highest = match locked.map_or_else(newest, Ok) {
            Err(error) if error.kind() == ErrorKind::Denied => return Err(error),
            // The engine says in its own words that nothing matches. Whatever it takes is checked once it has ended.
            outcome => outcome.ok(),
        };
        Ok(move |version: &Version| {
            highest.as_ref().is_none_or(|highest| version <= highest)
                && dependency.check_policy(Some(version)).is_ok()
        })
    }

    fn archive(
        &self,
        address: &ProviderAddress,
        version: &Version,
        platform: Platform,
    ) -> Result<Answer> {
        let engine = Engine {
            platform,
            ..self.call.engine.clone()
        };
        let locked = self
            .call
            .locked_provider(address, &engine)
            .filter(|locked| locked.pin.request.exact() == Some(version));
        let dependency = locked.unwrap_or_else(|| {
            Dependency::provider(
                address,
                Request::Exact(version.clone()),
                Origin::Path,
                &engine,
                &self.call.root.policy,
            )
        });
        let wanted = WantedPackage::new(&dependency, version.clone(), platform);
        let archive_use = if self.installs {
            ArchiveUse::Install
        } else {
            ArchiveUse::PassOn
        };
        let ProviderArchive { artifact, file } =
            fetch_archive(&self.call.services.sources, &wanted, archive_use)?;
        match file {
            // The home may be read-only or full. The checksum list has passed, and the engine checks the archive against it.
            Err(error) if error.is_unavailable() && !self.call.registry_forbidden => {
                Ok(Answer::Redirect(artifact.url))
            }
            archive => {
                self.log().packages.push(artifact.package);
                archive.map(Answer::File)
            }
        }
    }
}
