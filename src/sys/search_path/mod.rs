//! Putting the home's `bin/` on PATH for good, and taking it off again.

mod github;
#[cfg(unix)]
mod profile;
#[cfg(windows)]
mod registry;
#[cfg(unix)]
mod shells;

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Environment, Error, Result, real_path};
use iacup_shims::model::Tool;
use iacup_shims::resolve::programs_on_path;
#[cfg(windows)]
use registry as os;
#[cfg(unix)]
use shells as os;

/// A file or registry value that PATH is set from, and whether it had to be changed.
pub struct Edit {
    pub place: String,
    pub outcome: Result<bool>,
}

/// A program that runs instead of a shim.
pub struct Shadow {
    pub program: PathBuf,
    /// Windows puts the machine's PATH before the user's, so a new terminal does not help.
    pub is_machine_wide: bool,
}

pub fn add(env: &Environment, bin: &Path) -> Result<Vec<Edit>> {
    let separator = if cfg!(windows) { b';' } else { b':' };
    let is_unusable = |byte: &u8| *byte == separator || byte.is_ascii_control();
    if let Some(byte) = bin
        .as_os_str()
        .as_encoded_bytes()
        .iter()
        .copied()
        .find(is_unusable)
    {
        return Err(Error::new(format!(
            "{} cannot be on PATH, as its name holds {:?}",
            bin.display(),
            byte as char
        ))
        .help("set IACUP_HOME to another folder"));
    }
    Ok(os::add(env, bin)
        .into_iter()
        .chain(github::add(env, bin))
        .collect())
}

pub fn remove(env: &Environment, bin: &Path) -> Vec<Edit> {
    os::remove(env, bin)
        .into_iter()
        .chain(github::remove(env, bin))
        .collect()
}

/// The command that does for the current shell what `add` does for new ones.
pub fn command_for_this_shell(env: &Environment, bin: &Path) -> String {
    os::command_for_this_shell(env, bin)
}

fn is_same_folder(left: &Path, right: &Path) -> bool {
    real_path(left).is_some_and(|left| Some(left) == real_path(right))
}

pub fn is_on_path(env: &Environment, bin: &Path) -> bool {
    std::env::split_paths(env.get("PATH").unwrap_or_default())
        .any(|folder| is_same_folder(&folder, bin))
}

pub fn shadows(env: &Environment, bin: &Path, tools: &[Tool]) -> Vec<Shadow> {
    let machine_wide = os::machine_wide_folders();
    let is_foreign = |program: &PathBuf| {
        !program
            .parent()
            .is_some_and(|folder| is_same_folder(folder, bin))
    };
    let shadow = |tool: &Tool| {
        let mut lasting = machine_wide
            .iter()
            .map(|folder| folder.join(format!("{tool}{EXE_SUFFIX}")));
        let lasting = lasting.find(|program| program.is_file());
        let is_machine_wide = lasting.is_some();
        let program = lasting
            .or_else(|| programs_on_path(env, tool.name()).into_iter().next())
            .filter(is_foreign)?;
        Some(Shadow {
            program,
            is_machine_wide,
        })
    };
    tools.iter().filter_map(shadow).collect()
}
