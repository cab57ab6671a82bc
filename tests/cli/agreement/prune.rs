//! What is in use? `prune` keeps whatever a shim would run.

use iacup_testkit::Sandbox;
use iacup_testkit::executables::{foreign, host};

use super::publish::{self, OLD, WEEK, YOUNG};
use super::{AWS, project};
use crate::requiring;

/// A home with Terraform 1.4.0, which nothing uses, 1.5.5 and the day-old 1.5.7.
fn stocked() -> Sandbox {
    let sandbox = project();
    publish::terraform(&sandbox, &["1.4.0", "1.5.5"]);
    publish::tool(&sandbox, "terraform", "1.5.7", YOUNG);
    sandbox
        .iacup("install terraform@1.4.0 terraform@1.5.5 terraform@1.5.7")
        .ok();
    sandbox
}

/// Prunes the home, with the whole project known, and sees that the unused version goes.
#[track_caller]
fn prune(sandbox: &Sandbox) {
    sandbox.iacup("prune .").ok().shows("1.4.0");
    let unused = format!("terraform 1.4.0 {}", host());
    assert!(!sandbox.installed().contains(&unused));
}

/// Asserts that `iacup which` in `dir` gives a path with `part`, before `prune` and after it.
#[track_caller]
fn assert_survives(sandbox: &Sandbox, dir: &str, name: &str, part: &str) {
    let which = format!("iacup which {name}");
    let before = sandbox.run_in(dir, &which).ok().shows(part);
    prune(sandbox);
    let after = sandbox.run_in(dir, &which).ok();
    assert_eq!(after.stdout, before.stdout);
}

#[test]
fn the_version_that_a_minimum_age_leaves_to_the_shim_is_kept() {
    let sandbox = project().set_up();
    for (version, days) in [("1.4.0", OLD), ("1.5.5", OLD), ("1.5.7", YOUNG)] {
        let release = sandbox.vendor.publish_for("terraform", version, &[&host()]);
        sandbox.vendor.sign_days_ago(&release, days);
        sandbox.iacup(&format!("install terraform@{version}")).ok();
    }
    let settings = format!("[tools]\nterraform = \"1.5\"\n[policy]\n{WEEK}");
    sandbox.write("iacup.toml", settings);

    let shim = "IACUP_OFFLINE=1 terraform version";
    sandbox.run(shim).prints("terraform 1.5.5");
    prune(&sandbox);
    sandbox.run(shim).prints("terraform 1.5.5");
}

#[test]
fn a_minimum_age_counts_for_a_root_with_a_constraint_and_no_pin() {
    let sandbox = stocked();
    sandbox.write("iacup.toml", format!("[policy]\n{WEEK}"));
    sandbox.write("app/main.tf", requiring("~> 1.5.0"));
    assert_survives(&sandbox, "app", "terraform", "/1.5.5/");
}

#[test]
fn roots_with_and_without_a_minimum_age_each_keep_their_version() {
    let sandbox = stocked();
    sandbox.write(".terraform-version", "1.5\n");
    sandbox.write("careful/iacup.toml", format!("[policy]\n{WEEK}"));
    sandbox.write("careful/main.tf", "");
    assert_survives(&sandbox, "careful", "terraform", "/1.5.5/");
    sandbox.iacup("which terraform").ok().shows("/1.5.7/");
}

#[test]
fn a_minimum_age_counts_for_a_default() {
    let sandbox = stocked();
    sandbox.configure(&format!(
        "[defaults]\nterraform = \"1.5\"\n[policy]\n{WEEK}"
    ));
    assert_survives(&sandbox, "../user", "terraform", "/1.5.5/");
}

#[test]
fn a_minimum_age_counts_for_a_variable() {
    let mut sandbox = stocked();
    sandbox.configure(&format!("[policy]\n{WEEK}"));
    sandbox.set("IACUP_TERRAFORM_VERSION", "1.5");
    assert_survives(&sandbox, "", "terraform", "/1.5.5/");
}

#[test]
fn a_minimum_age_counts_for_a_pinned_provider() {
    let sandbox = stocked();
    publish::provider(&sandbox, AWS, "3.1.0", OLD);
    publish::provider(&sandbox, AWS, "3.2.0", YOUNG);
    sandbox
        .iacup("install hashicorp/aws@3.1.0 hashicorp/aws@3.2.0")
        .ok();
    let pins = "[tools]\nterraform = \"1.5.5\"\n[providers]\n\"hashicorp/aws\" = \"~> 3.0\"\n";
    sandbox.write("iacup.toml", format!("{pins}[policy]\n{WEEK}"));
    assert_survives(&sandbox, "", "hashicorp/aws", "/3.1.0/");
}

#[test]
fn a_minimum_age_counts_for_another_platform() {
    let sandbox = stocked();
    publish::terraform(&sandbox, &["1.5.2"]);
    let install = format!("install --platform {}", foreign());
    sandbox
        .iacup(&format!("{install} terraform@1.5.2 terraform@1.5.7"))
        .ok();
    let settings = format!("[tools]\nterraform = \"1.5\"\n[policy]\n{WEEK}");
    sandbox.write("iacup.toml", settings);

    let offline = format!("{install} --offline --json");
    sandbox.iacup(&offline).ok().shows("/1.5.2/");
    prune(&sandbox);
    sandbox.iacup(&offline).ok().shows("/1.5.2/");
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_minimum_age_counts_for_an_emulated_build() {
    let sandbox = stocked();
    for (version, days) in [("1.6.2", OLD), ("1.6.6", YOUNG)] {
        let vendor = &sandbox.vendor;
        let release = vendor.publish_for("terraform", version, &["linux_386"]);
        vendor.sign_days_ago(&release, days);
        let install = format!("IACUP_EMULATE=1 iacup install terraform@{version}");
        sandbox.run(&install).ok();
    }
    let pin = "[tools]\nterraform = { version = \"1.6\", emulate = true }\n";
    sandbox.write("iacup.toml", format!("{pin}[policy]\n{WEEK}"));
    assert_survives(&sandbox, "", "terraform", "/1.6.2/linux_386/");
}

#[test]
fn the_oldest_version_is_kept_for_min_required() {
    let sandbox = stocked();
    sandbox.write("app/.terraform-version", "min-required\n");
    sandbox.write("app/main.tf", requiring(">= 1.5.5"));
    assert_survives(&sandbox, "app", "terraform", "/1.5.5/");
}

#[test]
fn the_version_below_a_denied_one_is_kept() {
    for rule in [
        "[policy]\ndeny = [\"terraform@1.5.7\"]\n",
        "[allow]\nterraform = \"< 1.5.7\"\n",
    ] {
        let sandbox = stocked();
        let pin = "[tools]\nterraform = \"1.5\"\n";
        sandbox.write("iacup.toml", format!("{pin}{rule}"));
        assert_survives(&sandbox, "", "terraform", "/1.5.5/");
    }
}

#[test]
fn a_locked_version_is_kept_however_young_it_is() {
    let sandbox = stocked();
    let pin = "[tools]\nterraform = \"1.5\"\n";
    sandbox.write("iacup.toml", pin);
    sandbox.iacup("lock").ok();
    sandbox.write("iacup.toml", format!("{pin}[policy]\n{WEEK}"));
    assert_survives(&sandbox, "", "terraform", "/1.5.7/");
}
