//! Reading a policy, and what `doctor` says of it.

use super::{AWS, calling, needing, set_policy};
use crate::with_terraform;

#[test]
fn a_policy_that_cannot_be_read_stops_the_shim_and_every_command() {
    let mut sandbox = with_terraform(&["1.5.7"]);
    sandbox.write("app/.terraform-version", "1.5.7");
    sandbox.run_in("app", "terraform").ok();
    for (text, cause) in [
        ("[policy]\ndenny = []", ":2: unknown key `denny`"),
        (
            "[policy]\ndeny = \"terraform\"",
            ":2: `deny` must be a list",
        ),
        (
            "[policy]\ndeny = [\n  \"tofu\",\n  \"terrafrom@1\",\n]",
            ":4: unknown tool `terrafrom`",
        ),
        (
            "[policy]\ndeny = [\"terraform@latest\"]",
            ":2: `latest` is not a version",
        ),
        (
            "[policy]\ndeny = [\"module:git::https://me:s3cret@a.example/b\"]",
            ":2: this is neither a tool nor an address",
        ),
        (
            "[policy]\nallow_sources = [\"hashicorp\"]",
            ":2: `hashicorp` in `allow_sources` is not an address",
        ),
        (
            "[policy]\nrequire_signature = [\"module:a/b/c\"]",
            "nobody signs those",
        ),
        (
            "[policy]\nminimum_release_age = \"7\"",
            ":2: `7` is not a length of time",
        ),
        (
            "[policy]\nmirror_max_age = 30",
            ":2: `mirror_max_age` must be text",
        ),
        ("[polcy]", ":1: unknown key `polcy`"),
        ("[policy", ":1: invalid TOML"),
    ] {
        for file in [
            sandbox.path("iacup.toml"),
            sandbox.root.join("policy.toml"),
            sandbox.home.join("config.toml"),
        ] {
            sandbox.set("IACUP_POLICY", sandbox.write("../policy.toml", ""));
            sandbox.write(&file, text);
            sandbox
                .run_in("app", "terraform fmt")
                .exits(125)
                .says(cause)
                .never_mentions("s3cret");
            sandbox
                .run_in("app", "iacup install terraform@1.5.7")
                .exits(1)
                .says(cause);
            sandbox.write(&file, "");
        }
    }
    sandbox
        .run_in("app", "IACUP_POLICY=absent.toml terraform")
        .exits(125)
        .says("IACUP_POLICY names it");
    sandbox.write("../policy.toml", "deny = []");
    sandbox
        .run_in("app", "terraform")
        .exits(125)
        .says("put the line `[policy]` above it");
}

#[test]
fn a_policy_saved_on_windows_reads_like_a_clean_one() {
    let mut sandbox = with_terraform(&["1.9.8"]);
    set_policy(&mut sandbox, "");
    let text =
        "\u{feff}[policy]\r\ndeny = [\r\n  'tofu',\r\n  \"terraform@\\u003e= 1.6\",\r\n]\r\n";
    for bytes in [
        text.into(),
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)),
    ] {
        sandbox.write("../policy.toml", bytes);
        sandbox
            .run("terraform +1.9.8")
            .exits(125)
            .says("deny \"terraform@>= 1.6\"")
            .says("policy.toml:4");
    }
}

#[test]
fn a_folders_own_rules_hold_for_it_and_not_for_its_neighbours() {
    let sandbox = with_terraform(&["1.5.7", "1.9.8"]);
    sandbox.write("iacup.toml", "[tools]\nterraform = \"1\"\n");
    sandbox.write(
        "strict/iacup.toml",
        "[policy]\ndeny = [\"terraform@>= 1.6\"]\n",
    );
    for root in ["strict", "other"] {
        sandbox.write(format!("{root}/main.tf"), "");
    }
    sandbox.iacup("install --recursive").ok();
    sandbox
        .run_in("strict", "terraform")
        .prints("terraform 1.5.7");
    sandbox
        .run_in("other", "terraform")
        .prints("terraform 1.9.8");
    // They share one entry of the lock, which must suit both.
    sandbox.iacup("lock --recursive").ok();
    sandbox
        .run_in("other", "terraform")
        .prints("terraform 1.5.7");
}

#[test]
fn doctor_lists_the_rules_and_every_breach() {
    let mut sandbox = with_terraform(&["1.5.7", "1.9.8"]);
    sandbox.vendor.publish_provider(AWS, "3.1.0");
    sandbox.vendor.publish("tofu", "1.9.1");
    sandbox.write("a/.terraform-version", "1.9.8");
    sandbox.write("b/.terraform-version", "1.5.7");
    sandbox.write("b/main.tf", needing(AWS, "~> 3.0"));
    sandbox.iacup("lock --recursive").ok();
    sandbox.iacup("install tofu@1.9.1").ok();
    sandbox.write("b/call.tf", calling("github.com/other/net", ""));
    sandbox.write(
        "iacup.toml",
        "[policy]\nallow_sources = [\"hashicorp/*\"]\n",
    );
    set_policy(
        &mut sandbox,
        "deny = [\"terraform@>= 1.6\", \"hashicorp/aws@< 4\", \"tofu\", \"template\"]",
    );

    sandbox
        .iacup("doctor --recursive")
        .exits(1)
        .shows("allow_sources  hashicorp/*")
        .shows("policy.toml:2");
    let report = sandbox.iacup("doctor --recursive --json").exits(1).json();
    assert_eq!(report["policy"].as_array().unwrap().len(), 5);
    let of_policy = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["check"] == "policy");
    let found = Vec::from_iter(
        of_policy.map(|it| format!("{}: {}", it["severity"], it["message"]).replace('"', "")),
    );
    let expected = [
        "problem: terraform 1.9.8 is not allowed here; pinned by a",
        "problem: registry.terraform.io/hashicorp/aws 3.1.0 is not allowed here; pinned by b",
        "problem: module:github.com/other/net HEAD is not allowed here; used at b",
        "warning: tofu 1.9.1 is not allowed here; it is installed",
        "warning: deny \\template",
    ];
    assert!(
        found.len() == 5
            && found
                .iter()
                .zip(expected)
                .all(|(it, start)| it.starts_with(start)),
        "{found:#?}"
    );
}
