use iacup_testkit::Sandbox;
use serde_json::Value;

use crate::{bare, with_terraform};

/// The row of `status` for the one tool that applies in `dir`.
#[track_caller]
fn row(sandbox: &Sandbox, dir: &str, variables: &str) -> Value {
    sandbox
        .run_in(dir, &format!("{variables} iacup status --json"))
        .ok()
        .json()["directories"][0]["tools"][0]
        .clone()
}

#[test]
fn files_in_one_directory_apply_in_order() {
    let sandbox = bare();
    let files = [
        ("iacup.toml", "[tools]\nterraform = \"V\""),
        (".terraform-version", "V"),
        (".tfswitchrc", "V"),
        ("mise.ci.toml", "[tools]\nterraform = \"V\""),
        (
            ".mise.local.toml",
            "[tools]\nterraform = [\"V\", \"0.0.1\"]",
        ),
        (
            "mise.toml",
            "[tools]\n\"aqua:hashicorp/terraform\" = { version = \"V\" }",
        ),
        (".mise/conf.d/b.toml", "[tools.terraform]\nversion = \"V\""),
        (".mise/conf.d/a.toml", "tools.terraform = \"V\""),
        (
            ".config/mise/config.toml",
            "[tools]\nterraform = {\n  version = \"V\",\n}",
        ),
        (".tool-versions", "nodejs ref:{{odd}}\nterraform V 0.0.1"),
    ];
    for (index, (name, text)) in files.iter().enumerate() {
        sandbox.write(name, text.replace('V', &format!("1.0.{index}")));
    }
    sandbox
        .iacup("status")
        .ok()
        .shows("terraform 1.0.1, pinned by .terraform-version:1, is hidden");
    for (index, (name, _)) in files.iter().enumerate() {
        assert_eq!(
            row(&sandbox, "", "MISE_ENV=ci")["version"],
            format!("1.0.{index}"),
            "{name}"
        );
        std::fs::remove_file(sandbox.path(name)).unwrap();
    }
}

#[test]
fn the_command_line_then_variables_then_the_nearest_pin_then_the_default() {
    let sandbox = with_terraform(&["1.0.1", "1.0.2", "1.0.3", "1.0.4", "1.0.5", "1.0.6"]);
    sandbox.iacup("default terraform@1.0.6").ok();
    sandbox.write("a/iacup.toml", "[tools]\nterraform = \"1.0.5\"\n");
    sandbox.write("a/b/.tool-versions", "terraform 1.0.4\n");
    sandbox.write("a/b/c/.tool-versions", "kustomize 5.8.1\n");
    let both = "IACUP_TERRAFORM_VERSION=1.0.2 TFENV_TERRAFORM_VERSION=1.0.3";
    sandbox
        .run_in("a/b/c", &format!("{both} terraform +1.0.1"))
        .prints("terraform 1.0.1");
    sandbox
        .run_in("a/b/c", &format!("{both} terraform"))
        .prints("terraform 1.0.2");
    sandbox
        .run_in(
            "a/b/c",
            "IACUP_TERRAFORM_VERSION= TFENV_TERRAFORM_VERSION=1.0.3 terraform",
        )
        .prints("terraform 1.0.3");
    sandbox
        .run_in("a/b/c", "terraform")
        .prints("terraform 1.0.4");
    sandbox
        .run_in("a/b/c", "terraform -chdir=../.. plan")
        .prints("terraform 1.0.5");
    sandbox
        .run("terraform plan -chdir=a")
        .prints("terraform 1.0.6");
}

#[test]
fn a_directory_of_thousands_of_entries_still_gives_its_pin() {
    let sandbox = bare();
    (0..1500).for_each(|index| drop(sandbox.write(format!("file-{index}"), "")));
    sandbox.write("mise.toml", "[tools]\nopentofu = \"1.9.1\"\n");
    assert_eq!(row(&sandbox, "", "")["name"], "tofu");
}

/// The ways in which editors and shells save a file.
fn as_saved(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let crlf = text.replace('\n', "\r\n");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    vec![
        ("clean", text.into()),
        ("CRLF", crlf.clone().into()),
        ("CR", text.replace('\n', "\r").into()),
        ("BOM", format!("\u{feff}{crlf}").into()),
        (
            "UTF-16 LE",
            utf16(&format!("\u{feff}{crlf}"), u16::to_le_bytes),
        ),
        (
            "UTF-16 BE",
            utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        ),
        (
            "comments",
            format!("# 0.0.1\n{}", text.replace('\n', " # 0.0.2\n")).into(),
        ),
        (
            "a Latin-1 comment",
            [b"# d\xe9j\xe0\n", text.as_bytes()].concat(),
        ),
        (
            "blank lines",
            format!("\n \n{}", text.replace('\n', "\n\n")).into(),
        ),
        (
            "tabs",
            format!("\t{}", text.replace(' ', "\t").replace('\n', "\t\n")).into(),
        ),
        ("a leading v", text.replace("1.5.7", "v1.5.7").into()),
        ("no final newline", text.trim_end().into()),
    ]
}

