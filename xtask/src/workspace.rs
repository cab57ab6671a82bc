//! The checkout, and building in it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use iacup_testkit::Binaries;

const BUILD: [&str; 5] = ["build", "--quiet", "--locked", "--workspace", "--bins"];

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is inside the workspace")
}

pub fn target_dir() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

pub fn run(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

/// Cargo, without the variables that describe xtask's own package: build scripts that watch them would run again.
pub fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    command.current_dir(root());
    command
}

/// Waits until no other process of xtask works on `subject`. The lock lasts as long as the file is open.
pub fn lock(subject: &str) -> Result<File> {
    fs::create_dir_all(target_dir())?;
    let file = File::create(target_dir().join(format!("{subject}.lock")))?;
    Ok(file.lock().map(|()| file)?)
}

/// Builds the debug binaries with these variables, and copies them into `folder`, where no later build changes them.
pub fn build_into(folder: &Path, variables: &[(&str, &str)]) -> Result<Binaries> {
    let _lock = lock("debug-binaries")?;
    run(cargo().args(BUILD).envs(variables.iter().copied()))?;
    fs::create_dir_all(folder)?;
    for name in
        ["iacup", "iacup-shim"].map(|name| format!("{name}{}", std::env::consts::EXE_SUFFIX))
    {
        fs::copy(target_dir().join("debug").join(&name), folder.join(name))?;
    }
    // The usual debug build must not be left trusting a key from those variables.
    build().map(|_| Binaries(folder.to_owned()))
}

/// Builds the debug binaries.
pub fn build() -> Result<Binaries> {
    run(cargo().args(BUILD))?;
    Ok(Binaries(target_dir().join("debug")))
}
