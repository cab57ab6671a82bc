//! Each rule, for each command, from each place that a policy can stand, while every other place tries to loosen it.

use std::path::PathBuf;

use iacup_testkit::executables::host;
use iacup_testkit::{Run, Sandbox};

use super::{AWS, LABEL, THING, calling, needing, publish_label};
use crate::with_terraform;

/// It has no `mirror_max_age`, since even the longest refuses a mirror that is not signed.
const LOOSE: &str = "[policy]\ndeny = []\nallow_sources = [\"*\"]\nrequire_signature = []\nminimum_release_age = \"0d\"
minimum_release_age_exclude = [\"*\"]\n[allow]\nterraform = \">= 0.1\"\n";

#[derive(Clone, Copy, PartialEq, Debug)]
enum Place {
    Machine,
    Variable,
    ReadOnlyHome,
    WritableHome,
    ProjectAbove,
    Project,
}

const WITHOUT_MACHINE: [Place; 5] = [
    Place::Variable,
    Place::ReadOnlyHome,
    Place::WritableHome,
    Place::ProjectAbove,
    Place::Project,
];

#[derive(Clone, Copy)]
enum Uses {
    /// A tool, and its request.
    Tool(&'static str, &'static str),
    Provider(&'static str),
    Module,
    /// The same module, as a terragrunt unit's `source`.
    Unit,
    Base,
    Ruleset,
}

/// The rule is on the second line of its file.
struct Case {
    rule: &'static str,
    uses: Uses,
    /// Commands with one of these words have nothing to refuse.
    except: &'static [&'static str],
    /// It also refuses what is already installed and locked.
    holds_afterwards: bool,
}

const fn always(rule: &'static str, uses: Uses) -> Case {
    Case {
        rule,
        uses,
        except: &[],
        holds_afterwards: true,
    }
}

const fn when_fetching(rule: &'static str, uses: Uses, except: &'static [&'static str]) -> Case {
    Case {
        rule,
        uses,
        except,
        holds_afterwards: false,
    }
}

const AGE: &str = "[policy]\nminimum_release_age = \"7d\"";
const MIRROR_AGE: &str = "[policy]\nmirror_max_age = \"30d\"";
const SOURCES: &str = "[policy]\nallow_sources = [\"hashicorp/*\"]";

const CASES: [Case; 19] = [
    always(
        "[policy]\ndeny = [\"terraform@>= 1.6\"]",
        Uses::Tool("terraform", "1.9.8"),
    ),
    always(
        "[allow]\nterraform = \"<= 1.5.7\"",
        Uses::Tool("terraform", "1.9"),
    ),
    always(
        "[policy]\nrequire_signature = [\"kustomize\"]",
        Uses::Tool("kustomize", "5.8.1"),
    ),
    when_fetching(AGE, Uses::Tool("terraform", "1.9"), &[]),
    when_fetching(
        MIRROR_AGE,
        Uses::Tool("terraform", "1.9.8"),
        &["pin", "default"],
    ),
    always(
        "[policy]\ndeny = [\"hashicorp/aws@3\"]",
        Uses::Provider(AWS),
    ),
    always(SOURCES, Uses::Provider(THING)),
    // `init` has checked the signature, and `plan` does not do so again.
    Case {
        except: &["plan"],
        ..always(
            "[policy]\nrequire_signature = [\"acme/*\"]",
            Uses::Provider(THING),
        )
    },
    when_fetching(AGE, Uses::Provider(AWS), &[]),
    when_fetching(MIRROR_AGE, Uses::Provider(AWS), &["pin"]),
    always(
        "[policy]\ndeny = [\"module:acme/label/null\"]",
        Uses::Module,
    ),
    always(SOURCES, Uses::Module),
    // Without a full lock the real tool fetches it, which `cargo xtask e2e policy` tries.
    when_fetching(AGE, Uses::Module, &["init", "get"]),
    when_fetching(MIRROR_AGE, Uses::Module, &["init", "get"]),
    always(
        "[policy]\ndeny = [\"module:acme/label/null@1.0.0\"]",
        Uses::Unit,
    ),
    always(SOURCES, Uses::Base),
    always(
        "[policy]\ndeny = [\"github.com/acme/tflint-ruleset-cloud@1\"]",
        Uses::Ruleset,
    ),
    always(SOURCES, Uses::Ruleset),
    always(
        "[policy]\nrequire_signature = [\"github.com/acme/*\"]",
        Uses::Ruleset,
    ),
];

fn file_of(sandbox: &Sandbox, place: Place) -> PathBuf {
    match place {
        Place::Machine => sandbox.root.join("etc/iacup/policy.toml"),
        Place::Variable => sandbox.root.join("policy.toml"),
        Place::ReadOnlyHome => sandbox.home.join("config.toml"),
        Place::WritableHome => sandbox.root.join("upper/config.toml"),
        Place::ProjectAbove => sandbox.root.join("iacup.toml"),
        Place::Project => sandbox.path("iacup.toml"),
    }
}

/// Writes `rule` in one place, and the loosest policy in all the others.
fn put(sandbox: &Sandbox, strict: Place, rule: &str) {
    for place in WITHOUT_MACHINE.into_iter().chain([Place::Machine]) {
        let text = if place == strict { rule } else { LOOSE };
        match place {
            Place::ReadOnlyHome => sandbox.configure(text),
            Place::Project => {
                drop(sandbox.write("iacup.toml", format!("{text}\n{}", sandbox.read("../pins"))))
            }
            _ => drop(sandbox.write(file_of(sandbox, place), text)),
        }
    }
}

/// A project that uses something, the commands that would fetch it, and those that would use it once it is locked.
fn project(case: &Case) -> (Sandbox, Vec<String>, Vec<String>) {
    let mut sandbox = with_terraform(&["1.9.8"]);
    let (platform, mut pins) = (host(), "terraform = \"1.9.8\"".to_owned());
    let others = format!("--platform {platform}");
    let (lock, mirror) = (
        format!("iacup lock --full {others}"),
        format!("iacup mirror ../mirror {others}"),
    );
    let export = format!("iacup export --output ../out.tar {others}");
    let (fetching, using) = match case.uses {
        Uses::Tool(tool, request) => {
            sandbox.vendor.publish("kustomize", "5.8.1");
            pins = format!("{tool} = \"{request}\"");
            let named = ["exec", "install", "which --install", "pin", "default"];
            let named = named
                .map(|command| format!("iacup {command} {tool}@{request}"))
                .join(";");
            let all = format!(
                "{tool};{tool} +{request};{named};iacup install;{lock};{lock} --upgrade;{mirror};{export}"
            );
            (all.clone(), all)
        }
        Uses::Provider(address) => {
            sandbox
                .vendor
                .publish_provider_for(address, "3.1.0", &[&platform], None);
            sandbox.write("main.tf", needing(address, "~> 3.0"));
            let named = format!("iacup install {address}@3;iacup pin {address}@3");
            let all = format!(
                "terraform init;terraform init -upgrade;{lock};{lock} --upgrade;{mirror};{export};{named}"
            );
            (
                all.clone(),
                format!("{all};iacup install;iacup lock --check;terraform plan"),
            )
        }
        Uses::Module => {
            publish_label(&sandbox, "1.0.0", 0);
            sandbox.write("main.tf", calling(LABEL, ""));
            let named = ["iacup install", &mirror, &export]
                .map(|command| format!("{command} module:{LABEL}"))
                .join(";");
            let all = format!("terraform init;terraform get;{named};{lock};{lock} --upgrade");
            (
                all.clone(),
                format!("{all};iacup install;iacup lock --check;{mirror};{export}"),
            )
        }
        Uses::Unit => {
            publish_label(&sandbox, "1.0.0", 0);
            sandbox.vendor.publish("terragrunt", "1.0.6");
            pins += "\nterragrunt = \"1.0.6\"";
            sandbox.write(
                "terragrunt.hcl",
                "terraform {\n  source = \"tfr:///acme/label/null?version=1.0.0\"\n}\n",
            );
            (
                format!("terragrunt plan;{lock}"),
                format!("terragrunt plan;{lock};iacup install;{mirror};{export}"),
            )
        }
        Uses::Base => {
            sandbox.add_git();
            sandbox.vendor.publish("kustomize", "5.8.1");
            sandbox
                .vendor
                .repository("github.com/acme/base")
                .release("v1", &[("kustomization.yaml", "{}")]);
            pins = "kustomize = \"5.8.1\"".to_owned();
            sandbox.write(
                "kustomization.yaml",
                "resources:\n- github.com/acme/base?ref=v1\n",
            );
            (
                format!("kustomize build;{lock}"),
                format!("kustomize build;{lock};iacup install;{mirror};{export}"),
            )
        }
        Uses::Ruleset => {
            // This release is from before tflint's signatures, so the home need trust no Sigstore.
            sandbox.vendor.publish_companion("tflint", "0.42.0", None);
            sandbox.vendor.publish_ruleset(
                "github.com/acme/tflint-ruleset-cloud",
                "cloud",
                "1.0.0",
                None,
            );
            pins = "tflint = \"0.42.0\"".to_owned();
            let source = "source = \"github.com/acme/tflint-ruleset-cloud\"";
            sandbox.write(
                ".tflint.hcl",
                format!("plugin \"cloud\" {{\n  {source}\n  version = \"1.0.0\"\n}}\n"),
            );
            let all = format!("iacup install;iacup exec tflint -- --init;{lock};{mirror};{export}");
            (all.clone(), all)
        }
    };
    sandbox.write("../pins", format!("[tools]\n{pins}\n"));
    sandbox.write(
        "../iacup-for-image",
        iacup_testkit::executables::header(&platform),
    );
    put(&sandbox, Place::Project, LOOSE);
    if !matches!(case.uses, Uses::Tool(..)) {
        sandbox
            .iacup(&format!("install {}", pins.split(' ').next().unwrap()))
            .ok();
    }
    sandbox.set("IACUP_POLICY", file_of(&sandbox, Place::Variable));
    sandbox.set("IACUP_WRITABLE_HOME", sandbox.root.join("upper"));
    sandbox.set("IACUP_PROVIDER_STORE", "false");
    if case.rule == MIRROR_AGE {
        sandbox.set("IACUP_MIRROR", sandbox.vendor.mirror_url());
        sandbox.set("IACUP_PROVIDER_STORE", "true");
    }
    let lines = |all: String| {
        let lines = all
            .split(';')
            .filter(|line| line.split(' ').all(|word| !case.except.contains(&word)));
        lines
            .map(|line| {
                line.replace(
                    "iacup export",
                    "iacup export --with-iacup ../iacup-for-image",
                )
            })
            .collect()
    };
    let (fetching, using) = (lines(fetching), lines(using));
    (sandbox, fetching, using)
}

/// For the machine's file, the command runs where the sandbox's `etc` is `/etc`, which no other process sees.
fn run(sandbox: &Sandbox, place: Place, line: &str) -> Run {
    let mut plain = sandbox.line("", line);
    if place != Place::Machine {
        return Run::of(&mut plain);
    }
    let mut private = sandbox.command("/usr/bin/unshare");
    private.args([
        "--map-root-user",
        "--mount",
        "/bin/sh",
        "-c",
        "/bin/mount --bind \"$0\" /etc && exec \"$@\"",
    ]);
    Run::of(
        private
            .arg(sandbox.root.join("etc"))
            .arg(plain.get_program())
            .args(plain.get_args()),
    )
}

fn assert_refused(sandbox: &Sandbox, case: &Case, places: &[Place], lines: &[String]) {
    for &place in places {
        put(sandbox, place, case.rule);
        let named = match place {
            Place::Machine => " /etc/iacup/policy.toml:2".to_owned(),
            Place::Project => " iacup.toml:2".to_owned(),
            _ => format!(" {}:2", file_of(sandbox, place).display()),
        };
        for line in lines {
            println!("{place:?}, {:?}: {line}", case.rule);
            let runs_a_tool = !line.starts_with("iacup") || line.starts_with("iacup exec");
            let refused = run(sandbox, place, line)
                .exits(if runs_a_tool { 125 } else { 1 })
                .says(&named);
            assert!(
                !runs_a_tool || refused.stdout.is_empty(),
                "it ran: {}",
                refused.stdout
            );
        }
    }
}

fn try_case(case: &Case, places: &[Place]) {
    let (sandbox, fetching, using) = project(case);
    let before = sandbox.installed();
    assert_refused(&sandbox, case, places, &fetching);
    let is_engine = |package: &&String| package.starts_with("terragrunt ");
    assert_eq!(
        Vec::from_iter(sandbox.installed().iter().filter(|it| !is_engine(it))),
        Vec::from_iter(&before)
    );
    assert!(!sandbox.path(".terraform.lock.hcl").exists() && !sandbox.path("../out.tar").exists());

    // Without the rule each of those commands works, and so everything gets installed and locked.
    for line in &fetching {
        put(&sandbox, Place::Project, LOOSE);
        sandbox.run(line).ok();
    }
    if case.holds_afterwards {
        put(&sandbox, Place::Project, LOOSE);
        sandbox
            .iacup(&format!("lock --full --platform {}", host()))
            .ok();
        assert_refused(&sandbox, case, places, &using);
    }
}

/// `upgrade` has something to refuse only where an older version is in use.
fn try_upgrades(places: &[Place]) {
    for case in CASES.iter().filter(|case| case.rule != MIRROR_AGE) {
        let (sandbox, ..) = project(case);
        let (name, old, new) = match case.uses {
            Uses::Tool("terraform", _) => ("terraform".to_owned(), "1.5.7", "1.9"),
            Uses::Tool(tool, _) => (tool.to_owned(), "5.4.0", "5.8"),
            Uses::Provider(address) => (address.to_owned(), "2.0.0", "3"),
            Uses::Module => (format!("module:{LABEL}"), "0.9.0", "1"),
            _ => continue,
        };
        match case.uses {
            Uses::Tool(tool, _) => {
                sandbox
                    .vendor
                    .sign_days_ago(&sandbox.vendor.publish(tool, old), 30);
                sandbox.write("../pins", format!("[tools]\n{tool} = \"{old}\"\n"));
            }
            Uses::Provider(address) => {
                sandbox
                    .vendor
                    .publish_provider_for(address, old, &[&host()], None);
                sandbox.write("main.tf", needing(address, old));
            }
            _ => {
                publish_label(&sandbox, old, 30);
                sandbox.write("main.tf", calling(LABEL, &format!("version = \"{old}\"")));
            }
        }
        put(&sandbox, Place::Project, LOOSE);
        sandbox
            .iacup(&format!("lock --full --platform {}", host()))
            .ok();
        let (before, line) = (
            sandbox.read("iacup.lock"),
            format!("iacup upgrade --constraints {name}@{new}"),
        );
        assert_refused(&sandbox, case, places, std::slice::from_ref(&line));
        assert_eq!(sandbox.read("iacup.lock"), before);
        put(&sandbox, Place::Project, LOOSE);
        sandbox.run(&line).ok().shows(&format!("`{old}`"));
    }
}

fn try_all(places: &[Place]) {
    std::thread::scope(|scope| {
        for cases in CASES.chunks(CASES.len().div_ceil(2)) {
            scope.spawn(|| cases.iter().for_each(|case| try_case(case, places)));
        }
        scope.spawn(|| try_upgrades(places));
    });
}

#[test]
fn each_rule_holds_for_each_command_from_each_file() {
    try_all(&WITHOUT_MACHINE);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "it needs `unshare` and the right to make namespaces; .ci/run runs it"]
fn nothing_loosens_the_machines_file() {
    try_all(&[Place::Machine]);

    let (mut sandbox, ..) = project(&CASES[0]);
    put(&sandbox, Place::Machine, CASES[0].rule);
    let file = file_of(&sandbox, Place::Machine);
    for (name, value) in [
        ("IACUP_POLICY", ""),
        ("IACUP_TERRAFORM_VERSION", "1.9.8"),
        ("IACUP_HOME", "../other"),
    ] {
        sandbox.set(name, value);
        run(&sandbox, Place::Machine, "terraform")
            .exits(125)
            .says("/etc/iacup/policy.toml:2");
    }
    std::fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink("nowhere", &file).unwrap();
    run(&sandbox, Place::Machine, "terraform")
        .exits(125)
        .says("cannot read /etc/iacup/policy.toml");
}
