//! From a shim's command line to the running tool.

mod invocation;
mod locked_providers;
mod plan;
mod program;
mod terragrunt;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};

pub use invocation::Invocation;
pub use plan::{LaunchPlan, Work};
pub use program::Launch;
pub use terragrunt::binary_chosen_by_user;
#[cfg(unix)]
use unix as os;
#[cfg(unix)]
pub use unix::remember_sigpipe;
#[cfg(windows)]
use windows as os;
#[cfg(windows)]
pub use windows::run_in_job;

use crate::base::{Error, Result};
use crate::model::{Request, Tool};
use crate::project::ProjectReader;
use crate::resolve::{Located, locate};
use crate::settings::{BIN, INTERIM_EXTENSION, Settings};

/// Never 1 or 2, which `plan -detailed-exitcode` gives meanings.
pub const CANNOT_START: i32 = 125;
/// iacup's first argument when a shim passes it a call: then the tool and its arguments.
pub const HANDOVER: &str = "--shim-handover";
/// iacup's own folder inside a project's data directory, once `init` has used the store there.
pub const PRIVATE_DIR: &str = "iacup";

/// The shim's entry point. It returns only if the tool could not be started.
pub fn shim_main(arguments: Vec<OsString>) -> i32 {
    let Err(error) = run_shim(arguments);
    // If stderr is closed, the message cannot be shown anywhere.
    let _ = writeln!(
        std::io::stderr(),
        "{}",
        error.render("iacup: error:", "help:")
    );
    CANNOT_START
}

fn run_shim(mut arguments: Vec<OsString>) -> Result<std::convert::Infallible> {
    let settings = Settings::capture()?;
    let called = if arguments.is_empty() {
        OsString::new()
    } else {
        arguments.remove(0)
    };
    let tool = tool_called(&settings, &called)?;
    let typed = arguments.len();
    let has_request = arguments
        .first()
        .is_some_and(|first| first.as_encoded_bytes().starts_with(b"+"));
    if let Some((_, version)) = versioned_name(&settings, &called).filter(|_| !has_request) {
        arguments.insert(0, format!("+{version}").into());
    }
    let reader = ProjectReader::for_one_call(&settings);
    let plan = LaunchPlan::make(
        &reader,
        Invocation::parse(&settings, tool.clone(), arguments.clone())?,
    )?;
    match locate(&plan.dependency, &settings, settings.host)? {
        choice @ (Located::Installed(_) | Located::OnPath(_))
            if plan.work_for_iacup(&reader, &choice)?.is_none() =>
        {
            let launch = plan.launch(&reader, &choice)?;
            let failure = launch.attempt();
            // Someone uninstalled it just now, so iacup must install it again.
            if !launch.has_vanished() {
                return Err(failure);
            }
        }
        _ => {}
    }
    let mut launch = Launch::new(
        find_iacup(&settings)?,
        [HANDOVER, tool.name()].map(OsString::from).to_vec(),
    );
    // A version from the program's name is not on the command line that Windows passes on as it was typed.
    launch
        .arguments
        .extend(arguments.drain(..arguments.len() - typed));
    launch.forward(arguments);
    Err(launch.attempt())
}

/// The program's name as a tool's: without its folder, and on Windows without its case, `.exe` or `.com`.
pub fn program_name(called: &OsStr) -> Option<String> {
    let name = Path::new(called).file_name()?.to_str()?;
    let on_windows = || {
        name.to_ascii_lowercase()
            .trim_end_matches(".exe")
            .trim_end_matches(".com")
            .to_owned()
    };
    Some(if cfg!(windows) {
        on_windows()
    } else {
        name.to_owned()
    })
}

/// The tool and version of a name such as `terraform1.5.7`, which Atlantis looks for, or `tofu-v1.9`.
fn versioned_name(settings: &Settings, called: &OsStr) -> Option<(Tool, Request)> {
    let name = program_name(called).filter(|name| name.contains('.'))?;
    settings.config.tools().into_iter().find_map(|tool| {
        let version = name
            .strip_prefix(tool.name())?
            .trim_start_matches(['-', '_', '@'])
            .trim_start_matches('v');
        let request = version
            .parse()
            .ok()
            .filter(|request| matches!(request, Request::Exact(_) | Request::Prefix(_)))?;
        Some((tool, request))
    })
}

/// The name that it was called by, or for a link such as `tf`, the name of the shim behind that.
pub fn tool_called(settings: &Settings, called: &OsStr) -> Result<Tool> {
    let names = [
        Some(called),
        settings.executable.as_deref().map(Path::as_os_str),
    ];
    let named = |name| {
        settings
            .config
            .find_tool(&program_name(name)?)
            .or_else(|| Some(versioned_name(settings, name)?.0))
    };
    names.into_iter().flatten().find_map(named).ok_or_else(|| {
        Error::new(format!(
            "this is iacup's shim, and `{}` is not the name of a tool",
            called.display()
        ))
        .help("run `iacup setup`, then call a tool such as `terraform`")
    })
}

fn find_iacup(settings: &Settings) -> Result<PathBuf> {
    let name = format!("iacup{}", std::env::consts::EXE_SUFFIX);
    let beside = settings
        .executable
        .iter()
        .map(|shim| shim.with_file_name(&name));
    let in_home = settings
        .home
        .layers()
        .map(|layer| layer.join(BIN).join(&name));
    let or_interim = |path: PathBuf| [path.clone(), path.with_extension(INTERIM_EXTENSION)];
    beside
        .chain(in_home)
        .flat_map(or_interim)
        .find(|path| path.is_file())
        .ok_or_else(|| {
            Error::new(format!(
                "the shim needs {name}, which is neither beside it nor in {}",
                settings.home.bin().display()
            ))
            .help("run `iacup setup` again")
        })
}
