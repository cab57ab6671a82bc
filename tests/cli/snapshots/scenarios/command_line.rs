//! Help, completions and mistakes on the command line.

use super::start;

#[test]
fn help() {
    let mut it = start(&[]);
    it.script("iacup\niacup --help\niacup --version\niacup help pin");
    let commands = "setup install pin default exec which status list lock uninstall mirror export outdated doctor \
                    verify prune completions self";
    for command in commands.split(' ').chain(["self update", "self uninstall"]) {
        it.script(&format!("iacup {command} --help"));
    }
    for shell in ["bash", "zsh", "fish", "powershell"] {
        it.script(&format!("iacup completions {shell} | head"));
    }
    it.check("help");
}

#[test]
fn usage_errors() {
    let mut it = start(&[]);
    it.script(
        "iacup instal
        iacup use 1.5.7
        iacup ls-remote
        iacup update
        iacup self upgrade
        iacup status --nonsense [--json]
        iacup status --quiet --verbose
        iacup -C absent status [--json]
        iacup install 1.5.7 [--json]
        iacup install terrafrom@1.5.7
        iacup install terraform@1.x
        iacup install terraform@
        iacup install a/b/c/d
        iacup install hashicorp/aws@1.x
        iacup install terraform --recursive
        iacup install terraform@1.5.7 --sha256 abc
        iacup install terraform@1.5.7 tofu@1.9.1 --sha256 0000000000000000000000000000000000000000000000000000000000000000
        iacup pin
        iacup pin terraform@1.5.7 terraform@1.9.8
        iacup pin terraform@1.5.7 --arch sparc
        iacup pin terraform@1.5.7 --native --emulate
        iacup pin hashicorp/aws@3.74.0 --emulate
        iacup default hashicorp/aws@3.74.0
        iacup default --unset
        iacup exec
        iacup exec hashicorp/aws
        iacup exec nonsense@1.0.0
        iacup which
        iacup list --remote
        iacup lock --check --dry-run
        iacup uninstall
        iacup uninstall terraform
        iacup mirror
        iacup mirror ../mirror --verify --prune
        iacup mirror ../mirror iacup@1.x
        iacup export terraform@1.5.7
        iacup export --platform <host> --output - --json
        iacup export --platform <host> --output ../out.tar --prefix ../up
        iacup completions csh
        iacup completions bash --json | head
        iacup self update nonsense
        IACUP_OFFLINE=perhaps iacup status
        terraform +1.x version
        iacup-shim",
    );
    it.check("usage-errors");
}

#[test]
fn files_that_cannot_be_read() {
    let mut it = start(&[("terraform", "1.5.7")]);
    it.file(".terraform-version", "1.5\n");
    it.script("iacup install");
    for (name, text) in [
        ("iacup.toml", "[tools]\nterraform = 1.5\n"),
        ("iacup.toml", "[tols]\n"),
        ("iacup.toml", "requires_iacup = \">= 99\"\n"),
        ("iacup.lock", "format = 99\n"),
        ("main.tf", "terraform {\n  required_version = \"soon\"\n}\n"),
        (".terraform.lock.hcl", "<<<<<<< HEAD\n"),
    ] {
        it.file(name, text);
        it.each_alone("terraform version\niacup status [--json]\niacup install\niacup lock\niacup outdated\niacup mirror ../out\niacup doctor\niacup prune --dry-run");
        it.script(&format!("rm {name}"));
    }
    it.config("ofline = true");
    it.script("terraform version\niacup status [--json]\niacup doctor [--json]");
    it.check("unreadable-files");
}
