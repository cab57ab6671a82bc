//! What a demand comes to, given what is installed.

use std::path::PathBuf;

use super::{Demand, on_path};
use crate::context::Context;
use crate::home::{Installed, Package};
use crate::pins::{Origin, Pin};
use crate::text::shown;
use crate::version::{Request, Version};
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub enum Choice {
    Installed(Installed),
    /// This version applies, and no acceptable build of it is installed.
    Missing(Version),
    /// Nothing installed will do, and only the list of releases can tell what would.
    Unsettled,
    OnPath(PathBuf),
}

impl Demand {
    pub fn choose(&self, context: &Context) -> Result<Choice> {
        if self.pin.request == Request::System
            || (self.locked().is_none() && self.deciding_pin().request == Request::System)
        {
            return self.choose_on_path(context);
        }
        let fixed = self.fixed_version()?;
        if context.config.locked {
            self.check_covered(context, fixed.as_ref())?;
        }
        let installed = match fixed {
            Some(version) => match self.installed(context, &version)? {
                Some(installed) => installed,
                None => return Ok(Choice::Missing(version)),
            },
            None => match self.best_installed(context)? {
                Some(installed) => installed,
                None => return Ok(Choice::Unsettled),
            },
        };
        self.check_installed(context, &installed)?;
        Ok(Choice::Installed(installed))
    }

    /// For `fmt` with no pin: any installed version formats, so none is worth waiting for.
    pub fn or_newest_installed(self, context: &Context) -> Self {
        let is_ready = |demand: &Self| matches!(demand.choose(context), Ok(Choice::Installed(_) | Choice::OnPath(_)));
        match self.pin.origin {
            Origin::Path => {}
            Origin::Default(_) if !is_ready(&self) => {}
            _ => return self,
        }
        let versions = context.home.versions(self.product()).into_iter().rev();
        let pins = versions.map(|version| Pin { request: Request::Exact(version), origin: Origin::NewestInstalled });
        pins.map(|pin| Self { pin, ..self.clone() }).find(is_ready).unwrap_or(self)
    }

    /// The installed build of `version` that this machine should run.
    pub fn installed(&self, context: &Context, version: &Version) -> Result<Option<Installed>> {
        let candidates = self.build.candidates(context.host);
        for (rank, &platform) in candidates.iter().enumerate() {
            let Some(installed) = context.home.find(&self.product().package(version, platform)) else { continue };
            // A foreign build that another project asked for is no reason to do without a native one.
            let published = if rank == 0 { vec![platform] } else { installed.receipt()?.published };
            if candidates.iter().find(|candidate| published.contains(candidate)) == Some(&platform) {
                return Ok(Some(installed));
            }
        }
        Ok(None)
    }

    fn best_installed(&self, context: &Context) -> Result<Option<Installed>> {
        let mut ranked = self.ranked(&context.home.versions(self.product()));
        if self.deciding_pin().request == Request::MinRequired {
            // Only the oldest release will do. A list tells which that is, or else the lower bound may.
            match context.home.cached_versions(&self.tool).and_then(|(_, list)| self.ranked(&list).into_iter().next()) {
                Some(oldest) => ranked.retain(|version| *version <= oldest),
                None if context.config.offline => {}
                None => {
                    let edges = self.requirements.all.iter().flat_map(|requirement| requirement.constraint.edges());
                    let least = edges.chain([Version::new(0, 0, 0)]).filter(|version| self.admits(version)).min();
                    ranked.retain(|version| Some(version) == least.as_ref());
                }
            }
        }
        ranked.iter().find_map(|version| self.installed(context, version).transpose()).transpose()
    }

    /// Holds an installed package to the lock.
    pub fn check_installed(&self, context: &Context, installed: &Installed) -> Result<()> {
        let package = &installed.package;
        match &self.lock {
            Some(lock) if lock.hashes(package).next().is_some() => {
                lock.check(package, installed.receipt()?.sha256, "installed")
            }
            _ => self.check_build_covered(context, package),
        }
    }

    /// In locked mode, refuses a build whose hash the lock lacks.
    pub fn check_build_covered(&self, context: &Context, package: &Package) -> Result<()> {
        if !context.config.locked || self.lock.as_ref().is_some_and(|lock| lock.hashes(package).next().is_some()) {
            return Ok(());
        }
        Err(self.not_covered(&package.to_string()))
    }

    fn check_covered(&self, context: &Context, fixed: Option<&Version>) -> Result<()> {
        let Some(version) = fixed.filter(|_| self.locked().is_some() || !self.pin.request.is_floating()) else {
            return Err(self.not_covered(&self.key.to_string()));
        };
        let packages =
            self.build.candidates(context.host).into_iter().map(|build| self.product().package(version, build));
        let mut outcomes: Vec<Result<()>> =
            packages.map(|package| self.check_build_covered(context, &package)).collect();
        if outcomes.iter().any(Result::is_ok) { Ok(()) } else { outcomes.swap_remove(0) }
    }

    fn not_covered(&self, what: &str) -> Error {
        let error = match &self.lock {
            Some(lock) => Error::new(format!("{} does not cover {what}, and locked mode is on", shown(&lock.path))),
            None => Error::new(format!("no iacup.lock covers {what}, and locked mode is on")),
        };
        self.explain(error)
            .help("run `iacup lock` with this machine's platform among the team's, and commit the result")
    }

    fn choose_on_path(&self, context: &Context) -> Result<Choice> {
        let (tool, origin) = (&self.tool, &self.deciding_pin().origin);
        if context.config.locked {
            return Err(self.not_covered(&format!("the {tool} on PATH")));
        }
        if let (Some(_), Origin::File(_)) = (&self.ceiling, origin) {
            let error =
                Error::new(format!("a repository may not choose the {tool} on PATH where [allow] limits its version"));
            return Err(self.explain(error).help("pin a version instead of `system`"));
        }
        let error = match on_path::next_program(context, tool, self.build) {
            Ok(Some(path)) => return Ok(Choice::OnPath(path)),
            Ok(None) if *origin == Origin::Path => Error::new(format!("no version of {tool} is chosen here"))
                .note(format!("there is no pin, no default, and no other {tool} on PATH")),
            Ok(None) => Error::new(format!("{tool} is `system`, but there is no other {tool} on PATH")).note(origin),
            Err(error) => error,
        };
        Err(error
            .help(format!("pin one for this project:  iacup pin {tool}@VERSION"))
            .help(format!("or set your own fallback:  iacup default {tool}@VERSION"))
            .help(format!("or get another project's:  iacup -C DIR which {tool} --install")))
    }
}
