//! Which version? Every command that chooses one heeds the same limits.

use iacup_testkit::Sandbox;

use super::publish::{self, OLD, WEEK, YOUNG};
use super::versions::{self, Use};
use super::{AWS, Files, THING, assert_locked, clone_with, differences, files_of, project};
use crate::hcl::{calling, calling_version, needing_aws, unit_of};
use crate::report::text;
use crate::requiring;

const NET: &str = "module:registry.terraform.io/acme/net/aws";
const FLOATING_PIN: &str = "[tools]\nterraform = \"~> 1.5\"\n";

/// The commands that move the versions of a locked project.
const UPGRADES: [&str; 2] = ["upgrade --recursive", "lock --recursive --upgrade"];
/// The commands that choose the versions of a project that has no lock.
const FIRST_LOCKS: [&str; 2] = ["lock --recursive --full", "init"];

/// A project that was locked while only the oldest releases were out.
struct Locked {
    sandbox: Sandbox,
    files_without_locks: Files,
}

/// The version that each use should get.
type Expected<'a> = [(Use, &'a str)];

impl Locked {
    /// Locks the project, and then releases Terraform 1.5.7 and 1.9.0.
    fn new(sandbox: Sandbox) -> Self {
        publish::terraform(&sandbox, &["1.5.5"]);
        let files_without_locks = files_of(&sandbox);
        sandbox.iacup("lock --recursive --full").ok();
        publish::terraform(&sandbox, &["1.5.7", "1.9.0"]);
        Self {
            sandbox,
            files_without_locks,
        }
    }

    fn clone_with_locks(&self) -> Sandbox {
        clone_with(&self.sandbox, &files_of(&self.sandbox))
    }

    fn clone_without_locks(&self) -> Sandbox {
        clone_with(&self.sandbox, &self.files_without_locks)
    }

    /// How `outdated`, `upgrade` and `lock --upgrade` differ from what is expected.
    fn faults_of_upgrades(&self, expected: &Expected<'_>) -> Vec<String> {
        let mut faults = Vec::new();
        let allowed = versions::allowed(&self.clone_with_locks());
        for (used, version) in expected {
            if allowed[used] != *version {
                faults.push(format!("`outdated` allows {} for {used:?}", allowed[used]));
            }
        }
        for command in UPGRADES {
            faults.extend(faults_of(&self.clone_with_locks(), command, expected));
        }
        faults
    }

    #[track_caller]
    fn assert_every_command_takes(&self, expected: &Expected<'_>) {
        let mut faults = self.faults_of_upgrades(expected);
        for command in FIRST_LOCKS {
            faults.extend(faults_of(&self.clone_without_locks(), command, expected));
        }
        assert_none(&faults);
    }
}

/// Runs a command that writes locks, and says how they differ from what is expected.
fn faults_of(sandbox: &Sandbox, command: &str, expected: &Expected<'_>) -> Vec<String> {
    for step in [command, "lock --recursive --check"] {
        let run = sandbox.iacup(step);
        if !run.output.status.success() {
            return vec![format!("`{step}` fails, for `{command}`:\n{}", run.stderr)];
        }
    }

    let locked = versions::locked(sandbox);
    let mut faults = Vec::new();
    for (used, version) in expected {
        let taken = text(&locked[used]["version"]);
        if taken != *version {
            faults.push(format!("`{command}` takes {taken} for {used:?}"));
        }
    }
    faults
}

#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

fn terraform_in(directory: &str) -> Use {
    Use::new(directory, "terraform")
}

/// A project with a floating pin, whose root `app` calls the registry's module `net`.
fn calling_net(code_of_net: &str) -> Sandbox {
    let sandbox = project();
    publish::module(&sandbox, "net", "1.0.0", OLD, code_of_net);
    sandbox.write("iacup.toml", FLOATING_PIN);
    let call = calling_version("net", "acme/net/aws", "~> 1.0");
    sandbox.write("app/main.tf", call);
    sandbox
}

fn with_module_below_1_6() -> Sandbox {
    calling_net(&requiring("< 1.6.0"))
}

#[test]
fn a_remote_modules_required_version_limits_a_floating_pin() {
    Locked::new(with_module_below_1_6())
        .assert_every_command_takes(&[(terraform_in("app"), "1.5.7")]);
}

