//! What `choose` must be told about one kind of release, and what it is asked and answers.

use std::fmt::Display;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Platform, Request, Timestamp, Version};
use iacup_shims::settings::{Policy, Subject};

use super::TooYoung;
use crate::plan::Name;
use crate::sources::Releases;

/// Where to look for a version that the request leaves open.
#[derive(Clone, Copy)]
pub enum Prefer<'a> {
    /// The lock, then the store, then the newest release. With no machine, as for a lock, a build
    /// for any platform counts as installed.
    Installed(Option<Platform>),
    /// The lock, then the newest release. A mirror or an image must not depend on what this machine
    /// has, so the store counts only where the source is out of reach.
    Published(Platform),
    /// Like `Published`, but as Terraform chooses a provider that no lock names: even an exact
    /// constraint is looked up in the list.
    Listed(Platform),
    /// The newest release, or the newest that also matches this request. The lock and the user's
    /// default are ignored.
    Newest(Option<&'a Request>),
    /// A version that the command has already settled on. The request and the policy must allow it.
    Version(&'a Version),
}

/// The outcome of a choice that may find nothing.
#[derive(Clone, Default)]
pub struct Choice {
    pub version: Option<Version>,
    /// The release that would have been chosen, were it older.
    pub too_young: Option<TooYoung>,
    /// The newest release, whether or not the limits allow it. Only a comparison looks for it.
    pub newest: Option<Version>,
}

impl Choice {
    pub fn of(version: Option<Version>) -> Self {
        Self {
            version,
            ..Self::default()
        }
    }
}

/// The releases of one package or module, as one request sees them.
pub trait Kind {
    fn name(&self) -> Name;

    fn policy(&self) -> &Policy;

    /// How the policy's rules name this package or module.
    fn subject(&self) -> Subject;

    /// Refuses a version that the policy forbids, or with none, a name of which it forbids all.
    fn check_policy(&self, version: Option<&Version>, asked_by: &dyn Display) -> Result<()> {
        match version {
            Some(version) => self
                .policy()
                .check(&self.subject().in_version(version), asked_by),
            None => self.policy().check(&self.subject(), asked_by),
        }
    }

    /// What asks for it, for a refusal to name.
    fn asked_by(&self) -> String;

    /// The version that runs today. The minimum age never holds it back, so that an upgrade does
    /// not go down.
    fn in_use(&self) -> Option<&Version>;

    /// The version, if that can be told with no list of releases. Where there is a choice, it is
    /// one that `fits`.
    fn settled(
        &self,
        prefer: Prefer<'_>,
        fits: &dyn Fn(&Version) -> bool,
    ) -> Result<Option<Version>>;

    /// An installed version that `fits`, for when the source is out of reach.
    fn stand_in(&self, _prefer: Prefer<'_>, _fits: &dyn Fn(&Version) -> bool) -> Option<Version> {
        None
    }

    fn published(&self) -> Result<Releases>;

    /// Those of `releases` that the request admits, best first, whatever the policy says.
    fn ranked(&self, releases: &Releases, prefer: Prefer<'_>) -> Vec<Version>;

    /// Whether the request wants the oldest release that matches, and not the newest.
    fn wants_oldest(&self) -> bool {
        false
    }

    /// Whether a listed version has been released. A tool's Git tag may have no release.
    fn is_released(&self, _version: &Version) -> Result<bool> {
        Ok(true)
    }

    /// When `version` was released, if anything says so.
    fn release_date(&self, version: &Version) -> Result<Option<Timestamp>>;

    /// Adds to `error` the lines that made the request.
    fn explain(&self, error: Error) -> Error;

    /// The error for a request of which every match is too young.
    fn all_too_young(&self, best: &TooYoung, prefer: Prefer<'_>) -> Error;

    /// The error for a request that none of `releases` matches.
    fn no_match(&self, releases: &Releases, prefer: Prefer<'_>) -> Error;
}
