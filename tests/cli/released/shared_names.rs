//! What an older and a newer iacup must spell alike while both are on one machine.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use iacup_testkit::executables::{header, program};
use iacup_testkit::{archives, sha256};

use super::AWS;
use crate::{bare, with_terraform};

#[test]
fn each_command_waits_for_the_file_lock_that_a_released_iacup_holds() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.vendor.publish_provider(AWS, "3.74.0");
    sandbox.write(
        "../iacup.tar.gz",
        archives::tar_gz(&[("iacup", &header("linux_amd64"))]),
    );
    let (root, home) = (sandbox.root.display(), sandbox.home.display());
    let export = format!(
        "export terraform@1.5.7 --platform linux_amd64 -o ../out.tar --with-iacup {root}/iacup.tar.gz"
    );
    for (subject, arguments) in [
        ("the shims", "setup --no-modify-path"),
        ("the list of terraform versions", "list terraform --remote"),
        ("terraform 1.5.7 (linux_amd64)", "install terraform@1.5.7"),
        (
            &format!("{AWS} 3.74.0 (linux_amd64)"),
            "install hashicorp/aws@3.74.0",
        ),
        (&format!("{home}/config.toml"), "default terraform@1.5.7"),
        (&format!("{root}/project/iacup.lock"), "pin terraform@1.5.7"),
        (&format!("{root}/project/iacup.lock"), "lock"),
        (
            &format!("the mirror {root}/mirror"),
            &format!("mirror {root}/mirror"),
        ),
        (&format!("{root}/iacup.tar.gz"), &export),
        ("terraform 1.5.7 (linux_amd64)", "uninstall terraform@1.5.7"),
    ] {
        let held = File::create(
            sandbox
                .home
                .join("locks")
                .join(&sha256(subject.as_bytes())[..16]),
        )
        .unwrap();
        held.lock().unwrap();
        let mut running = sandbox.spawn("", &format!("iacup {arguments}"));
        let mut stderr = BufReader::new(running.child().stderr.take().unwrap())
            .lines()
            .map(Result::unwrap);
        assert!(
            stderr.any(|line| line.starts_with("waiting for")),
            "`{arguments}` did not wait for `{subject}`"
        );
        held.unlock().unwrap();
        let rest: Vec<_> = stderr.collect();
        assert!(
            running.finish().output.status.success(),
            "`{arguments}` failed: {rest:?}"
        );
    }
}

#[test]
fn iacup_takes_a_call_that_a_released_shim_hands_over() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox
        .iacup("--shim-handover terraform +1.5.7 echo -a --json")
        .prints("[-a]\n[--json]");
    sandbox
        .iacup("--shim-handover terraform +9.9.9 version")
        .exits(125);
}

#[test]
fn the_shim_hands_a_call_over_as_a_released_iacup_expects() {
    let sandbox = bare().set_up();
    fs::remove_file(sandbox.shim("iacup")).unwrap();
    sandbox.write_program(sandbox.shim("iacup"), "#!/bin/sh\nprintf '[%s]' \"$@\"\n");
    sandbox
        .run("terraform +1.5.7 plan -out=x")
        .prints("[--shim-handover][terraform][+1.5.7][plan][-out=x]");
}

#[test]
fn export_finds_the_shim_that_a_released_iacup_carries() {
    let sandbox = with_terraform(&["1.5.7"]);
    let shim = program("linux_amd64", "the carried shim");
    let digest = <sha2::Sha256 as sha2::Digest>::digest(&shim);
    let frame = [
        b"\0iacup carries its shim\0".as_slice(),
        &(shim.len() as u64).to_le_bytes(),
        &digest,
        &shim,
    ]
    .concat();
    sandbox.write("../iacup", [header("linux_amd64"), frame].concat());
    sandbox.iacup("export terraform@1.5.7 --platform linux_amd64 --output ../out.tar --with-iacup ../iacup").ok();
    tar::Archive::new(File::open(sandbox.path("../out.tar")).unwrap())
        .unpack(sandbox.root.join("image"))
        .unwrap();
    assert!(fs::read(sandbox.root.join("image/opt/iacup/bin/iacup-shim")).unwrap() == shim);
}

#[test]
fn the_profile_lines_of_a_released_setup_are_kept_and_then_removed_without_trace() {
    let mut sandbox = bare();
    sandbox.env.remove("IACUP_HOME");
    let bin = r#""$HOME"/'.local/share/iacup/bin'"#;
    let posix = format!(
        r#"case "${{PATH-}}:" in {bin}:*) ;; *) export PATH={bin}"${{PATH:+:$PATH}}" ;; esac # iacup setup"#
    );
    let fish = format!(
        r#"test "$PATH[1]" = {bin}; or set --global --export PATH {bin} $PATH # iacup setup"#
    );
    let profiles = [
        (".profile", format!("# Mine.\n{posix}\n"), Some("# Mine.\n")),
        (
            ".bashrc",
            format!("# Mine.\n{posix} +newline\n"),
            Some("# Mine."),
        ),
        (".zshenv", format!("{posix} +file\n"), None),
        (
            ".config/fish/conf.d/iacup.fish",
            format!("{fish} +file +folder +folder +folder\n"),
            None,
        ),
    ];
    let read = |name: &str| fs::read_to_string(sandbox.user.join(name)).ok();
    profiles
        .iter()
        .for_each(|(name, text, _)| drop(sandbox.write(sandbox.user.join(name), text)));
    sandbox.iacup("setup").ok();
    profiles
        .iter()
        .for_each(|(name, text, _)| assert_eq!(read(name).as_ref(), Some(text)));
    sandbox.iacup("self uninstall --yes").ok();
    profiles
        .iter()
        .for_each(|(name, _, original)| assert_eq!(read(name).as_deref(), *original));
    assert!(!sandbox.user.join(".config").exists());
}