#[test]
fn a_nested_modules_required_version_limits_a_floating_pin() {
    let sandbox = calling_net(&calling("tags", "github.com/acme/tags?ref=v1"));
    let tags = sandbox.vendor.repository("github.com/acme/tags");
    tags.release("v1", &[("main.tf", &requiring("< 1.6.0"))]);
    Locked::new(sandbox).assert_every_command_takes(&[(terraform_in("app"), "1.5.7")]);
}

#[test]
fn the_required_version_of_a_units_remote_source_limits_a_floating_pin() {
    let sandbox = project();
    publish::tool(&sandbox, "terragrunt", "1.0.6", OLD);
    publish::module(&sandbox, "net", "1.0.0", OLD, &requiring("< 1.6.0"));
    let pins = format!("{FLOATING_PIN}terragrunt = \"1.0.6\"\n");
    sandbox.write("iacup.toml", pins);
    let unit = unit_of("tfr:///acme/net/aws?version=1.0.0");
    sandbox.write("unit/terragrunt.hcl", unit);
    Locked::new(sandbox).assert_every_command_takes(&[(terraform_in("unit"), "1.5.7")]);
}

/// `init` is left out, since it chooses no version for a root that has only a range.
#[test]
fn a_remote_module_limits_a_root_that_has_a_range_and_no_pin() {
    let sandbox = with_module_below_1_6();
    sandbox.write("iacup.toml", "");
    sandbox.write("app/versions.tf", requiring(">= 1.5"));
    let locked = Locked::new(sandbox);

    let expected = [(terraform_in("app"), "1.5.7")];
    let mut faults = locked.faults_of_upgrades(&expected);
    let unlocked = locked.clone_without_locks();
    faults.extend(faults_of(&unlocked, "lock --recursive --full", &expected));
    assert_none(&faults);
}

#[test]
fn one_roots_module_limits_the_roots_that_share_its_entry_and_no_other() {
    let sandbox = with_module_below_1_6();
    sandbox.write("alike/main.tf", "");
    sandbox.write("apart/main.tf", requiring(">= 1.0"));
    Locked::new(sandbox).assert_every_command_takes(&[
        (terraform_in("app"), "1.5.7"),
        (terraform_in("alike"), "1.5.7"),
        (terraform_in("apart"), "1.9.0"),
    ]);
}

#[test]
fn an_upgrade_in_one_root_heeds_the_module_of_another_that_shares_its_entry() {
    let sandbox = with_module_below_1_6();
    sandbox.write("alike/main.tf", "");
    let locked = Locked::new(sandbox);

    let expected = [(terraform_in("app"), "1.5.7")];
    let mut faults = Vec::new();
    for command in ["-C alike upgrade", "-C alike lock --upgrade"] {
        faults.extend(faults_of(&locked.clone_with_locks(), command, &expected));
    }
    assert_none(&faults);
}

#[test]
fn a_modules_required_version_stays_out_of_the_locks_key() {
    let sandbox = with_module_below_1_6();
    publish::terraform(&sandbox, &["1.5.7", "1.9.0"]);
    sandbox.iacup("lock --recursive --full").ok();

    let lock = sandbox.read("iacup.lock");
    let headings: Vec<&str> = lock
        .lines()
        .filter(|line| line.starts_with("[tools."))
        .collect();
    assert_eq!(headings, ["[tools.terraform.\"~> 1.5\"]"]);
    sandbox
        .run_in("app", "iacup which terraform --install")
        .ok()
        .shows("/1.5.7/");
}

#[test]
fn a_first_lock_passes_over_an_installed_version_that_a_module_refuses() {
    let locked = Locked::new(with_module_below_1_6());
    let mut faults = Vec::new();
    for command in FIRST_LOCKS {
        let machine = locked.clone_without_locks();
        machine.iacup("install terraform@1.9.0").ok();
        let expected = [(terraform_in("app"), "1.5.7")];
        faults.extend(faults_of(&machine, command, &expected));
    }
    assert_none(&faults);
}

