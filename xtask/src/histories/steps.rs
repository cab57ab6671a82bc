//! What can happen in a history.

use std::fmt;

use super::project::{FOLDERS, Project, Source};
use super::tools::Tools;
use super::upstream::Package;

pub struct History {
    pub seed: u64,
    /// The repository as it is at the start.
    pub project: Project,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Init,
    InitUpgrade,
    InitReadOnly,
    Get,
    Plan,
    Apply,
    Build,
}

/// One run of the tool that the user starts.
#[derive(Clone, Copy)]
pub struct Invocation {
    /// An index into `FOLDERS`.
    pub folder: usize,
    pub action: Action,
    pub in_locked_mode: bool,
    /// Whether Terragrunt is given `--config`.
    pub names_config: bool,
}

impl Invocation {
    pub fn plain(folder: usize, action: Action) -> Self {
        Self {
            folder,
            action,
            in_locked_mode: false,
            names_config: false,
        }
    }

    pub fn runs_code(self) -> bool {
        matches!(self.action, Action::Plan | Action::Apply | Action::Build)
    }

    pub fn may_add_to_lock(self) -> bool {
        !self.in_locked_mode && self.action != Action::InitReadOnly
    }

    pub fn arguments(self, tools: Tools) -> String {
        let tool = tools.started();
        let is_new_terragrunt = tools.has_units() && !tool.is_old_terragrunt();
        let mut arguments = match self.action {
            Action::Build if tool.name == "kubectl" => return "kustomize .".to_owned(),
            Action::Build => return "build .".to_owned(),
            Action::Init => "init -input=false",
            Action::InitUpgrade => "init -input=false -upgrade",
            Action::InitReadOnly => "init -input=false -lockfile=readonly",
            Action::Get if is_new_terragrunt => "run get",
            Action::Get => "get",
            Action::Plan => "plan -input=false",
            Action::Apply => "apply -input=false -auto-approve",
        }
        .to_owned();

        if self.names_config && is_new_terragrunt {
            arguments += " --config terragrunt.hcl";
        } else if self.names_config {
            arguments += " --terragrunt-config terragrunt.hcl";
        }
        if self.action == Action::Get && is_new_terragrunt {
            arguments += " --";
        }
        arguments + " -no-color"
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} in {}", self.action, FOLDERS[self.folder])?;
        if self.in_locked_mode {
            f.write_str(", in locked mode")?;
        }
        if self.names_config {
            f.write_str(", with --config")?;
        }
        Ok(())
    }
}

/// What goes wrong for the length of one step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    ServerDown,
    /// The folder's first source names a ref that does not exist.
    BadSource,
    /// A provisioner fails once it has written its files.
    FailingCode,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OtherLock {
    None,
    Upgraded,
}

/// How a user changes what a served module prints.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tampering {
    InPlace,
    OverrideFile,
}

pub enum Step {
    /// Adds or edits a call or a unit's source.
    SetSource {
        folder: usize,
        call: &'static str,
        source: Source,
    },
    RemoveCall {
        folder: usize,
        call: &'static str,
    },
    MoveRef {
        package: Package,
        name: String,
    },
    PublishVersion {
        package: Package,
        version: String,
    },
    /// Goes to a new branch, which starts with the same sources.
    StartBranch(OtherLock),
    /// Goes back to the branch that was left last.
    SwitchBranch,
    /// Leaves the committed files and the tools, as on a teammate's machine.
    FreshClone,
    /// `choice` picks among the folders of modules that are there at the time.
    WriteFile {
        name: &'static str,
        choice: usize,
    },
    EditServedFile {
        tampering: Tampering,
        choice: usize,
    },
    Lock {
        upgrades: bool,
        /// Whether the variables that `get_env` reads are set.
        has_variables: bool,
        is_server_down: bool,
    },
    /// Runs these one after another.
    Run(Vec<Invocation>),
    RunInTrouble(Invocation, Trouble),
    /// Kills the run after this many hundredths of the time that the last one took.
    Kill(Invocation, u32),
    RunAtOnce([Invocation; 2]),
    RunBesideLock(Invocation),
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SetSource {
                folder,
                call,
                source,
            } => write!(f, "set `{call}` in {} to {source}", FOLDERS[*folder]),
            Self::RemoveCall { folder, call } => {
                write!(f, "remove `{call}` from {}", FOLDERS[*folder])
            }
            Self::MoveRef { package, name } => write!(f, "move {name} of {package}"),
            Self::PublishVersion { package, version } => write!(f, "publish {package} {version}"),
            Self::StartBranch(lock) => write!(f, "start a branch whose lock is {lock:?}"),
            Self::SwitchBranch => f.write_str("switch to the other branch"),
            Self::FreshClone => f.write_str("go on in a fresh clone, with no module in the home"),
            Self::WriteFile { name, .. } => write!(f, "write {name} in a module's folder"),
            Self::EditServedFile { tampering, .. } => write!(f, "edit a module, {tampering:?}"),
            Self::Lock {
                upgrades,
                has_variables,
                is_server_down,
            } => {
                f.write_str(if *upgrades { "lock --upgrade" } else { "lock" })?;
                if !has_variables {
                    f.write_str(", without the variables of `get_env`")?;
                }
                if *is_server_down {
                    f.write_str(", with the server down")?;
                }
                Ok(())
            }
            Self::Run(invocations) => {
                let runs: Vec<String> = invocations.iter().map(ToString::to_string).collect();
                f.write_str(&runs.join("; "))
            }
            Self::RunInTrouble(invocation, trouble) => write!(f, "{invocation}, with {trouble:?}"),
            Self::Kill(invocation, percent) => write!(f, "{invocation}, killed at {percent}%"),
            Self::RunAtOnce([first, second]) => write!(f, "{first}, at once with {second}"),
            Self::RunBesideLock(invocation) => write!(f, "{invocation}, at once with lock"),
        }
    }
}
