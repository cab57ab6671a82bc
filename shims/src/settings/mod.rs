//! Everything outside the repository that decides what runs: the machine, the home, `config.toml`
//! and the policy.

mod config;
mod home;
mod policy;
mod required_iacup;

use std::path::PathBuf;

pub use config::{Config, Setting};
pub use home::{BIN, CACHE, CONFIG, Home, INTERIM_EXTENSION, MARKER, MARKER_TEXT, VERSION_LISTS};
pub use policy::{POLICY_KEYS, Policy, Rule, Subject};
pub use required_iacup::check_required_iacup;

use crate::base::{Environment, Error, Result};
use crate::model::{Platform, detect_host};

/// The surroundings of this process. They are read once, when it starts.
#[derive(Debug)]
pub struct Settings {
    pub env: Environment,
    pub cwd: PathBuf,
    /// The path of the running program, if the system tells it.
    pub executable: Option<PathBuf>,
    /// The machine's platform, which may differ from this program's own. `--platform` never
    /// changes it.
    pub host: Platform,
    pub home: Home,
    pub config: Config,
}

impl Settings {
    pub fn capture() -> Result<Self> {
        let host = detect_host()?;
        let env = Environment::capture();
        let cwd = working_directory()?;
        let executable = running_executable();

        let home = Home::locate(&env, &cwd, executable.as_deref())?;
        let policy = policy::read_policy_files(&env, &cwd)?;
        let config = Config::load(&home, &env, policy)?;

        Ok(Self {
            env,
            cwd,
            executable,
            host,
            home,
            config,
        })
    }
}

fn working_directory() -> Result<PathBuf> {
    std::env::current_dir().map_err(|cause| {
        Error::new(format!("cannot tell the working directory: {cause}"))
            .help("change to a directory that exists")
    })
}

fn running_executable() -> Option<PathBuf> {
    let path = std::env::current_exe().ok()?;
    // Only macOS reports the symbolic link that the program was started through.
    if cfg!(target_os = "macos") {
        path.canonicalize().ok()
    } else {
        Some(path)
    }
}
