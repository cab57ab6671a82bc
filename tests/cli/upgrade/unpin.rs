use super::{is_locked, project};
use crate::requiring;

#[test]
fn a_line_goes_or_a_file_that_held_nothing_else() {
    let sandbox = project();
    let cases = [
        (".terraform-version", "# ours\n1.5.7\n", None),
        (".tool-versions", "terraform 1.5.7\n", None),
        (
            ".tool-versions",
            "jq 1.7\r\nterraform 1.5.7 # old\r\nyq 4\n",
            Some("jq 1.7\r\nyq 4\n"),
        ),
        ("iacup.toml", "[tools]\nterraform = \"1.5.7\"\n", None),
        (
            "iacup.toml",
            "exclude = []\n[tools]\n# why\nterraform = \"1.5.7\"\n",
            Some("exclude = []\n[tools]\n# why\n"),
        ),
        (
            "mise.toml",
            "[tools]\nterraform = [\n  \"1.5.7\",\n]\njq = \"1\"\n",
            Some("[tools]\njq = \"1\"\n"),
        ),
        (
            "mise.toml",
            "[tools.jq]\nversion = \"1\"\n[tools.terraform]\nversion = \"1.5.7\"\n",
            Some("[tools.jq]\nversion = \"1\"\n"),
        ),
    ];
    for (index, (name, text, _)) in cases.iter().enumerate() {
        sandbox.write(format!("{index}/{name}"), text);
    }
    sandbox.iacup("lock --recursive").ok();
    sandbox
        .iacup("unpin terraform")
        .exits(1)
        .says("--recursive");
    sandbox
        .iacup("unpin terraform --recursive")
        .ok()
        .says("unpinned terraform in 0/.terraform-version, and removed");
    for (index, (name, _, left)) in cases.iter().enumerate() {
        assert_eq!(
            std::fs::read_to_string(sandbox.path(format!("{index}/{name}")))
                .ok()
                .as_deref(),
            *left
        );
    }
    assert!(!sandbox.read("iacup.lock").contains("terraform"));
    is_locked(&sandbox);
}

#[test]
fn a_root_keeps_its_version_if_its_constraints_allow_it_and_others_keep_their_entry() {
    let sandbox = project();
    for dir in ["a", "b"] {
        sandbox.write(format!("{dir}/.terraform-version"), "1.5.5");
        sandbox.write(format!("{dir}/child/main.tf"), requiring("~> 1.5"));
    }
    sandbox.iacup("lock --recursive").ok();
    sandbox
        .run_in("a/child", "iacup unpin terraform")
        .exits(1)
        .says("a/.terraform-version:1");
    sandbox.run_in("a", "iacup unpin terraform@1.5.5").exits(2);
    sandbox.run_in("a", "iacup unpin terraform").ok();
    sandbox
        .run_in("a/child", "terraform")
        .prints("terraform 1.5.5");
    is_locked(&sandbox);
}

#[test]
fn a_providers_pin_goes_with_its_entry() {
    let sandbox = project();
    sandbox.write(
        "iacup.toml",
        "[tools]\nterraform = \"1.5.7\"\n[providers]\n\"hashicorp/aws\" = \"3.1.0\"\n",
    );
    sandbox.iacup("lock").ok();
    sandbox.iacup("unpin hashicorp/aws").ok();
    assert!(!(sandbox.read("iacup.toml") + &sandbox.read("iacup.lock")).contains("aws"));
    is_locked(&sandbox);
}
