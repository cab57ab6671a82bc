//! `init` through the shim beside plain `init`, on twin roots: the outcomes must be the same.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use iacup_testkit::{Run, Sandbox, archives, executables};

use super::providers::{ENGINES, LOCK, plain};
use super::{Scenario, TEAM, World};

pub const SCENARIOS: &[Scenario] = &[
    ("init: the outcome is plain Terraform's", |world| {
        ENGINES.into_iter().try_for_each(|engine| compare(world, engine, false))
    }),
    ("init: with a mirror it is the same, and no registry is asked", |world| {
        ENGINES.into_iter().try_for_each(|engine| compare(world, engine, true))
    }),
];

const REMOTE_MODULE: &str = r#"terraform {
  required_providers {
    a = { source = "twin/a", version = "< 1.1" }
    c = { source = "twin/c" }
  }
}
"#;

struct Twins<'a> {
    sandbox: &'a Sandbox,
    engine: (&'a str, &'a str),
    mirrored: bool,
    case: &'a str,
}

fn needing(name: &str, constraint: &str) -> String {
    format!(
        "terraform {{\n  required_providers {{\n    {name} = {{ source = \"twin/{name}\", version = \"{constraint}\" }}\n  }}\n}}\n"
    )
}

impl Twins<'_> {
    fn dirs(&self) -> [String; 2] {
        ["ours", "plain"].map(|side| format!("{}/{side}", self.case))
    }

    fn write(&self, name: &str, text: &str) -> &Self {
        self.dirs().iter().for_each(|dir| drop(self.sandbox.write(format!("{dir}/{name}"), text)));
        self
    }

    fn remove(&self, name: &str) -> Result<&Self> {
        self.dirs()
            .iter()
            .try_for_each(|dir| fs::remove_file(self.sandbox.path(dir).join(name)))
            .map(|()| self)
            .map_err(Into::into)
    }

    fn lock(&self, dir: &str) -> String {
        fs::read_to_string(self.sandbox.path(dir).join(LOCK)).unwrap_or_default()
    }

    fn ours(&self, variables: &str, arguments: &str) -> Run {
        let mirror =
            if self.mirrored { format!("IACUP_MIRROR={}", self.sandbox.vendor.mirror_url()) } else { String::new() };
        self.sandbox
            .run_in(&self.dirs()[0], &format!("{mirror} {variables} {} init -no-color {arguments}", self.engine.0))
    }

    /// Runs both, compares status and lock files, and returns how many requests ours made.
    fn init(&self, variables: &str, arguments: &str, succeeds: bool) -> Result<usize> {
        let ([ours, theirs], vendor) = (self.dirs(), &self.sandbox.vendor);
        plain(self.sandbox, self.engine, &theirs, &format!("{variables} init -no-color {arguments}"))?
            .exits(i32::from(!succeeds));
        vendor.forget_requests();
        let run = self.ours(variables, arguments);
        // Kept from the registry, the shim may refuse before Terraform can.
        let refused_first = self.mirrored && !succeeds && run.output.status.code() == Some(125);
        let run = run.exits(if refused_first { 125 } else { i32::from(!succeeds) });
        let (requests, label) = (vendor.requests(), format!("{} {} {}", self.engine.0, self.engine.1, self.case));
        let strays: Vec<_> = requests
            .iter()
            .filter(|request| self.mirrored && !request.to_mirror && !request.target.contains("modules.example"))
            .collect();
        ensure!(strays.is_empty(), "{label}: {strays:?} went past the mirror");
        ensure!(
            self.lock(&ours) == self.lock(&theirs),
            "{label}:\n{}\nis not\n{}\n{}",
            self.lock(&ours),
            self.lock(&theirs),
            run.stdout
        );
        Ok(requests.len())
    }

    /// Whether our root takes `name` from the store.
    fn is_linked(&self, data_dir: &str, name: &str) -> bool {
        let host = if self.engine.0 == "tofu" { "registry.opentofu.org" } else { "registry.terraform.io" };
        let folder =
            self.sandbox.path(&self.dirs()[0]).join(data_dir).join("providers").join(host).join("twin").join(name);
        let builds = fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|version| version.path().join(executables::host()));
        builds.filter_map(|build| build.canonicalize().ok()).any(|build| build.starts_with(&self.sandbox.home))
    }
}

