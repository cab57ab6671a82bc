//! Terragrunt's options that affect what it downloads. Each is a flag or a variable, under a new
//! name and an old one.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Environment, Files, real_path};
use iacup_shims::launch::{Invocation, Launch, Syntax, Word};
use iacup_shims::project::is_unit;
use iacup_shims::settings::Settings;

use crate::ops::exec::modules::folders::cleaned;

/// With one of these options, terragrunt takes other sources than the units' own.
const OTHER_SOURCES: [&str; 3] = ["source", "source-map", "config"];
const SOURCE_UPDATE: &str = "source-update";

pub struct Options {
    /// The folder in which terragrunt starts, as the shell spells it. Terragrunt names its cache
    /// folders after a path whose links are not followed.
    pub start: PathBuf,
    pub reach: Reach,
    pub download_dir: Option<PathBuf>,
    pub other_sources: Option<OtherSources>,
    pub updates_sources: bool,
}

/// Which units a command runs, apart from their dependencies.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    One,
    AllBelow,
    /// `--graph` runs the units that depend on this one, which can be anywhere.
    Project,
}

/// What the user has chosen in place of the units' own sources.
pub enum OtherSources {
    /// `--source` alone names one.
    Named(String),
    /// With `--source-map` or `--config`, iacup cannot tell what terragrunt will fetch.
    Unknown,
}

impl Options {
    pub fn read(invocation: &Invocation, settings: &Settings) -> Self {
        let given = Given {
            invocation,
            env: &settings.env,
        };
        let cwd = cwd_as_spelled(settings);
        let start = cleaned(&cwd.join(given.value("working-dir").unwrap_or_default()));
        Self {
            reach: given.reach(&start),
            start,
            download_dir: given.value("download-dir").map(|dir| cwd.join(dir)),
            other_sources: given.other_sources(),
            updates_sources: given.updates_sources(),
        }
    }
}

/// The flags and the variables that terragrunt is given.
struct Given<'a> {
    invocation: &'a Invocation,
    env: &'a Environment,
}

impl Given<'_> {
    fn value(&self, option: &str) -> Option<&OsStr> {
        let command_line = Syntax::TERRAGRUNT.read(&self.invocation.arguments);
        if let Some(value) = command_line.value(&[option, &old_flag(option)]) {
            return Some(value);
        }
        variables(option).iter().find_map(|name| self.env.get(name))
    }

    fn is_on_by_variable(&self, option: &str) -> bool {
        let is_on = |name: &String| self.env.flag(name) == Ok(Some(true));
        variables(option).iter().any(is_on)
    }

    /// Whether any argument is one of `names`, as a subcommand or as a flag with any value.
    fn mentions(&self, names: &[&str]) -> bool {
        let arguments = self.invocation.arguments.iter();
        arguments
            .filter(|argument| argument.to_str().is_some())
            .filter_map(|argument| Word::split(argument))
            .any(|word| names.contains(&&*word.name))
    }

    fn reach(&self, start: &Path) -> Reach {
        if self.mentions(&["graph"]) || self.is_on_by_variable("graph") {
            return Reach::Project;
        }
        if self.mentions(&["all", "a", "run-all", "stack", "filter"])
            || self.is_on_by_variable("all")
            || !is_unit(&Files::on_disk(), start)
        {
            return Reach::AllBelow;
        }
        Reach::One
    }

    fn other_sources(&self) -> Option<OtherSources> {
        if self.value("source-map").is_some() || self.value("config").is_some() {
            return Some(OtherSources::Unknown);
        }
        let source = self.value("source")?.to_string_lossy();
        Some(OtherSources::Named(source.into_owned()))
    }

    fn updates_sources(&self) -> bool {
        let mut arguments = self.invocation.arguments.iter();
        arguments.any(|argument| is_source_update(argument))
            || self.is_on_by_variable(SOURCE_UPDATE)
    }
}

/// The working directory as `PWD` has it, with its links not followed.
fn cwd_as_spelled(settings: &Settings) -> PathBuf {
    match settings.env.path("PWD") {
        Some(spelled) if real_path(&spelled).as_ref() == Some(&settings.cwd) => spelled,
        _ => settings.cwd.clone(),
    }
}

fn old_flag(option: &str) -> String {
    format!("terragrunt-{option}")
}

/// An option's variable under its new name and under its old one.
fn variables(option: &str) -> [String; 2] {
    let name = option.to_ascii_uppercase().replace('-', "_");
    let old_name = name.replace("DOWNLOAD_DIR", "DOWNLOAD");
    [format!("TG_{name}"), format!("TERRAGRUNT_{old_name}")]
}

/// Whether an argument is `--source-update`, alone or with `=true`.
fn is_source_update(argument: &OsStr) -> bool {
    let Some(text) = argument.to_str() else {
        return false;
    };
    let Some(word) = Word::split(text.trim_end_matches("=true").as_ref()) else {
        return false;
    };
    let has_the_name = word.name == SOURCE_UPDATE || word.name == old_flag(SOURCE_UPDATE);
    word.dashes > 0 && has_the_name && word.value.is_none()
}

pub fn variables_name_other_sources(env: &Environment) -> bool {
    OTHER_SOURCES
        .into_iter()
        .flat_map(variables)
        .any(|name| env.get(&name).is_some())
}

/// Takes `--source-update` away, with which terragrunt would remove a unit's folder and fetch what
/// the source has today.
pub fn remove_source_update(launch: &mut Launch) {
    launch.arguments.retain(|word| !is_source_update(word));
    launch.forwarded = 0;
    for name in variables(SOURCE_UPDATE) {
        launch.unset(name);
    }
}
