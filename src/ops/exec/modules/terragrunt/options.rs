//! Terragrunt's options that affect what it downloads. Each is a flag or a variable, under a new name and an old one.

use std::ffi::OsString;
use std::path::PathBuf;

use iacup_shims::base::{Environment, Files, real_path};
use iacup_shims::launch::{Invocation, Launch};
use iacup_shims::project::is_unit;
use iacup_shims::settings::Settings;

use crate::ops::exec::modules::cleaned;

/// With one of these, terragrunt takes other sources than the units' own.
const OTHER_SOURCES: [&str; 3] = ["source", "source-map", "config"];
const UPDATE: &str = "source-update";

pub struct Options {
    /// Where it starts, as the shell spells that. Terragrunt names its folders after a path whose links are not followed.
    pub start: PathBuf,
    pub reach: Reach,
    pub download_dir: Option<PathBuf>,
    pub has_other_sources: bool,
    /// `--source`, if that is the only one of those options.
    pub source: Option<String>,
    pub updates_sources: bool,
}

/// Which units a command runs, apart from their dependencies.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    One,
    AllBelow,
    /// `--graph` runs those that depend on this one, which can be anywhere.
    Project,
}

fn flags(option: &str) -> [String; 2] {
    [option.to_owned(), format!("terragrunt-{option}")]
}

fn variables(option: &str) -> [String; 2] {
    let name = option.to_ascii_uppercase().replace('-', "_");
    [
        format!("TG_{name}"),
        format!("TERRAGRUNT_{}", name.replace("DOWNLOAD_DIR", "DOWNLOAD")),
    ]
}

fn is_update_flag(word: &OsString) -> bool {
    let flag = word
        .to_str()
        .and_then(|word| word.strip_prefix('-'))
        .map(|word| word.trim_start_matches('-').trim_end_matches("=true"));
    flag.is_some_and(|flag| flags(UPDATE).iter().any(|name| name == flag))
}

impl Options {
    pub fn read(invocation: &Invocation, Settings { env, cwd, .. }: &Settings) -> Self {
        let value = |name: &str| {
            let as_flag = invocation.option(&flags(name).each_ref().map(String::as_str));
            as_flag.or(variables(name).iter().find_map(|name| env.get(name)))
        };
        let is_on = |name: &str| {
            variables(name)
                .iter()
                .any(|name| env.flag(name) == Ok(Some(true)))
        };
        let has_word = |words: &[&str]| {
            let name_of = |word: &OsString| {
                Some(
                    word.to_str()?
                        .split('=')
                        .next()?
                        .trim_start_matches('-')
                        .to_owned(),
                )
            };
            invocation
                .arguments
                .iter()
                .filter_map(name_of)
                .any(|name| words.contains(&&*name))
        };
        let spelled = env
            .path("PWD")
            .filter(|dir| real_path(dir).as_ref() == Some(cwd))
            .unwrap_or(cwd.clone());
        let start = cleaned(&spelled.join(value("working-dir").unwrap_or_default()));
        let reach = if has_word(&["graph"]) || is_on("graph") {
            Reach::Project
        } else if has_word(&["all", "a", "run-all", "stack", "filter"])
            || is_on("all")
            || !is_unit(&Files::on_disk(), &start)
        {
            Reach::AllBelow
        } else {
            Reach::One
        };
        Self {
            start,
            reach,
            download_dir: value("download-dir").map(|dir| spelled.join(dir)),
            has_other_sources: OTHER_SOURCES.iter().any(|name| value(name).is_some()),
            source: value(OTHER_SOURCES[0])
                .filter(|_| OTHER_SOURCES[1..].iter().all(|name| value(name).is_none()))
                .map(|source| source.to_string_lossy().into_owned()),
            updates_sources: invocation.arguments.iter().any(is_update_flag) || is_on(UPDATE),
        }
    }
}

pub fn variables_name_other_sources(env: &Environment) -> bool {
    OTHER_SOURCES
        .iter()
        .flat_map(|name| variables(name))
        .any(|name| env.get(&name).is_some())
}

/// `--source-update` would remove a unit's folder, and fetch what the source has today.
pub fn remove_source_update(launch: &mut Launch) {
    launch.arguments.retain(|word| !is_update_flag(word));
    launch.forwarded = 0;
    launch
        .variables
        .extend(variables(UPDATE).map(|name| (name.into(), None)));
}