#[test]
fn every_pin_file_reads_alike_however_it_was_saved() {
    let sandbox = bare();
    let files = [
        (
            "terraform",
            "iacup.toml",
            "[tools]\nterraform = \"1.5.7\"\n",
        ),
        (
            "terraform",
            "iacup.toml",
            "[tools]\nterraform = { version = \"1.5.7\", emulate = true }\n",
        ),
        ("terraform", ".terraform-version", "1.5.7\n"),
        ("tofu", ".opentofu-version", "1.5.7\n"),
        ("terragrunt", ".terragrunt-version", "1.5.7\n"),
        ("kustomize", ".kustomize-version", "1.5.7\n"),
        ("terraform", ".tfswitchrc", "1.5.7\n"),
        ("terragrunt", ".tgswitchrc", "1.5.7\n"),
        ("tofu", ".tool-versions", "python 3.11.7\nopentofu 1.5.7\n"),
        ("kustomize", "mise.toml", "[tools]\nkustomize = \"1.5.7\"\n"),
        (
            "terraform",
            "main.tf",
            "terraform {\n  required_version = \"1.5.7\"\n}\n",
        ),
        (
            "terragrunt",
            "terragrunt.hcl",
            "terragrunt_version_constraint = \"= 1.5.7\"\n",
        ),
    ];
    let mut expected = Vec::new();
    for (index, (tool, name, text)) in files.iter().enumerate() {
        for (form, bytes) in as_saved(text) {
            expected.push((
                sandbox
                    .write(format!("{index} {form}/{name}"), bytes)
                    .parent()
                    .unwrap()
                    .to_owned(),
                *tool,
            ));
        }
    }
    let report = sandbox.iacup("status --recursive --json").ok().json();
    for (dir, tool) in expected {
        let found = report["directories"]
            .as_array()
            .unwrap()
            .iter()
            .find(|found| found["directory"] == dir.to_str().unwrap())
            .unwrap();
        assert_eq!(
            (&found["tools"][0]["name"], &found["tools"][0]["version"]),
            (&tool.into(), &"1.5.7".into()),
            "{}",
            dir.display()
        );
    }
}

#[test]
fn a_pin_that_cannot_be_read_is_an_error_with_file_and_line() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.write(".terraform-version", "1.5.7");
    let huge = "#".repeat((1 << 20) + 1);
    let cases = [
        (".terraform-version", "", ":1: the file holds no version"),
        (
            ".terraform-version",
            "1.5.7\n\n1.9.8\n",
            ":3: a second value",
        ),
        (
            ".terraform-version",
            "1.5.7 1.9.8",
            ":1: `1.5.7 1.9.8` is not",
        ),
        (".terraform-version", "1,5", ":1: `1,5` is not"),
        (".terraform-version", "\nlatset", ":2: `latset` is not"),
        (".terraform-version", "../../bin/sh", ":1:"),
        (
            ".terraform-version",
            "latest:(",
            ":1: `(` is not a regular expression",
        ),
        (".terraform-version", "1.5\u{1b}[2J", ":1: `1.5\\u{1b}[2J`"),
        (".terraform-version", &huge, " is larger than 1 MiB"),
        (
            ".tool-versions",
            "terraform path:/tmp/x",
            ":1: `path:/tmp/x` is not supported",
        ),
        (
            ".tool-versions",
            "terraform ref:main",
            ":1: `ref:main` is not supported",
        ),
        (
            ".tool-versions",
            "terraform",
            ":1: terraform has no version",
        ),
        (
            ".tool-versions",
            "terraform 1.5.7\nterraform 1.9.8",
            ":2: terraform is listed again",
        ),
        (
            "mise.toml",
            "[tools]\nterraform = \"{{ env.V }}\"",
            ":2: `{{ env.V }}` is not supported",
        ),
        (
            "mise.toml",
            "[tools]\nterraform = { path = \"x\" }",
            ":2: `path:x` is not supported",
        ),
        (
            "iacup.toml",
            "[tools]\nterraform = 1.10",
            ":2: `terraform` must be text",
        ),
        (
            "iacup.toml",
            "[tools]\nterraform = 1.5.7",
            ":2: invalid TOML",
        ),
        (
            "iacup.toml",
            "terraform = \"1.5.7\"",
            ":1: `terraform` is outside the [tools] table",
        ),
        (
            "iacup.toml",
            "[tools]\nterrafrom = \"1.5.7\"",
            ":2: unknown tool `terrafrom`\nhelp: did you mean `terraform`?",
        ),
        (
            "iacup.toml",
            "[tool]\nterraform = \"1.5.7\"",
            ":1: unknown key `tool`\nhelp: did you mean `tools`?",
        ),
        (
            "iacup.toml",
            "[tools]\nterraform = { verison = \"1\" }",
            ":2: unknown key `verison`\nhelp: did you mean `version`?",
        ),
        (
            "iacup.toml",
            "mirror = \"https://elsewhere.example\"",
            ":1: unknown key `mirror`",
        ),
        (
            "iacup.toml",
            "novelty = 1\nrequires_iacup = \">= 99\"",
            ":2: this file needs iacup >= 99",
        ),
    ];
    for (index, (name, text, cause)) in cases.into_iter().enumerate() {
        sandbox.write(format!("{index}/{name}"), text);
        sandbox
            .run_in(index.to_string(), "terraform")
            .exits(125)
            .says(&format!("{name}{cause}"))
            .says("help:");
    }
    assert_eq!(sandbox.vendor.count(""), 0);
}

