//! Which version of a tool each command takes, for each kind of pin and each state of the store, the lock and the source.

use iacup_testkit::executables::{host, program};

use super::{Transcript, pinning_terraform, publish, start};
use crate::requiring;

/// Every command that chooses a version.
const CHOOSERS: &str = "
    iacup status
    iacup which terraform
    terraform version
    iacup install
    iacup install terraform
    iacup lock --platform <host>; cat iacup.lock
    iacup outdated
    iacup mirror ../out; cat ../out/_iacup/versions/terraform.json
    iacup export --platform <host> --output ../out.tar --with-iacup ../iacup --json
";

/// The commands that matter once something is installed.
const MORE_CHOOSERS: &str = "
    iacup status --json
    iacup exec terraform -- version
    iacup install --force
    iacup pin terraform
    iacup prune --dry-run
";

/// Runs the choosers, after `variables`, in five states. `older` is a release that the pin admits, and not the newest.
fn in_every_state(name: &str, variables: &str, older: &str, arrange: impl FnOnce(&mut Transcript)) {
    let mut it = start(&[("terraform", "1.4.6 1.5.5 1.5.6 1.5.7 1.9.8 1.10.0-rc1")]);
    let with = |more: &str, lines: &str| {
        let prefixed = |line: &str| format!("{}\n", [more, variables, line.trim()].join(" "));
        lines
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(prefixed)
            .collect::<String>()
            .replace("  ", " ")
    };
    it.iacup("mirror ../mirror terraform@1.4.6 terraform@1.5.6")
        .ok();
    arrange(&mut it);
    it.note("Nothing is installed.");
    it.each_alone(&with("", CHOOSERS));

    it.note(&format!("{older} is installed, and 1.4.6."));
    it.iacup(&format!("install terraform@{older} terraform@1.4.6"))
        .ok();
    it.each_alone(&with("", &[CHOOSERS, MORE_CHOOSERS].concat()));

    it.note("The same, offline and with no cached list.");
    it.each_alone(&with("IACUP_OFFLINE=1", CHOOSERS));

    it.note("The same, with a mirror that holds 1.4.6 and 1.5.6.");
    it.each_alone(&with("IACUP_MIRROR=<root>/mirror", CHOOSERS));

    it.note("The newest that is allowed is locked, and then 1.5.8 and 1.9.9 are published.");
    it.script(&with("", "iacup lock --upgrade --platform <host>"));
    ["1.5.8", "1.9.9"]
        .iter()
        .for_each(|version| drop(publish(&it, "terraform", version)));
    it.iacup("list terraform --remote --refresh").ok();
    it.each_alone(&with(
        "",
        &[
            CHOOSERS,
            "iacup install --locked\niacup lock --upgrade\niacup pin terraform",
        ]
        .concat(),
    ));
    it.check(&format!("choosing-{name}"));
}

fn pinned(name: &str, request: &str, constraint: Option<&str>) {
    in_every_state(name, "", "1.5.5", |it| {
        it.file("iacup.toml", &pinning_terraform(request));
        constraint
            .into_iter()
            .for_each(|constraint| it.file("main.tf", &requiring(constraint)));
    });
}

#[test]
fn exact_pin() {
    pinned("exact", "1.5.7", None);
}

#[test]
fn prefix_pin() {
    pinned("prefix", "1.5", None);
}

#[test]
fn constraint_pin_with_a_modules_constraint() {
    pinned("constraint", "~> 1.5", Some("< 1.9.0, != 1.5.7"));
}

#[test]
fn latest_pin() {
    pinned("latest", "latest", None);
}

#[test]
fn min_required_pin() {
    in_every_state("min-required", "", "1.5.7", |it| {
        it.file(".terraform-version", "min-required\n");
        it.file("main.tf", &requiring(">= 1.5.0"));
    });
}

#[test]
fn system_pin() {
    in_every_state("system", "", "1.5.5", |it| {
        it.write_program(
            "../path/terraform",
            program(&host(), "the terraform on PATH"),
        );
        it.file("iacup.toml", &pinning_terraform("system"));
    });
}

#[test]
fn default_only() {
    in_every_state("default", "", "1.5.5", |it| {
        it.config("[defaults]\nterraform = \"1.5\"");
        it.file("main.tf", "");
    });
}

#[test]
fn default_with_a_modules_constraint() {
    in_every_state("default-and-module", "", "1.5.5", |it| {
        it.config("[defaults]\nterraform = \"1.5.6\"");
        it.file("main.tf", &requiring(">= 1.5.0"));
    });
}

