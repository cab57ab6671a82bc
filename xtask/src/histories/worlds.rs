//! The two worlds of a history: one in which the tools run through iacup's shims, and one in which
//! they run alone.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use iacup_testkit::{Binaries, Run, Sandbox, Signer, Vendor};

use super::files::Snapshot;
use super::project::{FOLDERS, Project};
use super::steps::Invocation;
use super::tools::{Tool, Tools};
use crate::real_tools;

/// What all histories share: the vendor, and a home in which the tools are installed.
pub struct Stage {
    pub vendor: Arc<Vendor>,
    installed: Sandbox,
}

impl Stage {
    pub fn new(binaries: &Binaries, tools: &BTreeSet<Tool>) -> Result<Self> {
        let vendor = Arc::new(Vendor::signing_with(Signer::for_any_terraform()));
        let installed = Sandbox::with_vendor(binaries, vendor.clone());
        let installed = installed.set_up().trusting_companions();

        for Tool { name, version } in tools {
            if *name == "kubectl" {
                let program = fs::read(real_tools::executable(name, version)?)?;
                vendor.publish_companion(name, version, Some(&program));
            } else {
                real_tools::publish(&vendor, name, version)?;
            }
            installed.iacup(&format!("install {name}@{version}")).ok();
        }
        Ok(Self { vendor, installed })
    }

    fn sandbox(&self, tools: Tools) -> Sandbox {
        let mut sandbox = Sandbox::with_vendor(&self.installed.binaries, self.vendor.clone());
        sandbox.add_git();
        sandbox.set("IACUP_RETRIES", "0");
        // Go's collector would take a fifth of the time of programs that live for a moment.
        sandbox.set("GOGC", "off");
        if tools.started().is_old_terragrunt() {
            sandbox.set("TERRAGRUNT_NON_INTERACTIVE", "true");
            sandbox.set("TERRAGRUNT_FORWARD_TF_STDOUT", "true");
            sandbox.set("TERRAGRUNT_NO_COLOR", "true");
        } else {
            sandbox.set("TG_NON_INTERACTIVE", "true");
            sandbox.set("TG_TF_FORWARD_STDOUT", "true");
            sandbox.set("TG_NO_COLOR", "true");
            sandbox.set("TG_NO_AUTO_PROVIDER_CACHE_DIR", "true");
        }
        sandbox
    }
}

pub struct World {
    pub sandbox: Sandbox,
    program: PathBuf,
    tools: Tools,
}

impl World {
    pub fn shimmed(stage: &Stage, tools: Tools) -> Self {
        let sandbox = stage.sandbox(tools);
        let world = Self::new(sandbox.shim(tools.started().name), sandbox, tools);
        world.renew_home(stage);
        world
    }

    pub fn alone(stage: &Stage, tools: Tools) -> Self {
        let executable = |tool: Tool| real_tools::executable(tool.name, tool.version).unwrap();
        let mut sandbox = stage.sandbox(tools);
        // Without the shims on PATH, nothing of iacup's can take part.
        sandbox.set("PATH", "/usr/bin:/bin");
        if let Tools::Units {
            terragrunt, engine, ..
        } = tools
        {
            let mut variable = "TG_TF_PATH";
            if terragrunt.is_old_terragrunt() {
                variable = "TERRAGRUNT_TFPATH";
            }
            sandbox.set(variable, executable(engine));
        }
        Self::new(executable(tools.started()), sandbox, tools)
    }

    fn new(program: PathBuf, sandbox: Sandbox, tools: Tools) -> Self {
        let world = Self {
            sandbox,
            program,
            tools,
        };
        world.empty_project();
        for folder in FOLDERS {
            let state = world.top().join(format!("states/{folder}/kept.tfstate"));
            let backend = format!("  backend \"local\" {{\n    path = {state:?}\n  }}\n");
            let text = format!("# by a hook\nterraform {{\n{backend}}}\n");
            world.sandbox.write(world.beside(folder, "backend"), text);
        }
        world
    }

    pub fn top(&self) -> &Path {
        &self.sandbox.project
    }

    /// A file outside the repository that belongs to one of its folders.
    fn beside(&self, folder: &str, name: &str) -> PathBuf {
        self.sandbox.root.join(folder).join(name)
    }

    /// Leaves a home that has the tools and no module. Hard links make that nearly free.
    pub fn renew_home(&self, stage: &Stage) {
        let script = r#"find "$1" -type d -exec chmod u+w {} +; rm -rf "$1"; cp -al "$0" "$1""#;
        let mut shell = self.sandbox.command("/bin/sh");
        shell.args(["-ec", script]);
        Run::of(shell.arg(&stage.installed.home).arg(&self.sandbox.home)).ok();
    }

    pub fn empty_project(&self) {
        fs::remove_dir_all(self.top()).unwrap();
        self.sandbox.write(".git/HEAD", "");
    }

    /// Writes only the files that differ, as an editor or a checkout does.
    pub fn write_project(&mut self, project: &Project, owner: &str) {
        for (name, text) in project.files(owner) {
            self.write_if_different(&name, &text);
        }
        for (name, value) in project.variables(owner) {
            self.sandbox.set(name, value);
        }
    }

    pub fn write_if_different(&self, name: &str, text: &str) {
        if self.read(name).as_deref() != Some(text) {
            self.sandbox.write(name, text);
        }
    }

    pub fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.top().join(name)).ok()
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(self.top())
    }

    /// The modules print `run_name` before their words, which tells those from an earlier run's.
    pub fn command(&self, invocation: Invocation, run_name: &str) -> Command {
        let folder = FOLDERS[invocation.folder];
        let mut command = self.sandbox.command(&self.program);
        command.args(invocation.arguments(self.tools).split(' '));
        command.current_dir(self.top().join(folder));
        command.env("TF_VAR_run", run_name);
        self.add_hook_variables(&mut command, folder);
        if invocation.in_locked_mode {
            command.env("IACUP_LOCKED", "true");
        }
        command
    }

    pub fn add_hook_variables(&self, command: &mut Command, folder: &str) {
        command.env("HOOK_LOG", self.beside(folder, "hooks"));
        command.env("BACKEND_FILE", self.beside(folder, "backend"));
    }

    /// The hooks that have run in the folder since the last call, in their order.
    pub fn take_hooks(&self, folder: &str) -> Vec<String> {
        let log = self.beside(folder, "hooks");
        let text = fs::read_to_string(&log).unwrap_or_default();
        fs::write(log, "").unwrap();
        text.lines().map(str::to_owned).collect()
    }
}