#[test]
fn a_new_floating_pin_is_locked_at_a_version_that_the_modules_allow() {
    let locked = Locked::new(with_module_below_1_6());
    for pin in ["pin terraform@1", "-C app pin terraform@1"] {
        let machine = locked.clone_with_locks();
        machine.iacup(pin).ok();
        let lock = machine.read("iacup.lock");
        let entry = "[tools.terraform.1]\nversion = \"1.5.7\"";
        assert!(lock.contains(entry), "after `{pin}`:\n{lock}");

        // Only a recursive `lock` drops the entry of the pin that was replaced.
        let expected = [(terraform_in("app"), "1.5.7")];
        assert_none(&faults_of(&machine, "lock --recursive", &expected));
    }
}

#[test]
fn an_exact_pin_that_a_module_refuses_is_an_error() {
    let sandbox = with_module_below_1_6();
    publish::terraform(&sandbox, &["1.5.7", "1.9.0"]);
    let pin = "[tools]\nterraform = \"1.9.0\"\n";
    sandbox.write("iacup.toml", pin);
    for command in [
        "lock --recursive --full",
        "lock --recursive --full --upgrade",
    ] {
        sandbox
            .iacup(command)
            .exits(1)
            .says("< 1.6.0")
            .never_mentions("1.5.7");
        assert_eq!(sandbox.read("iacup.toml"), pin);
    }
}

/// A project whose floating pin is locked at 1.9.0, and that then begins to call a module that
/// refuses it.
fn locked_before_the_module_came() -> Sandbox {
    let sandbox = with_module_below_1_6();
    publish::terraform(&sandbox, &["1.5.7", "1.9.0"]);
    let call = sandbox.read("app/main.tf");
    sandbox.write("app/main.tf", "");
    sandbox.iacup("lock --recursive --full").ok();
    sandbox.write("app/main.tf", call);
    sandbox
}

#[test]
fn plain_lock_fails_rather_than_move_a_locked_version_that_a_new_module_refuses() {
    let sandbox = locked_before_the_module_came();
    sandbox.iacup("lock --recursive").exits(1).says("< 1.6.0");
    let lock = sandbox.read("iacup.lock");
    assert!(lock.contains("version = \"1.9.0\""), "{lock}");
    assert!(!lock.contains("1.5.7"), "{lock}");
}

#[test]
fn lock_upgrade_moves_a_locked_version_to_one_that_a_new_module_allows() {
    let sandbox = locked_before_the_module_came();
    let expected = [(terraform_in("app"), "1.5.7")];
    let command = "lock --recursive --upgrade terraform";
    assert_none(&faults_of(&sandbox, command, &expected));
}

#[test]
fn plain_lock_leaves_every_locked_version_though_newer_ones_fit() {
    let locked = Locked::new(with_module_below_1_6());
    publish::module(&locked.sandbox, "net", "1.1.0", OLD, "");
    let machine = locked.clone_with_locks();
    machine.iacup("install terraform@1.5.7").ok();
    assert_locked(&machine);
    let changed = differences(&files_of(&locked.sandbox), &files_of(&machine));
    assert!(changed.is_empty(), "{changed:?}");
}

#[test]
fn a_modules_new_version_sets_the_limit_when_it_is_tighter() {
    let locked = Locked::new(calling_net(""));
    publish::module(&locked.sandbox, "net", "1.1.0", OLD, &requiring("< 1.6.0"));
    locked.assert_every_command_takes(&[
        (Use::new("app", NET), "1.1.0"),
        (terraform_in("app"), "1.5.7"),
    ]);
}

#[test]
fn a_modules_new_version_sets_the_limit_when_it_is_looser() {
    let locked = Locked::new(with_module_below_1_6());
    publish::module(&locked.sandbox, "net", "1.1.0", OLD, &requiring("< 2.0.0"));
    locked.assert_every_command_takes(&[
        (Use::new("app", NET), "1.1.0"),
        (terraform_in("app"), "1.9.0"),
    ]);
}

#[test]
fn every_upgrade_holds_back_a_module_that_needs_a_newer_terraform_than_the_pin_allows() {
    let sandbox = calling_net("");
    sandbox.write("iacup.toml", "[tools]\nterraform = \"1.5\"\n");
    let locked = Locked::new(sandbox);
    publish::module(&locked.sandbox, "net", "1.1.0", OLD, &requiring(">= 1.9"));
    assert_none(&locked.faults_of_upgrades(&[
        (Use::new("app", NET), "1.0.0"),
        (terraform_in("app"), "1.5.7"),
    ]));
}

