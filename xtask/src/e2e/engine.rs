//! The lock at the moment when Terraform and OpenTofu use a module, beside what they do alone.

use std::fs;

use anyhow::{Result, ensure};
use iacup_testkit::{Repository, Run, Sandbox};

use super::oracle::{self, Engine, calling, needing};
use super::providers::ENGINES;
use super::{Scenario, World};

pub const SCENARIOS: &[Scenario] = &[
    (
        "engine: an edited constraint runs what is locked",
        constraints,
    ),
    ("engine: the tool's own download does not run", own_download),
    (
        "engine: edits and written files stay as they do alone",
        edits,
    ),
    (
        "engine: computed calls are added, served or refused",
        computed,
    ),
    ("engine: -test-directory and -from-module", other_ways),
    (
        "engine: a data directory may be shared, or be the top",
        data_dirs,
    ),
    (
        "engine: providers in locked mode and with a host block",
        providers,
    ),
];

const COPY: &str = "root/.terraform/modules/net";

/// A repository with one root, and a module that is both in Git and in the registries.
struct Project {
    sandbox: Sandbox,
    engine: Engine,
    owner: String,
    net: Repository,
}

impl Project {
    /// One project for each engine. `scenario` keeps their modules apart.
    fn for_each_engine(world: &World, scenario: &str) -> Result<Vec<Self>> {
        let mut projects = Vec::new();
        for (index, engine @ (tool, version)) in ENGINES.into_iter().enumerate() {
            let mut sandbox = world.sandbox(&[engine])?;
            sandbox.add_git();
            sandbox.write(".git/HEAD", "");
            sandbox.write("iacup.toml", format!("[tools]\n{tool} = \"{version}\"\n"));

            let owner = format!("{scenario}{index}");
            let net = sandbox
                .vendor
                .repository(&format!("github.com/{owner}/net"));
            let project = Self {
                sandbox,
                engine,
                owner,
                net,
            };
            project.release("1.0.0", "first");
            project.call(&project.source("v1.0.0"), "");
            projects.push(project);
        }
        Ok(projects)
    }

    fn source(&self, tag: &str) -> String {
        format!("git::https://github.com/{}/net.git?ref={tag}", self.owner)
    }

    /// Publishes a version that outputs `word`, or moves its tag.
    fn release(&self, version: &str, word: &str) {
        let tag = format!("v{version}");
        let files = [("main.tf", &*saying(word)), (".dotfile", "")];
        self.net.release(&tag, &files);
        for host in ["registry.terraform.io", "registry.opentofu.org"] {
            let address = format!("{host}/{}/net/null", self.owner);
            let vendor = &self.sandbox.vendor;
            vendor.publish_module(&address, version, &self.source(&tag));
        }
    }

    fn call(&self, source: &str, more: &str) {
        let block = format!("module \"net\" {{\n  source = \"{source}\"\n{more}}}\n");
        let output = saying("${module.net.said}");
        self.sandbox.write("root/main.tf", block + &output);
    }

    fn call_version(&self, version: &str) {
        let source = format!("{}/net/null", self.owner);
        self.call(&source, &format!("  version = \"{version}\"\n"));
    }

    fn lock(&self) {
        self.sandbox.iacup("lock --recursive --full").ok();
    }

    fn run_in(&self, dir: &str, variables: &str, arguments: &str) -> Run {
        let line = format!("{variables} {} {arguments}", self.engine.0);
        self.sandbox.run_in(dir, line.trim_start())
    }

    fn run(&self, arguments: &str) -> Run {
        self.run_in("root", "", arguments)
    }

    fn run_locked(&self, arguments: &str) -> Run {
        self.run_in("root", "IACUP_LOCKED=true", arguments)
    }

    fn run_alone(&self, arguments: &str) -> Result<Run> {
        oracle::real(&self.sandbox, self.engine, "root", arguments)
    }

    fn forget_data_dir(&self) -> Result<()> {
        Ok(fs::remove_dir_all(self.sandbox.path("root/.terraform"))?)
    }

    fn requests_for_modules(&self) -> usize {
        self.sandbox.vendor.count(&format!("{}/net", self.owner))
    }
}

fn saying(word: &str) -> String {
    format!("output \"said\" {{\n  value = \"{word}\"\n}}\n")
}

