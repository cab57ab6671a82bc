use std::fs::{self, File};

use iacup_testkit::executables::{foreign, header, host};
use iacup_testkit::{Run, Sandbox};

use crate::bare;

fn repository() -> Sandbox {
    let sandbox = bare();
    sandbox
        .vendor
        .publish_all("terraform", &["1.5.7", "1.9.7", "1.9.8"]);
    sandbox.vendor.publish("tofu", "1.9.1");
    sandbox
        .vendor
        .publish_provider("registry.terraform.io/hashicorp/aws", "3.74.0");
    sandbox.write("a/.terraform-version", "1.9");
    sandbox.write("a/main.tf", "resource \"aws_vpc\" \"it\" {}\n");
    sandbox.write("b/.opentofu-version", "1.9.1");
    sandbox
}

fn export(sandbox: &Sandbox, arguments: &str) -> Run {
    sandbox.iacup(&format!("export --output ../out.tar {arguments}"))
}

#[test]
fn the_unpacked_home_works_by_itself_and_carries_only_the_users_defaults() {
    let mut sandbox = repository();
    sandbox.configure(
        "[defaults]\nterraform = \"1.5.7\"\n[credentials.\"a.example\"]\ntoken = \"s3cret\"",
    );
    export(&sandbox, &format!("--recursive --platform {}", host())).ok();
    sandbox.use_image("../out.tar");
    sandbox.vendor.stop();
    sandbox.run_in("a", "terraform").prints("terraform 1.9.8");
    sandbox.run_in("b", "tofu").prints("tofu 1.9.1");
    sandbox.run("terraform").prints("terraform 1.5.7");
    Run::of(sandbox.command(sandbox.shim("iacup")).arg("list"))
        .ok()
        .shows("hashicorp/aws");
    assert_eq!(
        sandbox.read(sandbox.home.join("config.toml")),
        "provider_store = true\n\n[defaults]\nterraform = \"1.5.7\"\n"
    );
}

#[test]
fn the_same_inputs_give_the_same_bytes_on_another_machine() {
    let first = repository();
    let mut second = first.teammate();
    second.set("IACUP_MIRROR", first.vendor.mirror_url());
    second
        .iacup(&format!("install terraform@1.9.7 --platform {}", foreign()))
        .ok();
    first.write("../iacup-foreign", header(&foreign()));
    let bytes = |machine: &Sandbox| {
        export(
            machine,
            &format!(
                "--recursive --platform {} --with-iacup ../iacup-foreign",
                foreign()
            ),
        )
        .ok();
        fs::read(first.path("../out.tar")).unwrap()
    };
    assert!(bytes(&first) == bytes(&second));
}

#[test]
fn a_named_tool_is_the_default_and_the_layout_follows_the_flags() {
    let sandbox = repository();
    sandbox.write("../iacup.exe", header("windows_386"));
    sandbox.write("../own.toml", "# ours\noffline = true\n");
    export(
        &sandbox,
        "terraform@1.5 --platform windows_386 --with-iacup ../iacup.exe --prefix /tools/x --config ../own.toml",
    )
    .ok();
    let mut archive = tar::Archive::new(File::open(sandbox.path("../out.tar")).unwrap());
    let mut names = Vec::new();
    for mut entry in archive.entries().unwrap().map(Result::unwrap) {
        assert_eq!(
            (
                entry.header().uid().unwrap(),
                entry.header().mtime().unwrap(),
                entry.header().mode().unwrap() & 0o26
            ),
            (0, 0, 0o4)
        );
        names.push(String::from_utf8(entry.path_bytes().into_owned()).unwrap());
        if names.last().unwrap().ends_with("config.toml") {
            assert_eq!(
                std::io::read_to_string(&mut entry).unwrap(),
                "# ours\noffline = true\n\n[defaults]\nterraform = \"1.5.7\"\n"
            );
        }
    }
    assert!(names.iter().all(|name| name.starts_with("tools/x/")));
    for expected in [
        "config.toml",
        "bin/terraform.exe",
        "tools/terraform/1.5.7/windows_386/terraform.exe",
    ] {
        assert!(names.contains(&format!("tools/x/{expected}")), "{names:?}");
    }
}

#[test]
fn a_root_that_excludes_the_platform_is_reported_and_skipped() {
    let sandbox = repository();
    sandbox.write("b/iacup.toml", format!("platforms = [\"{}\"]", foreign()));
    export(
        &sandbox,
        &format!("--recursive --json --platform {}", host()),
    )
    .ok()
    .says("skipping b for")
    .never_mentions("tofu");
}

#[test]
fn nothing_is_written_unless_all_of_it_is_right() {
    let sandbox = repository();
    let (here, there) = (
        format!("--platform {}", host()),
        format!("--platform {}", foreign()),
    );
    export(&sandbox, &format!("terraform@1.5.7 {there}"))
        .exits(1)
        .says("--with-iacup");
    sandbox.write("../wrong", header(&host()));
    export(
        &sandbox,
        &format!("terraform@1.5.7 {there} --with-iacup ../wrong"),
    )
    .exits(1)
    .says(&format!("is built for {}", host()));
    let failed = export(
        &sandbox,
        &format!("terraform@1.5.7 terraform@9.9.9 {here} --json"),
    )
    .exits(1);
    let report = failed.says("was not found").json();
    assert!(
        report["output"].is_null() && report["errors"][0].as_str().unwrap().contains("9.9.9"),
        "{report}"
    );
    export(&sandbox, &format!("terraform@1.5.7 {here} --prefix ../up")).exits(2);
    sandbox.write(
        sandbox
            .home
            .join("tools/terraform/1.5.7")
            .join(host())
            .join("added"),
        "later",
    );
    export(&sandbox, &format!("terraform@1.5.7 {here}"))
        .exits(1)
        .says("differs from its receipt");
    assert!(!sandbox.path("../out.tar").exists());
}

#[test]
fn a_dash_is_stdout() {
    let sandbox = repository();
    let arguments = format!("terraform@1.5.7 --platform {}", host());
    export(&sandbox, &arguments).ok();
    let streamed = sandbox
        .iacup(&format!("export --output - {arguments}"))
        .ok()
        .output
        .stdout;
    assert!(
        streamed == fs::read(sandbox.path("../out.tar")).unwrap() && !sandbox.path("-").exists()
    );
    sandbox
        .iacup(&format!("export --output - --json {arguments}"))
        .exits(2)
        .says("stdout");
}

#[test]
#[cfg(unix)]
fn an_output_that_is_no_plain_file_is_not_replaced() {
    use std::os::unix::fs::{FileTypeExt, symlink};

    let sandbox = repository();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(sandbox.path("pipe"))
            .status()
            .unwrap()
            .success()
    );
    symlink("pipe", sandbox.path("link")).unwrap();
    for output in ["pipe", "link", "a"] {
        let line = format!(
            "export terraform@1.5.7 --platform {} --output {output}",
            host()
        );
        sandbox
            .iacup(&line)
            .exits(1)
            .says(&format!("{output} is not a plain file"));
    }
    assert!(
        fs::metadata(sandbox.path("link"))
            .unwrap()
            .file_type()
            .is_fifo()
    );
}