#[test]
fn a_remote_modules_constraint_limits_a_provider() {
    let sandbox = calling_net(&needing_aws("< 3.4.0"));
    sandbox.write("app/versions.tf", needing_aws(">= 3.0"));
    publish::provider(&sandbox, AWS, "3.1.0", OLD);
    let locked = Locked::new(sandbox);
    for version in ["3.2.0", "3.4.0"] {
        publish::provider(&locked.sandbox, AWS, version, OLD);
    }
    locked.assert_every_command_takes(&[(Use::new("app", AWS), "3.2.0")]);
}

#[test]
fn the_constraint_of_a_modules_new_version_limits_a_provider() {
    let sandbox = calling_net(&needing_aws("< 3.2.0"));
    publish::provider(&sandbox, AWS, "3.1.0", OLD);
    let locked = Locked::new(sandbox);
    for version in ["3.2.0", "3.4.0"] {
        publish::provider(&locked.sandbox, AWS, version, OLD);
    }
    let code = needing_aws("< 3.4.0");
    publish::module(&locked.sandbox, "net", "1.1.0", OLD, &code);
    locked.assert_every_command_takes(&[(Use::new("app", AWS), "3.2.0")]);
}

/// A project with a tool, a provider, a `[providers]` pin and a module, under `policy`. Each has a
/// newer release that is old enough, and then one that is a day old.
fn with_every_kind_under(policy: &str) -> Locked {
    let sandbox = calling_net("");
    let pins = format!("{FLOATING_PIN}[providers]\n\"acme/thing\" = \"~> 1.0\"\n");
    sandbox.write("iacup.toml", pins + policy);
    sandbox.write("app/versions.tf", needing_aws("~> 3.0"));
    publish::provider(&sandbox, AWS, "3.1.0", OLD);
    publish::provider(&sandbox, THING, "1.0.0", OLD);

    let locked = Locked::new(sandbox);
    let sandbox = &locked.sandbox;
    publish::tool(sandbox, "terraform", "1.9.8", YOUNG);
    publish::provider(sandbox, AWS, "3.2.0", OLD);
    publish::provider(sandbox, AWS, "3.4.0", YOUNG);
    publish::provider(sandbox, THING, "1.1.0", OLD);
    publish::provider(sandbox, THING, "1.2.0", YOUNG);
    publish::module(sandbox, "net", "1.1.0", OLD, "");
    publish::module(sandbox, "net", "1.2.0", YOUNG, "");
    locked
}

fn second_newest_of_every_kind() -> [(Use, &'static str); 4] {
    [
        (terraform_in("app"), "1.9.0"),
        (Use::new("app", AWS), "3.2.0"),
        (Use::new("", THING), "1.1.0"),
        (Use::new("app", NET), "1.1.0"),
    ]
}

#[test]
fn a_denied_version_of_any_kind_is_passed_over() {
    let policy = r#"[policy]
deny = ["terraform@1.9.8", "hashicorp/aws@3.4.0", "acme/thing@1.2.0", "module:acme/net/aws@1.2.0"]
"#;
    with_every_kind_under(policy).assert_every_command_takes(&second_newest_of_every_kind());
}

#[test]
fn a_young_version_of_any_kind_is_passed_over() {
    with_every_kind_under(&format!("[policy]\n{WEEK}"))
        .assert_every_command_takes(&second_newest_of_every_kind());
}

#[test]
fn one_roots_policy_limits_the_roots_that_share_its_entries() {
    let sandbox = calling_net("");
    sandbox.write("alike/main.tf", sandbox.read("app/main.tf"));
    let policy = "[policy]\ndeny = [\"terraform@1.9\", \"module:acme/net/aws@1.2.0\"]\n";
    sandbox.write("app/iacup.toml", policy);
    let locked = Locked::new(sandbox);
    for version in ["1.1.0", "1.2.0"] {
        publish::module(&locked.sandbox, "net", version, OLD, "");
    }
    locked.assert_every_command_takes(&[
        (terraform_in("app"), "1.5.7"),
        (terraform_in("alike"), "1.5.7"),
        (Use::new("app", NET), "1.1.0"),
        (Use::new("alike", NET), "1.1.0"),
    ]);
}