fn constraints(world: &World) -> Result<()> {
    for project in Project::for_each_engine(world, "constraints")? {
        project.call_version("~> 1.0");
        project.lock();
        project.release("2.0.0", "second");
        project.call_version(">= 1.0");
        project
            .run_locked("init")
            .exits(125)
            .says("not in iacup.lock");
        project.run("init").ok().says("added to");
        project.run("plan").ok().shows("first");

        let other = format!("{}/net/null\"\n  version = \"> 0.1", project.owner);
        let other = calling("net", &other);
        project.sandbox.write("other/main.tf", other);
        project.sandbox.iacup("lock --recursive --upgrade").ok();
        project.call_version("1.0.0");
        project.run("init").ok();
        project.call_version("> 0.1");
        project.run_alone("plan")?.ok().shows("first");
        project.run_locked("plan").exits(125).says(" init`");
        project.run_locked("init").ok();
        let locked = project.sandbox.read(format!("{COPY}/main.tf"));
        project.run_locked("plan").ok().shows("second");
        ensure!(locked == saying("second"));
    }
    Ok(())
}

fn own_download(world: &World) -> Result<()> {
    for project in Project::for_each_engine(world, "download")? {
        let sandbox = &project.sandbox;
        project.lock();
        project.run("init").ok();
        project.net.commit(&[("more.tf", ""), ("more.json", "")]);
        project.release("1.0.0", "moved");

        project.run_alone("init -upgrade")?.ok();
        let key = sandbox.write(format!("{COPY}/key.pem"), "");
        project.run_alone("plan")?.ok().shows("moved");
        project.run("plan").exits(125).says(" init`");
        project.run_locked("init").ok().says("were moved to");
        project.run_locked("plan").ok().shows("first");
        ensure!(key.exists() && !sandbox.path(format!("{COPY}/more.json")).exists());

        // An edit of the tool's own clone is told from the clone's files.
        project.run_alone("init -upgrade")?.ok();
        sandbox.write(format!("{COPY}/main.tf"), saying("edited"));
        project.run("init").ok().says("has been edited");
        ensure!(sandbox.read(format!("{COPY}/main.tf")) == saying("edited"));
    }
    Ok(())
}

fn edits(world: &World) -> Result<()> {
    let names = ["main.tf", "new.tf", "out/app.tfvars", "terraform.tfstate"];
    for project in Project::for_each_engine(world, "edits")? {
        let sandbox = &project.sandbox;
        project.lock();
        let edit_and_init = |init: &dyn Fn() -> Result<Run>| {
            init()?.ok();
            let paths = names.map(|name| sandbox.write(format!("{COPY}/{name}"), "# mine\n"));
            let run = init()?.ok();
            for path in paths {
                ensure!(fs::read_to_string(path)? == "# mine\n");
            }
            Ok(run)
        };
        edit_and_init(&|| project.run_alone("init"))?;
        project.forget_data_dir()?;
        edit_and_init(&|| Ok(project.run("init")))?.says("new.tf");

        project.run("plan").exits(125).says("has been edited");
        project.run("get -update").ok().says("were moved to");
        project
            .run("plan")
            .ok()
            .shows("first")
            .never_mentions("iacup:");
        ensure!(sandbox.path(format!("{COPY}/out/app.tfvars")).exists());
    }
    Ok(())
}

fn computed(world: &World) -> Result<()> {
    // Terraform 1.5 evaluates no `source`.
    for project in &Project::for_each_engine(world, "computed")?[1..] {
        let sandbox = &project.sandbox;
        project.release("1.1.0", "second");
        project.lock();
        let is_constant = if project.engine.0 == "tofu" {
            ""
        } else {
            "const = true"
        };
        let variable = format!("variable \"v\" {{\n  {is_constant}\n}}\n");
        sandbox.write("root/variables.tf", variable);

        project.call(&project.source("v${var.v}"), "");
        project
            .run("init")
            .exits(125)
            .says("cannot tell which module");
        sandbox.vendor.forget_requests();
        project
            .run_locked("init -var v=1.1.0")
            .exits(125)
            .says("ref=v1.1.0");
        ensure!(project.requests_for_modules() == 0);
        project.run("init -var v=1.1.0").ok().says("added to");
        ensure!(sandbox.read("iacup.lock").contains("used_by"));

        project.call_version("${var.v}");
        project
            .run("init -upgrade -var=v=1.0.0")
            .ok()
            .says("added to");
        project.run("plan -var=v=1.0.0").ok().shows("first");
        project.run("plan -var=v=>0.1").exits(125).says(" init`");

        project.release("1.1.0", "moved");
        project.forget_data_dir()?;
        project.call(&project.source("v${var.v}"), "");
        sandbox.vendor.forget_requests();
        project.run_locked("init -var v=1.1.0").ok();
        project.run_locked("plan -var v=1.1.0").ok().shows("second");
        ensure!(project.requests_for_modules() == 0);
    }
    Ok(())
}

