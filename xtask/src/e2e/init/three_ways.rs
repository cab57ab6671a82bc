//! Three copies of one root, in which each command is run and its outcomes compared.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, ensure};
use iacup_testkit::{Binaries, Release, Run, Sandbox, Signer, Vendor, archives, executables};

use crate::e2e::oracle::Engine;
use crate::e2e::providers::LOCK;
use crate::real_tools;

pub const REMOTE_MODULE: &str = "module \"m\" {\n  source = \"https://modules.example/m.zip\"\n}\n";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Way {
    Alone,
    Store,
    Mirror,
}

pub const WAYS: [Way; 3] = [Way::Alone, Way::Store, Way::Mirror];

pub struct Machine {
    pub sandbox: Sandbox,
    pub engine: Engine,
    /// The engine's own registry.
    pub host: &'static str,
    tried_flags: RefCell<BTreeSet<String>>,
}

pub struct ThreeWays<'a> {
    machine: &'a Machine,
    case: &'a str,
    /// The shim's own exit status, where it stops `init` on purpose.
    pub shim_refuses: std::cell::Cell<bool>,
    /// A command to run each program under.
    pub wrapper: RefCell<Vec<&'static str>>,
}

impl std::ops::Deref for ThreeWays<'_> {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        self.machine
    }
}

pub fn needing(name: &str, constraint: &str) -> String {
    crate::e2e::oracle::needing(name, constraint).replace("hashicorp/", "twin/")
}

impl Machine {
    pub fn new(binaries: &Binaries, engine: Engine) -> Result<Self> {
        let vendor = Arc::new(Vendor::signing_with(Signer::for_any_terraform()));
        real_tools::publish(&vendor, engine.0, engine.1)?;
        let mut sandbox = Sandbox::with_vendor(binaries, vendor).set_up();
        sandbox.add_system_path();
        sandbox.set("IACUP_RETRIES", "0");
        sandbox
            .iacup(&format!("pin {}@{}", engine.0, engine.1))
            .ok();
        sandbox.iacup("install").ok();
        let host = if engine.0 == "tofu" {
            "registry.opentofu.org"
        } else {
            "registry.terraform.io"
        };
        let module =
            needing("a", "< 1.1").replace("  }\n}", "    c = { source = \"twin/c\" }\n  }\n}");
        sandbox.vendor.put(
            "modules.example/m.zip",
            archives::zip(&[("main.tf", module.as_bytes())]),
        );
        Ok(Self {
            sandbox,
            engine,
            host,
            tried_flags: RefCell::default(),
        })
    }

    /// Each case begins with empty stores, three providers in the registry, and a root that needs `twin/a`.
    pub fn begin<'a>(&'a self, case: &'a str) -> ThreeWays<'a> {
        self.sandbox.vendor.release();
        self.sandbox.vendor.remove("/twin/");
        for (name, version) in [
            ("a", "1.0.0"),
            ("a", "1.1.0"),
            ("a", "2.0.0-rc1"),
            ("b", "1.0.0"),
            ("c", "1.0.0"),
        ] {
            self.publish(name, version);
        }
        let root = ThreeWays {
            machine: self,
            case,
            shim_refuses: false.into(),
            wrapper: RefCell::default(),
        };
        root.write("main.tf", &needing("a", ">= 1.0"));
        root
    }

    /// `init` runs no provider, so these are bare headers, which keeps hundreds of runs quick.
    pub fn publish(&self, name: &str, version: &str) -> Release {
        let platforms = [&executables::host(), "darwin_arm64"];
        self.sandbox.vendor.publish_provider_for(
            &format!("{}/twin/{name}", self.host),
            version,
            &platforms,
            None,
        )
    }

    /// Edits the registry's reply about this machine's build of `twin/a` 1.1.0.
    pub fn edit_reply(&self, edit: impl FnOnce(&mut serde_json::Value)) {
        let target = format!(
            "{}/v1/providers/twin/a/1.1.0/download/{}",
            self.host,
            executables::host().replace('_', "/")
        );
        self.sandbox.vendor.edit_json(&target, edit);
    }