/// Every file of the store, with when it was last written.
fn stamps(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .flat_map(|entry| {
            if entry.path().is_dir() {
                stamps(&entry.path())
            } else {
                vec![format!("{entry:?} {:?}", entry.metadata().and_then(|file| file.modified()))]
            }
        })
        .collect()
}

/// `init` runs no provider, so these are bare headers, which keeps a hundred runs quick.
fn compare(world: &World, engine: (&str, &str), mirrored: bool) -> Result<()> {
    let sandbox = &world.sandbox(&[engine])?;
    let (vendor, host) =
        (&sandbox.vendor, if engine.0 == "tofu" { "registry.opentofu.org" } else { "registry.terraform.io" });
    vendor.remove("/twin/");
    let publish = |name: &str, version: &str| {
        drop(vendor.publish_provider_for(&format!("{host}/twin/{name}"), version, &TEAM, None))
    };
    [("a", "1.0.0"), ("a", "1.1.0"), ("a", "2.0.0-rc1"), ("b", "1.0.0"), ("c", "1.0.0")]
        .into_iter()
        .for_each(|(name, version)| publish(name, version));
    vendor.put("modules.example/m.zip", archives::zip(&[("main.tf", REMOTE_MODULE.as_bytes())]));
    sandbox.iacup(&format!("pin {}@{}", engine.0, engine.1)).ok();
    sandbox.iacup("install").ok();
    let case = |case| {
        let twins = Twins { sandbox, engine, mirrored, case };
        twins.write("main.tf", &needing("a", ">= 1.0"));
        twins
    };

    let root = case("growing");
    root.init("", "", true)?;
    ensure!(root.is_linked(".terraform", "a") && root.init("", "", true)? == 0, "a locked root asks for nothing");
    let good_lock = root.lock(&root.dirs()[0]);
    root.write("more.tf", "module \"m\" {\n  source = \"./m\"\n}\n").write("m/main.tf", &needing("b", "1.0.0")).init(
        "",
        "-lockfile=readonly",
        false,
    )?;
    root.init("", "", true)?;
    ensure!(root.is_linked(".terraform", "b"));
    root.write("main.tf", &needing("a", "~> 1.1")).init("", "", true)?;
    root.write("main.tf", &needing("a", "< 1.1")).init("", "", false)?;
    root.init("TF_CLI_ARGS_init=-upgrade", "", true)?;
    publish("a", "1.0.5");
    root.init("", "-lockfile=readonly", true)?;
    root.init("", "-upgrade", true)?;
    ensure!(root.lock(&root.dirs()[0]).contains("1.0.5"));

    let before = stamps(&sandbox.home.join("providers"));
    root.remove(LOCK)?.init("", "", true)?;
    root.remove(LOCK)?;
    root.ours("IACUP_PROVIDER_STORE=false", "").ok();
    ensure!(
        !root.is_linked(".terraform", "a") && stamps(&sandbox.home.join("providers")) == before,
        "Terraform wrote through a link"
    );

    let root = case("remote-module");
    root.write("m.tf", "module \"m\" {\n  source = \"https://modules.example/m.zip\"\n}\n").init("", "", true)?;
    root.init("", "-upgrade", true)?;
    root.init("", "", true)?;
    ensure!(root.is_linked(".terraform", "c"));

    let resource = format!(
        r#"{{"mode":"managed","type":"b_thing","name":"x","provider":"provider[\"{host}/twin/b\"]","instances":[{{"schema_version":0,"attributes":{{}}}}]}}"#
    );
    let state = format!(
        r#"{{"version":4,"terraform_version":"1.5.7","serial":1,"lineage":"x","outputs":{{}},"resources":[{resource}]}}"#
    );
    case("state").write("terraform.tfstate", &state).write(LOCK, &good_lock).init("", "", true)?;
    let in_workspace = "terraform.tfstate.d/other/terraform.tfstate";
    case("workspace").write(in_workspace, &state).write(LOCK, &good_lock).init("TF_WORKSPACE=other", "", true)?;
    let root = case("selected-workspace");
    root.write(in_workspace, &state)
        .write(".terraform/environment", "other")
        .write(LOCK, &good_lock)
        .init("", "", true)?;
    ensure!(root.is_linked(".terraform", "b"));
    if !mirrored {
        let backend = "terraform {\n  backend \"local\" {\n    path = \"elsewhere.json\"\n  }\n}\n";
        case("backend")
            .write("backend.tf", backend)
            .write("elsewhere.json", &state)
            .write(LOCK, &good_lock)
            .init("", "", true)?;
    }

    let root = case("data-dir");
    root.init("TF_DATA_DIR=elsewhere", "", true)?;
    ensure!(root.is_linked("elsewhere", "a") && !sandbox.path("data-dir/ours/.terraform").exists());

    let root = case("other-os");
    plain(sandbox, engine, &root.dirs()[1], "providers lock -platform=darwin_arm64")?.ok();
    root.write(LOCK, &root.lock(&root.dirs()[1])).init("", "", true)?;
    ensure!(root.is_linked(".terraform", "a"));

    let root = case("import");
    root.write("import.tf", "import {\n  to = imported_thing.x\n  id = \"x\"\n}\n");
    vendor.publish_provider_for(&format!("{host}/hashicorp/imported"), "1.0.0", &TEAM, None);
    root.init("", "", true)?;
    ensure!(root.lock(&root.dirs()[0]).contains("hashicorp/imported"));

    let root = case("linked-lock");
    let header = good_lock.split_inclusive('\n').take(2).collect::<String>();
    root.write("shared.hcl", &header);
    for dir in root.dirs() {
        Run::of(sandbox.command("ln").args(["-s", "shared.hcl", LOCK]).current_dir(sandbox.path(dir))).ok();
    }
    root.init("", "", true)?;
    ensure!(root.dirs().iter().all(|dir| sandbox.read(format!("{dir}/shared.hcl")) == header));

    for (name, hash) in
        [("wrong-zh", format!("zh:{}", "0".repeat(64))), ("wrong-h1", format!("h1:{}=", "A".repeat(43)))]
    {
        let lock = format!("provider \"{host}/twin/a\" {{\n  version = \"1.1.0\"\n  hashes = [\"{hash}\"]\n}}\n");
        case(name).write(LOCK, &lock).init("", "", false)?;
    }
    case("unknown").write("main.tf", &needing("absent", "1.0.0")).init("", "", false)?;
    case("broken").write("oops.tf", "resource {").init("", "", false)?;

    let own = format!("own/{host}/twin/a/9.0.0/{}/terraform-provider-a", executables::host());
    let root = case("plugin-dir");
    root.write(&own, "mine").init("", "-plugin-dir=own", true)?;
    ensure!(root.lock(&root.dirs()[0]).contains("9.0.0"));
    case("implied").write(&own.replacen("own", "terraform.d/plugins", 1), "mine").init("", "", true)?;

    let configured = |name, rc: &str| {
        let twins = case(name);
        twins
            .write(&own, "mine")
            .write("own.rc", rc)
            .write("m.tf", "module \"m\" {\n  source = \"./m\"\n}\n")
            .write("m/main.tf", &needing("b", "1.0.0"));
        twins.write("cache/.keep", "").init("TF_CLI_CONFIG_FILE=own.rc", "", true).map(|_| twins)
    };
    let mirror =
        "filesystem_mirror {\n path = \"own\"\n include = [\"twin/a\"]\n}\ndirect {\n exclude = [\"twin/a\"]\n}";
    ensure!(
        configured("installation", &format!("provider_installation {{\n{mirror}\n}}\n"))?.is_linked(".terraform", "b")
    );
    let overrides = format!(
        "provider_installation {{\n dev_overrides {{\n \"twin/a\" = \"{}\"\n }}\n direct {{}}\n}}\n",
        sandbox.user.display()
    );
    configured("overrides", &overrides)?;
    ensure!(configured("cache", "plugin_cache_dir = \"cache\"\n")?.is_linked(".terraform", "a"));
    ensure!(stamps(&sandbox.path("cache/ours/cache")).len() == 1, "the user's plugin cache was filled");
    ensure!(
        stamps(&sandbox.home.join("providers")).iter().filter(|stamp| before.contains(stamp)).count() == before.len()
    );
    Ok(())
}
