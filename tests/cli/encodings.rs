//! Files with bytes that are not UTF-8, and files that are not text at all.

use std::fs;
use std::path::Path;

use iacup_testkit::Sandbox;

use crate::{bare, with_terraform};

const AWS: &str = "registry.terraform.io/hashicorp/aws";
const NEEDS_AWS: &str = "terraform {\n  required_providers {\n    \
                         aws = { source = \"hashicorp/aws\" }\n  }\n}\n";

/// Encodes `text` as Latin-1, so that `é`, `è` and a no-break space become stray bytes. Any wider
/// character stays UTF-8.
fn latin_1(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for character in text.chars() {
        match u8::try_from(character) {
            Ok(byte) => bytes.push(byte),
            Err(_) => bytes.extend(character.to_string().bytes()),
        }
    }
    bytes
}

fn utf_16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[track_caller]
fn assert_holds(sandbox: &Sandbox, path: impl AsRef<Path>, expected: &[u8]) {
    let actual = fs::read(sandbox.path(path)).unwrap();
    assert_eq!(
        actual.escape_ascii().to_string(),
        expected.escape_ascii().to_string()
    );
}

#[test]
fn a_stray_byte_in_a_comment_stops_no_tool() {
    let sandbox = with_terraform(&["1.5.7", "1.9.8"]);
    let cases = [
        (".terraform-version", "# é\n1.5.7 #é\n"),
        (".tool-versions", "jq 1.7 # é\nterraform 1.5.7 #é\n"),
        ("iacup.toml", "# é\n[tools] #è\nterraform = \"1.5.7\" #é"),
        ("mise.toml", "[tools]\nterraform = [ # é\n\"1.5.7\"]\n"),
        (
            "main.tf",
            "terraform { # é\n  required_version = ( /*é*/ \"1.5.7\") //è\n}\n",
        ),
        (
            "terragrunt.hcl",
            "locals {\n  a = lower( # é\n\"A\")\n}\nterraform_version_constraint = \"1.5.7\" #é\n",
        ),
    ];
    for (index, (name, text)) in cases.into_iter().enumerate() {
        sandbox.write(format!("{index}/{name}"), latin_1(text));
        sandbox.write(format!("{index}/other.tf"), latin_1("# é\n"));
        sandbox
            .run_in(index.to_string(), "terraform version")
            .prints("terraform 1.5.7");
    }
}

#[test]
fn init_reads_past_stray_bytes_in_comments_and_keeps_them() {
    let cases = [
        ("Dockerfile", "# é\nFROM hashicorp/terraform:1.5.7\n# è\n"),
        (
            ".github/workflows/ci.yml",
            "# é\njobs:\n  plan:\n    steps:\n      - uses: hashicorp/setup-terraform@v3\n        \
             with:\n          terraform_version: 1.5.7 # è\n",
        ),
    ];
    for (name, text) in cases {
        let sandbox = with_terraform(&["1.5.7", "1.9.8"]);
        let top = latin_1("\u{feff}# é \u{fffd}\r\n");
        let setting = latin_1("exclude = [] # è\n");
        sandbox.write(".git/HEAD", "");
        sandbox.write("main.tf", "");
        sandbox.write("iacup.toml", [&top[..], &setting].concat());
        sandbox.write(name, latin_1(text));

        sandbox.iacup("init").ok();
        let saved = fs::read(sandbox.path("iacup.toml")).unwrap();
        let shown = saved.escape_ascii().to_string();
        assert!(saved.starts_with(&top), "{shown}");
        assert!(
            shown.contains(&setting.escape_ascii().to_string()),
            "{shown}"
        );
        assert!(shown.contains(r#"terraform = \"1.5.7\""#), "{shown}");
    }
}

#[test]
fn terraforms_lock_keeps_the_stray_bytes_of_its_header() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.vendor.publish_provider(AWS, "3.1.0");
    sandbox.vendor.publish_provider(AWS, "3.2.0");
    sandbox.write(".terraform-version", "1.5.7\n");
    sandbox.write("main.tf", NEEDS_AWS);
    let header = "# é\r\n# è \u{fffd}\n";
    let lock = format!("{header}\nprovider \"{AWS}\" {{\n  version = \"3.1.0\" # é\n}}\n");
    let path = sandbox.write(".terraform.lock.hcl", latin_1(&lock));

    sandbox.iacup("upgrade hashicorp/aws").ok();
    let saved = fs::read(path).unwrap();
    assert!(saved.starts_with(&latin_1(header)));
    assert!(String::from_utf8_lossy(&saved).contains("\"3.2.0\""));
}

#[test]
fn a_file_that_is_not_text_is_an_error_that_names_it() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.iacup("default terraform@1.5.7").ok();
    // No file says anything of Terraform's version, so skimming must not pass over them either.
    let contents = [
        (utf_16("# note\n"), "is not text"),
        (b"# note \0\n".to_vec(), "is not text"),
        (b"\x7fELF\x02\x01\x01\0\xff".to_vec(), "is not text"),
        (b"\xff\xfe#\0\0\xd8#\0".to_vec(), "is damaged UTF-16"),
    ];
    let names = [
        ".terraform-version",
        ".tool-versions",
        "iacup.toml",
        "iacup.lock",
        "mise.toml",
        "main.tf",
        "terragrunt.hcl",
    ];
    for (index, (bytes, cause)) in contents.iter().enumerate() {
        for name in names {
            let dir = format!("{index}/in{name}");
            sandbox.write(format!("{dir}/{name}"), bytes);
            sandbox
                .run_in(&dir, "terraform plan")
                .exits(125)
                .says(&format!("{name}:1: the file {cause}"))
                .says("save it as UTF-8");
        }
    }
}