    /// The flags in the engine's own help for `init` that no case has given it.
    pub fn untried_flags(&self) -> Result<Vec<String>> {
        let help = self
            .sandbox
            .run(&format!("{} init -help", self.engine.0))
            .ok()
            .stdout;
        let flags = help
            .lines()
            .filter(|line| line.starts_with("  -"))
            .filter_map(|line| line.trim().split(['=', ' ']).next());
        let flags: Vec<String> = flags.map(str::to_owned).collect();
        ensure!(flags.len() > 10, "cannot read the flags in:\n{help}");
        Ok(flags
            .into_iter()
            .filter(|flag| !self.tried_flags.borrow().contains(flag))
            .collect())
    }
}

impl ThreeWays<'_> {
    pub fn dir(&self, way: Way) -> PathBuf {
        self.sandbox.path(format!("{}/{way:?}", self.case))
    }

    /// The home in which `way` installs providers.
    pub fn home(&self, way: Way) -> PathBuf {
        self.sandbox
            .root
            .join(format!("homes/{}/{way:?}", self.case))
    }

    pub fn write(&self, name: &str, text: &str) -> &Self {
        WAYS.iter()
            .for_each(|way| drop(self.sandbox.write(self.dir(*way).join(name), text)));
        self
    }

    pub fn shell(&self, script: &str) -> &Self {
        for way in WAYS {
            let mut command = self.sandbox.command("/bin/sh");
            Run::of(
                command
                    .args(["-ec", script])
                    .current_dir(self.dir(way))
                    .env("WAYS_HOME", self.home(way)),
            )
            .ok();
        }
        self
    }

    pub fn lock(&self, way: Way) -> Option<String> {
        fs::read_to_string(self.dir(way).join(LOCK)).ok()
    }

    /// `line` is variables, and then the engine's arguments.
    pub fn command(&self, way: Way, line: &str) -> Result<Command> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let (variables, arguments) = words.split_at(
            words
                .iter()
                .take_while(|word| word.starts_with(char::is_uppercase))
                .count(),
        );
        let (tool, version) = self.engine;
        let program = if way == Way::Alone {
            real_tools::executable(tool, version)?
        } else {
            self.sandbox.shim(tool)
        };
        let mut command = self.sandbox.command("env");
        command
            .args(self.wrapper.borrow().iter())
            .arg(program)
            .args(arguments)
            .current_dir(self.dir(way));
        command
            .envs(variables.iter().filter_map(|word| word.split_once('=')))
            .env("IACUP_WRITABLE_HOME", self.home(way));
        command
            .envs((way == Way::Mirror).then(|| ("IACUP_MIRROR", self.sandbox.vendor.mirror_url())));
        Ok(command)
    }

    pub fn run(&self, way: Way, line: &str) -> Result<Run> {
        self.sandbox.vendor.forget_requests();
        let run = Run::of(&mut self.command(way, line)?);
        let is_stray = |request: &iacup_testkit::Request| {
            !request.to_mirror
                && !request.target.starts_with("modules.")
                && !request.target.starts_with("state.")
        };
        let strays: Vec<_> = self
            .sandbox
            .vendor
            .requests()
            .into_iter()
            .filter(is_stray)
            .map(|request| request.target)
            .collect();
        ensure!(
            way != Way::Mirror || strays.is_empty(),
            "`{line}`: {strays:?} went past the mirror"
        );
        Ok(run)
    }

    pub fn iacup(&self, way: Way, line: &str) -> Run {
        Run::of(
            self.sandbox
                .line(self.dir(way), line)
                .env("IACUP_WRITABLE_HOME", self.home(way)),
        )
    }

    /// How far `plan` gets. With a bare header for a provider, the furthest is to start that.
    pub fn plan(&self, way: Way, variables: &str) -> Result<String> {
        let run = self.run(way, &format!("{variables} plan -no-color -input=false"))?;
        if run.stderr.contains("Failed to load plugin schemas")
            || run.stderr.contains("exec format error")
        {
            return Ok("it starts the providers".to_owned());
        }
        let error = run
            .stderr
            .lines()
            .find(|line| line.starts_with("Error: ") || line.starts_with("iacup: "));
        Ok(error
            .unwrap_or("it works")
            .split(", please")
            .next()
            .unwrap_or_default()
            .to_owned())
    }

    /// Runs `line` each way, and compares the exit status, the lock file, and what `plan` then does. `succeeds` says what
    /// the tool alone does, where the engines agree on that.
    pub fn compare(&self, line: &str, succeeds: impl Into<Option<bool>>) -> Result<[Run; 3]> {
        let flags = line
            .split_whitespace()
            .filter(|word| word.starts_with('-'))
            .filter_map(|word| word.split('=').next());
        self.tried_flags
            .borrow_mut()
            .extend(flags.map(str::to_owned));
        let is_for_plan = |word: &&str| {
            word.starts_with(char::is_uppercase) && !word.starts_with("TF_CLI_ARGS")
                || word.starts_with("-chdir")
        };
        let variables = line
            .split_whitespace()
            .filter(is_for_plan)
            .collect::<Vec<_>>()
            .join(" ");
        let runs = [
            self.run(Way::Alone, line)?,
            self.run(Way::Store, line)?,
            self.run(Way::Mirror, line)?,
        ];
        let (status, had_data_dir) = (
            runs[0].output.status,
            WAYS.map(|way| self.dir(way).join(".terraform").exists()),
        );
        ensure!(
            succeeds
                .into()
                .is_none_or(|succeeds| status.success() == succeeds),
            "`{line}` alone: {status}\n{}",
            runs[0].stderr
        );
        let plan = self.plan(Way::Alone, &variables)?;
        for (index, (way, run)) in WAYS.into_iter().zip(&runs).enumerate().skip(1) {
            let said = format!(
                "`{line}` with the {way:?}:\n{}{}\nalone:\n{}{}",
                run.stdout, run.stderr, runs[0].stdout, runs[0].stderr
            );
            let expected = if self.shim_refuses.get() {
                Some(125)
            } else {
                status.code()
            };
            ensure!(
                run.output.status.code() == expected,
                "{}, and alone {status}: {said}",
                run.output.status
            );
            ensure!(
                self.lock(way) == self.lock(Way::Alone),
                "the lock is {:?}, and alone {:?}: {said}",
                self.lock(way),
                self.lock(Way::Alone)
            );
            ensure!(
                had_data_dir[0] || !had_data_dir[index],
                ".terraform was left by {said}"
            );
            let ours = self.plan(way, &variables)?;
            ensure!(
                ours == plan,
                "plan says `{ours}`, and alone `{plan}`, after {said}"
            );
        }
        ensure!(
            fs::read_dir(self.sandbox.root.join("tmp"))?
                .flatten()
                .all(|entry| !entry.file_name().to_string_lossy().starts_with(".iacup"))
        );
        Ok(runs)
    }

    pub fn succeeds(&self, line: &str) -> Result<&Self> {
        self.compare(line, true).map(|_| self)
    }

    pub fn fails(&self, line: &str) -> Result<&Self> {
        self.compare(line, false).map(|_| self)
    }

    /// Checks that both of iacup's roots have exactly these providers, each as a link into the store.
    pub fn links(&self, data_dir: &str, names: &[&str]) -> Result<&Self> {
        for way in [Way::Store, Way::Mirror] {
            let below = |dir: PathBuf| {
                fs::read_dir(dir)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.path())
            };
            let providers = below(
                self.dir(way)
                    .join(data_dir)
                    .join("providers")
                    .join(self.host),
            )
            .flat_map(below);
            let mut found = BTreeSet::new();
            for provider in providers {
                let is_linked = |version: PathBuf| {
                    version
                        .join(executables::host())
                        .read_link()
                        .is_ok_and(|to| to.starts_with(self.home(way)))
                };
                found.extend(
                    below(provider.clone())
                        .any(is_linked)
                        .then(|| provider.file_name().unwrap().to_string_lossy().into_owned()),
                );
            }
            ensure!(
                found.iter().eq(names),
                "the {way:?} links {found:?}, and not {names:?}"
            );
        }
        Ok(self)
    }

    /// A state with one resource of `twin/b`.
    pub fn state(&self) -> String {
        let provider = format!("provider[\"{}/twin/b\"]", self.host);
        let instances = serde_json::json!([{ "schema_version": 0, "attributes": {} }]);
        let resource = serde_json::json!({ "mode": "managed", "type": "b_thing", "name": "x", "provider": provider, "instances": instances });
        serde_json::json!({ "version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "x", "outputs": {}, "resources": [resource] }).to_string()
    }

    /// The path of a provider of the user's own, below `folder`.
    pub fn own_provider(&self, folder: &str, version: &str) -> String {
        format!(
            "{folder}/{}/twin/a/{version}/{}/terraform-provider-a",
            self.host,
            executables::host()
        )
    }
}
