//! The commands in a step's `run`, and the folders that they run in. This is no shell: it follows
//! only `cd`, `pushd` and `-chdir`.

use std::path::{Path, PathBuf};

use crate::plan::stated::reader::Reader;

pub struct Command {
    /// The words of the command, any of which may be the name of a tool.
    pub words: Vec<String>,
    /// The folder that the command runs in, or `None` if that cannot be told.
    pub folder: Option<PathBuf>,
}

/// Splits a script that starts in `folder` into its commands.
pub fn commands(reader: &Reader<'_>, script: &str, mut folder: Option<PathBuf>) -> Vec<Command> {
    let mut commands = Vec::new();
    for command in script.split(['\n', ';', '&']) {
        let words: Vec<&str> = command.split_whitespace().collect();
        match words[..] {
            ["cd" | "pushd", name, ..] => folder = enter(reader, folder.as_deref(), name),
            // These say nothing about where the code is.
            ["echo", ..] | [_, "version" | "-version" | "--version"] => {}
            _ => commands.push(Command {
                words: words.iter().map(|word| word.to_string()).collect(),
                folder: folder_of(reader, &words, folder.as_deref()),
            }),
        }
    }
    commands
}

/// The folder that a command works in, when the shell is in `current`.
fn folder_of(reader: &Reader<'_>, words: &[&str], current: Option<&Path>) -> Option<PathBuf> {
    match words.iter().find_map(|word| word.strip_prefix("-chdir=")) {
        Some(name) => enter(reader, current, name),
        None => current.map(Path::to_owned),
    }
}

fn enter(reader: &Reader<'_>, current: Option<&Path>, name: &str) -> Option<PathBuf> {
    reader.folder(current?, name.trim_matches(['"', '\'']))
}
