//! What a user's definition can say, as the companions' do.

use iacup_testkit::executables::{self, host};
use iacup_testkit::sha256;

use super::{configure, with_companions};

const POLICY: &str = r#"[tool.policy]
aliases = ["checker", "aqua:acme/rules"]
withdrawn = { versions = "1.1.0", reason = "it deletes files" }

[[tool.policy.release]]
url = "https://tools.example.com/{version}/policy_{os}_{arch}_static"
checksums = "policy_{os}_{arch}_static.sha256"
platform.darwin_386 = {}
platform.windows = { url = "policy_{arch}.exe", checksums = "policy_{arch}.exe.sha256" }
platform.windows_386.url = "policy32.exe"
"#;

fn definition() -> String {
    POLICY.replace("platform.darwin_386 = {}\n", "")
}

#[test]
fn a_platform_may_have_names_of_its_own() {
    let sandbox = with_companions(&[]);
    configure(&sandbox, &definition());
    for (platform, build, list) in [
        (
            "linux_arm64",
            "policy_linux_arm64_static",
            "policy_linux_arm64_static.sha256",
        ),
        (
            "windows_amd64",
            "policy_amd64.exe",
            "policy_amd64.exe.sha256",
        ),
        ("windows_386", "policy32.exe", "policy_386.exe.sha256"),
    ] {
        let program = executables::program(platform, "policy");
        sandbox.vendor.put(
            &format!("tools.example.com/1.0.0/{list}"),
            format!("{}  {build}\n", sha256(&program)),
        );
        sandbox
            .vendor
            .put(&format!("tools.example.com/1.0.0/{build}"), program);
        sandbox
            .iacup(&format!("install policy@1.0.0 --platform {platform}"))
            .ok();
    }
    sandbox
        .iacup("install policy@1.0.0 --platform darwin_arm64")
        .exits(1)
        .says("no build for darwin_arm64");
    sandbox
        .iacup("install policy@1.1.0")
        .exits(1)
        .says("policy 1.1.0 is withdrawn: it deletes files");
}

#[test]
fn aliases_are_read_and_edited_in_other_managers_files() {
    let sandbox = with_companions(&[]);
    configure(&sandbox, &definition().replace("platform.windows", "# "));
    let (program, target) = (
        executables::program(&host(), "policy"),
        format!("tools.example.com/1.0.0/policy_{}_static", host()),
    );
    sandbox
        .vendor
        .put(&format!("{target}.sha256"), sha256(&program));
    sandbox.vendor.put(&target, program);
    for (dir, name, text) in [
        ("a", ".tool-versions", "checker 0.9.0\n"),
        (
            "b",
            "mise.toml",
            "[tools]\n\"aqua:acme/rules\" = \"0.9.0\"\n",
        ),
        ("c", "mise.toml", "[tools]\nchecker = \"0.9.0\"\n"),
    ] {
        let file = sandbox.write(format!("{dir}/{name}"), text);
        sandbox.run_in(dir, "iacup pin policy@1.0.0").ok();
        assert_eq!(sandbox.read(file), text.replace("0.9.0", "1.0.0"));
        sandbox.run_in(dir, "policy").prints("policy");
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let sandbox = with_companions(&[]);
    configure(&sandbox, POLICY);
    sandbox
        .iacup("list")
        .exits(1)
        .says("config.toml:8: ")
        .says("darwin_386");
    let (signer, signed) = (
        "sigstore = { issuer = \"a\", identity = \"b\" }\naliases =",
        "signature = \"s\"\nchecksums = \"policy_{os}",
    );
    for (edits, line, message) in [
        (
            &[("\"checker\"", "\"two words\"")][..],
            2,
            "cannot be a tool's name",
        ),
        (&[("\"checker\"", "7")], 2, "text"),
        (
            &[(", reason = \"it deletes files\"", "")],
            3,
            "`reason` is missing",
        ),
        (&[("386.url", "386.names")], 9, "names"),
        (&[("aliases =", signer)], 1, "no `signature`"),
        (&[("aliases =", signer), ("\"b\"", "\"{os}\"")], 2, "{os}"),
        (
            &[("aliases =", signer), ("issuer = \"a\",", "")],
            2,
            "`issuer` is missing",
        ),
        (
            &[
                ("checksums = \"policy_{os}", signed),
                ("signature =", "signs = \"build\"\nsignature ="),
            ],
            1,
            "no `sigstore`",
        ),
        (
            &[
                ("checksums = \"policy_{os}", signed),
                ("signature =", "signs = \"zip\"\nsignature ="),
            ],
            7,
            "zip",
        ),
        (
            &[
                ("checksums = \"policy_{os}", signed),
                ("signature =", "certificate ="),
            ],
            5,
            "no `signature`",
        ),
    ] {
        configure(
            &sandbox,
            &edits.iter().fold(definition(), |text, (right, wrong)| {
                text.replace(right, wrong)
            }),
        );
        sandbox
            .iacup("list")
            .exits(1)
            .says(&format!("config.toml:{line}: "))
            .says(message);
    }
}