#[test]
fn variable_over_a_pin() {
    in_every_state("variable", "IACUP_TERRAFORM_VERSION=1.5", "1.5.5", |it| {
        it.file("iacup.toml", &pinning_terraform("1.9"));
    });
}

#[test]
fn module_with_an_upper_bound() {
    in_every_state("module-bounded", "", "1.5.5", |it| {
        it.file("main.tf", &requiring("~> 1.5.0"))
    });
}

#[test]
fn module_without_an_upper_bound() {
    in_every_state("module-unbounded", "", "1.5.5", |it| {
        it.file("main.tf", &requiring(">= 1.5.0"))
    });
}

#[test]
fn allow_over_a_floating_pin() {
    in_every_state("allow", "", "1.5.5", |it| {
        it.config("[allow]\nterraform = \"<= 1.5.7\"");
        it.file("iacup.toml", &pinning_terraform("1"));
    });
}

#[test]
fn nothing_pinned() {
    let mut it = start(&[("terraform", "1.5.5 1.9.8")]);
    it.file("main.tf", "");
    it.each_alone(CHOOSERS);
    it.script("iacup install terraform@1.5.5");
    it.each_alone(&[CHOOSERS, MORE_CHOOSERS, "terraform fmt"].concat());
    it.note("A terraform is on PATH.");
    it.write_program(
        "../path/terraform",
        program(&host(), "the terraform on PATH"),
    );
    it.each_alone(&[CHOOSERS, MORE_CHOOSERS, "IACUP_LOCKED=1 terraform version"].concat());
    it.check("choosing-nothing-pinned");
}

#[test]
fn requests_on_the_command_line() {
    let mut it = start(&[("terraform", "1.4.6 1.5.5 1.5.7 1.9.8 1.10.0-rc1")]);
    it.file("main.tf", &requiring(">= 1.5.0"));
    it.script("iacup install terraform@1.5.5");
    for request in [
        "1.4.6",
        "1.5",
        "< 1.9",
        "latest",
        "latest-pre",
        "latest:^1.5",
        "min-required",
        "system",
        "7",
    ] {
        it.each_alone(&format!(
            "terraform '+{request}' version
            iacup exec 'terraform@{request}' version
            iacup which 'terraform@{request}' --install
            iacup install 'terraform@{request}'
            iacup install 'terraform@{request}' --offline
            iacup mirror ../out 'terraform@{request}'"
        ));
    }
    it.check("choosing-on-the-command-line");
}

#[test]
fn pins_that_nothing_satisfies() {
    let mut it = start(&[("terraform", "1.5.7 1.9.8")]);
    it.config("[allow]\nterraform = \"< 1.9\"");
    for (request, constraint) in [
        ("1.5.7", ">= 1.6"),
        ("1.5", ">= 1.6"),
        ("1.9.8", ">= 1"),
        ("1.9", ">= 1"),
        ("system", ">= 1"),
    ] {
        it.file("iacup.toml", &pinning_terraform(request));
        it.file("main.tf", &requiring(constraint));
        it.each_alone(&[CHOOSERS, "iacup doctor"].concat());
    }
    it.check("choosing-unsatisfied");
}

#[test]
fn precedence() {
    let mut it = start(&[("terraform", "1.0.1 1.0.2 1.0.3 1.0.4 1.0.5 1.0.6 1.0.7")]);
    it.config("[defaults]\nterraform = \"1.0.1\"");
    it.script("cd .git && terraform version");
    it.file(".terraform-version", "1.0.2\n");
    for (name, text) in [
        ("main.tf", requiring(">= 1.0.0")),
        (
            ".tool-versions",
            "helm 3.16.2\nterraform 1.0.3\n".to_owned(),
        ),
        ("mise.toml", pinning_terraform("1.0.4")),
        (".tfswitchrc", "1.0.5\n".to_owned()),
        (".terraform-version", "v1.0.6\n".to_owned()),
        ("iacup.toml", pinning_terraform("1.0.7")),
    ] {
        it.file(&format!("app/{name}"), &text);
        it.script("terraform -chdir=app version\niacup -C app status");
    }
    it.script(
        "cd app && TFENV_TERRAFORM_VERSION=1.0.2 iacup status [--json]
        cd app && TFENV_TERRAFORM_VERSION=1.0.2 IACUP_TERRAFORM_VERSION=1.0.3 terraform version
        cd app && IACUP_TERRAFORM_VERSION=1.0.3 terraform +1.0.4 version
        cd app && IACUP_TERRAFORM_VERSION=1.0.3 iacup doctor [--json]
        cd app && IACUP_TERRAFORM_VERSION=nonsense terraform version",
    );
    it.check("choosing-precedence");
}
