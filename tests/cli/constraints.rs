use iacup_testkit::Sandbox;

use crate::{bare, requiring, with_terraform};

const RELEASES: [&str; 6] = ["0.12.2", "1.4.6", "1.5.0", "1.5.1", "1.5.7", "1.10.1"];

/// The constraints that `status` finds for a floating pin in a directory with these files.
#[track_caller]
fn found(sandbox: &Sandbox, tool: &str, files: &[(&str, &str)]) -> Vec<String> {
    let dir = iacup_testkit::sha256(format!("{tool}{files:?}").as_bytes());
    sandbox.write(
        format!("{dir}/iacup.toml"),
        format!("[tools]\n{tool} = \"latest\""),
    );
    files
        .iter()
        .for_each(|(name, text)| drop(sandbox.write(format!("{dir}/{name}"), text)));
    let report = sandbox.run_in(dir, "iacup status --json").ok().json();
    let rows = report["directories"][0]["tools"].as_array().unwrap();
    let constraints = rows.iter().find(|row| row["name"] == tool).unwrap()["constraints"]
        .as_array()
        .unwrap();
    constraints
        .iter()
        .map(|found| found["constraint"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn keywords_and_prefixes_keep_to_the_modules_constraints() {
    let first = with_terraform(&RELEASES);
    for (pin, constraint, expected) in [
        ("latest-allowed", "~> 1.5.0", "1.5.7"),
        ("latest-allowed", "~> 1.5", "1.10.1"),
        ("latest-allowed", ">= 1.4, < 1.6", "1.5.7"),
        ("latest-allowed", "1.5.1", "1.5.1"),
        ("latest", "< 1.5", "1.4.6"),
        ("1.5", "!= 1.5.7", "1.5.1"),
        ("min-required", "~> 1.5", "1.5.0"),
        ("min-required", "> 1.5.0", "1.5.1"),
        ("min-required", "<0.12.3, >= 0.10.0", "0.12.2"),
        ("1.4.6", ">= 1.3.6", "1.4.6"),
    ] {
        let sandbox = first.teammate();
        sandbox.write(".terraform-version", pin);
        sandbox.write("main.tf", requiring(constraint));
        sandbox
            .iacup("-q exec terraform")
            .prints(&format!("terraform {expected}"));
        sandbox
            .iacup("which terraform --offline")
            .ok()
            .shows(expected);
    }
}

#[test]
fn min_required_is_not_satisfied_by_a_newer_installed_version() {
    let sandbox = with_terraform(&RELEASES);
    sandbox.iacup("install terraform@1.5.7").ok();
    sandbox.write(".terraform-version", "min-required");
    sandbox
        .run("terraform")
        .exits(125)
        .says("nothing here constrains");
    sandbox.write("main.tf", requiring(">= 1.5"));
    sandbox.run("terraform").prints("terraform 1.5.0");
}

#[test]
fn a_shim_downloads_on_constraints_alone_only_when_they_have_an_upper_bound() {
    let sandbox = with_terraform(&RELEASES);
    for open in [">= 1.0", "~> 1", "!= 1.5.0"] {
        sandbox.write("main.tf", requiring(open));
        sandbox
            .run("terraform plan")
            .exits(125)
            .says("no upper bound")
            .says("main.tf:2")
            .says("iacup pin")
            .says("iacup install");
    }
    assert_eq!(sandbox.vendor.count(""), 0);
    sandbox.write("main.tf", requiring("~> 1.4.0"));
    sandbox.run("terraform plan").prints("terraform 1.4.6");
    sandbox.write("main.tf", requiring(">= 1.0"));
    sandbox.run("terraform plan").prints("terraform 1.4.6");
    sandbox.write("main.tf", requiring(">= 1.5"));
    sandbox
        .iacup("install")
        .ok()
        .says("installed terraform 1.10.1");
}

#[test]
fn the_default_is_used_only_where_it_satisfies_the_module() {
    let sandbox = with_terraform(&RELEASES);
    sandbox.iacup("install terraform@1.10.1").ok();
    for (default, constraint, expected) in [
        ("1.5.1", ">= 1.0", "1.5.1"),
        ("1.5.1", "> 1.5.1", "1.10.1"),
        ("1.4", ">= 1.0", "1.4.6"),
        ("1.4", "~> 1.5.2", "1.5.7"),
    ] {
        sandbox.write("main.tf", "");
        sandbox.iacup(&format!("default terraform@{default}")).ok();
        sandbox.write("main.tf", requiring(constraint));
        sandbox
            .run("terraform")
            .prints(&format!("terraform {expected}"));
    }
}

#[test]
fn fmt_never_waits_for_a_version_that_only_the_module_asks_for() {
    let sandbox = with_terraform(&RELEASES);
    sandbox
        .iacup("install terraform@1.4.6 terraform@0.12.2")
        .ok();
    sandbox.iacup("default terraform@1.10.1").ok();
    sandbox.vendor.forget_requests();
    sandbox.write("main.tf", "terraform {\n  required_version = \"~> 1.5.0\n");
    sandbox.run("terraform fmt -").prints("terraform 1.4.6");
    assert_eq!(sandbox.vendor.count(""), 0);
}

#[test]
fn an_exact_pin_wins_and_a_conflict_names_both_files() {
    let sandbox = with_terraform(&RELEASES);
    sandbox.write(".terraform-version", "1.4.6");
    sandbox.write("versions.tf", requiring(">= 1.5"));
    sandbox.run("terraform").prints("terraform 1.4.6");
    for command in ["status", "install", "lock"] {
        sandbox
            .iacup(command)
            .exits(1)
            .says("pinned by .terraform-version:1, but versions.tf:2 requires >= 1.5.0");
    }
    sandbox.write("versions.tf", "terraform { required_version = ");
    sandbox.run("terraform").prints("terraform 1.4.6");
}

#[test]
fn only_what_terraform_would_read_counts() {
    let sandbox = bare();
    let terraform = |files: &[(&str, &str)]| found(&sandbox, "terraform", files);
    let [one, two, three] = ["> 0.1.0", "> 0.2.0", "> 0.3.0"].map(requiring);
    assert_eq!(
        terraform(&[("a.tf", &one), ("b.tf", &two)]),
        ["> 0.1.0", "> 0.2.0"]
    );
    assert!(
        terraform(&[
            (".a.tf", &one),
            ("b.TF", &one),
            ("c/d.tf", &one),
            ("e.tofu", &one),
            ("f.tf~", &one)
        ])
        .is_empty()
    );
    assert_eq!(
        terraform(&[
            ("z.tf", &one),
            ("a_override.tf", &two),
            ("override.tf", &three),
            ("z_override.tf", "")
        ]),
        ["> 0.3.0"]
    );
    let json = r#"{"//": "a note", "terraform": [{"required_version": "> 0.1.0"}], "terraform": {"required_version": "> 0.2.0"}}"#;
    assert_eq!(terraform(&[("a.tf.json", json)]), ["> 0.1.0", "> 0.2.0"]);
    for value in [
        "<<-E\n  > 0.1.0\n  E",
        "\"${\"> 0.1.0\"}\"",
        "(\n\"> 0.1.0\"\n)",
    ] {
        assert_eq!(
            terraform(&[(
                "a.tf",
                &format!("terraform {{\n required_version = {value}\n}}")
            )]),
            ["> 0.1.0"]
        );
    }
    let decoys = format!(
        "/*\n{two}*/\n# required_version = \"9\"\nlocals {{\n  required_version = \"9\"\n  a = <<E\n}}\n{two}${{\"}}\"}} %{{ if x }}\"%{{ endif }}\nE\n  b = \"$${{ \\\" }}\"\n}}\nterraform {{ required_version = null }}\n{one}"
    );
    assert_eq!(terraform(&[("a.tf", &decoys)]), ["> 0.1.0"]);
    let calls = |source: &str| format!("module \"m\" {{\n  source = \"{source}\"\n}}\n");
    let (root, child, cyclic) = (calls("./a"), calls("../b") + &one, calls("../a") + &two);
    assert_eq!(
        terraform(&[
            ("m.tf", &root),
            ("a/m.tf", &child),
            ("b/m.tf", &cyclic),
            ("c/m.tf", &three)
        ]),
        ["> 0.1.0", "> 0.2.0"]
    );
    assert!(
        terraform(&[
            ("m.tf", &root),
            ("override.tf", &calls("git::elsewhere")),
            ("a/m.tf", &one)
        ])
        .is_empty()
    );
}

#[test]
fn only_a_syntax_error_that_hides_a_constraint_stops_the_shim() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.write("versions.tf", requiring("1.5.7"));
    for harmless in [
        "resource \"a\" {",
        "module \"a\" {\n source = \"./a\n",
        "# required_version\nterraform { = }",
        "{\"module\": \"./",
    ] {
        sandbox.write("main.tf", harmless);
        sandbox.write("main.tf.json", harmless);
        sandbox.run("terraform validate").prints("terraform 1.5.7");
    }
    let chain = |link: &str| {
        format!(
            "terraform {{\n  required_version = {}1\n}}",
            link.repeat(100_000)
        )
    };
    for (text, cause) in [
        (
            "terraform {\n\n  required_version = = 1\n}".to_owned(),
            "main.tf:3: syntax error",
        ),
        (
            format!("resource \"a\" \"b\" {{\n{}", requiring("1.5.7")),
            "syntax error",
        ),
        (
            "terraform {\n  required_version = var.v\n}".to_owned(),
            "main.tf:2: `required_version` is not a constant",
        ),
        (
            requiring("1.x"),
            "main.tf:2: `1.x` is not a version constraint",
        ),
        (requiring(">= 1.5.0-rc1"), "names a pre-release"),
        (chain("("), "128 levels"),
        (chain("!"), "128 levels"),
        (chain("1 + "), "128 levels"),
        (chain("a ? b : "), "128 levels"),
        (requiring(&"%{ if a }".repeat(100_000)), "128 levels"),
        (
            format!(
                "terraform {{\n  required_version = {}var.v{}\n}}",
                "[".repeat(60),
                "]".repeat(60)
            ),
            "not a constant",
        ),
    ] {
        sandbox.write("main.tf", text);
        sandbox.run("terraform plan").exits(125).says(cause);
    }
    sandbox.write("main.tf", "");
    sandbox.write(
        "main.tf.json",
        format!(
            "{{\"terraform\": {{\"required_version\": {}",
            "[".repeat(100_000)
        ),
    );
    sandbox.run("terraform plan").exits(125).says("128 levels");
}

#[test]
fn opentofu_has_files_and_rules_of_its_own() {
    let sandbox = bare();
    let [one, two, three] = ["> 0.1.0", "> 0.2.0", "> 0.3.0"].map(requiring);
    let json = r#"{"terraform": {"required_version": "> 0.4.0"}}"#;
    let language =
        "language {\n  compatible_with {\n    opentofu = \"> 0.5.0\"\n    other = \"9\"\n  }\n}";
    let files = [
        ("a.tf", &*one),
        ("a.tofu", &two),
        ("a.tf.json", json),
        ("b.tf", &three),
        ("c.tofu", language),
    ];
    assert_eq!(
        found(&sandbox, "tofu", &files),
        ["> 0.4.0", "> 0.2.0", "> 0.3.0", "> 0.5.0"]
    );

    sandbox
        .vendor
        .publish_all("tofu", &["1.8.5", "1.11.5", "1.12.6"]);
    sandbox.write("main.tf", requiring("~> 1.8.0"));
    sandbox.iacup("-q exec tofu").prints("tofu 1.8.5");
    sandbox
        .iacup("exec tofu@1.11")
        .exits(125)
        .says("no release of tofu matches");
    sandbox.iacup("-q exec tofu@1.12").prints("tofu 1.12.6");
    sandbox.write("main.tofu", requiring("~> 1.8.0"));
    sandbox
        .iacup("exec tofu@1.12")
        .exits(125)
        .says("main.tofu:2 requires");
}

#[test]
fn terragrunts_constraints_are_followed_through_includes() {
    let sandbox = bare();
    sandbox.write(
        "root.hcl",
        "terraform_version_constraint = \"> 0.1.0\"\nterragrunt_version_constraint = \"> v0.2.0\"\n",
    );
    sandbox.write(
        "common/other.hcl",
        "locals {\n  least = \"0.3.0\"\n}\nterraform_version_constraint = \"> ${local.least}\"\n",
    );
    sandbox.write("common/main.tf", requiring("> 0.4.0"));
    let root = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";
    let other = "include \"other\" {\n  path = \"${dirname(find_in_parent_folders(\"root.hcl\"))}/common/other.hcl\"\n}\n";
    let unit = |tool, text: &str| found(&sandbox, tool, &[("terragrunt.hcl", text)]);
    assert_eq!(unit("terraform", root), ["> 0.1.0"]);
    assert_eq!(unit("terragrunt", root), ["> 0.2.0"]);
    assert_eq!(unit("tofu", &format!("{root}{other}")), ["> 0.3.0"]);
    assert_eq!(
        unit(
            "terraform",
            &format!("{root}terraform_version_constraint = \"< 9.0.0\"\n")
        ),
        ["< 9.0.0"]
    );
    assert_eq!(
        unit("terraform", "terraform {\n  source = \"..//common\"\n}\n"),
        ["> 0.4.0"]
    );

    sandbox.write(
        "unit/terragrunt.hcl",
        "terraform_version_constraint = run_cmd(\"x\")\n",
    );
    sandbox
        .run_in("unit", "iacup which terraform")
        .exits(1)
        .says("terragrunt.hcl:1")
        .says("cannot evaluate");
    sandbox.write("unit/.terraform-version", "1.5.7");
    sandbox
        .run_in("unit", "iacup status")
        .ok()
        .shows("cannot evaluate");
    sandbox.write(
        "unit/terragrunt.hcl",
        "include {\n  path = get_env(\"X\")\n}\n",
    );
    sandbox
        .run_in("unit", "iacup status")
        .ok()
        .says("cannot evaluate a terragrunt `include`")
        .says("at terragrunt.hcl:1");
}
