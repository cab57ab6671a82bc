//! A scratch Windows, with a registry of its own.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use iacup_testkit::Sandbox;
use tempfile::TempDir;

use crate::dist::toolchain::Toolchain;
use crate::workspace;

/// Holds the Wine prefix, and the socket of the server that belongs to it alone.
pub struct Wine(TempDir);

pub fn windows_path(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}

impl Wine {
    pub fn start() -> Result<Self> {
        let wine = Self(tempfile::Builder::new().prefix("iacup-wine-").tempdir()?);
        fs::create_dir(wine.0.path().join("prefix"))?;
        // A server that a check started would hold that check's pipes open.
        workspace::run(wine.tool("wineserver").arg("--persistent")).context("install Wine")?;
        workspace::run(wine.tool("wineboot").arg("--init"))?;
        wine.supply_random_numbers()?;
        Ok(wine)
    }

    fn isolate(&self, command: &mut Command) {
        command
            .env("WINEPREFIX", self.0.path().join("prefix"))
            .env("TMPDIR", self.0.path());
        command
            .env("HOME", self.0.path())
            .env_remove("XDG_RUNTIME_DIR")
            .env("PATH", "/usr/bin:/bin");
        command.envs([
            ("WINEDEBUG", "-all"),
            ("WINEDLLOVERRIDES", "mscoree,mshtml="),
            ("LC_ALL", "C.UTF-8"),
        ]);
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        self.isolate(
            command
                .env_clear()
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null()),
        );
        command
    }

    /// Rust's library needs `bcryptprimitives.dll`, which Wine 8.0 lacks. This one forwards to an older function.
    fn supply_random_numbers(&self) -> Result<()> {
        let library = self
            .0
            .path()
            .join("prefix/drive_c/windows/system32/bcryptprimitives.dll");
        if library.exists() {
            return Ok(());
        }
        let exports = "LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng=advapi32.SystemFunction036\n";
        Toolchain::ready()?.link_forwarding_library(exports, &library)
    }

    pub fn command(&self, sandbox: &Sandbox, program: &Path) -> Command {
        let mut command = sandbox.command("/usr/bin/wine");
        self.isolate(
            command
                .arg(program)
                .env_remove("SystemRoot")
                .env_remove("USERPROFILE"),
        );
        command.envs(
            ["IACUP_HOME", "SSL_CERT_FILE"]
                .map(|name| (name, windows_path(sandbox.env[name].as_ref()))),
        );
        command
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        for argument in ["--kill", "--wait"] {
            let _ = self.tool("wineserver").arg(argument).status();
        }
    }
}
