//! What to start for an invocation, and with which arguments and variables.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use super::{Invocation, PRIVATE_DIR, os, terragrunt};
use crate::base::{Error, Result};
use crate::model::{Origin, Pin, Request, Tool};
use crate::project::ProjectReader;
use crate::resolve::{Choice, Dependency, Query, locate, unit_dependency};
use crate::settings::Settings;

/// Counts hand-overs to PATH, where another manager's shim may pass the call straight back.
const BOUNCES: &str = "IACUP_PATH_BOUNCES";
const MOST_BOUNCES: u32 = 10;

pub struct LaunchPlan {
    pub invocation: Invocation,
    pub dependency: Dependency,
}

/// A program that replaces this process.
#[derive(Debug, Clone)]
pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// How many of the last arguments are the caller's own, which Windows passes on exactly as they were typed.
    pub forwarded: usize,
    /// Changes to the environment; `None` removes a variable.
    pub variables: Vec<(OsString, Option<OsString>)>,
    pub dir: Option<PathBuf>,
}

impl LaunchPlan {
    pub fn make(reader: &ProjectReader<'_>, mut invocation: Invocation) -> Result<Self> {
        if invocation.tool.is_engine() && invocation.request.is_none() {
            invocation.tool = terragrunt::engine(reader, &invocation)?;
        }
        let (request, is_fmt) = (invocation.request.clone(), invocation.is_engine_command("fmt"));
        let query = Query { request, is_fmt, ..Query::new(&invocation.tool, &invocation.dir) };
        let dependency = unit_dependency(reader, query)?;
        Ok(Self {
            invocation,
            dependency: if is_fmt { any_installed(dependency, reader.settings) } else { dependency },
        })
    }

    /// Whether this is an `init` for which providers must be linked, or the links of an earlier one removed.
    pub fn needs_iacup(&self, reader: &ProjectReader<'_>) -> Result<bool> {
        let has_links = || self.invocation.data_dir(&reader.settings.env).join(PRIVATE_DIR).exists();
        Ok(self.invocation.is_engine_command("init") && (self.uses_provider_store(reader)? || has_links()))
    }

    pub fn uses_provider_store(&self, reader: &ProjectReader<'_>) -> Result<bool> {
        let config = &reader.settings.config;
        Ok(match config.provider_store {
            Some(chosen) => chosen,
            None => {
                config.mirror.is_some() || config.offline || !reader.project_files(&self.invocation.dir)?.is_empty()
            }
        })
    }

    pub fn launch(&self, reader: &ProjectReader<'_>, choice: &Choice) -> Result<Launch> {
        let (settings, tool) = (reader.settings, &self.invocation.tool);
        let mut launch = match choice {
            Choice::Installed(installed) => {
                if installed.package.platform != settings.host && io::stderr().is_terminal() {
                    let (package, host) = (&installed.package, settings.host);
                    let _ = writeln!(
                        io::stderr(),
                        "iacup: warning: {package} is not native to this {host} machine and may be slow"
                    );
                }
                Launch::new(installed.path(), Vec::new())
            }
            Choice::OnPath(path) => {
                let bounces = settings.env.number(BOUNCES)?.unwrap_or(0);
                if bounces >= MOST_BOUNCES {
                    return Err(Error::new(format!("{} keeps handing the call back to iacup's shim", path.display()))
                        .help(format!("remove it from PATH, or pin a version with `iacup pin {tool}@VERSION`")));
                }
                let mut launch = Launch::new(path.clone(), Vec::new());
                launch.set(BOUNCES, (bounces + 1).to_string());
                launch
            }
            Choice::Missing(_) | Choice::NeedsReleaseList => {
                return Err(
                    Error::new(format!("{} is not installed", self.dependency.key())).help("run `iacup install`")
                );
            }
        };
        launch.forward(self.invocation.arguments.clone());
        if *tool == Tool::TERRAGRUNT {
            let user_chose = self.invocation.option(&["tf-path", "terragrunt-tfpath"]).is_some();
            let variables = terragrunt::variables(reader, &self.invocation.dir, user_chose);
            launch.variables.extend(variables.into_iter().map(|(name, value)| (name.into(), value)));
        }
        Ok(launch)
    }
}

/// For `fmt` with no pin. Any installed version can format, and an editor must not wait for a download.
fn any_installed(dependency: Dependency, settings: &Settings) -> Dependency {
    let is_ready = |dependency: &Dependency| {
        matches!(locate(dependency, settings, settings.host), Ok(Choice::Installed(_) | Choice::OnPath(_)))
    };
    match dependency.pin.origin {
        Origin::Path => {}
        Origin::Default(_) if !is_ready(&dependency) => {}
        _ => return dependency,
    }
    let versions = settings.home.versions(&dependency.name).into_iter().rev();
    let pins = versions.map(|version| Pin { request: Request::Exact(version), origin: Origin::NewestInstalled });
    pins.map(|pin| Dependency { pin, ..dependency.clone() }).find(is_ready).unwrap_or(dependency)
}

impl Launch {
    pub fn new(program: PathBuf, arguments: Vec<OsString>) -> Self {
        Self { program, arguments, forwarded: 0, variables: Vec::new(), dir: None }
    }

    /// Appends the arguments that end this process's own command line.
    pub fn forward(&mut self, arguments: Vec<OsString>) {
        self.forwarded = arguments.len();
        self.arguments.extend(arguments);
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.variables.push((name.into(), Some(value.into())));
    }

    /// Becomes the program, or on Windows waits for it and exits as it did. Returns only why that failed.
    pub fn attempt(&self) -> Error {
        let cause = os::hand_over(self);
        Error::new(format!("cannot start {}: {cause}", self.program.display())).help(match cause.kind() {
            io::ErrorKind::PermissionDenied => "check that it is executable, and its file system not mounted noexec",
            io::ErrorKind::NotFound => "check that the system has the loader and libraries that it was built for",
            _ => "check that this machine can run that build; `iacup install --force` replaces a damaged one",
        })
    }

    pub fn has_vanished(&self) -> bool {
        !self.program.exists()
    }
}
