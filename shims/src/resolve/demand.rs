//! The order in which the command line, variables, pins, constraints and defaults choose.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crate::context::Context;
use crate::home::Product;
use crate::lockfile::{Key, Locked, Lockfile};
use crate::module::Requirements;
use crate::pins::{BuildChoice, Origin, Pin, Search};
use crate::platform::Platform;
use crate::text::Location;
use crate::tool::Tool;
use crate::version::{Constraint, Request, Version};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Run,
    /// `fmt`, which must not stall an editor on a download.
    Format,
    /// What the repository asks of everyone, whatever this user's variables say.
    Lock,
}

#[derive(Debug, Clone)]
pub struct Query<'a> {
    pub tool: &'a Tool,
    pub dir: &'a Path,
    pub request: Option<Request>,
    pub purpose: Purpose,
}

impl<'a> Query<'a> {
    pub fn new(tool: &'a Tool, dir: &'a Path) -> Self {
        Self { tool, dir, request: None, purpose: Purpose::Run }
    }
}

/// All that bears on which version of a tool runs in a directory.
#[derive(Debug, Clone)]
pub struct Demand {
    pub tool: Tool,
    /// What chooses. Where only the module's constraints do, the request is `latest-allowed`.
    pub pin: Pin,
    /// The user's default, where only the module's constraints choose and it can satisfy them.
    pub default: Option<Pin>,
    pub build: BuildChoice,
    /// Empty under an exact pin, for which no HCL is read.
    pub requirements: Requirements,
    pub ceiling: Option<(Constraint, Location)>,
    pub lock: Option<Arc<Lockfile>>,
    pub key: Key,
}

impl Demand {
    pub fn find(search: &Search<'_>, query: Query<'_>) -> Result<Self> {
        let Query { tool, dir, request, purpose } = query;
        let context = search.context;
        let stated = match request {
            Some(request) => Some(Pin { request, origin: Origin::CommandLine }),
            None if purpose == Purpose::Lock => None,
            None => from_variables(context, tool)?,
        };
        let (pin, pinned_in) = match stated {
            Some(pin) => (Some(pin), None),
            None => search.nearest_pin(dir, tool)?.unzip(),
        };
        let reads_module = pin.as_ref().map_or(purpose != Purpose::Format, |pin| pin.request.is_floating());
        let requirements = if reads_module { Requirements::read(dir, tool)? } else { Requirements::default() };

        let default = if pin.is_none() { context.config.defaults.get(tool).cloned().transpose()? } else { None };
        let default_build = default.as_ref().map(|entry| entry.build);
        let default =
            default.and_then(|entry| Some(Pin { request: entry.request?, origin: Origin::Default(entry.location) }));
        let (pin, default) = match (pin, requirements.all.first()) {
            (Some(pin), _) => (pin, None),
            (None, Some(first)) => (
                Pin { request: Request::LatestAllowed, origin: Origin::Module(first.location.clone()) },
                default.filter(|default| can_satisfy(&default.request, &requirements)),
            ),
            (None, None) => (default.unwrap_or(Pin { request: Request::System, origin: Origin::Path }), None),
        };

        let uses_default = default.is_some() || matches!(pin.origin, Origin::Default(_));
        let written = search.build_choice(dir, tool, pinned_in)?;
        let build = match purpose {
            Purpose::Lock => written.unwrap_or_default(),
            _ => with_variables(context, tool, written.or(default_build.filter(|_| uses_default)).unwrap_or_default())?,
        };
        let request = match requirements.combined() {
            Some(constraints) => format!("{} with {constraints}", pin.request),
            None => pin.request.to_string(),
        };
        if pin.request == Request::MinRequired && requirements.all.is_empty() {
            return Err(Error::new(format!("{tool} is `min-required`, but nothing here constrains its version"))
                .note(&pin.origin)
                .help("add a version constraint to the module, or pin a version"));
        }
        Ok(Self {
            key: Key { product: Product::Tool(tool.clone()), request },
            lock: search.lock_for(dir, &pin.request)?,
            ceiling: context.config.allow.get(tool).cloned(),
            tool: tool.clone(),
            pin,
            default,
            build,
            requirements,
        })
    }

    pub fn product(&self) -> &Product {
        &self.key.product
    }

    pub fn locked(&self) -> Option<&Locked> {
        self.lock.as_ref()?.entries.get(&self.key)
    }

    /// The build that `machine` will run, as far as the lock tells.
    pub fn likely_build(&self, machine: Platform) -> Platform {
        let candidates = self.build.candidates(machine);
        let in_lock = |build: &&Platform| self.locked().is_some_and(|locked| locked.hashes.contains_key(build));
        *candidates.iter().find(in_lock).unwrap_or(&candidates[0])
    }

    /// The request that picks the version when no lock does.
    pub fn deciding_pin(&self) -> &Pin {
        self.default.as_ref().unwrap_or(&self.pin)
    }