#[test]
#[cfg(unix)]
fn a_pin_that_is_no_file_is_not_passed_over() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.write(".terraform-version", "1.5.7");
    sandbox.write("folder/.terraform-version/x", "");
    ["link/x", "pipe/x"]
        .iter()
        .for_each(|name| drop(sandbox.write(name, "")));
    std::os::unix::fs::symlink("gone", sandbox.path("link/.terraform-version")).unwrap();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(sandbox.path("pipe/.terraform-version"))
            .status()
            .unwrap()
            .success()
    );
    for dir in ["folder", "link", "pipe"] {
        sandbox
            .run_in(dir, "terraform")
            .exits(125)
            .says("cannot read .terraform-version");
    }
}

#[test]
fn what_is_about_other_tools_or_machines_is_ignored() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.write(".terraform-version", "1.5.7");
    sandbox.write(
        "a/.tool-versions",
        "terraform-docs path:/x\n\u{1}{{\nterraform-ls\n",
    );
    sandbox.write("a/mise.toml", "[tools\nnode = = 1");
    sandbox.write(
        "a/.mise.toml",
        "[tools]\nterraform = { version = \"0.0.1\", os = [\"plan9\"] }\n\"npm:terraform\" = 5",
    );
    sandbox.write(
        "a/iacup.toml",
        "[tools]\nkustomize = \"broken\"\nvault = \"1.0.0\"",
    );
    sandbox.run_in("a", "terraform").prints("terraform 1.5.7");
    sandbox
        .run_in("a", "iacup status")
        .exits(1)
        .says("unknown tool `vault`")
        .says("iacup.toml:2");
}

#[test]
fn tfenvs_patterns_are_read_in_both_dialects() {
    let sandbox = with_terraform(&["1.1.9", "1.10.1", "1.5.7", "1.11.0-rc1"]);
    for (pin, expected) in [
        ("latest-stable", "1.10.1"),
        ("latest:^1.1", "1.10.1"),
        (r"latest:^1\.1\.", "1.1.9"),
        (r"latest:^1\.5\.[0-9]\+$", "1.5.7"),
        (r"latest:^1\.(1|5)\.\d+$", "1.5.7"),
        ("latest:rc", "1.11.0-rc1"),
        ("latest:", "1.11.0-rc1"),
        (">= 1.2, < 1.6", "1.5.7"),
        ("\"1.1.9\"", "1.1.9"),
    ] {
        let machine = sandbox.teammate();
        sandbox.write(".terraform-version", pin);
        machine
            .iacup("-q exec terraform")
            .prints(&format!("terraform {expected}"));
    }
}

#[test]
fn the_ceiling_holds_whatever_a_repository_asks() {
    let sandbox = with_terraform(&["1.5.7", "1.9.8"]);
    sandbox.iacup("install terraform@1.9.8").ok();
    sandbox.configure("[allow]\nterraform = \"<= 1.5.7\"");
    for (pin, cause) in [
        ("1.9.8", "is not allowed"),
        ("1.9", "config.toml:2 allows <= 1.5.7"),
        ("system", "[allow]"),
    ] {
        sandbox.write(".terraform-version", pin);
        sandbox.run("terraform").exits(125).says(cause);
        sandbox.iacup("install --force").exits(1).says(cause);
    }
    sandbox.write(".terraform-version", "latest");
    sandbox.run("terraform").prints("terraform 1.5.7");
}

#[test]
fn a_mistake_in_the_configuration_is_named_and_a_bad_default_can_be_replaced() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.configure("ofline = true");
    sandbox
        .run("terraform +1.5.7")
        .exits(125)
        .says("config.toml:1: unknown key `ofline`")
        .says("did you mean `offline`?");
    sandbox.configure("[defaults]\nterraform = \"newest\" # mine");
    sandbox.run("terraform").exits(125).says("config.toml:2");
    sandbox.iacup("default terraform@1.5.7").ok();
    assert!(
        sandbox
            .read(sandbox.home.join("config.toml"))
            .starts_with("[defaults]\nterraform = \"1.5.7\" # mine\n[trust]")
    );
    sandbox.run("terraform").prints("terraform 1.5.7");
}
