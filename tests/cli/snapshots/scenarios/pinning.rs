//! `pin` and `default`, and the files that they edit.

use super::{AWS, start};
use crate::requiring;

#[test]
fn pin() {
    let mut it = start(&[
        ("terraform", "1.5.7 1.9.8"),
        ("tofu", "1.9.1"),
        ("kustomize", "5.8.1"),
        (AWS, "3.74.0"),
    ]);
    it.script(
        "iacup pin tofu --offline [--json]
        iacup pin terraform@1.5.7 kustomize@5.8 [--json]
        iacup pin tofu hashicorp/aws@3.74 --json
        cat iacup.toml
        iacup lock --platform <host>
        iacup pin 'terraform@~> 1.5'
        iacup pin terraform@1.9 --json
        iacup pin terraform@9.9.9 [--json]
        IACUP_TERRAFORM_VERSION=1.5.7 iacup pin terraform@latest
        cat iacup.toml
        cat iacup.lock
        rm iacup.lock",
    );
    for (name, text) in [
        ("a/.terraform-version", "# Ours.\n1.0.0\n"),
        (
            "b/.tool-versions",
            "nodejs 22.0.0\nterraform 1.0.0 # Ours.\n",
        ),
        ("c/mise.toml", "[tools]\nterraform = \"1.0.0\" # Ours.\n"),
    ] {
        it.file(name, text);
        it.script(&format!(
            "iacup -C {0} pin terraform@1.5.7 tofu@1.9\ncat {name}\nfind {0}",
            &name[..1]
        ));
    }
    it.file("d/main.tf", &requiring(">= 1.9"));
    it.script("iacup -C d pin terraform@1.5.7\nfind d");
    it.check("pin");
}

#[test]
fn default() {
    let mut it = start(&[("terraform", "1.5.7 1.9.8"), ("tofu", "1.9.1")]);
    it.script(
        "iacup default [--json]
        iacup default terraform@1.5 [--json]
        iacup default tofu
        iacup default terraform@9.9.9
        iacup default terraform@1.9.8 --emulate
        iacup default [--json]
        iacup default terraform
        cat '../iacup home/config.toml'
        iacup status [--json]
        iacup list
        iacup pin terraform@1.5.7
        iacup default terraform@latest --native
        iacup default terraform --unset [--json]
        cat '../iacup home/config.toml'",
    );
    it.check("default");
}
