//! Everything outside the project that resolution depends on, read once.

use std::path::PathBuf;

use crate::config::Config;
use crate::environment::Environment;
use crate::home::Home;
use crate::platform::{self, Platform};
use crate::{Error, Result};

#[derive(Debug)]
pub struct Context {
    pub env: Environment,
    pub cwd: PathBuf,
    /// The running program, where the system tells.
    pub executable: Option<PathBuf>,
    /// The machine's platform, which may differ from this program's own.
    pub host: Platform,
    pub home: Home,
    pub config: Config,
}

impl Context {
    pub fn capture() -> Result<Self> {
        let host = platform::detect_host()?;
        let env = Environment::capture();
        let cwd = std::env::current_dir().map_err(|cause| {
            Error::new(format!("cannot tell the working directory: {cause}")).help("change to a directory that exists")
        })?;
        let executable = running_executable();
        let home = Home::locate(&env, &cwd, executable.as_deref())?;
        let config = Config::load(&home, &env)?;
        Ok(Self { env, cwd, executable, host, home, config })
    }
}

fn running_executable() -> Option<PathBuf> {
    let path = std::env::current_exe().ok()?;
    // Only macOS reports the symbolic link that the program was started through.
    if cfg!(target_os = "macos") { path.canonicalize().ok() } else { Some(path) }
}