#[test]
fn a_file_that_is_not_text_is_never_edited() {
    let sandbox = bare();
    let pin = utf_16("1.4.6\n");
    sandbox.write(".terraform-version", &pin);
    sandbox
        .iacup("pin terraform@1.9.8")
        .exits(1)
        .says("save it as UTF-8");
    assert_holds(&sandbox, ".terraform-version", &pin);

    let config = sandbox.write(sandbox.home.join("config.toml"), utf_16("[defaults]\n"));
    sandbox
        .iacup("default terraform@1.9.8")
        .exits(1)
        .says("config.toml:1: the file is not text");
    assert_holds(&sandbox, config, &utf_16("[defaults]\n"));
}

#[test]
fn a_lock_or_kustomization_that_is_not_text_is_not_taken_for_absent() {
    for name in [".terraform.lock.hcl", "kustomization.yaml"] {
        let sandbox = with_terraform(&["1.5.7"]);
        sandbox.write(".terraform-version", "1.5.7\n");
        sandbox.write("main.tf", "");
        sandbox.write(name, utf_16("# note\n"));
        let run = sandbox.iacup("lock --full").exits(1);
        run.says(&format!("{name}:1: the file is not text"));
    }
}

#[test]
fn a_netrc_that_is_not_text_fails_only_a_request() {
    let sandbox = with_terraform(&["1.5.7"]);
    let netrc = sandbox.user.join(".netrc");
    sandbox.write(&netrc, utf_16("machine example.com login a password b\n"));
    sandbox.iacup("pin terraform@1.5.7").ok();
    sandbox
        .iacup("install")
        .exits(1)
        .says(".netrc:1: the file is not text");

    let login = "# é\nmachine releases.hashicorp.com login a password sécret\n";
    sandbox.write(&netrc, latin_1(login));
    sandbox
        .iacup("install")
        .exits(1)
        .says(".netrc:2: a value holds a byte that is not UTF-8")
        .never_mentions("cret");
}

#[test]
fn a_stray_byte_in_a_value_is_an_error_with_file_and_line() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.iacup("default terraform@1.5.7").ok();
    let cases = [
        (".terraform-version", "\nlatest:^1.5é?\n"),
        (".tool-versions", "\nterraform 1.5.7é\n"),
        (".tool-versions", "\nterraform\u{a0}1.5.7\n"),
        (".tool-versions", "\n\u{a0}terraform 1.5.7\n"),
        ("iacup.toml", "\nexclude = [\"café\"]\n"),
        (
            "mise.toml",
            "[tools]\nterraform = { version = \"1.5.7\", os = \"linux\u{a0}\" }\n",
        ),
        (
            "main.tf",
            "terraform {\n  required_version = \"1.5.7é\"\n}\n",
        ),
        ("main.tf", "module \"a\" {\n  source = \"./café\"\n}\n"),
        (
            "terragrunt.hcl",
            "terraform {\n  source = \"${get_terragrunt_dir()}/café\"\n}\n",
        ),
    ];
    for (index, (name, text)) in cases.into_iter().enumerate() {
        sandbox.write(format!("{index}/{name}"), latin_1(text));
        sandbox
            .run_in(index.to_string(), "terraform plan")
            .exits(125)
            .says(&format!("{name}:2: a value holds a byte that is not UTF-8"))
            .says("save it as UTF-8");
    }
}

#[test]
fn so_is_one_in_the_configuration_or_a_kustomization() {
    let sandbox = bare();
    sandbox.write(".kustomize-version", "5.4.3\n");
    sandbox.write("kustomization.yaml", latin_1("resources:\n  - café\n"));
    sandbox
        .iacup("sbom")
        .says("kustomization.yaml:2: a value holds a byte that is not UTF-8");

    let config = sandbox.home.join("config.toml");
    sandbox.write(config, latin_1("\nmirror = \"/srv/café\"\n"));
    sandbox
        .iacup("status")
        .exits(1)
        .says("config.toml:2: a value holds a byte that is not UTF-8");
}

