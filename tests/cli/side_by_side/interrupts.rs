//! An interrupt leaves the user's files as they were, and no temporary file or process.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use iacup_testkit::executables::host;
use iacup_testkit::{Sandbox, Spawned, archives, wait_until};

use super::held_at;
use crate::with_terraform;

#[track_caller]
fn interrupt(sandbox: &Sandbox, mut running: Spawned, (name, number): (&str, i32)) {
    running.signal(name);
    assert_eq!(running.finish().output.status.signal(), Some(number));
    assert!(
        name == "KILL" || sandbox.temporary_files().is_empty(),
        "{:?}",
        sandbox.temporary_files()
    );
}

#[test]
fn pin_changes_both_files_or_neither() {
    let sandbox = with_terraform(&["1.5.7", "1.9.8"]);
    sandbox.iacup("pin terraform@1.5.7").ok();
    sandbox.iacup("lock").ok();
    let files = || ["iacup.toml", "iacup.lock"].map(|name| sandbox.read(name));
    let before = files();
    for signal in [("INT", 2), ("TERM", 15), ("KILL", 9)] {
        interrupt(
            &sandbox,
            held_at(
                &sandbox,
                "SHA256SUMS",
                sandbox.line("", "iacup pin terraform@1.9.8"),
            ),
            signal,
        );
        assert_eq!(files(), before);
    }
}

#[test]
fn a_download_leaves_nothing() {
    let sandbox = with_terraform(&["1.5.7"]);
    for line in [
        "iacup install terraform@1.5.7",
        "iacup mirror out terraform@1.5.7",
        "terraform +1.5.7",
    ] {
        interrupt(
            &sandbox,
            held_at(&sandbox, ".zip", sandbox.line("", line)),
            ("INT", 2),
        );
    }
}

#[test]
fn an_archive_that_is_being_unpacked_leaves_nothing() {
    let sandbox = with_terraform(&["1.5.7"]);
    let names = Vec::from_iter((0..3000).map(|index| format!("{index}/main.tf")));
    let files = Vec::from_iter(names.iter().map(|name| (name.as_str(), &b""[..])));
    sandbox
        .vendor
        .put("modules.example.test/net.zip", archives::zip(&files));
    sandbox.write(".terraform-version", "1.5.7");
    sandbox.write(
        "main.tf",
        "module \"net\" {\n  source = \"https://modules.example.test/net.zip\"\n}\n",
    );
    let inside = |folder: PathBuf| {
        std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let is_unpacking = || {
        inside(sandbox.home.join("staging")).any(|staged| staged.join("module/files/20").exists())
    };
    for _ in 0..5 {
        let running = Spawned::interruptible(&mut sandbox.line("", "iacup lock --full"));
        wait_until("it unpacks", is_unpacking);
        interrupt(&sandbox, running, ("INT", 2));
    }
}

#[test]
fn export_leaves_no_part_of_its_file() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.iacup("install terraform@1.5.7").ok();
    let replacing = held_at(
        &sandbox,
        ".zip",
        sandbox.line("", "iacup install --force terraform@1.5.7"),
    );
    let line = format!(
        "iacup export terraform@1.5.7 --platform {} --output out.tar",
        host()
    );
    let mut exporting = Spawned::interruptible(&mut sandbox.line("", &line));
    exporting.wait_until_it_says("waiting for process");
    let in_project = || std::fs::read_dir(&sandbox.project).unwrap().count();
    assert_eq!(in_project(), 1);
    exporting.signal("INT");
    assert_eq!(exporting.finish().output.status.signal(), Some(2));
    assert_eq!(in_project(), 0);
    interrupt(&sandbox, replacing, ("TERM", 15));
}

#[test]
fn git_ends_with_iacup() {
    let mut sandbox = with_terraform(&["1.5.7"]);
    sandbox.add_system_path();
    let (started, ended): (PathBuf, PathBuf) =
        (sandbox.root.join("started"), sandbox.root.join("ended"));
    let script = format!(
        "#!/bin/sh\ntrap ': >{ended:?}; exit' TERM\n: >{started:?}\nwhile :; do sleep 0.05; done\n"
    );
    sandbox.write_program("../path/git", script);
    sandbox.write(".terraform-version", "1.5.7");
    sandbox.write(
        "main.tf",
        "module \"net\" {\n  source = \"git::https://git.example.test/net.git?ref=v1\"\n}\n",
    );
    let running = Spawned::interruptible(&mut sandbox.line("", "iacup lock --full"));
    wait_until("git starts", || started.exists());
    interrupt(&sandbox, running, ("TERM", 15));
    wait_until("git ends", || ended.exists());
}