fn other_ways(world: &World) -> Result<()> {
    for project in Project::for_each_engine(world, "ways")? {
        let sandbox = &project.sandbox;
        project.release("1.1.0", "second");
        project.lock();
        project.release("1.0.0", "moved");

        fs::create_dir(sandbox.path("copied"))?;
        let init = |tag| format!("init -from-module={}", project.source(tag));
        let locked = "IACUP_LOCKED=true";
        project.run_in("copied", locked, &init("v1.1.0")).exits(125);
        project.run_in("copied", locked, &init("v1.0.0")).ok();
        ensure!(sandbox.read("copied/main.tf") == saying("first"));
        ensure!(!sandbox.path("copied/.dotfile").exists());
        if project.engine == ENGINES[0] {
            continue;
        }

        let module = calling("x", &format!("{}/net/null", project.owner)).replace("\"x\" ", "");
        let test = format!("run \"setup\" {{\n{module}}}\n");
        sandbox.write("root/checks/unit/a.tftest.hcl", test);
        let flag = "-test-directory=checks/unit";
        project.run_locked(&format!("init {flag}")).exits(125);
        project.run(&format!("init {flag}")).ok().says("added to");
        project.forget_data_dir()?;
        sandbox.vendor.forget_requests();
        project.run_locked(&format!("init {flag}")).ok();
        project
            .run_locked(&format!("test {flag}"))
            .ok()
            .shows("1 passed");
        ensure!(project.requests_for_modules() == 0);
    }
    Ok(())
}

fn data_dirs(world: &World) -> Result<()> {
    world.publish_providers()?;
    for project in Project::for_each_engine(world, "shared")? {
        let sandbox = &project.sandbox;
        let mine = sandbox.write("modules/mine/main.tf", "");
        sandbox.write("root/providers.tf", needing("null", "3.3.0"));
        sandbox.write("other/main.tf", calling("other", &project.source("v1.0.0")));
        let at_top = format!("TF_DATA_DIR={}", sandbox.path("").display());

        for has_full_lock in [false, true] {
            if has_full_lock {
                project.lock();
            }
            for dir in ["root", "other"] {
                project.run_in(dir, &at_top, "init -upgrade").ok();
            }
            for dir in ["root", "other"] {
                project.run_in(dir, &at_top, "validate").ok();
            }
            ensure!(mine.exists());
        }
    }
    Ok(())
}

fn providers(world: &World) -> Result<()> {
    oracle::sandbox(world)?;
    for engine @ (tool, version) in ENGINES {
        let mut sandbox = world.sandbox(&[engine])?;
        let is_tofu = tool == "tofu";
        let pin_file = if is_tofu {
            ".opentofu-version"
        } else {
            ".terraform-version"
        };
        sandbox.write(pin_file, version);
        sandbox.write("main.tf", "");
        sandbox.iacup("lock").ok();
        sandbox.write("main.tf", needing("alpha", "1.0.0"));
        sandbox
            .run(&format!("IACUP_LOCKED=true {tool} init"))
            .exits(125)
            .says("alpha");
        ensure!(!sandbox.path(".terraform/providers").exists());

        let host = if is_tofu {
            "registry.opentofu.org"
        } else {
            "registry.terraform.io"
        };
        let services = format!(
            "\"modules.v1\" = \"http://127.0.0.1:0/\"\n\
             \"providers.v1\" = \"https://{host}/v1/providers/\""
        );
        let block = format!("host \"{host}\" {{\n  services = {{\n{services}\n  }}\n}}\n");
        sandbox.set("TF_CLI_CONFIG_FILE", sandbox.write("../cli.tfrc", block));
        sandbox.write("iacup.toml", "");
        sandbox.run(&format!("{tool} init")).ok();
        let installed = sandbox.installed();
        ensure!(installed.iter().any(|package| package.contains("alpha")));
    }
    Ok(())
}