/// Pins as odd as editors leave them. Each has Terraform at `1.5.5`.
const ODD_PINS: [(&str, &str); 6] = [
    (".terraform-version", "\u{feff}#é\r\n1.5.5#è\u{fffd}é\n#è"),
    (
        ".tool-versions",
        "jq 1 #é\nterraform 1.5.5 #è\r\nyq 4 #\u{fffd}",
    ),
    ("iacup.toml", "[tools]\nterraform = \"1.5.5\""),
    (
        "iacup.toml",
        "\u{feff}#é\r\n[tools] #\u{fffd}\nterraform = \"1.5.5\" #è \u{fffd} é\u{e2}\u{82}",
    ),
    ("mise.toml", "[tools]\rterraform = \"1.5.5\" #é\r\r#è\r"),
    (
        "mise.toml",
        "[tools]\r\r\nterraform = \"1.5.5\" #é\njq = \"1\" #è",
    ),
];

#[test]
fn pin_and_upgrade_alter_no_byte_but_the_versions() {
    let sandbox = with_terraform(&["1.5.5", "1.9.8"]);
    for command in ["pin terraform@1.9.8", "upgrade --constraints terraform"] {
        for (index, (name, text)) in ODD_PINS.into_iter().enumerate() {
            let path = sandbox.write(format!("{index}/{name}"), latin_1(text));
            sandbox.iacup(&format!("-C {index} {command}")).ok();
            assert_holds(&sandbox, path, &latin_1(&text.replace("1.5.5", "1.9.8")));
        }
    }
}

#[test]
fn a_line_keeps_its_bytes_when_the_next_one_is_added() {
    let sandbox = bare();
    let path = sandbox.write(".tool-versions", latin_1("jq 1 #è\r\nterraform 1.5é #è\n"));
    sandbox.iacup("pin terraform@1.9.8 tofu@1.9.1").ok();
    let expected = "jq 1 #è\r\nterraform 1.9.8 #è\nopentofu 1.9.1\n";
    assert_holds(&sandbox, path, &latin_1(expected));
}

#[test]
fn utf_16_keeps_its_mixed_line_endings() {
    let sandbox = bare();
    let text = "\u{feff}# \u{fffd} \u{a0a} \u{1f980}\r\n1.5.5 # é\n#";
    let path = sandbox.write(".terraform-version", utf_16(text));
    sandbox.iacup("pin terraform@1.9.8").ok();
    assert_holds(&sandbox, path, &utf_16(&text.replace("1.5.5", "1.9.8")));
}

#[test]
fn unpin_removes_only_its_line() {
    let sandbox = with_terraform(&["1.5.5"]);
    let cases = [
        (
            ".tool-versions",
            "\u{feff}#é\n",
            "terraform 1.5.5 #é\r\n",
            "tfsec 1 #è",
        ),
        (
            "mise.toml",
            "[tools] #\u{fffd}\r\n#é\n",
            "terraform = \"1.5.5\" #é\n",
            "#è\r\ntfsec = \"1\" #è",
        ),
    ];
    for (index, (name, before, pin, after)) in cases.into_iter().enumerate() {
        let text = [before, pin, after].concat();
        let path = sandbox.write(format!("{index}/{name}"), latin_1(&text));
        sandbox.iacup(&format!("-C {index} unpin terraform")).ok();
        assert_holds(&sandbox, path, &latin_1(&[before, after].concat()));
    }
}

#[test]
fn default_alters_no_byte_but_the_version() {
    let sandbox = with_terraform(&["1.5.5", "1.9.8"]);
    let config = sandbox.home.join("config.toml");
    let trust = sandbox.read(&config);
    let text = format!("\u{feff}#é{trust}[defaults]\r\nterraform = \"1.5.5\" # è\u{fffd}");
    sandbox.write(&config, latin_1(&text));
    sandbox.iacup("default terraform@1.9.8").ok();
    assert_holds(&sandbox, config, &latin_1(&text.replace("1.5.5", "1.9.8")));
}

#[cfg(unix)]
#[test]
fn setup_and_its_removal_alter_no_other_byte_of_a_profile() {
    let sandbox = bare();
    let original = latin_1("\u{feff}# é\r\n# \u{fffd}\nexport A=1 # è");
    let profile = sandbox.write(sandbox.user.join(".profile"), &original);

    sandbox.run("SHELL=/bin/sh iacup setup").ok();
    let edited = fs::read(&profile).unwrap();
    assert!(edited.starts_with(&original) && edited.ends_with(b"# iacup setup +newline\n"));

    sandbox.iacup("self uninstall --yes").ok();
    assert_holds(&sandbox, profile, &original);
}