    /// The version, where it can be told without looking at what is installed or published.
    pub fn fixed_version(&self) -> Result<Option<Version>> {
        let version = match (self.pin.request.exact(), self.locked()) {
            (Some(exact), _) => Some(exact.clone()),
            (None, Some(locked))
                if self.pin.request.admits(&locked.version) && self.requirements.admits(&locked.version) =>
            {
                Some(locked.version.clone())
            }
            (None, Some(locked)) => {
                return Err(Error::new(format!(
                    "iacup.lock answers `{}` with {}, which does not fit",
                    self.key, locked.version
                ))
                .help(format!("run `iacup lock --upgrade {}`", self.tool)));
            }
            (None, None) => self.unlocked_exact_version(),
        };
        version.map(|version| self.check_ceiling(&version).map(|()| version)).transpose()
    }

    /// The only version that the default or the constraints leave, which saves asking for a list.
    pub fn unlocked_exact_version(&self) -> Option<Version> {
        let request = &self.deciding_pin().request;
        request.exact().cloned().or_else(|| {
            let only = self.requirements.combined()?.exact()?;
            let binding = self.tool != Tool::TOFU || matches!(self.pin.origin, Origin::Module(_));
            (binding && request.admits(&only) && self.requirements.admits(&only)).then_some(only)
        })
    }

    pub fn check_ceiling(&self, version: &Version) -> Result<()> {
        match &self.ceiling {
            Some((ceiling, location)) if !ceiling.admits(&version.without_prerelease()) => {
                Err(Error::new(format!("{} {version} is not allowed on this machine", self.tool))
                    .note(&self.deciding_pin().origin)
                    .note(format!("{location} allows {ceiling}"))
                    .help("pin a version within that, or ask whoever set [allow]"))
            }
            _ => Ok(()),
        }
    }

    pub fn admits(&self, version: &Version) -> bool {
        self.deciding_pin().request.admits(version)
            && self.requirements.admits(version)
            && self.check_ceiling(version).is_ok()
    }

    /// Those of `versions` that would do, best first.
    pub fn ranked(&self, versions: &BTreeSet<Version>) -> Vec<Version> {
        let mut fitting: Vec<Version> = versions.iter().filter(|version| self.admits(version)).cloned().collect();
        if self.deciding_pin().request != Request::MinRequired {
            fitting.reverse();
        }
        if matches!(self.deciding_pin().origin, Origin::Module(_)) {
            // OpenTofu 1.12 would accept the module, but an author who wrote `~> 1.8.0` for it meant 1.8.
            fitting.sort_by_key(|version| !self.requirements.admits_as_written(version));
        }
        fitting
    }

    /// Adds to `error` everything that had a say.
    pub fn explain(&self, error: Error) -> Error {
        let stated = [Some(&self.pin), self.default.as_ref()].into_iter().flatten();
        let stated = stated.filter(|pin| !matches!(pin.origin, Origin::Module(_) | Origin::CommandLine));
        let notes =
            stated.map(|pin| pin.origin.to_string()).chain(self.requirements.all.iter().map(ToString::to_string));
        let ceiling = self.ceiling.iter().map(|(ceiling, location)| format!("{location} allows {ceiling}"));
        notes.chain(ceiling).fold(error, Error::note)
    }
}

fn can_satisfy(request: &Request, requirements: &Requirements) -> bool {
    let edges = requirements.all.iter().flat_map(|requirement| requirement.constraint.edges());
    let mut samples = edges.chain(request.edges()).chain([Version::new(0, 0, 0)]);
    *request == Request::System || samples.any(|version| request.admits(&version) && requirements.admits(&version))
}

fn from_variables(context: &Context, tool: &Tool) -> Result<Option<Pin>> {
    let own = tool.version_variable();
    let spelt_out = (*tool == Tool::TOFU).then_some("IACUP_OPENTOFU_VERSION");
    for name in [Some(own.as_str()), spelt_out, tool.aliases().version_variable].into_iter().flatten() {
        if let Some(request) = context.env.parsed(name)? {
            return Ok(Some(Pin { request, origin: Origin::Variable(name.to_owned()) }));
        }
    }
    Ok(None)
}

/// Our variables win over the files; another manager's yield to them.
fn with_variables(context: &Context, tool: &Tool, written: BuildChoice) -> Result<BuildChoice> {
    let emulate = context.env.flag("IACUP_EMULATE")?.unwrap_or(written.emulate);
    let arch = match (context.env.parsed("IACUP_ARCH")?.or(written.arch), tool.aliases().variable_prefix) {
        (None, Some(prefix)) if !emulate => context.env.parsed(&format!("{prefix}_ARCH"))?,
        (arch, _) => arch,
    };
    Ok(BuildChoice { emulate, arch })
}
