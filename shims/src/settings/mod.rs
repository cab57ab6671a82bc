//! Everything outside the repository that decides what runs: the machine, the home, `config.toml` and the policy.

mod config;
mod home;
mod policy;

use std::path::PathBuf;

pub use config::{Config, Setting, check_required_iacup};
pub use home::{BIN, CACHE, CONFIG, Home, INTERIM_EXTENSION, MARKER, MARKER_TEXT, VERSION_LISTS};
pub use policy::{POLICY_KEYS, Policy, Rule, Subject};

use crate::base::{Environment, Error, Result};
use crate::model::{Platform, detect_host};

#[derive(Debug)]
pub struct Settings {
    pub env: Environment,
    pub cwd: PathBuf,
    /// The running program, where the system tells.
    pub executable: Option<PathBuf>,
    /// The machine's platform, which may differ from this program's own. `--platform` never changes it.
    pub host: Platform,
    pub home: Home,
    pub config: Config,
}

impl Settings {
    pub fn capture() -> Result<Self> {
        let host = detect_host()?;
        let env = Environment::capture();
        let cwd = std::env::current_dir().map_err(|cause| {
            Error::new(format!("cannot tell the working directory: {cause}"))
                .help("change to a directory that exists")
        })?;
        let executable = running_executable();
        let home = Home::locate(&env, &cwd, executable.as_deref())?;
        let config = Config::load(&home, &env, policy::read_policy_files(&env, &cwd)?)?;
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

fn running_executable() -> Option<PathBuf> {
    let path = std::env::current_exe().ok()?;
    // Only macOS reports the symbolic link that the program was started through.
    if cfg!(target_os = "macos") {
        path.canonicalize().ok()
    } else {
        Some(path)
    }
}
