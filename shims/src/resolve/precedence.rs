//! The order of precedence: the command line, variables, the nearest pin, the module's constraints, the default.

use std::path::Path;

use super::Dependency;
use crate::base::{Error, Result};
use crate::model::{BuildChoice, Origin, PackageName, Pin, Request, Tool, Version};
use crate::project::{LockKey, ProjectReader, Requirements};
use crate::settings::Settings;

/// Whose choices count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// What runs for this user, with their variables and defaults.
    User,
    /// What runs on another machine that gets this user's defaults, and none of their variables.
    Defaults,
    /// What the repository asks of everyone, whatever this user's variables say.
    Repository,
}

#[derive(Debug, Clone)]
pub struct Query<'a> {
    pub tool: &'a Tool,
    pub dir: &'a Path,
    /// From the command line.
    pub request: Option<Request>,
    pub scope: Scope,
    /// Leaves the module's constraints unread.
    pub ignores_module: bool,
}

impl<'a> Query<'a> {
    pub fn new(tool: &'a Tool, dir: &'a Path) -> Self {
        Self {
            tool,
            dir,
            request: None,
            scope: Scope::User,
            ignores_module: false,
        }
    }
}

pub fn tool_dependency(reader: &ProjectReader<'_>, query: Query<'_>) -> Result<Dependency> {
    let Query {
        tool,
        dir,
        request,
        scope,
        ignores_module,
    } = query;
    let settings = reader.settings;
    let stated = match request {
        Some(request) => Some(Pin {
            request,
            origin: Origin::CommandLine,
        }),
        None if scope != Scope::User => None,
        None => from_variables(settings, tool)?,
    };
    let (pin, pinned_in) = match stated {
        Some(pin) => (Some(pin), None),
        None => reader.nearest_pin(dir, tool)?.unzip(),
    };
    let reads_module = !ignores_module && pin.as_ref().is_none_or(|pin| pin.request.is_floating());
    let requirements = if reads_module {
        Requirements::read(&reader.files, dir, tool, &settings.env)?
    } else {
        Requirements::default()
    };

    let default = if pin.is_none() {
        settings.config.defaults.get(tool).cloned().transpose()?
    } else {
        None
    };
    let default_build = default.as_ref().map(|entry| entry.build);
    let default = default.and_then(|entry| {
        Some(Pin {
            request: entry.request?,
            origin: Origin::Default(entry.location),
        })
    });
    let (mut pin, default) = match (pin, requirements.all.first()) {
        (Some(pin), _) => (pin, None),
        (None, Some(first)) => (
            Pin {
                request: Request::LatestAllowed,
                origin: Origin::Module(first.location.clone()),
            },
            default.filter(|default| can_satisfy(&default.request, &requirements)),
        ),
        (None, None) => (
            default.unwrap_or(Pin {
                request: Request::System,
                origin: Origin::Path,
            }),
            None,
        ),
    };

    let uses_default = default.is_some() || matches!(pin.origin, Origin::Default(_));
    let written = reader.build_choice(dir, tool, pinned_in)?;
    let or_default = written
        .or(default_build.filter(|_| uses_default))
        .unwrap_or_default();
    let build = match scope {
        Scope::Repository => written.unwrap_or_default(),
        Scope::Defaults => or_default,
        Scope::User => with_variables(reader, tool, or_default)?,
    };
    let lock_request = match requirements.combined() {
        Some(constraints) => format!("{} with {constraints}", pin.request),
        None => pin.request.to_string(),
    };
    if pin.request == Request::MinRequired && ignores_module {
        pin = Pin {
            request: Request::System,
            origin: Origin::Path,
        };
    } else if pin.request == Request::MinRequired && requirements.all.is_empty() {
        return Err(Error::new(format!(
            "{tool} is `min-required`, but nothing here constrains its version"
        ))
        .note(&pin.origin)
        .help("add a version constraint to the module, or pin a version"));
    }
    let key = LockKey {
        name: PackageName::Tool(tool.clone()),
        request: lock_request,
    };
    let lock = reader
        .lock_for(dir, &key, &pin.request, build.candidates(reader.target)[0])?
        .into();
    let LockKey {
        name,
        request: lock_request,
    } = key;
    let policy = reader.policy(dir)?;
    Ok(Dependency {
        name,
        pin,
        default,
        build,
        requirements,
        policy,
        in_use: None,
        lock,
        lock_request,
        engine: None,
        signing_key: None,
    })
}

fn can_satisfy(request: &Request, requirements: &Requirements) -> bool {
    let edges = requirements
        .all
        .iter()
        .flat_map(|requirement| requirement.constraint.edges());
    let mut samples = edges.chain(request.edges()).chain([Version::new(0, 0, 0)]);
    *request == Request::System
        || samples.any(|version| request.admits(&version) && requirements.admits(&version))
}

fn from_variables(settings: &Settings, tool: &Tool) -> Result<Option<Pin>> {
    let own = tool.version_variable();
    let spelt_out = (*tool == Tool::TOFU).then_some("IACUP_OPENTOFU_VERSION");
    for name in [
        Some(own.as_str()),
        spelt_out,
        tool.aliases().version_variable,
    ]
    .into_iter()
    .flatten()
    {
        if let Some(request) = settings.env.parsed(name)? {
            return Ok(Some(Pin {
                request,
                origin: Origin::Variable(name.to_owned()),
            }));
        }
    }
    Ok(None)
}

/// `IACUP_ARCH` and `IACUP_EMULATE` override the files. `TFENV_ARCH` and the like apply only if the files say nothing,
/// and only to this machine.
fn with_variables(
    reader: &ProjectReader<'_>,
    tool: &Tool,
    written: BuildChoice,
) -> Result<BuildChoice> {
    let settings = reader.settings;
    let emulate = settings
        .env
        .flag("IACUP_EMULATE")?
        .unwrap_or(written.emulate);
    let arch = match (
        settings.env.parsed("IACUP_ARCH")?.or(written.arch),
        tool.aliases().variable_prefix,
    ) {
        (None, Some(prefix)) if !emulate && reader.target == settings.host => {
            settings.env.parsed(&format!("{prefix}_ARCH"))?
        }
        (arch, _) => arch,
    };
    Ok(BuildChoice { emulate, arch })
}
